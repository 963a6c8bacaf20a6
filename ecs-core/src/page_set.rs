use std::ops::Range;

use bitvec::vec::BitVec;

use crate::shift::NewPages;

const BITS: usize = usize::BITS as usize;

/// A set of page numbers. There are at most 16,384 pages, so it needs no summary.
#[derive(Clone, Debug, Default)]
pub(crate) struct PageSet {
    /// The lowest pages, inline so that a small world allocates nothing for the set.
    low: usize,
    /// The others, from page `BITS`.
    high: BitVec,
}

impl PageSet {
    #[inline]
    pub(crate) fn set(&mut self, page: usize, present: bool) {
        match page.checked_sub(BITS) {
            None => self.low = self.low & !(1 << page) | usize::from(present) << page,
            Some(bit) => self.set_high(bit, present),
        }
    }

    fn set_high(&mut self, bit: usize, present: bool) {
        if bit >= self.high.len() {
            if !present {
                return;
            }
            // Whole words only, so that `next` never reads a bit that was not written.
            self.high.resize((bit + 1).next_multiple_of(BITS), false);
        }
        self.high.set(bit, present);
    }

    /// Joins ask for pages often, so this reads the raw words.
    #[inline(always)]
    fn word(&self, at: usize) -> Option<usize> {
        if at == 0 { Some(self.low) } else { self.high.as_raw_slice().get(at - 1).copied() }
    }

    #[inline(always)]
    pub(crate) fn contains(&self, page: usize) -> bool {
        self.word(page / BITS).is_some_and(|word| word >> (page % BITS) & 1 != 0)
    }

    /// The first page at or after `from`.
    #[inline(always)]
    pub(crate) fn next(&self, from: usize) -> Option<usize> {
        let mut at = from / BITS;
        let mut word = self.word(at)? & usize::MAX << (from % BITS);
        while word == 0 {
            at += 1;
            word = self.word(at)?;
        }
        Some(at * BITS + word.trailing_zeros() as usize)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.next(0), |page| self.next(page + 1))
    }

    /// One past the last page.
    pub(crate) fn end(&self) -> usize {
        let low_end = BITS - self.low.leading_zeros() as usize;
        self.high.last_one().map_or(low_end, |last| BITS + last + 1)
    }

    /// Renumbers the pages that `new` moves.
    pub(crate) fn insert_pages(&mut self, new: &NewPages) {
        let end = self.end();
        if new.first_below(end).is_none() {
            return;
        }
        let len = (new.page(end - 1) + 1).saturating_sub(BITS).next_multiple_of(BITS);
        self.high.resize(len.max(self.high.len()), false);
        for (Range { start, mut end }, by) in new.runs(end) {
            while end > start {
                // The most pages below `end` that lie in one word before and after.
                let count = (end - start).min((end - 1) % BITS + 1).min((end + by - 1) % BITS + 1);
                end -= count;
                let word = self.word_mut(end / BITS);
                let bits = *word >> (end % BITS) & usize::MAX >> (BITS - count);
                *word ^= bits << (end % BITS);
                *self.word_mut((end + by) / BITS) |= bits << ((end + by) % BITS);
            }
        }
    }

    fn word_mut(&mut self, at: usize) -> &mut usize {
        if at == 0 { &mut self.low } else { &mut self.high.as_raw_mut_slice()[at - 1] }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.high.truncate(self.end().saturating_sub(BITS).next_multiple_of(BITS));
        self.high.shrink_to_fit();
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.high.capacity() / 8
    }
}
