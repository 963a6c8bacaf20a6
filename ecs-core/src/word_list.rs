//! A set of indexes as a list of its words, which takes nothing for the indexes that it lacks.

use crate::cpu::dispatch;
use crate::join::fit;
use crate::mask::{Mask, WORDS, word_of};

/// Fewer stretches than this are sorted by comparing, since counting has a fixed cost.
const COUNTED: usize = 32;
/// The most bits in each of the two digits of a word's position.
const DIGIT: u32 = 9;

/// Up to 64 consecutive indexes of one word, or none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch(u32);

impl Stretch {
    /// The `len` indexes from `first`, which is at most the limit.
    #[inline(always)]
    pub fn new(first: u32, len: u32) -> Stretch {
        debug_assert!(first % 64 + len <= 64);
        Stretch(first << 8 | len)
    }

    /// The position of its word.
    #[inline(always)]
    pub fn at(self) -> usize {
        self.0 as usize >> 14
    }

    /// Its bits in that word.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        !u64::MAX.unbounded_shl(self.0 % 256) << (self.0 >> 8 & 63)
    }
}

/// Some of the 64 indexes from `at * 64` on.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(crate) struct Word {
    pub(crate) bits: u64,
    pub(crate) at: u32,
}

/// Words that are not zero, ascending and once each.
#[derive(Debug, Default)]
pub struct WordList {
    words: Vec<Word>,
    /// These two are room for filling it.
    stretches: Vec<Stretch>,
    spare: Vec<Stretch>,
}

impl WordList {
    /// Makes it the union of the stretches that `list` pushes, in any order. Of each, it takes the
    /// bits that `keep` gives, which may note something in `notes`. O(stretches).
    #[inline]
    pub fn fill<N>(
        &mut self,
        list: impl FnOnce(&mut Vec<Stretch>),
        notes: N,
        keep: impl Fn(&mut N, Stretch) -> u64,
    ) -> N {
        let WordList { words, stretches, spare } = self;
        stretches.clear();
        list(stretches);
        sort(stretches, spare);
        // It stays empty if `keep` panics.
        let mut room = std::mem::take(words);
        room.resize(stretches.len(), Word::default());
        let (len, notes) = dispatch(
            &stretches[..],
            &mut room[..],
            #[inline(always)]
            |stretches, room| {
                let mut notes = notes;
                (merge(stretches, room, |stretch| keep(&mut notes, stretch)), notes)
            },
        );
        room.truncate(len);
        *words = room;
        notes
    }

    /// Drops every index, and keeps the memory.
    pub fn clear(&mut self) {
        self.words.clear();
    }

    /// Frees what it needs only while it is filled.
    pub fn trim(&mut self) {
        (self.stretches, self.spare) = Default::default();
        fit(&mut self.words);
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.words.capacity() * size_of::<Word>()
            + (self.stretches.capacity() + self.spare.capacity()) * size_of::<Stretch>()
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

/// Sorts by word, in two counting passes.
fn sort(all: &mut [Stretch], spare: &mut Vec<Stretch>) {
    if all.len() < COUNTED || all.is_sorted_by_key(|stretch| stretch.at()) {
        return all.sort_unstable_by_key(|stretch| stretch.at());
    }
    spare.resize(spare.len().max(all.len()), Stretch::default());
    dispatch(
        &mut spare[..all.len()],
        all,
        #[inline(always)]
        |spare, all| {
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
            deal(all, spare, &mut lows, low);
            deal(spare, all, &mut highs, high);
        },
    );
}

/// Copies each stretch to the next place for its digit.
#[inline(always)]
fn deal(from: &[Stretch], to: &mut [Stretch], next: &mut [u32], digit: impl Fn(Stretch) -> usize) {
    for &stretch in from {
        let place = &mut next[digit(stretch)];
        to[*place as usize] = stretch;
        *place += 1;
    }
}

/// Writes the words that are not empty to `out`, which is as long as `sorted`, and returns their
/// number. It takes no branch, since neither shared nor empty words can be foreseen.
#[inline(always)]
fn merge(sorted: &[Stretch], out: &mut [Word], mut keep: impl FnMut(Stretch) -> u64) -> usize {
    let (mut len, mut last) = (0, Word::default());
    for &stretch in sorted {
        let at = stretch.at() as u32;
        let earlier = std::hint::select_unpredictable(at == last.at, last.bits, 0);
        len += usize::from(earlier != last.bits);
        last = Word { bits: earlier | keep(stretch), at };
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
            let indexes = |&Word { bits, at }| ones(bits).map(move |bit| at * 64 + bit);
            assert!(words.iter().flat_map(indexes).eq(union));
        }
    }
}
