//! *Held* indexes: dead ones that compaction leaves open, so that a rollback can bring their
//! entities back without moving others. Everything except compaction treats them as dead.

use super::Space;
use crate::mask::page_of;

impl Space {
    /// Keeps compaction from closing a dead index.
    pub fn hold(&mut self, index: u32) {
        debug_assert!(self.kept_word(index as usize / 64) >> (index % 64) & 1 == 0);
        self.held_len += u32::from(self.held.insert(index));
        self.update_dirty(page_of(index));
    }

    /// Lets compaction close `index`, if it is held. This earns the same credit as a removal.
    pub fn release(&mut self, index: u32) {
        if self.held.remove(index) {
            self.held_len -= 1;
            self.schedule.earn(1);
            self.update_dirty(page_of(index));
        }
    }

    /// Releases every held index.
    #[inline]
    pub fn release_all(&mut self) {
        if self.held_len > 0 {
            self.held.iter().collect::<Vec<_>>().into_iter().for_each(|index| self.release(index));
        }
    }

    /// Clears the held bits of indexes that cease to be dead.
    pub(super) fn stop_holding(&mut self, words: impl Iterator<Item = (usize, u64)>) {
        for (at, bits) in words.take_while(|_| self.held_len > 0).collect::<Vec<_>>() {
            self.held_len -= (self.held.remove_word(at, bits) & bits).count_ones();
        }
    }

    /// The bits of one word that compaction keeps.
    #[inline(always)]
    pub(super) fn staying_word(&self, at: usize) -> u64 {
        self.kept_word(at) | self.reserved.word(at) | self.held.word(at)
    }
}
