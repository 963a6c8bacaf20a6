//! Making indexes absent without dropping their values. At worst that leaks, so it is safe.

use std::ops::Range;

use super::directory::DENSE_AT;
use super::raw::RawPool;
use crate::mask::{Mask, PAGE, WORDS, page_of, page_start};

impl RawPool {
    /// Frees the memory and drops no value.
    pub fn forget(&mut self) {
        if !self.pages.is_empty() || !self.regions.is_empty() {
            self.version += 1;
            self.version_beyond = self.version;
        }
        (self.pages, self.regions, self.slabs) = Default::default();
        (self.len, self.occupied, self.dense, self.loose) = Default::default();
    }

    /// Removes the values at these offsets of `page` without dropping them.
    pub fn forget_in(&mut self, page: usize, offsets: &Mask) {
        if !self.occupied.contains(page) {
            return;
        }
        let (mut removed, origin) = (self.mask(page), page_start(page));
        removed.intersect(offsets);
        if removed.is_empty() {
            return;
        }
        // From the top down, so that a packed block does not move values that are about to be
        // removed.
        let (mut runs, mut count) = ([(0, 0); PAGE as usize / 2], 0);
        for run in removed.runs() {
            runs[count] = (run.start as u16, run.end as u16);
            count += 1;
        }
        for &(start, end) in runs[..count].iter().rev() {
            self.forget_run(origin + u32::from(start)..origin + u32::from(end));
        }
    }

    /// Makes the indexes of `run` absent, without dropping anything.
    ///
    /// # Panics
    /// Unless the run is not empty, lies in one page, and has every value. Nothing changes.
    pub fn remove_slots(&mut self, run: Range<u32>) {
        let page = page_of(run.start);
        assert!(!run.is_empty() && page_of(run.end - 1) == page);
        let offsets = Mask::of(run.start % PAGE..run.end - page_start(page));
        assert!(self.covers(page, &offsets) == Some(true), "an index has no value");
        self.forget_run(run);
    }

    /// As [`remove_slots`](Self::remove_slots), for a run that is known to meet its conditions.
    fn forget_run(&mut self, run: Range<u32>) {
        let (index, count, page) = (run.start, run.len() as u32, page_of(run.start));
        let (density, len) = self.density_and_len(page);
        let growth = self.growth();
        self.len -= count;
        match self.block_mut(page) {
            Some(dense) => dense.remove_slots(index % PAGE, count, growth),
            None => {
                let sparse = self.region(page);
                let slot = sparse.slot(index);
                sparse.remove_slots(page, slot..slot + count as usize, growth);
            }
        }
        self.record_change(page, len);
        // A page changes to a thinner block only at half the size at which it left one, so that it
        // cannot thrash.
        let left = len - count;
        if self.density_for(2 * left) < density {
            self.convert(page, self.density_for(left), left);
        }
    }

    /// Makes `index` absent, and does not drop its value.
    pub fn forget_at(&mut self, index: u32) {
        if self.get(index).is_some() {
            self.forget_one(index);
        }
    }

    /// Makes `index`, which is present, absent.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(super) fn forget_one(&mut self, index: u32) {
        if let Some(entry) = self.pages.get_mut(page_of(index))
            && let Some(dense) = entry.dense.as_deref_mut()
            && dense.spread
            && dense.len > dense.floor.into()
        {
            dense.mask.0[index as usize / 64 % WORDS] ^= 1 << (index % 64);
            dense.len -= 1;
            dense.version += 1;
            self.len -= 1;
            self.version += 1;
            entry.lose(index);
        } else {
            self.forget_thinning(index);
        }
    }

    /// As `forget_one`, where the page is not spread, or may become empty or too thin for its
    /// block.
    #[inline(never)]
    fn forget_thinning(&mut self, index: u32) {
        let (page, growth) = (page_of(index), self.growth());
        if !self.is_trimmed || self.block(page).is_none() {
            return self.forget_run(index..index + 1);
        }
        let least_spread = self.spread_at / 2;
        let dense = self.pages[page].dense.as_deref_mut().expect("it has a block");
        let before = dense.len;
        dense.remove_slots(index % PAGE, 1, growth);
        let is_loose = dense.len < if dense.spread { least_spread } else { DENSE_AT / 2 };
        dense.floor = if is_loose { 1 } else { least_spread as u16 };
        self.len -= 1;
        self.loose.set(page, is_loose);
        self.record_change(page, before);
    }
}
