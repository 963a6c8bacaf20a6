//! Telling that a kept query has no match, without opening it. There are two proofs:
//!
//! - Two required stores share no index. An empty store is such a pair by itself. This is the quicker
//!   one to check, and it outlasts the spawns and despawns of other kinds.
//! - The last run found nothing, and neither the live set nor any of the query's stores has changed since.
//!
//! No version falls, so nothing has changed while a sum of versions stays the same.

use smallvec::SmallVec;

use crate::query::footprint::{Footprint, Use};
use crate::store::Store;
use crate::types::ComponentId;
use crate::world::World;

/// A search for a disjoint pair can cost a few times as much as opening the query. So it is repeated only
/// after this many openings.
const OPENS_PER_SEARCH: u64 = 32;

/// The stores that decide a query's matches in one world, and what shows that there are none.
///
/// `opens` is always how many times the query has been opened.
#[derive(Default)]
pub(super) struct Emptiness {
    disjoint: Option<DisjointPair>,
    /// The world's epoch and its count of [first uses](crate::store::Stores::first_uses).
    stamp: (u64, u32),
    /// `opens` when the stamp was set, or `None` if it means nothing. The query must be opened once
    /// more, since that is when a type that is named wrongly is refused.
    stamped_at: Option<u64>,
    /// Each with whether a match must have the type.
    stores: SmallVec<[(ComponentId, bool); 4]>,
    /// The sum of all the versions, and `opens` when that sum was first seen.
    seen: Option<(u64, u64)>,
    /// The least `opens` at which a disjoint pair is searched for again.
    next_search: u64,
}

/// Two stores that shared no index when their [`version_of_pair`] was `version`.
struct DisjointPair {
    ids: [ComponentId; 2],
    version: u64,
}

#[inline(always)]
fn stamp_of(world: &World) -> (u64, u32) {
    (world.entities.epoch(), world.stores.first_uses())
}

#[inline(always)]
fn version_of_pair(world: &World, ids: [ComponentId; 2]) -> u64 {
    let (a, b) = (world.stores.at(ids[0]).version(), world.stores.at(ids[1]).version());
    a.wrapping_add(b).wrapping_add(world.stores.first_uses().into())
}

/// Whether an index is in both stores. Dead ones count, since they may come back with their values.
fn meet(a: &Store, b: &Store) -> bool {
    let mut from = 0;
    while let Some(at) = a.next_word(from).and_then(|at| b.next_word(at)) {
        if a.word(at) & b.word(at) != 0 {
            return true;
        }
        from = at + 1;
    }
    false
}

impl Emptiness {
    /// Whether the pair that was found last is still disjoint.
    #[inline(always)]
    pub(super) fn has_disjoint_pair(&self, world: &World) -> bool {
        let Some(DisjointPair { ids, version }) = self.disjoint else { return false };
        self.stamp.0 == world.entities.epoch() && version_of_pair(world, ids) == version
    }

    /// Looks for either proof, and returns whether there is one. `found_none` says that nothing matched
    /// when the query was last opened, which was on `world`, and that only stores decide its matches.
    pub(super) fn prove(&mut self, world: &World, opens: u64, found_none: bool) -> bool {
        if self.stamped_at == Some(opens) {
            return false;
        }
        let may_search = found_none && opens >= self.next_search;
        if may_search {
            self.next_search = opens + OPENS_PER_SEARCH;
        }
        self.disjoint = self.find_pair(world, may_search);
        self.disjoint.is_some() || found_none && self.is_unchanged(world, opens)
    }

    /// Finds a required store that is empty, or else two that are disjoint if it `may_search`.
    fn find_pair(&self, world: &World, may_search: bool) -> Option<DisjointPair> {
        let required =
            || self.stores.iter().filter_map(|&(id, is_required)| is_required.then_some(id));
        let confirm = |ids @ [a, b]: [ComponentId; 2]| {
            // The versions are read first, so that a tag which another thread sets is not missed.
            let version = version_of_pair(world, ids);
            (!meet(world.stores.at(a), world.stores.at(b))).then_some(DisjointPair { ids, version })
        };
        match required().find(|&id| world.stores.at(id).is_empty()) {
            Some(empty) => confirm([empty; 2]),
            None if may_search => {
                required().find_map(|a| required().filter(|&b| a < b).find_map(|b| confirm([a, b])))
            }
            None => None,
        }
    }

    /// Whether all the versions are as they were before the last opening.
    fn is_unchanged(&mut self, world: &World, opens: u64) -> bool {
        let versions = self.stores.iter().map(|&(id, _)| world.stores.at(id).version());
        let sum = versions.fold(world.space().live().version(), u64::wrapping_add);
        self.seen.take_if(|(seen, _)| *seen != sum);
        opens > self.seen.get_or_insert((sum, opens)).1
    }

    pub(super) fn is_for(&self, world: &World) -> bool {
        self.stamped_at.is_some() && self.stamp == stamp_of(world)
    }

    /// Starts afresh on `world`. It stays [for](Self::is_for) no world while a store has no id.
    #[cold]
    pub(super) fn new(world: &World, footprint: &Footprint, opens: u64) -> Emptiness {
        let find = |(key, how)| Some((world.stores.known(key)?, how == Use::Require));
        let stores = footprint.conditions().map(find).collect::<Option<_>>();
        let (stamp, stamped_at) = (stamp_of(world), stores.as_ref().map(|_| opens));
        Emptiness { stamp, stamped_at, stores: stores.unwrap_or_default(), ..Emptiness::default() }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        usize::from(self.stores.spilled())
            * self.stores.capacity()
            * size_of::<(ComponentId, bool)>()
    }
}
