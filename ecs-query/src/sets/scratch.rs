//! Reusable sets of indexes, so that a temporary selection need not allocate and zero a new one.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ecs_core::raw::{Bits, WordList};

/// A set that can be used again.
pub(crate) trait Reusable: Default {
    /// Empties the set, and keeps its memory.
    fn clear(&mut self);

    /// Whether most of the memory is for indexes from `top` upwards.
    fn is_oversized(&self, _top: u32) -> bool {
        false
    }

    fn heap_bytes(&self) -> usize;
}

impl Reusable for Bits {
    fn is_oversized(&self, top: u32) -> bool {
        self.is_oversized(top)
    }

    fn clear(&mut self) {
        self.clear();
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes()
    }
}

impl Reusable for WordList {
    fn clear(&mut self) {
        self.clear();
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes()
    }
}

/// Empty sets that keep their capacity.
#[derive(Debug, Default)]
pub(crate) struct ScratchSets<S = Bits>(Mutex<Vec<S>>);

impl<S: Reusable> ScratchSets<S> {
    /// `None` if another thread has the list. The caller then makes or drops a set, so that queries on
    /// different threads never put each other to sleep. No panic can poison the lock.
    fn try_lock(&self) -> Option<MutexGuard<'_, Vec<S>>> {
        self.0.try_lock().ok()
    }

    pub(crate) fn lend(&self) -> Scratch<'_, S> {
        Scratch { set: self.take(), owner: self }
    }

    /// Takes a set without borrowing `self`, for a caller that changes the world meanwhile. Return
    /// it with [`put_back`](Self::put_back).
    pub(crate) fn take(&self) -> S {
        self.try_lock().and_then(|mut sets| sets.pop()).unwrap_or_default()
    }

    pub(crate) fn put_back(&self, mut set: S) {
        set.clear();
        if let Some(mut sets) = self.try_lock() {
            sets.push(set);
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().map(S::heap_bytes).sum()
    }

    /// Frees the sets that are far larger than the indexes below `top` need.
    pub(crate) fn trim(&mut self, top: u32) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).retain(|s| !s.is_oversized(top));
    }
}

/// A scratch set. It starts empty, and returns to its [`ScratchSets`] when it is dropped.
#[derive(Debug)]
pub(crate) struct Scratch<'a, S: Reusable = Bits> {
    set: S,
    owner: &'a ScratchSets<S>,
}

impl<S: Reusable> Deref for Scratch<'_, S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.set
    }
}

impl<S: Reusable> DerefMut for Scratch<'_, S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.set
    }
}

impl<S: Reusable> Drop for Scratch<'_, S> {
    fn drop(&mut self) {
        self.owner.put_back(std::mem::take(&mut self.set));
    }
}
