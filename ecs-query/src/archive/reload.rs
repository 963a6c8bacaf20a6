//! Bringing entities back from an archive.
//!
//! 1. **Regroup** the archive if its groups may be out of date (`regroup.rs`). Otherwise the next
//!    step could miss members.
//! 2. **Look up** the members of the groups in the ledger, by chunk.
//! 3. **Fetch** them (`fetches.rs`): the worker decodes the chunks into carrier worlds. A prefetch
//!    starts this early. It comes before any entity is spawned, so a failure leaves all unloaded.
//! 4. **Spawn** them under their old eids, by the route that every spawn takes. [`Reloaded`] moves
//!    the values out of the carrier worlds and restores the memberships. Hooks then run.

use std::borrow::Borrow;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::fetches::CarriedEntities;
use super::{Archive, ArchiveError};
use crate::error::Error;
use crate::groups::ascending;
use crate::sets::{ChunkGroups, ChunkId, ChunkPart, EidRuns};
use crate::types::Origin;
use crate::world::{FirstEntity, NewEids, Spawner, World};

impl Archive {
    /// Has the archive's thread read and decode the members that these groups have in the archive.
    /// Says whether that is done, so that [`reload`](Self::reload) would not wait. It never waits
    /// itself, and can be called every frame. Costs a step for each run of those eids.
    ///
    /// The memory of prefetched entities is bounded. Past 4 MB, whatever has not been asked for for
    /// two seconds is dropped. Past 32 MB, and in an archive without a thread, nothing is fetched
    /// ahead and this says `true`.
    ///
    /// # Errors
    /// [`ArchiveError::OtherArchive`], or [`Error::Full`] for more than a world holds. A failure to
    /// read comes from the reload.
    pub fn prefetch(
        &mut self,
        world: &World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<bool, ArchiveError> {
        let wanted = self.unloaded_members(world, &ascending(groups))?;
        let Some(chunks) = world.groups.chunk_groups().filter(|_| self.runner.has_thread()) else {
            return Ok(true);
        };
        self.fetches.sweep(false, &self.refs, &self.runner);
        Ok(self.fetches.prefetch(&wanted, chunks, &self.runner))
    }

    fn unloaded_members(
        &self,
        world: &World,
        groups: &[u32],
    ) -> Result<Vec<ChunkPart>, ArchiveError> {
        self.check_owner(world)?;
        let wanted = world.groups.archived_members(groups, &world.entities);
        let count: u64 = wanted.iter().map(|part| part.eids.len()).sum();
        if count > World::MAX_ENTITIES as u64 { Err(Error::Full.into()) } else { Ok(wanted) }
    }

    /// Brings back every member that these groups have in the archive and no other entity,
    /// whichever of its groups each was unloaded with. Returns their number.
    ///
    /// They come back with their eids, order, components, tags, links and memberships. Their
    /// components count as [`Added`](crate::Added). Those that [die with a target](crate::Relation)
    /// which has died meanwhile come back, are counted, and are despawned at once.
    ///
    /// It waits for what was not [prefetched](Self::prefetch), and so for any save that is under
    /// way. Then it costs in proportion to the members. Those that were [evicted](Self::evict) long
    /// ago cost as much as [adopted](World#adoption) ones.
    ///
    /// It first [regroups](Self::regroup) the entities in the archive whose groups may be out of
    /// date:
    ///
    /// - Any of them, after a [`group_by`](World::group_by).
    /// - Those that a hook left in no group as they were unloaded.
    /// - Those that a rollback put back into the archive, if groups follow a type that it left
    ///   alone.
    /// - Those that an earlier reload could not read for this purpose. Until they can be read, each
    ///   reload tries them again, and they keep their old groups.
    ///
    /// # Errors
    /// [`ArchiveError::NotDecoded`], [`ArchiveError::Io`] or [`ArchiveError::Damaged`], each of
    /// which names the group. [`ArchiveError::Taken`], [`ArchiveError::OtherArchive`] or
    /// [`Error::Full`]. All members stay unloaded then.
    pub fn reload(
        &mut self,
        world: &mut World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<usize, ArchiveError> {
        self.check_owner(world)?;
        self.regroup_if_changed(world)?;
        let groups = ascending(groups);
        let wanted = self.unloaded_members(world, &groups)?;
        self.reload_parts(world, &wanted, &groups)
    }

    /// Reloads `wanted`. A failure names one of `groups`, if any of those has a member in its
    /// chunk.
    pub(super) fn reload_parts(
        &mut self,
        world: &mut World,
        wanted: &[ChunkPart],
        groups: &[u32],
    ) -> Result<usize, ArchiveError> {
        let Some(chunks) = world.groups.chunk_groups().filter(|_| !wanted.is_empty()) else {
            return Ok(0);
        };
        self.fetches.request(wanted, chunks, &self.runner);
        let carried = self.fetches.wait_for(wanted, &self.runner);
        let carried =
            carried.map_err(|(chunk, error)| error.in_group(world.group_in(chunk, groups)))?;
        let eids = ChunkPart::unite(wanted);
        let any_evicted = !wanted.iter().all(|part| chunks.has_indexes(part.chunk));
        let reloaded = Reloaded { archive: self, wanted, eids: &eids, any_evicted, carried };
        world.spawn_with(reloaded, Panics::default())?;
        Ok(eids.len() as usize)
    }
}

impl World {
    /// A group that has a member in a chunk of this world, and one of `preferred` if possible.
    fn group_in(&self, chunk: ChunkId, preferred: &[u32]) -> u32 {
        let has_member = |group: &u32| {
            self.groups
                .archived_members(&[*group], &self.entities)
                .iter()
                .any(|part| part.chunk == chunk)
        };
        let sheets = self.groups.chunk_groups().into_iter().flat_map(ChunkGroups::sheets);
        let any = || sheets.flat_map(|sheet| sheet.members()).find(|run| run.chunk == chunk);
        let found = preferred.iter().copied().find(has_member).or_else(|| Some(any()?.group));
        found.expect("a chunk is on a sheet")
    }
}

/// Entities that the archive has fetched, and that come back.
struct Reloaded<'a> {
    archive: &'a mut Archive,
    wanted: &'a [ChunkPart],
    /// All of `wanted`.
    eids: &'a EidRuns,
    any_evicted: bool,
    carried: Vec<CarriedEntities>,
}

impl Spawner for Reloaded<'_> {
    const ORIGIN: Origin = Origin::Reloaded;
    const MAY_CLOSE_LOOPS: bool = true;
    type Groups = Self;

    fn eids(&self) -> NewEids<'_> {
        NewEids::Reloaded { eids: self.eids, any_evicted: self.any_evicted }
    }

    fn store_values(
        self,
        world: &mut World,
        _: FirstEntity,
        _: &mut Panics,
    ) -> Result<Self, Error> {
        self.carried
            .iter()
            .for_each(|from| world.take_values(&mut from.carrier.lock(), &from.eids));
        Ok(self)
    }

    fn join_groups(reloaded: Self, world: &mut World, _: Eid) {
        let Reloaded { archive, wanted, eids, carried, .. } = reloaded;
        world.groups.unarchived(wanted, &world.entities);
        for CarriedEntities { dropped, eids, .. } in carried {
            if !dropped.is_empty() {
                world.leave_groups(dropped.into_iter().filter(|(_, eid)| eids.contains(*eid)));
            }
        }
        archive.fetches.consume(wanted, &archive.runner);
        world.drop_unfollowed_assigned_groups(eids);
    }
}
