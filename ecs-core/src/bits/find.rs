//! Finding the set bits through the summaries.

use std::ops::Range;

use super::{Bits, read};
use crate::mask::{Mask, WORDS, ones, page_start, spans};

/// A word with more bits than this is better handled with its whole page than bit by bit.
const THIN_WORD: u32 = 8;
/// Words that are listed before their bits are read.
const LISTED: usize = 96;

impl Bits {
    /// The first word at or after `from` that has a bit set.
    #[inline(always)]
    pub fn next_word(&self, from: usize) -> Option<usize> {
        let (at, words) = self.next_words(from)?;
        Some(at + words.trailing_zeros() as usize)
    }

    /// The first 64 aligned words that hold a non-zero one at or after `from`: where they begin,
    /// and which they are.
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

    /// The runs of indexes from `start` on, ascending. None crosses a page.
    pub(crate) fn runs_from(&self, start: u32) -> Vec<Range<u32>> {
        let (mut runs, mut from) = (Vec::new(), start as usize / 64);
        while let Some(page) = self.next_word(from).map(|at| at / WORDS) {
            let (mask, origin) = (self.mask(page), page_start(page));
            let own = mask.runs().map(|run| start.max(origin + run.start)..origin + run.end);
            runs.extend(own.filter(|run| !run.is_empty()));
            from = (page + 1) * WORDS;
        }
        runs
    }

    /// How many indexes are set.
    pub fn count(&self) -> u32 {
        self.words().map(|(_, word)| word.count_ones()).sum()
    }

    /// How many of its indexes `other` lacks.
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

    /// Copies set indexes from the start of `range` into `out`, for as long as they are thinly
    /// spread and fit. Returns their number and moves the start past them.
    #[inline(always)]
    pub fn gather(&self, range: &mut Range<u32>, out: &mut [u32]) -> usize {
        let first = range.start as usize / 64;
        match self.next_word(first) {
            Some(at)
                if self.word(at).count_ones().max(self.word(at + 1).count_ones()) > THIN_WORD =>
            {
                range.start = (at as u32 * 64).clamp(range.start, range.end);
                return 0;
            }
            _ => {}
        }
        let mut words = [0; LISTED + 64 + 8];
        let (count, after) = self.list_words(first, range.end.div_ceil(64) as usize, &mut words);
        let (mut len, mut resume) = (0, after.map_or(range.end, |at| at as u32 * 64));
        let mut wanted =
            if words[0] as usize == first { u64::MAX << (range.start % 64) } else { u64::MAX };
        for &at in &words[..count] {
            let word = self.word(at as usize) & std::mem::replace(&mut wanted, u64::MAX);
            if out.len() - len < THIN_WORD as usize || word.count_ones() > THIN_WORD {
                resume = at * 64;
                break;
            }
            // Most words have one or two bits, and writing two takes no branch.
            let rest = word & word.wrapping_sub(1);
            out[len] = at * 64 + word.trailing_zeros();
            out[len + 1] = at * 64 + rest.trailing_zeros();
            for (slot, bit) in (len + 2..).zip(ones(rest & rest.wrapping_sub(1))) {
                out[slot] = at * 64 + bit;
            }
            len += word.count_ones() as usize;
        }
        while len > 0 && out[len - 1] >= range.end {
            len -= 1;
        }
        range.start = resume.clamp(range.start, range.end);
        len
    }

    /// Lists non-zero words from `from`, until it has `LISTED` or has passed `end`. Returns their
    /// number, and where to go on if there may be more.
    #[inline(always)]
    fn list_words(
        &self,
        mut from: usize,
        end: usize,
        out: &mut [u32; LISTED + 64 + 8],
    ) -> (usize, Option<usize>) {
        let mut count = 0;
        while count < LISTED && from < end {
            let Some((base, mut words)) = self.next_words(from) else { return (count, None) };
            let total = count + words.count_ones() as usize;
            // Eight at a time whether there are so many or not, since their number is unpredictable.
            while count < total {
                for slot in &mut out[count..][..8] {
                    *slot = base as u32 + words.trailing_zeros();
                    words &= words.wrapping_sub(1);
                }
                count += 8;
            }
            (count, from) = (total, base + 64);
        }
        (count, Some(from))
    }
}
