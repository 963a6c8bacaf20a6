//! A queue of values outside any pool, and the moves between it and a pool.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::buffer::{ValueBuffer, ValueLayout};
use super::clone::Clones;
use super::pick::{Picked, pick};
use super::raw::RawPool;
use crate::cpu::dispatch;
use crate::mask::{Mask, page_start};
use crate::panics::Panics;

/// A queue of values of one type. As with a pool, the owner knows the type, and keeps the stash on
/// threads where the values may be dropped.
#[derive(Debug)]
pub struct Stash {
    shape: ValueLayout,
    values: ValueBuffer,
    /// The slots that hold a value.
    filled: Range<usize>,
}

// SAFETY: whoever puts values in a stash promises to keep it on threads where they may be dropped.
unsafe impl Send for Stash {}
// SAFETY: no safe method of a shared stash touches a value.
unsafe impl Sync for Stash {}

impl Stash {
    /// An empty stash with room for `count` values.
    pub fn new(shape: ValueLayout, count: usize) -> Stash {
        Stash { shape, values: ValueBuffer::new(shape.layout, count), filled: 0..0 }
    }

    /// The layout and the destructor of the values.
    pub fn shape(&self) -> ValueLayout {
        self.shape
    }

    /// The address of the first value, and their number.
    pub fn contents(&self) -> (*mut u8, usize) {
        (self.values.slot(self.filled.start), self.filled.len())
    }

    /// Lets `fill` write `count` more values, and returns their address.
    ///
    /// # Safety
    /// `fill` must write values of the stash's type to all of those slots, or panic and leave none.
    #[inline]
    pub unsafe fn append(&mut self, count: usize, fill: impl FnOnce(*mut u8)) -> *mut u8 {
        let end = self.filled.end;
        if count > 0 && !self.values.has_slot(end + count - 1) {
            self.values.resize((end + count).max(2 * end));
        }
        fill(self.values.slot(end));
        self.filled.end += count;
        self.values.slot(end)
    }

    /// Appends the `count` values at `from`.
    ///
    /// # Safety
    /// The values must be of the stash's type and outside it, and their owner must forget them.
    #[inline]
    unsafe fn append_moved(&mut self, from: *const u8, count: usize) {
        let bytes = count * self.shape.layout.size();
        // SAFETY: the copy fills every new slot. By the contract, `from` has that many values of
        // the right type, outside the stash.
        unsafe { self.append(count, |slots| ptr::copy_nonoverlapping(from, slots, bytes)) };
    }

    /// Forgets the first `count` values, and returns their address, which is valid until the next
    /// call.
    #[inline]
    fn forget_front(&mut self, count: usize) -> *mut u8 {
        assert!(count <= self.filled.len());
        self.filled.start += count;
        self.values.slot(self.filled.start - count)
    }

    /// Moves the first `count` values of `source` to the end of this stash.
    ///
    /// # Panics
    /// If `source` has fewer.
    ///
    /// # Safety
    /// Both stashes must hold the same type.
    #[inline]
    pub unsafe fn take_from(&mut self, source: &mut Stash, count: usize) {
        // SAFETY: `source` has forgotten them.
        unsafe { self.append_moved(source.forget_front(count), count) }
    }

    /// Appends clones of the values that `source` has at these positions.
    ///
    /// # Panics
    /// If `source` has no such positions, or if a clone panics.
    ///
    /// # Safety
    /// Both must hold the type that `clones` is for.
    #[inline]
    pub unsafe fn clone_from(&mut self, source: &Stash, positions: Range<usize>, clones: Clones) {
        assert!(positions.start <= positions.end && positions.end <= source.filled.len());
        let (from, count) =
            (source.values.slot(source.filled.start + positions.start), positions.len());
        // SAFETY: the assertion shows that those slots hold values, which by the contract are of
        // the type that `clones` is for.
        unsafe { self.append(count, |slots| clones.run(from, slots, count)) };
    }

    /// Sorts `keys`, of which there is one for each value, and the values with them.
    ///
    /// # Panics
    /// If the numbers of keys and values differ.
    pub fn sort_by(&mut self, keys: &mut [u64]) {
        assert_eq!(keys.len(), self.filled.len());
        if keys.is_sorted() {
            return;
        }
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by_key(|&at| keys[at]);
        keys.sort_unstable();
        let (mut sorted, size) = (Stash::new(self.shape, keys.len()), self.shape.layout.size());
        let first = self.forget_front(keys.len());
        for at in order {
            // SAFETY: the order has each position once, and this stash has forgotten them all.
            unsafe { sorted.append_moved(first.add(at * size), 1) };
        }
        *self = sorted;
    }

    /// Bytes allocated, without what the values own.
    pub fn heap_bytes(&self) -> usize {
        self.values.heap_bytes()
    }
}

impl Drop for Stash {
    fn drop(&mut self) {
        let Some(drop) = self.shape.drop else { return };
        let mut panics = Panics::default();
        for slot in self.filled.clone() {
            // SAFETY: the slot holds a value, which is not used again.
            panics.run(|| unsafe { drop(self.values.slot(slot)) });
        }
        panics.resume_unless_unwinding();
    }
}

/// Each of these takes offsets in one page or in ascending pages, and visits them in order.
impl RawPool {
    /// Appends clones of the values at `pages` to `stash`.
    ///
    /// # Panics
    /// If the pool lacks one of them, or if a clone panics.
    ///
    /// # Safety
    /// The pool and the stash must hold the type that `clones` is for, and nobody may be writing to
    /// the pool.
    pub unsafe fn clone_to(&self, pages: &[(usize, Mask)], stash: &mut Stash, clones: Clones) {
        dispatch(
            self,
            stash,
            #[inline(always)]
            // SAFETY: the picked values are the pool's, so the contract gives their type and
            // excludes writers.
            |pool, stash| unsafe {
                pick(
                    [pool],
                    pages,
                    #[inline(always)]
                    |[picked]| _ = picked.clone_to(stash, clones),
                )
            },
        );
    }

    /// Swaps the values at `pages` with those of `stash`, until the stash has no more.
    ///
    /// # Panics
    /// If the pool lacks one of them.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    pub unsafe fn swap(&mut self, pages: &[(usize, Mask)], stash: &mut Stash) {
        let size = self.shape.layout.size();
        dispatch(
            &*self,
            stash.contents(),
            #[inline(always)]
            |pool, (mut others, mut left)| {
                pick(
                    [pool],
                    pages,
                    #[inline(always)]
                    |[picked]| {
                        // SAFETY: the stash has `left` more values at `others`, of the pool's type
                        // by the contract. Both are borrowed exclusively.
                        let count = unsafe { picked.swap(others, left, size) };
                        (others, left) = (others.wrapping_add(count * size), left - count);
                    },
                )
            },
        );
    }

    /// Replaces the values at `pages` with clones of those that `source` has there, and appends the
    /// old ones to `stash`. It takes two thirds of the time of [`clone_to`](Self::clone_to) and
    /// [`swap`](Self::swap).
    ///
    /// # Panics
    /// If either pool lacks one of the values, or if a clone panics. If `stash` was empty,
    /// [`swap`](Self::swap) then undoes the changes.
    ///
    /// # Safety
    /// Both pools and the stash must hold the type that `clones` is for, and nobody may be writing
    /// to `source`.
    pub unsafe fn renew_from(
        &mut self,
        source: &RawPool,
        pages: &[(usize, Mask)],
        stash: &mut Stash,
        clones: Clones,
    ) {
        let size = self.shape.layout.size();
        dispatch(
            [source, &*self],
            stash,
            #[inline(always)]
            // SAFETY: `pick` gives as many values from each pool, so each old value has a clone to
            // swap with. The contract gives the type and excludes writers to `source`, and the rest
            // is borrowed exclusively.
            |pools, stash| unsafe {
                pick(
                    pools,
                    pages,
                    #[inline(always)]
                    |[new, old]| {
                        old.swap(new.clone_to(stash, clones), usize::MAX, size);
                    },
                )
            },
        );
    }

    /// Moves the values at these offsets of `page` to the end of `stash`.
    ///
    /// # Panics
    /// If the pool lacks one of them. Nothing changes.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    pub unsafe fn move_to(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        assert!(offsets.is_empty() || self.covers(page, offsets) == Some(true));
        for run in offsets.runs() {
            let first = self.get(page_start(page) + run.start).expect("it is covered");
            // SAFETY: the values of a run are adjacent, and are forgotten below.
            unsafe { stash.append_moved(first, run.len()) };
        }
        self.forget_in(page, offsets);
    }

    /// As [`move_to`](Self::move_to), for one index. Returns whether the index had a value.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    #[inline]
    pub unsafe fn move_one_to(&mut self, index: u32, stash: &mut Stash) -> bool {
        let Some(value) = self.get(index) else { return false };
        // SAFETY: the value is forgotten next.
        unsafe { stash.append_moved(value, 1) };
        self.forget_one(index);
        true
    }

    /// Moves the first values of `stash` to these offsets of `page`.
    ///
    /// # Panics
    /// If the pool has a value there, or the stash has too few.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    pub unsafe fn fill_from(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        let (origin, size) = (page_start(page), self.shape.layout.size());
        for run in offsets.runs() {
            let from = stash.forget_front(run.len());
            // SAFETY: each new slot gets a value that the stash has forgotten.
            unsafe {
                let slots = self.insert_slots(origin + run.start..origin + run.end);
                ptr::copy_nonoverlapping(from, slots, run.len() * size);
            }
        }
    }
}

impl Picked<'_> {
    /// Appends clones of the values to `stash`, and returns the address of the clones.
    ///
    /// # Safety
    /// The values and the stash must be of the type that `clones` is for, and nobody may be writing
    /// to the values.
    #[inline(always)]
    unsafe fn clone_to(self, stash: &mut Stash, clones: Clones) -> *mut u8 {
        // SAFETY: `pick` found a value in each picked slot, and the contract gives their type.
        // `clones` fills all the new slots, or panics and leaves none filled.
        unsafe {
            match self {
                Picked::Run(from, count) => stash.append(count, |to| clones.run(from, to, count)),
                Picked::Slots(block, slots) => {
                    stash.append(slots.len(), |to| clones.slots(block, slots, to))
                }
            }
        }
    }

    /// Swaps at most `most` of the values with the adjacent ones at `others`, and returns how many
    /// it swapped.
    ///
    /// # Safety
    /// `others` must point at that many separate values of the same type, which has this `size`.
    /// Nothing may refer to the values on either side.
    #[inline(always)]
    unsafe fn swap(self, others: *mut u8, most: usize, size: usize) -> usize {
        let others = others.cast::<MaybeUninit<u8>>();
        let (Picked::Run(first, _) | Picked::Slots(first, _)) = self;
        // SAFETY: the offsets below are those of picked values and of the first `most` others,
        // which by the contract are separate and unborrowed.
        let swap = |picked: usize, other: usize, bytes: usize| unsafe {
            ptr::swap_nonoverlapping(first.add(picked).cast(), others.add(other), bytes)
        };
        let slots = match self {
            Picked::Run(_, count) => {
                swap(0, 0, count.min(most) * size);
                return count.min(most);
            }
            Picked::Slots(_, slots) => &slots[..slots.len().min(most)],
        };
        // A loop for each common size, since one for any size is much slower.
        match size {
            4 => for_each_slot(slots, 4, swap),
            8 => for_each_slot(slots, 8, swap),
            12 => for_each_slot(slots, 12, swap),
            16 => for_each_slot(slots, 16, swap),
            24 => for_each_slot(slots, 24, swap),
            32 => for_each_slot(slots, 32, swap),
            _ => for_each_slot(slots, size, swap),
        }
        slots.len()
    }
}

/// Calls `visit` with the byte offset of each slot, its byte offset in a packed list, and `size`.
#[inline(always)]
fn for_each_slot(slots: &[u16], size: usize, visit: impl Fn(usize, usize, usize)) {
    for (at, &slot) in slots.iter().enumerate() {
        visit(usize::from(slot) * size, at * size, size);
    }
}
