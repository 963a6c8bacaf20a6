//! One traversal of some matches, whether a join finds them or a plan has kept them.
#![allow(unsafe_code)]

use std::fmt::Debug;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::batch::{Batch, BatchColumn};
use super::search::PooledSearch;
use super::{Join, USUAL_COLUMNS};
use crate::bits::Bits;

/// Ascending indexes, with their values: a [`Join`] or a [`JoinPlan`](super::JoinPlan).
pub trait Matches: Debug + Sync {
    /// Puts the next batch in `walk`, and returns whether there was one. Other crates can
    /// neither name nor make a `WalkPosition`, so they must go through [`Walk::next`].
    fn find(&self, walk: &mut WalkPosition) -> bool;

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

    /// The matches of a join that agree in which optional values they have. Each match is in one
    /// variant. They are numbered from 0, and `None` follows the last. A plan has none.
    fn variant(&self, number: usize) -> Option<Join<'_>>;
}

/// How far a traversal has come, and the batch that it found last.
///
/// The batch may point into a plan. The type is not exported, so that such a batch leaves this
/// crate only under the contract of [`Walk::next`].
#[derive(Debug)]
pub struct WalkPosition {
    /// The indexes to traverse. A join moves the start past those that it has looked at.
    pub(super) range: Range<u32>,
    pub(super) batch: Batch,
    /// The columns of a batch that was found without a search.
    pub(super) columns: [MaybeUninit<BatchColumn>; USUAL_COLUMNS],
    pub(super) search: Option<PooledSearch>,
    /// In a plan, the positions of the next part and of the next batch in it.
    pub(super) next: Option<(usize, usize)>,
}

impl WalkPosition {
    #[inline]
    pub(super) fn new(range: Range<u32>) -> WalkPosition {
        let columns = [MaybeUninit::uninit(); _];
        WalkPosition { range, batch: Batch::EMPTY, columns, search: None, next: None }
    }
}

/// A traversal of some [`Matches`], batch by batch, which can pause after a quota of matches.
#[derive(Debug)]
pub struct Walk {
    position: WalkPosition,
    /// The positions of the current batch that the quota has withheld.
    withheld: Range<usize>,
    quota: usize,
}

impl Walk {
    /// A walk over the matches in `range`.
    #[inline]
    pub fn new(range: Range<u32>) -> Walk {
        Walk { position: WalkPosition::new(range), withheld: 0..0, quota: usize::MAX }
    }

    /// The next batch, which is not empty.
    ///
    /// # Safety
    /// Every call must pass the same `matches`, which must stay alive and unchanged for as long as
    /// the walk is used. The walk must not move between the calls, since a batch may point into it.
    #[inline(never)]
    pub unsafe fn next(&mut self, matches: &dyn Matches) -> Option<&Batch> {
        if self.quota == 0 {
            return None;
        }
        if self.withheld.is_empty() {
            if !matches.find(&mut self.position) {
                (self.position.range.start, self.position.batch) =
                    (self.position.range.end, Batch::EMPTY);
                return None;
            }
            self.withheld = self.position.batch.positions();
        } else if self.position.batch.columns == self.position.columns.as_ptr().cast() {
            // The address is the same, but later borrows of the walk have ended the old pointer.
            self.position.batch.columns = self.position.columns.as_ptr().cast();
        }
        let len = self.withheld.len().min(self.quota);
        self.position.batch.positions = self.withheld.start..self.withheld.start + len;
        self.withheld.start += len;
        self.quota -= len;
        Some(&self.position.batch)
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
        let last =
            self.position.batch.positions().next_back().map(|at| self.position.batch.index(at));
        last.map_or(self.position.range.start, |last| last + 1)..self.position.range.end
    }

    /// The batch that [`next`](Self::next) returned last.
    #[inline(always)]
    pub fn batch(&self) -> &Batch {
        &self.position.batch
    }
}
