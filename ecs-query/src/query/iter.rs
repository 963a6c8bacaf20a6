//! A query as an iterator.
#![allow(unsafe_code)]

use std::fmt;
use std::iter::FusedIterator;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;

use ecs_core::raw::{Batch, BatchForm, Join, JoinPlan, Locations, Matches, Set, Walk};

use super::ahead::BatchRecorder;
use super::filter::{Filter, add_term};
use super::marks::run_pass;
use super::pass::Pass;
use super::{Query, Term};
use crate::sets::ScratchSets;
use crate::store::Recorder;
use crate::world::World;

/// The items of a [`Query`], in eid order. Each costs amortised O(1).
///
/// `for_each`, `fold` and what is built on them, such as `sum`, run as fast as
/// [`Query::for_each`](crate::Query::for_each). A `for` loop cannot use vector instructions.
pub struct Iter<'q, 'w, Q: Term> {
    /// The state for single items. It lacks the recorders that [`BatchRecorder`] has taken over,
    /// which `full_state` still has. Both are initialised if there is a source.
    state: MaybeUninit<Q::State<'w>>,
    full_state: MaybeUninit<Q::State<'w>>,
    cursor: Q::Cursor,
    locations: Locations,
    /// The next position in the batch.
    at: usize,
    /// The end of the batch, in the field for the form in which the batch is read. The other
    /// fields are zero, so that a step through a run needs only one comparison.
    run_end: usize,
    slots_end: usize,
    points_end: usize,
    /// The end of a batch whose items are recorded one by one as written, and its form. Testing for
    /// that in the other steps would halve their speed.
    marked_end: usize,
    form: BatchForm,
    /// Boxed, so that the other fields can stay in registers. Without one, there is no batch. It is
    /// dropped by hand, since a destructor that is too long to inline would keep them in memory too.
    source: ManuallyDrop<Option<Box<BatchSource<'q, 'w>>>>,
}

/// Produces the batches of an iterator.
struct BatchSource<'q, 'w> {
    scratch_sets: &'w ScratchSets,
    plan: Option<&'q JoinPlan>,
    /// It is complete if there is no plan.
    join: Join<'q>,
    walk: Walk,
    /// `Some` if a term's writes are recorded only in private sets, for checkpoints and `group_by`.
    ahead: Option<Box<BatchRecorder<'w>>>,
}

fn either<'a>(plan: Option<&'a JoinPlan>, join: &'a Join<'_>) -> &'a dyn Matches {
    plan.map_or(join, |plan| plan)
}

impl<'q, 'w> BatchSource<'q, 'w> {
    /// A source whose join has no terms yet. Add them, and then call [`filter`](Self::filter).
    #[inline(never)]
    fn new(world: &'w World, range: Range<u32>) -> Box<Self>
    where
        'w: 'q,
    {
        let (scratch_sets, join) = (&world.scratch_sets, Join::new(world.space()));
        // Allocating first lets the compiler write the fields in place.
        let memory = Box::new_uninit();
        let walk = Walk::new(range);
        Box::write(memory, BatchSource { scratch_sets, plan: None, join, walk, ahead: None })
    }

    #[inline(never)]
    fn add_term(&mut self, set: Set<'q>, is_required: bool) {
        add_term(&mut self.join, set, is_required);
    }

    #[inline(never)]
    fn filter(&mut self, filter: &'q Filter<'w>) {
        self.plan = filter.plan(&self.join);
        if self.plan.is_none() {
            filter.complete(&mut self.join);
        }
    }

    #[inline(never)]
    fn next_batch(&mut self) -> Option<&Batch> {
        // SAFETY: the walk always gets the same matches, which live as long as it does. It is in a
        // box, and so does not move.
        let batch = unsafe { self.walk.next(either(self.plan, &self.join)) };
        match (&mut self.ahead, batch) {
            (Some(ahead), Some(batch)) => ahead.record(batch),
            (Some(_), None) => self.ahead = None,
            (None, _) => {}
        }
        batch
    }

    /// Arranges for each batch to be recorded in the sets of `recorder` if those are private, and
    /// returns whether they are. The walk has not begun.
    #[cold]
    #[inline(never)]
    fn record_ahead(&mut self, recorder: Recorder<'w>) -> bool {
        if !recorder.is_private() {
            return false;
        }
        let ahead = self.ahead.get_or_insert_with(|| BatchRecorder::new(self.walk.remaining()));
        recorder.for_each_set(&mut |set, _| ahead.sets.push(set));
        true
    }

    /// Clears what was recorded ahead and frees the source, when the iterator is dropped at position `at`
    /// of the batch.
    #[inline(never)]
    fn finish(source: Option<Box<Self>>, at: usize) {
        if let Some(mut source) = source
            && let Some(mut ahead) = source.ahead.take()
        {
            ahead.take_back(source.remaining(at).start);
        }
    }

    /// The range of indexes that holds all the matches from position `at` of the batch on.
    fn remaining(&self, at: usize) -> Range<u32> {
        let (batch, unfound) = (self.walk.batch(), self.walk.remaining());
        if batch.positions().contains(&at) { batch.index(at)..unfound.end } else { unfound }
    }
}

impl<'q, 'w: 'q, Q: Term> Iter<'q, 'w, Q> {
    /// # Safety
    /// No other item of `query` may exist during `'q` for an index of `range`, unless `Q` is a
    /// [`ReadTerm`](super::ReadTerm).
    // Inlined, its known zeros make the compiler keep the cursor of a `for` loop on the stack.
    #[inline(never)]
    pub(super) unsafe fn new(query: &'q Query<'w, Q>, range: Range<u32>) -> Self {
        let mut source = BatchSource::new(query.world, range);
        Q::stores(query.state, true, &mut |_, set, is_required| source.add_term(set, is_required));
        source.filter(&query.filter);
        let state = Q::take_recorders(query.state, &mut |recorder| source.record_ahead(recorder));
        let mut items = Iter::default();
        (items.state, items.full_state) = (MaybeUninit::new(state), MaybeUninit::new(query.state));
        *items.source = Some(source);
        items
    }

    /// Returns the item at the next position, and advances.
    ///
    /// # Safety
    /// The batch must have that position, and be readable as `form`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    unsafe fn take_as(&mut self, form: BatchForm, is_marked: bool) -> Q::Item<'q> {
        // SAFETY: the cursor and the locations belong to the batch, and each match is yielded once.
        // The batch came from a source, so there is a state.
        unsafe {
            let state = self.state.assume_init();
            // A prefetch that is not needed costs less than a test for it.
            let location = self.locations.get(form, self.at).streamed();
            if is_marked {
                Q::mark(state, location.index());
            }
            let item = Q::fetch(state, self.cursor, location);
            // Advance last. Otherwise a loop would keep both positions, for `drop` to use if `mark`
            // unwinds.
            self.at += 1;
            item
        }
    }

    /// Moves on to the next batch, if there is one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    fn refill(&mut self) -> Option<()> {
        let batch = self.source.as_mut()?.next_batch()?;
        // SAFETY: there is a source.
        let is_marked = Q::is_tracked(unsafe { self.state.assume_init() });
        let (form, end) = (batch.form(), batch.positions().end);
        let end_as = |other| if form == other && !is_marked { end } else { 0 };
        (self.form, self.marked_end) = (form, if is_marked { end } else { 0 });
        self.run_end = end_as(BatchForm::Run);
        self.slots_end = end_as(BatchForm::Slots);
        self.points_end = end_as(BatchForm::Points);
        (self.at, self.locations) = (batch.positions().start, batch.locations());
        // SAFETY: the batch has the term's columns, and is read in its own form.
        self.cursor = unsafe { Q::cursor(batch, form, 0) };
        Some(())
    }
}

impl<'q, 'w: 'q, Q: Term> Iterator for Iter<'q, 'w, Q> {
    type Item = Q::Item<'q>;

    // Without inlining, the cursor would stay in memory. In a debug build, forced inlining would
    // only use more stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    fn next(&mut self) -> Option<Q::Item<'q>> {
        // SAFETY: only the end for the form in which the batch is read is above zero. Once the walk has
        // left the batch, the position is not below that end either. No batch is empty.
        unsafe {
            if self.at < self.run_end {
                return Some(self.take_as(BatchForm::Run, false));
            }
            if self.at < self.slots_end {
                return Some(self.take_as(BatchForm::Slots, false));
            }
            if self.at < self.points_end {
                return Some(self.take_as(BatchForm::Points, false));
            }
            std::hint::cold_path();
            // A loop back to the tests above would make the compiler copy registers for each item.
            if self.at >= self.marked_end {
                self.refill()?;
            }
            Some(self.take_as(self.form, true))
        }
    }

    #[inline]
    fn fold<A, F: FnMut(A, Self::Item) -> A>(mut self, init: A, mut visit: F) -> A {
        // The pass records all the remaining matches itself.
        let (state, at, Some(source)) = (self.full_state, self.at, &mut *self.source) else {
            return init;
        };
        source.ahead = None;
        let (matches, range) = (either(source.plan, &source.join), source.remaining(at));
        // SAFETY: the caller of `new` promised that no other item exists for these indexes, and
        // every item that this iterator has yielded was below `range`. There is a source, and so a
        // state.
        unsafe {
            Pass::<Q>::with(
                state.assume_init(),
                |body| run_pass(source.scratch_sets, matches, range, false, body),
                |pass| pass.fold(init, move |sum, _, item| visit(sum, item)),
            )
        }
    }
}

impl<Q: Term> Drop for Iter<'_, '_, Q> {
    #[inline(always)]
    fn drop(&mut self) {
        BatchSource::finish(self.source.take(), self.at);
    }
}

/// An iterator without items. It does not allocate.
impl<Q: Term> Default for Iter<'_, '_, Q> {
    #[inline(always)]
    fn default() -> Self {
        Iter {
            state: MaybeUninit::uninit(),
            full_state: MaybeUninit::uninit(),
            cursor: Q::NO_CURSOR,
            locations: Locations::NONE,
            at: 0,
            run_end: 0,
            slots_end: 0,
            points_end: 0,
            marked_end: 0,
            form: BatchForm::Run,
            source: ManuallyDrop::new(None),
        }
    }
}

impl<'q, 'w: 'q, Q: Term> FusedIterator for Iter<'q, 'w, Q> {}

impl<Q: Term> fmt::Debug for Iter<'_, '_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Iter<{}>", std::any::type_name::<Q>())
    }
}
