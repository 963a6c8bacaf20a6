//! Reaching other entities from a query's loop, within the types that it has declared.

use std::any::type_name;

use ecs_query::{Component, DynType, Eid, Error, Footprint, Ref, RefMut, Relation, Term};

use super::{Filter, Query};

/// The types that a query borrows. No other system uses them at the same time in a way that conflicts.
#[derive(Debug)]
pub(super) struct Declared {
    reads: Vec<DynType>,
    writes: Vec<DynType>,
}

impl Declared {
    pub(super) fn new(footprint: &Footprint) -> Declared {
        Declared { reads: footprint.reads().collect(), writes: footprint.writes().collect() }
    }

    #[inline]
    #[track_caller]
    fn check<T: Component>(&self, is_written: bool) {
        let has = |types: &[DynType]| types.iter().any(|of| of.is::<T>());
        let (name, sign) = (type_name::<T>(), if is_written { "&mut " } else { "&" });
        assert!(
            has(&self.writes) || !is_written && has(&self.reads),
            "the query has no term `{sign}{name}`: add one, or take a second `Query<{sign}{name}>`"
        );
    }
}

/// Access to every entity except the current one, for the types in a query's terms. Each method costs a
/// lookup.
#[derive(Debug)]
pub struct Others<'a, 'o> {
    others: &'a mut ecs_query::Others<'o>,
    declared: &'a Declared,
}

impl Others<'_, '_> {
    /// Reads a component of another entity, which need not match the query.
    ///
    /// # Errors
    /// [`Error::SameEntity`], [`Error::NoEntity`], [`Error::NoComponent`], or [`Error::Borrowed`] if
    /// the query shares `T` with another one.
    ///
    /// # Panics
    /// If no term of the query borrows `T`.
    #[inline]
    #[track_caller]
    pub fn get<T: Component>(&self, eid: Eid) -> Result<Ref<'_, T>, Error> {
        self.declared.check::<T>(false);
        self.others.get(eid)
    }

    /// As [`get`](Self::get), for writing.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    ///
    /// # Panics
    /// If no term of the query writes `T`.
    #[inline]
    #[track_caller]
    pub fn get_mut<T: Component>(&mut self, eid: Eid) -> Result<RefMut<'_, T>, Error> {
        self.declared.check::<T>(true);
        self.others.get_mut(eid)
    }
}

/// # Other entities
impl<Q: Term, F: Filter> Query<'_, Q, F> {
    /// Calls `visit` on each match, with access to the query's types on other entities.
    #[inline]
    pub fn for_each_with(&mut self, mut visit: impl FnMut(Q::Item<'_>, &mut Others<'_, '_>)) {
        let declared = self.declared;
        _ = self.lazy.pass((), |open, ()| {
            open.for_each_with(|item, others| visit(item, &mut Others { others, declared }))
        });
    }

    /// Calls `visit` on each match after its ancestors by `R`, with the `P` of its target.
    ///
    /// # Panics
    /// If no term of the query borrows `P`, or the query shares `P` with another one.
    #[inline]
    #[track_caller]
    pub fn for_each_parents_first<R: Relation, P: Component>(
        &mut self,
        visit: impl FnMut(Q::Item<'_>, Option<&P>),
    ) {
        self.declared.check::<P>(false);
        _ = self.lazy.pass(visit, |open, visit| open.for_each_parents_first::<R, P>(visit));
    }
}
