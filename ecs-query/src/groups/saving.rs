//! Memberships through saving, loading and streaming.

use std::collections::BTreeMap;
use std::ops::Range;

use ecs_core::raw::Bits;
use ecs_group::Group;

use super::select::Tally;
use super::{Membership, NotDead};
use crate::eid_runs::EidRuns;
use crate::world::{Entities, FileId};

impl Membership {
    /// Calls `visit` on each group with its live and unloaded members, by ascending id.
    pub(crate) fn try_for_each_whole<E>(
        &self,
        entities: &Entities,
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
            whole.prune(&NotDead(entities));
            if !whole.is_empty() {
                visit(id, whole)?;
            }
        }
        Ok(())
    }

    /// Adds a group of a world that is being loaded, and says whether the world has all its members.
    pub(crate) fn load(&mut self, id: u32, group: Group, entities: &Entities) -> bool {
        let tally = Tally::of(&[(id, &group)], entities.column());
        let is_kept = |(first, count)| entities.count_kept(first, count) == count;
        let is_whole = tally.live == group.len() || group.runs().all(is_kept);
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
    pub(crate) fn reloaded(&mut self, file: FileId, entities: &Entities) {
        self.aside.take_file(file, |id, run| {
            self.listed.insert_run(id, run.start, run.end - run.start, &NotDead(entities));
        });
    }

    /// Lists again those of `eids` that were set aside for any file.
    pub(crate) fn rescued(&mut self, eids: &EidRuns, entities: &Entities) {
        self.aside.take_eids(eids, |id, run| {
            self.listed.insert_run(id, run.start, run.end - run.start, &NotDead(entities));
        });
    }

    /// The groups that have an unloaded member, ascending.
    pub(crate) fn with_unloaded(&self, entities: &Entities) -> Vec<u32> {
        let has_unloaded = |first, count| {
            let found = entities.column().count_run(first, count);
            found.unloaded > 0 || entities.count_kept(first, count) > found.live as u64
        };
        let mut ids = if entities.unloaded_len() > 0 { self.listed.ids() } else { Vec::new() };
        ids.retain(|&id| {
            let mut runs = self.listed(id).into_iter().flat_map(Group::runs);
            runs.any(|(first, count)| has_unloaded(first, count))
        });
        self.aside.for_each_run(|id, run| {
            if ids.last() != Some(&id) && has_unloaded(run.start, run.end - run.start) {
                ids.push(id);
            }
        });
        super::ascending(
            ids.into_iter().chain(self.cells().into_iter().flat_map(|own| own.groups())),
        )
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
