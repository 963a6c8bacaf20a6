//! Telling that a kept query has no match, without opening it.

use smallvec::SmallVec;

use crate::query::footprint::{Footprint, Use};
use crate::types::ComponentId;
use crate::world::World;

/// The stores that decide a query's matches in one world, and what shows that there are none.
///
/// `opens` is always how many times the query has been opened.
#[derive(Default)]
pub(super) struct Emptiness {
    proof: Proof,
    /// The world's epoch and its count of [first uses](crate::store::Stores::first_uses).
    stamp: (u64, u32),
    /// `opens` when the stamp was set, or `None` if it means nothing. The query must be opened once
    /// more, since that is when a type that is named wrongly is refused.
    stamped_at: Option<u64>,
    /// Each with whether a match must have the type.
    stores: SmallVec<[(ComponentId, bool); 4]>,
    /// The sum of the versions, and `opens` when that sum was first seen.
    seen: Option<(u64, u64)>,
}

/// Under the stamp, nothing matches...
#[derive(Clone, Copy, Default)]
enum Proof {
    #[default]
    None,
    /// ...while this store is empty.
    Lacks(ComponentId),
    /// ...while the versions have this sum.
    Versions(u64),
}

#[inline(always)]
fn stamp_of(world: &World) -> (u64, u32) {
    (world.entities.epoch(), world.stores.first_uses())
}

impl Emptiness {
    /// Whether the last proof still holds.
    #[inline(always)]
    pub(super) fn is_proven(&self, world: &World) -> bool {
        match self.proof {
            Proof::None => false,
            Proof::Lacks(id) => self.stamp == stamp_of(world) && world.stores.at(id).is_empty(),
            Proof::Versions(sum) => self.stamp == stamp_of(world) && self.version(world) == sum,
        }
    }

    #[inline(always)]
    fn version(&self, world: &World) -> u64 {
        let versions = self.stores.iter().map(|&(id, _)| world.stores.at(id).version());
        versions.fold(world.space().live().version(), u64::wrapping_add)
    }

    /// Looks for a new proof, and returns whether there is one. `found_none` says that nothing matched
    /// when the query was last opened, which was on `world`, and that only stores decide its matches.
    pub(super) fn prove(&mut self, world: &World, opens: u64, found_none: bool) -> bool {
        let is_lacking = |&&(id, is_required): &&_| is_required && world.stores.at(id).is_empty();
        self.proof = match self.stores.iter().find(is_lacking) {
            _ if self.stamped_at == Some(opens) => Proof::None,
            Some(&(id, _)) => Proof::Lacks(id),
            // No version falls, so nothing has changed if the sum is as it was before that opening.
            None if found_none => match (self.version(world), self.seen) {
                (sum, Some((seen, then))) if sum == seen && opens > then => Proof::Versions(sum),
                (sum, _) => {
                    self.seen = Some((sum, opens));
                    Proof::None
                }
            },
            None => Proof::None,
        };
        !matches!(self.proof, Proof::None)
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
