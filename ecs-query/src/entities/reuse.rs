//! The eids that the latest rollbacks and adoptions gave to other entities, for kept queries and
//! others that remember eids.

use std::collections::VecDeque;

use crate::sets::EidRuns;

/// How many rollbacks and adoptions are recorded separately. A kept query that does not run during
/// more of them may see some unchanged matches leave and enter.
const KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct ReusedEids {
    count: u64,
    /// Oldest first. The first entry may also cover all earlier ones.
    latest: VecDeque<EidRuns>,
}

impl ReusedEids {
    pub(super) fn record(&mut self, eids: &EidRuns) {
        if eids.is_empty() {
            return;
        }
        if self.latest.len() == KEPT {
            let two: Vec<_> = self.latest.drain(..2).collect();
            let runs = two.iter().flat_map(EidRuns::runs).cloned();
            let span = runs.reduce(|all, run| all.start.min(run.start)..all.end.max(run.end));
            self.latest.push_front(span.into_iter().collect());
        }
        self.latest.push_back(eids.clone());
        self.count += 1;
    }

    /// How many rollbacks and adoptions have reused an eid.
    #[inline]
    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// The eids that may name another entity than they did when [`count`](Self::count) returned
    /// `count`, in this epoch.
    pub(crate) fn since(&self, count: u64) -> EidRuns {
        let later = self.latest.iter().rev().take((self.count - count).min(KEPT as u64) as usize);
        later.flat_map(EidRuns::runs).cloned().collect()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let runs: usize = self.latest.iter().map(|eids| size_of_val(eids.runs())).sum();
        runs + self.latest.capacity() * size_of::<EidRuns>()
    }
}
