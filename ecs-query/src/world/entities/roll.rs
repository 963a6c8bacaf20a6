//! The journal of where entities are, which a world keeps while it has checkpoints.

use std::collections::VecDeque;
use std::ops::Range;

use ecs_core::raw::Bits;
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use hashbrown::HashMap;

use super::Standing;
use crate::clusters::{Block, Blocks, Owner};
use crate::eid_runs::EidRuns;

/// Notes that may pile up before the first weeding.
const UNWEEDED: usize = 1024;
/// The updates for which a dead entity's index is held. More would spare rarer rollbacks a shift,
/// and leave more holes in the way of each pass.
const HELD_UPDATES: u64 = 128;

/// What an entity has in the column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// It is gone or far.
    None,
    Live,
    /// It is in an archive, and has an index.
    Near,
}

/// What `of` has at the two ends of a way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Move<K, V> {
    pub(super) of: K,
    pub(super) near: V,
    pub(super) far: V,
}

/// Puts `nearer` before `moves`. Both ascend, and so does the result.
fn join<K: Copy + Ord, V: Copy + Eq>(moves: &mut Vec<Move<K, V>>, nearer: &[Move<K, V>]) {
    if !nearer.is_empty() {
        moves.extend_from_slice(nearer);
        moves.sort_by_key(|own| own.of);
        moves.dedup_by(|nearer, own| {
            own.near = if own.of == nearer.of { nearer.near } else { own.near };
            own.of == nearer.of
        });
        moves.retain(|own| own.near != own.far);
    }
}

/// The way from one state of the entities, the near one, to another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Moves {
    /// The eids whose places differ, ascending.
    pub(super) all: Vec<Move<u64, Place>>,
    /// The owners whose blocks differ, ascending.
    pub(super) blocks: Vec<Move<Owner, Option<Block>>>,
    /// The eids under which an entity was made on the way. None names the same one at both ends.
    pub(super) born: EidRuns,
}

impl Moves {
    /// Puts `nearer` before it.
    pub(crate) fn then(&mut self, nearer: &Moves) {
        join(&mut self.all, &nearer.all);
        join(&mut self.blocks, &nearer.blocks);
        if !nearer.born.is_empty() {
            self.born = self.born.runs().iter().chain(nearer.born.runs()).cloned().collect();
        }
    }

    /// The way back.
    pub(crate) fn reversed(mut self) -> Moves {
        self.all.iter_mut().for_each(|own| std::mem::swap(&mut own.near, &mut own.far));
        self.blocks.iter_mut().for_each(|own| std::mem::swap(&mut own.near, &mut own.far));
        self
    }

    /// The eids that are reserved only in the near state, and those that are only in the far one.
    pub(super) fn reservations(&self) -> [EidRuns; 2] {
        let near: EidRuns =
            self.blocks.iter().filter_map(|own| own.near).map(Block::unused).collect();
        let far: EidRuns =
            self.blocks.iter().filter_map(|own| own.far).map(Block::unused).collect();
        [near.without(&far), far.without(&near)]
    }

    /// Sets the live and unloaded indexes, in the near state, whose entities move or end.
    pub(crate) fn select_concerned(&self, column: &Column, out: &mut Bits) {
        let moving = self.all.iter().filter(|own| own.near != Place::None);
        moving.filter_map(|own| column.place_of(own.of)).for_each(|index| _ = out.insert(index));
        for run in self.born.runs() {
            let indexes = column.lower_bound(run.start)..column.lower_bound(run.end);
            for (at, bits) in ecs_core::raw::spans(indexes) {
                out.insert_word(at, bits & column.space().kept_word(at));
            }
        }
    }

    pub(crate) fn born(&self) -> &EidRuns {
        &self.born
    }

    /// The entities that are live only in the far state, and are the same ones at both ends.
    pub(crate) fn woken(&self) -> EidRuns {
        let woken = self.all.iter().filter(|own| own.far == Place::Live);
        woken.map(|own| own.of..own.of + 1).collect::<EidRuns>().without(&self.born)
    }

    /// Whether an entity that moves, ends or is far in the near state is gone in the far one.
    pub(crate) fn ends(&self, eid: Eid, far: &Standing) -> bool {
        let found = self.all.binary_search_by_key(&eid.get(), |own| own.of);
        let has_place = found.is_ok_and(|at| self.all[at].far != Place::None);
        self.born.contains(eid) || !has_place && !far.homes.contains(eid)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.all.capacity() * size_of::<Move<u64, Place>>()
            + self.blocks.capacity() * size_of::<Move<Owner, Option<Block>>>()
            + size_of_val(self.born.runs())
    }
}

/// What has happened to entities since the base.
#[derive(Default)]
pub(super) struct Roll {
    /// The eids from this on were spawned since, and need no note.
    pub(super) fresh: u64,
    /// Eids with the places that they were about to leave. The first note of each counts.
    notes: Vec<(u64, Place)>,
    born: Vec<Range<u64>>,
    /// The blocks that these owners had at the base.
    blocks: HashMap<Owner, Option<Block>>,
    /// How many notes and births there were after the last weeding.
    weeded: usize,
    pub(super) holds: Holds,
}

impl Roll {
    /// Forgets all but its holds.
    pub(super) fn begin(&mut self, next: Eid) {
        *self =
            Roll { fresh: next.get(), holds: std::mem::take(&mut self.holds), ..Roll::default() };
    }

    pub(super) fn note(&mut self, eid: u64, place: Place) {
        if eid < self.fresh {
            self.notes.push((eid, place));
            self.weed_if_due();
        }
    }

    /// Notes the block that an owner has, before that changes. The first note of each counts.
    pub(super) fn note_block(&mut self, owner: Owner, block: Option<Block>) {
        self.blocks.entry(owner).or_insert(block);
    }

    /// Notes a spawn under an eid of a block, which may have been open at the base.
    pub(super) fn note_spawn(&mut self, eid: u64) {
        if eid < self.fresh {
            self.born.push(eid..eid + 1);
            self.note(eid, Place::None);
        }
    }

    pub(super) fn note_born(&mut self, eids: &[Range<u64>]) {
        self.born.extend_from_slice(eids);
        self.weed_if_due();
    }

    fn weed_if_due(&mut self) {
        if self.notes.len() + self.born.len() > 2 * self.weeded + UNWEEDED {
            self.notes.sort_by_key(|note| note.0);
            self.notes.dedup_by_key(|note| note.0);
            self.born = EidRuns::from_iter(self.born.drain(..)).runs().to_vec();
            self.weeded = self.notes.len() + self.born.len();
        }
    }

    /// The way from the present to the base. `place_at` gives the place of any index.
    pub(super) fn moves(
        &self,
        column: &Column,
        blocks: Option<&Blocks>,
        place_at: impl Fn(u32) -> Place,
    ) -> Moves {
        let now = |eid| place_at(column.place_or_none(eid));
        let mut all: Vec<_> =
            self.notes.iter().map(|&(eid, far)| Move { of: eid, near: now(eid), far }).collect();
        if self.fresh < column.next().get() {
            let spawned = column.space().used(column.lower_bound(self.fresh)..u32::MAX).flatten();
            let eid = |index| column.eid_at(index).get();
            all.extend(spawned.map(|at| Move {
                of: eid(at),
                near: place_at(at),
                far: Place::None,
            }));
        }
        all.sort_by_key(|own| own.of);
        all.dedup_by_key(|own| own.of);
        all.retain(|own| own.near != own.far);
        let spawned = self.fresh..column.next().get();
        let moved = |(&of, &far)| Move { of, near: blocks.and_then(|own| own.get(of)), far };
        let mut blocks: Vec<_> = self.blocks.iter().map(moved).collect();
        blocks.retain(|own| own.near != own.far);
        blocks.sort_unstable_by_key(|own| own.of);
        Moves { all, blocks, born: self.born.iter().cloned().chain([spawned]).collect() }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.notes.capacity() * size_of::<(u64, Place)>()
            + self.born.capacity() * size_of::<Range<u64>>()
            + self.blocks.allocation_size()
            + self.holds.queue.capacity() * size_of::<Hold>()
            + self.holds.latest.allocation_size()
    }
}

struct Hold {
    eid: u64,
    /// The newest checkpoint that may have the entity, and the update after which it died.
    checkpoint: u64,
    update: u64,
}

/// The dead entities whose indexes are kept open for a rollback. It changes only speed.
#[derive(Default)]
pub(super) struct Holds {
    /// From the first to die.
    queue: VecDeque<Hold>,
    /// How often each is in the queue. One that came back and died again is held by its last entry.
    latest: HashMap<u64, u32>,
    checkpoint: u64,
    update: u64,
}

impl Holds {
    pub(super) fn push(&mut self, eid: u64) {
        *self.latest.entry(eid).or_default() += 1;
        self.queue.push_back(Hold { eid, checkpoint: self.checkpoint, update: self.update });
    }

    /// Follows a checkpoint or an update.
    pub(super) fn advance(&mut self, checkpoint: u64, is_update: bool) {
        (self.checkpoint, self.update) = (checkpoint, self.update + u64::from(is_update));
    }

    /// Calls `release` with those that no checkpoint from `oldest` on has, that died long ago, or
    /// that are past the newest `most`.
    pub(super) fn expire(&mut self, oldest: u64, most: usize, mut release: impl FnMut(u64)) {
        while let Some(first) = self.queue.front()
            && (first.checkpoint < oldest
                || first.update + HELD_UPDATES < self.update
                || self.queue.len() > most)
        {
            let count = self.latest.get_mut(&first.eid).expect("it is in the queue");
            *count -= 1;
            if *count == 0 {
                self.latest.remove(&first.eid);
                release(first.eid);
            }
            self.queue.pop_front();
        }
        if self.queue.capacity() > UNWEEDED + 8 * self.queue.len() {
            self.queue.shrink_to_fit();
            self.latest.shrink_to_fit();
        }
    }
}
