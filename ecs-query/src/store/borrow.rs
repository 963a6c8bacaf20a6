//! The borrow flag of a store, and the two ways in which an exclusive borrow is shared out.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};

use super::Store;
use crate::error::Error;

/// The other fields are written only by the holder of an exclusive borrow of `cell`.
#[derive(Debug, Default)]
pub(super) struct BorrowFlag {
    cell: AtomicRefCell<()>,
    /// One more than the index of a [`Loan`], or else zero.
    lent: AtomicU32,
    is_split: AtomicBool,
}

/// An exclusive borrow of which only one value is used, so that the others can be read.
pub(super) struct Loan<'a> {
    flag: &'a BorrowFlag,
    _guard: AtomicRefMut<'a, ()>,
}

impl Drop for Loan<'_> {
    #[inline]
    fn drop(&mut self) {
        self.flag.lent.store(0, Relaxed);
    }
}

/// An exclusive borrow that serves several queries, each for other entities. None of them may act as
/// the only writer: by reaching other entities, or by recording writes without atomic operations.
#[derive(Debug)]
pub(crate) struct SplitBorrow<'a> {
    store: &'a Store,
    _guard: AtomicRefMut<'a, ()>,
}

impl SplitBorrow<'_> {
    pub(crate) fn is_of(&self, store: &Store) -> bool {
        std::ptr::eq(self.store, store)
    }
}

impl Drop for SplitBorrow<'_> {
    fn drop(&mut self) {
        self.store.set_split(false);
    }
}

impl Store {
    #[inline]
    pub(crate) fn borrow(&self) -> Result<AtomicRef<'_, ()>, Error> {
        self.flag.cell.try_borrow().map_err(|_| Error::Borrowed(self.descriptor.name()))
    }

    #[inline]
    pub(crate) fn borrow_mut(&self) -> Result<AtomicRefMut<'_, ()>, Error> {
        self.flag.cell.try_borrow_mut().map_err(|_| Error::Borrowed(self.descriptor.name()))
    }

    /// Starts a loan of the value at `index` to a hook. The caller must have the world to itself, and
    /// no reference to the world that the hook gets may outlive the loan.
    #[inline]
    pub(super) fn lend_value(&self, index: u32) -> Result<Loan<'_>, Error> {
        let loan = Loan { flag: &self.flag, _guard: self.borrow_mut()? };
        self.flag.lent.store(index + 1, Relaxed);
        Ok(loan)
    }

    /// Rules out writers of the value at `index`. It gives no guard while another value is lent, since
    /// the caller is then the hook, and the loan outlasts its `&World`.
    #[inline]
    pub(super) fn borrow_value(&self, index: u32) -> Result<Option<AtomicRef<'_, ()>>, Error> {
        self.borrow().map(Some).or_else(|error| match self.flag.lent.load(Relaxed) {
            lent if lent == 0 || lent == index + 1 => Err(error),
            _ => Ok(None),
        })
    }

    pub(crate) fn borrow_split(&self) -> Result<SplitBorrow<'_>, Error> {
        let borrow = SplitBorrow { store: self, _guard: self.borrow_mut()? };
        self.set_split(true);
        Ok(borrow)
    }

    /// Whether there is a [`SplitBorrow`].
    #[inline(always)]
    pub(crate) fn is_split(&self) -> bool {
        self.flag.is_split.load(Relaxed)
    }

    fn set_split(&self, is_split: bool) {
        self.flag.is_split.store(is_split, Relaxed);
        // Followers that start meanwhile have no private sets.
        self.followers().inspect(|followers| followers.has_many_writers.store(is_split, Relaxed));
    }
}
