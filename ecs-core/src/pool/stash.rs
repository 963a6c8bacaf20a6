//! Values that are in no pool, and how they get out of one and into one.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::clone::Clones;
use super::raw::RawPool;
use super::values::{Shape, Values};
use crate::cpu::dispatch;
use crate::mask::{List, Mask, PAGE, page_start};
use crate::panics::Panics;

/// Runs of this length, on average, are quicker to copy whole than value by value.
const LONG_RUN: u32 = 16;

/// A queue of values of one type. As with a pool, its owner knows which, and keeps it on threads
/// where they may be dropped.
#[derive(Debug)]
pub struct Stash {
    shape: Shape,
    values: Values,
    /// The slots that hold a value.
    filled: Range<usize>,
}

// SAFETY: whoever puts values in a stash promises to keep it on threads where they may be dropped.
unsafe impl Send for Stash {}
// SAFETY: no safe method of a shared stash touches a value.
unsafe impl Sync for Stash {}

impl Stash {
    /// An empty stash with room for `count` values.
    pub fn new(shape: Shape, count: usize) -> Stash {
        Stash { shape, values: Values::new(shape.layout, count), filled: 0..0 }
    }

    /// The shape that it was made with.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The address of the first value, and their number.
    pub fn contents(&self) -> (*mut u8, usize) {
        (self.values.slot(self.filled.start), self.filled.len())
    }

    /// Lets `fill` write `count` more values.
    ///
    /// # Safety
    /// It must write values of the stash's type to all of those slots, or panic and leave none.
    #[inline]
    pub unsafe fn append(&mut self, count: usize, fill: impl FnOnce(*mut u8)) {
        let end = self.filled.end;
        if count > 0 && !self.values.has_slot(end + count - 1) {
            self.values.resize((end + count).max(2 * end));
        }
        fill(self.values.slot(end));
        self.filled.end += count;
    }

    /// Appends the `count` values at `from`.
    ///
    /// # Safety
    /// They must be of the stash's type, and their owner must forget them.
    #[inline]
    unsafe fn append_moved(&mut self, from: *const u8, count: usize) {
        let bytes = count * self.shape.layout.size();
        // SAFETY: the caller vouches for the values, and the slots are others.
        unsafe { self.append(count, |slots| ptr::copy_nonoverlapping(from, slots, bytes)) }
    }

    /// Forgets the first `count` values, and returns their address, which is good until the next
    /// call.
    #[inline]
    fn pass(&mut self, count: usize) -> *mut u8 {
        assert!(count <= self.filled.len());
        self.filled.start += count;
        self.values.slot(self.filled.start - count)
    }

    /// Appends the first `count` values of `source`, which loses them.
    ///
    /// # Panics
    /// If it has fewer.
    ///
    /// # Safety
    /// Both must hold one type.
    #[inline]
    pub unsafe fn take_from(&mut self, source: &mut Stash, count: usize) {
        // SAFETY: `source` has forgotten them.
        unsafe { self.append_moved(source.pass(count), count) }
    }

    /// Appends clones of the values that `source` has at these positions.
    ///
    /// # Panics
    /// If it has no such positions, or if a clone does.
    ///
    /// # Safety
    /// Both must hold the type that `clones` is for.
    #[inline]
    pub unsafe fn clone_from(&mut self, source: &Stash, positions: Range<usize>, clones: Clones) {
        assert!(positions.start <= positions.end && positions.end <= source.filled.len());
        let (from, count) =
            (source.values.slot(source.filled.start + positions.start), positions.len());
        // SAFETY: those slots hold values, and the caller vouches for the type.
        unsafe { self.append(count, |slots| (clones.run)(from, slots, count)) }
    }

    /// Sorts `keys`, of which there is one for each value, and the values with them.
    ///
    /// # Panics
    /// If there are more or fewer.
    pub fn sort_by(&mut self, keys: &mut [u64]) {
        assert_eq!(keys.len(), self.filled.len());
        if keys.is_sorted() {
            return;
        }
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by_key(|&at| keys[at]);
        keys.sort_unstable();
        let (mut sorted, size) = (Stash::new(self.shape, keys.len()), self.shape.layout.size());
        let first = self.pass(keys.len());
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

/// Where some values of a page are.
enum Picked<'a> {
    /// So many from an address.
    Run(*mut u8, usize),
    /// These slots of a block.
    Slots(*mut u8, &'a [u16]),
}

/// Swaps values of `size` bytes in `slots` with those that lie side by side at `others`.
///
/// # Safety
/// All must be allocated, apart, and not referred to.
#[inline(always)]
unsafe fn swap_slots(block: *mut u8, slots: &[u16], others: *mut u8, size: usize) {
    let (block, others) = (block.cast::<MaybeUninit<u8>>(), others.cast::<MaybeUninit<u8>>());
    for (at, &slot) in slots.iter().enumerate() {
        // SAFETY: the caller vouches for both.
        unsafe {
            let (own, other) = (block.add(usize::from(slot) * size), others.add(at * size));
            ptr::swap_nonoverlapping(own, other, size);
        }
    }
}

/// Each of these takes some offsets of a page, and goes through them in ascending order.
impl RawPool {
    /// Panics unless it has a value for each.
    fn pick(&self, page: usize, offsets: &Mask, mut visit: impl FnMut(Picked<'_>)) {
        assert!(offsets.is_empty() || self.covers(page, offsets) == Some(true));
        let mut list: List = [0; PAGE as usize + 8];
        let scattered = dispatch(
            self.block(page),
            &mut list,
            #[inline(always)]
            |block, list| {
                let count = offsets.count();
                let dense = block.filter(|_| offsets.count_runs() * LONG_RUN > count)?;
                offsets.list(count, list);
                if !dense.spread {
                    let ranked = list[..count as usize].iter_mut();
                    ranked.for_each(|slot| *slot = dense.rank((*slot).into()) as u16);
                }
                Some((dense.values.slot(0), count as usize))
            },
        );
        if let Some((block, count)) = scattered {
            return visit(Picked::Slots(block, &list[..count]));
        }
        for run in offsets.runs() {
            let first = self.get(page_start(page) + run.start).expect("it is covered");
            visit(Picked::Run(first, run.len()));
        }
    }

    /// Appends clones of its values to `stash`.
    ///
    /// # Panics
    /// If it lacks one, or if a clone does.
    ///
    /// # Safety
    /// Both must hold the type that `clones` is for, and nobody may be writing to the pool.
    pub unsafe fn clone_to(&self, page: usize, offsets: &Mask, stash: &mut Stash, clones: Clones) {
        // SAFETY: what is picked has values, and the caller vouches for the rest.
        self.pick(page, offsets, |picked| unsafe {
            match picked {
                Picked::Run(from, count) => stash.append(count, |to| (clones.run)(from, to, count)),
                Picked::Slots(block, slots) => {
                    stash.append(slots.len(), |to| (clones.slots)(block, slots, to))
                }
            }
        });
    }

    /// Swaps its values with those of `stash` from the position `at`, and advances that.
    ///
    /// # Panics
    /// If either has too few.
    ///
    /// # Safety
    /// Both must hold one type.
    pub unsafe fn swap(&mut self, page: usize, offsets: &Mask, stash: &mut Stash, at: &mut usize) {
        let size = self.shape.layout.size();
        let mut next = |count: usize| {
            assert!(*at + count <= stash.filled.len());
            *at += count;
            stash.values.slot(stash.filled.start + *at - count)
        };
        // SAFETY: both sides hold values, and both are borrowed exclusively.
        self.pick(page, offsets, |picked| unsafe {
            match picked {
                Picked::Run(own, count) => {
                    let own = own.cast::<MaybeUninit<u8>>();
                    ptr::swap_nonoverlapping(own, next(count).cast(), count * size);
                }
                // A loop for each common size, since one for any size takes four times as long.
                Picked::Slots(block, slots) => match (size, next(slots.len())) {
                    (4, others) => swap_slots(block, slots, others, 4),
                    (8, others) => swap_slots(block, slots, others, 8),
                    (12, others) => swap_slots(block, slots, others, 12),
                    (16, others) => swap_slots(block, slots, others, 16),
                    (24, others) => swap_slots(block, slots, others, 24),
                    (32, others) => swap_slots(block, slots, others, 32),
                    (_, others) => swap_slots(block, slots, others, size),
                },
            }
        });
    }

    /// Moves its values to the end of `stash`.
    ///
    /// # Panics
    /// If it lacks one. Nothing changes.
    ///
    /// # Safety
    /// Both must hold one type.
    pub unsafe fn move_to(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        assert!(offsets.is_empty() || self.covers(page, offsets) == Some(true));
        for run in offsets.runs() {
            let first = self.get(page_start(page) + run.start).expect("it is covered");
            // SAFETY: the values of a run are adjacent, and are forgotten below.
            unsafe { stash.append_moved(first, run.len()) };
        }
        self.forget_in(page, offsets);
    }

    /// As [`move_to`](Self::move_to), for one index. It says whether that had a value.
    ///
    /// # Safety
    /// Both must hold one type.
    #[inline]
    pub unsafe fn move_one_to(&mut self, index: u32, stash: &mut Stash) -> bool {
        let Some(value) = self.get(index) else { return false };
        // SAFETY: the value is forgotten next.
        unsafe { stash.append_moved(value, 1) };
        self.forget_one(index);
        true
    }

    /// Gives them the first values of `stash`.
    ///
    /// # Panics
    /// If it has a value there, or the stash has too few.
    ///
    /// # Safety
    /// Both must hold one type.
    pub unsafe fn fill_from(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        let (origin, size) = (page_start(page), self.shape.layout.size());
        for run in offsets.runs() {
            let from = stash.pass(run.len());
            // SAFETY: each new slot gets a value that the stash has forgotten.
            unsafe {
                let slots = self.insert_slots(origin + run.start..origin + run.end);
                ptr::copy_nonoverlapping(from, slots, run.len() * size);
            }
        }
    }
}
