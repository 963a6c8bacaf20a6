//! The untyped pool, and the methods that hand out its slots or drop its values.
#![allow(unsafe_code)]

use std::ops::Range;

use super::buffer::ValueLayout;
use super::directory::{DENSE_AT, Density};
use super::page::PageEntry;
use super::slab::Slabs;
use super::sparse::{REGION, Sparse};
use crate::Index;
use crate::mask::{Mask, PAGE, page_of, page_start};
use crate::page_set::PageSet;
use crate::panics::Panics;

/// A page is spread once its empty slots cost at most this many bytes for each value, or once it
/// is half full. That much memory buys inserts that move nothing, and joins without ranks.
const SPREAD_WASTE: u64 = 24;

/// Values of one type, in index order. Consecutive indexes of a page are neighbours in memory.
///
/// The pool hands out raw addresses. They stay valid until the next call through `&mut`, and the
/// owner decides who may read or write them. The owner of values that are not `Send` must not send
/// the pool.
#[derive(Debug)]
pub struct RawPool {
    pub(super) shape: ValueLayout,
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
    pub(super) version_beyond: u64,
}

// SAFETY: whoever puts values in a pool promises to keep it on threads where they may be dropped.
unsafe impl Send for RawPool {}
// SAFETY: a shared pool gives out addresses, and never touches a value itself.
unsafe impl Sync for RawPool {}

impl RawPool {
    /// An empty pool.
    #[inline]
    pub fn new(shape: ValueLayout) -> RawPool {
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
    pub fn trimmed(shape: ValueLayout) -> RawPool {
        let mut pool = RawPool::new(shape);
        pool.is_trimmed = true;
        pool
    }

    /// The layout and the destructor of the values.
    pub fn shape(&self) -> ValueLayout {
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

    /// Stores `value` at `index`, and returns the one that it replaces.
    ///
    /// # Panics
    /// If `index` is not below the limit.
    ///
    /// # Safety
    /// The pool must have the shape of `T`.
    #[inline]
    pub unsafe fn insert<T>(&mut self, index: u32, value: T) -> Option<T> {
        // SAFETY: a new slot is written straight away. An old one holds a `T`, and `&mut self`
        // excludes every other access.
        unsafe {
            match self.claim::<T>(index).map_or_else(|| self.slot_for(index), |new| Ok(new.cast()))
            {
                Ok(new) => new.cast::<T>().write(value),
                Err(old) => return Some(old.cast::<T>().replace(value)),
            }
        }
        None
    }

    /// Makes `index` present and returns its slot.
    ///
    /// # Errors
    /// The address of its value, if it is present.
    ///
    /// # Panics
    /// If `index` is not below the limit.
    ///
    /// # Safety
    /// A new slot must be written straight away.
    #[inline(never)]
    pub unsafe fn slot_for(&mut self, index: u32) -> Result<*mut u8, *mut u8> {
        let (page, growth) = (page_of(index), self.growth());
        if let Some(entry) = self.pages.get_mut(page)
            && let Some(dense) = entry.dense.as_deref_mut()
        {
            if !dense.spread
                && (1..self.spread_at - 1).contains(&dense.len)
                && let Some(slot) = dense.try_push(index % PAGE)
            {
                self.version += 1;
                self.len += 1;
                dense.version = self.version;
                entry.gain(index);
                return Ok(slot);
            }
        } else if let Some(sparse) = self.regions.get_mut(page / REGION)
            && (1..DENSE_AT as usize - 1).contains(&sparse.slots(page).len())
            && let Some(slot) = sparse.try_push(index, growth)
        {
            self.version += 1;
            self.len += 1;
            sparse.version = self.version;
            return Ok(slot);
        }
        match self.get(index) {
            Some(old) => Err(old),
            // SAFETY: this function's contract has the new slot written next.
            None => Ok(unsafe { self.insert_slots(index..index + 1) }),
        }
    }

    /// Makes `index` present and returns its slot, if the index is absent and its page is spread
    /// and not empty. This is the fast path of [`slot_for`](Self::slot_for).
    ///
    /// # Safety
    /// The pool must have the shape of `T`, and the slot must be written straight away.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub unsafe fn claim<T>(&mut self, index: u32) -> Option<*mut T> {
        // SAFETY: by the contract, the pool's values have the size of `T` and the slot is written
        // next.
        unsafe { self.claim_sized(index, size_of::<T>()) }.map(<*mut u8>::cast)
    }

    /// As [`claim`](Self::claim), for values of `size` bytes.
    ///
    /// # Safety
    /// `size` must be that of the pool's shape, and the slot must be written straight away.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub unsafe fn claim_sized(&mut self, index: u32, size: usize) -> Option<*mut u8> {
        let (entry, offset) = (self.pages.get_mut(page_of(index))?, index % PAGE);
        let dense = entry.dense.as_deref_mut()?;
        if !dense.spread || dense.mask.contains(offset) || dense.len == 0 {
            return None;
        }
        let values = dense.values.slot(0);
        dense.mask.insert(offset);
        dense.len += 1;
        dense.version += 1;
        self.len += 1;
        self.version += 1;
        if dense.len == PAGE {
            entry.fill(page_of(index), values)
        } else {
            entry.gain(index)
        }
        Some(values.wrapping_add(offset as usize * size))
    }

    /// Takes the value at `index` out.
    ///
    /// # Safety
    /// The pool must have the shape of `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub unsafe fn remove<T>(&mut self, index: u32) -> Option<T> {
        // SAFETY: the slot holds a `T`, which the pool forgets straight away.
        let value = unsafe { self.get_sized(index, size_of::<T>())?.cast::<T>().read() };
        self.forget_one(index);
        Some(value)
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
