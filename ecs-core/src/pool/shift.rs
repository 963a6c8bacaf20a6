//! Applying a [`Shift`] to a pool.

use super::directory::Density;
use super::page::PageEntry;
use super::raw::RawPool;
use super::sparse::{REGION, Sparse};
use crate::Index;
use crate::mask::{PAGE, page_of, page_start};
use crate::shift::{NewPages, Shift, Window};

impl RawPool {
    /// Renumbers the values that `shift` moves, and forgets those at indexes that it drops.
    ///
    /// # Panics
    /// If new pages would push a value into the last page or past it. Nothing changes.
    pub fn shift(&mut self, shift: &Shift) {
        if !self.is_empty() {
            self.insert_pages(&shift.new_pages);
            shift.windows.iter().for_each(|window| self.repack(window));
        }
    }

    fn repack(&mut self, window: &Window) {
        let lens = window.pages().iter().map(|&page| self.density_and_len(page).1);
        let (count, pages) = lens.fold((0, 0), |all, len| (all.0 + len, all.1 + len.min(1)));
        match count.checked_div(pages).map(|len| self.density_for(len)) {
            None => {}
            Some(Density::Spread) => self.slide_window(window),
            Some(_) => self.rebuild_window(window, count),
        }
    }

    /// Moves the dense blocks by their pointers, and copies the values of sparse ones.
    fn insert_pages(&mut self, new: &NewPages) {
        let known = self.pages.len().max(self.regions.len() * REGION);
        let Some(first) = new.first_below(known) else { return };
        let end = self.occupied.end();
        assert!(end <= first || new.page(end - 1) < page_of(Index::LIMIT));
        self.version += 1;
        self.version_beyond = self.version;

        let len = self.pages.len();
        if first < len {
            self.pages.resize_with(new.page(len - 1) + 1, || PageEntry::new(None));
        }
        for (pages, by) in new.runs(len) {
            for page in pages.rev() {
                let mut entry = std::mem::replace(&mut self.pages[page], PageEntry::new(None));
                if let Some(dense) = entry.dense.as_deref_mut() {
                    dense.version = self.version;
                    self.slabs.assign(&dense.values, page + by);
                    entry.move_up(page_start(by));
                    self.pages[page + by] = entry;
                }
            }
        }
        for set in [&mut self.occupied, &mut self.dense, &mut self.loose] {
            set.insert_pages(new);
        }

        let first_region = (first / REGION).min(self.regions.len());
        for old in self.regions.split_off(first_region) {
            self.append_sparse(&old, new);
        }
        for (region, sparse) in self.regions.iter_mut().enumerate().skip(first_region) {
            sparse.find_starts(region);
        }
    }

    /// Moves the values of `old` to the ends of the regions of their new pages.
    fn append_sparse(&mut self, old: &Sparse, new: &NewPages) {
        let mut start = 0;
        while let Some(first) = old.indexes.get(start).map(|index| index.get()) {
            let to = new.index(first);
            let goes_along = |index: &Index| {
                let moved = index.get() + (to - first);
                moved / (REGION as u32 * PAGE) == to / (REGION as u32 * PAGE)
                    && new.index(index.get()) == moved
            };
            let end = start + old.indexes[start..].partition_point(goes_along);
            self.region(page_of(to)).append(old, start..end, to - first);
            start = end;
        }
    }
}
