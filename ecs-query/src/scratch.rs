//! Spare bitsets, so that a temporary selection costs what is in it.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ecs_core::raw::Bits;

/// Empty sets that keep their capacity.
#[derive(Debug, Default)]
pub(crate) struct Spares(Mutex<Vec<Bits>>);

impl Spares {
    fn lock(&self) -> MutexGuard<'_, Vec<Bits>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn lend(&self) -> Scratch<'_> {
        Scratch { bits: self.take(), home: self }
    }

    /// One for a caller that changes the world meanwhile, and then gives it to
    /// [`put_back`](Self::put_back).
    pub(crate) fn take(&self) -> Bits {
        self.lock().pop().unwrap_or_default()
    }

    pub(crate) fn put_back(&self, mut bits: Bits) {
        bits.clear();
        self.lock().push(bits);
    }

    /// Frees those that are mostly for indexes from `top` upwards.
    pub(crate) fn trim(&mut self, top: u32) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).retain(|s| !s.is_oversized(top));
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.lock().iter().map(Bits::heap_bytes).sum()
    }
}

/// A set that starts empty, and goes back to the spares when it is dropped.
#[derive(Debug)]
pub(crate) struct Scratch<'a> {
    bits: Bits,
    home: &'a Spares,
}

impl Deref for Scratch<'_> {
    type Target = Bits;

    fn deref(&self) -> &Bits {
        &self.bits
    }
}

impl DerefMut for Scratch<'_> {
    fn deref_mut(&mut self) -> &mut Bits {
        &mut self.bits
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        self.home.put_back(std::mem::take(&mut self.bits));
    }
}
