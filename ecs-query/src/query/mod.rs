//! Queries. A [`Query`] borrows the stores of its terms. `ecs_core` joins those with the filters,
//! and yields the matches in batches. A *pass* turns each batch into items.
//!
//! | Step | Files |
//! |---|---|
//! | Opening | `open.rs`, and `term/` for what a query can ask for |
//! | Filtering | `filter.rs`, and `selection.rs` for large groups |
//! | Making items | `pass.rs` for closures, `iter.rs` for iterators |
//! | Recording writes | `marks.rs` before a pass, `ahead.rs` in an iterator |
//! | Other ways to run | `slices.rs`, `order.rs`, `others.rs`, `parents_first.rs` |
//! | In parallel | `parallel.rs`, and `share.rs` for dividing the work |
//! | Several at once | `footprint.rs` for what each touches, `split.rs` for two writers of a type |
//! | Built on those | `kept/`, `dynamic/`, `group_by.rs`, `propagate.rs` |

// The docs list `World`'s methods in this order.
mod open;

mod group_by;
mod propagate;

mod ahead;
mod dynamic;
mod filter;
mod footprint;
mod iter;
mod kept;
mod marks;
mod order;
mod others;
#[cfg(feature = "rayon")]
mod parallel;
mod parents_first;
mod pass;
mod selection;
#[cfg(feature = "rayon")]
mod share;
mod slices;
mod split;
mod term;

use std::fmt;

use ecs_core::raw::{Join, Matches, Set};

pub use dynamic::{
    Access, Accessor, DynQuery, FieldOf, Joined, Pattern, Row, Rows, SliceAccessor, ValueOf,
};
pub(crate) use dynamic::{MOST_TERMS, PatternBuilder};
pub use filter::TypeList;
pub use footprint::Footprint;
pub use iter::Iter;
pub use kept::{Diff, DynKept, Kept, Report, View};
pub use others::Others;
pub use slices::RunEids;
pub use split::Split;
pub use term::{Borrowed, Flag, Has, Mut, ReadTerm, RunTerm, Term, TrustedTerm, WorldAccess};

use crate::error::{Error, or_panic};
use crate::sets::Scratch;
use crate::types::Component;
use crate::world::World;
use filter::{Filter, add_term};
use term::Refusal;

/// The entities that match the [`Term`] `Q` and some filters. It holds the borrows of `Q` until it
/// is dropped, and can be run any number of times.
///
/// Entities are visited in eid order, which is creation order unless the world has
/// [clusters](World#clusters). A *pass* is one run over the matches. It costs in proportion to the
/// smallest tag, component or selection of groups that a match must have.
///
/// A `&mut T` term of a tracked type marks all matches as [`Changed`](crate::Changed) before a pass
/// visits the first. Only [`Iterator::next`], and so a `for` loop, marks them one by one, and
/// `par_iter` may mark a chunk at a time. The change tags that a pass sets never affect which
/// entities it visits.
///
/// If another query changes a tag that this one filters on during a pass, the pass may or may not
/// see the change.
///
/// ```
/// use ecs_query::{Eid, World};
///
/// struct Enemy;
///
/// let mut world = World::new();
/// let [orc, _deer] = [world.spawn_in(7, (10u32, Enemy)), world.spawn_in(7, (3u32,))];
///
/// let mut targets = world.query::<(Eid, &mut u32)>().with::<Enemy>().in_groups([7]);
/// targets.for_each(|(_, health)| *health -= 1);
/// assert_eq!(targets.single(), Ok((orc, &mut 9)));
/// ```
#[must_use = "a query does nothing until it is run"]
pub struct Query<'w, Q: Term> {
    world: &'w World,
    state: Q::State<'w>,
    _guard: Q::Guard<'w>,
    filter: Filter<'w>,
    #[cfg(feature = "rayon")]
    chunk_size: Option<usize>,
}

impl<'w, Q: Term> Query<'w, Q> {
    /// Inlined, it builds the query in place. Moving a query would cost as much as opening it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn open(access: WorldAccess<'w>) -> Self {
        or_panic(term::check::<Q>());
        let (state, guard) = match Q::borrow_stores(access) {
            Ok(borrowed) => borrowed,
            Err(refusal) => refusal.raise(),
        };
        Query::new(access.world(), state, guard)
    }

    #[inline]
    #[track_caller]
    fn try_open(access: WorldAccess<'w>) -> Result<Self, Error> {
        term::check::<Q>()?;
        let (state, guard) = Q::borrow_stores(access).map_err(Refusal::error)?;
        Ok(Query::new(access.world(), state, guard))
    }

    #[inline(always)]
    fn new(world: &'w World, state: Q::State<'w>, guard: Q::Guard<'w>) -> Self {
        Query {
            world,
            state,
            _guard: guard,
            filter: Filter::new(world),
            #[cfg(feature = "rayon")]
            chunk_size: None,
        }
    }

    /// The join of the terms, without the filter.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn terms<'a>(&self) -> Join<'a>
    where
        'w: 'a,
    {
        let mut join = Join::new(self.world.space());
        Q::stores(self.state, true, &mut |_, set, is_required| {
            add_term(&mut join, set, is_required)
        });
        join
    }

    /// The version of [`terms`](Self::terms), without building that join.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn version_of_terms(&self) -> u64 {
        let mut sum = self.world.space().live().version();
        Q::stores(self.state, true, &mut |_, set, is_required| {
            if is_required || matches!(set, Set::Pool(_)) {
                sum = sum.wrapping_add(set.version());
            }
        });
        sum
    }

    /// Calls `visit` on each match. Costs a pass, and is the fastest way to run a query.
    #[inline]
    pub fn for_each<'q>(&'q mut self, mut visit: impl FnMut(Q::Item<'q>)) {
        self.with_pass(false, |pass| pass.fold((), move |(), _, item| visit(item)));
    }

    /// As [`for_each`](Self::for_each), but visits together the entities that agree in which
    /// optional components they have. The processor can then predict the tests in `visit`. That is
    /// about twice as fast where very many entities have such a component at random. Only the first
    /// three components in `Option` and [`Has`] terms count, and tags do not.
    ///
    /// The order depends only on the entities' eids and components, so it is the same on every run
    /// and after a load. It costs a pass for each combination, also on a kept query.
    ///
    /// ```
    /// let mut world = ecs_query::World::new();
    /// world.spawn((1u32, 2u8));
    /// world.spawn((10u32,));
    ///
    /// let mut bodies = world.query::<(&mut u32, Option<&u8>)>();
    /// bodies.for_each_unordered(|(x, boost)| *x += boost.map_or(1, |&boost| boost.into()));
    /// assert!(bodies.iter().map(|(x, _)| *x).eq([3, 11]));
    /// ```
    #[inline]
    pub fn for_each_unordered<'q>(&'q mut self, mut visit: impl FnMut(Q::Item<'q>)) {
        self.filter.give_up_plan();
        self.with_pass(false, |pass| {
            pass.for_each_variant(|pass| pass.fold((), |(), _, item| visit(item)));
        });
    }

    /// Folds the matches into one value. Costs a pass.
    #[inline]
    pub fn fold<'q, A>(&'q mut self, init: A, mut visit: impl FnMut(A, Q::Item<'q>) -> A) -> A {
        self.with_pass(false, |pass| pass.fold(init, move |sum, _, item| visit(sum, item)))
    }

    /// Calls `visit` on each match with its index. `visit` may mark other entities as changed,
    /// which does not alter the matches.
    #[inline]
    pub(crate) fn for_each_indexed<'q>(&'q mut self, mut visit: impl FnMut(u32, Q::Item<'q>)) {
        let mut tests_a_change_tag = self.filter.tests_a_change_tag();
        Q::stores(self.state, true, &mut |store, _, is_required| {
            tests_a_change_tag |= is_required && store.is_change_tag();
        });
        self.with_pass(tests_a_change_tag, |pass| {
            pass.fold(
                (),
                #[inline(always)]
                move |(), at, item| visit(at, item),
            )
        });
    }

    /// The match with the lowest eid. Costs a pass as far as the second match.
    pub fn first(&mut self) -> Option<Q::Item<'_>> {
        let [first, _] = self.filter.matches(&mut self.terms()).first_two();
        self.get(self.world.column().eid_at(first?))
    }

    /// The only match. Costs a pass as far as the second match.
    ///
    /// # Errors
    /// [`Error::NoMatch`] or [`Error::SeveralMatches`].
    pub fn single(&mut self) -> Result<Q::Item<'_>, Error> {
        let [first, second] = self.filter.matches(&mut self.terms()).first_two();
        if second.is_some() {
            return Err(Error::SeveralMatches);
        }
        first.and_then(|first| self.get(self.world.column().eid_at(first))).ok_or(Error::NoMatch)
    }

    /// How many entities match. Costs a pass that reads no values.
    pub fn count(&self) -> usize {
        self.filter.matches(&mut self.terms()).count()
    }

    /// Puts the tag `T` on exactly the matches. The query may filter on `T`. Costs a pass that
    /// reads no values, plus the entities that had the tag.
    ///
    /// # Panics
    /// If `T` is borrowed, even by a term of this query, unless that is from
    /// [`query_mut`](World::query_mut).
    #[track_caller]
    pub fn set_tag<T: Component + Default>(&self) {
        self.write_tag::<T>(true);
    }

    /// As [`set_tag`](Self::set_tag), but entities that have the tag keep it.
    ///
    /// # Panics
    /// As for [`set_tag`](Self::set_tag).
    #[track_caller]
    pub fn add_tag<T: Component + Default>(&self) {
        self.write_tag::<T>(false);
    }

    #[track_caller]
    fn write_tag<T: Component + Default>(&self, replace: bool) {
        let (tag, _guard) = or_panic(
            Flag::<T>::borrow_stores(WorldAccess::shared(self.world)).map_err(Refusal::error),
        );
        tag.insert_all(&self.pinned(), replace);
    }

    /// The indexes that match now.
    fn pinned(&self) -> Scratch<'w> {
        indexes_of(self.world, self.filter.matches(&mut self.terms()))
    }
}

fn indexes_of<'w>(world: &'w World, matches: &dyn Matches) -> Scratch<'w> {
    let mut found = world.scratch_sets.lend();
    matches.for_each_word(0..world.top(), &mut |at, bits| found.insert_word(at, bits));
    found
}

impl<'q, 'w, Q: Term> IntoIterator for &'q mut Query<'w, Q> {
    type Item = Q::Item<'q>;
    type IntoIter = Iter<'q, 'w, Q>;

    #[inline]
    fn into_iter(self) -> Iter<'q, 'w, Q> {
        self.iter()
    }
}

impl<'q, 'w, Q: ReadTerm> IntoIterator for &'q Query<'w, Q> {
    type Item = Q::Item<'q>;
    type IntoIter = Iter<'q, 'w, Q>;

    #[inline]
    fn into_iter(self) -> Iter<'q, 'w, Q> {
        self.read_all()
    }
}

impl<Q: Term> fmt::Debug for Query<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Query<{}>", std::any::type_name::<Q>())
    }
}
