//! Values of one type in index order.
#![allow(unsafe_code)]

mod dense;
mod raw;
mod rebuild;
mod slab;
mod slide;
mod sparse;
mod values;
mod walk;

use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use raw::RawPool;
pub use values::{CloneRun, Shape, clone_run};

use crate::mask::Mask;
use crate::{Index, Rearrange};

/// A map from [`Index`] to `T`, kept in index order.
///
/// Values live in blocks of at most 1,024, so no insert or removal moves more than one block. An
/// index costs 3 bytes where values are thinly spread, and under 2 bits where they are dense.
pub struct Pool<T> {
    /// It has the shape of `T`, which every `unsafe` block below relies on.
    raw: RawPool,
    values: PhantomData<T>,
}

// SAFETY: the pool owns its values, and reaches them only as its own borrow allows.
unsafe impl<T: Send> Send for Pool<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Pool<T> {}

impl<T> Pool<T> {
    /// An empty pool. It does not allocate.
    pub fn new() -> Pool<T> {
        Pool { raw: RawPool::new(Shape::of::<T>()), values: PhantomData }
    }

    /// How many values it holds. O(1).
    pub fn len(&self) -> usize {
        self.raw.len() as usize
    }

    /// Whether it holds no value. O(1).
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// The value at `index`. O(1).
    #[inline]
    pub fn get(&self, index: Index) -> Option<&T> {
        // SAFETY: the slot holds a `T`, and `&self` excludes writers.
        self.raw.get(index.get()).map(|value| unsafe { &*value.cast() })
    }

    /// The value at `index`, to change. O(1).
    #[inline]
    pub fn get_mut(&mut self, index: Index) -> Option<&mut T> {
        // SAFETY: the slot holds a `T`, and `&mut self` excludes everybody else.
        self.raw.get(index.get()).map(|value| unsafe { &mut *value.cast() })
    }

    /// Stores `value` at `index`, and returns the one that it replaces. Moves one block at most.
    #[inline]
    pub fn insert(&mut self, index: Index, value: T) -> Option<T> {
        // SAFETY: the shape is right, and an `Index` is below the limit.
        unsafe { self.raw.insert(index.get(), value) }
    }

    /// Takes the value at `index` out. Moves one block at most.
    #[inline]
    pub fn remove(&mut self, index: Index) -> Option<T> {
        // SAFETY: the shape is right.
        unsafe { self.raw.remove(index.get()) }
    }

    /// The indexes and values, ascending. O(len).
    pub fn iter(&self) -> impl Iterator<Item = (Index, &T)> {
        // SAFETY: each slot holds a `T`, and `&self` excludes writers.
        self.raw.entries().map(|(index, value)| (Index::wrap(index), unsafe { &*value.cast() }))
    }

    /// The indexes and values to change, ascending. O(len).
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Index, &mut T)> {
        // SAFETY: each slot holds a `T` and comes once, and `&mut self` excludes everybody else.
        self.raw.entries().map(|(index, value)| (Index::wrap(index), unsafe { &mut *value.cast() }))
    }

    /// Drops every value and frees the memory. O(len).
    ///
    /// # Panics
    /// If a destructor does. The pool is empty all the same.
    pub fn clear(&mut self) {
        self.raw.clear();
    }

    /// Follows one step of a rearrange: values at freed indexes are dropped and the rest are
    /// renumbered. Costs in proportion to the step.
    ///
    /// # Panics
    /// If a destructor does. The step is complete all the same.
    pub fn rearrange(&mut self, step: &Rearrange) {
        let mut panic = None;
        for page in step.0.pages().filter(|_| std::mem::needs_drop::<T>()) {
            let mut freed = Mask::FULL;
            step.0.survivors(page).iter().for_each(|part| freed.subtract(part));
            let outcome = catch_unwind(AssertUnwindSafe(|| self.raw.discard(page, &freed)));
            panic = panic.or(outcome.err());
        }
        self.raw.rearrange(&step.0);
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    /// Frees spare memory. O(largest index / 1,024), plus the values that move.
    pub fn shrink_to_fit(&mut self) {
        self.raw.shrink_to_fit();
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Pool<T> {
        Pool::new()
    }
}

impl<T: Clone> Clone for Pool<T> {
    fn clone(&self) -> Pool<T> {
        let mut copy = Pool::new();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Pool<T>) {
        // A panic leaves this pool empty, and drops the half-made one.
        let mut raw = std::mem::take(self).raw;
        // SAFETY: both pools hold `T`, and `&` excludes writers to `source`.
        unsafe { raw.clone_from(&source.raw, clone_run::<T>) };
        self.raw = raw;
    }
}

impl<T: fmt::Debug> fmt::Debug for Pool<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(index, value)| (index.get(), value))).finish()
    }
}

impl<T> Extend<(Index, T)> for Pool<T> {
    fn extend<I: IntoIterator<Item = (Index, T)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(index, value)| _ = self.insert(index, value));
    }
}

impl<T> FromIterator<(Index, T)> for Pool<T> {
    fn from_iter<I: IntoIterator<Item = (Index, T)>>(entries: I) -> Pool<T> {
        let mut pool = Pool::new();
        pool.extend(entries);
        pool
    }
}
