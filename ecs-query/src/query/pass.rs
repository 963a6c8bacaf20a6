//! Handing out a query's items. This file has the loops into which the user's closure is inlined,
//! and [`Pass`], which ensures that no item is handed out twice.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use ecs_core::raw::{Batch, BatchForm, Location, Matches, Walk, dispatch, keep_scalar};
use ecs_eid::Eid;

use super::marks::WriteSets;
use super::term::fetch_one;
use super::{Iter, Query, RunTerm, Term};
use crate::error::Error;
use crate::sets::ScratchSets;

/// A loop over larger values than this gains nothing from handling several entities at once.
const WIDEST_VECTORISED: usize = 32;

/// The right to make the item of each match once, for the lifetime `'q`.
///
/// A pass is made from `&'q mut Query`, which holds the borrows and rules out all other items, or
/// by cutting another pass into ranges that do not overlap. The matches are already marked as
/// changed, where that is needed.
pub(super) struct Pass<'m, 'q, 'w, Q: Term> {
    state: Q::State<'w>,
    /// Their batches have a column for each pool of the term.
    matches: &'m dyn Matches,
    walk: Walk,
    items: PhantomData<fn() -> &'q mut ()>,
}

impl<'w, Q: Term> Query<'w, Q> {
    /// Calls `run` with a pass over all matches. If `is_pinned`, the matches are fixed first, so
    /// that changes to tags during the pass do not affect which entities it visits.
    #[inline]
    pub(super) fn with_pass<'q, R>(
        &'q mut self,
        is_pinned: bool,
        run: impl FnOnce(&mut Pass<'_, 'q, 'w, Q>) -> R,
    ) -> R {
        let (world, mut join) = (self.world, self.terms());
        let matches = self.filter.matches(&mut join);
        // SAFETY: the matches are this query's, and `&'q mut self` holds the guard and bars other
        // items.
        unsafe {
            Pass::with(self.state, &world.scratch_sets, matches, 0..world.top(), is_pinned, run)
        }
    }

    /// The matches as an iterator. Costs one allocation, and a pass if it is run to the end.
    #[inline]
    pub fn iter(&mut self) -> Iter<'_, 'w, Q> {
        // SAFETY: `&mut self` holds the guard and bars other items.
        unsafe { Iter::new(self, 0..self.world.top()) }
    }

    /// The matches as one iterator for each chunk.
    #[cfg(feature = "rayon")]
    pub(super) fn par_chunks<'q>(
        &'q mut self,
        size: usize,
    ) -> impl rayon::iter::ParallelIterator<Item = Q::Item<'q>> {
        use rayon::iter::{IntoParallelIterator, ParallelIterator};

        let (query, mut join, all) = (&*self, self.terms(), 0..self.world.top());
        let matches = query.filter.matches(&mut join);
        let chunks = if matches.has_at_most(size) { vec![all] } else { matches.chunks(all, size) };
        // SAFETY: each range runs once and overlaps no other, and `&'q mut self` holds the guard
        // and bars other items.
        let iter = move |range| unsafe { Iter::<'q, 'w, Q>::new(query, range) };
        chunks.into_par_iter().flat_map_iter(iter)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find(&self, eid: Eid) -> Result<(u32, Q::Cursor), Error> {
        let column = self.world.column();
        let index = column.any_index_or_none(eid.get());
        if !self.filter.surely_passes(index) {
            std::hint::cold_path();
            if !column.space().live().contains(index) {
                return Err(Error::NoEntity(eid));
            }
            if !self.filter.passes(index) {
                return Err(Error::Unmatched(eid));
            }
        }
        Ok((index, Q::find(self.state, index).ok_or(Error::Unmatched(eid))?))
    }

    /// The item of one entity, if it exists and matches. Costs a lookup.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get(&mut self, eid: Eid) -> Option<Q::Item<'_>> {
        let (index, cursor) = self.find(eid).ok()?;
        // SAFETY: the index is live and matches, and `&mut self` bars other items.
        Some(unsafe { fetch_one::<Q>(self.state, cursor, index) })
    }

    /// The item at an index that is live and has passed the filters, if it has the terms.
    #[inline(always)]
    pub(super) fn item_at(&mut self, index: u32) -> Option<Q::Item<'_>> {
        debug_assert!(self.world.space().live().contains(index));
        let cursor = Q::find(self.state, index)?;
        // SAFETY: the index is live and has the terms, and `&mut self` bars other items.
        Some(unsafe { fetch_one::<Q>(self.state, cursor, index) })
    }

    /// Calls `visit` once for each pair of matches, with the lower eid first. The pairs are ordered
    /// by the lower eid, and then by the higher. Costs a lookup for each match, and O(matches²)
    /// calls. If there are two or more matches, it marks them all as changed, as any pass does.
    ///
    /// ```
    /// let mut world = ecs_query::World::new();
    /// world.spawn_batch([0.0f32, 0.5, 9.0].map(|x| (x, 0u32)))?;
    ///
    /// let mut bodies = world.query::<(&f32, &mut u32)>();
    /// bodies.for_each_pair(|(x, hits), (other_x, other_hits)| {
    ///     if (x - other_x).abs() < 1.0 {
    ///         *hits += 1;
    ///         *other_hits += 1;
    ///     }
    /// });
    /// assert!(bodies.iter().map(|(_, hits)| *hits).eq([1, 1, 0]));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    pub fn for_each_pair(&mut self, mut visit: impl FnMut(Q::Item<'_>, Q::Item<'_>)) {
        let (state, indexes) = (self.state, self.pinned());
        let found = indexes.iter().filter_map(|index| Some((index, Q::find(state, index)?)));
        let found: Vec<_> = found.collect();
        if found.len() > 1 {
            found.iter().for_each(|&(index, _)| Q::mark(state, index));
        }
        for (at, older) in found.iter().enumerate() {
            for newer in &found[at + 1..] {
                // SAFETY: the indexes are live, match and differ, `&mut self` bars other items, and
                // `visit` takes items of any lifetime, so it cannot keep one.
                let [older, newer] = [older, newer].map(|&(index, cursor)| unsafe {
                    Q::fetch(state, cursor, Location::alone(index))
                });
                visit(older, newer);
            }
        }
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

impl<'m, 'q, 'w: 'q, Q: Term> Pass<'m, 'q, 'w, Q> {
    /// Marks the matches in `range` if the term writes a tracked type, and lets `run` visit them.
    ///
    /// # Safety
    /// `matches` must be those of a query with this `state`. Its guard must be held for `'q`, and
    /// no other item may exist meanwhile for an index of `range`.
    #[inline]
    pub(super) unsafe fn with<R>(
        state: Q::State<'w>,
        scratch_sets: &'w ScratchSets,
        matches: &dyn Matches,
        range: Range<u32>,
        is_pinned: bool,
        run: impl FnOnce(&mut Pass<'_, 'q, 'w, Q>) -> R,
    ) -> R {
        let mut found = None;
        let mut pinned = None;
        let matches = if is_pinned || Q::is_tracked(state) {
            std::hint::cold_path();
            let sets = write_sets::<Q>(state);
            sets.mark(scratch_sets, matches, range.clone(), (&mut found, &mut pinned))
        } else {
            matches
        };
        run(&mut Pass { state, matches, walk: Walk::new(range), items: PhantomData })
    }

    /// Calls `run` with a pass over each [variant](Matches::variant) of the matches, in place of
    /// this pass, which has not begun.
    #[inline]
    pub(super) fn for_each_variant(&mut self, mut run: impl FnMut(&mut Pass<'_, 'q, 'w, Q>)) {
        let range = std::mem::replace(&mut self.walk, Walk::new(0..0)).remaining();
        // Variants differ in a pool, which cannot change, so no match is in two.
        for matches in (0..).map_while(|number| self.matches.variant(number)) {
            let (state, walk) = (self.state, Walk::new(range.clone()));
            run(&mut Pass { state, matches: &matches, walk, items: PhantomData });
        }
    }

    /// Folds the remaining items, each with its index.
    #[inline]
    pub(super) fn fold<A>(&mut self, init: A, visit: impl FnMut(A, u32, Q::Item<'q>) -> A) -> A {
        let Pass { state, matches, ref mut walk, .. } = *self;
        dispatch(
            visit,
            init,
            #[inline(always)]
            move |mut visit, mut sum| {
                // SAFETY: the walk belongs to this pass, and yields no index twice. Each batch is
                // read in its own form.
                unsafe {
                    while let Some(batch) = walk.next(matches) {
                        let (visit, form) = (&mut visit, batch.form());
                        if const { Q::HAS_OPTION }
                            && form == BatchForm::Run
                            && let Some(cursor) =
                                Q::if_options_absent(Q::cursor(batch, BatchForm::Run, 0))
                        {
                            // No optional value is present. This case gets its own loop, which can
                            // use vector instructions.
                            sum = fold_with::<Q, A>(
                                state,
                                cursor,
                                batch,
                                BatchForm::Run,
                                false,
                                sum,
                                visit,
                            );
                            continue;
                        }
                        sum = match form {
                            BatchForm::Run => {
                                fold_batch::<Q, A>(state, batch, BatchForm::Run, false, sum, visit)
                            }
                            // Two copies of the loop, so that neither tests `is_streamed` for each
                            // item.
                            BatchForm::Slots if batch.locations().is_streamed() => {
                                fold_batch::<Q, A>(state, batch, BatchForm::Slots, true, sum, visit)
                            }
                            BatchForm::Slots => fold_batch::<Q, A>(
                                state,
                                batch,
                                BatchForm::Slots,
                                false,
                                sum,
                                visit,
                            ),
                            BatchForm::Points => fold_batch::<Q, A>(
                                state,
                                batch,
                                BatchForm::Points,
                                false,
                                sum,
                                visit,
                            ),
                        };
                    }
                }
                sum
            },
        )
    }
}

/// The sets in which a pass over `Q` records its writes.
#[inline(always)]
fn write_sets<'w, Q: Term>(state: Q::State<'w>) -> WriteSets<'w> {
    let mut sets = WriteSets::default();
    Q::recorders(state, &mut |recorder| sets.add(recorder));
    sets
}

/// # Safety
/// The caller must hold the right of a [`Pass`] to the matches of `batch`, and `form` must be the
/// batch's form.
#[inline(always)]
unsafe fn fold_batch<'q, 'w: 'q, Q: Term, A>(
    state: Q::State<'w>,
    batch: &Batch,
    form: BatchForm,
    is_streamed: bool,
    sum: A,
    visit: &mut impl FnMut(A, u32, Q::Item<'q>) -> A,
) -> A {
    // SAFETY: the caller promises that the batch is of a pass over `Q`, so it has the term's
    // columns, and that `form` is its form.
    unsafe {
        fold_with::<Q, A>(state, Q::cursor(batch, form, 0), batch, form, is_streamed, sum, visit)
    }
}

/// # Safety
/// As for [`fold_batch`]. `cursor` must be the cursor of `batch`.
#[inline(always)]
unsafe fn fold_with<'q, 'w: 'q, Q: Term, A>(
    state: Q::State<'w>,
    cursor: Q::Cursor,
    batch: &Batch,
    form: BatchForm,
    is_streamed: bool,
    mut sum: A,
    visit: &mut impl FnMut(A, u32, Q::Item<'q>) -> A,
) -> A {
    // SAFETY: each position of the batch is a match, and the caller has the right to make its item
    // once.
    unsafe {
        let locations = batch.locations().streamed(is_streamed);
        for at in batch.positions() {
            if const { Q::WIDEST > WIDEST_VECTORISED } {
                keep_scalar();
            }
            let location = locations.get(form, at);
            sum = visit(sum, location.index(), Q::fetch(state, cursor, location));
        }
    }
    sum
}

impl<'q, 'w: 'q, Q: RunTerm> Pass<'_, 'q, 'w, Q> {
    /// Visits the matches as slices.
    #[inline]
    pub(super) fn for_each_run(&mut self, visit: impl FnMut(Q::Run<'q>)) {
        let Pass { state, matches, ref mut walk, .. } = *self;
        dispatch(
            visit,
            walk,
            #[inline(always)]
            // SAFETY: the walk belongs to this pass, and yields no index twice. The batch has the
            // term's columns, and the values of a run are adjacent.
            move |mut visit, walk| unsafe {
                while let Some(batch) = walk.next(matches) {
                    let (form, Range { mut start, end }) = (batch.form(), batch.positions());
                    let cursor = Q::cursor(batch, form, 0);
                    while start < end {
                        let first = batch.locations().get(form, start);
                        let len = batch.end_of_run(start) - start;
                        visit(Q::slices(state, cursor, first, len));
                        start += len;
                    }
                }
            },
        );
    }
}

#[cfg(feature = "rayon")]
impl<'m, 'q, 'w: 'q, Q: Term> Pass<'m, 'q, 'w, Q> {
    /// Whether there are surely no more than `limit` matches.
    pub(super) fn has_at_most(&self, limit: usize) -> bool {
        self.matches.has_at_most(limit)
    }

    /// Makes a fold pause after `quota` more items.
    pub(super) fn set_quota(&mut self, quota: usize) {
        self.walk.set_quota(quota);
    }

    /// Whether a fold ended because of the quota, so that there may be more.
    pub(super) fn is_paused(&self) -> bool {
        self.walk.is_paused()
    }

    /// Cuts the rest of the pass into chunks of `size` matches each.
    pub(super) fn cut(&mut self, size: usize) -> Chunks<'m, 'q, 'w, Q> {
        let rest = std::mem::replace(&mut self.walk, Walk::new(0..0)).remaining();
        let queue = super::share::Queue::new(self.matches.chunks(rest, size));
        Chunks { state: self.state, matches: self.matches, queue, items: PhantomData }
    }
}

/// A pass that is cut into chunks, which any thread may run.
#[cfg(feature = "rayon")]
pub(super) struct Chunks<'m, 'q, 'w, Q: Term> {
    state: Q::State<'w>,
    matches: &'m dyn Matches,
    /// Yields each range once.
    queue: super::share::Queue,
    items: PhantomData<fn() -> &'q mut ()>,
}

#[cfg(feature = "rayon")]
impl<'q, 'w: 'q, Q: Term> Chunks<'_, 'q, 'w, Q> {
    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    /// Calls `run` with the number and the pass of each chunk, on the threads of the current pool.
    /// If `may_stay`, the chunks run on this thread for as long as they are quick.
    pub(super) fn run(self, may_stay: bool, run: impl Fn(usize, &mut Pass<'_, 'q, 'w, Q>) + Sync) {
        let Chunks { state, matches, queue, items } = self;
        queue.run(may_stay, &|number, range| {
            run(number, &mut Pass { state, matches, walk: Walk::new(range), items });
        });
    }
}
