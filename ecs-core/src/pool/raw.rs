//! The untyped pool, and the methods that hand out its slots or drop its values.
#![allow(unsafe_code)]

use std::ops::Range;

use super::buffer::{Growth, Shape};
use super::dense::Dense;
use super::page::PageEntry;
use super::slab::Slabs;
use super::sparse::{REGION, Sparse};
use crate::Index;
use crate::mask::{Mask, PAGE, WORDS, page_of, page_start, spans};
use crate::page_set::PageSet;
use crate::panics::Panics;

/// A page with this many values moves from the sparse block to a dense one. A mask then costs about
/// as much as the list did, and a sparse block never holds more than `REGION` times this.
pub(super) const DENSE_AT: u32 = 32;
/// A page is spread once its empty slots cost at most this many bytes for each value, or once it
/// is half full. That much memory buys inserts that move nothing, and joins without ranks.
const SPREAD_WASTE: u64 = 24;

/// How a page keeps its values, from the thinnest to the fullest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Density {
    Sparse,
    Packed,
    Spread,
}

/// Values of one type, in index order. Consecutive indexes of a page are neighbours in memory.
///
/// The pool hands out raw addresses. They stay valid until the next call through `&mut`, and the
/// owner decides who may read or write them. The owner of values that are not `Send` must not send
/// the pool.
#[derive(Debug)]
pub struct RawPool {
    pub(super) shape: Shape,
    pub(super) spread_at: u32,
    pub(super) len: u32,
    pub(super) pages: Vec<PageEntry>,
    /// A sparse block for each region, which holds the pages that have no dense block.
    pub(super) regions: Vec<Sparse>,
    pub(super) slabs: Slabs,
    pub(super) occupied: PageSet,
    pub(super) dense: PageSet,
    /// Whether the owner calls `trim` regularly. Only then may a page keep a block that has become
    /// too large for it.
    pub(super) is_trimmed: bool,
    /// The pages that single removals may have left too thin for their blocks. Removed values often
    /// come back, so the block stays until `trim` finds that it rarely changes.
    pub(super) loose: PageSet,
    /// Counts the changes. No block's version is higher, so a new block can start from it.
    pub(super) version: u64,
    /// The version of the pages that have neither a dense block nor a region.
    version_beyond: u64,
}

// SAFETY: whoever puts values in a pool promises to keep it on threads where they may be dropped.
unsafe impl Send for RawPool {}
// SAFETY: a shared pool gives out addresses, and never touches a value itself.
unsafe impl Sync for RawPool {}

impl RawPool {
    /// An empty pool.
    #[inline]
    pub fn new(shape: Shape) -> RawPool {
        let size = shape.layout.size() as u64;
        let spread_at = (u64::from(PAGE) * size / (size + SPREAD_WASTE)) as u32;
        RawPool {
            shape,
            spread_at: spread_at.clamp(DENSE_AT, PAGE / 2),
            len: 0,
            pages: Vec::new(),
            regions: Vec::new(),
            slabs: Slabs::default(),
            occupied: PageSet::default(),
            dense: PageSet::default(),
            is_trimmed: false,
            loose: PageSet::default(),
            version: 0,
            version_beyond: 0,
        }
    }

    /// An empty pool whose owner calls [`trim`](Self::trim) regularly. Single removals leave it to
    /// that call to move the remaining values to smaller blocks.
    #[inline]
    pub fn trimmed(shape: Shape) -> RawPool {
        let mut pool = RawPool::new(shape);
        pool.is_trimmed = true;
        pool
    }

    /// The layout and the destructor of the values.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// How many values it holds.
    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// Whether it holds no value.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether its values have a destructor.
    pub fn needs_drop(&self) -> bool {
        self.shape.needs_drop()
    }

    /// A number that rises whenever the version of a page does.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version
    }

    /// A number that rises whenever `page` gains or loses a value, or one of its values moves.
    #[inline]
    pub fn page_version(&self, page: usize) -> u64 {
        match (self.block(page), self.regions.get(page / REGION)) {
            (Some(dense), _) => dense.version,
            (None, Some(sparse)) => sparse.version,
            (None, None) => self.version_beyond,
        }
    }

    /// The address of the value at `index`.
    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<*mut u8> {
        // SAFETY: this is the size of the pool's values.
        unsafe { self.get_sized(index, self.shape.layout.size()) }
    }

    /// As [`get`](Self::get), for a caller that knows the size of a value at compile time.
    ///
    /// # Safety
    /// `size` must be that of the pool's shape.
    #[inline(always)]
    pub unsafe fn get_sized(&self, index: u32, size: usize) -> Option<*mut u8> {
        let (entry, offset) = (self.pages.get(page_of(index)), index % PAGE);
        let value = match entry.and_then(|entry| entry.shortcut(index, size)) {
            Some(value) => value,
            None => match entry.and_then(|entry| entry.dense.as_deref()) {
                Some(dense) if dense.spread => {
                    let slot = dense.values.slot(0).wrapping_add(offset as usize * size);
                    dense.mask.contains(offset).then_some(slot)?
                }
                _ => self.get_thin(index)?,
            },
        };
        // SAFETY: the address of a slot is never null. Saying so saves every caller a test.
        unsafe { std::hint::assert_unchecked(!value.is_null()) };
        Some(value)
    }

    /// As `get`, in a page that is not spread.
    fn get_thin(&self, index: u32) -> Option<*mut u8> {
        match self.block(page_of(index)) {
            Some(dense) => dense.get(index % PAGE),
            None => self.regions.get(page_of(index) / REGION)?.get(index),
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

    /// Makes the indexes of `run` present, and returns the first of their adjacent slots.
    ///
    /// # Panics
    /// Unless the run is not empty, lies in one page and below the limit, and has no value yet.
    /// Nothing changes.
    ///
    /// # Safety
    /// Each slot must be written or removed before the pool is used in any other way.
    pub unsafe fn insert_slots(&mut self, run: Range<u32>) -> *mut u8 {
        let (index, count, page) = (run.start, run.len() as u32, page_of(run.start));
        assert!(count > 0 && run.end <= Index::LIMIT && page_of(run.end - 1) == page);
        assert!(self.lacks(&run), "an index has a value already");
        let (density, len) = self.density_and_len(page);
        // Spawns fill page after page, so start such a page spread instead of taking it through
        // every kind of block. Clusters fill many pages at once, which shows only in the density of
        // the whole pool.
        let is_filling = || {
            self.density_and_len(page - 1).1 >= self.spread_at
                || page == self.pages.len() && self.len >= page_start(page) / 2
        };
        let is_filling_page = len == 0 && index % PAGE < 64 && page > 0 && is_filling();
        let mut wanted =
            if is_filling_page { Density::Spread } else { self.density_for(len + count) };
        // A mask for the first page costs no more than the region that a sparse block would need.
        if page == 0 && self.regions.is_empty() {
            wanted = wanted.max(Density::Packed);
        }
        if wanted > density {
            self.convert(page, wanted, len + count);
        }
        let growth = self.growth();
        let address = match self.block_mut(page) {
            Some(dense) => dense.insert_slots(index % PAGE, count, growth),
            None => self.region(page).insert_slots(index, count as usize, run, growth),
        };
        self.len += count;
        self.record_change(page, len);
        address
    }

    /// Whether no index of `run`, which lies in one page, is present.
    fn lacks(&self, run: &Range<u32>) -> bool {
        let page = page_of(run.start);
        if let Some(dense) = self.block(page) {
            return spans(run.clone()).all(|(at, bits)| dense.mask.0[at % WORDS] & bits == 0);
        }
        let sparse = self.regions.get(page / REGION);
        let next = sparse.and_then(|sparse| sparse.indexes.get(sparse.slot(run.start)));
        next.is_none_or(|next| next.get() >= run.end)
    }

    /// Makes the indexes of `run` absent, without dropping anything.
    ///
    /// # Safety
    /// They must be present and in one page.
    pub unsafe fn remove_slots(&mut self, run: Range<u32>) {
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

    /// Drops the values at these offsets of `page`.
    pub fn discard(&mut self, page: usize, offsets: &Mask, panics: &mut Panics) {
        if self.needs_drop() && self.occupied.contains(page) {
            let (mut removed, origin) = (self.mask(page), page_start(page));
            removed.intersect(offsets);
            for value in removed.runs().flatten().filter_map(|offset| self.get(origin + offset)) {
                // SAFETY: the slot holds a value, which is forgotten below.
                unsafe { self.destroy(value, panics) };
            }
        }
        self.forget_in(page, offsets);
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
            // SAFETY: the run is part of the page's mask.
            unsafe { self.remove_slots(origin + u32::from(start)..origin + u32::from(end)) };
        }
    }

    /// Drops the value at `index`, if there is one.
    #[inline]
    pub fn discard_one(&mut self, index: u32, panics: &mut Panics) {
        if let Some(value) = self.get(index) {
            // SAFETY: the slot holds a value, which is forgotten next.
            unsafe { self.destroy(value, panics) };
            self.forget_one(index);
        }
    }

    /// Drops every value and frees the memory.
    pub fn clear(&mut self, panics: &mut Panics) {
        if self.needs_drop() {
            // SAFETY: each value is visited once, and forgotten below.
            self.entries().for_each(|(_, value)| unsafe { self.destroy(value, panics) });
        }
        self.forget();
    }

    /// Runs the destructor of a value, and never unwinds.
    ///
    /// # Safety
    /// `value` must be a value of this pool. The caller must have borrowed the pool exclusively,
    /// and must forget the value afterwards.
    #[inline]
    unsafe fn destroy(&self, value: *mut u8, panics: &mut Panics) {
        if let Some(drop) = self.shape.drop {
            // SAFETY: `drop` is the destructor of the pool's type, and by the contract the value is
            // not used again.
            panics.run(|| unsafe { drop(value) });
        }
    }

    /// Frees the memory and drops no value.
    pub fn forget(&mut self) {
        if !self.pages.is_empty() || !self.regions.is_empty() {
            self.version += 1;
            self.version_beyond = self.version;
        }
        (self.pages, self.regions, self.slabs) = Default::default();
        (self.len, self.occupied, self.dense, self.loose) = Default::default();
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

impl Drop for RawPool {
    fn drop(&mut self) {
        if self.needs_drop() {
            let mut panics = Panics::default();
            self.clear(&mut panics);
            panics.resume_unless_unwinding();
        }
    }
}
