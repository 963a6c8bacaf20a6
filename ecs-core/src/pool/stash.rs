//! Values that are in no pool.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use super::clone::Clones;
use super::values::{Shape, Values};
use crate::panics::Panics;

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

    /// Lets `fill` write `count` more values, and returns their address.
    ///
    /// # Safety
    /// It must write values of the stash's type to all of those slots, or panic and leave none.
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
    /// They must be of the stash's type, and their owner must forget them.
    #[inline]
    pub(super) unsafe fn append_moved(&mut self, from: *const u8, count: usize) {
        let bytes = count * self.shape.layout.size();
        // SAFETY: the caller vouches for the values, and the slots are others.
        unsafe { self.append(count, |slots| ptr::copy_nonoverlapping(from, slots, bytes)) };
    }

    /// Forgets the first `count` values, and returns their address, which is good until the next
    /// call.
    #[inline]
    pub(super) fn pass(&mut self, count: usize) -> *mut u8 {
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
        unsafe { self.append(count, |slots| clones.run(from, slots, count)) };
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
