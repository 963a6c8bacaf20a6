//! Tags and pools as sets of indexes.

use std::panic::RefUnwindSafe;

use crate::bits::{Bits, GrowingBits};
use crate::mask::{Mask, WORDS};
use crate::pool::RawPool;

/// A set of indexes that a join can use.
#[derive(Clone, Copy, Debug)]
pub enum Set<'a> {
    /// Bits that stay as they are during the join.
    Bits(&'a Bits),
    /// A tag, which may be written and enlarged meanwhile.
    Tag(&'a GrowingBits),
    /// The indexes that have a value.
    Pool(&'a RawPool),
}

/// A condition that can only be asked index by index.
pub trait Probe: Sync + RefUnwindSafe {
    /// Whether `index`, which is live, meets it.
    fn passes(&self, index: u32) -> bool;
}

/// Where a set keeps its indexes at this moment.
#[derive(Clone, Copy)]
pub(super) enum Storage<'a> {
    Bits(&'a Bits),
    Pool(&'a RawPool),
}

impl<'a> Set<'a> {
    #[inline(always)]
    pub(super) fn storage(self) -> Storage<'a> {
        match self {
            Set::Bits(bits) => Storage::Bits(bits),
            Set::Tag(tag) => Storage::Bits(tag.get()),
            Set::Pool(pool) => Storage::Pool(pool),
        }
    }

    /// Whether it has `index`.
    #[inline]
    pub fn contains(self, index: u32) -> bool {
        self.storage().contains(index)
    }

    /// The offsets of `page` that it has.
    #[inline(always)]
    pub fn mask(self, page: usize) -> Mask {
        match self.storage() {
            Storage::Bits(bits) => bits.mask(page),
            Storage::Pool(pool) => pool.mask(page),
        }
    }

    /// A number that rises whenever the version of a page does.
    pub fn version(self) -> u64 {
        match self.storage() {
            Storage::Bits(bits) => bits.version(),
            Storage::Pool(pool) => pool.version(),
        }
    }

    /// A number that rises whenever `page` gains or loses an index, or one of its values moves.
    pub fn page_version(self, page: usize) -> u64 {
        match self.storage() {
            Storage::Bits(bits) => bits.page_version(page),
            Storage::Pool(pool) => pool.page_version(page),
        }
    }

    /// Whether it is known, without a look at a mask, to have every index of `page`.
    #[inline(always)]
    pub(super) fn is_full(self, page: usize) -> bool {
        matches!(self, Set::Pool(pool) if pool.is_full(page))
    }

    /// The first page at or after `from` in which it has an index.
    #[inline(always)]
    pub(super) fn next_page(self, from: usize) -> Option<usize> {
        match self.storage() {
            Storage::Bits(bits) => bits.next_word(from * WORDS).map(|word| word / WORDS),
            Storage::Pool(pool) => pool.next_page(from),
        }
    }

    /// Roughly how many steps it takes to walk. Counting stops soon after `enough`.
    #[inline(always)]
    pub(super) fn weight(self, enough: u32) -> u32 {
        match self.storage() {
            Storage::Bits(bits) => bits.count_words(enough),
            Storage::Pool(pool) => pool.len(),
        }
    }
}

impl Storage<'_> {
    #[inline(always)]
    pub(super) fn contains(self, index: u32) -> bool {
        match self {
            Storage::Bits(bits) => bits.contains(index),
            Storage::Pool(pool) => pool.get(index).is_some(),
        }
    }
}
