//! Inserting and removing one value, which is most of what a game does to a pool.
#![allow(unsafe_code)]

use super::raw::{DENSE_AT, RawPool};
use super::sparse::REGION;
use crate::mask::{PAGE, WORDS, page_of};

impl RawPool {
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
            // SAFETY: the caller writes the slot.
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
            // SAFETY: `index` is present.
            return unsafe { self.remove_slots(index..index + 1) };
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
