//! Reusable sets of indexes, so that a temporary selection need not allocate and zero a new one.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ecs_core::raw::{Bits, WordList};

/// A set that can be used again.
pub(crate) trait Spare: Default {
    /// Empties the set, and keeps its memory.
    fn clear(&mut self);

    fn heap_bytes(&self) -> usize;
}

impl Spare for Bits {
    fn clear(&mut self) {
        self.clear();
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes()
    }
}

impl Spare for WordList {
    fn clear(&mut self) {
        self.clear();
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes()
    }
}

/// Empty sets that keep their capacity.
#[derive(Debug, Default)]
pub(crate) struct Spares<S = Bits>(Mutex<Vec<S>>);

impl<S: Spare> Spares<S> {
    fn lock(&self) -> MutexGuard<'_, Vec<S>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn lend(&self) -> Scratch<'_, S> {
        Scratch { set: self.take(), home: self }
    }

    /// Takes a set without borrowing `self`, for a caller that changes the world meanwhile. Return
    /// it with [`put_back`](Self::put_back).
    pub(crate) fn take(&self) -> S {
        self.lock().pop().unwrap_or_default()
    }

    pub(crate) fn put_back(&self, mut set: S) {
        set.clear();
        self.lock().push(set);
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.lock().iter().map(S::heap_bytes).sum()
    }
}

impl Spares {
    /// Frees the sets that are far larger than the indexes below `top` need.
    pub(crate) fn trim(&mut self, top: u32) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).retain(|s| !s.is_oversized(top));
    }
}

/// A scratch set. It starts empty, and returns to its [`ScratchSets`] when it is dropped.
#[derive(Debug)]
pub(crate) struct Scratch<'a, S: Spare = Bits> {
    set: S,
    home: &'a Spares<S>,
}

impl<S: Spare> Deref for Scratch<'_, S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.set
    }
}

impl<S: Spare> DerefMut for Scratch<'_, S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.set
    }
}

impl<S: Spare> Drop for Scratch<'_, S> {
    fn drop(&mut self) {
        self.home.put_back(std::mem::take(&mut self.set));
    }
}
