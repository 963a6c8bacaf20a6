//! Queries: opening one, and the ways to run it on one thread.
#![allow(unsafe_code)]

mod filter;
mod iter;
mod join;
mod kernel;
mod matches;
mod others;
#[cfg(feature = "rayon")]
mod parallel;
mod runs;
mod source;
mod term;

use std::fmt;

use ecs_eid::Eid;

pub use filter::TypeList;
pub use iter::Iter;
pub(crate) use join::Join;
pub use others::Others;
pub use runs::{RunEids, RunTerm};
pub use term::{Flag, Has, Mut, Term};

use crate::component::vouch_for_tag;
use crate::error::or_panic;
use crate::{Component, Error, World};
use filter::Filter;
use join::Walk;
use term::fetch_one;

/// The entities that match the [`Term`] `Q` and some filters. It holds the borrows of `Q` until it
/// is dropped, and can be run any number of times.
///
/// Entities are visited in creation order. A *pass* costs in proportion to the smallest tag,
/// component or selection of groups that a match must have.
///
/// If another query changes a tag that this one filters on during a pass, the pass may or may not
/// see the change.
#[must_use = "a query does nothing until it is run"]
pub struct Query<'w, Q: Term> {
    world: &'w World,
    state: Q::State<'w>,
    _guard: Q::Guard<'w>,
    filter: Filter<'w>,
    #[cfg(feature = "rayon")]
    chunk_size: Option<usize>,
}

impl World {
    /// Opens a query. O(terms).
    ///
    /// # Panics
    /// Where [`try_query`](Self::try_query) fails.
    #[inline(always)]
    #[track_caller]
    pub fn query<Q: Term>(&self) -> Query<'_, Q> {
        let (state, guard) = or_panic(term::check::<Q>().and_then(|()| Q::open(self)));
        Query::new(self, state, guard)
    }

    /// As [`query`](Self::query), without the panic.
    ///
    /// # Errors
    /// [`Error::Aliased`] or [`Error::Borrowed`].
    #[inline]
    pub fn try_query<Q: Term>(&self) -> Result<Query<'_, Q>, Error> {
        term::check::<Q>()?;
        Q::open(self).map(|(state, guard)| Query::new(self, state, guard))
    }
}

impl<'w, Q: Term> Query<'w, Q> {
    #[inline(always)]
    fn new(world: &'w World, state: Q::State<'w>, guard: Q::Guard<'w>) -> Self {
        Query {
            world,
            state,
            _guard: guard,
            filter: Filter::default(),
            #[cfg(feature = "rayon")]
            chunk_size: None,
        }
    }

    #[inline(always)]
    fn join(&self) -> Join<'_> {
        let mut join = Join::new(self.world.column.space());
        Q::sources(self.state, &mut |set| join.require(set, true));
        self.filter.add_to(&mut join);
        join.choose_lead();
        join
    }

    /// Calls `visit` on each match. Costs a pass, and is the fastest way to make one.
    #[inline]
    pub fn for_each<'q>(&'q mut self, mut visit: impl FnMut(Q::Item<'q>)) {
        self.fold_indexed((), move |(), _, item| visit(item));
    }

    /// Folds the matches into one value. Costs a pass.
    #[inline]
    pub fn fold<'q, A>(&'q mut self, init: A, mut visit: impl FnMut(A, Q::Item<'q>) -> A) -> A {
        self.fold_indexed(init, move |sum, _, item| visit(sum, item))
    }

    #[inline]
    pub(crate) fn for_each_indexed<'q>(&'q mut self, mut visit: impl FnMut(u32, Q::Item<'q>)) {
        self.fold_indexed((), move |(), index, item| visit(index, item));
    }

    #[inline(always)]
    fn fold_indexed<'q, A>(
        &'q mut self,
        init: A,
        visit: impl FnMut(A, u32, Q::Item<'q>) -> A,
    ) -> A {
        let join = self.join();
        let mut walk = Walk::new(join.range());
        // SAFETY: the join is this query's, and `&'q mut self` holds the guard and bars other items.
        unsafe { kernel::fold::<Q, A>(self.state, &join, &mut walk, init, visit) }
    }

    /// The matches as an iterator. Costs one allocation, and a pass if it is run to the end.
    #[inline(always)]
    pub fn iter(&mut self) -> Iter<'_, 'w, Q> {
        let join = self.join();
        let range = join.range();
        // SAFETY: the join is this query's, and `&mut self` holds the guard and bars other items.
        unsafe { Iter::new(self.state, join, range) }
    }

    #[inline(always)]
    fn find(&self, eid: Eid) -> Result<(u32, Q::Cursor), Error> {
        let index = self.world.index_of(eid)?;
        let cursor = Q::find(self.state, index).filter(|_| self.filter.passes(index));
        Ok((index, cursor.ok_or(Error::Unmatched(eid))?))
    }

    /// The item of one entity, if it exists and matches. Costs a lookup.
    #[inline(always)]
    pub fn get(&mut self, eid: Eid) -> Option<Q::Item<'_>> {
        let (index, cursor) = self.find(eid).ok()?;
        // SAFETY: the index is live and matches, and `&mut self` bars other items.
        Some(unsafe { fetch_one::<Q>(self.state, cursor, index) })
    }

    /// The items of several entities at once. Costs a lookup each, and O(N²) comparisons.
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::Unmatched`], or [`Error::SameEntity`] if an eid repeats.
    #[inline]
    pub fn get_disjoint<const N: usize>(
        &mut self,
        eids: [Eid; N],
    ) -> Result<[Q::Item<'_>; N], Error> {
        let mut found = [(0, Q::NO_CURSOR); N];
        for (at, &eid) in eids.iter().enumerate() {
            if eids[..at].contains(&eid) {
                return Err(Error::SameEntity(eid));
            }
            found[at] = self.find(eid)?;
        }
        // SAFETY: the indexes are live, match and differ, and `&mut self` bars other items.
        Ok(found.map(|(index, cursor)| unsafe { fetch_one::<Q>(self.state, cursor, index) }))
    }

    /// The oldest match. Costs a pass as far as that match.
    pub fn first(&mut self) -> Option<Q::Item<'_>> {
        let [first] = self.join().first_indexes();
        self.get(self.world.column.eid_at(first?))
    }

    /// The only match. Costs a pass as far as the second match.
    ///
    /// # Errors
    /// [`Error::NoMatch`] or [`Error::SeveralMatches`].
    pub fn single(&mut self) -> Result<Q::Item<'_>, Error> {
        let [first, None] = self.join().first_indexes() else { return Err(Error::SeveralMatches) };
        first.and_then(|first| self.get(self.world.column.eid_at(first))).ok_or(Error::NoMatch)
    }

    /// How many entities match. Costs a pass that reads no values.
    pub fn count(&self) -> usize {
        self.join().count()
    }

    /// Puts the tag `T` on exactly the matches. The query may filter on `T`. Costs a pass that
    /// reads no values, plus the entities that had the tag.
    ///
    /// # Panics
    /// If `T` is borrowed, which a term of this query counts as.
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
        vouch_for_tag::<T>();
        let (tag, _guard) = or_panic(Flag::<T>::open(self.world));
        let mut matches = self.world.spares.lend();
        self.join().for_each_word(|at, bits| _ = matches.insert_word(at, bits));
        if replace {
            tag.words().for_each(|(at, bits)| tag.remove_shared(at, bits & !matches.word(at)));
        }
        matches.words().for_each(|(at, bits)| tag.insert_shared(at, bits));
    }
}

impl<'q, 'w, Q: Term> IntoIterator for &'q mut Query<'w, Q> {
    type Item = Q::Item<'q>;
    type IntoIter = Iter<'q, 'w, Q>;

    #[inline(always)]
    fn into_iter(self) -> Iter<'q, 'w, Q> {
        self.iter()
    }
}

impl<Q: Term> fmt::Debug for Query<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Query<{}>", std::any::type_name::<Q>())
    }
}
