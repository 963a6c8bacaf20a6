//! Keeping the values that rollbacks leave alone, for entities that a rollback sends back to an older cell.
//!
//! That cell has older values, and never changes. So a new one takes its place in the world's ledger, with the
//! checkpoint's entities and values but for those that are left alone.

use std::sync::Arc;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::is_left_alone;
use super::recall::{PartLink, saves_any_left_alone};
use crate::entities::EntityDelta;
use crate::error::Error;
use crate::groups::{ArchiveHandle, NewChunks, UnloadedGroups};
use crate::registry::Registry;
use crate::sets::{ChunkId, ChunkPart, EidRuns};
use crate::store::{Indexes, Stores};
use crate::types::Descriptor;
use crate::world::{Status, World};

/// What a rollback has read for that, before it changes anything.
pub(super) struct Amendment<'a> {
    registry: &'a Registry,
    archive: Arc<dyn ArchiveHandle>,
    /// The checkpoint's cells that are to be written anew, and a world with their entities.
    stale: Vec<ChunkPart>,
    part: World,
    /// Their memberships that followed a skipped type.
    dropped: Vec<(u32, Eid)>,
    /// The links that the checkpoint has there. They are right for it, whatever their targets.
    old_links: Vec<PartLink>,
    /// Those of the entities that are now elsewhere: live, or in another cell.
    moved: EidRuns,
    /// The latter, as they are there.
    in_other_chunks: Option<World>,
    /// The checkpoint's cells that the last rollback has written anew, with the ids that are still good.
    reused: Vec<(ChunkPart, ChunkId)>,
    /// Those whose groups may not be the ones that their new values give.
    suspects: Vec<EidRuns>,
    /// It holds the reused cells.
    _ledger: UnloadedGroups,
}

impl World {
    /// Plans for a rollback along `moves`, to a checkpoint that has the unloaded of `then`.
    pub(super) fn plan_amendment<'a>(
        &self,
        moves: &EntityDelta,
        then: &UnloadedGroups,
        registry: &'a Registry,
    ) -> Result<Option<Amendment<'a>>, Error> {
        let archive = then.archive().filter(|&own| saves_any_left_alone(&**own, registry));
        let Some((archive, theirs)) = archive.cloned().zip(then.chunk_groups()) else {
            return Ok(None);
        };
        let ours = self.groups.chunk_groups().filter(|own| own.shares_archive(theirs));
        let eids_in = |chunk| ours.and_then(|own| own.chunk_part(chunk)).map(|own| own.eids);
        let (mut stale, mut moved, mut reused, mut suspects) = (vec![], vec![], vec![], vec![]);
        // Each rollback may end the targets of other links.
        let is_left = |&id| is_left_alone(self.stores.at(id).descriptor(), registry);
        let has_links = self.stores.relations().iter().any(is_left);
        for old in theirs.chunk_parts_apart_from(ours) {
            let same = old.eids.without(moves.born());
            let is_good = |&new: &ChunkId| {
                !has_links && same == old.eids && eids_in(new).as_ref() == Some(&same)
            };
            if let Some(new) = self.groups.amended(old.chunk).filter(is_good) {
                let cleared = self.groups.suspects().map(|own| old.eids.without(own));
                suspects.extend(cleared.map(|own| old.eids.without(&own)));
                reused.push((old, new));
                continue;
            }
            let others = same.without(&eids_in(old.chunk).unwrap_or_default());
            let before = moved.len();
            moved.extend(others.iter().filter(|&eid| self.status(eid) != Status::Gone));
            stale.extend((moved.len() > before).then_some(old));
        }
        let part = match (stale.is_empty(), reused.is_empty()) {
            (true, true) => None,
            (true, false) => Some((World::new(), Vec::new())),
            _ => archive.read(stale.clone())?.map(World::carrying),
        };
        let Some((part, dropped)) = part else { return Ok(None) };
        let moved = EidRuns::from_iter(moved);
        suspects.extend(self.follows_any(|of| is_left_alone(of, registry)).then(|| moved.clone()));
        Ok(Some(Amendment {
            in_other_chunks: self.recall(|| moved.clone(), registry)?,
            old_links: part.links_left_alone(registry),
            _ledger: self.groups.unloaded(),
            registry,
            archive,
            stale,
            part,
            dropped,
            moved,
            reused,
            suspects,
        }))
    }
}

impl Amendment<'_> {
    /// Takes in the newest values. Those of `world` have been seen by its hooks, and are about to be erased.
    pub(super) fn collect(&mut self, world: &mut World, panics: &mut Panics) {
        let Amendment { registry, archive, part, moved, in_other_chunks, .. } = self;
        let is_kept = |of: &Descriptor| is_left_alone(of, registry) && archive.saves(of.key());
        let mut indexes = world.spares.take();
        moved.select_live(part.column(), &mut indexes);
        for id in part.stores.settled_ids() {
            if is_kept(part.stores.at(id).descriptor()) {
                part.stores.erase_type(id, Indexes::Some(&indexes), panics);
            }
        }
        world.spares.put_back(indexes);
        for source in in_other_chunks.iter_mut().chain([world]) {
            part.take_some_values(source, moved, is_kept);
        }
    }

    /// Puts the new cells in the ledger, which the rollback along `moves` has made the checkpoint's.
    pub(super) fn finish(mut self, world: &mut World, moves: &EntityDelta, panics: &mut Panics) {
        let mut links = self.part.links_left_alone(self.registry);
        links.retain(|own| self.old_links.binary_search(own).is_err());
        world.unlink_lost(&mut self.part, links, moves, panics);

        let ledger = world.groups.chunk_groups_mut().expect("the checkpoint has one");
        let new = self.stale.iter().map(|old| (old.clone(), ledger.new_chunk(&old.eids)));
        let all: Vec<_> = new.chain(self.reused.drain(..)).collect();
        let mut groups: Vec<_> = all.iter().map(|(old, new)| ledger.renumber(old, *new)).collect();
        world.groups.set_amended(all.iter().map(|(old, new)| (old.chunk, *new)).collect());
        self.suspects.iter().for_each(|eids| world.groups.add_suspects(eids));
        let mut chunks: Vec<_> =
            all.into_iter().map(|(old, chunk)| ChunkPart { chunk, ..old }).collect();
        world.entities.forget_chunks(&ChunkPart::unite(&chunks));
        world.entities.record_chunks(&chunks);
        if !self.stale.is_empty() {
            chunks.truncate(self.stale.len());
            groups.truncate(self.stale.len());
            let values = std::mem::replace(&mut self.part.stores, Stores::new());
            let dropped = std::mem::take(&mut self.dropped);
            self.archive.store(NewChunks { chunks, groups, values, dropped });
        }
        panics.run(|| drop(self));
    }
}
