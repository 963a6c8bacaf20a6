//! Writing through `&Bits`, from any number of threads, within the reserved capacity.
//!
//! The thread that turns a word non-zero sets its summary bit. The thread that turns it zero clears
//! the summary bit and then looks at the word again, in case another has refilled it meanwhile. So
//! the summaries are exact once the writers are done, and never miss a bit that stayed set.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::Bits;
use crate::mask::WORDS;

impl Bits {
    /// Sets `index`.
    #[inline]
    pub fn insert_shared(&self, index: u32) {
        self.insert_word_shared(index as usize / 64, 1 << (index % 64));
    }

    /// Clears `index`.
    #[inline]
    pub fn remove_shared(&self, index: u32) {
        self.remove_word_shared(index as usize / 64, 1 << (index % 64));
    }

    /// Sets every index of `other`.
    pub fn unite_shared(&self, other: &Bits) {
        other.words().for_each(|(at, bits)| self.insert_word_shared(at, bits));
    }

    /// Clears every index that `other` lacks.
    pub fn intersect_shared(&self, other: &Bits) {
        self.words().for_each(|(at, bits)| self.remove_word_shared(at, bits & !other.word(at)));
    }

    /// Sets `bits` in one word.
    #[inline]
    pub fn insert_word_shared(&self, at: usize, bits: u64) {
        let word = &self.words[at];
        if word.load(Relaxed) & bits != bits {
            if word.fetch_or(bits, SeqCst) == 0 {
                self.set_summary(at);
            }
            self.versions.raise_shared(at / WORDS);
        }
    }

    /// As [`insert_word_shared`](Self::insert_word_shared), for the only writer of the indexes in
    /// `exclusive`. If a whole summary word lies in that range, it needs no atomic
    /// read-modify-write, each of which would wait for all the pending writes of a pass.
    #[inline]
    pub fn insert_word_alone(&self, at: usize, bits: u64, exclusive: &Range<u32>) {
        const SUMMED_UP: u32 = 64 * 64;
        let first = at as u32 / 64 * SUMMED_UP;
        if first < exclusive.start || first + SUMMED_UP > exclusive.end || bits == 0 {
            return self.insert_word_shared(at, bits);
        }
        let (word, middle) = (&self.words[at], &self.middle[at / 64]);
        word.store(word.load(Relaxed) | bits, Relaxed);
        match middle.load(Relaxed) {
            0 => self.set_summary(at),
            others => middle.store(others | 1 << (at % 64), Relaxed),
        }
        self.versions.raise_shared(at / WORDS);
    }

    /// Clears `bits` in one word.
    #[inline]
    pub fn remove_word_shared(&self, at: usize, bits: u64) {
        let word = &self.words[at];
        if word.load(Relaxed) & bits != 0 {
            if word.fetch_and(!bits, SeqCst) & !bits == 0 {
                self.clear_summary(at);
            }
            self.versions.raise_shared(at / WORDS);
        }
    }

    fn set_summary(&self, at: usize) {
        if self.middle[at / 64].fetch_or(1 << (at % 64), SeqCst) == 0 {
            self.top[at / 4096].fetch_or(1 << (at / 64 % 64), SeqCst);
        }
    }

    fn clear_summary(&self, at: usize) {
        let (middle, bit) = (&self.middle[at / 64], 1 << (at % 64));
        if middle.fetch_and(!bit, SeqCst) & !bit == 0 {
            let (top, bit) = (&self.top[at / 4096], 1 << (at / 64 % 64));
            top.fetch_and(!bit, SeqCst);
            if middle.load(SeqCst) != 0 {
                top.fetch_or(bit, SeqCst);
            }
        }
        if self.words[at].load(SeqCst) != 0 {
            self.set_summary(at);
        }
    }
}
