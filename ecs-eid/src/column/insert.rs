//! Giving places to eids below the counter, and winding the counter back.

use std::ops::Range;

use ecs_core::raw::{Occupancy, PAGE, Shift, spans};

use super::Column;
use crate::Eid;
use crate::directory::CHUNK;

impl Column {
    /// Gives each of `eids` an unloaded index, and returns how the newer ones have moved for that.
    /// The runs ascend, are below the next eid, fit above the top, and have no eid of the column.
    /// Costs in proportion to them and to the indexes that move.
    pub fn insert(&mut self, eids: &[Range<u64>]) -> Shift {
        let (next, Some(lowest)) = (self.next(), eids.first()) else {
            return Shift::new(self.space.top());
        };
        // The directory is made again a whole chunk at a time.
        let key = lowest.start / CHUNK;
        let start = self.lower_bound(key * CHUNK);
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

    /// Takes out the eids from `eid` on, with their indexes, and makes that the next one. It is not
    /// above the next one now. Costs in proportion to those, and nobody else moves.
    pub fn cut_back(&mut self, eid: Eid) {
        let (eid, key) = (eid.get(), eid.get() / CHUNK);
        let start = self.lower_bound(eid);
        let is_begun = self.lower_bound(key * CHUNK) < start;
        if !is_begun {
            self.truncate(start, key);
        } else {
            let above = (key + 1).checked_mul(CHUNK).map_or(u32::MAX, |end| self.lower_bound(end));
            self.remove_chunks(above, key + 1);
            for (at, bits) in spans((eid % CHUNK) as u32..CHUNK as u32) {
                self.directory.chunk_mut(key).into_iter().for_each(|chunk| chunk[at].mask &= !bits);
            }
            self.directory.settle(key);
            // If the chunk was dropped as thin, it stays out, and its new eids are found by
            // bisection.
            self.newest = Some(key);
            self.give_up(start);
        }
        (self.next, self.prepared) = (eid, eid);
    }

    /// Takes out the indexes from `start` on, which are those of the chunks from `key` on, and
    /// winds the counter back to there.
    fn truncate(&mut self, start: u32, key: u64) {
        self.remove_chunks(start, key);
        self.give_up(start);
        (self.next, self.prepared) = ((key * CHUNK).max(1), (key * CHUNK).max(1));
    }

    /// Takes the chunks from `key` on, whose indexes are those from `start` on, out of the
    /// directory.
    fn remove_chunks(&mut self, start: u32, key: u64) {
        self.retract();
        let mut index = start;
        while index < self.space.top() {
            let own = self.eid_at(index).get() / CHUNK;
            self.directory.remove(own);
            index = (own + 1).checked_mul(CHUNK).map_or(u32::MAX, |end| self.lower_bound(end));
        }
        if let Some(newest) = self.newest.take_if(|newest| *newest >= key) {
            self.directory.remove(newest);
        }
    }

    fn give_up(&mut self, start: u32) {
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
