//! A set of indexes as a list of its non-zero 64-bit words, so that absent indexes take no memory.

use crate::cpu::dispatch;
use crate::join::fit;
use crate::mask::{Mask, WORDS, word_of};

/// Fewer stretches than this get a comparison sort, since a counting sort has a fixed cost.
const COUNTED: usize = 32;
/// The most bits in each of the two digits of a word's position.
const DIGIT: u32 = 9;

/// Up to 64 consecutive indexes of one word, or none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch(u32);

impl Stretch {
    /// The `len` indexes from `first`. `first` must not be above the limit of indexes.
    #[inline(always)]
    pub fn new(first: u32, len: u32) -> Stretch {
        debug_assert!(first % 64 + len <= 64);
        Stretch(first << 8 | len)
    }

    /// The position of the word that holds the indexes.
    #[inline(always)]
    pub fn at(self) -> usize {
        self.0 as usize >> 14
    }

    /// The bits of the indexes in that word.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        !u64::MAX.unbounded_shl(self.0 % 256) << (self.0 >> 8 & 63)
    }
}

/// Some of the 64 indexes from `at * 64` on.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(crate) struct ListedWord {
    pub(crate) bits: u64,
    pub(crate) at: u32,
}

/// Non-zero words, ascending and without repeats.
#[derive(Debug, Default)]
pub struct WordList {
    words: Vec<ListedWord>,
    /// This buffer and the next are scratch space for `fill`.
    stretches: Vec<Stretch>,
    buffer: Vec<Stretch>,
}

impl WordList {
    /// Replaces the set with the union of the stretches that `list` pushes, in any order. `keep`
    /// returns the bits to take from each stretch, and may record something in `notes`.
    /// O(stretches).
    #[inline]
    pub fn fill<N>(
        &mut self,
        list: impl FnOnce(&mut Vec<Stretch>),
        notes: N,
        keep: impl Fn(&mut N, Stretch) -> u64,
    ) -> N {
        let WordList { words, stretches, buffer } = self;
        stretches.clear();
        list(stretches);
        sort(stretches, buffer);
        // The list stays empty if `keep` panics.
        let mut merged = std::mem::take(words);
        merged.resize(stretches.len(), ListedWord::default());
        let (len, notes) = dispatch(
            &stretches[..],
            &mut merged[..],
            #[inline(always)]
            |stretches, merged| {
                let mut notes = notes;
                (merge(stretches, merged, |stretch| keep(&mut notes, stretch)), notes)
            },
        );
        merged.truncate(len);
        *words = merged;
        notes
    }

    /// Drops every index, and keeps the memory.
    pub fn clear(&mut self) {
        self.words.clear();
    }

    /// Frees the memory that only `fill` needs.
    pub fn trim(&mut self) {
        (self.stretches, self.buffer) = Default::default();
        fit(&mut self.words);
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.words.capacity() * size_of::<ListedWord>()
            + (self.stretches.capacity() + self.buffer.capacity()) * size_of::<Stretch>()
    }

    /// The words from position `at` on.
    #[inline(always)]
    pub(crate) fn from(&self, at: usize) -> &[ListedWord] {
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
        let in_page = self.from(page * WORDS).iter().take_while(|w| w.at as usize / WORDS == page);
        in_page.for_each(|word| mask.0[word.at as usize % WORDS] = word.bits);
        mask
    }
}

/// Sorts by word, in two counting passes.
fn sort(all: &mut [Stretch], buffer: &mut Vec<Stretch>) {
    if all.len() < COUNTED || all.is_sorted_by_key(|stretch| stretch.at()) {
        return all.sort_unstable_by_key(|stretch| stretch.at());
    }
    buffer.resize(buffer.len().max(all.len()), Stretch::default());
    dispatch(
        &mut buffer[..all.len()],
        all,
        #[inline(always)]
        |buffer, all| {
            let highest = Stretch(all.iter().fold(0, |any, stretch| any | stretch.0)).at();
            let width = ((highest | 1).ilog2() / 2 + 1).min(DIGIT);
            let low = |stretch: Stretch| stretch.at() & ((1 << width) - 1) & ((1 << DIGIT) - 1);
            let high = |stretch: Stretch| stretch.at() >> width & ((1 << DIGIT) - 1);
            let (mut lows, mut highs) = ([0u32; 1 << DIGIT], [0u32; 1 << DIGIT]);
            for &stretch in &*all {
                lows[low(stretch)] += 1;
                highs[high(stretch)] += 1;
            }
            let mut sums = (0, 0);
            for (low, high) in lows.iter_mut().zip(&mut highs).take(1 << width) {
                ((*low, *high), sums) = (sums, (sums.0 + *low, sums.1 + *high));
            }
            distribute(all, buffer, &mut lows, low);
            distribute(buffer, all, &mut highs, high);
        },
    );
}

/// One pass of the counting sort: copies each stretch to the next position for its digit.
#[inline(always)]
fn distribute(
    from: &[Stretch],
    to: &mut [Stretch],
    next: &mut [u32],
    digit: impl Fn(Stretch) -> usize,
) {
    for &stretch in from {
        let position = &mut next[digit(stretch)];
        to[*position as usize] = stretch;
        *position += 1;
    }
}

/// Writes the non-zero words to `out`, which is as long as `sorted`, and returns their number. The
/// loop has no branch, since repeated and empty words are unpredictable.
#[inline(always)]
fn merge(
    sorted: &[Stretch],
    out: &mut [ListedWord],
    mut keep: impl FnMut(Stretch) -> u64,
) -> usize {
    let (mut len, mut last) = (0, ListedWord::default());
    for &stretch in sorted {
        let at = stretch.at() as u32;
        let earlier = std::hint::select_unpredictable(at == last.at, last.bits, 0);
        len += usize::from(earlier != last.bits);
        last = ListedWord { bits: earlier | keep(stretch), at };
        out[len] = last;
    }
    len + usize::from(last.bits != 0)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::mask::ones;

    #[test]
    fn it_is_the_ascending_union_of_what_was_pushed_and_kept() {
        let (mut list, mut state) = (WordList::default(), 1u64);
        let mut below = |end: u32| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (state >> 33) as u32 % end
        };
        for (len, end) in [(0, 1), (5, 99), (31, 9000), (32, 128), (300, 5000), (200, 1 << 24)] {
            let run = |_| {
                let (first, longest) = (below(end), [1, 2, 64][below(3) as usize]);
                first..first + below(longest + 1).min(64 - first % 64)
            };
            let runs: Vec<_> = (0..len).map(run).collect();
            let stretches = runs.iter().map(|run| Stretch::new(run.start, run.len() as u32));
            list.fill(|all| all.extend(stretches), (), |(), stretch| stretch.bits() & !2);
            let union: BTreeSet<_> = runs.into_iter().flatten().filter(|at| at % 64 != 1).collect();
            let words = list.from(0);
            assert!(words.iter().all(|word| word.bits != 0));
            assert!(words.is_sorted_by(|a, b| { a.at } < { b.at }));
            let indexes = |&ListedWord { bits, at }| ones(bits).map(move |bit| at * 64 + bit);
            assert!(words.iter().flat_map(indexes).eq(union));
        }
    }
}
