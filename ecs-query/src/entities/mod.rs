//! Which entities are live, unloaded and dead. No other module changes that, and each change here
//! updates the stores too.

mod births;
mod clusters;
mod journal;
mod lineage;
mod reserve;
mod reuse;
mod rollback;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::Index;
use ecs_core::raw::{Bits, PAGE, Panics, Space, ones, spans};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

pub(crate) use clusters::{Block, BlockOwner, Blocks, Clusters, Declaration, Declarations};
pub(crate) use journal::EntityDelta;
#[cfg(feature = "text")]
pub(crate) use lineage::DatedEid;
pub(crate) use lineage::{Lineage, SharedLineage};
pub(crate) use rollback::EntityState;

use crate::error::Error;
use crate::sets::{ChunkIndex, EidRuns};
use crate::store::{Indexes, Stores};
use births::Births;
use journal::Journal;
use reuse::ReusedEids;

/// The bytes that one update may move to free idle memory. More would free it in fewer frames, and
/// make each of those longer.
const TRIMMED_BYTES: usize = 256 << 10;

pub(crate) struct Entities {
    column: Column,
    /// The entities that are in an archive. An unloaded one keeps its index. To the column, an
    /// evicted one is dead, and its index may be held.
    chunk_index: ChunkIndex,
    clusters: Option<Box<Clusters>>,
    /// Differs between all worlds, and changes when one is cleared or restored. Versions can be
    /// compared only within one epoch.
    epoch: u64,
    reused_eids: ReusedEids,
    births: Option<Box<Births>>,
    lineage: Lineage,
    shared_lineage: Option<SharedLineage>,
    /// Exists while the world has checkpoints. Each change of an entity's state is noted in it
    /// first.
    journal: Option<Box<Journal>>,
}

fn new_epoch() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

#[inline(never)]
fn erase_one(index: u32, stores: &mut Stores) {
    let mut panics = Panics::default();
    stores.erase_dead(Indexes::One(index), &mut panics);
    panics.resume();
}

impl Entities {
    #[inline]
    pub(crate) fn new(first: Eid) -> Entities {
        let (chunk_index, clusters, reused_eids, journal) = Default::default();
        let (column, epoch) = (Column::new(first), new_epoch());
        let (births, lineage, shared_lineage) = (None, Lineage::new(epoch, first), None);
        Entities {
            column,
            chunk_index,
            clusters,
            epoch,
            reused_eids,
            births,
            lineage,
            shared_lineage,
            journal,
        }
    }

    #[inline]
    pub(crate) fn column(&self) -> &Column {
        &self.column
    }

    #[inline]
    pub(crate) fn space(&self) -> &Space {
        self.column.space()
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    #[inline]
    pub(crate) fn reused_eids(&self) -> &ReusedEids {
        &self.reused_eids
    }

    #[inline]
    pub(crate) fn chunk_index(&self) -> &ChunkIndex {
        &self.chunk_index
    }

    /// What is needed to find the entity of an eid, whether it is loaded or not.
    #[inline]
    pub(crate) fn locator(&self) -> (&Column, &ChunkIndex) {
        (&self.column, &self.chunk_index)
    }

    /// The indexes of `eids`, which all have one, ascending.
    pub(crate) fn indexes_of(&self, eids: &EidRuns) -> Vec<u32> {
        let mut indexes = Vec::with_capacity(eids.len() as usize);
        for run in eids.runs() {
            self.column.for_each_span(run.start, run.end - run.start, |_, bits, first| {
                indexes.extend(first..first + bits.count_ones())
            });
        }
        indexes
    }

    pub(crate) fn unloaded_len(&self) -> u64 {
        self.chunk_index.len()
    }

    /// How many of the `count` eids from `first` are live or unloaded.
    #[inline]
    pub(crate) fn count_kept(&self, first: u64, count: u64) -> u64 {
        let kept = self.column.count_kept(first, count);
        if kept == count || self.chunk_index.is_empty() {
            kept
        } else {
            kept + self.count_evicted(first, count)
        }
    }

    #[inline(never)]
    fn count_evicted(&self, first: u64, count: u64) -> u64 {
        let mut evicted = 0;
        self.chunk_index.for_each_in(std::slice::from_ref(&(first..first + count)), |_, run| {
            evicted += run.end - run.start - self.column.count_kept(run.start, run.end - run.start);
        });
        evicted
    }

    /// Makes room for `count` more entities above the highest index, compacting if need be.
    pub(crate) fn make_room(&mut self, count: usize, stores: &mut Stores) -> Result<(), Error> {
        self.column.check_room(count).map_err(Error::no_room)?;
        if (self.space().room() as usize) < count {
            self.close_blocks_for(count as u32);
            self.compact(stores);
        }
        Ok(())
    }

    /// How many entities can be spawned at the top of one page: at least one.
    #[inline]
    pub(crate) fn ready(&mut self, stores: &mut Stores) -> Result<u32, Error> {
        if self.column.ready() == 0 {
            self.prepare(stores)?;
        }
        Ok(self.column.ready())
    }

    #[inline(never)]
    fn prepare(&mut self, stores: &mut Stores) -> Result<(), Error> {
        self.make_room(1, stores)?;
        self.column.prepare(PAGE);
        Ok(())
    }

    /// Spawns one entity, and returns its eid and index. [`ready`](Self::ready) has made room for
    /// it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn spawn(&mut self) -> (Eid, u32) {
        self.column.push()
    }

    /// Spawns `count` entities, at most as many as [`ready`](Self::ready) has allowed.
    pub(crate) fn spawn_many(&mut self, count: u32) {
        self.column.extend(count);
    }

    /// Spawns `count` entities from the eid `first`, which is not below the next. They must fit.
    pub(crate) fn spawn_from(&mut self, first: Eid, count: u32) {
        self.column.push_run(first, count);
    }

    /// Raises the eid counter to `eid`, which is not below it.
    pub(crate) fn skip_to(&mut self, eid: Eid) {
        self.column.skip_to(eid);
    }

    /// Gives an unloaded index to each of `eids` that lacks one. They are below the next eid, and
    /// none is live. Unless all still have a dead index, this renumbers other entities. `scratch`
    /// is empty, and is left so.
    pub(crate) fn open_indexes(
        &mut self,
        eids: &EidRuns,
        stores: &mut Stores,
        scratch: &mut Bits,
    ) -> Result<(), Error> {
        if eids.len() > Index::LIMIT.into() {
            return Err(Error::Full);
        }
        let (mut missing, unloaded) = self.find_dead(eids, scratch);
        let count = eids.len() as u32 - unloaded;
        if count == 0 {
            return Ok(());
        } else if missing.len() > self.space().room().into() {
            scratch.clear();
            if count > Index::LIMIT - self.space().kept() {
                return Err(Error::Full);
            }
            self.close_blocks_for(count);
            self.compact(stores);
            missing = self.find_dead(eids, scratch).0;
        }
        self.note_eids(eids);
        // The values that dead entities leave behind have no destructor.
        stores.erase(Indexes::Some(scratch), &mut Panics::default());
        self.column.space_mut().revive(scratch);
        scratch.clear();
        if !missing.is_empty() {
            let shift = self.column.insert(missing.runs());
            stores.shift(&shift);
        }
        stores.restore_targets(eids, &self.column);
        Ok(())
    }

    /// Sets the dead indexes of `eids`, none of which is live or reserved. Returns the eids that
    /// have no index, and how many have an unloaded one.
    fn find_dead(&self, eids: &EidRuns, dead: &mut Bits) -> (EidRuns, u32) {
        let (mut missing, mut unloaded) = (EidRuns::default(), 0);
        for run in eids.runs() {
            let mut next = run.start;
            self.column.for_each_span(run.start, run.end - run.start, |eid, found, index| {
                for (start, last) in ones(found & !(found << 1)).zip(ones(found & !(found >> 1))) {
                    missing.push(next..eid + u64::from(start));
                    next = eid + u64::from(last) + 1;
                }
                for (at, bits) in spans(index..index + found.count_ones()) {
                    let kept = bits & self.space().unloaded().word(at);
                    unloaded += kept.count_ones();
                    dead.insert_word(at, bits ^ kept);
                }
            });
            missing.push(next..run.end);
        }
        (missing, unloaded)
    }

    /// Makes unloaded indexes live, without components.
    pub(crate) fn make_live(&mut self, indexes: &Bits) {
        self.note(indexes);
        self.column.space_mut().reload(indexes);
    }

    /// Makes unloaded indexes dead.
    pub(crate) fn kill_unloaded(&mut self, indexes: &Bits, stores: &mut Stores) {
        stores.evict_targets(indexes, &self.column);
        self.make_live(indexes);
        self.kill_all(indexes);
    }

    /// Takes away the indexes of entities that are despawned in an archive.
    #[cfg(feature = "serde")]
    pub(crate) fn despawn_archived(
        &mut self,
        eids: &EidRuns,
        stores: &mut Stores,
        scratch: &mut Bits,
    ) {
        self.find_dead(eids, scratch);
        self.column.space_mut().release_each(scratch);
        scratch.clear();
        eids.select_unloaded(&self.column, scratch);
        self.kill_unloaded(scratch, stores);
        self.forget_chunks(eids);
    }

    /// Makes the live ones among `indexes` dead, and leaves their values to the caller.
    fn kill_all(&mut self, indexes: &Bits) {
        self.note(indexes);
        self.column.space_mut().kill_all(indexes);
        self.hold_all(indexes);
    }

    /// Takes back the entities from `first` on, whose eids the user has not seen.
    #[cold]
    pub(crate) fn unspawn(&mut self, first: Eid, stores: &mut Stores, panics: &mut Panics) {
        // No block may close for entities that never were.
        let clusters = self.clusters.take();
        for eid in self.column.since(first) {
            if let Some(index) = self.column.index_of(eid) {
                panics.run(|| self.despawn(index, stores));
            }
        }
        self.clusters = clusters;
        self.compact(stores);
        self.column.rewind(first);
    }

    /// Makes a live index dead without telling the journal, so no checkpoint may have its entity.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn despawn(&mut self, index: u32, stores: &mut Stores) {
        self.column.space_mut().kill(index);
        self.close_surplus_blocks();
        if stores.has_destructors() {
            erase_one(index, stores);
        }
    }

    /// Makes the live ones among `indexes` dead. None of them is unloaded.
    pub(crate) fn despawn_all(&mut self, indexes: &Bits, stores: &mut Stores, panics: &mut Panics) {
        self.kill_all(indexes);
        self.close_surplus_blocks();
        stores.erase_dead(Indexes::Some(indexes), panics);
    }

    /// Moves the components of every live entity to the indexes `targets` of `to`, and despawns the
    /// entities here.
    pub(crate) fn hand_over(&mut self, stores: &mut Stores, to: &mut Stores, targets: &[u32]) {
        to.insert_moved(stores, self.space(), targets);
        let live = self.space().live().clone();
        self.kill_all(&live);
        self.close_surplus_blocks();
    }

    /// Does the compaction that removals have paid for, and frees some idle memory.
    pub(crate) fn update(&mut self, stores: &mut Stores) {
        self.limit_evicted();
        self.column.update_stores(stores.in_use(), |step| stores.rearrange(&step));
        let top = self.space().top();
        if self.space().is_oversized() {
            self.column.shrink_to_fit();
        }
        stores.trim(top, TRIMMED_BYTES);
    }

    pub(crate) fn compact(&mut self, stores: &mut Stores) {
        self.column.compact(|step| _ = stores.rearrange(&step));
    }

    /// Removes every entity. Eids go on from where they were, and clusters stay declared.
    pub(crate) fn clear(&mut self, stores: &mut Stores, panics: &mut Panics) {
        self.close_all_blocks();
        self.note_all(false);
        let (journal, clusters) = (self.journal.take(), self.clusters.take());
        let (lineage, shared_lineage) = (self.lineage.clone(), self.shared_lineage.take());
        *self = Entities {
            journal,
            clusters,
            lineage,
            shared_lineage,
            ..Entities::new(self.column.next())
        };
        stores.erase(Indexes::All, panics);
    }

    /// Copies the entities of `source`. Call this after cloning its world's stores into this
    /// world's.
    pub(crate) fn copy_from(&mut self, source: &Entities) {
        self.copy_lineage_from(source);
        self.note_all(false);
        self.column.copy_from(&source.column);
        self.column.space_mut().release_all();
        self.chunk_index.clone_from(&source.chunk_index);
        self.clusters.clone_from(&source.clusters);
        self.epoch = new_epoch();
        if let Some(journal) = &mut self.journal {
            journal.fresh = self.column.next().get();
            journal.note_born(std::slice::from_ref(&(1..u64::MAX)));
        }
        self.note_all(true);
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.column.shrink_to_fit();
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let clusters = self
            .clusters()
            .map_or(0, |clusters| clusters.declared.heap_bytes() + clusters.blocks.heap_bytes());
        self.column.heap_bytes()
            + self.chunk_index.uncounted_bytes(&mut <_>::default())
            + clusters
            + self.reused_eids.heap_bytes()
            + self.lineage.heap_bytes()
    }

    /// Panics unless the column is in order, and no entity in an archive is live. O(world).
    pub(crate) fn check(&self) {
        self.column.check();
        self.check_blocks();
        let archived = crate::sets::ChunkPart::unite(&self.chunk_index.chunk_parts());
        assert!(
            self.chunk_index.is_sound(self.column.next())
                && archived.len() == self.chunk_index.len()
        );
        assert!(archived.iter().all(|eid| self.column.index_of(eid).is_none()));
    }

    /// Removes entities from the chunk index. They are gone, unless the caller makes them live or
    /// records another chunk.
    pub(crate) fn forget_chunks(&mut self, eids: &EidRuns) {
        self.chunk_index.remove(eids);
    }

    /// Adds entities to the chunk index. They are not live, and are in no other chunk.
    pub(crate) fn record_chunks(&mut self, chunks: &[crate::sets::ChunkPart]) {
        self.chunk_index.insert(chunks);
    }
}

#[cfg(feature = "archive")]
impl Entities {
    /// Makes unloaded indexes dead, and holds them in case their entities soon return. An update
    /// releases some once there are too many.
    pub(crate) fn evict(&mut self, indexes: &Bits, stores: &mut Stores) {
        stores.evict_targets(indexes, &self.column);
        self.note(indexes);
        self.column.space_mut().evict(indexes);
    }

    /// Makes live indexes unloaded, and drops all that they hold. It records `chunks` as their
    /// chunks.
    pub(crate) fn archive(
        &mut self,
        indexes: &Bits,
        chunks: &[crate::sets::ChunkPart],
        stores: &mut Stores,
        panics: &mut Panics,
    ) {
        stores.erase(Indexes::Some(indexes), panics);
        self.note(indexes);
        self.column.space_mut().unload(indexes);
        self.close_surplus_blocks();
        self.chunk_index.insert(chunks);
    }
}
