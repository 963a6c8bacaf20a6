//! Giving indexes to eids below the next eid, and lowering the next eid.

use std::ops::Range;

use ecs_core::raw::{Occupancy, PAGE, Shift, spans};

use super::Column;
use crate::Eid;
use crate::directory::LEAF;

impl Column {
    /// Gives each of `eids` an unloaded index, and returns how that has moved the indexes of higher
    /// eids. The runs must ascend, be below the next eid, fit above the top, and have no eid that
    /// is in the column. Costs in proportion to the runs and to the indexes that move.
    pub fn insert(&mut self, eids: &[Range<u64>]) -> Shift {
        let (next, Some(lowest)) = (self.next(), eids.first()) else {
            return Shift::new(self.space.top());
        };
        // The directory is rebuilt a whole leaf at a time.
        let key = lowest.start / LEAF;
        let start = self.lower_bound(key * LEAF);
        let mut old = Vec::new();
        for (indexes, state) in self.space.occupied_runs(start) {
            let mut index = indexes.start;
            self.for_each_eid_run_in(indexes, &mut |first, count| {
                old.push((first, index..index + count as u32, state));
                index += count as u32;
            });
        }
        self.truncate(start, key);

        let (mut shift, mut new) = (Shift::new(self.space.top()), eids.iter().peekable());
        for (first, indexes, state) in old {
            while let Some(run) = new.next_if(|run| run.start < first) {
                self.push_unloaded(run);
            }
            shift.push(indexes.clone(), self.space.top());
            self.push_run_as(Eid::wrap(first), indexes.len() as u32, state);
        }
        new.for_each(|run| self.push_unloaded(run));
        self.skip_to(next);
        shift
    }

    /// Removes the eids from `eid` on, with their indexes, and makes `eid` the next one. It must
    /// not be above the current next eid. Costs in proportion to the removed eids, and moves no
    /// other index.
    pub fn cut_back(&mut self, eid: Eid) {
        let (eid, key) = (eid.get(), eid.get() / LEAF);
        let start = self.lower_bound(eid);
        let is_begun = self.lower_bound(key * LEAF) < start;
        if !is_begun {
            self.truncate(start, key);
        } else {
            let above = (key + 1).checked_mul(LEAF).map_or(u32::MAX, |end| self.lower_bound(end));
            self.remove_leaves(above, key + 1);
            for (at, bits) in spans((eid % LEAF) as u32..LEAF as u32) {
                self.directory.leaf_mut(key).into_iter().for_each(|leaf| leaf[at].mask &= !bits);
            }
            self.directory.settle(key);
            // If the leaf was dropped as thin, it stays out, and its new eids are found by
            // bisection.
            self.newest = Some(key);
            self.truncate_indexes(start);
        }
        (self.next, self.prepared) = (eid, eid);
    }

    /// Removes the indexes from `start` on, which are those of the leaves from `key` on, and lowers
    /// the next eid to the start of leaf `key`.
    fn truncate(&mut self, start: u32, key: u64) {
        self.remove_leaves(start, key);
        self.truncate_indexes(start);
        (self.next, self.prepared) = ((key * LEAF).max(1), (key * LEAF).max(1));
    }

    /// Removes the leaves from `key` on from the directory. Their indexes are those from `start`
    /// on.
    fn remove_leaves(&mut self, start: u32, key: u64) {
        self.retract();
        let mut index = start;
        while index < self.space.top() {
            let found_key = self.eid_at(index).get() / LEAF;
            self.directory.remove(found_key);
            index = (found_key + 1).checked_mul(LEAF).map_or(u32::MAX, |end| self.lower_bound(end));
        }
        if let Some(newest) = self.newest.take_if(|newest| *newest >= key) {
            self.directory.remove(newest);
        }
    }

    fn truncate_indexes(&mut self, start: u32) {
        self.space.truncate(start);
        self.pages.truncate(self.space.top().div_ceil(PAGE) as usize);
    }

    fn push_unloaded(&mut self, eids: &Range<u64>) {
        self.push_run_as(
            Eid::wrap(eids.start),
            (eids.end - eids.start) as u32,
            Occupancy::Unloaded,
        );
    }
}
