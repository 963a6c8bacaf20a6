//! A bitset over indexes with two summary levels, so that iterating and clearing cost in proportion
//! to the set bits.

mod find;
mod growing;
mod ranks;
mod seen;
mod shared;
mod shift;
mod versions;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use growing::GrowingBits;
pub use ranks::Ranks;
pub use seen::SeenVersions;

use crate::mask::{Mask, WORDS, low_bits, ones, spans};
use crate::step::CompactionStep;
use versions::Versions;

/// How many pages one word of `middle` summarises.
const PAGES_PER_SUMMARY: usize = 64 / WORDS;
/// Room for this many indexes is never worth giving back: it takes 8 KB.
const TOLERATED: u32 = 1 << 16;

/// The storage of a tag.
///
/// A bit of `middle` is set exactly when its word of `words` is not zero, and `top` summarises
/// `middle` in the same way. `words` is 64 times as long as `middle`.
///
/// The words are atomic so that a parallel traversal can write them. They are not a `BitVec`,
/// which has no 64-bit words on 32-bit targets.
#[derive(Debug, Default)]
pub struct Bits {
    words: Vec<AtomicU64>,
    middle: Vec<AtomicU64>,
    top: Vec<AtomicU64>,
    versions: Versions,
}

#[inline(always)]
fn read(level: &[AtomicU64], at: usize) -> u64 {
    if at < level.len() { level[at].load(Relaxed) } else { 0 }
}

impl Bits {
    /// An empty set.
    pub const fn new() -> Bits {
        Bits { words: Vec::new(), middle: Vec::new(), top: Vec::new(), versions: Versions::new() }
    }

    /// Whether `index` is set.
    #[inline(always)]
    pub fn contains(&self, index: u32) -> bool {
        let at = index as usize / 64;
        at < self.words.len() && self.words[at].load(Relaxed) & 1 << (index % 64) != 0
    }

    /// The bits of indexes `64 * at..`.
    #[inline(always)]
    pub fn word(&self, at: usize) -> u64 {
        read(&self.words, at)
    }

    /// The bits of one page.
    #[inline(always)]
    pub fn mask(&self, page: usize) -> Mask {
        let mut mask = Mask::EMPTY;
        if let Some(words) = self.words.as_chunks::<WORDS>().0.get(page) {
            (0..WORDS).for_each(|at| mask.0[at] = words[at].load(Relaxed));
        }
        mask
    }

    /// Whether no index is set.
    pub fn is_empty(&self) -> bool {
        self.top.iter().all(|word| word.load(Relaxed) == 0)
    }

    /// A number that rises whenever the version of a page does.
    #[inline]
    pub fn version(&self) -> u64 {
        self.versions.whole()
    }

    /// A number that rises whenever a bit of `page` changes.
    #[inline]
    pub fn page_version(&self, page: usize) -> u64 {
        self.versions.page(page)
    }

    /// Indexes below this can be set without growing.
    #[inline]
    pub fn capacity(&self) -> u32 {
        self.words.len() as u32 * 64
    }

    /// Whether `index` can be set without growing.
    #[inline(always)]
    pub fn has_room_for(&self, index: u32) -> bool {
        (index as usize / 64) < self.words.len()
    }

    /// Makes room for the indexes below `end`.
    #[cold]
    pub fn reserve(&mut self, end: u32) {
        let middle = (end as usize).div_ceil(64 * 64);
        if middle > self.middle.len() {
            self.resize(middle);
        }
    }

    fn resize(&mut self, middle: usize) {
        self.words.resize_with(middle * 64, AtomicU64::default);
        self.middle.resize_with(middle, AtomicU64::default);
        self.top.resize_with(middle.div_ceil(64), AtomicU64::default);
        self.versions.resize(middle * PAGES_PER_SUMMARY);
    }

    /// Sets `index`, and says whether it was clear.
    #[inline(always)]
    pub fn insert(&mut self, index: u32) -> bool {
        let is_new = !self.contains(index);
        if is_new {
            self.insert_word(index as usize / 64, 1 << (index % 64));
        }
        is_new
    }

    /// Clears `index`, and says whether it was set.
    #[inline(always)]
    pub fn remove(&mut self, index: u32) -> bool {
        let bit = 1 << (index % 64);
        self.remove_word(index as usize / 64, bit) & bit != 0
    }

    /// Sets `bits` in one word.
    #[inline(always)]
    pub fn insert_word(&mut self, at: usize, bits: u64) {
        if bits == 0 {
            return;
        }
        if at >= self.words.len() {
            self.reserve((at as u32 + 1) * 64);
        }
        self.insert_within(at, bits);
    }

    /// Sets `bits`, which are not zero, in a word that there is room for.
    #[inline(always)]
    fn insert_within(&mut self, at: usize, bits: u64) {
        *self.words[at].get_mut() |= bits;
        self.versions.raise(at / WORDS);
        // Whether the word was zero is hard to predict, so its summary is always written.
        let middle = self.middle[at / 64].get_mut();
        if std::mem::replace(middle, *middle | 1 << (at % 64)) == 0 {
            *self.top[at / 4096].get_mut() |= 1 << (at / 64 % 64);
        }
    }

    /// Clears `bits` in one word, and returns the old word.
    #[inline(always)]
    pub fn remove_word(&mut self, at: usize, bits: u64) -> u64 {
        let Some(word) = self.words.get_mut(at).map(AtomicU64::get_mut) else { return 0 };
        let (old, new) = (*word, *word & !bits);
        if new != old {
            *word = new;
            self.versions.raise(at / WORDS);
            let middle = self.middle[at / 64].get_mut();
            *middle ^= u64::from(new == 0) << (at % 64);
            if *middle == 0 {
                *self.top[at / 4096].get_mut() &= !(1 << (at / 64 % 64));
            }
        }
        old
    }

    /// Sets every index of `range`.
    #[inline]
    pub fn insert_range(&mut self, range: Range<u32>) {
        for (at, bits) in spans(range) {
            self.insert_word(at, bits);
        }
    }

    /// Clears every index of `range`. Costs in proportion to those that are set.
    pub fn remove_range(&mut self, range: Range<u32>) {
        let mut start = range.start;
        while let Some(at) = self.next_word(start as usize / 64) {
            let Some((_, bits)) = spans(start.max(at as u32 * 64)..range.end).next() else { break };
            self.remove_word(at, bits);
            start = (at as u32 + 1) * 64;
        }
    }

    /// Sets every index of `other`.
    pub fn unite(&mut self, other: &Bits) {
        other.words().for_each(|(at, bits)| self.insert_word(at, bits));
    }

    /// Clears every index of `other`.
    pub fn subtract(&mut self, other: &Bits) {
        other.words().for_each(|(at, bits)| _ = self.remove_word(at, bits));
    }

    /// Clears every index and keeps the memory.
    pub fn clear(&mut self) {
        for (high, top) in self.top.iter_mut().enumerate() {
            for middle in ones(std::mem::take(top.get_mut())).map(|bit| high * 64 + bit as usize) {
                let words = &mut self.words[middle * 64..][..64];
                let summary = std::mem::take(self.middle[middle].get_mut());
                ones(summary).for_each(|bit| *words[bit as usize % 64].get_mut() = 0);
                self.versions.raise_summed_up(middle, summary);
            }
        }
    }

    /// Renumbers the indexes that `step` moves, and clears those that it drops. No index may be set
    /// in the step's gap.
    pub fn rearrange(&mut self, step: &CompactionStep) {
        let from = step.from();
        if self.next_word(from.start as usize / 64).is_none_or(|at| at as u32 * 64 >= from.end) {
            return;
        }
        // Bits only move down, so ascending order never overwrites one that is still to move.
        for (at, window) in spans(from) {
            let (keep, to) = step.word(at);
            let moving = self.remove_word(at, window) & keep;
            if moving == 0 {
                continue;
            }
            let packed = if moving == keep {
                low_bits(keep.count_ones())
            } else {
                ones(moving)
                    .fold(0, |packed, bit| packed | 1 << (keep & low_bits(bit)).count_ones())
            };
            let shifted = u128::from(packed) << (to % 64);
            self.insert_word(to as usize / 64, shifted as u64);
            if shifted >> 64 != 0 {
                self.insert_word(to as usize / 64 + 1, (shifted >> 64) as u64);
            }
        }
    }

    /// Whether most of the memory is for indexes from `top` upwards.
    #[inline]
    pub fn is_oversized(&self, top: u32) -> bool {
        self.capacity() > top * 2 + TOLERATED
    }

    /// Frees the memory above the last index that is set.
    pub fn shrink_to_fit(&mut self) {
        let last = self.middle.iter().rposition(|word| word.load(Relaxed) != 0);
        self.resize(last.map_or(0, |last| last + 1));
        [&mut self.words, &mut self.middle, &mut self.top].into_iter().for_each(Vec::shrink_to_fit);
        self.versions.shrink_to_fit();
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        (self.words.capacity() + self.middle.capacity() + self.top.capacity()) * 8
            + self.versions.heap_bytes()
    }

    /// Checks that the summaries are exact. Nobody may be writing. O(capacity).
    ///
    /// # Panics
    /// If they are not.
    pub fn check(&self) {
        for (level, summary) in [(&self.words, &self.middle), (&self.middle, &self.top)] {
            for at in 0..summary.len() * 64 {
                assert_eq!(read(summary, at / 64) >> (at % 64) & 1 != 0, read(level, at) != 0);
            }
        }
    }
}

impl Clone for Bits {
    fn clone(&self) -> Bits {
        let mut copy = Bits::new();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Bits) {
        self.clear();
        self.reserve(source.capacity());
        // Word by word, so that the summaries are right even if `source` is being written.
        for at in 0..source.middle.len() {
            if read(&source.middle, at) != 0 {
                let mut summary = 0;
                let pairs = self.words[at * 64..][..64].iter_mut().zip(&source.words[at * 64..]);
                for (bit, (word, source)) in pairs.enumerate() {
                    *word.get_mut() = source.load(Relaxed);
                    summary |= u64::from(*word.get_mut() != 0) << bit;
                }
                *self.middle[at].get_mut() = summary;
                *self.top[at / 64].get_mut() |= u64::from(summary != 0) << (at % 64);
                self.versions.raise_summed_up(at, summary);
            }
        }
    }
}
