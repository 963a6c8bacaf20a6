//! Moving whole pages of values: to another kind of block, or to new indexes.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::buffer::{Growth, ValueBuffer};
use super::dense::Dense;
use super::directory::Density;
use super::raw::RawPool;
use super::sparse::REGION;
use crate::cpu::dispatch;
use crate::mask::{Mask, WORDS, page_start, spans};
use crate::shift::Window;
use crate::step::CompactionStep;

/// Values that are being moved between blocks: packed, ascending, and not aligned.
#[derive(Default)]
struct Staging {
    bytes: Vec<MaybeUninit<u8>>,
    /// The pages that they go to, ascending, and the offsets there.
    pages: Vec<(usize, Mask)>,
}

impl Staging {
    /// Records the new indexes of the values that were staged last.
    #[inline(always)]
    fn assign(&mut self, indexes: Range<u32>) {
        for (at, bits) in spans(indexes) {
            match self.pages.last_mut() {
                Some((page, mask)) if *page == at / WORDS => mask.0[at % WORDS] |= bits,
                _ => self.pages.push_mut((at / WORDS, Mask::EMPTY)).1.0[at % WORDS] = bits,
            }
        }
    }
}

impl RawPool {
    /// Copies the values of `offsets`, which are present in `page`, to the end of `staging`.
    #[inline(always)]
    fn stage(&self, page: usize, offsets: &Range<u32>, staging: &mut Staging) {
        let (values, slot) = match self.block(page) {
            Some(dense) => (&dense.values, dense.slot(offsets.start)),
            None => {
                let sparse = &self.regions[page / REGION];
                (&sparse.values, sparse.slot(page_start(page) + offsets.start))
            }
        };
        values.read(slot, offsets.len(), &mut staging.bytes);
    }

    /// Forgets the values of `page`, and returns its dense block, emptied.
    pub(super) fn vacate(&mut self, page: usize) -> Option<Box<Dense>> {
        let len = self.density_and_len(page).1;
        let mut block = self.set_block(page, None);
        match &mut block {
            Some(dense) => (dense.mask, dense.len) = (Mask::EMPTY, 0),
            None if len > 0 => {
                let (growth, sparse) = (self.growth(), self.region(page));
                sparse.remove_slots(page, sparse.slots(page), growth);
            }
            None => {}
        }
        self.len -= len;
        self.record_change(page, len);
        block
    }

    /// Gives an empty `page` the offsets of `mask`, and moves their values out of the front of
    /// `bytes`. `block` is the page's new dense block, with room for them, or `None` for the sparse
    /// one.
    fn fill(
        &mut self,
        page: usize,
        mask: &Mask,
        block: Option<Box<Dense>>,
        bytes: &mut &[MaybeUninit<u8>],
    ) {
        let (len, origin) = (mask.count(), page_start(page));
        if let Some(mut dense) = block {
            dense.set_mask(mask);
            if dense.spread {
                mask.runs()
                    .for_each(|run| dense.values.write(run.start as usize, run.len(), bytes));
            } else {
                dense.values.write(0, len as usize, bytes);
            }
            self.set_block(page, Some(dense));
        } else if len > 0 {
            let sparse = self.region(page);
            let indexes = mask.runs().flatten().map(|at| origin + at);
            sparse.insert_slots(origin, len as usize, indexes, Growth::Tight);
            sparse.values.write(sparse.slots(page).start, len as usize, bytes);
        }
        self.len += len;
        self.record_change(page, 0);
    }

    /// An empty block of `density` with room for `len` values. `spare` holds the memory of spread
    /// blocks, to reuse.
    pub(super) fn new_block(
        &mut self,
        density: Density,
        len: u32,
        spare: &mut Vec<ValueBuffer>,
    ) -> Option<Box<Dense>> {
        let item = self.shape.layout;
        let values = match density {
            Density::Sparse => return None,
            Density::Packed => ValueBuffer::new(item, len as usize),
            Density::Spread => spare.pop().unwrap_or_else(|| self.slabs.take(item, self.len)),
        };
        Some(Dense::new(values, density == Density::Spread, (self.spread_at / 2) as u16))
    }

    /// Moves `page` to a block of `density` with room for `capacity` values.
    pub(super) fn convert(&mut self, page: usize, density: Density, capacity: u32) {
        let block = self.new_block(density, capacity, &mut Vec::new());
        if !self.occupied.contains(page) {
            if let Some(old) = self.set_block(page, block) {
                self.slabs.recycle(old.values);
            }
            return self.record_change(page, 0);
        }
        let (mask, mut staging) = (self.mask(page), Staging::default());
        mask.runs().for_each(|run| self.stage(page, &run, &mut staging));
        if let Some(old) = self.vacate(page) {
            self.slabs.recycle(old.values);
        }
        self.fill(page, &mask, block, &mut &staging.bytes[..]);
    }

    /// Renumbers the values that `step` moves. Values at indexes that the step drops are forgotten,
    /// so discard them first if they have a destructor. No value may be in the step's gap.
    pub fn rearrange(&mut self, step: &CompactionStep) {
        let sources = step.source_pages();
        if self.occupied.next(sources.start).is_none_or(|page| page >= sources.end) {
            return;
        }
        let count: u32 = step.pages().map(|page| self.density_and_len(page).1).sum();
        if self.density_for(count / sources.len() as u32) == Density::Spread {
            return self.slide(step);
        }
        let (mut staging, mut spare) = (Staging::default(), Vec::new());
        staging.bytes.reserve_exact(count as usize * self.shape.layout.size());
        for page in step.pages() {
            if self.occupied.contains(page) || self.block(page).is_some() {
                dispatch(
                    &*self,
                    &mut staging,
                    #[inline(always)]
                    |pool, staging| {
                        pool.stage_survivors(page, step, staging);
                    },
                );
                spare.extend(self.vacate(page).and_then(Dense::into_spread));
            }
        }
        self.unstage(&staging, spare);
    }

    /// Rebuilds the pages of `window`, which hold `count` values.
    pub(super) fn rebuild_window(&mut self, window: &Window, count: u32) {
        let (mut staging, mut spare) = (Staging::default(), Vec::new());
        staging.bytes.reserve_exact(count as usize * self.shape.layout.size());
        staging.pages = window.renumber(|page| self.mask(page));
        staging.pages.retain(|(_, mask)| !mask.is_empty());
        for &page in window.pages() {
            if self.occupied.contains(page) || self.block(page).is_some() {
                let mut kept = self.mask(page);
                kept.intersect(&window.survivors(page));
                kept.runs().for_each(|run| self.stage(page, &run, &mut staging));
                spare.extend(self.vacate(page).and_then(Dense::into_spread));
            }
        }
        self.unstage(&staging, spare);
    }

    /// Moves staged values to their pages, which are empty. `spare` is as for `new_block`.
    fn unstage(&mut self, staging: &Staging, mut spare: Vec<ValueBuffer>) {
        spare.reverse();
        let mut bytes = &staging.bytes[..];
        for (page, mask) in &staging.pages {
            let len = mask.count();
            let block = self.new_block(self.density_for(len), len, &mut spare);
            self.fill(*page, mask, block, &mut bytes);
        }
        spare.into_iter().for_each(|values| self.slabs.recycle(values));
    }

    #[inline(always)]
    fn stage_survivors(&self, page: usize, step: &CompactionStep, staging: &mut Staging) {
        let present = self.mask(page);
        for mut part in step.survivors(page) {
            part.intersect(&present);
            for run in part.runs() {
                let to = step.renumber(page_start(page) + run.start).expect("it survives");
                self.stage(page, &run, staging);
                staging.assign(to..to + run.len() as u32);
            }
        }
    }
}
