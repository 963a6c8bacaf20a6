//! A page's entry in the directory of a pool.

use std::ops::Range;
use std::ptr;

use super::dense::Dense;
use crate::mask::{PAGE, page_start};

/// A page's dense block, if it has one, and a *shortcut*: a run of indexes that all have a value.
///
/// A lookup within the shortcut does not read the block. The shortcut may be shorter than it could
/// be, but is the whole page if the page is full.
#[derive(Debug)]
pub(super) struct PageEntry {
    /// The address of the value at `start`.
    first: *mut u8,
    start: u32,
    len: u16,
    /// How many values the block has, so that a join need not read the block.
    count: u16,
    /// The slot of offset 0 if the block is spread, or else null.
    spread: *mut u8,
    pub(super) dense: Option<Box<Dense>>,
}

/// The fields `spread` and `count` of the entry for `dense`.
fn summary(dense: Option<&Dense>) -> (*mut u8, u16) {
    let spread = dense.filter(|dense| dense.spread).map(|dense| dense.values.slot(0));
    (spread.unwrap_or_default(), dense.map_or(0, |dense| dense.len as u16))
}

impl PageEntry {
    /// An entry without a shortcut.
    pub(super) fn new(dense: Option<Box<Dense>>) -> PageEntry {
        let (spread, count) = summary(dense.as_deref());
        PageEntry { first: ptr::null_mut(), start: 0, len: 0, count, spread, dense }
    }

    /// The slot of offset 0, if each value is in the slot of its offset.
    #[inline(always)]
    pub(super) fn spread(&self) -> Option<*mut u8> {
        Some(self.spread).filter(|slot| !slot.is_null())
    }

    /// The address of the value at `index`, if the shortcut has it. `size` is that of a value.
    #[inline(always)]
    pub(super) fn shortcut(&self, index: u32, size: usize) -> Option<*mut u8> {
        let at = index.wrapping_sub(self.start);
        (at < self.len.into()).then(|| self.first.wrapping_add(at as usize * size))
    }

    /// The values, if every offset has one.
    #[inline(always)]
    pub(super) fn full(&self) -> Option<*mut u8> {
        (self.len == PAGE as u16).then_some(self.first)
    }

    /// The indexes of the page that have a value, if they are exactly the shortcut.
    #[inline(always)]
    pub(super) fn only_run(&self) -> Option<Range<u32>> {
        (self.len == self.count && self.len > 0).then(|| self.indexes())
    }

    #[inline(always)]
    fn indexes(&self) -> Range<u32> {
        self.start..self.start + u32::from(self.len)
    }

    /// Records a new value at `index`. No other value has moved, and the block is not yet full.
    #[inline(always)]
    pub(super) fn gain(&mut self, index: u32) {
        self.len += u16::from(index == self.indexes().end && self.len > 0);
        self.count += 1;
    }

    /// Records that the block has become full.
    #[inline(always)]
    pub(super) fn fill(&mut self, page: usize, values: *mut u8) {
        (self.first, self.start) = (values, page_start(page));
        (self.len, self.count) = (PAGE as u16, PAGE as u16);
    }

    /// Records the removal of the value at `index`. No other value has moved.
    #[inline(always)]
    pub(super) fn lose(&mut self, index: u32) {
        self.len = index.wrapping_sub(self.start).min(self.len.into()) as u16;
        self.count -= 1;
    }

    /// Records that the page's indexes have all risen by `count`. No value has moved.
    pub(super) fn move_up(&mut self, count: u32) {
        self.start += count;
    }

    /// Recomputes this entry, which is that of `page`, after any change to its block.
    #[inline]
    pub(super) fn renew(&mut self, page: usize) {
        (self.len, (self.spread, self.count)) = (0, summary(self.dense.as_deref()));
        if let Some(dense) = &self.dense
            && let Some(run) = dense.mask.next_run(0)
        {
            self.first = dense.values.slot(if dense.spread { run.start as usize } else { 0 });
            (self.start, self.len) = (page_start(page) + run.start, run.len() as u16);
        }
    }

    /// Panics unless the shortcut agrees with the block.
    pub(super) fn check(&self, page: usize, size: usize) {
        assert_eq!((self.spread, self.count), summary(self.dense.as_deref()));
        for index in self.indexes() {
            let value = self.dense.as_ref().and_then(|dense| dense.get(index - page_start(page)));
            assert_eq!(self.shortcut(index, size), value);
        }
    }
}
