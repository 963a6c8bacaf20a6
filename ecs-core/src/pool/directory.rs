//! A pool's directory from page to block, and the choice between kinds of block.

use std::ops::Range;

use super::buffer::Growth;
use super::dense::Dense;
use super::page::PageEntry;
use super::raw::RawPool;
use super::sparse::{REGION, Sparse};
use crate::mask::{Mask, PAGE, WORDS, page_of, spans};

/// A page with this many values moves from the sparse block to a dense one. A mask then costs about
/// as much as the list did, and a sparse block never holds more than `REGION` times this.
pub(super) const DENSE_AT: u32 = 32;

/// How a page keeps its values, from the thinnest to the fullest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Density {
    Sparse,
    Packed,
    Spread,
}

impl RawPool {
    /// A number that rises whenever `page` gains or loses a value, or one of its values moves.
    #[inline]
    pub fn page_version(&self, page: usize) -> u64 {
        match (self.block(page), self.regions.get(page / REGION)) {
            (Some(dense), _) => dense.version,
            (None, Some(sparse)) => sparse.version,
            (None, None) => self.version_beyond,
        }
    }

    /// How the packed and sparse blocks grow and shrink.
    #[inline]
    pub(super) fn growth(&self) -> Growth {
        if self.len < PAGE { Growth::Quick } else { Growth::Tight }
    }

    #[inline(always)]
    pub(super) fn block(&self, page: usize) -> Option<&Dense> {
        self.pages.get(page)?.dense.as_deref()
    }

    #[inline(always)]
    pub(super) fn block_mut(&mut self, page: usize) -> Option<&mut Dense> {
        self.pages.get_mut(page)?.dense.as_deref_mut()
    }

    /// The offsets of `page` that have a value.
    #[inline(always)]
    pub fn mask(&self, page: usize) -> Mask {
        match self.block(page) {
            Some(dense) => dense.mask,
            None => self.regions.get(page / REGION).map_or(Mask::EMPTY, |sparse| sparse.mask(page)),
        }
    }

    /// Whether no index of `run`, which lies in one page, is present.
    pub(super) fn lacks(&self, run: &Range<u32>) -> bool {
        let page = page_of(run.start);
        if let Some(dense) = self.block(page) {
            return spans(run.clone()).all(|(at, bits)| dense.mask.0[at % WORDS] & bits == 0);
        }
        let sparse = self.regions.get(page / REGION);
        let next = sparse.and_then(|sparse| sparse.indexes.get(sparse.slot(run.start)));
        next.is_none_or(|next| next.get() >= run.end)
    }

    pub(super) fn density_for(&self, len: u32) -> Density {
        match len {
            _ if len >= self.spread_at => Density::Spread,
            DENSE_AT.. => Density::Packed,
            _ => Density::Sparse,
        }
    }

    /// The density of `page`, and how many values it has.
    pub(super) fn density_and_len(&self, page: usize) -> (Density, u32) {
        match self.block(page) {
            Some(dense) => (dense.density(), dense.len),
            None => {
                let sparse = self.regions.get(page / REGION);
                (Density::Sparse, sparse.map_or(0, |sparse| sparse.slots(page).len() as u32))
            }
        }
    }

    /// Brings the directory and the versions up to date with a page that had `before` values.
    pub(super) fn record_change(&mut self, page: usize, before: u32) {
        self.version += 1;
        let version = self.version;
        match self.block_mut(page) {
            Some(dense) => dense.version = version,
            None => self.region(page).version = version,
        }
        let len = self.density_and_len(page).1;
        if (len == 0) != (before == 0) {
            self.occupied.set(page, len > 0);
        }
        if let Some(entry) = self.pages.get_mut(page) {
            entry.renew(page);
        }
    }

    /// The sparse block of the region of `page`.
    pub(super) fn region(&mut self, page: usize) -> &mut Sparse {
        if page / REGION >= self.regions.len() {
            let (item, version) = (self.shape.layout, self.version_beyond);
            self.regions.resize_with(page / REGION + 1, || Sparse::new(item, version));
        }
        &mut self.regions[page / REGION]
    }

    /// Keeps the first `len` regions. The others must be empty.
    pub(super) fn truncate_regions(&mut self, len: usize) {
        if len < self.regions.len() {
            self.regions.truncate(len);
            self.version += 1;
            self.version_beyond = self.version;
        }
    }

    /// Sets or removes the dense block of `page`, and returns the old one. The caller must then
    /// call `record_change`.
    pub(super) fn set_block(
        &mut self,
        page: usize,
        block: Option<Box<Dense>>,
    ) -> Option<Box<Dense>> {
        if page >= self.pages.len() {
            block.as_ref()?;
            self.pages.resize_with(page + 1, || PageEntry::new(None));
        }
        self.dense.set(page, block.is_some());
        self.loose.set(page, block.as_ref().is_some_and(|dense| dense.floor == 1));
        if let Some(dense) = &block {
            self.slabs.assign(&dense.values, page);
        }
        std::mem::replace(&mut self.pages[page], PageEntry::new(block)).dense
    }

    /// Checks that the directory and the counts agree with the blocks. O(pages).
    ///
    /// # Panics
    /// If they do not.
    pub fn check(&self) {
        let mut total = 0;
        for page in 0..self.pages.len().max(self.regions.len() * REGION) {
            let len = self.mask(page).count();
            assert_eq!(self.density_and_len(page).1, len);
            assert_eq!(self.occupied.contains(page), len > 0);
            assert_eq!(self.is_full(page), len == PAGE);
            assert_eq!(self.dense.contains(page), self.block(page).is_some());
            assert!(self.page_version(page) <= self.version);
            assert!(!self.loose.contains(page) || self.block(page).is_some());
            self.pages.get(page).inspect(|entry| entry.check(page, self.shape.layout.size()));
            total += len;
        }
        assert_eq!(self.len, total);
        for sparse in &self.regions {
            assert!(sparse.indexes.is_sorted_by(|a, b| a < b));
            assert!(sparse.indexes.iter().all(|index| self.block(page_of(index.get())).is_none()));
        }
        let blocks = self.dense.iter().filter_map(|page| Some((page, &self.block(page)?.values)));
        self.slabs.check(blocks);
    }
}
