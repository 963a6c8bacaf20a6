//! Removing entities, and closing the holes that they leave.

use std::borrow::Borrow;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::World;
use crate::error::Error;
use crate::groups::ascending;
use crate::store::Indexes;
use crate::types::{Cause, Despawning};

/// # Despawning, and the frame
///
/// Call [`update`](Self::update) once a frame.
///
/// ```
/// use ecs_query::{Despawning, Eid, World};
///
/// let mut world = World::new();
/// let [arrow, orc] = [(); 2].map(|()| world.spawn(()));
/// world.despawn(arrow)?;
/// world.despawn_later(orc)?; // Clean-up code can still see it.
/// assert_eq!(world.query::<Eid>().with::<Despawning>().single(), Ok(orc));
/// world.update();
/// assert!(world.is_empty());
/// # Ok::<(), ecs_query::Error>(())
/// ```
impl World {
    /// Removes an entity now, and drops its components. Costs a lookup, and **one more for each
    /// type with a destructor that the world holds**, whether or not the entity has it.
    /// [`despawn_later`](Self::despawn_later) shares that cost among the entities of a page.
    ///
    /// Every kind of despawn also [despawns or unlinks](crate::Relation) the entities that link to
    /// the entity. A despawn takes a step for each relation, and for each type that is watched,
    /// hooked or in a checkpoint.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub fn despawn(&mut self, eid: Eid) -> Result<(), Error> {
        let index = self.index_of(eid)?;
        match self.stores.is_followed() {
            true => self.despawn_one_followed(index),
            false => self.entities.despawn(index, &mut self.stores),
        }
        Ok(())
    }

    /// Sets [`Despawning`] on an entity, so that the next [`update`](Self::update) removes it.
    /// Costs a lookup.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    #[inline]
    pub fn despawn_later(&mut self, eid: Eid) -> Result<(), Error> {
        self.insert(eid, (Despawning,))
    }

    /// Removes every member of these groups now, and returns how many there were. Costs in
    /// proportion to the members. Unloaded members are not despawned, and stay in their groups.
    ///
    /// Groups that [follow a component](Self::group_by) are brought up to date first, as by
    /// [`update`](Self::update). So an entity is not despawned with a cell that it has already
    /// left.
    ///
    /// # Panics
    /// If bringing those groups up to date panics. No entity is despawned then.
    pub fn despawn_groups(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> usize {
        self.regroup_now();
        let mut panics = Panics::default();
        let (ids, mut doomed) = (ascending(groups), self.scratch_sets.take());
        self.entities.close_blocks_in(&ids);
        let groups = self.groups.select_leaving(&ids, &self.entities, &mut doomed);
        let members = doomed.count() as usize;
        self.despawn_followed(doomed, &mut panics);
        self.groups.despawned(&groups, &self.entities);
        self.finish(panics);
        members
    }

    /// Sets [`Despawning`] on every member of these groups that is not unloaded. Costs in
    /// proportion to those members.
    ///
    /// # Panics
    /// As for [`despawn_groups`](Self::despawn_groups). This too first updates the groups that
    /// follow a component.
    pub fn despawn_groups_later(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) {
        self.regroup_now();
        let ids = ascending(groups);
        self.entities.close_blocks_in(&ids);
        self.groups.select_and_prune(&ids, &self.entities, self.stores.despawning());
    }

    /// Ends a frame. It removes the entities that are [`Despawning`], updates the groups that
    /// [follow a component](Self::group_by), does a share of compaction, and frees some of the
    /// memory that removals and unloading have left idle. Call it every frame. Otherwise group
    /// selections keep stepping over dead members, and memory is not reclaimed.
    ///
    /// It costs in proportion to the entities removed since the last call, plus about 1,024, for
    /// each type that the neighbouring entities have. It also prunes up to about 16,000 dead or
    /// unloaded members from the groups in which a read has met many, and frees what only dropped
    /// [checkpoints](Self::checkpoint) needed.
    ///
    /// **Near [`MAX_ENTITIES`](Self::MAX_ENTITIES), spawns add to the cost too.** Once holes
    /// outnumber the free indexes, compaction moves up to 256 entities for each spawn or removal,
    /// instead of 12. So 10,000 spawns can cost the next update about 10 ms.
    ///
    /// # Panics
    /// If the world was loaded, and has not been given its [`group_by`](Self::group_by) again.
    pub fn update(&mut self) {
        let mut panics = Panics::default();
        if self.stores.is_followed() {
            self.update_followed(&mut panics);
        } else {
            let World { entities, stores, .. } = self;
            stores.drain_despawning(|stores, doomed| {
                entities.despawn_all(doomed, stores, &mut panics)
            });
        }
        let entities = &mut self.entities;
        let removals = entities.space().removals();
        entities.update(&mut self.stores);
        self.groups.update(removals, entities);
        self.scratch_sets.trim(entities.space().top());
        self.scratch_flags.trim(entities.space().top());
        panics.resume();
    }

    /// Closes every hole that despawns have left. It changes speed and memory only: entities that
    /// are [`Despawning`] stay. O(world).
    pub fn compact(&mut self) {
        self.entities.compact(&mut self.stores);
    }

    /// Compacts, drops dead members from groups, and frees spare memory. O(world).
    pub fn shrink_to_fit(&mut self) {
        let mut panics = Panics::default();
        self.collect_checkpoints(false, &mut panics);
        self.compact();
        self.groups.shrink_to_fit(&self.entities);
        self.stores.shrink_to_fit(self.entities.space().top());
        self.entities.shrink_to_fit();
        (self.scratch_sets, self.scratch_lists, self.scratch_flags) = Default::default();
        panics.resume();
    }

    /// Removes every entity, including unloaded ones, and every group. Resources, tracking, hooks,
    /// clusters and [`group_by`](Self::group_by) stay, and the eid counter is not reset. O(world).
    pub fn clear(&mut self) {
        let mut panics = Panics::default();
        self.announce_loss(Indexes::All, Cause::Despawned, &mut panics);
        self.clear_entities(&mut panics);
        self.finish(panics);
    }

    pub(crate) fn clear_entities(&mut self, panics: &mut Panics) {
        self.groups.clear();
        self.entities.clear(&mut self.stores, panics);
    }

    #[cold]
    #[inline(never)]
    fn despawn_one_followed(&mut self, index: u32) {
        let mut panics = Panics::default();
        if self.is_target(index) {
            let mut doomed = self.scratch_sets.take();
            doomed.insert(index);
            self.despawn_followed(doomed, &mut panics);
        } else {
            self.announce_loss(Indexes::One(index), Cause::Despawned, &mut panics);
            self.entities.despawn_noted(index, &mut self.stores, &mut panics);
        }
        self.finish(panics);
    }

    /// Despawns the live entities among `doomed`, and despawns or unlinks the entities that link to
    /// them. `doomed` must have no unloaded index. It is a scratch set, which this puts back.
    pub(crate) fn despawn_followed(&mut self, mut doomed: Bits, panics: &mut Panics) {
        if self.stores.is_followed() {
            let targets = self.add_dependants(&mut doomed);
            let loss = self.begin_loss(None, Indexes::Some(&doomed), Cause::Despawned, panics);
            self.unlink_survivors(&targets, &doomed, panics);
            self.confirm_loss(loss);
        }
        self.entities.despawn_all(&doomed, &mut self.stores, panics);
        self.scratch_sets.put_back(doomed);
    }

    /// The part of an update that only a world with followers needs.
    #[inline(never)]
    fn update_followed(&mut self, panics: &mut Panics) {
        if let Some(tag) = self.stores.despawning_now() {
            // Hooks can still see the tag. An entity on which a hook sets it waits for the next
            // update.
            let (mut tagged, mut doomed) = (self.scratch_sets.take(), self.scratch_sets.take());
            tagged.unite(tag);
            doomed.unite(tag);
            self.despawn_followed(doomed, panics);
            self.stores.despawning().subtract(&tagged);
            self.scratch_sets.put_back(tagged);
            self.apply_hook_commands(panics);
        }
        self.regroup_all(panics);
        self.collect_checkpoints(true, panics);
    }
}
