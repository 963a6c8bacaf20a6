//! The cell of each entity that is in an archive.

use std::ops::Range;

use ecs_eid::Eid;

use super::table::Table;
use super::{CellId, Portion, Seen};
use crate::eid_runs::EidRuns;

#[derive(Clone, Default)]
pub(crate) struct Homes {
    /// The first eid of a run, its length and its cell. No two runs overlap.
    rows: Table<3>,
    len: u64,
}

fn row(run: Range<u64>, cell: u64) -> [u64; 3] {
    [run.start, run.end - run.start, cell]
}

impl Homes {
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

    /// Calls `visit` with each part of the ascending `runs` that it has, and the cell of that.
    pub(crate) fn for_each_in(
        &self,
        runs: &[Range<u64>],
        mut visit: impl FnMut(CellId, Range<u64>),
    ) {
        self.for_each_row_in(runs, |[first, len, cell], run| {
            visit(CellId(cell), first.max(run.start)..(first + len).min(run.end));
        });
    }

    /// Those of `eids` that it has, by their cells.
    pub(crate) fn portions_in(&self, eids: &EidRuns) -> Vec<Portion> {
        let mut runs = Vec::new();
        self.for_each_in(eids.runs(), |cell, run| runs.push((cell, run)));
        Portion::list(runs)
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

    /// Adds entities that it lacks.
    pub(crate) fn insert(&mut self, portions: &[Portion]) {
        let mut added = Vec::with_capacity(Portion::count_runs(portions));
        for Portion { cell, eids } in portions {
            added.extend(eids.runs().iter().map(|run| row(run.clone(), cell.0)));
            self.len += eids.len();
        }
        added.sort();
        self.rows.edit(&[], &added);
    }

    /// Takes out those of `eids` that it has.
    pub(crate) fn remove(&mut self, eids: &EidRuns) {
        let (mut removed, mut left) = (Vec::with_capacity(eids.runs().len()), Vec::new());
        let mut count = 0;
        self.for_each_row_in(eids.runs(), |own @ [first, len, cell], run| {
            if removed.last() == Some(&own) {
                return;
            }
            removed.push(own);
            if run.start <= first && first + len <= run.end {
                return count += len;
            }
            eids.divide(first..first + len, |part, goes| match goes {
                true => count += part.end - part.start,
                false => left.push(row(part, cell)),
            });
        });
        self.len -= count;
        self.rows.edit(&removed, &left);
    }

    /// Every entity, by its cell.
    pub(crate) fn portions(&self) -> Vec<Portion> {
        let run = |[first, len, cell]: [u64; 3]| (CellId(cell), first..first + len);
        Portion::list(self.rows.iter().map(run).collect())
    }

    /// Whether its runs are apart, and below `next`.
    pub(crate) fn is_sound(&self, next: Eid) -> bool {
        let bounds = self.rows.iter().flat_map(|[first, len, _]| [first, first + len]);
        bounds.chain([next.get()]).is_sorted()
    }

    /// The bytes of the parts that `seen` lacks, which are added to that.
    pub(crate) fn unseen_bytes(&self, seen: &mut Seen) -> usize {
        self.rows.unseen_bytes(seen)
    }
}
