//! Writing the entity journal, and applying an entity delta in a rollback.

use std::sync::Arc;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::journal::Presence;
use super::lineage::PastLineage;
use super::{Declarations, Entities, EntityDelta};
use crate::sets::{ChunkIndex, CountedAllocations, EidRuns};
use crate::store::{Indexes, Stores};

/// The dead indexes that may be held for rollbacks, and those that may be held for evicted entities:
/// each a fixed number, plus one for so many live entities. More would let more entities come back
/// without moving others, and leave more holes in the way of each pass.
const MIN_HELD_INDEXES: usize = 4096;
const ENTITIES_PER_HELD_INDEX: usize = 8;
const ENTITIES_PER_EVICTED_INDEX: usize = 2;

/// What a checkpoint keeps of the entities in full, and not as a delta. It is shared until it
/// changes.
#[derive(Clone)]
pub(crate) struct EntityState {
    next: Eid,
    pub(super) chunk_index: ChunkIndex,
    declared: Option<Arc<Declarations>>,
    pub(super) lineage: PastLineage,
}

impl EntityState {
    /// The bytes of the shared allocations that are not in `seen`, which are added to it.
    pub(crate) fn uncounted_bytes(&self, seen: &mut CountedAllocations) -> usize {
        self.chunk_index.uncounted_bytes(seen)
    }
}

impl Entities {
    fn presence_at(&self, index: u32) -> Presence {
        match self.space() {
            space if space.live().contains(index) => Presence::Live,
            space if !space.unloaded().contains(index) => Presence::None,
            _ => Presence::Unloaded,
        }
    }

    fn most_held_indexes(&self) -> usize {
        MIN_HELD_INDEXES + self.space().len() as usize / ENTITIES_PER_HELD_INDEX
    }

    /// Releases indexes of evicted entities, if too many are held.
    #[inline]
    pub(super) fn limit_evicted(&mut self) {
        let most = MIN_HELD_INDEXES + self.space().len() as usize / ENTITIES_PER_EVICTED_INDEX;
        self.column.space_mut().limit_evicted(most as u32);
    }

    /// Notes the presence of the entities at `indexes`, before it changes.
    #[inline]
    pub(super) fn note(&mut self, indexes: &Bits) {
        if self.journal.is_some() {
            self.note_each(&mut indexes.iter(), Entities::presence_at);
        }
    }

    /// Notes every occupied index and every block. If `is_new`, none of them was there before.
    pub(super) fn note_all(&mut self, is_new: bool) {
        if self.journal.is_some() {
            self.note_all_blocks(is_new);
            let runs = self.space().occupied_runs(0);
            let presence_at =
                if is_new { |_: &_, _| Presence::None } else { Entities::presence_at };
            self.note_each(&mut runs.into_iter().flat_map(|run| run.0), presence_at);
        }
    }

    #[inline(never)]
    fn note_each(
        &mut self,
        indexes: &mut dyn Iterator<Item = u32>,
        presence_at: fn(&Entities, u32) -> Presence,
    ) {
        let Some(mut journal) = self.journal.take() else { return };
        indexes.for_each(|index| {
            journal.note(self.column.eid_at(index).get(), presence_at(self, index))
        });
        self.journal = Some(journal);
    }

    /// Notes the presence of `eids`, which need not have indexes.
    pub(super) fn note_eids(&mut self, eids: &EidRuns) {
        let Some(mut journal) = self.journal.take() else { return };
        for eid in eids.iter().map(Eid::get) {
            journal.note(eid, self.presence_at(self.column.any_index_or_none(eid)));
        }
        self.journal = Some(journal);
    }

    /// Notes that new entities are about to be made under `eids`.
    pub(crate) fn note_born(&mut self, eids: &EidRuns) {
        self.reused_eids.record(eids);
        self.journal.iter_mut().for_each(|journal| journal.note_born(eids.runs()));
    }

    /// As [`despawn`](Self::despawn), in a world that may have checkpoints.
    pub(crate) fn despawn_noted(&mut self, index: u32, stores: &mut Stores, panics: &mut Panics) {
        if let Some(journal) = &mut self.journal {
            journal.note(self.column.eid_at(index).get(), Presence::Live);
        }
        panics.run(|| self.despawn(index, stores));
        self.hold(index);
    }

    /// Holds indexes that have just died, so that compaction leaves them open for a rollback,
    /// unless they are very many.
    #[inline]
    pub(super) fn hold_all(&mut self, indexes: &Bits) {
        if self.journal.is_some() && indexes.count() as usize <= self.most_held_indexes() {
            indexes.iter().for_each(|index| self.hold(index));
        }
    }

    pub(super) fn hold(&mut self, index: u32) {
        let Some(journal) = &mut self.journal else { return };
        let eid = self.column.eid_at(index).get();
        if eid < journal.fresh {
            journal.held.push(eid);
            self.column.space_mut().hold(index);
        }
    }

    /// Releases to compaction the indexes that are not worth holding for the checkpoints from
    /// `oldest` to `newest`. Call this after a checkpoint or an update.
    pub(crate) fn expire_held(&mut self, oldest: Option<u64>, newest: u64, is_update: bool) {
        let (most, column) = (self.most_held_indexes(), &mut self.column);
        let Some(journal) = &mut self.journal else { return };
        journal.held.advance(newest, is_update);
        journal.held.expire(oldest.unwrap_or(u64::MAX), most, |eid| {
            column
                .any_index_of(eid)
                .into_iter()
                .for_each(|index| column.space_mut().release(index));
        });
    }

    /// The delta from the present to the last checkpoint.
    pub(crate) fn delta_to_base(&self) -> EntityDelta {
        let (Some(journal), blocks) =
            (&self.journal, self.clusters().map(|clusters| &clusters.blocks))
        else {
            return EntityDelta::default();
        };
        journal.delta_to_base(&self.column, blocks, |at| self.presence_at(at))
    }

    /// Restarts the journal for a new checkpoint, and returns the delta back to the last one.
    pub(crate) fn begin_journal(&mut self) -> EntityDelta {
        let back = self.delta_to_base();
        self.journal.get_or_insert_default().begin(self.column.next());
        back
    }

    pub(crate) fn end_journal(&mut self) {
        self.expire_held(None, 0, false);
        self.journal = None;
    }

    pub(crate) fn journal_bytes(&self) -> usize {
        self.journal.as_ref().map_or(0, |journal| journal.heap_bytes())
    }

    pub(crate) fn state(&self) -> EntityState {
        EntityState {
            next: self.column.next(),
            chunk_index: self.chunk_index.clone(),
            declared: self.clusters().map(|clusters| clusters.declared.clone()),
            lineage: self.past_lineage(),
        }
    }

    /// Sets the eid counter to `next`. No entity with that eid or a higher one is live or unloaded.
    /// `scratch` is empty.
    fn set_next_eid(&mut self, next: Eid, stores: &mut Stores, scratch: &mut Bits) {
        if next < self.column.next() {
            scratch.insert_range(self.column.lower_bound(next.get())..self.space().top());
            // The values that dead entities leave behind have no destructor.
            stores.erase(Indexes::Some(scratch), &mut Panics::default());
            self.column.cut_back(next);
        } else if next > self.column.next() {
            self.column.skip_to(next);
        }
    }
}

impl Entities {
    /// Applies `delta`, which leads to the checkpoint `to`, and restarts the journal there. The
    /// entities whose presence changes hold no values. `indexes` is an empty scratch set.
    pub(crate) fn roll_back(
        &mut self,
        delta: &EntityDelta,
        to: &EntityState,
        stores: &mut Stores,
        indexes: &mut Bits,
    ) {
        let choose = |entities: &Entities,
                      out: &mut Bits,
                      is_chosen: fn(Presence, Presence) -> bool| {
            out.clear();
            let chosen = delta.presences.iter().filter(|change| is_chosen(change.from, change.to));
            chosen.for_each(|change| _ = out.insert(entities.column.any_index_or_none(change.key)));
        };
        let mut journal = self.journal.take().expect("the world has checkpoints");

        // Every entity whose presence changes becomes unloaded first. Those that end up without an
        // index then lose it.
        choose(self, indexes, |from, _| from != Presence::None);
        self.column.space_mut().unload(indexes);
        choose(self, indexes, |_, to| to == Presence::None);
        self.kill_unloaded(indexes, stores);
        journal.begin(to.next);
        self.journal = Some(journal);
        self.hold_all(indexes);
        indexes.clear();

        // The blocks of clusters, and the eid counter.
        let [unreserved, reserved] = delta.reservations();
        unreserved.runs().iter().for_each(|run| self.unreserve(run.clone()));
        let blocks = delta.blocks.iter().map(|change| (change.key, change.to));
        self.put_blocks_back(to.declared.as_ref(), blocks);
        self.set_next_eid(to.next, stores, indexes);

        // Entities and reserved eids that have no index get an unloaded one, and then their state.
        let arriving = delta.presences.iter().filter(|change| change.from == Presence::None);
        let arriving = arriving.map(|change| change.key..change.key + 1);
        let arriving = arriving.chain(reserved.runs().iter().cloned()).collect();
        indexes.clear();
        self.open_indexes(&arriving, stores, indexes).expect("they fitted before");
        self.reserve_unloaded(&reserved, indexes);
        choose(self, indexes, |_, to| to == Presence::Live);
        self.make_live(indexes);

        self.roll_lineage_back(&to.lineage, &delta.born);
        let Entities { chunk_index, reused_eids, journal, .. } = self;
        *chunk_index = to.chunk_index.clone();
        reused_eids.record(&delta.born);
        journal.iter_mut().for_each(|journal| journal.begin(to.next));
    }
}
