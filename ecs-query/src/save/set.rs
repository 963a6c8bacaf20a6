//! A set of a file's entities, as runs of their positions.

use std::ops::Range;

use ecs_codec::put;
use ecs_core::raw::{Join, Ranks, Space};

use super::frame::take;
use crate::error::SaveError;

/// The matches of `join`, as pairs of a gap and a length. Touching runs are merged, so the bytes
/// do not depend on where pages and holes are.
pub(super) fn encode(join: &Join<'_>, ranks: &Ranks) -> Vec<u8> {
    let (mut bytes, mut rank) = (Vec::new(), ranks.ascending());
    let (mut written, mut growing) = (0, 0..0);
    let mut write = |run: Range<u32>| {
        if !run.is_empty() {
            put(&mut bytes, (run.start - written, run.end - run.start));
            written = run.end;
        }
    };
    join.for_each_run(|run| {
        let first = rank(run.start);
        if first != growing.end {
            write(std::mem::replace(&mut growing, first..first));
        }
        growing.end += run.len() as u32;
    });
    write(growing);
    bytes
}

/// The index of each position, in a world that is being read. A position counts only entities,
/// where an index also counts the reserved indexes below it.
#[derive(Default)]
pub(super) struct Positions {
    /// How many positions there are.
    len: u32,
    /// Ascending positions, each with how many reserved indexes lie below it.
    steps: Vec<(u32, u32)>,
}

impl Positions {
    /// Catches up with `space`. Since the last call, no spawn may have come after a reservation.
    pub(super) fn follow(&mut self, space: &Space) {
        self.len = space.len();
        if self.steps.last().map_or(0, |step| step.1) < space.reserved_len() {
            self.steps.pop_if(|step| step.0 == self.len);
            self.steps.push((self.len, space.reserved_len()));
        }
    }

    /// Calls `visit` with the indexes of the `len` positions that lie `gap` after `end`, which must
    /// all be live, and moves `end` past them.
    pub(super) fn for_each_run(
        &self,
        space: &Space,
        end: &mut u32,
        (gap, len): (u32, u32),
        mut visit: impl FnMut(Range<u32>),
    ) -> Result<(), SaveError> {
        const LACKING: SaveError = SaveError::Damaged("a set names an entity that the file lacks");
        let mut start = end.saturating_add(gap);
        *end = start.saturating_add(len);
        if len == 0 || *end > self.len {
            return Err(LACKING);
        }
        let mut next = self.steps.partition_point(|step| step.0 <= start);
        while start < *end {
            let reserved = next.checked_sub(1).map_or(0, |at| self.steps[at].1);
            let stop = self.steps.get(next).map_or(*end, |step| step.0.min(*end));
            let run = start + reserved..stop + reserved;
            space.live().has_all_in(run.clone()).then(|| visit(run)).ok_or(LACKING)?;
            (start, next) = (stop, next + 1);
        }
        Ok(())
    }

    /// The indexes of a set.
    pub(super) fn decode(
        &self,
        mut bytes: &[u8],
        space: &Space,
    ) -> Result<Vec<Range<u32>>, SaveError> {
        let (mut runs, mut end) = (Vec::new(), 0);
        while !bytes.is_empty() {
            self.for_each_run(space, &mut end, take(&mut bytes)?, |run| runs.push(run))?;
        }
        Ok(runs)
    }
}

/// Takes the first `count` indexes out of `runs`, or all of them.
pub(super) fn take_first(runs: &mut &mut [Range<u32>], mut count: usize) -> Vec<Range<u32>> {
    let mut taken = Vec::new();
    while count > 0
        && let Some(run) = runs.first_mut()
    {
        let len = run.len().min(count);
        taken.push(run.start..run.start + len as u32);
        run.start += len as u32;
        count -= len;
        if run.start == run.end {
            runs.split_off_first_mut();
        }
    }
    taken
}
