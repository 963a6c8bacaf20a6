//! The chunk of each entity that is in an archive.

use std::ops::Range;

use ecs_eid::Eid;

use super::row_set::RowSet;
use super::{ChunkId, ChunkPart, CountedAllocations};
use crate::sets::EidRuns;

#[derive(Clone, Default)]
pub(crate) struct ChunkIndex {
    /// The first eid of a run, its length and its chunk. No two runs overlap.
    rows: RowSet<3>,
    len: u64,
}

fn row(run: Range<u64>, chunk: u64) -> [u64; 3] {
    [run.start, run.end - run.start, chunk]
}

impl ChunkIndex {
    /// How many entities it has.
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn contains(&self, eid: Eid) -> bool {
        self.count_in(eid.get()..eid.get().saturating_add(1)) > 0
    }

    pub(crate) fn count_in(&self, run: Range<u64>) -> u64 {
        let mut count = 0;
        self.for_each_in(&[run], |_, part| count += part.end - part.start);
        count
    }

    /// Calls `visit` with each piece of the ascending `runs` that is in an archive, and with its
    /// chunk.
    pub(crate) fn for_each_in(
        &self,
        runs: &[Range<u64>],
        mut visit: impl FnMut(ChunkId, Range<u64>),
    ) {
        self.for_each_row_in(runs, |[first, len, chunk], run| {
            visit(ChunkId(chunk), first.max(run.start)..(first + len).min(run.end));
        });
    }

    /// Those of `eids` that are in an archive, by chunk.
    pub(crate) fn chunk_parts_in(&self, eids: &EidRuns) -> Vec<ChunkPart> {
        let mut runs = Vec::new();
        self.for_each_in(eids.runs(), |chunk, run| runs.push((chunk, run)));
        ChunkPart::list(runs)
    }

    /// Calls `visit` with each pair of a row and a run that overlap.
    fn for_each_row_in(&self, runs: &[Range<u64>], mut visit: impl FnMut([u64; 3], &Range<u64>)) {
        let mut cursor = self.rows.cursor();
        for run in runs.iter().filter(|run| !run.is_empty()) {
            cursor.skip_towards([run.start, u64::MAX]);
            while let Some(row @ [first, len, _]) = cursor.peek().filter(|row| row[0] < run.end) {
                if first + len > run.start {
                    visit(row, run);
                }
                if first + len > run.end {
                    break;
                }
                cursor.advance();
            }
        }
    }

    /// Adds entities, none of which is in the index yet.
    pub(crate) fn insert(&mut self, chunk_parts: &[ChunkPart]) {
        let mut added = Vec::with_capacity(ChunkPart::count_runs(chunk_parts));
        for ChunkPart { chunk, eids } in chunk_parts {
            added.extend(eids.runs().iter().map(|run| row(run.clone(), chunk.0)));
            self.len += eids.len();
        }
        added.sort();
        self.rows.edit(&[], &added);
    }

    /// Removes those of `eids` that are in the index.
    pub(crate) fn remove(&mut self, eids: &EidRuns) {
        let (mut removed, mut left) = (Vec::with_capacity(eids.runs().len()), Vec::new());
        let mut count = 0;
        self.for_each_row_in(eids.runs(), |found @ [first, len, chunk], run| {
            if removed.last() == Some(&found) {
                return;
            }
            removed.push(found);
            if run.start <= first && first + len <= run.end {
                return count += len;
            }
            eids.divide(first..first + len, |part, goes| match goes {
                true => count += part.end - part.start,
                false => left.push(row(part, chunk)),
            });
        });
        self.len -= count;
        self.rows.edit(&removed, &left);
    }

    /// Every entity, by its chunk.
    pub(crate) fn chunk_parts(&self) -> Vec<ChunkPart> {
        let run = |[first, len, chunk]: [u64; 3]| (ChunkId(chunk), first..first + len);
        ChunkPart::list(self.rows.iter().map(run).collect())
    }

    /// Whether no two runs overlap, and all are below `next`.
    pub(crate) fn is_sound(&self, next: Eid) -> bool {
        let bounds = self.rows.iter().flat_map(|[first, len, _]| [first, first + len]);
        bounds.chain([next.get()]).is_sorted()
    }

    /// The bytes of the shared allocations that are not in `seen`, which are added to it.
    pub(crate) fn uncounted_bytes(&self, seen: &mut CountedAllocations) -> usize {
        self.rows.uncounted_bytes(seen)
    }
}
