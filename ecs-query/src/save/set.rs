//! A set of a file's entities, as runs of their positions.

use std::collections::VecDeque;
use std::ops::Range;

use ecs_core::raw::{Space, spans};

use super::SaveError;
use super::frame::{put, take};
use crate::copy::Ranks;
use crate::query::Join;

/// Ascending runs, none of them empty.
pub(super) type Runs = VecDeque<Range<u32>>;

/// The matches of `join`, as pairs of a gap and a length. Touching runs are merged, so the bytes
/// do not depend on where pages and holes are.
pub(super) fn encode(join: &Join<'_>, ranks: &Ranks) -> Vec<u8> {
    let (mut bytes, mut rank) = (Vec::new(), ranks.ascending());
    let (mut written, mut open) = (0, 0..0);
    let mut close = |run: Range<u32>| {
        if !run.is_empty() {
            put(&mut bytes, (run.start - written, run.end - run.start));
            written = run.end;
        }
    };
    join.for_each_run(|run| {
        let first = rank(run.start);
        if first != open.end {
            close(std::mem::replace(&mut open, first..first));
        }
        open.end += run.len() as u32;
    });
    close(open);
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
    let is_live = |(at, bits)| space.live().word(at) & bits == bits;
    if run.is_empty() || run.end > space.top() || !spans(run.clone()).all(is_live) {
        return Err(SaveError::Damaged("a set names an entity that the file lacks"));
    }
    Ok(run)
}

/// The runs of a set, in a world that is being read, where positions are indexes.
pub(super) fn decode(mut bytes: &[u8], space: &Space) -> Result<Runs, SaveError> {
    let mut runs = Runs::new();
    while !bytes.is_empty() {
        let (gap, len) = take(&mut bytes)?;
        runs.push_back(checked_run(space, runs.back().map_or(0, |run| run.end), gap, len)?);
    }
    Ok(runs)
}
