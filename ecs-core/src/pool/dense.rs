//! A block that holds one page, with a mask in place of a list of indexes.

use super::buffer::{Growth, ValueBuffer};
use super::directory::Density;
use crate::mask::{Mask, WORDS, spans};

/// The values of one page, in one of two layouts.
///
/// *Spread*: every offset has a slot, so nothing moves on an insert. *Packed*: only the offsets in
/// `mask` have one, and a value's slot is its rank in the mask.
#[derive(Debug)]
#[repr(C)] // What an insert or a lookup reads first shares one cache line.
pub(super) struct Dense {
    pub(super) values: ValueBuffer,
    pub(super) len: u32,
    pub(super) spread: bool,
    /// A spread block with more values than this can lose one without a check of its density.
    pub(super) floor: u16,
    pub(super) version: u64,
    pub(super) mask: Mask,
    /// Set bits before each word of `mask`. Kept only when packed.
    ranks: [u16; WORDS],
    /// The value of `version` when `trim` last examined the block.
    pub(super) trimmed_version: u64,
}

impl Dense {
    pub(super) fn new(values: ValueBuffer, spread: bool, floor: u16) -> Box<Dense> {
        let (mask, ranks) = (Mask::EMPTY, [0; WORDS]);
        Box::new(Dense {
            values,
            len: 0,
            spread,
            floor,
            version: 0,
            mask,
            ranks,
            trimmed_version: 0,
        })
    }

    pub(super) fn density(&self) -> Density {
        if self.spread { Density::Spread } else { Density::Packed }
    }

    /// The memory of an emptied block, if it is spread.
    pub(super) fn into_spread(self: Box<Dense>) -> Option<ValueBuffer> {
        self.spread.then_some(self.values)
    }

    /// The slot that `offset` has, or would get if it were inserted.
    #[inline(always)]
    pub(super) fn slot(&self, offset: u32) -> usize {
        if self.spread {
            return offset as usize;
        }
        self.rank(offset)
    }

    /// As [`slot`](Self::slot), in a packed block.
    #[inline(always)]
    pub(super) fn rank(&self, offset: u32) -> usize {
        let at = offset as usize / 64 % WORDS;
        let below = self.mask.0[at] & !(u64::MAX << (offset % 64));
        usize::from(self.ranks[at]) + below.count_ones() as usize
    }

    #[inline(always)]
    pub(super) fn get(&self, offset: u32) -> Option<*mut u8> {
        self.mask.contains(offset).then(|| self.values.slot(self.slot(offset)))
    }

    /// Gives a slot to `offset` in a packed block, if it is above all others and there is room.
    #[inline(always)]
    pub(super) fn try_push(&mut self, offset: u32) -> Option<*mut u8> {
        let (at, slot) = (offset as usize / 64 % WORDS, self.len as usize);
        let later = self.ranks.get(at + 1).map_or(0, |&rank| slot - usize::from(rank));
        if later > 0 || self.mask.0[at] >> (offset % 64) != 0 || !self.values.has_slot(slot) {
            return None;
        }
        self.mask.insert(offset);
        self.shift_ranks(at, 1);
        self.len += 1;
        Some(self.values.slot(slot))
    }

    /// Gives slots to `count` absent offsets from `offset`, and returns the first.
    pub(super) fn insert_slots(&mut self, offset: u32, count: u32, growth: Growth) -> *mut u8 {
        let slot = self.slot(offset);
        if !self.spread {
            self.values.insert_slots(slot, count as usize, self.len as usize, growth);
        }
        self.flip(offset, count, 1);
        self.len += count;
        self.values.slot(slot)
    }

    /// Forgets the values of `count` present offsets from `offset`.
    pub(super) fn remove_slots(&mut self, offset: u32, count: u32, growth: Growth) {
        if !self.spread {
            self.values.remove_slots(self.slot(offset), count as usize, self.len as usize, growth);
        }
        self.flip(offset, count, -1);
        self.len -= count;
    }

    #[inline]
    fn flip(&mut self, offset: u32, count: u32, sign: i16) {
        for (at, bits) in spans(offset..offset + count) {
            debug_assert_eq!(self.mask.0[at] & bits, if sign > 0 { 0 } else { bits });
            self.mask.0[at] ^= bits;
            if !self.spread {
                self.shift_ranks(at, sign * bits.count_ones() as i16);
            }
        }
    }

    /// Adjusts the ranks after word `at` has gained `change` bits.
    #[inline(always)]
    fn shift_ranks(&mut self, at: usize, change: i16) {
        for (word, rank) in (0i16..).zip(&mut self.ranks) {
            *rank = rank.wrapping_add_signed(if word > at as i16 { change } else { 0 });
        }
    }

    /// Declares that the offsets with values are those of `other`, which has the same layout.
    pub(super) fn copy_mask(&mut self, other: &Dense) {
        (self.mask, self.len, self.ranks) = (other.mask, other.len, other.ranks);
        self.floor = other.floor;
    }

    /// Declares that exactly the offsets of `mask` have values.
    pub(super) fn set_mask(&mut self, mask: &Mask) {
        self.mask = *mask;
        self.len = 0;
        for (rank, word) in self.ranks.iter_mut().zip(mask.0) {
            *rank = self.len as u16;
            self.len += word.count_ones();
        }
    }
}
