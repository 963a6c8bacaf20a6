use bitvec::vec::BitVec;

/// A set of page numbers. There are at most 16,384 pages, so it needs no summary.
#[derive(Clone, Debug, Default)]
pub(crate) struct PageSet(BitVec);

impl PageSet {
    pub(crate) fn set(&mut self, page: usize, present: bool) {
        if page >= self.0.len() {
            if !present {
                return;
            }
            // Whole words only, so that `next` never reads a bit that was not written.
            self.0.resize((page + 1).next_multiple_of(usize::BITS as usize), false);
        }
        self.0.set(page, present);
    }

    pub(crate) fn contains(&self, page: usize) -> bool {
        self.0.get(page).is_some_and(|bit| *bit)
    }

    /// The first page at or after `from`. Joins call this, so it reads the raw words.
    #[inline(always)]
    pub(crate) fn next(&self, from: usize) -> Option<usize> {
        const BITS: usize = usize::BITS as usize;
        let words = self.0.as_raw_slice();
        let mut at = from / BITS;
        let mut word = words.get(at)? & usize::MAX << (from % BITS);
        while word == 0 {
            at += 1;
            word = *words.get(at)?;
        }
        Some(at * BITS + word.trailing_zeros() as usize)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter_ones()
    }

    /// One past the last page.
    pub(crate) fn end(&self) -> usize {
        self.0.last_one().map_or(0, |last| last + 1)
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.0.truncate(self.end().next_multiple_of(usize::BITS as usize));
        self.0.shrink_to_fit();
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.capacity() / 8
    }
}
