//! Clusters: which eid the next spawn gets.
//!
//! The model's blocks know nothing of indexes, and are copied whole with it. So a world that agrees
//! with them gives eids that depend on no compaction, and that survive each load and rollback.

use std::ops::Range;

use ecs_query::{DynType, Eid, Error, Link, Status, World, raw};

use super::followers::cell_of;
use super::links::OwnedBy;
use super::ops::{Op, Verb};
use super::rollback::Sprite;
use super::{Model, Record, modded, reach};
use crate::probe::{Red, Wide, eid};

/// The size of a block without a group, and the least and the usual size of one in a group.
const PAGE: u64 = 1024;
const SMALLEST: u64 = 8;
const USUAL: u64 = 32;
/// A block grows past the usual size up to one part in so many of the entities for each block.
const PARTS: u64 = 8;

/// The types that a run may declare.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Wide,
    Red,
    Sprite,
    Owned,
    Mana,
}

impl Kind {
    const ALL: [Kind; 6] =
        [Kind::Plain, Kind::Wide, Kind::Red, Kind::Sprite, Kind::Owned, Kind::Mana];

    fn is_held(self, record: &Record) -> bool {
        match self {
            Kind::Plain => record.plain.is_some(),
            Kind::Wide => record.wide.is_some(),
            Kind::Red => record.red,
            Kind::Sprite => record.sprite.is_some(),
            Kind::Owned => record.owner.is_some(),
            Kind::Mana => record.modded.has_mana(),
        }
    }

    fn declare(self, world: &mut World, is_in_groups: bool) {
        let of = match (self, is_in_groups) {
            (Kind::Plain, false) => return world.cluster::<u32>(),
            (Kind::Plain, true) => return world.cluster_in_groups::<u32>(),
            (Kind::Red, false) => return world.cluster::<Red>(),
            (Kind::Red, true) => return world.cluster_in_groups::<Red>(),
            (Kind::Wide, _) => DynType::of::<Wide>(),
            (Kind::Sprite, _) => DynType::of::<Sprite>(),
            (Kind::Owned, _) => DynType::of::<Link<OwnedBy>>(),
            (Kind::Mana, _) => modded::mana(),
        };
        if is_in_groups { world.cluster_in_groups_dyn(of) } else { world.cluster_dyn(of) }
    }
}

#[derive(Clone)]
struct Block {
    kind: Kind,
    group: Option<u32>,
    size: u64,
    unused: Range<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Clusters {
    /// In order of precedence, each with whether it goes by groups.
    declared: Vec<(Kind, bool)>,
    /// From the oldest.
    blocks: Vec<Block>,
}

impl Clusters {
    /// As it is after a `clear`.
    pub(super) fn emptied(&self) -> Clusters {
        Clusters { declared: self.declared.clone(), blocks: Vec::new() }
    }

    pub(super) fn is_declared(&self) -> bool {
        !self.declared.is_empty()
    }

    pub(super) fn is_reserved(&self, eid: Eid) -> bool {
        self.blocks.iter().any(|block| block.unused.contains(&eid.get()))
    }

    pub(super) fn reserved_len(&self) -> u64 {
        self.blocks.iter().map(|block| block.unused.end - block.unused.start).sum()
    }

    /// The first and the last reserved eid of each block.
    fn reserved_ends(&self) -> Vec<Eid> {
        let open = self.blocks.iter().filter(|block| !block.unused.is_empty());
        open.flat_map(|block| [block.unused.start, block.unused.end - 1]).map(eid).collect()
    }

    /// Follows the despawning or unloading of whole groups.
    pub(super) fn close_in(&mut self, groups: &[u32]) {
        let leaves = |block: &mut Block| block.group.is_some_and(|own| groups.contains(&own));
        if self.blocks.extract_if(.., leaves).count() > 0 {
            reach("block that closes with its group");
        }
    }

    fn is_over_budget(&self, live: usize) -> bool {
        let weight: u64 = self.blocks.iter().map(|block| block.size).sum();
        weight > (self.declared.len() as u64 + 1) * PAGE + live as u64 * SMALLEST
    }

    pub(super) fn close_surplus(&mut self, live: usize) {
        while self.is_over_budget(live) {
            let oldest = self.blocks.iter().position(|block| block.group.is_some());
            self.blocks.remove(oldest.expect("the budget has room for the others"));
            reach("block that closes as the world shrinks");
        }
    }
}

impl Model {
    /// Notes the rare states of a rollback from `now` to this.
    pub(super) fn note_rollback_of_blocks(&self, now: &Model) {
        let ends = self.clusters.reserved_ends();
        let was_closed = |&eid: &Eid| {
            eid.get() <= now.spawned && now.is_dead(eid) && !now.clusters.is_reserved(eid)
        };
        let is_filled = |eid| self.live.contains_key(eid);
        let states = [
            ("rollback that empties a block", ends.iter().any(|eid| now.live.contains_key(eid))),
            ("rollback that fills a block", now.clusters.reserved_ends().iter().any(is_filled)),
            ("rollback that opens a closed block", ends.iter().any(was_closed)),
            ("rollback of a declaration", self.clusters.declared != now.clusters.declared),
        ];
        states.into_iter().filter(|state| state.1).for_each(|state| reach(state.0));
    }

    /// Makes an entity as a call that spawns only one does. `group` is the first that it is given.
    pub(super) fn spawn_one(
        &mut self,
        record: Record,
        group: Option<u32>,
        is_followed: bool,
    ) -> Eid {
        let group = group.or(record.plain.and_then(cell_of).filter(|_| is_followed));
        let cluster = self.clusters.declared.iter().find(|own| own.0.is_held(&record));
        let is_clustered = cluster.is_some();
        let eid = match cluster {
            Some(&(kind, is_in_groups)) => self.next_in_block(kind, group.filter(|_| is_in_groups)),
            None => self.next_at_top(),
        };
        assert!(self.is_dead(eid), "{eid} is handed out twice");
        self.live.insert(eid, Record { is_clustered, ..record });
        self.clusters.close_surplus(self.live.len());
        eid
    }

    fn next_in_block(&mut self, kind: Kind, group: Option<u32>) -> Eid {
        let blocks = &mut self.clusters.blocks;
        let own = blocks.iter().position(|block| block.kind == kind && block.group == group);
        if let Some(next) = own.and_then(|at| blocks[at].unused.next()) {
            return eid(next);
        }
        let share = self.live.len() as u64 / blocks.len().max(1) as u64 / PARTS;
        let size = match (own.map(|at| blocks.remove(at)), group) {
            (_, None) => PAGE,
            (None, _) => SMALLEST,
            (Some(full), _) => (2 * full.size).min(share.clamp(USUAL, PAGE)),
        };
        if group.is_some() && size > USUAL {
            reach("large block in a group");
        }
        let first = self.spawned + 1;
        blocks.push(Block { kind, group, size, unused: first + 1..first + size });
        self.spawned += size;
        eid(first)
    }
}

/// How many groups there are that entities are spawned in and leave at once, so that only their
/// blocks remain.
pub(super) const OUTPOSTS: usize = 700;

pub(super) fn outpost(number: usize, op: &Op) -> u32 {
    100 + (number * op.stride % OUTPOSTS) as u32
}

/// Opens hundreds of blocks, and despawns so many that the oldest close. A rollback may follow.
pub(super) fn desertion(op: &Op) -> Vec<Op> {
    let step = |verb, reach, bits| Op { verb, reach, bits, from: 0.0, stride: 1, fuse: op.fuse };
    vec![
        step(Verb::Cluster, 0, 1 << 10),
        step(Verb::Scatter, OUTPOSTS, 1),
        step(Verb::Mark, op.reach, 0),
        step(Verb::Despawn, OUTPOSTS + op.reach, 0),
        step(if op.bit(0) { Verb::Compact } else { Verb::Update }, 1, 0),
        step(if op.bit(1) { Verb::Adopt } else { Verb::Scatter }, op.reach % 100, op.bits),
        step(if op.bit(2) { Verb::Rollback } else { Verb::SaveAndLoad }, 1, 1 << 5),
    ]
}

/// Spawns between two checkpoints, goes back to any, spawns otherwise, and goes to the newest.
pub(super) fn redoing(op: &Op) -> Vec<Op> {
    let step = |verb, bits| Op { verb, bits, reach: op.reach % 60 + 1, ..*op };
    vec![
        step(Verb::Spawn, op.bits),
        step(Verb::Mark, 0),
        step(Verb::Spawn, op.bits),
        step(Verb::Mark, 0),
        step(Verb::Rollback, 0),
        step(Verb::Spawn, op.bits.rotate_right(16)),
        step(Verb::Rollback, 1 << 5),
    ]
}

/// Saves a slot while a group is in the archive, plays on, and spawns in that group after a load.
pub(super) fn resumption(op: &Op) -> Vec<Op> {
    let step = |verb, low_bits: u32| Op {
        verb,
        bits: op.bits & 0x300 | low_bits,
        reach: op.reach % 60 + 1,
        ..*op
    };
    let spawn = step(Verb::Spawn, op.bits & 0xff | 1 << 5);
    vec![
        spawn.clone(),
        step(Verb::Archive, op.bits >> 12 & 1),
        spawn.clone(),
        step(Verb::Slot, 1),
        step(Verb::Unarchive, 0),
        Op { reach: 0, ..step(Verb::SaveAndLoad, 0) },
        spawn,
    ]
}

/// Declares a type, or changes whether it goes by groups.
pub(super) fn declare(world: &mut World, clusters: &mut Clusters, op: &Op) {
    let (kind, is_in_groups) = (Kind::ALL[op.reach % Kind::ALL.len()], op.bit(10) || op.bit(11));
    match clusters.declared.iter_mut().find(|own| own.0 == kind) {
        Some(own) if own.1 == is_in_groups => {}
        Some(own) => {
            own.1 = is_in_groups;
            if clusters.blocks.extract_if(.., |block| block.kind == kind).count() > 0 {
                reach("block that closes with its declaration");
            }
        }
        None => clusters.declared.push((kind, is_in_groups)),
    }
    kind.declare(world, is_in_groups);
}

/// A reserved eid names nobody, and cannot be taken.
pub(super) fn check(world: &mut World, model: &Model) {
    assert_eq!(raw::has_clusters(world), model.clusters.is_declared());
    let reserved = model.clusters.reserved_ends();
    assert_eq!(world.query::<Eid>().among(&reserved).count(), 0);
    for eid in reserved {
        assert!(!world.contains(eid) && world.status(eid) == Status::Gone);
        assert!(world.query::<Eid>().get(eid).is_none());
        assert!(world.query::<Option<&u32>>().get(eid).is_none());
        assert_eq!(world.despawn(eid), Err(Error::NoEntity(eid)));
        assert_eq!(world.adopt_batch([(eid, ())]), Err(Error::EidTooNew(eid)));
    }
}
