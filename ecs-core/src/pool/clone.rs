//! Making one pool a clone of another.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::dense::Dense;
use super::raw::RawPool;
use super::sparse::Sparse;
use super::values::Growth;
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
    // SAFETY: the caller vouches for both runs, and they do not overlap.
    unsafe {
        let to = std::slice::from_raw_parts_mut(to.cast(), count);
        fill::<T>(to, std::slice::from_raw_parts(from.cast(), count));
    }
}

/// Clones the values in some slots of a block into empty ones that lie side by side. If it panics,
/// those are empty again.
///
/// # Safety
/// The slots of `block` must hold values of `T`, and `to` must point at as many others.
unsafe fn clone_slots<T: Clone>(block: *const u8, slots: &[u16], to: *mut u8, _: usize) {
    /// The clones so far.
    struct Made<T>(*mut T, usize);

    impl<T> Drop for Made<T> {
        fn drop(&mut self) {
            // SAFETY: so many were written, and nobody else knows of them.
            unsafe { std::ptr::slice_from_raw_parts_mut(self.0, self.1).drop_in_place() }
        }
    }

    let mut made = Made(to.cast::<T>(), 0);
    for &slot in slots {
        // SAFETY: the caller vouches for both slots.
        unsafe { made.0.add(made.1).write((*block.cast::<T>().add(slot.into())).clone()) };
        made.1 += 1;
    }
    std::mem::forget(made);
}

/// As [`clone_slots`], for values that are `size` plain bytes.
unsafe fn copy_slots(block: *const u8, slots: &[u16], to: *mut u8, size: usize) {
    for (at, &slot) in slots.iter().enumerate() {
        // SAFETY: the caller vouches for both slots.
        unsafe {
            to.add(at * size).copy_from_nonoverlapping(block.add(usize::from(slot) * size), size)
        }
    }
}

/// The ways to clone values of one type.
#[derive(Clone, Copy, Debug)]
pub struct Clones {
    run: CloneRun,
    slots: unsafe fn(*const u8, &[u16], *mut u8, usize),
    /// How many of the things that `run` counts make one value.
    units: usize,
}

impl Clones {
    /// By the `Clone` of `T`.
    pub fn of<T: Clone>() -> Clones {
        Clones { run: clone_run::<T>, slots: clone_slots::<T>, units: 1 }
    }

    /// For values that are `size` plain bytes.
    pub fn of_bytes(size: usize) -> Clones {
        Clones { run: clone_run::<MaybeUninit<u8>>, slots: copy_slots, units: size }
    }

    /// For a tag, which is in no pool.
    pub fn of_tag(run: unsafe fn(*const u8, *mut u8, usize)) -> Clones {
        Clones { run, slots: |_, _, _, _| unreachable!("a tag has no block"), units: 1 }
    }

    /// Clones `count` adjacent values into empty slots. If it panics, those are empty again.
    ///
    /// # Safety
    /// `from` must point at so many values of its type, and `to` at as many other slots.
    #[inline]
    pub unsafe fn run(self, from: *const u8, to: *mut u8, count: usize) {
        // SAFETY: the caller vouches for it.
        unsafe { (self.run)(from, to, count * self.units) }
    }

    /// As [`run`](Self::run), from some slots of a block.
    ///
    /// # Safety
    /// Those must hold values of its type, and `to` must point at as many others.
    #[inline]
    pub(super) unsafe fn slots(self, block: *const u8, slots: &[u16], to: *mut u8) {
        // SAFETY: the caller vouches for it.
        unsafe { (self.slots)(block, slots, to, self.units) }
    }
}

impl RawPool {
    /// Replaces the values with clones of those in `source`. Where they have no destructor, it
    /// reuses spread blocks.
    ///
    /// # Panics
    /// If a clone does. The pool must then be cleared before it is read. Also at once, if it holds
    /// values that have a destructor.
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
            // SAFETY: the page has a block of that density, and the caller vouches for the rest.
            unsafe { self.clone_dense(page, from, clone) };
            self.loose.set(page, source.loose.contains(page));
        }
        for from in source.regions.iter().filter(|from| !from.indexes.is_empty()) {
            // SAFETY: no sparse page was kept, and the caller vouches for the rest.
            unsafe { self.clone_sparse(from, clone) };
        }
    }

    /// # Safety
    /// As for `clone_from`. `page` must have a block like `from`, with room for its values.
    unsafe fn clone_dense(&mut self, page: usize, from: &Dense, clone: Clones) {
        let to = self.pages[page].dense.as_mut().expect("it has a block");
        let before = to.len;
        // A panic must leave each finished clone in the pool's care. A packed block is one run.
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
        self.note(page, before);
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
            self.note(page_of(same[0].get()), 0);
        }
    }
}
