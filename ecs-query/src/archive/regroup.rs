//! Moving the entities in an archive to the groups that the functions of `group_by` give them now.
//!
//! A chunk holds each entity's assigned group and never changes. So copies of the entities are
//! decoded and inspected, a batch at a time. If any must move, the batch is reloaded, which
//! regroups it, and unloaded again.
//!
//! A reload does this by itself in two cases:
//!
//! - The ledger lists *suspects*: entities whose assigned groups may be wrong although the
//!   functions are the same. Only those are inspected.
//! - The functions are not known to be those that grouped the archive. If they are assumed to be,
//!   a sample is inspected first. Otherwise, or if the sample shows a move, all chunks are.
//!
//! A reload must not fail for a chunk that it was not asked for. So the entities of a chunk that
//! cannot be read become suspects, and the next reload tries them again.

use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::fetches::NotFetched;
use super::runner::Backlog;
use super::unload::LeavingGroups;
use super::{Archive, ArchiveError};
use crate::groups::GroupedBy;
use crate::save::Saver;
use crate::sets::{ChunkGroups, ChunkPart, EidRuns, cold_sort};
use crate::world::{Certainty, World};

/// Entities that are decoded together. More would take more memory, and shift the indexes of
/// loaded entities less often.
const BATCH: u64 = 1 << 16;
/// The most chunks in a sample. It also stops at about one batch of entities.
const SAMPLED_CHUNKS: usize = 1024;

/// Takes chunk parts from the front of `rest`, until they have a batch of entities.
fn take_batch<'a>(rest: &mut &'a [ChunkPart]) -> &'a [ChunkPart] {
    let mut count = 0;
    let fits = |part: &&ChunkPart| {
        let has_room = count < BATCH;
        count += part.eids.len();
        has_room
    };
    let taken = rest.iter().take_while(fits).count();
    rest.split_off(..taken).unwrap_or_default()
}

/// What has caused a regroup.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trigger {
    /// [`Archive::regroup`]. A batch with a chunk that cannot be inspected is reloaded, which
    /// reports any failure. So is one with memberships that followed a skipped type, to end those.
    User,
    /// A reload, which passes over the chunks that cannot be read.
    Reload,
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
    /// Moves the world's entities in the archive to the groups that its
    /// [`group_by`](World::group_by) functions give now. The next [`reload`](Self::reload) does so
    /// by itself after a function has been added or replaced in play, and after each load into a
    /// world whose function was replaced.
    ///
    /// A function that a loaded world is given again is assumed to be the one that it was saved
    /// with. The first reload tries it on up to 1,024 stored groups from all over the archive, and
    /// regroups if it would move any entity. Trying all would make each load cost the whole
    /// archive. So call this where a new version of the game changes the groups of only a part of a
    /// larger map.
    ///
    /// It decodes all of the world's unloaded entities, 65,536 at a time. If any of those must
    /// move, they are reloaded and unloaded again, which hooks and watchers see. One that is left
    /// in no group stays loaded. Slots keep the groups that they were saved with.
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
    /// As for [`reload`](Self::reload) and [`unload`](Self::unload). The entities that were moved
    /// by then stay moved, and another call goes on with the rest.
    pub fn regroup(&mut self, world: &mut World) -> Result<(), ArchiveError> {
        self.check_owner(world)?;
        world.check_functions()?;
        self.regroup_all(world, Trigger::User)
    }

    /// Regroups what may be out of date, ahead of a reload.
    pub(super) fn regroup_if_changed(&mut self, world: &mut World) -> Result<(), ArchiveError> {
        let is_needed =
            world.grouping_certainty() != Certainty::Known || world.groups.suspects().is_some();
        if !is_needed || world.functions_serial() == 0 || world.check_functions().is_err() {
            return Ok(());
        }
        // Suspects go first, or the sample might take one for a sign of another function.
        if let Some(suspects) = world.groups.suspects() {
            let parts = world.entities.chunk_index().chunk_parts_in(suspects);
            self.regroup_parts(world, parts, Trigger::Reload)?;
        }
        let functions_differ = match (world.grouping_certainty(), world.groups.chunk_groups()) {
            (Certainty::Assumed, Some(ledger)) => {
                let sampled = self.inspect(world, sample(ledger))?;
                if sampled.read.is_empty() {
                    // That says nothing about the functions, so the next reload samples again.
                    return Ok(());
                }
                world.groups.add_suspects(&ChunkPart::unite(&sampled.unread));
                sampled.any_moves
            }
            (grouping_certainty, _) => grouping_certainty == Certainty::Doubtful,
        };
        if functions_differ {
            return self.regroup_all(world, Trigger::Reload);
        }
        world.groups.set_grouped_by(GroupedBy::Functions(world.functions_serial()));
        Ok(())
    }

    fn regroup_all(&mut self, world: &mut World, trigger: Trigger) -> Result<(), ArchiveError> {
        let Some(ledger) = world.groups.chunk_groups() else { return Ok(()) };
        self.regroup_parts(world, ledger.chunk_parts(|_| u64::MAX), trigger)?;
        world.groups.set_grouped_by(GroupedBy::Functions(world.functions_serial()));
        Ok(())
    }

    /// Evicted entities get batches of their own, so that they can be evicted again.
    fn regroup_parts(
        &mut self,
        world: &mut World,
        parts: Vec<ChunkPart>,
        trigger: Trigger,
    ) -> Result<(), ArchiveError> {
        let has_indexes = |part: &ChunkPart| {
            world.groups.chunk_groups().is_some_and(|ledger| ledger.has_indexes(part.chunk))
        };
        let (unloaded, evicted): (Vec<_>, _) = parts.into_iter().partition(has_indexes);
        for (parts, evicts) in [(unloaded, false), (evicted, true)] {
            let mut rest = &parts[..];
            while let batch @ [_, ..] = take_batch(&mut rest) {
                // Hooks may have released some meanwhile.
                let batch = world.entities.chunk_index().chunk_parts_in(&ChunkPart::unite(batch));
                self.regroup_batch(world, batch, evicts, trigger)?;
            }
        }
        Ok(())
    }

    fn regroup_batch(
        &mut self,
        world: &mut World,
        mut batch: Vec<ChunkPart>,
        evicts: bool,
        trigger: Trigger,
    ) -> Result<(), ArchiveError> {
        let inspection = self.inspect(world, batch.clone())?;
        if trigger == Trigger::Reload || !inspection.has_exceptions {
            world.groups.add_suspects(&ChunkPart::unite(&inspection.unread));
            batch = inspection.read;
            if !inspection.any_moves {
                world.groups.clear_suspects(&batch);
                return Ok(());
            }
        }
        self.reload_parts(world, &batch, &[])?;
        self.unload_again(world, &ChunkPart::unite(&batch), evicts)
    }

    /// Decodes copies of some unloaded entities, and asks the world's functions about them.
    fn inspect(&self, world: &World, parts: Vec<ChunkPart>) -> Result<Inspection, ArchiveError> {
        let (asked, mut panics) = (parts.clone(), Panics::default());
        let fetched = self.runner.ask(move |worker| Ok(worker.fetch(&asked)))?;
        let has_exceptions = !fetched.not_fetched.is_empty() || !fetched.dropped.is_empty();
        let any_moves = world.would_move_any(&mut fetched.carrier.lock(), &mut panics);
        let has_failed = |part: &ChunkPart| {
            matches!(fetched.not_fetched.get(&part.chunk), Some(NotFetched::Failed(_)))
        };
        let (unread, read) = parts.into_iter().partition(has_failed);
        self.runner.submit(Backlog::default(), move |_| drop(fetched));
        Ok(panics.resume_or(Inspection { read, unread, any_moves, has_exceptions }))
    }

    /// Unloads those of `eids` that are live and in a group, each with its lowest group.
    fn unload_again(
        &self,
        world: &mut World,
        eids: &EidRuns,
        evicts: bool,
    ) -> Result<(), ArchiveError> {
        world.regroup_now();
        let (mut members, mut by_group) = (Bits::new(), BTreeMap::<u32, EidRuns>::new());
        eids.select_live(world.column(), &mut members);
        let mut panics = Panics::default();
        world.regroup_indexes(&members, &mut panics);
        Saver::new(world, &members, &self.registry)?;
        let mut unsaved = self.unsaved_memberships(world, &members);
        cold_sort(&mut unsaved);
        members.clear();
        world.groups.for_each_listed(eids, |group, eid| {
            let eid = Eid::new(eid).filter(|&eid| unsaved.binary_search(&(group, eid)).is_err());
            let is_new = |eid: &Eid| world.index_of(*eid).is_ok_and(|index| members.insert(index));
            if let Some(eid) = eid.filter(is_new).map(Eid::get) {
                by_group.entry(group).or_default().push(eid..eid + 1);
            }
        });
        let groups = by_group.keys().map(|&group| (group, true)).collect();
        let leaving = LeavingGroups { by_group: Vec::from_iter(by_group), groups };
        self.unload_members(world, &members, leaving, &mut panics);
        if evicts {
            let unloaded = world.entities.chunk_index().chunk_parts_in(eids);
            world.evict_chunks(&unloaded);
        }
        world.finish(panics);
        Ok(())
    }
}

/// Some chunks from all over the ledger.
fn sample(chunks: &ChunkGroups) -> Vec<ChunkPart> {
    let ids = || chunks.sheets().flat_map(|sheet| sheet.chunk_ids());
    let step = ids().count().div_ceil(SAMPLED_CHUNKS);
    let spread: Vec<_> = ids().step_by(step).filter_map(|chunk| chunks.chunk_part(chunk)).collect();
    take_batch(&mut &spread[..]).into()
}
