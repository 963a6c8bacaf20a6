//! Telling the memberships that follow a component from those that were made by hand.

use ecs_core::raw::Bits;
use ecs_eid::Eid;

use crate::sets::{EidRuns, cold_sort};
use crate::store::Indexes;
use crate::types::{Key, Role};
use crate::world::World;

impl World {
    /// The assigned groups of the entities `at`, from each store of assigned groups whose key
    /// `is_chosen`.
    pub(crate) fn assigned_memberships(
        &self,
        at: Indexes<'_>,
        is_chosen: impl Fn(Key) -> bool,
    ) -> Vec<(u32, Eid)> {
        let mut assigned = Vec::new();
        for store in self.stores.iter() {
            if store.descriptor().role() == Role::AssignedGroup
                && is_chosen(store.descriptor().key())
            {
                store.for_each_holder(self.space(), at, |index| {
                    let eid = self.column().eid_at(index);
                    assigned.extend(store.assigned_groups().get(index).map(|group| (group, eid)));
                });
            }
        }
        assigned
    }

    /// The memberships of the live `indexes` that follow no type, by eid and then by group. Costs
    /// as much as [`World::groups_of`], or a walk in each group.
    pub(crate) fn groups_by_hand(&self, indexes: &Bits) -> Vec<(Eid, u32)> {
        let (mut assigned, mut found) =
            (self.assigned_memberships(Indexes::Some(indexes), |_| true), Vec::new());
        cold_sort(&mut assigned);
        self.groups.for_each_listed(&EidRuns::at(indexes, self.column()), |group, eid| {
            let eid = Eid::new(eid).filter(|&eid| assigned.binary_search(&(group, eid)).is_err());
            found.extend(eid.map(|eid| (eid, group)));
        });
        cold_sort(&mut found);
        found
    }

    /// Whether a function has put the entity at `index` in this group.
    #[inline]
    pub(crate) fn is_assigned_to(&self, index: u32, group: u32) -> bool {
        let mut assigned_groups =
            self.groupings.iter().map(|grouping| self.stores.at(grouping.assigned_groups));
        assigned_groups.any(|store| store.assigned_groups().get(index) == Some(group))
    }

    /// Ends memberships that followed a skipped type, except where another type assigns the same
    /// group.
    #[cfg(feature = "serde")]
    pub(crate) fn leave_groups(&mut self, dropped: impl IntoIterator<Item = (u32, Eid)>) {
        let stores =
            self.stores.iter().filter(|store| store.descriptor().role() == Role::AssignedGroup);
        let (kept, mut ended): (Vec<_>, _) = (stores.collect(), Vec::from_iter(dropped));
        ended.retain(|&(group, eid)| {
            let index = self.column().any_index_or_none(eid.get());
            kept.iter().all(|store| store.assigned_groups().get(index) != Some(group))
        });
        ended.into_iter().for_each(|(group, eid)| _ = self.groups.remove(group, eid));
    }

    /// Makes the memberships of entities that were unloaded before `stop_grouping` count as made by
    /// hand.
    #[cfg(feature = "archive")]
    pub(crate) fn drop_unfollowed_assigned_groups(&mut self, reloaded: &EidRuns) {
        for id in self.stores.settled_ids() {
            let of = self.stores.at(id).descriptor();
            if of.role() == Role::AssignedGroup && !self.assigns_to(of.key()) {
                let mut indexes = self.scratch_sets.take();
                reloaded.select_live(self.column(), &mut indexes);
                self.stores.erase_assigned_groups(
                    id,
                    Indexes::Some(&indexes),
                    self.entities.column(),
                );
                self.scratch_sets.put_back(indexes);
            }
        }
    }

    /// Whether this is the key of the assigned groups of a type that groups follow.
    #[cfg(feature = "serde")]
    pub(crate) fn assigns_to(&self, assigned_groups: Key) -> bool {
        let mut all =
            self.groupings.iter().map(|grouping| self.stores.at(grouping.assigned_groups));
        all.any(|store| store.descriptor().key() == assigned_groups)
    }
}
