//! One traversal of some matches, whether a join finds them or a plan has kept them.
#![allow(unsafe_code)]

use std::fmt::Debug;
use std::ops::Range;

use super::Join;
use super::batch::Batch;
use super::search::PooledSearch;
use crate::bits::Bits;

/// Ascending indexes, with their values: a [`Join`] or a [`Plan`](super::Plan).
pub trait Matches: Debug + Sync {
    /// Gives `walk` its next batch, unless there is none. That is for [`Walk::next`] to call.
    ///
    /// # Safety
    /// As for [`Walk::next`].
    unsafe fn find(&self, walk: &mut Walk) -> bool;

    /// Calls `visit(word, bits)` with the matches in `range`, ascending. A word may be repeated.
    fn for_each_word(&self, range: Range<u32>, visit: &mut dyn FnMut(usize, u64));

    /// Splits `range` into ranges of `size` matches each, with the remainder in the last. Counting
    /// matches makes the cuts independent of compaction. `size` must not be zero.
    fn chunks(&self, range: Range<u32>, size: usize) -> Vec<Range<u32>>;

    /// The number of matches.
    fn count(&self) -> usize;

    /// The first two matches, padded with `None`.
    fn first_two(&self) -> [Option<u32>; 2];

    /// Whether there are known to be no more than `limit` matches. Costs at most `limit` steps.
    fn has_at_most(&self, limit: usize) -> bool;

    /// Whether the matches depend on a tag, and so may differ in the next traversal.
    fn may_change(&self) -> bool;

    /// For matches that may change: a join that matches exactly `found`, a subset of them, whatever
    /// happens to tags afterwards.
    fn pin<'b>(&'b self, found: &'b Bits) -> Option<Join<'b>>;
}

/// How far a traversal has come.
#[derive(Debug)]
pub struct Walk {
    /// The indexes that it covers. Once there is a search, that knows which of them are left.
    pub(super) range: Range<u32>,
    pub(super) batch: Batch,
    /// The positions of the batch that a quota has held back.
    held: Range<usize>,
    quota: usize,
    pub(super) search: Option<PooledSearch>,
    /// In a plan, the part and the batch of it that come next.
    pub(super) next: Option<(usize, usize)>,
}

impl Walk {
    /// A walk over the matches in `range`.
    #[inline]
    pub fn new(range: Range<u32>) -> Walk {
        Walk { range, batch: Batch::EMPTY, held: 0..0, quota: usize::MAX, search: None, next: None }
    }

    /// The next batch, which is not empty.
    ///
    /// # Safety
    /// Every call must pass the same `matches`, which must stay alive and unchanged for as long as
    /// the walk is used.
    #[inline(never)]
    pub unsafe fn next(&mut self, matches: &dyn Matches) -> Option<&Batch> {
        if self.quota == 0 {
            return None;
        }
        if self.held.is_empty() {
            // SAFETY: the caller vouches for it.
            if !unsafe { matches.find(self) } {
                (self.range.start, self.batch) = (self.range.end, Batch::EMPTY);
                return None;
            }
            self.held = self.batch.positions();
        }
        let len = self.held.len().min(self.quota);
        self.batch.positions = self.held.start..self.held.start + len;
        self.held.start += len;
        self.quota -= len;
        Some(&self.batch)
    }

    /// Makes the walk pause after this many more matches.
    #[inline]
    pub fn set_quota(&mut self, quota: usize) {
        self.quota = quota;
    }

    /// Whether the walk has used up its quota, so that there may be more matches.
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.quota == 0
    }

    /// The range of indexes that holds the matches not yet returned.
    pub fn remaining(&self) -> Range<u32> {
        let last = self.batch.positions().next_back().map(|at| self.batch.index(at));
        last.map_or(self.range.start, |last| last + 1)..self.range.end
    }

    /// The batch that [`next`](Self::next) returned last.
    #[inline(always)]
    pub fn batch(&self) -> &Batch {
        &self.batch
    }
}
