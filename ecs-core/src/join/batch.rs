//! Some matches, with where their values are.
//!
//! Every traversal, of a join or of a plan, comes down to lots. So the code that is compiled for
//! each query is one short loop for each form of lot, and nothing else.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use crate::cpu::prefetch;
use crate::mask::PAGE;

/// How many values ahead of a pass the memory of a streamed lot is asked for.
const AHEAD: usize = 256;

/// The slot of a value that a match lacks.
pub(crate) const ABSENT: u16 = u16::MAX;

/// The slots of values that lie side by side.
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

/// How a lot says where its values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Consecutive indexes of one page, whose values are adjacent. It can also be read as `Slots`.
    Run,
    /// Indexes of one page, with a list of slots for each pool.
    Slots,
    /// Any indexes, with a list of addresses for each pool.
    Points,
}

/// Where one pool has the values of a lot.
#[derive(Clone, Copy, Debug)]
pub struct BatchColumn {
    /// What slots count from, which need not be in the block. In a run, it is null if the pool has none of the values.
    pub(crate) values: *mut u8,
    /// A `u16` slot for each position, or for points, an exposed address. That is a number, so that
    /// vector instructions can make it.
    pub(crate) list: *const u8,
}

impl BatchColumn {
    /// A lane without values.
    pub const EMPTY: BatchColumn = BatchColumn::of_run(ptr::null_mut());

    /// The lane of a run whose values begin at `first`, or of one that has none if that is null.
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

    /// Whether the pool has a value for `place`.
    ///
    /// # Safety
    /// The lane and the place must be of one lot, which the walk has not left.
    #[inline(always)]
    pub unsafe fn has(self, place: Location) -> bool {
        // SAFETY: the list has an entry for each position of the lot.
        unsafe {
            match place.form {
                Form::Run => !self.is_absent(),
                Form::Slots => *self.list.cast::<u16>().add(place.at) != ABSENT,
                Form::Points => !self.address::<u8>(place).is_null(),
            }
        }
    }

    /// The slot of the position `at`, in a lane of a run or else of slots, unless it has no value.
    ///
    /// # Safety
    /// As for [`slot`](Self::slot).
    #[inline(always)]
    pub unsafe fn try_slot(self, is_run: bool, at: usize) -> Option<usize> {
        // SAFETY: the caller vouches for it.
        let slot = unsafe { self.slot(is_run, at) };
        (if is_run { !self.is_absent() } else { slot != usize::from(ABSENT) }).then_some(slot)
    }

    /// The slot of the position `at`, in a lane of a run or else of slots. With
    /// [`values`](Self::values), it finds a value whose size is known only at run time.
    ///
    /// # Safety
    /// The lane's lot must have that form and that position, and the walk must not have left it.
    #[inline(always)]
    pub unsafe fn slot(self, is_run: bool, at: usize) -> usize {
        // SAFETY: the list has an entry for each position of the lot.
        if is_run { at } else { usize::from(unsafe { *self.list.cast::<u16>().add(at) }) }
    }

    /// What slots count from.
    #[inline(always)]
    pub fn values(self) -> *mut u8 {
        self.values
    }

    /// The address of the value for `place`.
    ///
    /// # Safety
    /// As for [`has`](Self::has). But for points, the pool must hold `T` and have that value.
    #[inline(always)]
    pub unsafe fn address<T>(self, place: Location) -> *mut T {
        let (values, at) = (self.values.cast::<T>(), place.at);
        // SAFETY: the list has an entry for each position of the lot, and the slot is in the block.
        unsafe {
            match place.form {
                Form::Run => values.add(at),
                Form::Slots => {
                    let value = values.wrapping_add(usize::from(*self.list.cast::<u16>().add(at)));
                    if place.is_streamed {
                        prefetch(value.wrapping_add(AHEAD).cast());
                    }
                    value
                }
                Form::Points => {
                    ptr::with_exposed_provenance_mut(*self.list.cast::<usize>().add(at))
                }
            }
        }
    }
}

/// One match of a lot. Its form is a constant in each loop.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    form: Form,
    at: usize,
    index: u32,
    is_streamed: bool,
}

impl Location {
    /// The place of `index` in a run of its own.
    #[inline(always)]
    pub fn alone(index: u32) -> Location {
        Location { form: Form::Run, at: 0, index, is_streamed: false }
    }

    /// The index of the match.
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.index
    }
}

/// The indexes of a lot.
#[derive(Clone, Copy, Debug)]
pub struct Locations {
    /// What the offsets of a run or of slots count from.
    pub(super) start: u32,
    /// A `u16` offset for each position, or for points, a `u32` index.
    pub(super) list: *const u8,
    /// A processor does not foresee steps of uneven length, so in large pools a pass prefetches.
    pub(super) is_streamed: bool,
}

impl Locations {
    /// Those of no lot.
    pub const NONE: Locations = Locations::new(0, ptr::null());

    #[inline(always)]
    pub(super) const fn new(start: u32, list: *const u8) -> Locations {
        Locations { start, list, is_streamed: false }
    }

    /// Whether a pass should ask for the memory ahead of it.
    #[inline(always)]
    pub fn is_streamed(self) -> bool {
        self.is_streamed
    }

    /// The same places, streamed or not. It changes only speed.
    #[inline(always)]
    pub fn streamed(self, is_streamed: bool) -> Locations {
        Locations { is_streamed, ..self }
    }

    /// The match at position `at`.
    ///
    /// # Safety
    /// The lot must be readable as `form` and have that position, and the walk must not have left it.
    #[inline(always)]
    pub unsafe fn get(self, form: Form, at: usize) -> Location {
        // SAFETY: the list has an entry for each position.
        let index = unsafe {
            match form {
                Form::Run => self.start + at as u32,
                Form::Slots => self.start + u32::from(*self.list.cast::<u16>().add(at)),
                Form::Points => *self.list.cast::<u32>().add(at),
            }
        };
        Location { form, at, index, is_streamed: self.is_streamed }
    }
}

/// Ascending matches, with a lane for each pool that the join reads.
///
/// It points into the memory of the search or the plan that made it, and is only lent for as long
/// as that stays as it is.
#[derive(Debug)]
pub struct Batch {
    pub(super) form: Form,
    pub(super) positions: Range<usize>,
    pub(super) places: Locations,
    pub(super) columns: *const BatchColumn,
}

impl Batch {
    pub(super) const EMPTY: Batch =
        Batch { form: Form::Run, positions: 0..0, places: Locations::NONE, columns: ptr::null() };

    /// How it says where its values are.
    #[inline(always)]
    pub fn form(&self) -> Form {
        self.form
    }

    /// The positions of its matches in its lists.
    #[inline(always)]
    pub fn positions(&self) -> Range<usize> {
        self.positions.clone()
    }

    /// Its indexes.
    #[inline(always)]
    pub fn places(&self) -> Locations {
        self.places
    }

    /// The lane of the `number`th pool that the join reads.
    ///
    /// # Safety
    /// There must be one, and the lot must be readable as `form`.
    #[inline(always)]
    pub unsafe fn column(&self, form: Form, number: usize) -> BatchColumn {
        // SAFETY: there is a lane for each such pool.
        let column = unsafe { *self.columns.add(number) };
        // With this constant, the compiler gives each form a loop of its own in a `for` loop.
        if form == Form::Points {
            BatchColumn { values: ptr::null_mut(), ..column }
        } else {
            column
        }
    }

    /// The index at one of its positions.
    ///
    /// # Panics
    /// If it has no such position.
    #[inline]
    pub fn index(&self, at: usize) -> u32 {
        assert!(self.positions.contains(&at));
        // SAFETY: it has that form and that position.
        unsafe { self.places.get(self.form, at).index }
    }

    /// Where the run ends that begins at the position `from`: consecutive indexes of one page.
    #[inline]
    pub fn end_of_run(&self, from: usize) -> usize {
        if self.form == Form::Run {
            return self.positions.end;
        }
        let first = self.index(from);
        let end = self.positions.end.min(from + (PAGE - first % PAGE) as usize);
        (from + 1..end).find(|&at| self.index(at) != first + (at - from) as u32).unwrap_or(end)
    }

    /// The first of its positions whose index is at least `index`, or their end.
    pub(super) fn position_of(&self, index: u32) -> usize {
        let Range { mut start, mut end } = self.positions;
        while start < end {
            let middle = start.midpoint(end);
            if self.index(middle) < index { start = middle + 1 } else { end = middle }
        }
        start
    }

    /// What a list of offsets or slots holds.
    ///
    /// # Safety
    /// The list must be one of this lot's, which is not of points.
    pub(super) unsafe fn slots(&self, list: *const u8) -> &[u16] {
        // SAFETY: such a list has an entry for each position.
        unsafe { std::slice::from_raw_parts(list.cast(), self.positions.end) }
    }

    /// Another handle on the same memory.
    pub(super) fn alias(&self) -> Batch {
        Batch { positions: self.positions(), ..*self }
    }
}
