//! The order in which entities were spawned during a loan, for worlds whose eids do not show it.
//!
//! A loop visits the entities that are spawned during it last, in the order of spawning. Without
//! clusters, that is the order of eids. With clusters, a new eid may lie anywhere, so a loop skips
//! new entities at first and then takes them from this list.

use std::collections::HashMap;

use ecs_query::raw::{has_clusters, record_births, take_births};
use ecs_query::{Eid, World};

/// How many entries may pile up before the dead ones are first dropped.
const UNPRUNED: usize = 1024;

/// The entities that scripts and hooks have made during this loan, if the world has clusters. Each
/// has a *serial*, which counts from 0.
#[derive(Default)]
pub(crate) struct Spawns {
    is_on: bool,
    count: u64,
    /// By ascending serial. Only dead entities are ever dropped.
    all: Vec<(u64, Eid)>,
    /// The serials of a prefix of `all`. It is extended when a loop asks for a serial.
    serials: HashMap<Eid, u64>,
    /// How many were live at the last pruning.
    pruned: usize,
}

impl Spawns {
    /// Begins a loan of `world`.
    pub(crate) fn begin(world: &mut World) -> Spawns {
        let is_on = has_clusters(world);
        record_births(world, is_on);
        Spawns { is_on, ..Spawns::default() }
    }

    /// Ends the loan.
    pub(crate) fn end(world: &mut World) -> Spawns {
        record_births(world, false);
        Spawns::default()
    }

    /// The serial of the next entity.
    #[inline(always)]
    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// Records the spawns since the last call. Amortised O(1) for each.
    #[inline(always)]
    pub(crate) fn catch_up(&mut self, world: &mut World) {
        if self.is_on {
            self.take_from(world);
        }
    }

    #[inline(never)]
    fn take_from(&mut self, world: &mut World) {
        if self.all.len() > 2 * self.pruned + UNPRUNED {
            self.all.retain(|&(_, eid)| world.contains(eid));
            (self.pruned, self.serials) = (self.all.len(), HashMap::new());
        }
        for eid in take_births(world) {
            self.all.push((self.count, eid));
            self.count += 1;
        }
    }

    /// Whether an entity has this serial or a later one.
    pub(crate) fn is_since(&mut self, eid: Eid, serial: u64) -> bool {
        let unknown = &self.all[self.serials.len()..];
        self.serials.extend(unknown.iter().map(|&(serial, eid)| (eid, serial)));
        self.serials.get(&eid).is_some_and(|&found| found >= serial)
    }

    /// The entities from a serial on, each with its serial. Some may have died.
    pub(crate) fn since(&self, serial: u64) -> &[(u64, Eid)] {
        &self.all[self.all.partition_point(|spawn| spawn.0 < serial)..]
    }
}
