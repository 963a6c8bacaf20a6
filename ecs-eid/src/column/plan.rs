//! Choosing which indexes move to make room for eids below the next eid.
//!
//! The new eids take the nearest holes above them, and only the indexes between move. That stretch
//! is a *window*. If the holes are too far away, vacant pages are inserted at the next page
//! boundary, and what the window leaves of them serves later arrivals nearby.

use std::ops::Range;

use ecs_core::raw::{NewPages, PAGE, page_of, page_start};

use super::Column;
use crate::directory::LEAF;

/// The most indexes that move to reach a hole. More would insert pages less often, and copy more
/// values each time.
const REACH: u32 = 2 * PAGE;
/// Windows that are closer than this become one, since setting one up costs about as much as moving
/// this many indexes.
const NEAR: u32 = PAGE / 2;

pub(super) struct Plan {
    pub(super) new_pages: NewPages,
    /// Ascending runs of indexes, as numbered once the pages are in, each with the runs of eids
    /// that go there, by their positions in the list.
    pub(super) windows: Vec<(Range<u32>, Range<usize>)>,
}

impl Column {
    /// `eids` are as for [`insert`](Self::insert).
    pub(super) fn plan(&self, eids: &[Range<u64>]) -> Plan {
        let plan = self.plan_within(eids, REACH);
        let count: u64 = eids.iter().map(|run| run.end - run.start).sum();
        let taken = count + plan.new_pages.count() as u64 * u64::from(PAGE);
        // Near the limit, new pages would make the next spawns compact the world.
        let fits = plan.new_pages.count() == 0 || taken <= u64::from(self.space.room() / 2);
        if fits { plan } else { self.plan_within(eids, u32::MAX) }
    }

    fn plan_within(&self, eids: &[Range<u64>], reach: u32) -> Plan {
        let mut plan = Plan { new_pages: NewPages::default(), windows: Vec::new() };
        let mut done = 0;
        while done < eids.len() {
            let mut window = Growing::new(self, &eids[done..]);
            let boundary = window.find_holes(reach);
            let start = window.indexes.start + page_start(plan.new_pages.count());
            if let Some(boundary) = boundary {
                let count = (window.lacking as u32).div_ceil(PAGE);
                plan.new_pages.push(page_of(boundary), count as usize);
            }
            let end = window.indexes.end + page_start(plan.new_pages.count());
            plan.windows.push((start..end, done..done + window.taken));
            done += window.taken;
        }
        plan
    }

    /// As [`lower_bound`](Self::lower_bound), but quicker where the directory has a later eid in
    /// the same leaf. No eid may be ready.
    pub(super) fn position_of(&self, eid: u64) -> u32 {
        self.directory.next_index(eid).unwrap_or_else(|| self.lower_bound(eid))
    }

    /// The eids around `eid` that a window must have all or none of: those of its directory word,
    /// or of its leaf if the directory lacks that, since the window may add it.
    fn unit_of(&self, eid: u64) -> Range<u64> {
        let last = if self.directory.has_leaf(eid / LEAF) { 63 } else { LEAF - 1 };
        eid & !last..(eid | last).saturating_add(1)
    }
}

/// A window that is being planned.
struct Growing<'a> {
    column: &'a Column,
    /// It ends at the top, or at the first index of a unit.
    indexes: Range<u32>,
    /// The eids that no earlier window has, and how many runs of them this one has taken.
    eids: &'a [Range<u64>],
    taken: usize,
    /// Its new eids less its holes.
    lacking: i64,
}

impl<'a> Growing<'a> {
    fn new(column: &'a Column, eids: &'a [Range<u64>]) -> Growing<'a> {
        let first = column.position_of(column.unit_of(eids[0].start).start);
        let start = column.space.start_of_gap(first);
        let mut window = Growing { column, indexes: start..start, eids, taken: 0, lacking: 0 };
        window.take_run();
        window.take_near_runs();
        window
    }

    /// Grows until it has enough holes or has reached the top. If those are out of `reach`, it
    /// grows only to a page boundary, which it returns, and needs new pages there.
    fn find_holes(&mut self, reach: u32) -> Option<u32> {
        let (space, mut boundary) = (&self.column.space, None);
        while self.lacking > 0 && self.indexes.end < space.top() {
            if boundary.is_some() {
                return boundary;
            }
            let end = self.indexes.end;
            match space.find_holes(end, self.lacking as u32, reach) {
                Some(hole) => self.cover(hole),
                None if space.top() - end <= reach => self.cover(space.top() - 1),
                None if end.is_multiple_of(PAGE) => boundary = Some(end),
                None => self.cover(*boundary.insert(end.next_multiple_of(PAGE)) - 1),
            }
            self.take_near_runs();
        }
        None
    }

    fn take_near_runs(&mut self) {
        let column = self.column;
        while let Some(run) = self.eids.get(self.taken)
            && column.position_of(column.unit_of(run.start).start) <= self.indexes.end + NEAR
        {
            self.take_run();
        }
    }

    fn take_run(&mut self) {
        let run = &self.eids[self.taken];
        self.taken += 1;
        self.lacking += (run.end - run.start) as i64;
        self.cover_unit(run.end - 1);
    }

    /// Grows to include `index`, which is below the top.
    fn cover(&mut self, index: u32) {
        if index >= self.indexes.end {
            let used = self.column.space.start_of_gap(index + 1) - 1;
            self.cover_unit(self.column.eid_at(used).get());
        }
    }

    /// Grows to include the unit of `eid`, and any gap above that.
    fn cover_unit(&mut self, eid: u64) {
        let end = self.column.position_of(self.column.unit_of(eid).end).max(self.indexes.end);
        self.lacking -= i64::from(self.column.space.count_holes(self.indexes.end..end));
        self.indexes.end = end;
    }
}
