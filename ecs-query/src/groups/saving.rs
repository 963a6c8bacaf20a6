//! Reading memberships for a save, and adding them in a load.

use ecs_group::Group;

use super::select::Tally;
use super::{Membership, NotDead};
use crate::entities::Entities;

impl Membership {
    /// Calls `visit` on each group with the live and unloaded members that it lists, by ascending
    /// id.
    pub(crate) fn try_for_each_pruned<E>(
        &self,
        entities: &Entities,
        mut visit: impl FnMut(u32, Group) -> Result<(), E>,
    ) -> Result<(), E> {
        for id in self.listed.ids() {
            let mut whole = self.listed.get(id).cloned().unwrap_or_default();
            whole.prune(&NotDead(entities));
            if !whole.is_empty() {
                visit(id, whole)?;
            }
        }
        Ok(())
    }

    /// Adds a group of a world that is being loaded, and says whether the world has all its
    /// members.
    pub(crate) fn load(&mut self, id: u32, group: Group, entities: &Entities) -> bool {
        let tally = Tally::of(&[(id, &group)], entities.column());
        let is_kept = |(first, count)| entities.count_kept(first, count) == count;
        let is_whole = tally.live == group.len() || group.runs().all(is_kept);
        let is_wasteful = tally.is_wasteful();
        self.listed.put(id, group);
        if is_wasteful {
            self.prune(id, entities);
        }
        is_whole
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
        super::ascending(
            ids.into_iter()
                .chain(self.chunk_groups().into_iter().flat_map(|ledger| ledger.groups())),
        )
    }
}
