//! Moving values from one world to the entities with the same eids in another. No follower is told.
//!
//! The other world is often a *carrier world*: a small one that holds entities on their way to or
//! from an archive.

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::World;
#[cfg(feature = "archive")]
use crate::entities::Entities;
use crate::error::Error;
use crate::groups::{ArchiveHandle, Decoded};
use crate::sets::{ChunkPart, EidRuns};
#[cfg(feature = "archive")]
use crate::store::Stores;
use crate::types::Descriptor;

impl World {
    /// Moves all components of `eids` out of `source`, and despawns those entities there. They must
    /// be live in both worlds.
    pub(crate) fn take_values(&mut self, source: &mut World, eids: &EidRuns) {
        let targets = self.entities.indexes_of(eids);
        if source.top() as usize == targets.len() {
            return source.entities.hand_over(&mut source.stores, &mut self.stores, &targets);
        }
        let mut chosen = source.scratch_sets.lend();
        eids.select_live(source.entities.column(), &mut chosen);
        self.stores.insert_taken(
            &mut source.stores,
            (source.entities.space(), &chosen),
            &targets,
            |_| true,
        );
        source.entities.despawn_all(&chosen, &mut source.stores, &mut Panics::default());
    }

    /// Moves the wanted types out of `source`, for those of `eids` that are live there. The
    /// entities stay live.
    pub(crate) fn take_some_values(
        &mut self,
        source: &mut World,
        eids: &EidRuns,
        is_wanted: impl Fn(&Descriptor) -> bool,
    ) {
        let mut chosen = source.scratch_sets.lend();
        eids.select_live(source.entities.column(), &mut chosen);
        let targets = self.entities.indexes_of(&EidRuns::at(&chosen, source.entities.column()));
        self.stores.insert_taken(
            &mut source.stores,
            (source.entities.space(), &chosen),
            &targets,
            is_wanted,
        );
    }
}

/// # Worlds that carry the entities of an archive
impl World {
    /// Takes the entities and their values out of a carrier world.
    #[cfg(feature = "archive")]
    pub(crate) fn take_contents(&mut self) -> (Entities, Stores) {
        let entities = std::mem::replace(&mut self.entities, Entities::new(Eid::MIN));
        (entities, std::mem::replace(&mut self.stores, Stores::new()))
    }

    /// Reads some entities of an archive into a carrier world. `None` if the archive was dropped.
    pub(crate) fn read_from(
        archive: &dyn ArchiveHandle,
        wanted: Vec<ChunkPart>,
    ) -> Result<Option<World>, Error> {
        Ok(archive.read(wanted)?.map(|decoded| World::carrying(decoded).0))
    }

    /// A carrier world with the decoded entities, and their [`dropped`](Decoded::dropped)
    /// memberships.
    pub(crate) fn carrying(decoded: Decoded) -> (World, Vec<(u32, Eid)>) {
        let mut carrier = World::new();
        (carrier.entities, carrier.stores) = (decoded.entities, decoded.values);
        (carrier, decoded.dropped)
    }
}
