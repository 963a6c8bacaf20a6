//! Where a pool has the values for the matches of a page.

use super::dense::Dense;
use super::raw::RawPool;
use super::sparse::REGION;
use crate::cpu::prefetch;
use crate::join::{ABSENT, ALL_ABSENT, BatchColumn, COUNTING};
use crate::mask::{List, Mask, PAGE, ones, page_of};

/// A pool of at most this many bytes is assumed to stay in the cache.
const CACHED: usize = 2 << 20;

impl RawPool {
    /// `Some(true)` if the pool has a value at all of these offsets of `page`, `Some(false)` if at
    /// none, and `None` if only at some.
    #[inline(always)]
    pub(crate) fn covers(&self, page: usize, offsets: &Mask) -> Option<bool> {
        if self.is_full(page) {
            Some(true)
        } else if self.occupied.contains(page) {
            offsets.is_within(&self.mask(page))
        } else {
            Some(false)
        }
    }

    /// The column for the run of matches that begins at `index`. The pool must have a value for all
    /// of those matches or for none. `is_covered` says that it is known to have them.
    #[inline(always)]
    pub(crate) fn column_from(&self, index: u32, is_covered: bool) -> BatchColumn {
        let first = match self.spread(page_of(index)).filter(|_| is_covered) {
            Some(slots) => Some(slots.wrapping_add((index % PAGE) as usize * self.value_size())),
            None => self.get(index),
        };
        first.map_or(BatchColumn::absent(), |first| BatchColumn::of_slots(first, &COUNTING))
    }

    #[inline(always)]
    fn value_size(&self) -> usize {
        self.shape.layout.size()
    }

    /// The column for `matches`, which `offsets` lists. If the column needs its own list of slots,
    /// that is written to `list`. `is_covered` says that each match is known to have a value.
    #[inline(always)]
    pub(crate) fn column(
        &self,
        page: usize,
        (matches, offsets): (&Mask, &[u16]),
        is_covered: bool,
        list: &mut List,
    ) -> BatchColumn {
        let is_covered = match if is_covered { Some(true) } else { self.covers(page, matches) } {
            Some(false) => return BatchColumn::absent(),
            covers => covers.is_some(),
        };
        if is_covered && let Some(run) = self.only_run(page) {
            // The values are adjacent, so offsets serve as slots from where offset 0 would be.
            let before = (run.start % PAGE) as usize * self.value_size();
            return BatchColumn::of_slots(
                self.column_from(run.start, true).values().wrapping_sub(before),
                offsets,
            );
        }
        let Some(dense) = self.block(page) else {
            return self.sparse_column(page, offsets, &mut list[..offsets.len()]);
        };
        let is_from_start = offsets.as_ptr() == COUNTING.as_ptr();
        if !is_covered && is_from_start {
            if dense.spread {
                dense.mask.spread_out(list);
            } else {
                // A packed block has fewer values than there are matches.
                list.fill(ABSENT);
                let mut slots = 0..;
                for (list, &word) in list.chunks_exact_mut(64).zip(&dense.mask.0) {
                    ones(word).zip(&mut slots).for_each(|(bit, slot)| list[bit as usize] = slot);
                }
            }
            return BatchColumn::of_slots(dense.values.slot(0), list);
        }
        let list = &mut list[..offsets.len()];
        let (values, pairs) = (dense.values.slot(0), list.iter_mut().zip(offsets));
        // `ABSENT` has every bit set, so an OR produces it without a branch.
        let absent = |offset: u16| u16::from(dense.mask.contains(offset.into())).wrapping_sub(1);
        let rank = |offset: u16| dense.rank(offset.into()) as u16;
        match (dense.spread, is_covered) {
            (true, true) => return BatchColumn::of_slots(values, offsets),
            (false, true) if dense.len as usize == offsets.len() => {
                return BatchColumn::of_slots(values, &COUNTING);
            }
            (true, false) => {
                for (slot, &offset) in pairs {
                    *slot = offset | absent(offset);
                }
            }
            (false, true) => {
                for (slot, &offset) in pairs {
                    *slot = rank(offset);
                }
            }
            (false, false) => {
                for (slot, &offset) in pairs {
                    *slot = rank(offset) | absent(offset);
                }
            }
        }
        BatchColumn::of_slots(values, list)
    }

    /// Whether the pool is small enough to stay in the cache.
    #[inline(always)]
    pub(crate) fn is_cached(&self) -> bool {
        self.len as usize * self.value_size() <= CACHED
    }

    /// Whether the pool is too large to stay in the cache. If so, prefetches the mask of the next
    /// page.
    #[inline(always)]
    pub(crate) fn begin_stream(&self, page: usize) -> bool {
        let is_large = !self.is_cached();
        if is_large {
            self.prefetch_block(page + 1);
        }
        is_large
    }

    /// Prefetches the header of the block of `page`: its mask and ranks, but not its values.
    #[inline(always)]
    pub fn prefetch_block(&self, page: usize) {
        if let Some(dense) = self.block(page) {
            let dense = std::ptr::from_ref(dense).cast::<u8>();
            (0..size_of::<Dense>()).step_by(64).for_each(|at| prefetch(dense.wrapping_add(at)));
        }
    }

    /// As `column`, for a page that has a few values in a sparse block.
    fn sparse_column(&self, page: usize, offsets: &[u16], list: &mut [u16]) -> BatchColumn {
        let sparse = &self.regions[page / REGION];
        let slots = sparse.slots(page);
        list.fill(ABSENT);
        for (slot, index) in (0..).zip(&sparse.indexes[slots.clone()]) {
            let offset = (index.get() % PAGE) as u16;
            // Where every index matches, a match's position is its offset.
            let direct = Some(offset.into()).filter(|&at: &usize| offsets.get(at) == Some(&offset));
            if let Some(at) = direct.or_else(|| offsets.binary_search(&offset).ok()) {
                list[at] = slot;
            }
        }
        BatchColumn::of_slots(sparse.values.slot(slots.start), list)
    }
}

impl BatchColumn {
    /// The column of a pool that has no value for any match.
    #[inline(always)]
    pub(crate) fn absent() -> BatchColumn {
        BatchColumn::of_slots(std::ptr::null_mut(), &ALL_ABSENT)
    }
}
