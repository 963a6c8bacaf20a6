//! A set of indexes as a list of its words, which takes nothing for the indexes that it lacks.

use crate::join::fit;
use crate::mask::{Mask, WORDS, word_of};

/// Fewer words than this are sorted by comparing, since counting has a fixed cost.
const COUNTED: usize = 32;
/// The most bits in each of the two digits of a word's position.
const DIGIT: u32 = 9;

/// Some of the 64 indexes from `at * 64` on.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub struct Word {
    /// A bit for each.
    pub bits: u64,
    /// Its position among the words of all indexes.
    pub at: u32,
}

/// Words that are not zero, ascending and once each.
#[derive(Debug, Default)]
pub struct WordList {
    words: Vec<Word>,
    /// Room for sorting.
    spare: Vec<Word>,
}

impl WordList {
    /// Makes it the union of the words that `list` pushes, in any order. O(words).
    #[inline]
    pub fn fill<R>(&mut self, list: impl FnOnce(&mut Vec<Word>) -> R) -> R {
        let mut words = std::mem::take(&mut self.words);
        words.clear();
        let outcome = list(&mut words);
        sort(&mut words, &mut self.spare);
        merge(&mut words);
        self.words = words;
        outcome
    }

    /// Drops every index, and keeps the memory.
    pub fn clear(&mut self) {
        self.words.clear();
    }

    /// Frees what it needs only while it is filled.
    pub fn trim(&mut self) {
        self.spare = Vec::new();
        fit(&mut self.words);
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        (self.words.capacity() + self.spare.capacity()) * size_of::<Word>()
    }

    /// Its words from the position `at` on.
    #[inline(always)]
    pub(crate) fn from(&self, at: usize) -> &[Word] {
        if at == 0 {
            return &self.words;
        }
        &self.words[self.words.partition_point(|word| (word.at as usize) < at)..]
    }

    #[inline]
    pub(crate) fn word(&self, at: usize) -> u64 {
        self.from(at).first().filter(|word| word.at as usize == at).map_or(0, |word| word.bits)
    }

    pub(crate) fn contains(&self, index: u32) -> bool {
        let (at, bit) = word_of(index);
        self.word(at) & bit != 0
    }

    pub(crate) fn mask(&self, page: usize) -> Mask {
        let mut mask = Mask::EMPTY;
        let own = self.from(page * WORDS).iter().take_while(|w| w.at as usize / WORDS == page);
        own.for_each(|word| mask.0[word.at as usize % WORDS] = word.bits);
        mask
    }
}

/// Sorts by position, in two counting passes.
fn sort(words: &mut [Word], spare: &mut Vec<Word>) {
    if words.len() < COUNTED || words.is_sorted_by_key(|word| word.at) {
        return words.sort_unstable_by_key(|word| word.at);
    }
    let width = words.iter().fold(1, |all, word| all | word.at).ilog2() / 2 + 1;
    assert!(width <= DIGIT, "a word is above every index");
    let low = |word: &Word| (word.at & ((1 << width) - 1)) as usize % (1 << DIGIT);
    let high = |word: &Word| (word.at >> width) as usize % (1 << DIGIT);
    let (mut lows, mut highs) = ([0u32; 1 << DIGIT], [0u32; 1 << DIGIT]);
    for word in &*words {
        lows[low(word)] += 1;
        highs[high(word)] += 1;
    }
    let mut sums = (0, 0);
    for (low, high) in lows.iter_mut().zip(&mut highs).take(1 << width) {
        ((*low, *high), sums) = (sums, (sums.0 + *low, sums.1 + *high));
    }
    spare.resize(spare.len().max(words.len()), Word::default());
    let spare = &mut spare[..words.len()];
    deal(words, spare, &mut lows, low);
    deal(spare, words, &mut highs, high);
}

/// Copies each word to the next place for its digit.
#[inline(always)]
fn deal(from: &[Word], to: &mut [Word], next: &mut [u32], digit: impl Fn(&Word) -> usize) {
    for word in from {
        let place = &mut next[digit(word)];
        to[*place as usize] = *word;
        *place += 1;
    }
}

/// Unites neighbours that have the same position, and drops empty words. Neither takes a branch.
fn merge(all: &mut Vec<Word>) {
    let (words, mut len, mut last) = (&mut all[..], 0, Word::default());
    for next in 0..words.len() {
        let Word { bits, at } = words[next];
        len += usize::from((at != last.at) & (last.bits != 0));
        last =
            Word { bits: bits | std::hint::select_unpredictable(at == last.at, last.bits, 0), at };
        words[len] = last;
    }
    all.truncate(len + usize::from(last.bits != 0));
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_is_the_ascending_union_of_what_was_pushed() {
        let (mut list, mut state) = (WordList::default(), 1u64);
        let mut draw = || {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            state >> 33
        };
        for (len, end) in [(0, 1), (5, 3), (31, 900), (32, 2), (300, 100), (200, 1 << 18), (40, 1)]
        {
            let word = |_| Word { at: (draw() % end) as u32, bits: (draw() % 3) << (draw() % 63) };
            let (pushed, mut union): (Vec<_>, _) = ((0..len).map(word).collect(), BTreeMap::new());
            for &Word { at, bits } in pushed.iter().filter(|word| word.bits != 0) {
                *union.entry(at).or_insert(0) |= bits;
            }
            list.fill(|words| words.extend(pushed));
            assert!(list.from(0).iter().map(|word| (word.at, word.bits)).eq(union));
        }
    }
}
