//! A kept query of a pattern.

use std::borrow::Borrow;
use std::fmt;

use super::report::WatchedStores;
use super::state::KeptState;
use super::{Diff, Report};
use crate::error::{Error, or_panic};
use crate::query::{DynQuery, Joined, Pattern};
use crate::world::World;

/// A [`Kept`](crate::Kept) query of a [`Pattern`]. After [`set_groups`](Self::set_groups), it is a
/// [`View`](crate::View). Its methods have the same behaviour and costs as those of the two typed
/// forms.
///
/// ```
/// use ecs_query::{Definition, DynKept, Registry, World};
///
/// let mut registry = Registry::new();
/// let lit = registry.define("lit", Definition::tag())?;
/// let mut world = World::new();
/// let [near, _far] = [world.spawn_in(1, lit.zeroed()?), world.spawn_in(2, lit.zeroed()?)];
///
/// let mut lights = DynKept::new(registry.pattern("lit")?);
/// assert_eq!(lights.on(&world).count(), 2);
/// lights.set_groups([1]);
/// assert_eq!(lights.diff(&world).entered(), [near]);
/// # Ok::<(), ecs_query::DynError>(())
/// ```
pub struct DynKept {
    pattern: Pattern,
    kept: KeptState,
    is_view: bool,
}

impl DynKept {
    /// A kept query of all the matches of `pattern`.
    pub fn new(pattern: Pattern) -> DynKept {
        DynKept { pattern, kept: KeptState::default(), is_view: false }
    }

    /// The pattern, which makes the accessors for the query's rows.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// As [`Kept::in_groups`](crate::Kept::in_groups).
    #[must_use]
    pub fn in_groups(mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.kept.add_groups(groups.into_iter().map(|id| *id.borrow()), true);
        self
    }

    /// As [`Kept::not_in_groups`](crate::Kept::not_in_groups).
    #[must_use]
    pub fn not_in_groups(mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> Self {
        self.kept.add_groups(groups.into_iter().map(|id| *id.borrow()), false);
        self
    }

    /// As [`View::set_groups`](crate::View::set_groups).
    pub fn set_groups(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) {
        if !std::mem::replace(&mut self.is_view, true) {
            self.kept.make_view();
        }
        self.kept.choose(groups.into_iter().map(|id| *id.borrow()));
    }

    /// Brings the matches up to date with `world`, and opens them as a query.
    ///
    /// # Panics
    /// Where [`try_on`](Self::try_on) fails.
    #[track_caller]
    pub fn on<'w>(&'w mut self, world: &'w World) -> DynQuery<'w> {
        or_panic(self.try_on(world))
    }

    /// As [`on`](Self::on), without the panic.
    ///
    /// # Errors
    /// As for [`World::try_query_dyn`].
    pub fn try_on<'w>(&'w mut self, world: &'w World) -> Result<DynQuery<'w>, Error> {
        let mut opened = world.try_query_dyn(&self.pattern)?;
        self.kept.open(world, &opened.0.terms(), &mut opened.0.query.filter);
        Ok(opened)
    }

    /// As [`Kept::diff`](crate::Kept::diff).
    ///
    /// # Panics
    /// Where [`try_on`](Self::try_on) fails.
    #[track_caller]
    pub fn diff(&mut self, world: &World) -> Diff<'_> {
        self.compare(world, false);
        self.kept.diff()
    }

    /// As [`Kept::report`](crate::Kept::report), for the terms that are read or written.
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
        let mut joined = world.query_dyn(&self.pattern).0;
        let (terms, Joined { query, bound, .. }) = (joined.terms(), &mut joined);
        let mut watched = WatchedStores::default();
        if is_reported {
            bound.stores(&mut |store, _| watched.add_borrowed(world, store.descriptor().key()));
        }
        let watched = is_reported.then_some(&watched);
        self.kept.compare(world, &terms, &mut query.filter, watched);
    }

    /// The bytes that it has allocated, not counting its pattern.
    pub fn heap_bytes(&self) -> usize {
        self.kept.heap_bytes()
    }
}

impl fmt::Debug for DynKept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DynKept").field(&self.pattern).finish()
    }
}
