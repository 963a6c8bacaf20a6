//! Queries that remember their matches from frame to frame.
//!
//! [`Kept`], [`View`] (`view.rs`) and [`DynKept`] (`dynamic.rs`) are thin wrappers around the
//! untyped [`KeptState`] (`state.rs`). That keeps a *plan*: the batches of the last join. `diff.rs`
//! and `report.rs` compare the matches with earlier ones, and `emptiness.rs` tells quickly that there
//! are none.

mod diff;
mod dynamic;
mod emptiness;
mod report;
mod state;
mod view;

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;

pub use diff::Diff;
pub use dynamic::DynKept;
pub use report::Report;
pub use view::View;

use super::filter::Filter;
use super::term::WorldAccess;
use super::{Footprint, Query, Term, TypeList};
use crate::error::{Error, or_panic};
use crate::store::{Store, Stores};
use crate::types::{Component, Descriptor, DynType};
use crate::world::World;
use report::WatchedStores;
use state::{KeptState, TypeFinder};

/// A query that remembers where its matches are. It borrows nothing between runs, and is never
/// stale: it notices every change, and notices when it is used on another world.
///
/// It pays where a plain query has to search: among kinds of entity that are mixed without
/// clusters, for components that entities have at random, and for optional components. It takes 2
/// bytes a match, 2 more for each component that is rare or optional, and 8 for each component
/// where matches are far apart.
///
/// ```
/// use ecs_query::{Kept, World};
///
/// struct Position(f32);
/// struct Velocity(f32);
/// struct Frozen;
///
/// let mut moving = Kept::<(&mut Position, &Velocity)>::new().without::<Frozen>();
/// let mut world = World::new();
/// let ball = world.spawn((Position(0.0), Velocity(2.0)));
///
/// moving.on(&world).for_each(|(p, v)| p.0 += v.0);
/// world.insert(ball, (Frozen,))?;
/// moving.on(&world).for_each(|(p, v)| p.0 += v.0);
/// assert_eq!(world.get::<Position>(ball).unwrap().0, 2.0);
/// # Ok::<(), ecs_query::Error>(())
/// ```
///
/// As a field, it is written with `'static`: `Kept<(&'static mut Position, Flag<'static, Moved>)>`.
pub struct Kept<Q: Term> {
    kept: KeptState,
    /// Invariant, since a subtype of a component is another component, with another pool.
    terms: PhantomData<fn(Q) -> Q>,
}

impl<Q: Term> Kept<Q> {
    /// A kept query without filters. It does not allocate.
    pub fn new() -> Self {
        Kept::of(KeptState::default())
    }

    fn of(kept: KeptState) -> Self {
        Kept { kept, terms: PhantomData }
    }

    /// Brings the matches up to date with `world`, and opens them as an ordinary [`Query`].
    ///
    /// The cost depends on what has changed since the last run:
    ///
    /// - O(terms and filters) if no entity has come or gone, none has gained or lost a type or a
    ///   group that the query names, and no values have been moved to save memory.
    /// - Otherwise it checks a version for each 1,024 entities that could match, and searches again
    ///   among those whose version rose.
    /// - It costs a pass that reads no values if fewer than about 1 entity in 30 could match, on
    ///   another world, or after a change to the query's groups. If something then changes before
    ///   every later run, it stops remembering for up to 31 runs, which cost as much as plain ones.
    ///
    /// A filter that is added to the returned query applies to that query alone, and makes its
    /// passes cost as much as those of a plain query. After a few runs in a row that use only
    /// lookups or such filters, it stops remembering until a run makes a pass without them.
    ///
    /// # Panics
    /// Where [`try_on`](Self::try_on) fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn on<'w>(&'w mut self, world: &'w World) -> Query<'w, Q> {
        self.open(world.query())
    }

    /// As [`on`](Self::on), without the panic.
    ///
    /// # Errors
    /// [`Error::Aliased`] or [`Error::Borrowed`].
    #[inline]
    #[track_caller]
    pub fn try_on<'w>(&'w mut self, world: &'w World) -> Result<Query<'w, Q>, Error> {
        Ok(self.open(world.try_query()?))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open<'w>(&'w mut self, query: Query<'w, Q>) -> Query<'w, Q> {
        // Lending any part of the query, or building it in two places, would make the compiler copy it.
        let filter = match self.kept.has_valid_plan(query.world, || query.version_of_terms()) {
            true => self.kept.reopen(query.world),
            false => {
                let mut filter = Filter::new(query.world);
                self.kept.open(query.world, &query.terms(), &mut filter);
                filter
            }
        };
        Query { filter, ..query }
    }

    /// Whether it is plain from what the query remembers that nothing matches. If so, there is no need
    /// to open it. `false` says nothing. It borrows nothing, and takes a few nanoseconds. At most once
    /// in 32 runs without a match, it also compares the entities of the required types, 64 at a time.
    ///
    /// That is plain if no entity has a type that the query requires, or has two such types together.
    /// It is also plain if the last runs found no match and [nothing has changed](Self::on). Each can
    /// take some runs to be noticed.
    #[inline(always)]
    pub fn is_known_empty(&mut self, world: &World) -> bool {
        self.kept.is_known_empty(world, Q::describe)
    }

    /// The types that the query touches. O(terms and filters).
    pub fn footprint(&self) -> Footprint {
        self.kept.footprint(Q::describe)
    }

    /// The entities that have entered and left the matches since the last call. The first call
    /// gives all matches as entered. Running the query in between does not affect the result.
    ///
    /// Costs as much as [`on`](Self::on), plus a step for each match if the matches may have
    /// changed. From the first call, it keeps 8 more bytes a match. It marks nothing as changed,
    /// and borrows nothing.
    ///
    /// # Panics
    /// On [`Error::Aliased`] or [`Error::ReadOnly`].
    #[track_caller]
    pub fn diff(&mut self, world: &World) -> Diff<'_> {
        self.compare(world, false);
        self.kept.diff()
    }

    /// As [`diff`](Self::diff), and also lists the matches whose items have changed since the last
    /// report. Entering and leaving count from the last call of either method.
    ///
    /// From the first call, the query counts as a [`Watcher`](crate::Watcher) of each type in its
    /// terms. For each type, a report costs a search for every match or for every change in the
    /// world, whichever are fewer.
    ///
    /// # Panics
    /// Where [`try_on`](Self::try_on) fails.
    #[track_caller]
    pub fn report(&mut self, world: &World) -> Report<'_> {
        self.compare(world, true);
        self.kept.report()
    }

    #[track_caller]
    fn compare(&mut self, world: &World, is_reported: bool) {
        let access = if is_reported {
            WorldAccess::shared(world)
        } else {
            WorldAccess::without_items(world)
        };
        let mut query = or_panic(Query::<Q>::try_open(access));
        let (state, mut watched) = (query.state, WatchedStores::default());
        if is_reported {
            Q::types(&mut |key, _, _| watched.add_borrowed(world, key));
            Q::stores(state, true, &mut |store, _, _| watched.add_tested(store));
        }
        self.kept.compare(
            world,
            &query.terms(),
            &mut query.filter,
            is_reported.then_some(&watched),
        );
    }

    /// The bytes that it has allocated. Costs a step for each 500 matches or so.
    pub fn heap_bytes(&self) -> usize {
        self.kept.heap_bytes()
    }
}

/// # Filters
///
/// These filters mean the same as those of [`Query`]. Each is O(1), or sorts its groups.
impl<Q: Term> Kept<Q> {
    /// Keeps the entities that have the tag or component `T`.
    #[must_use]
    pub fn with<T: Component>(mut self) -> Self {
        self.kept.add_type(
            TypeFinder::Rust(|stores| find::<T>(stores, "with::<T>"), Descriptor::of::<T>),
            true,
        );
        self
    }

    /// Keeps the entities that lack the tag or component `T`.
    #[must_use]
    pub fn without<T: Component>(mut self) -> Self {
        self.kept.add_type(
            TypeFinder::Rust(|stores| find::<T>(stores, "without::<T>"), Descriptor::of::<T>),
            false,
        );
        self
    }

    /// As [`with`](Self::with), for a type that is named at run time.
    #[must_use]
    pub fn with_dyn(mut self, of: DynType) -> Self {
        self.kept.add_type(TypeFinder::Dyn(of), true);
        self
    }

    /// As [`without`](Self::without), for a type that is named at run time.
    #[must_use]
    pub fn without_dyn(mut self, of: DynType) -> Self {
        self.kept.add_type(TypeFinder::Dyn(of), false);
        self
    }

    /// Keeps the entities that have at least one of the types in the tuple `L`.
    #[must_use]
    pub fn with_any<L: TypeList>(mut self) -> Self {
        self.kept.add_any((L::stores, L::describe));
        self
    }

    /// Keeps the entities that are in any of these groups when the query runs. Calling it twice
    /// gives an intersection. If the choice of groups changes, use a [`View`].
    ///
    /// [`on`](Self::on) then costs as much as [`Query::in_groups`] if one of the groups has
    /// changed, any entity has come or gone, or a group has thousands of scattered members.
    #[must_use]
    pub fn in_groups(mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.kept.add_groups(groups.into_iter().map(|id| *id.borrow()), true);
        self
    }

    /// Keeps the entities that are in none of these groups, at the cost of
    /// [`in_groups`](Self::in_groups).
    #[must_use]
    pub fn not_in_groups(mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.kept.add_groups(groups.into_iter().map(|id| *id.borrow()), false);
        self
    }
}

#[inline]
fn find<'w, T: Component>(stores: &'w Stores, call: &str) -> &'w Store {
    stores.check_spelling::<T>(call);
    stores.find_or_make::<T>().store()
}

impl<Q: Term> Default for Kept<Q> {
    fn default() -> Self {
        Kept::new()
    }
}

impl<Q: Term> fmt::Debug for Kept<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kept<{}>", std::any::type_name::<Q>())
    }
}
