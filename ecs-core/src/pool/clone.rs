//! Cloning values of an erased type, and cloning a whole pool.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::buffer::Growth;
use super::dense::Dense;
use super::raw::RawPool;
use super::sparse::Sparse;
use crate::mask::{Mask, page_of};

/// Clones a number of values from the first address into the empty slots at the second. If it
/// panics, those slots are empty again.
type CloneRun = unsafe fn(*const u8, *mut u8, usize);

/// The [`CloneRun`] of `T`.
///
/// # Safety
/// `from` must point at `count` values of `T`, and `to` at as many other slots.
unsafe fn clone_run<T: Clone>(from: *const u8, to: *mut u8, count: usize) {
    fn fill<T: Clone>(to: &mut [MaybeUninit<T>], from: &[T]) {
        to.write_clone_of_slice(from);
    }
    // SAFETY: by the contract, `from` has `count` values and `to` has as many separate slots.
    unsafe {
        let to = std::slice::from_raw_parts_mut(to.cast(), count);
        fill::<T>(to, std::slice::from_raw_parts(from.cast(), count));
    }
}

/// Clones the values in `slots` of a block into adjacent empty slots at `to`. If a clone panics,
/// the slots at `to` are empty again.
///
/// # Safety
/// Those slots of `block` must hold values of `T`, and `to` must point at as many other slots.
unsafe fn clone_slots<T: Clone>(block: *const u8, slots: &[u16], to: *mut u8, _: usize) {
    /// The clones made so far, to drop if a later one panics.
    struct Made<T>(*mut T, usize);

    impl<T> Drop for Made<T> {
        fn drop(&mut self) {
            // SAFETY: that many values were written, and nothing else owns them yet.
            unsafe { std::ptr::slice_from_raw_parts_mut(self.0, self.1).drop_in_place() }
        }
    }

    let mut made = Made(to.cast::<T>(), 0);
    for &slot in slots {
        // SAFETY: by the contract, `slot` holds a `T`, and `to` has room for a clone of each slot.
        unsafe { made.0.add(made.1).write((*block.cast::<T>().add(slot.into())).clone()) };
        made.1 += 1;
    }
    std::mem::forget(made);
}

/// As [`clone_slots`], for values that are `size` plain bytes.
///
/// # Safety
/// As for [`clone_slots`].
unsafe fn copy_slots(block: *const u8, slots: &[u16], to: *mut u8, size: usize) {
    for (at, &slot) in slots.iter().enumerate() {
        // SAFETY: by the contract, `slot` holds `size` bytes, and `to` has separate room for each
        // slot.
        unsafe {
            to.add(at * size).copy_from_nonoverlapping(block.add(usize::from(slot) * size), size)
        }
    }
}

/// The functions that clone values of one type.
#[derive(Clone, Copy, Debug)]
pub struct Clones {
    run: CloneRun,
    slots: unsafe fn(*const u8, &[u16], *mut u8, usize),
    /// How many of the units that `run` counts make one value: 1, or the size for plain bytes.
    units: usize,
}

impl Clones {
    /// Clones through `T::clone`.
    pub fn of<T: Clone>() -> Clones {
        Clones { run: clone_run::<T>, slots: clone_slots::<T>, units: 1 }
    }

    /// Copies values that are `size` plain bytes.
    pub fn of_bytes(size: usize) -> Clones {
        Clones { run: clone_run::<MaybeUninit<u8>>, slots: copy_slots, units: size }
    }

    /// For a tag, which has no values in a pool, so that only `run` is called.
    pub fn of_tag(run: unsafe fn(*const u8, *mut u8, usize)) -> Clones {
        Clones { run, slots: |_, _, _, _| unreachable!("a tag has no block"), units: 1 }
    }

    /// Clones `count` adjacent values into empty slots. If it panics, those are empty again.
    ///
    /// # Safety
    /// `from` must point at `count` values of the type that this was made for, and `to` at as many
    /// other slots.
    #[inline]
    pub unsafe fn run(self, from: *const u8, to: *mut u8, count: usize) {
        // SAFETY: the constructors pair `run` and `units` with the type that the contract says is
        // at `from`.
        unsafe { (self.run)(from, to, count * self.units) }
    }

    /// As [`run`](Self::run), from some slots of a block.
    ///
    /// # Safety
    /// Those slots must hold values of the type that this was made for, and `to` must point at as
    /// many other slots.
    #[inline]
    pub(super) unsafe fn slots(self, block: *const u8, slots: &[u16], to: *mut u8) {
        // SAFETY: the constructors pair `slots` and `units` with the type that the contract says is
        // in `block`.
        unsafe { (self.slots)(block, slots, to, self.units) }
    }
}

impl RawPool {
    /// Replaces the values with clones of those in `source`. Spread blocks are reused if the values
    /// have no destructor.
    ///
    /// # Panics
    /// If a clone does. The pool must then be cleared before it is read. It also panics, before any
    /// change, if the pool holds values that have a destructor.
    ///
    /// # Safety
    /// Both pools must hold the type that `clone` is for, and nobody may be writing to `source`.
    pub unsafe fn clone_from(&mut self, source: &RawPool, clone: Clones) {
        assert!(self.is_empty() || !self.needs_drop());
        let pages: Vec<usize> = self.occupied.iter().chain(self.loose.iter()).collect();
        for page in pages {
            let is_reused = self.spread(page).is_some()
                && source.spread(page).is_some()
                && source.occupied.contains(page);
            if !is_reused && let Some(old) = self.vacate(page) {
                self.slabs.recycle(old.values);
            }
        }
        for page in source.dense.iter().filter(|&page| source.occupied.contains(page)) {
            let from = source.block(page).expect("it is in the set of dense pages");
            if self.block(page).is_none() {
                let block = self.new_block(from.density(), from.len, &mut Vec::new());
                self.set_block(page, block);
                self.occupied.set(page, true);
            }
            // SAFETY: the page has a block of that density. `from` belongs to `source`, so it has
            // the right type and no writer.
            unsafe { self.clone_dense(page, from, clone) };
            self.loose.set(page, source.loose.contains(page));
        }
        for from in source.regions.iter().filter(|from| !from.indexes.is_empty()) {
            // SAFETY: every sparse page was vacated above. `from` belongs to `source`, so it has
            // the right type and no writer.
            unsafe { self.clone_sparse(from, clone) };
        }
    }

    /// # Safety
    /// As for `clone_from`. `page` must have a block of the density of `from`, with room for its
    /// values.
    unsafe fn clone_dense(&mut self, page: usize, from: &Dense, clone: Clones) {
        let to = self.pages[page].dense.as_mut().expect("it has a block");
        let before = to.len;
        // After a panic the pool must own each finished clone, to drop it. A packed block is one
        // run, which cleans up after itself.
        let counts_each_run = from.spread && self.shape.drop.is_some();
        let filled = if from.spread { from.mask } else { Mask::of(0..from.len) };
        for run in filled.runs() {
            let slot = run.start as usize;
            // SAFETY: `from` has values in these slots. Those of `to` are empty, or hold values
            // that have no destructor.
            unsafe { clone.run(from.values.slot(slot), to.values.slot(slot), run.len()) };
            if counts_each_run {
                to.insert_slots(run.start, run.len() as u32, Growth::Tight);
            }
        }
        to.copy_mask(from);
        self.len = self.len - before + from.len;
        self.record_change(page, before);
    }

    /// # Safety
    /// As for `clone_from`. The sparse block of that region must be empty.
    unsafe fn clone_sparse(&mut self, from: &Sparse, clone: Clones) {
        let (to, len) = (self.region(page_of(from.indexes[0].get())), from.indexes.len());
        to.values.resize(len);
        // SAFETY: `from` holds `len` packed values, and `to` is empty with room for them.
        unsafe { clone.run(from.values.slot(0), to.values.slot(0), len) };
        to.indexes.clone_from(&from.indexes);
        to.starts = from.starts;
        self.len += len as u32;
        for same in from.indexes.chunk_by(|a, b| page_of(a.get()) == page_of(b.get())) {
            self.record_change(page_of(same[0].get()), 0);
        }
    }
}
