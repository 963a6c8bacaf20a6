//! *Held* indexes: dead ones that compaction leaves open, so that a rollback or a reload can bring
//! their entities back without moving others. Everything except compaction treats them as dead.

use super::Space;
use crate::bits::Bits;
use crate::mask::{WORDS, page_of, word_of};

impl Space {
    /// How many indexes are held.
    pub fn held_len(&self) -> u32 {
        self.held_len
    }

    /// Keeps compaction from closing a dead index.
    pub fn hold(&mut self, index: u32) {
        debug_assert!(self.kept_word(index as usize / 64) >> (index % 64) & 1 == 0);
        self.held_len += u32::from(self.held.insert(index));
        self.update_dirty(page_of(index));
    }

    /// Undoes [`hold`](Self::hold), unless the index has been evicted since.
    pub fn release(&mut self, index: u32) {
        let (at, bit) = word_of(index);
        self.release_word(at, bit & !self.evicted.word(at));
    }

    /// Lets compaction close those of `indexes` that are held, for whatever reason.
    pub fn release_each(&mut self, indexes: &Bits) {
        indexes.words().for_each(|(at, bits)| self.release_word(at, bits));
    }

    /// Each index that this releases earns the same credit as a removal.
    fn release_word(&mut self, at: usize, bits: u64) {
        let before = self.held_len;
        self.stop_holding(at, bits);
        if self.held_len < before {
            self.schedule.earn((before - self.held_len) as u16);
            self.update_dirty(at / WORDS);
        }
    }

    /// Makes the unloaded ones among `indexes` dead, and holds them. They earn credit when they are
    /// released.
    pub fn evict(&mut self, indexes: &Bits) {
        for (at, bits) in indexes.words() {
            let (page, evicted) = (at / WORDS, self.unloaded.remove_word(at, bits) & bits);
            self.held.insert_word(at, evicted);
            self.unloaded_len -= evicted.count_ones();
            self.held_len += evicted.count_ones();
            self.evicted.insert_word(at, evicted);
            self.evicted_len += evicted.count_ones();
            self.dead.resize(self.dead.len().max(page + 1), 0);
            self.dead[page] += evicted.count_ones() as u16;
        }
    }

    /// Releases evicted indexes until at most `most` are held. It takes whole pages, in rotation, so
    /// that compaction finds the holes together.
    #[inline]
    pub fn limit_evicted(&mut self, most: u32) {
        while self.evicted_len > most {
            self.release_next_page();
        }
    }

    #[inline(never)]
    fn release_next_page(&mut self) {
        let next = self.evicted.next_word(self.next_released * WORDS);
        let page = next.or_else(|| self.evicted.next_word(0)).expect("one is evicted") / WORDS;
        (page * WORDS..(page + 1) * WORDS)
            .for_each(|at| self.release_word(at, self.evicted.word(at)));
        self.next_released = page + 1;
    }

    /// Releases every held index.
    #[inline]
    pub fn release_all(&mut self) {
        if self.held_len > 0 {
            self.release_each(&self.held.clone());
        }
    }

    /// Clears some held bits of one word.
    #[inline]
    pub(super) fn stop_holding(&mut self, at: usize, bits: u64) {
        self.held_len -= (self.held.remove_word(at, bits) & bits).count_ones();
        self.evicted_len -= (self.evicted.remove_word(at, bits) & bits).count_ones();
    }

    /// The bits of one word that compaction keeps.
    #[inline(always)]
    pub(super) fn staying_word(&self, at: usize) -> u64 {
        self.kept_word(at) | self.reserved.word(at) | self.held.word(at)
    }
}
