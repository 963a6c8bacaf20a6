//! The entity journal: which entities were spawned, despawned, unloaded or reloaded since the last
//! checkpoint. A world keeps it while it has checkpoints.

use std::collections::VecDeque;
use std::ops::Range;

use ecs_core::raw::Bits;
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use hashbrown::HashMap;

use super::{Block, BlockOwner, Blocks, EntityState};
use crate::sets::EidRuns;

/// Notes that may pile up before repeats are first removed.
const FIRST_DEDUP: usize = 1024;
/// The updates for which a dead entity's index is held. More would let longer rollbacks revive it
/// without moving other indexes, and leave more holes in the way of each pass.
const HELD_UPDATES: u64 = 128;

/// What an entity has in the column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    /// It is gone or evicted.
    None,
    Live,
    /// It is in an archive, and has an index.
    Unloaded,
}

/// What `key` has in the state that a delta leads from, and in the one that it leads to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change<K, V> {
    pub(super) key: K,
    pub(super) from: V,
    pub(super) to: V,
}

/// Extends `changes` backwards by `earlier`. Both ascend by key, and so does the result.
fn join<K: Copy + Ord, V: Copy + Eq>(changes: &mut Vec<Change<K, V>>, earlier: &[Change<K, V>]) {
    if !earlier.is_empty() {
        changes.extend_from_slice(earlier);
        changes.sort_by_key(|change| change.key);
        changes.dedup_by(|earlier, change| {
            change.from = if change.key == earlier.key { earlier.from } else { change.from };
            change.key == earlier.key
        });
        changes.retain(|change| change.from != change.to);
    }
}

/// The delta from one state of the entities to another.
#[derive(Clone, Debug, Default)]
pub(crate) struct EntityDelta {
    /// The eids whose presence differs, ascending.
    pub(super) presences: Vec<Change<u64, Presence>>,
    /// The owners whose blocks differ, ascending.
    pub(super) blocks: Vec<Change<BlockOwner, Option<Block>>>,
    /// The eids under which an entity was spawned between the two states. None of them names the
    /// same entity in both.
    pub(super) born: EidRuns,
}

impl EntityDelta {
    /// Extends this delta backwards by `earlier`, which leads to the state that this one leads
    /// from.
    pub(crate) fn prepend(&mut self, earlier: &EntityDelta) {
        join(&mut self.presences, &earlier.presences);
        join(&mut self.blocks, &earlier.blocks);
        if !earlier.born.is_empty() {
            self.born = self.born.runs().iter().chain(earlier.born.runs()).cloned().collect();
        }
    }

    /// The inverse delta.
    pub(crate) fn inverted(mut self) -> EntityDelta {
        self.presences
            .iter_mut()
            .for_each(|change| std::mem::swap(&mut change.from, &mut change.to));
        self.blocks.iter_mut().for_each(|change| std::mem::swap(&mut change.from, &mut change.to));
        self
    }

    /// The eids that are reserved only before the delta, and those that are reserved only after it.
    pub(super) fn reservations(&self) -> [EidRuns; 2] {
        let from: EidRuns =
            self.blocks.iter().filter_map(|change| change.from).map(Block::unused).collect();
        let to: EidRuns =
            self.blocks.iter().filter_map(|change| change.to).map(Block::unused).collect();
        [from.without(&to), to.without(&from)]
    }

    /// Selects the live and unloaded indexes whose entities change their presence or give their eid
    /// to another entity. `column` is in the state before the delta.
    pub(crate) fn select_changing(&self, column: &Column, out: &mut Bits) {
        let moving = self.presences.iter().filter(|change| change.from != Presence::None);
        moving
            .filter_map(|change| column.any_index_of(change.key))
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

    /// The entities that are live only after the delta, and are the same entities before it.
    pub(crate) fn reloaded(&self) -> EidRuns {
        let reloaded = self.presences.iter().filter(|change| change.to == Presence::Live);
        reloaded.map(|change| change.key..change.key + 1).collect::<EidRuns>().without(&self.born)
    }

    /// Whether an entity is gone after the delta, which leads to the state `to`. The entity must be
    /// evicted before it, or among those of [`select_changing`](Self::select_changing).
    pub(crate) fn despawns(&self, eid: Eid, to: &EntityState) -> bool {
        let found = self.presences.binary_search_by_key(&eid.get(), |change| change.key);
        let has_index = found.is_ok_and(|at| self.presences[at].to != Presence::None);
        self.born.contains(eid) || !has_index && !to.chunk_index.contains(eid)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.presences.capacity() * size_of::<Change<u64, Presence>>()
            + self.blocks.capacity() * size_of::<Change<BlockOwner, Option<Block>>>()
            + size_of_val(self.born.runs())
    }
}

/// What has happened to entities since the last checkpoint.
#[derive(Default)]
pub(super) struct Journal {
    /// The eids from this one on were spawned since, and need no note.
    pub(super) fresh: u64,
    /// Eids, each with the presence that it had before a change. The first note of each counts.
    notes: Vec<(u64, Presence)>,
    born: Vec<Range<u64>>,
    /// The blocks that these owners had at the last checkpoint.
    blocks: HashMap<BlockOwner, Option<Block>>,
    /// The length of `notes` and `born` together, when repeats were last removed.
    deduped: usize,
    pub(super) held: HeldIndexes,
}

impl Journal {
    /// Forgets everything except the held indexes.
    pub(super) fn begin(&mut self, next: Eid) {
        *self = Journal {
            fresh: next.get(),
            held: std::mem::take(&mut self.held),
            ..Journal::default()
        };
    }

    pub(super) fn note(&mut self, eid: u64, presence: Presence) {
        if eid < self.fresh {
            self.notes.push((eid, presence));
            self.dedup_if_grown();
        }
    }

    /// Notes the block that an owner has, before that changes. The first note of each counts.
    pub(super) fn note_block(&mut self, owner: BlockOwner, block: Option<Block>) {
        self.blocks.entry(owner).or_insert(block);
    }

    /// Notes a spawn under an eid of a block, which may have been open at the last checkpoint.
    pub(super) fn note_spawn(&mut self, eid: u64) {
        if eid < self.fresh {
            self.born.push(eid..eid + 1);
            self.note(eid, Presence::None);
        }
    }

    pub(super) fn note_born(&mut self, eids: &[Range<u64>]) {
        self.born.extend_from_slice(eids);
        self.dedup_if_grown();
    }

    fn dedup_if_grown(&mut self) {
        if self.notes.len() + self.born.len() > 2 * self.deduped + FIRST_DEDUP {
            self.notes.sort_by_key(|note| note.0);
            self.notes.dedup_by_key(|note| note.0);
            self.born = EidRuns::from_iter(self.born.drain(..)).runs().to_vec();
            self.deduped = self.notes.len() + self.born.len();
        }
    }

    /// The delta from the present to the last checkpoint. `presence_at` answers for any index.
    pub(super) fn delta_to_base(
        &self,
        column: &Column,
        blocks: Option<&Blocks>,
        presence_at: impl Fn(u32) -> Presence,
    ) -> EntityDelta {
        let now = |eid| presence_at(column.any_index_or_none(eid));
        let mut all: Vec<_> =
            self.notes.iter().map(|&(eid, to)| Change { key: eid, from: now(eid), to }).collect();
        if self.fresh < column.next().get() {
            let spawned = column.space().used(column.lower_bound(self.fresh)..u32::MAX).flatten();
            let eid = |index| column.eid_at(index).get();
            all.extend(spawned.map(|at| Change {
                key: eid(at),
                from: presence_at(at),
                to: Presence::None,
            }));
        }
        all.sort_by_key(|change| change.key);
        all.dedup_by_key(|change| change.key);
        all.retain(|change| change.from != change.to);
        let spawned = self.fresh..column.next().get();
        let moved =
            |(&key, &to)| Change { key, from: blocks.and_then(|blocks| blocks.get(key)), to };
        let mut blocks: Vec<_> = self.blocks.iter().map(moved).collect();
        blocks.retain(|change| change.from != change.to);
        blocks.sort_unstable_by_key(|change| change.key);
        EntityDelta {
            presences: all,
            blocks,
            born: self.born.iter().cloned().chain([spawned]).collect(),
        }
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

/// The dead entities whose indexes are kept open for a rollback. This affects only speed.
#[derive(Default)]
pub(super) struct HeldIndexes {
    /// In order of death.
    queue: VecDeque<HeldIndex>,
    /// How often each eid is in the queue. One that came back and died again is held by its last
    /// entry.
    latest: HashMap<u64, u32>,
    checkpoint: u64,
    update: u64,
}

impl HeldIndexes {
    pub(super) fn push(&mut self, eid: u64) {
        *self.latest.entry(eid).or_default() += 1;
        self.queue.push_back(HeldIndex { eid, checkpoint: self.checkpoint, update: self.update });
    }

    /// Call this after a checkpoint or an update. `checkpoint` is the number of the newest.
    pub(super) fn advance(&mut self, checkpoint: u64, is_update: bool) {
        (self.checkpoint, self.update) = (checkpoint, self.update + u64::from(is_update));
    }

    /// Calls `release` with the eids that no checkpoint from `oldest` on has, that died long ago,
    /// or that are not among the newest `most`.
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
        if self.queue.capacity() > FIRST_DEDUP + 8 * self.queue.len() {
            self.queue.shrink_to_fit();
            self.latest.shrink_to_fit();
        }
    }
}
