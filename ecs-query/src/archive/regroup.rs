//! Moving the entities in an archive to the groups that new functions give them.
//!
//! A cell holds each entity's placement and never changes, so they come back and leave again.

use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::fetches::Apart;
use super::runner::Backlog;
use super::stream::Leaving;
use super::{Archive, ArchiveError};
use crate::groups::GroupedBy;
use crate::save::Saver;
use crate::sets::{ChunkGroups, ChunkPart, EidRuns};
use crate::store::Indexes;
use crate::world::{Agreement, World};

/// Entities that are decoded together. More would take more memory, and move the loaded less often.
const BATCH: u64 = 1 << 16;
/// The most cells, and about the most entities, on which a reload tries a function that was given again.
const TRIED: (usize, u64) = (1024, BATCH);

/// Takes portions from the front, up to about so many entities.
fn take_some<'a>(rest: &mut &'a [ChunkPart], most: u64) -> &'a [ChunkPart] {
    let mut count = 0;
    let fits = |own: &&ChunkPart| {
        let has_room = count < most;
        count += own.eids.len();
        has_room
    };
    let taken = rest.iter().take_while(fits).count();
    rest.split_off(..taken).unwrap_or_default()
}

/// What decoding some chunk parts has shown.
struct Inspection {
    read: Vec<ChunkPart>,
    /// The parts whose chunks could not be read or decoded.
    unread: Vec<ChunkPart>,
    /// Whether a function puts an entity of `read` in another group than its assigned one.
    any_moves: bool,
    /// Whether a chunk failed, was not stored, or has memberships that followed a skipped type.
    has_exceptions: bool,
}

/// # Groups that follow a component
impl Archive {
    /// Moves the world's entities in the archive to the groups that its [`group_by`](World::group_by)
    /// functions give now. The next [`reload`](Self::reload) does so by itself after a function has been
    /// added or replaced in play, and after each load into a world whose function was replaced.
    ///
    /// A function that a loaded world is given again is taken to be the one that it was saved with. The
    /// first reload tries it on up to 1,024 cells from all over the archive, and regroups if it would move
    /// anybody. To try all would make each load cost the whole archive. So call this where a new version
    /// of the game changes the groups of only a part of a larger map.
    ///
    /// It decodes every cell of the world, 65,536 entities at a time. If any of those must move, they are
    /// reloaded and unloaded again, which hooks and watchers see. One that is left in no group stays
    /// loaded. Slots keep the groups that they were saved with.
    ///
    /// ```
    /// use ecs_query::{Archive, Registry, World};
    ///
    /// let (mut world, mut registry) = (World::new(), Registry::new());
    /// registry.saved::<u32>("position", 1);
    /// let mut archive = Archive::in_memory(registry)?;
    /// world.group_by(|x: &u32| x / 10);
    /// world.spawn((75u32,));
    /// archive.evict(&mut world, [7])?;
    ///
    /// world.group_by(|x: &u32| x / 25);
    /// archive.regroup(&mut world)?;
    /// assert!(world.unloaded_groups().eq([3]));
    /// # Ok::<(), ecs_query::ArchiveError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reload`](Self::reload) and [`unload`](Self::unload). Those that were moved by then stay
    /// so, and another call goes on with the rest.
    pub fn regroup(&mut self, world: &mut World) -> Result<(), ArchiveError> {
        self.check_owner(world)?;
        world.check_functions()?;
        self.regroup_all(world, true)
    }

    /// Unless it `is_thorough`, it passes over the cells that cannot be read.
    fn regroup_all(&mut self, world: &mut World, is_thorough: bool) -> Result<(), ArchiveError> {
        let Some(chunks) = world.groups.chunk_groups() else { return Ok(()) };
        self.regroup_some(world, chunks.chunk_parts(|_| u64::MAX), is_thorough)?;
        world.groups.set_grouped_by(GroupedBy::These(world.functions_serial()));
        Ok(())
    }

    fn regroup_some(
        &mut self,
        world: &mut World,
        chunk_parts: Vec<ChunkPart>,
        is_thorough: bool,
    ) -> Result<(), ArchiveError> {
        let has_indexes = |own: &ChunkPart| {
            world.groups.chunk_groups().is_some_and(|all| all.has_indexes(own.chunk))
        };
        let (near, far): (Vec<_>, _) = chunk_parts.into_iter().partition(has_indexes);
        for (all, evicts) in [(near, false), (far, true)] {
            let mut rest = &all[..];
            while let batch @ [_, ..] = take_some(&mut rest, BATCH) {
                // Hooks may have released some meanwhile.
                let batch = world.entities.chunk_index().chunk_parts_in(&ChunkPart::unite(batch));
                let Inspection { read, unread, any_moves, has_exceptions } =
                    self.inspect(world, batch.clone())?;
                let moving = if is_thorough && has_exceptions {
                    batch
                } else if any_moves {
                    world.groups.add_suspects(&ChunkPart::unite(&unread));
                    read
                } else {
                    world.groups.add_suspects(&ChunkPart::unite(&unread));
                    world.groups.clear_suspects(&read);
                    continue;
                };
                self.bring_back(world, &moving, &[])?;
                self.send_back(world, &ChunkPart::unite(&moving), evicts)?;
            }
        }
        Ok(())
    }

    /// Sees to it that the entities in the archive are where the world's functions put them.
    pub(super) fn regroup_if_changed(&mut self, world: &mut World) -> Result<(), ArchiveError> {
        let is_due = world.agreement() != Agreement::Known || world.groups.suspects().is_some();
        if !is_due || world.functions_serial() == 0 || world.check_functions().is_err() {
            return Ok(());
        }
        // These go first, or the sample might take one of them for a sign of another function.
        let suspects =
            world.groups.suspects().map(|own| world.entities.chunk_index().chunk_parts_in(own));
        self.regroup_some(world, suspects.unwrap_or_default(), false)?;
        let has_changed = match (world.agreement(), world.groups.chunk_groups()) {
            (Agreement::Assumed, Some(all)) => {
                let Inspection { read, unread, any_moves, .. } =
                    self.inspect(world, sample(all))?;
                if read.is_empty() {
                    // That says nothing about the functions, so the next reload samples again.
                    return Ok(());
                }
                world.groups.add_suspects(&ChunkPart::unite(&unread));
                any_moves
            }
            (agreement, _) => agreement == Agreement::Doubtful,
        };
        if has_changed {
            return self.regroup_all(world, false);
        }
        world.groups.set_grouped_by(GroupedBy::These(world.functions_serial()));
        Ok(())
    }

    /// Decodes copies of some unloaded entities, and asks the world's functions about them.
    fn inspect(&self, world: &World, parts: Vec<ChunkPart>) -> Result<Inspection, ArchiveError> {
        let (asked, mut panics) = (parts.clone(), Panics::default());
        let fetched = self.runner.ask(move |worker| Ok(worker.fetch(&asked)))?;
        let has_exceptions = !fetched.apart.is_empty() || !fetched.dropped.is_empty();
        let any_moves = world.would_move_any(&mut fetched.part.lock(), &mut panics);
        let has_failed =
            |part: &ChunkPart| matches!(fetched.apart.get(&part.chunk), Some(Apart::Failed(_)));
        let (unread, read) = parts.into_iter().partition(has_failed);
        self.runner.submit(Backlog::default(), move |_| drop(fetched));
        Ok(panics.resume_or(Inspection { read, unread, any_moves, has_exceptions }))
    }

    /// Unloads those of `eids` that are live and in a group, each with its lowest.
    fn send_back(
        &self,
        world: &mut World,
        eids: &EidRuns,
        evicts: bool,
    ) -> Result<(), ArchiveError> {
        world.regroup_now();
        let (mut members, mut shares) = (Bits::new(), BTreeMap::<u32, EidRuns>::new());
        eids.select_live(world.column(), &mut members);
        let mut panics = Panics::default();
        world.regroup_indexes(&members, &mut panics);
        Saver::new(world, &members, &self.registry)?;
        let mut unsaved = world.placed(Indexes::Some(&members), |of| self.registry.lacks_name(of));
        unsaved.sort_unstable();
        members.clear();
        world.groups.for_each_listed(eids, |group, eid| {
            let eid = Eid::new(eid).filter(|&eid| unsaved.binary_search(&(group, eid)).is_err());
            let is_new = |eid: &Eid| world.index_of(*eid).is_ok_and(|index| members.insert(index));
            if let Some(eid) = eid.filter(is_new).map(Eid::get) {
                shares.entry(group).or_default().push(eid..eid + 1);
            }
        });
        let groups = shares.keys().map(|&group| (group, true)).collect();
        let leaving = Leaving { shares: Vec::from_iter(shares), groups };
        self.take_out(world, &members, leaving, &mut panics);
        if evicts {
            let near =
                world.groups.mark_evicted(&world.entities.chunk_index().chunk_parts_in(eids));
            world.evict_eids(&near);
        }
        world.finish(panics);
        Ok(())
    }
}

/// Some cells from all over the ledger.
fn sample(chunks: &ChunkGroups) -> Vec<ChunkPart> {
    let ids = || chunks.sheets().flat_map(|sheet| sheet.chunk_ids());
    let step = ids().count().div_ceil(TRIED.0);
    let spread: Vec<_> = ids().step_by(step).filter_map(|chunk| chunks.chunk_part(chunk)).collect();
    take_some(&mut &spread[..], TRIED.1).into()
}
