//! Keeping the roll of entities, and moving them back along it.

use std::sync::Arc;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::Entities;
use super::lineage::PastLineage;
use super::roll::{Moves, Place};
use crate::World;
use crate::clusters::Declarations;
use crate::eid_runs::EidRuns;
use crate::ledger::{Homes, Seen};
use crate::store::{Indexes, Stores};

/// Dead indexes that may be held: so many, and one for so many entities. Past that, a rollback that
/// has to shift the world has itself much to do.
const SPARE_HOLDS: usize = 4096;
const ENTITIES_PER_HOLD: usize = 8;

/// What a checkpoint has of the entities by itself. It is shared until it changes.
#[derive(Clone)]
pub(crate) struct Standing {
    next: Eid,
    pub(super) homes: Homes,
    declared: Option<Arc<Declarations>>,
    pub(super) lineage: PastLineage,
}

impl Standing {
    /// The bytes of the parts that `seen` lacks, which are added to that.
    pub(crate) fn unseen_bytes(&self, seen: &mut Seen) -> usize {
        self.homes.unseen_bytes(seen)
    }
}

impl Entities {
    fn place_at(&self, index: u32) -> Place {
        match self.space() {
            space if space.live().contains(index) => Place::Live,
            space if !space.unloaded().contains(index) => Place::None,
            _ => Place::Near,
        }
    }

    fn most_holds(&self) -> usize {
        SPARE_HOLDS + self.space().len() as usize / ENTITIES_PER_HOLD
    }

    /// Notes where the entities at `indexes` are, before that changes.
    #[inline]
    pub(super) fn note(&mut self, indexes: &Bits) {
        if self.roll.is_some() {
            self.note_each(&mut indexes.iter(), Entities::place_at);
        }
    }

    /// Notes every occupied index and every block. If `is_new`, none of them was there before.
    pub(super) fn note_all(&mut self, is_new: bool) {
        if self.roll.is_some() {
            self.note_all_blocks(is_new);
            let runs = self.space().occupied_runs(0);
            let place_at = if is_new { |_: &_, _| Place::None } else { Entities::place_at };
            self.note_each(&mut runs.into_iter().flat_map(|run| run.0), place_at);
        }
    }

    #[inline(never)]
    fn note_each(
        &mut self,
        indexes: &mut dyn Iterator<Item = u32>,
        place_at: fn(&Entities, u32) -> Place,
    ) {
        let Some(mut roll) = self.roll.take() else { return };
        indexes.for_each(|index| roll.note(self.column.eid_at(index).get(), place_at(self, index)));
        self.roll = Some(roll);
    }

    /// Notes where `eids` are, which may be nowhere.
    pub(super) fn note_eids(&mut self, eids: &EidRuns) {
        let Some(mut roll) = self.roll.take() else { return };
        for eid in eids.iter().map(Eid::get) {
            roll.note(eid, self.place_at(self.column.place_or_none(eid)));
        }
        self.roll = Some(roll);
    }

    /// Notes that new entities are about to be made under `eids`.
    pub(crate) fn note_born(&mut self, eids: &EidRuns) {
        self.rewinds.record(eids);
        self.roll.iter_mut().for_each(|roll| roll.note_born(eids.runs()));
    }

    /// As [`despawn`](Self::despawn), in a world that may have checkpoints.
    pub(crate) fn despawn_noted(&mut self, index: u32, stores: &mut Stores, panics: &mut Panics) {
        if let Some(roll) = &mut self.roll {
            roll.note(self.column.eid_at(index).get(), Place::Live);
        }
        panics.run(|| self.despawn(index, stores));
        self.hold(index);
    }

    /// Keeps the indexes that have just died open, unless they are very many.
    #[inline]
    pub(super) fn hold_all(&mut self, indexes: &Bits) {
        if self.roll.is_some() && indexes.count() as usize <= self.most_holds() {
            indexes.iter().for_each(|index| self.hold(index));
        }
    }

    pub(super) fn hold(&mut self, index: u32) {
        let Some(roll) = &mut self.roll else { return };
        let eid = self.column.eid_at(index).get();
        if eid < roll.fresh {
            roll.holds.push(eid);
            self.column.space_mut().hold(index);
        }
    }

    /// Follows a checkpoint or an update, and lets compaction have the indexes that are no longer
    /// worth holding for the checkpoints from `oldest` to `newest`.
    pub(crate) fn expire_holds(&mut self, oldest: Option<u64>, newest: u64, is_update: bool) {
        let (most, column) = (self.most_holds(), &mut self.column);
        let Some(roll) = &mut self.roll else { return };
        roll.holds.advance(newest, is_update);
        roll.holds.expire(oldest.unwrap_or(u64::MAX), most, |eid| {
            column.place_of(eid).into_iter().for_each(|index| column.space_mut().release(index));
        });
    }

    /// The way from the present to the base.
    pub(crate) fn moves(&self) -> Moves {
        let (Some(roll), blocks) = (&self.roll, self.clusters().map(|own| &own.blocks)) else {
            return Moves::default();
        };
        roll.moves(&self.column, blocks, |at| self.place_at(at))
    }

    /// Makes the present the base, and returns the way back to the old one.
    pub(crate) fn begin_roll(&mut self) -> Moves {
        let back = self.moves();
        self.roll.get_or_insert_default().begin(self.column.next());
        back
    }

    pub(crate) fn end_roll(&mut self) {
        self.roll = None;
        self.column.space_mut().release_all();
    }

    pub(crate) fn roll_bytes(&self) -> usize {
        self.roll.as_ref().map_or(0, |roll| roll.heap_bytes())
    }

    pub(crate) fn standing(&self) -> Standing {
        Standing {
            next: self.column.next(),
            homes: self.homes.clone(),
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

impl World {
    /// Gives the entities their places in the far state of `moves`, and makes that the base. Those
    /// that move hold nothing.
    pub(crate) fn move_entities(&mut self, moves: &Moves, far: &Standing) {
        let mut indexes = self.spares.take();
        let choose = |world: &World, out: &mut Bits, is_chosen: fn(Place, Place) -> bool| {
            out.clear();
            let chosen = moves.all.iter().filter(|own| is_chosen(own.near, own.far));
            chosen.for_each(|own| _ = out.insert(world.column().place_or_none(own.of)));
        };
        let mut roll = self.entities.roll.take().expect("the world has checkpoints");

        // Each goes by way of an unloaded index.
        choose(self, &mut indexes, |near, _| near != Place::None);
        self.entities.column.space_mut().unload(&indexes);
        choose(self, &mut indexes, |_, far| far == Place::None);
        self.give_up_indexes(&indexes);
        roll.begin(far.next);
        self.entities.roll = Some(roll);
        self.entities.hold_all(&indexes);
        indexes.clear();
        let [unreserved, reserved] = moves.reservations();
        unreserved.runs().iter().for_each(|run| self.entities.unreserve(run.clone()));
        let blocks = moves.blocks.iter().map(|own| (own.of, own.far));
        self.entities.put_blocks_back(far.declared.as_ref(), blocks);
        self.entities.wind_to(far.next, &mut self.stores, &mut indexes);

        let arriving = moves.all.iter().filter(|own| own.near == Place::None);
        let arriving = arriving.map(|own| own.of..own.of + 1);
        let arriving = arriving.chain(reserved.runs().iter().cloned()).collect();
        self.make_places(&arriving).expect("they fitted before");
        indexes.clear();
        self.entities.reserve_unloaded(&reserved, &mut indexes);
        choose(self, &mut indexes, |_, far| far == Place::Live);
        self.entities.wake(&indexes);
        self.entities.roll_lineage_back(&far.lineage, &moves.born);
        let Entities { homes, rewinds, roll, .. } = &mut self.entities;
        *homes = far.homes.clone();
        rewinds.record(&moves.born);
        roll.iter_mut().for_each(|roll| roll.begin(far.next));
        self.spares.put_back(indexes);
    }
}
