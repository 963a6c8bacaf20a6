//! The untyped pool: a directory from page to block, and the choice between kinds of block.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use super::dense::Dense;
use super::slab::Slabs;
use super::sparse::{REGION, Sparse};
use super::values::Shape;
use crate::mask::{Mask, PAGE, WORDS, page_of, page_start};
use crate::page_set::PageSet;

/// A page with this many values splits off its sparse block. A mask then costs about as much as
/// the list did, and a sparse block never holds more than `REGION` times this.
const DENSE_AT: u32 = 32;
/// A page is spread once its empty slots cost at most this many bytes for each value, or once it
/// is half full. That much memory buys inserts that move nothing, and joins without ranks.
const SPREAD_WASTE: u64 = 24;

/// How a page keeps its values, from the thinnest to the fullest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Sparse,
    Packed,
    Spread,
}

#[derive(Debug)]
pub(super) struct Page {
    /// The block's values if every offset has one, or else null. It spares a look at the block.
    pub(super) full: *mut u8,
    pub(super) dense: Option<Box<Dense>>,
}

/// Values of one type, in index order. Consecutive indexes of a page are neighbours in memory.
///
/// It hands out raw addresses. They stay valid until the next call through `&mut`, and the owner
/// decides who may read or write them.
#[derive(Debug)]
pub struct RawPool {
    pub(super) shape: Shape,
    spread_at: u32,
    pub(super) len: u32,
    pub(super) pages: Vec<Page>,
    /// One for each region. It holds the pages that have no dense block.
    pub(super) regions: Vec<Sparse>,
    pub(super) slabs: Slabs,
    pub(super) occupied: PageSet,
    pub(super) dense: PageSet,
}

impl RawPool {
    /// An empty pool.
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
        }
    }

    /// The shape that it was made with.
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
        self.shape.drop.is_some()
    }

    /// The address of the value at `index`.
    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<*mut u8> {
        self.get_sized(index, self.shape.layout.size())
    }

    /// As [`get`](Self::get), for a caller that knows the size of a value at compile time.
    #[inline(always)]
    pub fn get_sized(&self, index: u32, size: usize) -> Option<*mut u8> {
        let offset = index % PAGE;
        let value = match self.pages.get(page_of(index)) {
            Some(page) if !page.full.is_null() => page.full.wrapping_add(offset as usize * size),
            Some(Page { dense: Some(dense), .. }) if dense.spread => {
                let slot = dense.values.slot(0).wrapping_add(offset as usize * size);
                dense.mask.contains(offset).then_some(slot)?
            }
            Some(Page { dense: Some(dense), .. }) => dense.get(offset)?,
            _ => self.get_sparse(index)?,
        };
        // SAFETY: it is the address of a slot. Saying so spares every caller a test.
        unsafe { std::hint::assert_unchecked(!value.is_null()) };
        Some(value)
    }

    fn get_sparse(&self, index: u32) -> Option<*mut u8> {
        self.regions.get(page_of(index) / REGION)?.get(index)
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

    /// Stores `value` at `index`, and returns the one that it replaces.
    ///
    /// # Safety
    /// The pool must have the shape of `T`, and `index` must be below the limit.
    #[inline(always)]
    pub unsafe fn insert<T>(&mut self, index: u32, value: T) -> Option<T> {
        // SAFETY: the slot is written below.
        let slot = if let Some(slot) = unsafe { self.claim::<T>(index) } {
            slot
        } else if let Some(old) = self.get(index) {
            // SAFETY: the slot holds a `T`, and `&mut self` excludes every other access.
            return Some(unsafe { old.cast::<T>().replace(value) });
        } else {
            // SAFETY: `index` is absent, and its slot is written below.
            unsafe { self.open(index, 1).cast() }
        };
        // SAFETY: the slot is empty and laid out for a `T`.
        unsafe { slot.write(value) };
        None
    }

    /// Makes `index` present and returns its slot, if that is an empty one of a spread page.
    ///
    /// # Safety
    /// The pool must have the shape of `T`, and the slot must be written straight away.
    #[inline(always)]
    pub unsafe fn claim<T>(&mut self, index: u32) -> Option<*mut T> {
        let Page { full, dense } = self.pages.get_mut(page_of(index))?;
        let offset = index % PAGE;
        let dense = dense.as_mut().filter(|dense| dense.spread && !dense.mask.contains(offset))?;
        let values = dense.values.slot(0);
        dense.mask.insert(offset);
        dense.len += 1;
        self.len += 1;
        if dense.len == PAGE {
            *full = values;
        }
        Some(values.cast::<T>().wrapping_add(offset as usize))
    }

    /// Takes the value at `index` out.
    ///
    /// # Safety
    /// The pool must have the shape of `T`.
    #[inline(always)]
    pub unsafe fn remove<T>(&mut self, index: u32) -> Option<T> {
        // SAFETY: the slot holds a `T`, which the pool forgets straight away.
        let value = unsafe { self.get_sized(index, size_of::<T>())?.cast::<T>().read() };
        if let Some(Page { full, dense: Some(dense) }) = self.pages.get_mut(page_of(index))
            && dense.spread
            && dense.len > self.spread_at / 2
        {
            dense.mask.0[index as usize / 64 % WORDS] ^= 1 << (index % 64);
            dense.len -= 1;
            self.len -= 1;
            *full = ptr::null_mut();
        } else {
            // SAFETY: `index` is present.
            unsafe { self.close(index, 1) };
        }
        Some(value)
    }

    /// Makes `count` indexes from `index` present, and returns the first of their adjacent slots.
    ///
    /// # Safety
    /// There must be at least one. They must be absent, below the limit and in one page. Each must
    /// be written or closed before the pool is used in any other way.
    pub unsafe fn open(&mut self, index: u32, count: u32) -> *mut u8 {
        let page = page_of(index);
        let (kind, len) = self.state(page);
        // Spawns fill page after page, and would take each through every kind of block.
        let follows =
            len == 0 && index % PAGE < 64 && page > 0 && self.state(page - 1).1 >= self.spread_at;
        let wanted = if follows { Kind::Spread } else { self.kind_for(len + count) };
        if wanted > kind {
            self.convert(page, wanted, len + count);
        }
        self.len += count;
        let address = match self.block_mut(page) {
            Some(dense) => dense.open(index % PAGE, count),
            None => self.region(page).open(index, count as usize, index..index + count),
        };
        self.note(page, len);
        address
    }

    /// Makes `count` indexes from `index` absent, without dropping anything.
    ///
    /// # Safety
    /// They must be present and in one page.
    pub unsafe fn close(&mut self, index: u32, count: u32) {
        let page = page_of(index);
        let (kind, len) = self.state(page);
        self.len -= count;
        match self.block_mut(page) {
            Some(dense) => dense.close(index % PAGE, count),
            None => {
                let sparse = self.region(page);
                let slot = sparse.slot(index);
                sparse.close(page, slot..slot + count as usize);
            }
        }
        self.note(page, len);
        // A page steps down only at half the size that took it up, so that it cannot thrash.
        let left = len - count;
        if self.kind_for(2 * left) < kind {
            self.convert(page, self.kind_for(left), left);
        }
    }

    pub(super) fn kind_for(&self, len: u32) -> Kind {
        match len {
            _ if len >= self.spread_at => Kind::Spread,
            DENSE_AT.. => Kind::Packed,
            _ => Kind::Sparse,
        }
    }

    /// The kind of `page`, and how many values it has.
    pub(super) fn state(&self, page: usize) -> (Kind, u32) {
        match self.block(page) {
            Some(dense) => (if dense.spread { Kind::Spread } else { Kind::Packed }, dense.len),
            None => {
                let sparse = self.regions.get(page / REGION);
                (Kind::Sparse, sparse.map_or(0, |sparse| sparse.slots(page).len() as u32))
            }
        }
    }

    /// Brings the directory up to date with a page that had `before` values.
    pub(super) fn note(&mut self, page: usize, before: u32) {
        let len = self.state(page).1;
        if (len == 0) != (before == 0) {
            self.occupied.set(page, len > 0);
        }
        if let Some(Page { full, dense }) = self.pages.get_mut(page) {
            let whole = dense.as_ref().filter(|_| len == PAGE);
            *full = whole.map_or(ptr::null_mut(), |dense| dense.values.slot(0));
        }
    }

    /// The sparse block of the region of `page`.
    pub(super) fn region(&mut self, page: usize) -> &mut Sparse {
        if page / REGION >= self.regions.len() {
            self.regions.resize_with(page / REGION + 1, || Sparse::new(self.shape.layout));
        }
        &mut self.regions[page / REGION]
    }

    /// Gives `page` a dense block or none, and returns the one that it had.
    pub(super) fn set_block(
        &mut self,
        page: usize,
        block: Option<Box<Dense>>,
    ) -> Option<Box<Dense>> {
        if page >= self.pages.len() {
            block.as_ref()?;
            self.pages.resize_with(page + 1, || Page { full: ptr::null_mut(), dense: None });
        }
        self.dense.set(page, block.is_some());
        std::mem::replace(&mut self.pages[page], Page { full: ptr::null_mut(), dense: block }).dense
    }

    /// Drops the values at these offsets of `page`.
    ///
    /// # Panics
    /// If a destructor does, once all of the values are gone.
    pub fn discard(&mut self, page: usize, offsets: &Mask) {
        let mut doomed = self.mask(page);
        doomed.intersect(offsets);
        if doomed.is_empty() {
            return;
        }
        let mut panic = None;
        if let Some(drop) = self.shape.drop {
            for offset in doomed.runs().flatten() {
                let value = self.get(page_start(page) + offset).expect("it is in the mask");
                // SAFETY: the value has the pool's shape, and is forgotten below.
                let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { drop(value) }));
                panic = panic.or(outcome.err());
            }
        }
        // From the top down, so that a packed block does not move what is about to go.
        let mut runs = [(0, 0); PAGE as usize / 2];
        let filled = runs.iter_mut().zip(doomed.runs());
        let count = filled.map(|(slot, run)| *slot = (run.start as u16, run.len() as u16)).count();
        for &(offset, len) in runs[..count].iter().rev() {
            // SAFETY: the run is part of the page's mask.
            unsafe { self.close(page_start(page) + u32::from(offset), len.into()) };
        }
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    /// Drops the value at `index`, if there is one.
    ///
    /// # Panics
    /// If its destructor does. The value is gone all the same.
    pub fn discard_one(&mut self, index: u32) {
        let Some(value) = self.get(index) else { return };
        // SAFETY: the value has the pool's shape, and is forgotten below.
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.shape.drop.map(|drop| unsafe { drop(value) })));
        // SAFETY: `index` is present.
        unsafe { self.close(index, 1) };
        if let Err(panic) = outcome {
            resume_unwind(panic);
        }
    }

    /// Drops every value and frees the memory.
    ///
    /// # Panics
    /// If a destructor does, once all of the values are gone.
    pub fn clear(&mut self) {
        *self = RawPool::new(self.shape);
    }

    /// Frees the memory and drops no value.
    pub fn forget(&mut self) {
        let shape = self.shape;
        self.shape.drop = None;
        *self = RawPool::new(shape);
    }

    /// Frees spare memory. Spread pages keep their empty slots.
    pub fn shrink_to_fit(&mut self) {
        self.renew_slabs();
        self.pages.truncate(self.dense.end());
        self.pages.shrink_to_fit();
        for dense in self.pages.iter_mut().filter_map(|page| page.dense.as_mut()) {
            dense.values.resize(if dense.spread { PAGE } else { dense.len } as usize);
        }
        let last = self.regions.iter().rposition(|sparse| !sparse.indexes.is_empty());
        self.regions.truncate(last.map_or(0, |last| last + 1));
        self.regions.shrink_to_fit();
        for sparse in &mut self.regions {
            match sparse.indexes.len() {
                0 => *sparse = Sparse::new(self.shape.layout),
                len => sparse.values.resize(len),
            }
            sparse.indexes.shrink_to_fit();
        }
        self.occupied.shrink_to_fit();
        self.dense.shrink_to_fit();
    }

    /// Bytes allocated, without what the values own.
    pub fn heap_bytes(&self) -> usize {
        let blocks = self.pages.iter().filter_map(|page| page.dense.as_ref());
        blocks.map(|dense| size_of::<Dense>() + dense.values.heap_bytes()).sum::<usize>()
            + self.regions.iter().map(Sparse::heap_bytes).sum::<usize>()
            + self.pages.capacity() * size_of::<Page>()
            + self.regions.capacity() * size_of::<Sparse>()
            + self.slabs.heap_bytes()
            + self.occupied.heap_bytes()
            + self.dense.heap_bytes()
    }

    /// How many pages are sparse, packed and spread.
    pub fn census(&self) -> [usize; 3] {
        let mut census = [0; 3];
        self.occupied.iter().for_each(|page| census[self.state(page).0 as usize] += 1);
        census
    }
}

impl Drop for RawPool {
    fn drop(&mut self) {
        let Some(drop) = self.shape.drop else { return };
        let mut panic = None;
        for (_, value) in self.entries() {
            // SAFETY: each value is visited once, and only its memory is touched afterwards.
            panic = panic.or(catch_unwind(AssertUnwindSafe(|| unsafe { drop(value) })).err());
        }
        if let Some(panic) = panic.filter(|_| !std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}
