//! Tags and pools as sets of indexes.

use ecs_core::raw::{Mask, WORDS};

use crate::store::Source;

impl Source<'_> {
    #[inline(always)]
    pub(crate) fn contains(self, index: u32) -> bool {
        match self {
            Source::Tag(bits) => bits.contains(index),
            Source::Pool(pool) => pool.get(index).is_some(),
        }
    }

    #[inline(always)]
    pub(super) fn mask(self, page: usize) -> Mask {
        match self {
            Source::Tag(bits) => bits.mask(page),
            Source::Pool(pool) => pool.mask(page),
        }
    }

    /// Whether it is known, without a look at a mask, to have every index of `page`.
    #[inline(always)]
    pub(super) fn is_full(self, page: usize) -> bool {
        matches!(self, Source::Pool(pool) if pool.is_full(page))
    }

    /// The first page at or after `from` in which it has an index.
    #[inline(always)]
    pub(super) fn next_page(self, from: usize) -> Option<usize> {
        match self {
            Source::Tag(bits) => bits.next_word(from * WORDS).map(|word| word / WORDS),
            Source::Pool(pool) => pool.next_page(from),
        }
    }

    /// Roughly how many steps it takes to walk. Counting stops soon after `enough`.
    #[inline(always)]
    pub(super) fn weight(self, enough: u32) -> u32 {
        match self {
            Source::Tag(bits) => bits.count_words(enough),
            Source::Pool(pool) => pool.len(),
        }
    }
}
