//! A queue of values outside any pool, and the moves between it and a pool.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use super::buffer::{Shape, ValueBuffer};
use super::clone::Clones;
use crate::panics::Panics;

/// A queue of values of one type. As with a pool, the owner knows the type, and keeps the stash on
/// threads where the values may be dropped.
#[derive(Debug)]
pub struct Stash {
    shape: Shape,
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
    pub fn new(shape: Shape, count: usize) -> Stash {
        Stash { shape, values: ValueBuffer::new(shape.layout, count), filled: 0..0 }
    }

    /// The layout and the destructor of the values.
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
    pub(super) unsafe fn append_moved(&mut self, from: *const u8, count: usize) {
        let bytes = count * self.shape.layout.size();
        // SAFETY: the copy fills every new slot. By the contract, `from` has that many values of
        // the right type, outside the stash.
        unsafe { self.append(count, |slots| ptr::copy_nonoverlapping(from, slots, bytes)) };
    }

    /// Forgets the first `count` values, and returns their address, which is valid until the next
    /// call.
    #[inline]
    pub(super) fn forget_front(&mut self, count: usize) -> *mut u8 {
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
