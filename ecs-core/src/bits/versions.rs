//! The versions of a bitset: one for each page, and one for the whole.
//!
//! Counting writes would make every thread of a parallel pass contend for one counter. So a writer
//! only sets a version's lowest bit, and whoever reads an odd version raises it to the next even
//! number. Writers change the bits first and readers look at them last, so a reader either sees a
//! change or is told of it the next time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

#[derive(Debug, Default)]
pub(super) struct Versions {
    pages: Vec<AtomicU64>,
    whole: AtomicU64,
    /// The version of the pages past the end of `pages`. It is even.
    beyond: u64,
}

fn observe(version: &AtomicU64) -> u64 {
    let seen = version.load(SeqCst);
    if seen & 1 == 0 {
        return seen;
    }
    version.fetch_max(seen + 1, SeqCst);
    seen + 1
}

/// An odd number above all that observers have been told, or are being told.
fn successor(version: &AtomicU64) -> u64 {
    (version.load(SeqCst) | 1) + 2
}

impl Versions {
    pub(super) const fn new() -> Versions {
        Versions { pages: Vec::new(), whole: AtomicU64::new(0), beyond: 0 }
    }

    pub(super) fn whole(&self) -> u64 {
        observe(&self.whole)
    }

    pub(super) fn page(&self, page: usize) -> u64 {
        self.pages.get(page).map_or(self.beyond, observe)
    }

    /// Raises the version of `page` if it `has_changed`, which is too unpredictable to branch on.
    #[inline(always)]
    pub(super) fn raise(&mut self, page: usize, has_changed: bool) {
        *self.pages[page].get_mut() |= u64::from(has_changed);
        *self.whole.get_mut() |= u64::from(has_changed);
    }

    #[inline]
    pub(super) fn raise_shared(&self, page: usize) {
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

    /// Versions for a copy of the bits that takes their place while they may still be observed.
    pub(super) fn succeeding(&self) -> Versions {
        let pages = self.pages.iter().map(|version| successor(version).into()).collect();
        Versions { pages, whole: successor(&self.whole).into(), beyond: self.beyond }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.pages.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.pages.capacity() * size_of::<AtomicU64>()
    }
}
