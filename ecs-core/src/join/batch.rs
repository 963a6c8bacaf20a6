//! A *batch*: some matches of a join, with the addresses of their values.
//!
//! Every traversal, of a join or of a plan, reads batches. So the only code that is compiled for
//! each query is one short loop for each [`BatchForm`] of batch.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use crate::cpu::prefetch;
use crate::mask::{PAGE, spans, word_of};

/// How many values ahead of a pass a streamed batch is prefetched.
const AHEAD: usize = 256;

/// The slot that stands for a missing value.
pub(crate) const ABSENT: u16 = u16::MAX;

/// The slots 0, 1, 2 and so on, for values that are adjacent.
pub(crate) static COUNTING: [u16; PAGE as usize] = {
    let (mut slots, mut at) = ([0; PAGE as usize], 0);
    while at < slots.len() {
        slots[at] = at as u16;
        at += 1;
    }
    slots
};

/// The slots of a pool that has no value for any match.
pub(crate) static ALL_ABSENT: [u16; PAGE as usize] = [ABSENT; PAGE as usize];

/// How a batch locates its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchForm {
    /// Consecutive indexes of one page, whose values are adjacent. It can also be read as `Slots`.
    Run,
    /// Indexes of one page, with a list of slots for each pool.
    Slots,
    /// Any indexes, with a list of addresses for each pool.
    Points,
}

/// Where one pool has the values of a batch.
#[derive(Clone, Copy, Debug)]
pub struct BatchColumn {
    /// The address that slots count from, which may lie outside the block. In a run, it is null if
    /// the pool has none of the values.
    pub(crate) values: *mut u8,
    /// A `u16` slot for each position, or for points, an exposed address. Addresses are integers so
    /// that vector instructions can compute them.
    pub(crate) list: *const u8,
}

impl BatchColumn {
    /// A column without values.
    pub const EMPTY: BatchColumn = BatchColumn::of_run(ptr::null_mut());

    /// The column of a run whose values begin at `first`. Null means that the run has no values.
    #[inline(always)]
    pub const fn of_run(first: *mut u8) -> BatchColumn {
        BatchColumn { values: first, list: ptr::null() }
    }

    #[inline(always)]
    pub(crate) fn of_slots(values: *mut u8, slots: &[u16]) -> BatchColumn {
        BatchColumn { values, list: slots.as_ptr().cast() }
    }

    #[inline(always)]
    pub(crate) fn of_points(addresses: &[usize]) -> BatchColumn {
        BatchColumn { values: ptr::null_mut(), list: addresses.as_ptr().cast() }
    }

    /// Whether the pool has no value for a run.
    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.values.is_null()
    }

    /// Whether the slots of a batch that is read as [`BatchForm::Slots`] are its positions.
    #[inline(always)]
    pub fn is_adjacent(self) -> bool {
        self.list == COUNTING.as_ptr().cast()
    }

    /// Whether the pool has a value for `location`.
    ///
    /// # Safety
    /// The column and the location must come from the same batch, which must still be its walk's
    /// current one.
    #[inline(always)]
    pub unsafe fn has(self, location: Location) -> bool {
        // SAFETY: the list has an entry for each position of the batch.
        unsafe {
            match location.form {
                BatchForm::Run => !self.is_absent(),
                BatchForm::Slots => *self.list.cast::<u16>().add(location.at) != ABSENT,
                BatchForm::Points => !self.address::<u8>(location).is_null(),
            }
        }
    }

    /// As [`slot`](Self::slot), but `None` if the pool has no value at that position.
    ///
    /// # Safety
    /// As for [`slot`](Self::slot).
    #[inline(always)]
    pub unsafe fn try_slot(self, is_run: bool, at: usize) -> Option<usize> {
        // SAFETY: this function has the same contract as `slot`.
        let slot = unsafe { self.slot(is_run, at) };
        (if is_run { !self.is_absent() } else { slot != usize::from(ABSENT) }).then_some(slot)
    }

    /// The slot of position `at`. The batch is read as [`BatchForm::Run`] if `is_run`, and otherwise as
    /// [`BatchForm::Slots`]. Together with [`values`](Self::values), the slot locates a value whose size
    /// is known only at run time.
    ///
    /// # Safety
    /// The column's batch must be readable as that form, have that position, and still be its
    /// walk's current batch.
    #[inline(always)]
    pub unsafe fn slot(self, is_run: bool, at: usize) -> usize {
        // SAFETY: the list has an entry for each position of the batch.
        if is_run { at } else { usize::from(unsafe { *self.list.cast::<u16>().add(at) }) }
    }

    /// The address that slots count from.
    #[inline(always)]
    pub fn values(self) -> *mut u8 {
        self.values
    }

    /// The address of the value for `location`.
    ///
    /// # Safety
    /// As for [`has`](Self::has). Unless the form is [`BatchForm::Points`], the pool must also hold `T`
    /// and have that value.
    #[inline(always)]
    pub unsafe fn address<T>(self, location: Location) -> *mut T {
        let (values, at) = (self.values.cast::<T>(), location.at);
        // SAFETY: the list has an entry for each position of the batch, and the slot is in the
        // block.
        unsafe {
            match location.form {
                BatchForm::Run => values.add(at),
                BatchForm::Slots => {
                    let value = values.wrapping_add(usize::from(*self.list.cast::<u16>().add(at)));
                    if location.is_streamed {
                        prefetch(value.wrapping_add(AHEAD).cast());
                    }
                    value
                }
                BatchForm::Points => {
                    ptr::with_exposed_provenance_mut(*self.list.cast::<usize>().add(at))
                }
            }
        }
    }
}

/// One match of a batch. In each loop, the form is a compile-time constant.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    form: BatchForm,
    /// The form in which optional columns are read.
    optional_form: BatchForm,
    at: usize,
    index: u32,
    is_streamed: bool,
}

impl Location {
    /// The location of `index` in a run that has no other match.
    #[inline(always)]
    pub fn alone(index: u32) -> Location {
        let form = BatchForm::Run;
        Location { form, optional_form: form, at: 0, index, is_streamed: false }
    }

    /// The same match of a batch of slots, for columns that are [adjacent](BatchColumn::is_adjacent)
    /// and so need not read their lists. The others must use [`optional`](Self::optional).
    #[inline(always)]
    pub fn adjacent(self) -> Location {
        Location { form: BatchForm::Run, ..self }
    }

    /// The same match, with prefetching. This affects only speed.
    #[inline(always)]
    pub fn streamed(self) -> Location {
        Location { is_streamed: true, ..self }
    }

    /// The same match, for a column that may lack values.
    #[inline(always)]
    pub fn optional(self) -> Location {
        Location { form: self.optional_form, ..self }
    }

    /// Whether each column has a slot for the match.
    #[inline(always)]
    pub fn has_slots(self) -> bool {
        self.form == BatchForm::Slots
    }

    /// The index of the match.
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.index
    }
}

/// The indexes of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Locations {
    /// The index that the offsets count from, unless the form is [`BatchForm::Points`].
    pub(super) start: u32,
    /// A `u16` offset for each position, or for points, a `u32` index.
    pub(super) list: *const u8,
    /// Whether a pass should prefetch. It does in large pools, because the processor's own
    /// prefetcher cannot predict uneven strides.
    pub(super) is_streamed: bool,
}

impl Locations {
    /// The locations of an empty batch.
    pub const NONE: Locations = Locations::new(0, ptr::null());

    #[inline(always)]
    pub(super) const fn new(start: u32, list: *const u8) -> Locations {
        Locations { start, list, is_streamed: false }
    }

    /// Whether a pass should prefetch the values ahead of it.
    #[inline(always)]
    pub fn is_streamed(self) -> bool {
        self.is_streamed
    }

    /// The match at position `at`.
    ///
    /// # Safety
    /// The batch must be readable as `form`, have that position, and still be its walk's current
    /// batch.
    #[inline(always)]
    pub unsafe fn get(self, form: BatchForm, at: usize) -> Location {
        // SAFETY: the list has an entry for each position.
        let index = unsafe {
            match form {
                BatchForm::Run => self.start + at as u32,
                BatchForm::Slots => self.start + u32::from(*self.list.cast::<u16>().add(at)),
                BatchForm::Points => *self.list.cast::<u32>().add(at),
            }
        };
        Location { form, optional_form: form, at, index, is_streamed: false }
    }
}

/// Ascending matches, with a column for each pool that the join reads.
///
/// A batch points into the memory of the walk, search or plan that made it. Outside this module it can
/// only be borrowed from a [`Walk`](super::Walk), whose contract keeps that memory unchanged.
#[derive(Debug)]
pub struct Batch {
    pub(super) form: BatchForm,
    pub(super) positions: Range<usize>,
    pub(super) locations: Locations,
    pub(super) columns: *const BatchColumn,
}

impl Batch {
    pub(super) const EMPTY: Batch = Batch {
        form: BatchForm::Run,
        positions: 0..0,
        locations: Locations::NONE,
        columns: ptr::null(),
    };

    /// How the batch locates its values.
    #[inline(always)]
    pub fn form(&self) -> BatchForm {
        self.form
    }

    /// The positions of the matches in the batch's lists.
    #[inline(always)]
    pub fn positions(&self) -> Range<usize> {
        self.positions.clone()
    }

    /// The indexes of the matches.
    #[inline(always)]
    pub fn locations(&self) -> Locations {
        self.locations
    }

    /// The column of the `number`th pool that the join reads.
    ///
    /// # Safety
    /// The join must read that many pools, and the batch must be readable as `form`.
    #[inline(always)]
    pub unsafe fn column(&self, form: BatchForm, number: usize) -> BatchColumn {
        // SAFETY: the batch has a column for each pool that the join reads.
        let column = unsafe { *self.columns.add(number) };
        // Points never read `values`. The constant null is still needed: with it, the compiler
        // splits a `for` loop into a separate loop for each form.
        if form == BatchForm::Points {
            BatchColumn { values: ptr::null_mut(), ..column }
        } else {
            column
        }
    }

    /// The index of the match at position `at`.
    ///
    /// # Panics
    /// If the batch has no such position.
    #[inline]
    pub fn index(&self, at: usize) -> u32 {
        assert!(self.positions.contains(&at));
        // SAFETY: the form is the batch's own, and the position was just checked.
        unsafe { self.locations.get(self.form, at).index }
    }

    /// Calls `visit(word, bits)` with the indexes of the matches, ascending.
    #[inline]
    pub fn for_each_word(&self, mut visit: impl FnMut(usize, u64)) {
        let Some(first) = self.positions().next().map(|at| self.index(at)) else { return };
        if self.form == BatchForm::Run {
            let run = first..first + self.positions.len() as u32;
            return spans(run).for_each(|(at, bits)| visit(at, bits));
        }
        let (mut word, mut bits) = (first as usize / 64, 0);
        for at in self.positions() {
            // SAFETY: the form is the batch's own, and so is the position.
            let (at, bit) = word_of(unsafe { self.locations.get(self.form, at).index });
            if at != word {
                visit(std::mem::replace(&mut word, at), std::mem::take(&mut bits));
            }
            bits |= bit;
        }
        visit(word, bits);
    }

    /// The end of the run of positions that begins at `from`. A run has consecutive indexes of one
    /// page.
    #[inline]
    pub fn end_of_run(&self, from: usize) -> usize {
        if self.form == BatchForm::Run {
            return self.positions.end;
        }
        let first = self.index(from);
        let end = self.positions.end.min(from + (PAGE - first % PAGE) as usize);
        (from + 1..end).find(|&at| self.index(at) != first + (at - from) as u32).unwrap_or(end)
    }

    /// The first position whose index is at least `index`, or else the end of the positions.
    pub(super) fn position_of(&self, index: u32) -> usize {
        let Range { mut start, mut end } = self.positions;
        while start < end {
            let middle = start.midpoint(end);
            if self.index(middle) < index { start = middle + 1 } else { end = middle }
        }
        start
    }
}
