//! Finding the set bits through the summaries.

use std::ops::Range;

use super::{Bits, read};
use crate::mask::{Mask, WORDS, low_bits, ones, page_start, spans};

impl Bits {
    /// The first word at or after `from` that has a bit set.
    #[inline(always)]
    pub fn next_word(&self, from: usize) -> Option<usize> {
        let (at, words) = self.next_words(from)?;
        Some(at + words.trailing_zeros() as usize)
    }

    /// Finds the first group of 64 aligned words that has a non-zero word at or after `from`.
    /// Returns the position of the group's first word, and a bit for each such word.
    #[inline(always)]
    fn next_words(&self, from: usize) -> Option<(usize, u64)> {
        let mut at = from / 64;
        let mut words = read(&self.middle, at) & u64::MAX << (from % 64);
        while words == 0 {
            at += 1;
            let mut high = at / 64;
            let mut top = read(&self.top, high) & u64::MAX << (at % 64);
            while top == 0 {
                high += 1;
                if high >= self.top.len() {
                    return None;
                }
                top = read(&self.top, high);
            }
            at = high * 64 + top.trailing_zeros() as usize;
            words = read(&self.middle, at);
        }
        Some((at * 64, words))
    }

    /// Whether no bit of `page` is set.
    #[inline(always)]
    pub(crate) fn lacks_page(&self, page: usize) -> bool {
        let first = page * WORDS;
        read(&self.middle, first / 64) >> (first % 64) & low_bits(WORDS as u32) == 0
    }

    /// The words that have a bit set, ascending, each with its position.
    #[inline]
    pub fn words(&self) -> impl Iterator<Item = (usize, u64)> {
        std::iter::successors(self.next_words(0), |&(at, _)| self.next_words(at + 64))
            .flat_map(|(at, words)| ones(words).map(move |bit| at + bit as usize))
            .map(|at| (at, self.word(at)))
    }

    /// The set indexes, ascending.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.words().flat_map(|(at, word)| ones(word).map(move |bit| at as u32 * 64 + bit))
    }

    /// The pages that have a bit set, ascending, each with its bits.
    pub fn pages(&self) -> impl Iterator<Item = (usize, Mask)> {
        let from = |page: usize| self.next_word(page * WORDS).map(|word| word / WORDS);
        std::iter::successors(from(0), move |page| from(page + 1))
            .map(|page| (page, self.mask(page)))
    }

    /// Calls `visit` with the runs of set indexes, ascending. Each lies in one page.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<u32>)) {
        for (page, mask) in self.pages() {
            let origin = page_start(page);
            mask.runs().for_each(|run| visit(origin + run.start..origin + run.end));
        }
    }

    /// The runs of set indexes from `start` on, ascending. Each lies in one page.
    pub(crate) fn runs_from(&self, start: u32) -> Vec<Range<u32>> {
        let (mut runs, mut from) = (Vec::new(), start as usize / 64);
        while let Some(page) = self.next_word(from).map(|at| at / WORDS) {
            let (mask, origin) = (self.mask(page), page_start(page));
            let clipped = mask.runs().map(|run| start.max(origin + run.start)..origin + run.end);
            runs.extend(clipped.filter(|run| !run.is_empty()));
            from = (page + 1) * WORDS;
        }
        runs
    }

    /// How many indexes are set.
    pub fn count(&self) -> u32 {
        self.words().map(|(_, word)| word.count_ones()).sum()
    }

    /// How many of the set indexes `other` lacks.
    pub fn count_outside(&self, other: &Bits) -> u32 {
        self.words().map(|(at, word)| (word & !other.word(at)).count_ones()).sum()
    }

    /// Whether every index of `range` is set.
    pub fn has_all_in(&self, range: Range<u32>) -> bool {
        spans(range).all(|(at, bits)| self.word(at) & bits == bits)
    }

    /// Whether an index of `range` is set.
    pub fn has_any_in(&self, range: Range<u32>) -> bool {
        spans(range.start..range.end.min(self.capacity())).any(|(at, b)| self.word(at) & b != 0)
    }

    /// How many words have a bit set. Counting stops soon after `enough`.
    #[inline(always)]
    pub fn count_words(&self, enough: u32) -> u32 {
        let (mut count, mut from) = (0, 0);
        while count <= enough
            && let Some((at, words)) = self.next_words(from)
        {
            count += words.count_ones();
            from = at + 64;
        }
        count
    }

    /// Lists the positions of the non-zero words from the start of the range, until it has more
    /// than `wanted` or has passed `end`. `out` must have room for `wanted + 72`.
    #[inline(always)]
    pub(crate) fn list_words<'a>(
        &self,
        Range { start: mut from, end }: Range<usize>,
        wanted: usize,
        out: &'a mut [u32],
    ) -> &'a [u32] {
        let mut count = 0;
        while count <= wanted
            && from < end
            && let Some((base, mut words)) = self.next_words(from)
        {
            let total = count + words.count_ones() as usize;
            // Always write eight at a time, since the number of words is unpredictable.
            while count < total {
                for slot in &mut out[count..][..8] {
                    *slot = base as u32 + words.trailing_zeros();
                    words &= words.wrapping_sub(1);
                }
                count += 8;
            }
            (count, from) = (total, base + 64);
        }
        &out[..count]
    }
}
