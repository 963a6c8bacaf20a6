//! Going back to a checkpoint.
//!
//! A rollback applies only the net difference between the present and the checkpoint.
//!
//! 1. **Plan** (`plan.rs`): clone the values that come back, and read the archive. This is first
//!    because only this can fail. From then on, panics of hooks and destructors are collected, and
//!    passed on when the world is whole again.
//! 2. **Take away** the values that the checkpoint lacks. `on_remove` hooks run here, while the
//!    entities that leave are still whole. An entity must hold nothing before step 3 moves it.
//! 3. **Move entities and groups**: make each entity live, unloaded or gone as it was. This may
//!    renumber indexes, so what later steps need of the plan is kept by eid.
//! 4. **Put values back**, now that every entity has its index.
//! 5. **Make the checkpoint the base**. The timeline inverts the deltas on the path to it, so that
//!    the world can roll forward again. That needs the values that step 4 pushed out of the
//!    shadows.
//! 6. **Keep what is left alone** in entities that came out of an archive or went back into one,
//!    and regroup by left-alone values. Links are checked against the entities and the ledger of
//!    step 3, and the functions of `group_by` must see the final values.
//! 7. **Announce** the values that arrived or were replaced. This is last, so that `on_add` and
//!    `on_replace` hooks see the finished world. The commands of all hooks are then applied.

use std::collections::BTreeMap;
use std::mem::take;

use ecs_core::raw::{Bits, Panics};

use super::Checkpoint;
use super::plan::{RollbackPlan, TypePlan};
use crate::error::Error;
use crate::registry::Registry;
use crate::sets::select;
use crate::store::{Copies, Indexes, Reverted};
use crate::types::{ComponentId, Origin};
use crate::world::World;

impl World {
    /// Makes the world what it was at a [`checkpoint`](Self::checkpoint), except for the types that
    /// are [left alone](Registry::not_rolled_back). The same calls then give the same eids, order
    /// and saved bytes as they did then. Every kept checkpoint stays valid, later ones too.
    ///
    /// It costs in proportion to what has changed between then and now. The world keeps a dead
    /// entity's position in eid order open for 128 updates, unless an eighth of the world has died
    /// since, or [`compact`](Self::compact) has closed it. An entity that comes back after that
    /// costs as much as an [adopted](Self#adoption) one.
    ///
    /// **It rewinds the eid counter** and the [clusters](#clusters), so an eid that was handed out
    /// since will name another entity. Hooks and watchers see exactly what is undone:
    ///
    /// | A value that, since the checkpoint, | Hooks | [Watchers](crate::Watcher) |
    /// |---|---|---|
    /// | Came, with its entity or without | `on_remove`, with [`Cause::RolledBack`](crate::Cause::RolledBack) | `removed` |
    /// | Went | `on_add`, with [`Origin::RolledBack`] | `added` |
    /// | Was replaced or handed out for writing | `on_replace`, or else `on_remove` and then `on_add` if the type has both | `changed` |
    /// | Went and came, or is another entity's under the same eid | `on_remove`, then `on_add` | Both |
    ///
    /// Views, relations, indexes, followed groups and an archive need nothing done.
    /// [`Added`](crate::Added) and [`Changed`](crate::Changed) become what they were. Hooks,
    /// tracking and the functions of [`group_by`](Self::group_by) stay as they are now. Only a
    /// [`stop_grouping`](Self::stop_grouping) is undone, since that has changed the memberships.
    /// The commands of hooks are applied afterwards, so a hook with an effect on the game should
    /// look at its cause.
    ///
    /// # Errors
    /// [`Error::OtherWorld`], [`Error::RuleChanged`], [`Error::Unreadable`], or
    /// [`Error::NotCloneable`] if this registry lacks a resource of the checkpoint.
    ///
    /// # Panics
    /// If a `clone` does, and nothing has changed then. If a destructor or a hook does, once the
    /// rollback is complete.
    pub fn rollback(&mut self, checkpoint: &Checkpoint, registry: &Registry) -> Result<(), Error> {
        let mut plan = self.plan_rollback(checkpoint, registry)?;
        let mut panics = Panics::default();
        self.take_values_away(&mut plan, &mut panics);
        self.move_entities_and_groups(&plan);
        let (old_base, reverted) = self.put_values_back(&mut plan, &mut panics);
        self.make_base(checkpoint, old_base, &mut plan, &mut panics);
        self.keep_left_alone(&mut plan, &mut panics);
        self.announce_rollback(reverted, panics);
        Ok(())
    }

    /// Tells the followers of every value that goes, and drops it.
    fn take_values_away(&mut self, plan: &mut RollbackPlan<'_>, panics: &mut Panics) {
        // The plan covers the writes so far. The shadows go on to record those of hooks.
        self.stores.forget_writes();

        // The live entities that are despawned or unloaded, or whose eid will name another entity.
        let (mut leaving, mut losing) = (self.scratch_sets.take(), self.scratch_sets.take());
        plan.entities.select_changing(self.column(), &mut leaving);
        let unloaded = leaving.words().map(|(at, _)| (at, self.space().unloaded().word(at)));
        for (at, bits) in unloaded.collect::<Vec<_>>() {
            leaving.remove_word(at, bits);
        }

        let select_losing = |id: ComponentId, out: &mut Bits| {
            if let Ok(at) = plan.types.binary_search_by_key(&id, |type_plan| type_plan.id) {
                select(&plan.types[at].losing, out);
            }
        };
        let loss = self.begin_rollback_loss(&leaving, select_losing, panics);
        self.confirm_loss(loss);

        // Hooks have seen the left-alone values, which the erase below would drop.
        if let Some(rewrite) = &mut plan.archived.rewrite {
            rewrite.take_newest_values(self, panics);
        }
        if !leaving.is_empty() {
            self.stores.erase(Indexes::Some(&leaving), panics);
        }

        // The entities that stay lose single types.
        let column = self.entities.column();
        for type_plan in &plan.types {
            losing.clear();
            select(&type_plan.losing, &mut losing);
            losing.subtract(&leaving);
            let written = type_plan.undo.as_ref().map(|undo| undo.net.written.eids());
            self.stores.take_back(type_plan.id, (&losing, written), column, panics);
        }
        self.scratch_sets.put_back(leaving);
        self.scratch_sets.put_back(losing);
    }

    /// Gives the world the checkpoint's entities, clusters, memberships and ledger.
    fn move_entities_and_groups(&mut self, plan: &RollbackPlan<'_>) {
        let RollbackPlan { target, entities, groups, .. } = plan;
        let stores = &mut self.stores;
        self.entities.roll_back(entities, &target.entities, stores, &mut self.scratch_sets.lend());
        self.groups.roll_back(groups, &target.unloaded_groups);
        self.follow_rules(&target.groupings);
    }

    /// Gives the stores, their shadows and the resources the checkpoint's values. Returns the old
    /// base's values that left the shadows, and the values that were replaced in the stores.
    fn put_values_back(
        &mut self,
        plan: &mut RollbackPlan<'_>,
        panics: &mut Panics,
    ) -> (BTreeMap<ComponentId, Copies>, Vec<Reverted>) {
        let (mut old_base, mut reverted) = (BTreeMap::new(), Vec::new());
        for TypePlan { id, undo, .. } in take(&mut plan.types) {
            let Some(undo) = undo else { continue };
            let (from_shadow, from_store) =
                self.stores.put_back(id, undo, self.entities.locator(), panics);
            old_base.insert(id, from_shadow);
            reverted.push(from_store);
        }
        let clones = take(&mut plan.resources);
        self.put_resources_back(&plan.target.resources, clones, plan.registry, panics);
        (old_base, reverted)
    }

    /// Makes the checkpoint the root of the timeline.
    fn make_base(
        &mut self,
        checkpoint: &Checkpoint,
        old_base: BTreeMap<ComponentId, Copies>,
        RollbackPlan { target, .. }: &mut RollbackPlan<'_>,
        panics: &mut Panics,
    ) {
        let timeline = self.timeline.as_mut().expect("hooks cannot end it");
        timeline.tree.go_to(&checkpoint.0, old_base, panics);
        let old_resources = std::mem::replace(&mut timeline.resources, take(&mut target.resources));
        // Dropping a resource or a function of `group_by` runs the user's code.
        panics.run(|| drop((old_resources, take(&mut target.groupings))));
    }

    /// Moves left-alone values out of the archive and into it, and has groups follow such values.
    fn keep_left_alone(&mut self, plan: &mut RollbackPlan<'_>, panics: &mut Panics) {
        if let Some(carrier) = plan.archived.reloaded.take() {
            self.take_left_alone_values(carrier, &plan.entities, plan.registry, panics);
        }
        if let Some(rewrite) = plan.archived.rewrite.take() {
            rewrite.finish(self, &plan.entities, panics);
        }
        for (id, eids) in take(&mut plan.reassigned) {
            self.review_assigned_groups(id, eids, |followed| plan.leaves_alone(followed), panics);
        }
    }

    /// Tells the followers of the values that arrived or were replaced, applies the commands of
    /// hooks, and passes on any panic.
    fn announce_rollback(&mut self, mut reverted: Vec<Reverted>, mut panics: Panics) {
        self.announce_with(Origin::RolledBack, &mut reverted, &mut panics);
        panics.run(|| drop(reverted));
        self.finish(panics);
    }
}
