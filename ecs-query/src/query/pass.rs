//! Handing out items: the loops with the user's closure inlined into them, and the type that makes
//! sure that no item is handed out twice.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use ecs_core::raw::{Bits, Join, Matches, Walk, dispatch};
use ecs_eid::Eid;

use super::term::fetch_one;
use super::{Iter, Query, RunTerm, Term};
use crate::Error;
use crate::scratch::{Scratch, Spares};

/// The right to make the items of a query's matches in `range`, once, for `'q`.
///
/// It is made from `&'q mut Query`, which holds the borrows and bars all other items, or by cutting
/// another pass into ranges that do not overlap. `join` has the query's terms among its sets.
pub(super) struct Pass<'j, 'q, 'w, Q: Term> {
    state: Q::State<'w>,
    spares: &'w Spares,
    join: &'j Join<'q>,
    range: Range<u32>,
    items: PhantomData<fn() -> &'q mut ()>,
}

impl<'w, Q: Term> Query<'w, Q> {
    /// Lets `run` make a pass over all matches.
    #[inline]
    pub(super) fn with_pass<'q, R>(&'q mut self, run: impl FnOnce(Pass<'_, 'q, 'w, Q>) -> R) -> R {
        let (state, spares, join) = (self.state, &self.world.spares, self.join());
        let range = if join.had_empty_lead() { 0..0 } else { join.range() };
        run(Pass { state, spares, join: &join, range, items: PhantomData })
    }

    /// The matches as an iterator. Costs one allocation, and a pass if it is run to the end.
    #[inline]
    pub fn iter(&mut self) -> Iter<'_, 'w, Q> {
        let join = self.join();
        let range = join.range();
        // SAFETY: the join is this query's, and `&mut self` holds the guard and bars other items.
        unsafe { Iter::new(self.state, &self.world.spares, join, range) }
    }

    /// The matches as one iterator for each chunk.
    #[cfg(feature = "rayon")]
    pub(super) fn par_chunks<'q>(
        &'q mut self,
        size: usize,
    ) -> impl rayon::iter::ParallelIterator<Item = Q::Item<'q>> {
        use rayon::iter::{IntoParallelIterator, ParallelIterator};

        let (state, spares, join) = (self.state, &self.world.spares, self.join());
        let chunks = if join.has_at_most(size) {
            vec![join.range()]
        } else {
            join.chunks(join.range(), size)
        };
        // SAFETY: the join is this query's, each range runs once and overlaps no other, and
        // `&'q mut self` holds the guard and bars other items.
        let iter =
            move |range| unsafe { Iter::<'q, 'w, Q>::new(state, spares, join.clone(), range) };
        chunks.into_par_iter().flat_map_iter(iter)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find(&self, eid: Eid) -> Result<(u32, Q::Cursor), Error> {
        let index = self.world.index_of(eid)?;
        let cursor = Q::find(self.state, index).filter(|_| self.filter.passes(index));
        Ok((index, cursor.ok_or(Error::Unmatched(eid))?))
    }

    /// The item of one entity, if it exists and matches. Costs a lookup.
    #[cfg_attr(not(debug_assertions), inline(always))]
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
}

impl<'j, 'q, 'w: 'q, Q: Term> Pass<'j, 'q, 'w, Q> {
    /// # Safety
    /// `join` must have the terms of `state` among its sets. The guard of `state` must be held for
    /// `'q`, and no other item may exist meanwhile for an index of `range`.
    #[inline]
    pub(super) unsafe fn new(
        state: Q::State<'w>,
        spares: &'w Spares,
        join: &'j Join<'q>,
        range: Range<u32>,
    ) -> Self {
        Pass { state, spares, join, range, items: PhantomData }
    }

    /// Whether there are surely no more than `limit` matches.
    #[cfg(feature = "rayon")]
    pub(super) fn has_at_most(&self, limit: usize) -> bool {
        self.join.has_at_most(limit)
    }

    /// Cuts it into chunks of `size` matches each, which are marked before any is visited.
    #[cfg(feature = "rayon")]
    pub(super) fn with_chunks<R>(
        self,
        size: usize,
        run: impl FnOnce(Vec<Chunk<'_, 'q, 'w, Q>>) -> R,
    ) -> R {
        let pinned = self.pin(false);
        let ranges = match &pinned {
            Some(matches) => self.join.pinned_to(matches).chunks(self.range.clone(), size),
            None => self.join.chunks(self.range.clone(), size),
        };
        let chunk = |range| Chunk { pass: Pass { range, ..self }, pinned: pinned.as_deref() };
        run(ranges.into_iter().map(chunk).collect())
    }

    /// Marks all matches as changed, if the pass writes a tracked type. Marking run by run instead
    /// would let the closure see where runs end, which depends on compaction.
    ///
    /// Returns the matches if the join could otherwise find others than were marked, or `is_wanted`.
    #[inline]
    fn pin(&self, is_wanted: bool) -> Option<Scratch<'w>> {
        if !is_wanted && !Q::is_tracked(self.state) {
            return None;
        }
        if !self.join.has_tags() {
            Q::changes(self.state, &mut |tag| self.join.collect_shared(self.range.clone(), tag));
            return None;
        }
        let mut matches = self.spares.lend();
        self.join.collect(self.range.clone(), &mut matches);
        Q::changes(self.state, &mut |tag| tag.unite_shared(&matches));
        Some(matches)
    }

    /// Folds the items, each with its index. If `is_pinned`, nothing that `visit` does to tags
    /// changes which entities are visited.
    #[inline]
    pub(super) fn fold<A>(
        self,
        is_pinned: bool,
        init: A,
        visit: impl FnMut(A, u32, Q::Item<'q>) -> A,
    ) -> A {
        if self.range.is_empty() {
            return init;
        }
        let pinned = self.pin(is_pinned);
        Chunk { pass: self, pinned: pinned.as_deref() }.fold(init, visit)
    }
}

/// A pass, or a part of one, whose matches have been marked.
pub(super) struct Chunk<'j, 'q, 'w, Q: Term> {
    pass: Pass<'j, 'q, 'w, Q>,
    /// What [`Pass::pin`] gave.
    pinned: Option<&'j Bits>,
}

impl<'q, 'w: 'q, Q: Term> Chunk<'_, 'q, 'w, Q> {
    /// Folds the items, each with its index.
    #[inline]
    pub(super) fn fold<A>(self, init: A, visit: impl FnMut(A, u32, Q::Item<'q>) -> A) -> A {
        let Pass { state, join, range, .. } = self.pass;
        let walk = &mut Walk::new(range);
        // SAFETY: either join finds matches of the pass, which ends here.
        unsafe {
            match self.pinned {
                Some(matches) => fold::<Q, A>(state, &join.pinned_to(matches), walk, init, visit),
                None => fold::<Q, A>(state, join, walk, init, visit),
            }
        }
    }
}

/// # Safety
/// The caller must have the right that a [`Pass`] gives, to the matches that `walk` will find.
#[inline]
unsafe fn fold<'q, 'w: 'q, Q: Term, A>(
    state: Q::State<'w>,
    join: &Join<'_>,
    walk: &mut Walk,
    init: A,
    visit: impl FnMut(A, u32, Q::Item<'q>) -> A,
) -> A {
    dispatch(
        visit,
        init,
        #[inline(always)]
        move |mut visit, mut sum| {
            while let Some(matches) = join.next_to_read(walk) {
                // SAFETY: the walk has just found these, and finds no index twice.
                sum = unsafe { fold_matches::<Q, A>(state, matches, walk, sum, &mut visit) };
            }
            sum
        },
    )
}

/// # Safety
/// As for [`fold`]. `matches` must be what [`Join::next_to_read`] found last with `walk`.
#[inline(always)]
unsafe fn fold_matches<'q, 'w: 'q, Q: Term, A>(
    state: Q::State<'w>,
    matches: Matches,
    walk: &Walk,
    mut sum: A,
    visit: &mut impl FnMut(A, u32, Q::Item<'q>) -> A,
) -> A {
    match matches {
        Matches::Run(run) => {
            let cursor = Q::cursor(state, run.start, false);
            for at in 0..run.len() {
                // SAFETY: the whole run matches, so its values are adjacent.
                let item = unsafe { Q::fetch(state, cursor, run.start, at) };
                sum = visit(sum, run.start + at as u32, item);
            }
            sum
        }
        Matches::Masked(start) => {
            let cursor = Q::cursor(state, start, true);
            walk.mask().fold(
                sum,
                #[inline(always)]
                |sum, at| {
                    Q::look_ahead(cursor, at);
                    // SAFETY: the index matches, and each pool is spread here.
                    visit(sum, start + at as u32, unsafe { Q::fetch(state, cursor, start, at) })
                },
            )
        }
        Matches::Points(len) => {
            let points = walk.points();
            Q::warm(state, points.worth_warming(len));
            for (at, &index) in points.first(len).iter().enumerate() {
                if let Some(cursor) = Q::pick(state, points, at) {
                    // SAFETY: the join has tested all but the pools, and `pick` those.
                    sum = visit(sum, index, unsafe { Q::fetch(state, cursor, index, 0) });
                }
            }
            sum
        }
    }
}

impl<'q, 'w: 'q, Q: RunTerm> Pass<'_, 'q, 'w, Q> {
    /// Visits the matches as slices.
    #[inline]
    pub(super) fn for_each_run(self, visit: impl FnMut(Q::Run<'q>)) {
        // SAFETY: either join finds the matches of this pass, which ends here.
        unsafe {
            match self.pin(false) {
                Some(all) => {
                    visit_runs::<Q>(self.state, &self.join.pinned_to(&all), self.range, visit)
                }
                None => visit_runs::<Q>(self.state, self.join, self.range, visit),
            }
        }
    }
}

/// # Safety
/// The caller must have the right that a [`Pass`] gives, to the matches of `join` in `range`.
#[inline]
unsafe fn visit_runs<'q, 'w: 'q, Q: RunTerm>(
    state: Q::State<'w>,
    join: &Join<'_>,
    range: Range<u32>,
    visit: impl FnMut(Q::Run<'q>),
) {
    dispatch(
        visit,
        join,
        #[inline(always)]
        |mut visit, join| {
            join.for_each_run_in(
                range,
                #[inline(always)]
                // SAFETY: the run matches and comes once.
                |run| visit(unsafe { Q::slices(state, run) }),
            );
        },
    );
}
