//! Memberships through saving, loading and streaming.

use std::collections::BTreeMap;
use std::ops::Range;

use ecs_core::raw::Bits;
use ecs_eid::raw::Column;
use ecs_group::Group;

use super::select::Tally;
use super::{Membership, NotDead};
use crate::world::{Entities, FileId};

impl Membership {
    /// Calls `visit` on each group with its live and unloaded members, by ascending id.
    pub(crate) fn try_for_each_whole<E>(
        &self,
        column: &Column,
        mut visit: impl FnMut(u32, Group) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut aside: BTreeMap<u32, Vec<Range<u64>>> = BTreeMap::new();
        self.aside.for_each_run(|id, run| aside.entry(id).or_default().push(run));
        let mut ids = self.listed.ids();
        ids.extend(aside.keys());
        ids.sort();
        ids.dedup();
        for id in ids {
            let mut whole = self.listed.get(id).cloned().unwrap_or_default();
            if let Some(mut runs) = aside.remove(&id) {
                std::mem::take(&mut whole).for_each_run(|first, len| runs.push(first..first + len));
                runs.sort_by_key(|run| run.start);
                runs.into_iter().for_each(|run| whole.insert_run(run.start, run.end - run.start));
            }
            whole.prune(&NotDead(column));
            if !whole.is_empty() {
                visit(id, whole)?;
            }
        }
        Ok(())
    }

    /// Adds a group of a world that is being loaded, and says whether the world has all its members.
    pub(crate) fn load(&mut self, id: u32, group: Group, entities: &Entities) -> bool {
        let tally = Tally::of(&group, entities.column());
        let is_whole = tally.found.live + tally.found.unloaded == group.len();
        let is_wasteful = tally.is_wasteful();
        self.listed.put(id, group);
        if is_wasteful {
            self.tidy(id, entities);
        }
        is_whole
    }

    /// Follows the unloading to `file` of every live member of the groups that `select_leaving` gave.
    pub(crate) fn unloaded(&mut self, groups: &[(u32, bool)], file: FileId, entities: &Entities) {
        for &(id, lists_unloaded) in groups {
            if lists_unloaded {
                self.tidy(id, entities);
            } else if let Some(group) = self.listed.take(id) {
                let mut runs = Vec::new();
                group.for_each_run(|first, count| runs.push(first..first + count));
                runs.retain(|run| entities.column().count_kept(run.start, run.end - run.start) > 0);
                self.aside.add(file, id, runs.into_iter());
            }
        }
    }

    /// Lists again the members that were set aside for a file which has been reloaded.
    pub(crate) fn reloaded(&mut self, file: FileId, column: &Column) {
        self.aside.take_file(file, |id, run| {
            self.listed.insert_run(id, run.start, run.end - run.start, &NotDead(column));
        });
    }

    /// Adds the unloaded members of a group to `out`, for a caller that is about to release them.
    pub(crate) fn select_released(&mut self, id: u32, entities: &Entities, out: &mut Bits) {
        let column = entities.column();
        let mut add = |first, count| column.select_unloaded(first, count, out);
        if let Some(group) = self.listed.get(id) {
            group.for_each_run(&mut add);
        }
        self.aside.take_group(id, |run| add(run.start, run.end - run.start));
    }

    /// Forgets the members that were set aside for a file whose entities have all been released.
    pub(crate) fn released(&mut self, file: FileId) {
        self.aside.take_file(file, |_, _| {});
    }
}
