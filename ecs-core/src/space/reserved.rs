//! Indexes that are set aside for later spawns, so that the entities of a cluster are adjacent.

use super::{Space, transfer};
use crate::bits::Bits;
use crate::mask::{WORDS, spans};

impl Space {
    /// The reserved indexes.
    #[inline]
    pub fn reserved(&self) -> &Bits {
        &self.reserved
    }

    /// How many indexes are reserved.
    #[inline]
    pub fn reserved_len(&self) -> u32 {
        self.reserved_len
    }

    /// Makes a reserved index live.
    #[inline]
    pub fn claim(&mut self, index: u32) {
        let was_reserved = self.reserved.remove(index);
        debug_assert!(was_reserved);
        self.live.insert_word(index as usize / 64, 1 << (index % 64));
        self.reserved_len -= 1;
        self.len += 1;
    }

    /// Makes the unloaded ones among `indexes` reserved. No pool or tag may have anything for them.
    pub fn reserve(&mut self, indexes: &Bits) {
        let moved = transfer(indexes, &mut self.unloaded, &mut self.reserved);
        self.unloaded_len -= moved;
        self.reserved_len += moved;
    }

    /// Makes the reserved ones among `indexes` dead.
    pub fn unreserve(&mut self, indexes: std::ops::Range<u32>) {
        for (at, bits) in spans(indexes) {
            let freed = (self.reserved.remove_word(at, bits) & bits).count_ones();
            self.reserved_len -= freed;
            self.add_dead(at / WORDS, freed as u16);
        }
    }
}
