//! A block that holds the thin pages of a region, and lists their indexes in 3 bytes each.

use std::alloc::Layout;
use std::ops::Range;

use super::buffer::{Growth, ValueBuffer};
use crate::Index;
use crate::mask::{Mask, PAGE, page_of};

/// Pages in a region. More of them give a thin pool longer blocks, and more to move on an insert.
pub(super) const REGION: usize = 16;

/// Values and their indexes, both packed and ascending.
#[derive(Debug)]
pub(super) struct Sparse {
    pub(super) values: ValueBuffer,
    pub(super) indexes: Vec<Index>,
    /// The first slot of each page of the region, and then the length.
    pub(super) starts: [u16; REGION + 1],
    /// The version of all of its pages, since an insert in one moves the values of others.
    pub(super) version: u64,
}

impl Sparse {
    pub(super) fn new(item: Layout, version: u64) -> Sparse {
        Sparse {
            values: ValueBuffer::new(item, 0),
            indexes: Vec::new(),
            starts: [0; REGION + 1],
            version,
        }
    }

    /// The slots of `page`.
    #[inline(always)]
    pub(super) fn slots(&self, page: usize) -> Range<usize> {
        self.starts[page % REGION].into()..self.starts[page % REGION + 1].into()
    }

    /// The slot that `index` has, or would get if it were inserted.
    #[inline(always)]
    pub(super) fn slot(&self, index: u32) -> usize {
        let slots = self.slots(page_of(index));
        slots.start + self.indexes[slots].partition_point(|listed| listed.get() < index)
    }

    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> Option<*mut u8> {
        let slot = self.slot(index);
        (self.indexes.get(slot)?.get() == index).then(|| self.values.slot(slot))
    }

    #[inline(always)]
    pub(super) fn mask(&self, page: usize) -> Mask {
        let mut mask = Mask::EMPTY;
        self.indexes[self.slots(page)].iter().for_each(|index| mask.insert(index.get() % PAGE));
        mask
    }

    /// Gives a slot to `index`, if it is above all others.
    #[inline(always)]
    pub(super) fn try_push(&mut self, index: u32, growth: Growth) -> Option<*mut u8> {
        let len = self.indexes.len();
        let new = Index::new(index).filter(|new| self.indexes.last() < Some(new))?;
        let address = self.values.insert_slots(len, 1, len, growth);
        self.indexes.push(new);
        self.adjust_starts(page_of(index), 1);
        Some(address)
    }

    /// Gives slots to `count` ascending indexes of one page, from `first`, that have no present
    /// index between them. Returns the first slot's address.
    pub(super) fn insert_slots(
        &mut self,
        first: u32,
        count: usize,
        all: impl Iterator<Item = u32>,
        growth: Growth,
    ) -> *mut u8 {
        let (slot, len) = (self.slot(first), self.indexes.len());
        let address = self.values.insert_slots(slot, count, len, growth);
        self.indexes.resize(len + count, Index::default());
        self.indexes.copy_within(slot..len, slot + count);
        self.indexes[slot..]
            .iter_mut()
            .zip(all)
            .for_each(|(listed, new)| *listed = Index::wrap(new));
        self.adjust_starts(page_of(first), count as i16);
        address
    }

    /// Forgets the values in `slots`, which belong to `page`.
    pub(super) fn remove_slots(&mut self, page: usize, slots: Range<usize>, growth: Growth) {
        self.values.remove_slots(slots.start, slots.len(), self.indexes.len(), growth);
        self.adjust_starts(page, -(slots.len() as i16));
        self.indexes.drain(slots);
    }

    /// Moves in the values in `slots` of `source`, under indexes that are higher by `by` and above
    /// all others here. The caller must then call `find_starts`.
    pub(super) fn append(&mut self, source: &Sparse, slots: Range<usize>, by: u32) {
        let len = self.indexes.len();
        self.values.resize(len + slots.len());
        source.values.copy(slots.start, &self.values, len, slots.len());
        self.indexes.reserve_exact(slots.len());
        self.indexes.extend(source.indexes[slots].iter().map(|old| Index::wrap(old.get() + by)));
    }

    /// Recomputes `starts` for a block that is that of `region`.
    pub(super) fn find_starts(&mut self, region: usize) {
        for (page, start) in (region * REGION..).zip(&mut self.starts) {
            *start = self.indexes.partition_point(|index| page_of(index.get()) < page) as u16;
        }
    }

    #[inline(always)]
    fn adjust_starts(&mut self, page: usize, change: i16) {
        for (at, end) in (0i16..).zip(&mut self.starts[1..]) {
            *end = end.wrapping_add_signed(if at >= (page % REGION) as i16 { change } else { 0 });
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.values.heap_bytes() + self.indexes.capacity() * size_of::<Index>()
    }
}
