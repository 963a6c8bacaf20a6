//! The journal of where entities are, which a world keeps while it has checkpoints.

use std::collections::VecDeque;
use std::ops::Range;

use ecs_core::raw::Bits;
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use hashbrown::HashMap;

use super::{Block, Blocks, EntityState, Owner};
use crate::sets::EidRuns;

/// Notes that may pile up before the first weeding.
const UNWEEDED: usize = 1024;
/// The updates for which a dead entity's index is held. More would spare rarer rollbacks a shift,
/// and leave more holes in the way of each pass.
const HELD_UPDATES: u64 = 128;

/// What an entity has in the column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    /// It is gone or far.
    None,
    Live,
    /// It is in an archive, and has an index.
    Unloaded,
}

/// What `of` has at the two ends of a way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change<K, V> {
    pub(super) of: K,
    pub(super) from: V,
    pub(super) to: V,
}

/// Puts `earlier` before `moves`. Both ascend, and so does the result.
fn join<K: Copy + Ord, V: Copy + Eq>(moves: &mut Vec<Change<K, V>>, earlier: &[Change<K, V>]) {
    if !earlier.is_empty() {
        moves.extend_from_slice(earlier);
        moves.sort_by_key(|own| own.of);
        moves.dedup_by(|earlier, own| {
            own.from = if own.of == earlier.of { earlier.from } else { own.from };
            own.of == earlier.of
        });
        moves.retain(|own| own.from != own.to);
    }
}

/// The way from one state of the entities, the near one, to another.
#[derive(Clone, Debug, Default)]
pub(crate) struct EntityDelta {
    /// The eids whose places differ, ascending.
    pub(super) all: Vec<Change<u64, Presence>>,
    /// The owners whose blocks differ, ascending.
    pub(super) blocks: Vec<Change<Owner, Option<Block>>>,
    /// The eids under which an entity was made on the way. None names the same one at both ends.
    pub(super) born: EidRuns,
}

impl EntityDelta {
    /// Puts `earlier` before it.
    pub(crate) fn prepend(&mut self, earlier: &EntityDelta) {
        join(&mut self.all, &earlier.all);
        join(&mut self.blocks, &earlier.blocks);
        if !earlier.born.is_empty() {
            self.born = self.born.runs().iter().chain(earlier.born.runs()).cloned().collect();
        }
    }

    /// The way back.
    pub(crate) fn reversed(mut self) -> EntityDelta {
        self.all.iter_mut().for_each(|own| std::mem::swap(&mut own.from, &mut own.to));
        self.blocks.iter_mut().for_each(|own| std::mem::swap(&mut own.from, &mut own.to));
        self
    }

    /// The eids that are reserved only in the near state, and those that are only in the far one.
    pub(super) fn reservations(&self) -> [EidRuns; 2] {
        let from: EidRuns =
            self.blocks.iter().filter_map(|own| own.from).map(Block::unused).collect();
        let to: EidRuns = self.blocks.iter().filter_map(|own| own.to).map(Block::unused).collect();
        [from.without(&to), to.without(&from)]
    }

    /// Sets the live and unloaded indexes, in the near state, whose entities move or end.
    pub(crate) fn select_changing(&self, column: &Column, out: &mut Bits) {
        let moving = self.all.iter().filter(|own| own.from != Presence::None);
        moving
            .filter_map(|own| column.any_index_of(own.of))
            .for_each(|index| _ = out.insert(index));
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
    pub(crate) fn reloaded(&self) -> EidRuns {
        let reloaded = self.all.iter().filter(|own| own.to == Presence::Live);
        reloaded.map(|own| own.of..own.of + 1).collect::<EidRuns>().without(&self.born)
    }

    /// Whether an entity that moves, ends or is far in the near state is gone in the far one.
    pub(crate) fn despawns(&self, eid: Eid, to: &EntityState) -> bool {
        let found = self.all.binary_search_by_key(&eid.get(), |own| own.of);
        let has_place = found.is_ok_and(|at| self.all[at].to != Presence::None);
        self.born.contains(eid) || !has_place && !to.chunk_index.contains(eid)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.all.capacity() * size_of::<Change<u64, Presence>>()
            + self.blocks.capacity() * size_of::<Change<Owner, Option<Block>>>()
            + size_of_val(self.born.runs())
    }
}

/// What has happened to entities since the base.
#[derive(Default)]
pub(super) struct Journal {
    /// The eids from this on were spawned since, and need no note.
    pub(super) fresh: u64,
    /// Eids with the places that they were about to leave. The first note of each counts.
    notes: Vec<(u64, Presence)>,
    born: Vec<Range<u64>>,
    /// The blocks that these owners had at the base.
    blocks: HashMap<Owner, Option<Block>>,
    /// How many notes and births there were after the last weeding.
    weeded: usize,
    pub(super) held: HeldIndexes,
}

impl Journal {
    /// Forgets all but its holds.
    pub(super) fn begin(&mut self, next: Eid) {
        *self = Journal {
            fresh: next.get(),
            held: std::mem::take(&mut self.held),
            ..Journal::default()
        };
    }

    pub(super) fn note(&mut self, eid: u64, place: Presence) {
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
            self.note(eid, Presence::None);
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

    /// The way from the present to the base. `presence_at` gives the place of any index.
    pub(super) fn delta_to_base(
        &self,
        column: &Column,
        blocks: Option<&Blocks>,
        presence_at: impl Fn(u32) -> Presence,
    ) -> EntityDelta {
        let now = |eid| presence_at(column.any_index_or_none(eid));
        let mut all: Vec<_> =
            self.notes.iter().map(|&(eid, to)| Change { of: eid, from: now(eid), to }).collect();
        if self.fresh < column.next().get() {
            let spawned = column.space().used(column.lower_bound(self.fresh)..u32::MAX).flatten();
            let eid = |index| column.eid_at(index).get();
            all.extend(spawned.map(|at| Change {
                of: eid(at),
                from: presence_at(at),
                to: Presence::None,
            }));
        }
        all.sort_by_key(|own| own.of);
        all.dedup_by_key(|own| own.of);
        all.retain(|own| own.from != own.to);
        let spawned = self.fresh..column.next().get();
        let moved = |(&of, &to)| Change { of, from: blocks.and_then(|own| own.get(of)), to };
        let mut blocks: Vec<_> = self.blocks.iter().map(moved).collect();
        blocks.retain(|own| own.from != own.to);
        blocks.sort_unstable_by_key(|own| own.of);
        EntityDelta { all, blocks, born: self.born.iter().cloned().chain([spawned]).collect() }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.notes.capacity() * size_of::<(u64, Presence)>()
            + self.born.capacity() * size_of::<Range<u64>>()
            + self.blocks.allocation_size()
            + self.held.queue.capacity() * size_of::<HeldIndex>()
            + self.held.latest.allocation_size()
    }
}

struct HeldIndex {
    eid: u64,
    /// The newest checkpoint that may have the entity, and the update after which it died.
    checkpoint: u64,
    update: u64,
}

/// The dead entities whose indexes are kept open for a rollback. It changes only speed.
#[derive(Default)]
pub(super) struct HeldIndexes {
    /// From the first to die.
    queue: VecDeque<HeldIndex>,
    /// How often each is in the queue. One that came back and died again is held by its last entry.
    latest: HashMap<u64, u32>,
    checkpoint: u64,
    update: u64,
}

impl HeldIndexes {
    pub(super) fn push(&mut self, eid: u64) {
        *self.latest.entry(eid).or_default() += 1;
        self.queue.push_back(HeldIndex { eid, checkpoint: self.checkpoint, update: self.update });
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
