//! Lowering the next eid.

use ecs_core::raw::{PAGE, spans};

use super::Column;
use crate::Eid;
use crate::directory::LEAF;

impl Column {
    /// Removes the eids from `eid` on, with their indexes, and makes `eid` the next one. It must
    /// not be above the current next eid. Costs in proportion to the removed eids, and moves no
    /// other index.
    pub fn cut_back(&mut self, eid: Eid) {
        let (eid, key) = (eid.get(), eid.get() / LEAF);
        let start = self.lower_bound(eid);
        let is_begun = self.lower_bound(key * LEAF) < start;
        if !is_begun {
            self.remove_leaves(start, key);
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
        }
        self.space.truncate(start);
        self.pages.truncate(self.space.top().div_ceil(PAGE) as usize);
        (self.next, self.prepared) = (eid, eid);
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
}
