//! A set of a file's entities, as runs of their positions.

use std::ops::Range;

use ecs_core::raw::{Join, Ranks, Space};

use super::SaveError;
use super::frame::{put, take};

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

/// The run that lies `gap` after `after`, checked to hold only live indexes.
pub(super) fn checked_run(
    space: &Space,
    after: u32,
    gap: u32,
    len: u32,
) -> Result<Range<u32>, SaveError> {
    let start = after.saturating_add(gap);
    let run = start..start.saturating_add(len);
    if run.is_empty() || run.end > space.top() || !space.live().has_all_in(run.clone()) {
        return Err(SaveError::Damaged("a set names an entity that the file lacks"));
    }
    Ok(run)
}

/// The runs of a set, in a world that is being read, where positions are indexes.
pub(super) fn decode(mut bytes: &[u8], space: &Space) -> Result<Vec<Range<u32>>, SaveError> {
    let mut runs: Vec<Range<u32>> = Vec::new();
    while !bytes.is_empty() {
        let (gap, len) = take(&mut bytes)?;
        runs.push(checked_run(space, runs.last().map_or(0, |run| run.end), gap, len)?);
    }
    Ok(runs)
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
