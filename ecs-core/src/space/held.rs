//! Dead indexes that a rearrange leaves open, so that their entities can come back without moving
//! anybody. To all but a rearrange they are simply dead.

use super::Space;
use crate::mask::page_of;

impl Space {
    /// Holds a dead index.
    pub fn hold(&mut self, index: u32) {
        debug_assert!(self.kept_word(index as usize / 64) >> (index % 64) & 1 == 0);
        self.held_len += u32::from(self.held.insert(index));
        self.review(page_of(index));
    }

    /// Lets a rearrange have an index, if it is held. That pays as a removal does.
    pub fn release(&mut self, index: u32) {
        if self.held.remove(index) {
            self.held_len -= 1;
            self.schedule.earn(1);
            self.review(page_of(index));
        }
    }

    /// Releases every held index.
    #[inline]
    pub fn release_all(&mut self) {
        if self.held_len > 0 {
            self.held.iter().collect::<Vec<_>>().into_iter().for_each(|index| self.release(index));
        }
    }

    /// Follows the end of some indexes as dead ones.
    pub(super) fn stop_holding(&mut self, words: impl Iterator<Item = (usize, u64)>) {
        for (at, bits) in words.take_while(|_| self.held_len > 0).collect::<Vec<_>>() {
            self.held_len -= (self.held.remove_word(at, bits) & bits).count_ones();
        }
    }

    /// The bits of one word that a rearrange keeps.
    #[inline(always)]
    pub(super) fn staying_word(&self, at: usize) -> u64 {
        self.kept_word(at) | self.reserved.word(at) | self.held.word(at)
    }
}
