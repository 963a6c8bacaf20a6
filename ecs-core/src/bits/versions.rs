//! The versions of a bitset: one for each page, and one for the whole.
//!
//! Counting writes would make every thread of a parallel pass contend for one counter. So a writer
//! only sets a version's lowest bit, and whoever reads an odd version raises it to the next even
//! number. Writers change the bits first and readers look at them last, so a reader either sees a
//! change or is told of it the next time.
//!
//! A change before the first read of a version cannot be observed, so until then writers do
//! nothing.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::PAGES_PER_SUMMARY;
use crate::mask::{WORDS, low_bits};

#[derive(Debug, Default)]
pub(super) struct Versions {
    pages: Vec<AtomicU64>,
    whole: AtomicU64,
    /// The version of the pages past the end of `pages`. It is even.
    beyond: u64,
    was_read: AtomicBool,
}

#[inline]
fn observe(version: &AtomicU64) -> u64 {
    let seen = version.load(SeqCst);
    if seen & 1 == 0 {
        return seen;
    }
    version.fetch_max(seen + 1, SeqCst);
    seen + 1
}

/// An odd number above every version that a reader has seen or is about to see.
fn successor(version: &AtomicU64) -> u64 {
    (version.load(SeqCst) | 1) + 2
}

impl Versions {
    pub(super) const fn new() -> Versions {
        let (whole, was_read) = (AtomicU64::new(0), AtomicBool::new(false));
        Versions { pages: Vec::new(), whole, beyond: 0, was_read }
    }

    #[inline]
    pub(super) fn whole(&self) -> u64 {
        self.begin_reading();
        observe(&self.whole)
    }

    #[inline]
    pub(super) fn page(&self, page: usize) -> u64 {
        self.begin_reading();
        self.pages.get(page).map_or(self.beyond, observe)
    }

    #[inline]
    fn begin_reading(&self) {
        if !self.was_read.load(SeqCst) {
            self.was_read.store(true, SeqCst);
        }
    }

    #[inline(always)]
    pub(super) fn raise(&mut self, page: usize) {
        if *self.was_read.get_mut() {
            *self.pages[page].get_mut() |= 1;
            *self.whole.get_mut() |= 1;
        }
    }

    /// Raises the version of each page that has a bit in `summary`, which is word `middle` of the
    /// middle level.
    #[inline]
    pub(super) fn raise_summed_up(&mut self, middle: usize, summary: u64) {
        if !*self.was_read.get_mut() {
            return;
        }
        let pages = &mut self.pages.as_chunks_mut::<PAGES_PER_SUMMARY>().0[middle];
        for (part, version) in pages.iter_mut().enumerate() {
            *version.get_mut() |=
                u64::from(summary >> (part * WORDS) & low_bits(WORDS as u32) != 0);
        }
        *self.whole.get_mut() |= 1;
    }

    #[inline]
    pub(super) fn raise_shared(&self, page: usize) {
        if self.was_read.load(SeqCst) {
            self.raise_read(page);
        }
    }

    fn raise_read(&self, page: usize) {
        for version in [&self.pages[page], &self.whole] {
            if version.load(SeqCst) & 1 == 0 {
                version.fetch_or(1, SeqCst);
            }
        }
    }

    /// Keeps versions for this many pages. None of them falls.
    pub(super) fn resize(&mut self, pages: usize) {
        *self.whole.get_mut() |= u64::from(pages < self.pages.len());
        self.beyond = self.pages.iter().skip(pages).map(observe).fold(self.beyond, u64::max);
        self.pages.resize_with(pages, || AtomicU64::new(self.beyond));
    }

    /// Versions for a copy that replaces the bits while readers may still observe them. Every
    /// version rises, so the copy can start as unread.
    pub(super) fn succeeding(&self) -> Versions {
        let pages = self.pages.iter().map(|version| successor(version).into()).collect();
        let whole = successor(&self.whole).into();
        Versions { pages, whole, beyond: self.beyond + 2, was_read: false.into() }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.pages.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.pages.capacity() * size_of::<AtomicU64>()
    }
}
