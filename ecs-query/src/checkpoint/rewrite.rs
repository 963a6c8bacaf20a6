//! Keeping left-alone values when a rollback undoes a reload.
//!
//! The rollback puts the entities back into the checkpoint's chunks. Those have the left-alone
//! values of that time, and a chunk never changes. So each such chunk is *rewritten*: a new chunk
//! replaces it in the world's ledger, with the same entities, the newest left-alone values, and
//! the old values of all other types.
//!
//! A [`ChunkRewrite`] is planned before the rollback changes anything, takes the newest values
//! before the rollback erases them, and finishes once the world has the checkpoint's ledger.

use std::sync::Arc;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::left_alone::CarriedLink;
use super::treatment::is_left_alone;
use crate::entities::EntityDelta;
use crate::error::Error;
use crate::groups::{ArchiveHandle, NewChunks, UnloadedGroups};
use crate::registry::Registry;
use crate::sets::{ChunkGroups, ChunkId, ChunkPart, EidRuns};
use crate::store::{Indexes, Stores};
use crate::types::Descriptor;
use crate::world::{Status, World};

pub(super) struct ChunkRewrite<'a> {
    registry: &'a Registry,
    archive: Arc<dyn ArchiveHandle>,
    chunks: OutdatedChunks,
    /// The entities of the stale chunks.
    carrier: World,
    /// Their memberships that followed a skipped type, which the next reload must still end.
    dropped: Vec<(u32, Eid)>,
    /// The left-alone links in the stale chunks. They are right for the checkpoint, even those
    /// whose targets are gone.
    old_links: Vec<CarriedLink>,
    /// A carrier world with those of the moved entities that were unloaded again.
    in_newer_chunks: Option<World>,
    /// The entities whose newest values may give other groups than their assigned ones.
    suspects: Vec<EidRuns>,
    /// The ledger from before the rollback, which keeps the reused chunks in the archive.
    _ledger: UnloadedGroups,
}

/// The checkpoint's chunks whose left-alone values may not be the newest.
#[derive(Default)]
struct OutdatedChunks {
    /// The chunks to rewrite.
    stale: Vec<ChunkPart>,
    /// Those of their entities that are now live or in another chunk.
    moved: EidRuns,
    /// The chunks that the last rollback rewrote, each with its replacement, which is still good.
    reused: Vec<(ChunkPart, ChunkId)>,
}

impl World {
    /// Plans for a rollback along `delta` to the ledger `target`, whose chunks are in `archive`.
    /// `current` is the world's own archive, if that may have left-alone values.
    pub(super) fn plan_rewrite<'a>(
        &self,
        delta: &EntityDelta,
        target: &UnloadedGroups,
        archive: &Arc<dyn ArchiveHandle>,
        current: Option<&dyn ArchiveHandle>,
        registry: &'a Registry,
    ) -> Result<Option<ChunkRewrite<'a>>, Error> {
        let Some(target) = target.chunk_groups() else { return Ok(None) };
        let chunks = self.outdated_chunks(delta, target, registry);
        let decoded = match (chunks.stale.is_empty(), chunks.reused.is_empty()) {
            (true, true) => None,
            (true, false) => Some((World::new(), Vec::new())),
            (false, _) => archive.read(chunks.stale.clone())?.map(World::carrying),
        };
        let Some((carrier, dropped)) = decoded else { return Ok(None) };
        let in_newer_chunks = match current {
            Some(current) => self.read_unloaded(current, &chunks.moved)?,
            None => None,
        };

        let reused = chunks.reused.iter();
        let mut suspects: Vec<_> =
            reused.map(|(old, _)| self.groups.suspects_among(&old.eids)).collect();
        if self.follows_any(|of| is_left_alone(of, registry)) {
            suspects.push(chunks.moved.clone());
        }
        Ok(Some(ChunkRewrite {
            registry,
            archive: archive.clone(),
            chunks,
            old_links: carrier.links_left_alone(registry),
            carrier,
            dropped,
            in_newer_chunks,
            suspects,
            _ledger: self.groups.unloaded(),
        }))
    }

    /// Compares the checkpoint's ledger with the world's.
    fn outdated_chunks(
        &self,
        delta: &EntityDelta,
        target: &ChunkGroups,
        registry: &Registry,
    ) -> OutdatedChunks {
        let current = self.groups.chunk_groups().filter(|ledger| ledger.shares_archive(target));
        let now_in = |chunk| Some(current?.chunk_part(chunk)?.eids);
        // A chunk with left-alone links is never reused: each rollback may despawn other targets.
        let is_left = |&id| is_left_alone(self.stores.at(id).descriptor(), registry);
        let has_links = self.stores.relations().iter().any(is_left);

        let (mut chunks, mut moved) = (OutdatedChunks::default(), Vec::new());
        for old in target.chunk_parts_not_shared_with(current) {
            // An eid that was handed out in between names another entity, whose values don't count.
            let survivors = old.eids.without(delta.born());
            let is_reusable = |&new: &ChunkId| {
                !has_links && survivors == old.eids && now_in(new).as_ref() == Some(&survivors)
            };
            if let Some(new) = self.groups.rewritten(old.chunk).filter(is_reusable) {
                chunks.reused.push((old, new));
                continue;
            }
            let elsewhere = survivors.without(&now_in(old.chunk).unwrap_or_default());
            let before = moved.len();
            moved.extend(elsewhere.iter().filter(|&eid| self.status(eid) != Status::Gone));
            if moved.len() > before {
                chunks.stale.push(old);
            }
        }
        OutdatedChunks { moved: EidRuns::from_iter(moved), ..chunks }
    }
}

impl ChunkRewrite<'_> {
    /// Replaces the left-alone values of the moved entities with their newest ones, which it takes
    /// from `world` or from their newer chunks.
    pub(super) fn take_newest_values(&mut self, world: &mut World, panics: &mut Panics) {
        let ChunkRewrite { registry, archive, chunks, carrier, in_newer_chunks, .. } = self;
        let is_kept = |of: &Descriptor| is_left_alone(of, registry) && archive.saves(of.key());
        let mut indexes = world.scratch_sets.take();
        chunks.moved.select_live(carrier.column(), &mut indexes);
        for id in carrier.stores.settled_ids() {
            if is_kept(carrier.stores.at(id).descriptor()) {
                carrier.stores.erase_type(id, Indexes::Some(&indexes), panics);
            }
        }
        world.scratch_sets.put_back(indexes);
        for source in in_newer_chunks.iter_mut().chain([world]) {
            carrier.take_some_values(source, &chunks.moved, is_kept);
        }
    }

    /// Puts the new chunks in the ledger and in the archive. The rollback along `delta` has given
    /// `world` the checkpoint's ledger.
    pub(super) fn finish(mut self, world: &mut World, delta: &EntityDelta, panics: &mut Panics) {
        let mut new_links = self.carrier.links_left_alone(self.registry);
        new_links.retain(|link| self.old_links.binary_search(link).is_err());
        world.unlink_despawned_targets(&mut self.carrier, new_links, delta, panics);

        // Each old chunk with its replacement, the stale ones first.
        let OutdatedChunks { stale, reused, .. } = std::mem::take(&mut self.chunks);
        let stale_count = stale.len();
        let ledger = world.groups.chunk_groups_mut().expect("the checkpoint has one");
        let with_new_id = |old: ChunkPart| {
            let new = ledger.new_chunk(&old.eids);
            (old, new)
        };
        let pairs: Vec<_> = stale.into_iter().map(with_new_id).chain(reused).collect();

        let mut groups: Vec<_> =
            pairs.iter().map(|(old, new)| ledger.renumber(old, *new)).collect();
        world.groups.set_rewritten(pairs.iter().map(|(old, new)| (old.chunk, *new)).collect());
        self.suspects.iter().for_each(|eids| world.groups.add_suspects(eids));
        let mut chunks: Vec<_> =
            pairs.into_iter().map(|(old, chunk)| ChunkPart { chunk, ..old }).collect();
        world.entities.forget_chunks(&ChunkPart::unite(&chunks));
        world.entities.record_chunks(&chunks);

        // The archive already has the reused chunks.
        if stale_count > 0 {
            chunks.truncate(stale_count);
            groups.truncate(stale_count);
            let values = std::mem::replace(&mut self.carrier.stores, Stores::new());
            let dropped = std::mem::take(&mut self.dropped);
            self.archive.store(NewChunks { chunks, groups, values, dropped });
        }
        panics.run(|| drop(self));
    }
}
