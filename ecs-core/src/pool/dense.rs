//! A block that holds one page, with a mask in place of a list of indexes.

use super::raw::Density;
use super::values::Values;
use crate::mask::{Mask, WORDS, spans};

/// The values of one page, in one of two layouts.
///
/// *Spread*: every offset has a slot, so nothing moves on an insert. *Packed*: only the offsets in
/// `mask` have one, and a value's slot is its rank in the mask.
#[derive(Debug)]
#[repr(C)] // What an insert or a lookup reads first shares one cache line.
pub(super) struct Dense {
    pub(super) values: Values,
    pub(super) len: u32,
    pub(super) spread: bool,
    pub(super) version: u64,
    pub(super) mask: Mask,
    /// Set bits before each word of `mask`. Kept only when packed.
    ranks: [u16; WORDS],
}

impl Dense {
    pub(super) fn new(values: Values, spread: bool) -> Box<Dense> {
        Box::new(Dense { values, len: 0, spread, version: 0, mask: Mask::EMPTY, ranks: [0; WORDS] })
    }

    pub(super) fn density(&self) -> Density {
        if self.spread { Density::Spread } else { Density::Packed }
    }

    /// The memory of an emptied block, if it is spread.
    pub(super) fn into_spread(self: Box<Dense>) -> Option<Values> {
        self.spread.then_some(self.values)
    }

    /// The slot that `offset` has or would get.
    #[inline(always)]
    pub(super) fn slot(&self, offset: u32) -> usize {
        if self.spread {
            return offset as usize;
        }
        let at = offset as usize / 64 % WORDS;
        let below = self.mask.0[at] & !(u64::MAX << (offset % 64));
        usize::from(self.ranks[at]) + below.count_ones() as usize
    }

    #[inline(always)]
    pub(super) fn get(&self, offset: u32) -> Option<*mut u8> {
        self.mask.contains(offset).then(|| self.values.slot(self.slot(offset)))
    }

    /// Gives slots to `count` absent offsets from `offset`, and returns the first.
    pub(super) fn insert_slots(&mut self, offset: u32, count: u32) -> *mut u8 {
        let slot = self.slot(offset);
        if !self.spread {
            self.values.insert_slots(slot, count as usize, self.len as usize);
        }
        self.flip(offset, count, 1);
        self.len += count;
        self.values.slot(slot)
    }

    /// Forgets the values of `count` present offsets from `offset`.
    pub(super) fn remove_slots(&mut self, offset: u32, count: u32) {
        if !self.spread {
            self.values.remove_slots(self.slot(offset), count as usize, self.len as usize);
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
                let change = sign * bits.count_ones() as i16;
                for (word, rank) in self.ranks.iter_mut().enumerate() {
                    *rank = rank.wrapping_add_signed(if word > at { change } else { 0 });
                }
            }
        }
    }

    /// Declares that the offsets with values are those of `other`, which has the same layout.
    pub(super) fn copy_mask(&mut self, other: &Dense) {
        (self.mask, self.len, self.ranks) = (other.mask, other.len, other.ranks);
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
