//! The frame's share of letting groups go to an archive and come back.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::fetches::Share;
use super::{Archive, ArchiveError};
use crate::error::Error;
use crate::groups::{ArchiveHandle, GroupedBy, NewChunks, ascending};
use crate::save::Saver;
use crate::sets::{ChunkGroups, ChunkId, ChunkPart, EidRuns, MemberRun};
use crate::store::{Indexes, Stores};
use crate::types::{Cause, Descriptor, Origin};
use crate::world::{First, NewEids, Spawner, World};

/// Entities that may wait to be encoded. More would ride out a longer stall of the disk, and take
/// more memory.
const MOST_WAITING: usize = 1 << 18;

/// The live members of some groups, each under the first of those that has it.
pub(super) struct Leaving {
    pub(super) shares: Vec<(u32, EidRuns)>,
    /// Each group, with whether it lists somebody who will be unloaded and is not in its share.
    pub(super) groups: Vec<(u32, bool)>,
}

impl Leaving {
    /// It also sets their indexes in `all`.
    fn select(world: &World, groups: &[u32], all: &mut Bits) -> Leaving {
        let mut leaving = Leaving { shares: Vec::new(), groups: Vec::new() };
        for &id in groups {
            if let Some((share, has_others)) = world.groups.select_share(id, &world.entities, all) {
                leaving.groups.push((id, has_others));
                leaving.shares.extend((!share.is_empty()).then_some((id, share)));
            }
        }
        leaving
    }

    /// Has entities that have just joined other groups leave with those.
    fn follow(&mut self, moved: BTreeMap<Eid, u32>) {
        if moved.is_empty() {
            return;
        }
        let (all, mut shares) = (moved.keys().copied().collect(), BTreeMap::<_, Vec<_>>::new());
        for (group, eids) in self.shares.drain(..) {
            shares.entry(group).or_default().extend_from_slice(eids.without(&all).runs());
        }
        for (eid, group) in moved {
            shares.entry(group).or_default().push(eid.get()..eid.get() + 1);
        }
        let groups = self.groups.iter().map(|own| own.0).chain(shares.keys().copied());
        self.groups = ascending(groups).into_iter().map(|group| (group, true)).collect();
        shares.retain(|_, runs| !runs.is_empty());
        self.shares
            .extend(shares.into_iter().map(|(group, runs)| (group, EidRuns::from_iter(runs))));
    }
}

/// # Streaming
///
/// An unloaded entity keeps its eid, its place in eid order, its memberships and its
/// [links](crate::Relation), and [`World::status`] knows it. For that the world keeps about 4 bytes
/// for each run of consecutive eids, and as many for each such run in each of their groups.
impl Archive {
    /// Takes the live members of these groups out of the world, and returns their number. It moves
    /// their values to the archive's thread, and so costs in proportion to the members.
    ///
    /// They keep their places among the world's [`MAX_ENTITIES`](World::MAX_ENTITIES), at under a
    /// byte each, or 2 where eids have gaps. So they come back without moving anybody.
    ///
    /// Hooks see each value before it is encoded, and what they leave in it is stored, in the group that
    /// it then gives. Values of a type that is [`not_saved`](crate::Registry::not_saved) are dropped.
    ///
    /// Groups that [follow a component](World::group_by) are brought up to date first, as by
    /// [`update`](World::update), so each entity leaves with the group that its value gives.
    ///
    /// # Errors
    /// [`SaveError::Unregistered`](crate::SaveError::Unregistered), [`ArchiveError::UnsavedGroup`],
    /// [`Error::NoGroupFunction`] or [`ArchiveError::OtherArchive`]. Nothing is unloaded then. A later failure comes from
    /// [`poll`](Self::poll).
    pub fn unload(
        &mut self,
        world: &mut World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<usize, ArchiveError> {
        self.send_away(world, &ascending(groups), false)
    }

    /// As [`unload`](Self::unload), but the members give up their places. So do those that
    /// were unloaded before, and all who left in one group with those. A world can have any number
    /// of such entities. Returns how many were still live.
    ///
    /// **Reloading them may move every higher eid that has a place.** So unload what may soon come
    /// back, and evict what is far.
    ///
    /// # Errors
    /// As for [`unload`](Self::unload).
    pub fn evict(
        &mut self,
        world: &mut World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<usize, ArchiveError> {
        self.send_away(world, &ascending(groups), true)
    }

    fn send_away(
        &self,
        world: &mut World,
        groups: &[u32],
        evicts: bool,
    ) -> Result<usize, ArchiveError> {
        self.check_owner(world)?;
        world.check_functions()?;
        world.regroup_now();
        let (mut members, mut panics) = (world.spares.take(), Panics::default());
        let leaving = Leaving::select(world, groups, &mut members);
        let count = members.count() as usize;
        if count > 0 {
            Saver::new(world, &members, &self.registry)?;
            let unsaved = world.placed(Indexes::Some(&members), |of| self.registry.lacks_name(of));
            if let Some(own) = unsaved.iter().find(|own| groups.binary_search(&own.0).is_ok()) {
                return Err(ArchiveError::UnsavedGroup(own.0));
            }
        }
        world.entities.close_blocks_in(groups);
        self.take_out(world, &members, leaving, &mut panics);
        world.spares.put_back(members);
        if evicts {
            let near =
                world.groups.mark_evicted(&world.groups.archived_members(groups, &world.entities));
            world.evict_eids(&near);
        }
        world.finish(panics);
        Ok(count)
    }

    /// Unloads the live `members`, which are those of `leaving` and can be saved.
    pub(super) fn take_out(
        &self,
        world: &mut World,
        members: &Bits,
        mut leaving: Leaving,
        panics: &mut Panics,
    ) {
        if !members.is_empty() {
            self.runner.wait_until(|backlog| backlog.entities < MOST_WAITING);
            world.announce_loss(Indexes::Some(members), Cause::Unloaded, panics);
            let moved = match world.hooks {
                Some(_) => {
                    world.regroup_leaving(members, |key| !self.registry.lacks_name(key), panics)
                }
                None => Vec::new(),
            };
            leaving.follow(moved.iter().filter_map(|&(eid, to)| Some((eid, to?))).collect());
            let unsaved = world.placed(Indexes::Some(members), |of| self.registry.lacks_name(of));
            unsaved.into_iter().for_each(|(group, eid)| _ = world.groups.remove(group, eid));
            self.hand_to_thread(world, members, leaving, panics);
            let groupless = moved.iter().filter(|own| own.1.is_none()).map(|own| own.0);
            world.groups.add_suspects(&groupless.collect());
        }
    }

    fn hand_to_thread(
        &self,
        world: &mut World,
        members: &Bits,
        leaving: Leaving,
        panics: &mut Panics,
    ) {
        let (mut values, count) = (Stores::new(), members.count());
        let places = (world.entities.space(), members);
        let is_saved = |of: &Descriptor| !self.registry.lacks_name(of.key());
        values.insert_taken(&mut world.stores, places, &Vec::from_iter(0..count), is_saved);

        let (mut groups, mut chunk_parts) = (Vec::new(), Vec::new());
        let mut runs =
            Vec::with_capacity(leaving.shares.iter().map(|own| own.1.runs().len()).sum());
        for (group, eids) in leaving.shares {
            let chunk = self.refs.new_chunk(eids.runs().len());
            runs.extend(eids.runs().iter().map(|run| MemberRun {
                chunk,
                group,
                eids: run.clone(),
            }));
            groups.push(group);
            chunk_parts.push(ChunkPart { chunk, eids });
        }
        world.entities.archive(members, &chunk_parts, &mut world.stores, panics);
        if world.groups.chunk_groups().is_none() {
            let grouped_by = GroupedBy::These(world.functions_serial());
            world
                .groups
                .set_chunk_groups(ChunkGroups::new(self.refs.clone(), Vec::new()), grouped_by);
            world.groups.set_archive(self.handle.clone());
        }
        world.groups.archived(runs, &leaving.groups, &world.entities);
        self.handle.store(NewChunks { chunks: chunk_parts, groups, values, dropped: Vec::new() });
    }

    /// Has the archive's thread read and decode the members that these groups have in the archive.
    /// Says whether that is done, so that [`reload`](Self::reload) would not wait. It never waits
    /// itself, and can be called every frame. Costs a step for each run of those eids.
    ///
    /// What waits for its reload is bounded. Past 4 MB, what nobody has asked about for two seconds is
    /// dropped. Past 32 MB, and in an archive without a thread, nothing is fetched ahead and this says
    /// `true`.
    ///
    /// # Errors
    /// [`ArchiveError::OtherArchive`], or [`Error::Full`] for more than a world holds. A failure to
    /// read comes from the reload.
    pub fn prefetch(
        &mut self,
        world: &World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<bool, ArchiveError> {
        let wanted = self.members_of(world, &ascending(groups))?;
        let Some(chunks) = world.groups.chunk_groups().filter(|_| self.runner.has_thread()) else {
            return Ok(true);
        };
        self.fetches.sweep(false, &self.refs, &self.runner);
        Ok(self.fetches.prefetch(&wanted, chunks, &self.runner))
    }

    fn members_of(&self, world: &World, groups: &[u32]) -> Result<Vec<ChunkPart>, ArchiveError> {
        self.check_owner(world)?;
        let wanted = world.groups.archived_members(groups, &world.entities);
        let count: u64 = wanted.iter().map(|own| own.eids.len()).sum();
        if count > World::MAX_ENTITIES as u64 { Err(Error::Full.into()) } else { Ok(wanted) }
    }

    /// Brings back every member that these groups have in the archive and nobody else, whichever of
    /// its groups it left with. Returns their number.
    ///
    /// They come back with their eids, order, components, tags, links and memberships. Their components
    /// count as [`Added`](crate::Added). Those that [die with a target](crate::Relation) which has died
    /// meanwhile come back, are counted, and are despawned at once.
    ///
    /// It waits for what was not [prefetched](Self::prefetch), and so for any save that is under way.
    /// Then it costs in proportion to the members, and if some were [evicted](Self::evict), to the
    /// entities above them. The first reload after a [`group_by`](World::group_by) may
    /// [`regroup`](Self::regroup) the archive first.
    ///
    /// # Errors
    /// [`ArchiveError::NotDecoded`], [`ArchiveError::Io`] or [`ArchiveError::Damaged`], each of which names
    /// the group. [`ArchiveError::Taken`], [`ArchiveError::OtherArchive`] or [`Error::Full`]. All of them
    /// stay unloaded then.
    pub fn reload(
        &mut self,
        world: &mut World,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) -> Result<usize, ArchiveError> {
        self.check_owner(world)?;
        self.regroup_if_changed(world)?;
        let groups = ascending(groups);
        let wanted = self.members_of(world, &groups)?;
        self.bring_back(world, &wanted, &groups)
    }

    /// Reloads `wanted`. A failure names one of `groups`, if any of those has a member in its cell.
    pub(super) fn bring_back(
        &mut self,
        world: &mut World,
        wanted: &[ChunkPart],
        groups: &[u32],
    ) -> Result<usize, ArchiveError> {
        let Some(chunks) = world.groups.chunk_groups().filter(|_| !wanted.is_empty()) else {
            return Ok(0);
        };
        self.fetches.request(wanted, chunks, &self.runner);
        let shares = self.fetches.wait_for(wanted, &self.runner);
        let shares =
            shares.map_err(|(chunk, error)| error.in_group(world.group_in(chunk, groups)))?;
        let eids = ChunkPart::unite(wanted);
        let any_evicted = !wanted.iter().all(|own| chunks.has_indexes(own.chunk));
        let reloaded = Reloaded { archive: self, wanted, eids: &eids, any_evicted, shares };
        world.spawn_with(reloaded, Panics::default())?;
        Ok(eids.len() as usize)
    }
}

impl World {
    /// A group that has a member in a cell of this world, and one of `preferred` if that can be.
    fn group_in(&self, chunk: ChunkId, preferred: &[u32]) -> u32 {
        let has_member = |group: &u32| {
            self.groups
                .archived_members(&[*group], &self.entities)
                .iter()
                .any(|own| own.chunk == chunk)
        };
        let sheets = self.groups.chunk_groups().into_iter().flat_map(ChunkGroups::sheets);
        let any = || sheets.flat_map(|sheet| sheet.members()).find(|run| run.chunk == chunk);
        let found = preferred.iter().copied().find(has_member).or_else(|| Some(any()?.group));
        found.expect("a cell is on a sheet")
    }
}

/// Entities that the archive has fetched, and that come back.
struct Reloaded<'a> {
    archive: &'a mut Archive,
    wanted: &'a [ChunkPart],
    /// All of `wanted`.
    eids: &'a EidRuns,
    any_evicted: bool,
    shares: Vec<Share>,
}

impl Spawner for Reloaded<'_> {
    const ORIGIN: Origin = Origin::Reloaded;
    const MAY_CLOSE_LOOPS: bool = true;
    type Groups = Self;

    fn eids(&self) -> NewEids<'_> {
        NewEids::Reloaded { eids: self.eids, any_evicted: self.any_evicted }
    }

    fn store_values(self, world: &mut World, _: First, _: &mut Panics) -> Result<Self, Error> {
        self.shares.iter().for_each(|share| world.take_values(&mut share.part.lock(), &share.eids));
        Ok(self)
    }

    fn join_groups(
        Reloaded { archive, wanted, eids, shares, .. }: Self,
        world: &mut World,
        _: Eid,
    ) {
        world.groups.unarchived(wanted, &world.entities);
        for Share { dropped, eids, .. } in
            shares.into_iter().filter(|share| !share.dropped.is_empty())
        {
            world.leave_groups(dropped.into_iter().filter(|(_, eid)| eids.contains(*eid)));
        }
        archive.fetches.consume(wanted, &archive.runner);
        world.drop_unfollowed_assigned_groups(eids);
    }
}
