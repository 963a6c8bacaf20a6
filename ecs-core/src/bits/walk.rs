//! Finding the set bits through the summaries.

use std::ops::Range;

use super::{Bits, read};
use crate::mask::ones;

/// A word with more bits than this is better handled with its whole page than bit by bit.
const THIN_WORD: u32 = 8;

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
        let (mut len, mut from, mut resume) = (0, range.start as usize / 64, range.end);
        let (first, passed) = (from, !(u64::MAX << (range.start % 64)));
        'walk: while let Some((base, words)) = self.next_words(from) {
            for at in ones(words).map(|bit| base + bit as usize) {
                let start = at as u32 * 64;
                let word = self.word(at) & !if at == first { passed } else { 0 };
                let room = out.len() - len >= THIN_WORD as usize;
                if start >= range.end || !room || word.count_ones() > THIN_WORD {
                    resume = start.clamp(range.start, range.end);
                    break 'walk;
                }
                for bit in ones(word) {
                    out[len] = start + bit;
                    len += 1;
                }
            }
            from = base + 64;
        }
        while len > 0 && out[len - 1] >= range.end {
            len -= 1;
        }
        range.start = resume;
        len
    }
}
