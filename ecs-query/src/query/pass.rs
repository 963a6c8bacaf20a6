//! Handing out a query's items. This file has the loops into which the user's closure is inlined,
//! and [`Pass`], which ensures that no item is handed out twice.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use ecs_core::raw::{
    Batch, BatchForm, Location, Matches, Walk, dispatch, dispatch_with, keep_scalar,
};
use ecs_eid::Eid;

use super::marks::{PassBody, WriteSets, run_plan, run_query};
use super::term::fetch_one;
use super::{Iter, Query, ReadTerm, RunTerm, Term};
use crate::error::Error;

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
    walk: &'m mut Walk,
    items: PhantomData<fn() -> &'q mut ()>,
}

impl<'w, Q: Term> Query<'w, Q> {
    /// Calls `run` with a pass over all matches. If `is_pinned`, the matches are fixed first, so
    /// that changes to tags during the pass do not affect which entities it visits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn with_pass<'q, R>(
        &'q mut self,
        is_pinned: bool,
        run: impl FnOnce(&mut Pass<'_, 'q, 'w, Q>) -> R,
    ) -> R {
        let start = |body: &mut dyn PassBody<'w>| match self.filter.fixed_plan() {
            Some(plan) => run_plan(self.world, plan, body),
            None => run_query((self.world, &self.filter), &mut self.terms(), is_pinned, body),
        };
        // SAFETY: the matches are this query's, and `&'q mut self` holds the guard and bars other
        // items.
        unsafe { Pass::with(self.state, start, run) }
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
        let index = match self.filter.sure_index(eid) {
            Some(index) => index,
            None => {
                let index = self.world.index_of(eid)?;
                self.filter.passes(index).then_some(index).ok_or(Error::Unmatched(eid))?
            }
        };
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

/// # Through a shared reference
///
/// A query that writes nothing can be read by several loops and threads at once.
///
/// ```
/// let mut world = ecs_query::World::new();
/// let [oak, elm] = [3u32, 5].map(|height| world.spawn((height,)));
///
/// let heights = world.query::<&u32>();
/// assert!(heights.read(oak) < heights.read(elm));
/// let taller = |own| heights.read_all().filter(|&other| other > own).count();
/// assert!(heights.read_all().map(taller).eq([1, 0]));
/// ```
impl<'w, Q: ReadTerm> Query<'w, Q> {
    /// As [`get`](Self::get).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read(&self, eid: Eid) -> Option<Q::Item<'_>> {
        let (index, cursor) = self.find(eid).ok()?;
        // SAFETY: the index is live and matches, `&self` holds the guard, and other items only read.
        Some(unsafe { fetch_one::<Q>(self.state, cursor, index) })
    }

    /// As [`iter`](Self::iter). `for item in &query` does the same.
    #[inline]
    pub fn read_all(&self) -> Iter<'_, 'w, Q> {
        // SAFETY: `&self` holds the guard, and other items only read.
        unsafe { Iter::new(self, 0..self.world.top()) }
    }
}

/// The [`PassBody`] that calls `run` with a [`Pass`].
struct TypedBody<'q, 'w, Q: Term, F, R> {
    state: Q::State<'w>,
    run: Option<F>,
    result: Option<R>,
    items: PhantomData<fn() -> &'q mut ()>,
}

impl<'q, 'w, Q: Term, F, R> PassBody<'w> for TypedBody<'q, 'w, Q, F, R>
where
    F: FnOnce(&mut Pass<'_, 'q, 'w, Q>) -> R,
{
    fn write_sets(&self, sets: &mut WriteSets<'w>) {
        Q::take_recorders(self.state, &mut |recorder| sets.add(recorder));
    }

    fn run(&mut self, matches: &dyn Matches, walk: &mut Walk) {
        let pass = &mut Pass { state: self.state, matches, walk, items: self.items };
        self.result = self.run.take().map(|run| run(pass));
    }
}

impl<'m, 'q, 'w: 'q, Q: Term> Pass<'m, 'q, 'w, Q> {
    /// Lets `run` visit the matches that `start` finds.
    ///
    /// # Safety
    /// `start` must run its argument with the matches of a query that has this `state`. That query's
    /// guard must be held for `'q`, and no other item may exist meanwhile for an index of the walk.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn with<R>(
        state: Q::State<'w>,
        start: impl FnOnce(&mut dyn PassBody<'w>),
        run: impl FnOnce(&mut Pass<'_, 'q, 'w, Q>) -> R,
    ) -> R {
        let mut body =
            TypedBody::<Q, _, R> { state, run: Some(run), result: None, items: PhantomData };
        start(&mut body);
        // SAFETY: the caller promises that the body has run.
        unsafe { body.result.unwrap_unchecked() }
    }

    /// Calls `run` with a pass over each [variant](Matches::variant) of the matches, in place of
    /// this pass, which has not begun.
    #[inline]
    pub(super) fn for_each_variant(&mut self, mut run: impl FnMut(&mut Pass<'_, 'q, 'w, Q>)) {
        let range = std::mem::replace(self.walk, Walk::new(0..0)).remaining();
        // Variants differ in a pool, which cannot change, so no match is in two.
        for matches in (0..).map_while(|number| self.matches.variant(number)) {
            let (state, walk) = (self.state, &mut Walk::new(range.clone()));
            run(&mut Pass { state, matches: &matches, walk, items: PhantomData });
        }
    }

    /// Folds the remaining items, each with its index.
    #[inline]
    pub(super) fn fold<A>(&mut self, init: A, visit: impl FnMut(A, u32, Q::Item<'q>) -> A) -> A {
        let (state, matches, walk) = (self.state, self.matches, &mut *self.walk);
        dispatch_with(
            visit,
            init,
            #[inline(always)]
            move |mut visit, mut sum, is_fallback| {
                // SAFETY: the walk belongs to this pass, and yields no index twice.
                while let Some(batch) = unsafe { walk.next(matches) } {
                    // SAFETY: the batch is of this pass.
                    sum = unsafe { fold_batch::<Q, A>(state, batch, is_fallback, sum, &mut visit) };
                }
                sum
            },
        )
    }
}

/// Folds a batch in the loop that suits it. The [fallback](dispatch_with) has only two loops.
///
/// # Safety
/// The caller must hold the right of a [`Pass`] over `Q` to the matches of `batch`.
#[inline(always)]
unsafe fn fold_batch<'q, 'w: 'q, Q: Term, A>(
    state: Q::State<'w>,
    batch: &Batch,
    is_fallback: bool,
    sum: A,
    visit: &mut impl FnMut(A, u32, Q::Item<'q>) -> A,
) -> A {
    use BatchForm::{Points, Run, Slots};

    // SAFETY: the batch has the term's columns. It is read in its own form, or a run as slots.
    unsafe {
        let cursor = |form| Q::cursor(batch, form, 0);
        let (usual, streamed) = (|location| location, Location::streamed);
        macro_rules! fold {
            ($cursor:expr, $form:expr, $adapt:expr) => {
                fold_with::<Q, A>(state, $cursor, batch, $form, $adapt, sum, visit)
            };
        }
        match batch.form() {
            Points => fold!(cursor(Points), Points, usual),
            Run if !is_fallback => match Q::if_options_absent(cursor(Run)) {
                // With no optional value to test for, the loop can use vector instructions.
                Some(cursor) => fold!(cursor, Run, usual),
                None => fold!(cursor(Run), Run, usual),
            },
            // Only the optional values need their slots.
            _ if Q::HAS_OPTION && !is_fallback && Q::is_adjacent(cursor(Slots)) => {
                fold!(cursor(Slots), Slots, Location::adjacent)
            }
            // Two copies of the loop, so that neither tests `is_streamed` for each item.
            _ if !is_fallback && batch.locations().is_streamed() => {
                fold!(cursor(Slots), Slots, streamed)
            }
            _ => fold!(cursor(Slots), Slots, usual),
        }
    }
}

/// # Safety
/// As for [`fold_batch`]. The batch must be readable as `form`, and `cursor` must be its cursor.
/// `adapt` must give locations that suit the columns.
#[inline(always)]
unsafe fn fold_with<'q, 'w: 'q, Q: Term, A>(
    state: Q::State<'w>,
    cursor: Q::Cursor,
    batch: &Batch,
    form: BatchForm,
    adapt: impl Fn(Location) -> Location,
    mut sum: A,
    visit: &mut impl FnMut(A, u32, Q::Item<'q>) -> A,
) -> A {
    // SAFETY: each position of the batch is a match, and the caller has the right to make its item
    // once.
    unsafe {
        let locations = batch.locations();
        for at in batch.positions() {
            // With AVX-512, the compiler would reach listed or wide values with gathers and scatters, which
            // take ten times as long as plain loads.
            if form != BatchForm::Run || const { Q::WIDEST > WIDEST_VECTORISED } {
                keep_scalar();
            }
            let location = adapt(locations.get(form, at));
            sum = visit(sum, location.index(), Q::fetch(state, cursor, location));
        }
    }
    sum
}

impl<'q, 'w: 'q, Q: RunTerm> Pass<'_, 'q, 'w, Q> {
    /// Visits the matches as slices.
    #[inline]
    pub(super) fn for_each_run(&mut self, visit: impl FnMut(Q::Run<'q>)) {
        let (state, matches, walk) = (self.state, self.matches, &mut *self.walk);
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
        let rest = std::mem::replace(self.walk, Walk::new(0..0)).remaining();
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
            run(number, &mut Pass { state, matches, walk: &mut Walk::new(range), items });
        });
    }
}
