//! A set of eids as ranges, called runs. The runs ascend, are not empty and do not touch.

use std::ops::Range;

use ecs_core::raw::Bits;
use ecs_eid::Eid;
use ecs_eid::raw::Column;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct EidRuns(Vec<Range<u64>>);

impl EidRuns {
    /// The eids at some indexes.
    pub(crate) fn at(indexes: &Bits, column: &Column) -> EidRuns {
        let mut runs = EidRuns::default();
        column.for_each_eid_run(indexes, |first, count| runs.push(first..first + count));
        runs
    }

    /// Adds a run that does not start below the last one.
    #[inline]
    pub(crate) fn push(&mut self, run: Range<u64>) {
        match self.0.last_mut() {
            Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
            _ if run.is_empty() => {}
            _ => self.0.push(run),
        }
    }

    pub(crate) fn runs(&self) -> &[Range<u64>] {
        &self.0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Eid> {
        self.0.iter().cloned().flatten().filter_map(Eid::new)
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, eid: Eid) -> bool {
        let at = self.0.partition_point(|run| run.end <= eid.get());
        self.0.get(at).is_some_and(|run| run.start <= eid.get())
    }

    /// Cuts `run` into parts that are wholly inside or outside the set. Calls `visit` with each
    /// part, and with whether it is inside.
    pub(crate) fn divide(&self, mut run: Range<u64>, mut visit: impl FnMut(Range<u64>, bool)) {
        let first = self.0.partition_point(|member_run| member_run.end <= run.start);
        for member_run in self.0[first..].iter().take_while(|member_run| member_run.start < run.end)
        {
            if run.start < member_run.start {
                visit(run.start..member_run.start, false);
            }
            visit(run.start.max(member_run.start)..run.end.min(member_run.end), true);
            run.start = member_run.end;
        }
        if !run.is_empty() {
            visit(run, false);
        }
    }

    /// The eids that are in this set and not in `other`.
    pub(crate) fn without(&self, other: &EidRuns) -> EidRuns {
        let mut left = EidRuns::default();
        if self == other {
            return left;
        }
        for run in &self.0 {
            other.divide(run.clone(), |part, is_in| left.0.extend((!is_in).then_some(part)));
        }
        left
    }

    /// Adds the indexes of the set's live entities to `out`.
    pub(crate) fn select_live(&self, column: &Column, out: &mut Bits) {
        self.0.iter().for_each(|run| _ = column.select_run(run.start, run.end - run.start, out));
    }

    /// Adds the indexes of the set's unloaded entities to `out`. Evicted entities have no index.
    pub(crate) fn select_unloaded(&self, column: &Column, out: &mut Bits) {
        self.0.iter().for_each(|run| column.select_unloaded(run.start, run.end - run.start, out));
    }
}

/// The runs may come in any order, and overlap.
impl FromIterator<Range<u64>> for EidRuns {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(runs: I) -> EidRuns {
        let mut runs: Vec<_> = runs.into_iter().collect();
        runs.sort_by_key(|run| run.start);
        runs.retain(|run| !run.is_empty());
        runs.dedup_by(|later, first| {
            let joins = later.start <= first.end;
            if joins {
                first.end = first.end.max(later.end);
            }
            joins
        });
        EidRuns(runs)
    }
}

impl FromIterator<Eid> for EidRuns {
    fn from_iter<I: IntoIterator<Item = Eid>>(eids: I) -> EidRuns {
        eids.into_iter().map(|eid| eid.get()..eid.get().saturating_add(1)).collect()
    }
}
