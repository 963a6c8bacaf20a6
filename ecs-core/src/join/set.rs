//! Tags and pools as sets of indexes.

use std::panic::RefUnwindSafe;
use std::ptr;

use crate::bits::{Bits, GrowingBits};
use crate::cpu::dispatch;
use crate::mask::{Mask, WORDS};
use crate::pool::RawPool;
use crate::word_list::WordList;

/// A set of indexes that a join can use.
#[derive(Clone, Copy, Debug)]
pub enum Set<'a> {
    /// Bits that stay as they are during the join.
    Bits(&'a Bits),
    /// A tag, which may be written and enlarged meanwhile.
    Tag(&'a GrowingBits),
    /// The indexes that have a value.
    Pool(&'a RawPool),
    /// The members of some groups, all of which are live. A list has no versions.
    List(&'a WordList),
}

/// A condition that can only be tested one index at a time.
pub trait IndexFilter: Sync + RefUnwindSafe {
    /// Whether `index`, which is live, meets the condition.
    fn passes(&self, index: u32) -> bool;
}

/// Where a set keeps its indexes at this moment.
#[derive(Clone, Copy)]
pub(super) enum Storage<'a> {
    Bits(&'a Bits),
    Pool(&'a RawPool),
    List(&'a WordList),
}

impl<'a> Set<'a> {
    #[inline(always)]
    pub(super) fn storage(self) -> Storage<'a> {
        match self {
            Set::Bits(bits) => Storage::Bits(bits),
            Set::Tag(tag) => Storage::Bits(tag.get()),
            Set::Pool(pool) => Storage::Pool(pool),
            Set::List(list) => Storage::List(list),
        }
    }

    /// Whether both are the very same set.
    #[inline(always)]
    pub(super) fn is(self, other: Set<'_>) -> bool {
        match (self, other) {
            (Set::Bits(own), Set::Bits(other)) => ptr::eq(own, other),
            (Set::Tag(own), Set::Tag(other)) => ptr::eq(own, other),
            (Set::Pool(own), Set::Pool(other)) => ptr::eq(own, other),
            (Set::List(own), Set::List(other)) => ptr::eq(own, other),
            _ => false,
        }
    }

    /// Whether the set has `index`.
    #[inline]
    pub fn contains(self, index: u32) -> bool {
        self.storage().contains(index)
    }

    /// The offsets of `page` that are in the set.
    #[inline(always)]
    pub fn mask(self, page: usize) -> Mask {
        match self.storage() {
            Storage::Bits(bits) => bits.mask(page),
            Storage::Pool(pool) => pool.mask(page),
            Storage::List(list) => list.mask(page),
        }
    }

    /// A number that rises whenever the version of a page does.
    #[inline]
    pub fn version(self) -> u64 {
        match self.storage() {
            Storage::Bits(bits) => bits.version(),
            Storage::Pool(pool) => pool.version(),
            Storage::List(_) => 0,
        }
    }

    /// A number that rises whenever `page` gains or loses an index, or one of its values moves.
    #[inline]
    pub fn page_version(self, page: usize) -> u64 {
        match self.storage() {
            Storage::Bits(bits) => bits.page_version(page),
            Storage::Pool(pool) => pool.page_version(page),
            Storage::List(_) => 0,
        }
    }

    /// Whether the set is known to have every index of `page`, without reading a mask.
    #[inline(always)]
    pub(super) fn is_full(self, page: usize) -> bool {
        matches!(self, Set::Pool(pool) if pool.is_full(page))
    }

    /// Whether the set is a pool with a dense block for `page`.
    #[inline(always)]
    pub(super) fn is_dense(self, page: usize) -> bool {
        matches!(self, Set::Pool(pool) if pool.is_dense(page))
    }

    /// Whether the set is known to have no index of `page`, without reading a mask.
    #[inline(always)]
    pub(super) fn lacks_page(self, page: usize) -> bool {
        match self.storage() {
            Storage::Bits(bits) => bits.lacks_page(page),
            Storage::Pool(pool) => pool.lacks_page(page),
            Storage::List(_) => false,
        }
    }

    /// The first page at or after `from` in which the set has an index.
    #[inline(always)]
    pub(super) fn next_page(self, from: usize) -> Option<usize> {
        match self.storage() {
            Storage::Bits(bits) => bits.next_word(from * WORDS).map(|word| word / WORDS),
            Storage::Pool(pool) => pool.next_page(from),
            Storage::List(list) => list.from(from * WORDS).first().map(|w| w.at as usize / WORDS),
        }
    }

    /// Whether the set has no more than `limit` indexes. Costs at most `limit` steps.
    pub(super) fn has_at_most(self, limit: usize) -> bool {
        match self.storage() {
            Storage::Pool(pool) => pool.len() as usize <= limit,
            Storage::List(list) => {
                let mut counts = list.from(0).iter().map(|word| word.bits.count_ones() as usize);
                counts.try_fold(limit, usize::checked_sub).is_some()
            }
            Storage::Bits(bits) => dispatch(
                bits,
                limit,
                #[inline(always)]
                |bits, limit| {
                    let mut counts = bits.words().map(|(_, word)| word.count_ones() as usize);
                    counts.try_fold(limit, usize::checked_sub).is_some()
                },
            ),
        }
    }
}

impl Storage<'_> {
    #[inline(always)]
    pub(super) fn contains(self, index: u32) -> bool {
        match self {
            Storage::Bits(bits) => bits.contains(index),
            Storage::Pool(pool) => pool.get(index).is_some(),
            Storage::List(list) => list.contains(index),
        }
    }

    /// Which of the 64 indexes from `at * 64` are in the set.
    #[inline(always)]
    pub(super) fn word(self, at: usize) -> u64 {
        match self {
            Storage::Bits(bits) => bits.word(at),
            Storage::Pool(pool) => pool.word(at),
            Storage::List(list) => list.word(at),
        }
    }
}
