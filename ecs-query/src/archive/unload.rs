//! Taking groups out of a world and into an archive.
//!
//! 1. **Regroup** the entities whose values have changed, so that each leaves with the right group.
//! 2. **Select** the live members, each under the first of the groups that has it.
//! 3. **Check** that they can be saved. This is the last step that can fail.
//! 4. **Announce** the loss. Hooks may change values, so groups then follow those once more.
//! 5. **Move** the values out, and record one new chunk for each group in the ledger. The worker
//!    encodes the chunks later.
//! 6. **Evict**, if that was asked for: make the indexes dead, and hold them for a while.
//!
//! The commands of hooks are applied at the end.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::{Archive, ArchiveError};
use crate::groups::{ArchiveHandle, GroupedBy, NewChunks, ascending};
use crate::save::Saver;
use crate::sets::{ChunkGroups, ChunkPart, EidRuns, MemberRun};
use crate::store::{Indexes, Stores};
use crate::types::{Cause, Descriptor};
use crate::world::World;

/// Entities that may wait to be encoded. More would ride out a longer stall of the disk, and take
/// more memory.
const MOST_WAITING: usize = 1 << 18;

/// The live members of some groups, each under the first of those that has it.
pub(super) struct LeavingGroups {
    pub(super) by_group: Vec<(u32, EidRuns)>,
    /// Each group, with whether it lists an entity that will be unloaded and is not under it in
    /// `by_group`.
    pub(super) groups: Vec<(u32, bool)>,
}

impl LeavingGroups {
    /// Selects the members of `groups`, and sets their indexes in `all`.
    fn select(world: &World, groups: &[u32], all: &mut Bits) -> LeavingGroups {
        let mut leaving = LeavingGroups { by_group: Vec::new(), groups: Vec::new() };
        for &id in groups {
            if let Some((eids, has_others)) =
                world.groups.select_new_members(id, &world.entities, all)
            {
                leaving.groups.push((id, has_others));
                leaving.by_group.extend((!eids.is_empty()).then_some((id, eids)));
            }
        }
        leaving
    }

    /// Makes entities that have just moved to other groups leave with those groups.
    fn apply_moves(&mut self, moved: BTreeMap<Eid, u32>) {
        if moved.is_empty() {
            return;
        }
        let (all, mut by_group) = (moved.keys().copied().collect(), BTreeMap::<_, Vec<_>>::new());
        for (group, eids) in self.by_group.drain(..) {
            by_group.entry(group).or_default().extend_from_slice(eids.without(&all).runs());
        }
        for (eid, group) in moved {
            by_group.entry(group).or_default().push(eid.get()..eid.get() + 1);
        }
        let groups = self.groups.iter().map(|&(group, _)| group).chain(by_group.keys().copied());
        self.groups = ascending(groups).into_iter().map(|group| (group, true)).collect();
        by_group.retain(|_, runs| !runs.is_empty());
        self.by_group
            .extend(by_group.into_iter().map(|(group, runs)| (group, EidRuns::from_iter(runs))));
    }
}

/// # Streaming
///
/// An unloaded entity keeps its eid, its position in eid order, its memberships and its
/// [links](crate::Relation), and [`World::status`] knows it. For that the world keeps about 4 bytes
/// for each run of consecutive eids, and as many for each such run in each of their groups.
impl Archive {
    /// Takes the live members of these groups out of the world, and returns their number. It moves
    /// their values to the archive's thread, and so costs in proportion to the members.
    ///
    /// They still count towards the world's [`MAX_ENTITIES`](World::MAX_ENTITIES), at under a byte
    /// each, or 2 where eids have gaps. So they come back without moving any other entity.
    ///
    /// Hooks see each value before it is encoded, and the value is stored as they leave it, in the
    /// group that it then gives. Values of a type that is [`not_saved`](crate::Registry::not_saved)
    /// are dropped.
    ///
    /// Groups that [follow a component](World::group_by) are brought up to date first, as by
    /// [`update`](World::update), so each entity leaves with the group that its value gives.
    ///
    /// # Errors
    /// [`SaveError::Unregistered`](crate::SaveError::Unregistered), [`ArchiveError::UnsavedGroup`],
    /// [`Error::NoGroupFunction`](crate::Error::NoGroupFunction) or [`ArchiveError::OtherArchive`].
    /// Nothing is unloaded then. A later failure comes from [`poll`](Self::poll).
    pub fn unload(
        &mut self,
        world: &mut World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<usize, ArchiveError> {
        self.unload_groups(world, &ascending(groups), false)
    }

    /// As [`unload`](Self::unload), but the members stop counting towards
    /// [`MAX_ENTITIES`](World::MAX_ENTITIES). So do members that were unloaded before, and all
    /// entities that were unloaded in one group with those. A world can have any number of evicted
    /// entities. Returns how many members were still live.
    ///
    /// The world keeps their positions in eid order open, and they return as cheaply as unloaded
    /// ones, until [`compact`](World::compact) or until it keeps more than 4,096 and half of
    /// its live entities. After that a reload makes room as an [adoption](World#adoption) does,
    /// which costs most where the members' eids are far apart.
    ///
    /// # Errors
    /// As for [`unload`](Self::unload).
    pub fn evict(
        &mut self,
        world: &mut World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<usize, ArchiveError> {
        self.unload_groups(world, &ascending(groups), true)
    }

    fn unload_groups(
        &self,
        world: &mut World,
        groups: &[u32],
        evicts: bool,
    ) -> Result<usize, ArchiveError> {
        self.check_owner(world)?;
        world.check_functions()?;
        world.regroup_now();

        let (mut members, mut panics) = (world.scratch_sets.take(), Panics::default());
        let leaving = LeavingGroups::select(world, groups, &mut members);
        let count = members.count() as usize;
        if count > 0 {
            self.check_can_unload(world, &members, groups)?;
        }
        world.entities.close_blocks_in(groups);
        self.unload_members(world, &members, leaving, &mut panics);
        world.scratch_sets.put_back(members);
        if evicts {
            let unloaded = world.groups.archived_members(groups, &world.entities);
            world.evict_chunks(&unloaded);
        }
        world.finish(panics);
        Ok(count)
    }

    /// Fails if a member has an unregistered type, or if one of `groups` follows an unsaved type.
    fn check_can_unload(
        &self,
        world: &World,
        members: &Bits,
        groups: &[u32],
    ) -> Result<(), ArchiveError> {
        Saver::new(world, members, &self.registry)?;
        let mut unsaved = self.unsaved_memberships(world, members).into_iter();
        match unsaved.find(|(group, _)| groups.binary_search(group).is_ok()) {
            Some((group, _)) => Err(ArchiveError::UnsavedGroup(group)),
            None => Ok(()),
        }
    }

    /// The memberships of `members` that follow a type which is not saved.
    pub(super) fn unsaved_memberships(&self, world: &World, members: &Bits) -> Vec<(u32, Eid)> {
        world.assigned_memberships(Indexes::Some(members), |of| self.registry.is_unsaved(of))
    }

    /// Unloads the live `members`, which are the entities of `leaving` and can be saved.
    pub(super) fn unload_members(
        &self,
        world: &mut World,
        members: &Bits,
        mut leaving: LeavingGroups,
        panics: &mut Panics,
    ) {
        if members.is_empty() {
            return;
        }
        self.runner.wait_until(|backlog| backlog.entities < MOST_WAITING);

        world.announce_loss(Indexes::Some(members), Cause::Unloaded, panics);
        let moved = match world.hooks {
            Some(_) => world.regroup_leaving(members, |key| !self.registry.is_unsaved(key), panics),
            None => Vec::new(),
        };
        leaving.apply_moves(moved.iter().filter_map(|&(eid, to)| Some((eid, to?))).collect());
        for (group, eid) in self.unsaved_memberships(world, members) {
            world.groups.remove(group, eid);
        }

        let values = self.take_saved_values(world, members);
        let (chunks, groups) = self.record_chunks(world, members, leaving, panics);
        self.handle.store(NewChunks { chunks, groups, values, dropped: Vec::new() });

        // An entity that a hook left in no group has kept its old one. The next reload finds it.
        let groupless = moved.iter().filter(|(_, to)| to.is_none()).map(|&(eid, _)| eid);
        world.groups.add_suspects(&groupless.collect());
    }

    /// Moves the saved values of `members` into new stores, where each index is the entity's rank.
    fn take_saved_values(&self, world: &mut World, members: &Bits) -> Stores {
        let (mut values, ranks) = (Stores::new(), Vec::from_iter(0..members.count()));
        let is_saved = |of: &Descriptor| !self.registry.is_unsaved(of.key());
        values.insert_taken(&mut world.stores, (world.entities.space(), members), &ranks, is_saved);
        values
    }

    /// Marks `members` as unloaded, drops their remaining values, and enters them in the ledger.
    /// Returns the new chunks, and the group of each.
    fn record_chunks(
        &self,
        world: &mut World,
        members: &Bits,
        leaving: LeavingGroups,
        panics: &mut Panics,
    ) -> (Vec<ChunkPart>, Vec<u32>) {
        if world.groups.chunk_groups().is_none() {
            let empty = ChunkGroups::new(self.refs.clone(), Vec::new());
            world.groups.set_chunk_groups(empty, GroupedBy::Functions(world.functions_serial()));
            world.groups.set_archive(self.handle.clone());
        }
        let ledger = world.groups.chunk_groups().expect("it has been given one");
        let (mut chunks, mut groups) = (Vec::new(), Vec::new());
        let run_count = leaving.by_group.iter().map(|(_, eids)| eids.runs().len()).sum();
        let mut runs = Vec::with_capacity(run_count);
        for (group, eids) in leaving.by_group {
            let chunk = ledger.new_chunk(&eids);
            runs.extend(eids.runs().iter().cloned().map(|eids| MemberRun { chunk, group, eids }));
            chunks.push(ChunkPart { chunk, eids });
            groups.push(group);
        }
        world.entities.archive(members, &chunks, &mut world.stores, panics);
        world.groups.archived(runs, &leaving.groups, &world.entities);
        (chunks, groups)
    }
}

impl World {
    /// Evicts all unloaded entities of the chunks that these parts belong to.
    pub(super) fn evict_chunks(&mut self, parts: &[ChunkPart]) {
        let with_indexes = self.groups.mark_evicted(parts);
        let mut indexes = self.scratch_sets.lend();
        with_indexes.select_unloaded(self.entities.column(), &mut indexes);
        self.entities.evict(&indexes, &mut self.stores);
    }
}
