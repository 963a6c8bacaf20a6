//! Matches as slices.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;

use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::{Query, RunTerm};

impl<Q: RunTerm> Query<'_, Q> {
    /// Calls `visit` on runs of matches whose values are adjacent in memory. The slices of one call
    /// have the same length, from 1 to 1,024. Where runs begin and end depends on the world's
    /// history. Costs a pass.
    ///
    /// ```
    /// let mut world = ecs_query::World::new();
    /// world.spawn_batch((0..3000u32).map(|n| (n,)))?;
    ///
    /// let mut buffer = Vec::new();
    /// world.query::<&u32>().for_each_run(|numbers| buffer.extend_from_slice(numbers));
    /// assert!(buffer.into_iter().eq(0..3000));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    #[inline]
    pub fn for_each_run<'q>(&'q mut self, visit: impl FnMut(Q::Run<'q>)) {
        self.with_pass(false, |pass| pass.for_each_run(visit));
    }
}

/// The eids of a run, in step with its slices. Each costs O(1).
#[derive(Clone)]
pub struct RunEids<'q> {
    column: &'q Column,
    run: Range<u32>,
}

impl<'q> RunEids<'q> {
    #[inline(always)]
    pub(super) fn new(column: &'q Column, run: Range<u32>) -> RunEids<'q> {
        RunEids { column, run }
    }
}

impl Iterator for RunEids<'_> {
    type Item = Eid;

    #[inline]
    fn next(&mut self) -> Option<Eid> {
        self.nth(0)
    }

    #[inline]
    fn nth(&mut self, n: usize) -> Option<Eid> {
        self.run.nth(n).map(|index| self.column.eid_at(index))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.run.size_hint()
    }
}

impl ExactSizeIterator for RunEids<'_> {}

impl FusedIterator for RunEids<'_> {}

impl fmt::Debug for RunEids<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
