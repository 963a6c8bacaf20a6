//! Giving indexes to eids below the next eid.

use std::ops::Range;

use ecs_core::raw::{NewPages, PAGE, Shift, Window, dispatch, page_of, page_start};

use super::Column;
use super::plan::Plan;
use crate::directory::{LEAF, THIN};
use crate::eid_page::EidPage;

impl Column {
    /// Gives each of `eids` an unloaded index, and returns how that has moved other indexes. The
    /// runs must ascend, be below the next eid, fit above the top, and have no eid that is in the
    /// column. Each run moves up to about 2,048 indexes. If some find no holes that near, it also
    /// costs a step for each page above the first of those.
    pub fn insert(&mut self, eids: &[Range<u64>]) -> Shift {
        self.retract();
        let Plan { new_pages, windows } = self.plan(eids);
        let positions: Vec<_> = eids
            .iter()
            .map(|run| (new_pages.index(self.position_of(run.start)), (run.end - run.start) as u32))
            .collect();
        if new_pages.count() > 0 {
            self.insert_pages(&new_pages);
        }
        let mut leaves = Vec::new();
        let open = |(indexes, runs): (_, Range<usize>)| {
            let window = self.space.open(indexes, &positions[runs.clone()]);
            self.follow(&window, &eids[runs], &mut leaves);
            window
        };
        let windows = windows.into_iter().map(open).collect();
        // This comes last, since the plan relies on which leaves the directory has.
        leaves.sort_unstable();
        leaves.dedup();
        self.settle_leaves(leaves);
        Shift { new_pages, windows }
    }

    /// This may cut directory words in two. The windows around the new pages rewrite those.
    fn insert_pages(&mut self, new: &NewPages) {
        let first_moved = |&(page, by): &(usize, usize)| {
            let above = self.space.used(page_start(page)..self.space.top()).next();
            (self.eid_at(above.expect("it is below the top").start).get(), page_start(by))
        };
        let moves: Vec<_> = new.moves().iter().map(first_moved).collect();
        self.directory.move_up(&moves);
        new.apply_to(&mut self.pages);
        self.space.insert_pages(new);
    }

    /// Rewrites the eids of a window that has opened indexes for `eids`, and lists the `leaves`
    /// that this changes.
    fn follow(&mut self, window: &Window, eids: &[Range<u64>], leaves: &mut Vec<u64>) {
        let pages = self.space.top().div_ceil(PAGE) as usize;
        self.pages.resize_with(pages.max(self.pages.len()), EidPage::default);
        dispatch(
            self,
            window,
            #[inline(always)]
            |column, window| {
                let all = column.eids_after(window, eids);
                leaves.extend(column.clear_words(window.used()));
                column.add_leaves(eids, &all, leaves);
                column.fill_words(window.to().start, &all);
                column.rewrite(window.pages().iter().copied(), window.to(), &all);
            },
        );
    }

    /// The eids of a window's new indexes, where those that it opens are for `new`.
    #[inline(always)]
    fn eids_after(&self, window: &Window, new: &[Range<u64>]) -> Vec<u64> {
        let mut all = vec![0; window.to().len()];
        let position = |index: u32| (index - window.to().start) as usize;
        for (from, to) in window.kept() {
            let slots = &mut all[position(to)..][..from.len()];
            self.pages[page_of(from.start)].read_from((from.start % PAGE) as usize, slots);
        }
        for (indexes, eids) in window.opened().iter().zip(new) {
            let slots = &mut all[position(indexes.start)..][..indexes.len()];
            slots.iter_mut().zip(0..).for_each(|(slot, at)| *slot = eids.start + at);
        }
        all
    }

    /// Adds the leaves that the `new` eids need, and lists those that they are in. `all` has every
    /// eid of any leaf that is added.
    fn add_leaves(&mut self, new: &[Range<u64>], all: &[u64], leaves: &mut Vec<u64>) {
        let mut keys: Vec<_> =
            new.iter().flat_map(|run| run.start / LEAF..=(run.end - 1) / LEAF).collect();
        keys.dedup();
        for key in keys {
            // Spawns take a leaf that they add to be empty, so the next eid's must be there.
            let is_newest = key == self.next / LEAF;
            if is_newest {
                leaves.extend(self.newest.replace(key));
            }
            if !self.directory.has_leaf(key) {
                let own = &all[all.partition_point(|eid| eid / LEAF < key)..];
                let is_thin = own.get(THIN as usize - 1).is_none_or(|eid| eid / LEAF != key);
                if is_thin && !is_newest {
                    continue;
                }
                self.directory.add_leaf(key);
            }
            leaves.push(key);
        }
    }
}
