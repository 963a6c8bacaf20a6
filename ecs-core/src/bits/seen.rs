//! Finding the pages in which a bitset may have changed.

use super::Bits;
use crate::mask::PAGE;
use crate::shift::{Shift, Window};
use crate::step::CompactionStep;

/// A version that no page has.
const UNKNOWN: u64 = u64::MAX;

/// The versions that one bitset had at the last [`look`](Self::look), for code that keeps a copy of
/// the bitset.
#[derive(Debug, Default)]
pub struct SeenVersions {
    whole: Option<u64>,
    pages: Vec<u64>,
}

impl SeenVersions {
    /// Whether `bits` is as it was at the last look.
    #[inline]
    pub fn is_current(&self, bits: &Bits) -> bool {
        self.whole == Some(bits.version())
    }

    /// Calls `visit` with each page below the index `top` that may have changed since the last
    /// look.
    #[inline]
    pub fn look(&mut self, bits: &Bits, top: u32, mut visit: impl FnMut(usize)) {
        self.whole = Some(bits.version());
        self.pages.resize(top.div_ceil(PAGE) as usize, UNKNOWN);
        for (page, version) in self.pages.iter_mut().enumerate() {
            let now = bits.page_version(page);
            if std::mem::replace(version, now) != now {
                visit(page);
            }
        }
    }

    /// Forgets the versions of the pages that `step` touches. The copy may have a bit that the
    /// bitset has since cleared, and the step can move that bit to a page whose version does not
    /// rise.
    pub fn rearrange(&mut self, step: &CompactionStep) {
        self.forget(step.pages());
    }

    /// As [`rearrange`](Self::rearrange).
    pub fn shift(&mut self, shift: &Shift) {
        let len = self.pages.len();
        self.forget(shift.new_pages.first_below(len).unwrap_or(len)..len);
        self.forget(shift.windows.iter().flat_map(Window::pages).copied());
        self.whole = None;
    }

    fn forget(&mut self, pages: impl Iterator<Item = usize>) {
        for page in pages {
            if let Some(version) = self.pages.get_mut(page) {
                (*version, self.whole) = (UNKNOWN, None);
            }
        }
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.pages.capacity() * size_of::<u64>()
    }
}
