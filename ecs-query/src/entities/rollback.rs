//! Keeping the roll of entities, and moving them back along it.

use std::sync::Arc;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::journal::Presence;
use super::lineage::PastLineage;
use super::{Declarations, Entities, EntityDelta};
use crate::sets::{ChunkIndex, EidRuns, Seen};
use crate::store::{Indexes, Stores};

/// Dead indexes that may be held: so many, and one for so many entities. Past that, a rollback that
/// has to shift the world has itself much to do.
const SPARE_HOLDS: usize = 4096;
const ENTITIES_PER_HOLD: usize = 8;

/// What a checkpoint has of the entities by itself. It is shared until it changes.
#[derive(Clone)]
pub(crate) struct EntityState {
    next: Eid,
    pub(super) chunk_index: ChunkIndex,
    declared: Option<Arc<Declarations>>,
    pub(super) lineage: PastLineage,
}

impl EntityState {
    /// The bytes of the parts that `seen` lacks, which are added to that.
    pub(crate) fn unseen_bytes(&self, seen: &mut Seen) -> usize {
        self.chunk_index.unseen_bytes(seen)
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

    fn most_holds(&self) -> usize {
        SPARE_HOLDS + self.space().len() as usize / ENTITIES_PER_HOLD
    }

    /// Notes where the entities at `indexes` are, before that changes.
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

    /// Notes where `eids` are, which may be nowhere.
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

    /// Keeps the indexes that have just died open, unless they are very many.
    #[inline]
    pub(super) fn hold_all(&mut self, indexes: &Bits) {
        if self.journal.is_some() && indexes.count() as usize <= self.most_holds() {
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

    /// Follows a checkpoint or an update, and lets compaction have the indexes that are no longer
    /// worth holding for the checkpoints from `oldest` to `newest`.
    pub(crate) fn expire_held(&mut self, oldest: Option<u64>, newest: u64, is_update: bool) {
        let (most, column) = (self.most_holds(), &mut self.column);
        let Some(journal) = &mut self.journal else { return };
        journal.held.advance(newest, is_update);
        journal.held.expire(oldest.unwrap_or(u64::MAX), most, |eid| {
            column
                .any_index_of(eid)
                .into_iter()
                .for_each(|index| column.space_mut().release(index));
        });
    }

    /// The way from the present to the base.
    pub(crate) fn delta_to_base(&self) -> EntityDelta {
        let (Some(journal), blocks) = (&self.journal, self.clusters().map(|own| &own.blocks))
        else {
            return EntityDelta::default();
        };
        journal.delta_to_base(&self.column, blocks, |at| self.presence_at(at))
    }

    /// Makes the present the base, and returns the way back to the old one.
    pub(crate) fn begin_journal(&mut self) -> EntityDelta {
        let back = self.delta_to_base();
        self.journal.get_or_insert_default().begin(self.column.next());
        back
    }

    pub(crate) fn end_journal(&mut self) {
        self.journal = None;
        self.column.space_mut().release_all();
    }

    pub(crate) fn journal_bytes(&self) -> usize {
        self.journal.as_ref().map_or(0, |journal| journal.heap_bytes())
    }

    pub(crate) fn state(&self) -> EntityState {
        EntityState {
            next: self.column.next(),
            chunk_index: self.chunk_index.clone(),
            declared: self.clusters().map(|own| own.declared.clone()),
            lineage: self.past_lineage(),
        }
    }

    /// Makes `next` the next eid. No entity with that or a higher one has a place.
    fn wind_to(&mut self, next: Eid, stores: &mut Stores, spare: &mut Bits) {
        if next < self.column.next() {
            spare.insert_range(self.column.lower_bound(next.get())..self.space().top());
            // What the dead have left has no destructor.
            stores.erase(Indexes::Some(spare), &mut Panics::default());
            self.column.cut_back(next);
        } else if next > self.column.next() {
            self.column.skip_to(next);
        }
    }
}

impl Entities {
    /// Gives the entities their places in the far state of `moves`, and makes that the base. Those
    /// that move hold nothing. `indexes` is an empty set to work in.
    pub(crate) fn roll_back(
        &mut self,
        moves: &EntityDelta,
        to: &EntityState,
        stores: &mut Stores,
        indexes: &mut Bits,
    ) {
        let choose =
            |entities: &Entities, out: &mut Bits, is_chosen: fn(Presence, Presence) -> bool| {
                out.clear();
                let chosen = moves.all.iter().filter(|own| is_chosen(own.from, own.to));
                chosen.for_each(|own| _ = out.insert(entities.column.any_index_or_none(own.of)));
            };
        let mut journal = self.journal.take().expect("the world has checkpoints");

        // Each goes by way of an unloaded index.
        choose(self, indexes, |from, _| from != Presence::None);
        self.column.space_mut().unload(indexes);
        choose(self, indexes, |_, to| to == Presence::None);
        self.evict(indexes, stores);
        journal.begin(to.next);
        self.journal = Some(journal);
        self.hold_all(indexes);
        indexes.clear();
        let [unreserved, reserved] = moves.reservations();
        unreserved.runs().iter().for_each(|run| self.unreserve(run.clone()));
        let blocks = moves.blocks.iter().map(|own| (own.of, own.to));
        self.put_blocks_back(to.declared.as_ref(), blocks);
        self.wind_to(to.next, stores, indexes);

        let arriving = moves.all.iter().filter(|own| own.from == Presence::None);
        let arriving = arriving.map(|own| own.of..own.of + 1);
        let arriving = arriving.chain(reserved.runs().iter().cloned()).collect();
        self.open_indexes(&arriving, stores).expect("they fitted before");
        indexes.clear();
        self.reserve_unloaded(&reserved, indexes);
        choose(self, indexes, |_, to| to == Presence::Live);
        self.make_live(indexes);
        self.roll_lineage_back(&to.lineage, &moves.born);
        let Entities { chunk_index, reused_eids, journal, .. } = self;
        *chunk_index = to.chunk_index.clone();
        reused_eids.record(&moves.born);
        journal.iter_mut().for_each(|journal| journal.begin(to.next));
    }
}
