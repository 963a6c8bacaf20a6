//! *Carrier worlds*: small worlds that carry entities to the archive's thread and back.
//!
//! A carrier's links point to entities outside it and are not indexed, so no user ever sees a
//! carrier.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ecs_core::raw::{Join, Panics};
use ecs_eid::Eid;

use crate::error::SaveError;
use crate::registry::Registry;
use crate::sets::EidRuns;
use crate::store::{Cloner, Original, ReadGuard};
use crate::types::Key;
use crate::world::World;

/// A carrier world that both threads can reach.
#[derive(Clone)]
pub(super) struct SharedCarrier(Arc<Mutex<World>>);

impl SharedCarrier {
    pub(super) fn new(carrier: World) -> SharedCarrier {
        SharedCarrier(Arc::new(Mutex::new(carrier)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl World {
    /// A carrier with these entities and no components. They must fit in a world.
    pub(super) fn carrier_of(eids: &EidRuns) -> World {
        let mut carrier = World::new();
        for run in eids.runs() {
            let first = Eid::new(run.start).expect("no eid is 0");
            carrier.entities.spawn_from(first, (run.end - run.start) as u32);
        }
        carrier
    }

    /// The first of `eids` that is not live.
    pub(super) fn first_not_live(&self, eids: &EidRuns) -> Option<Eid> {
        let live = |first, count| self.column().count_run(first, count).live as u64;
        let is_whole = eids
            .runs()
            .iter()
            .all(|run| live(run.start, run.end - run.start) == run.end - run.start);
        if is_whole { None } else { eids.iter().find(|&eid| !self.contains(eid)) }
    }

    /// A carrier with clones of all that a snapshot would have, except the types that it `omits`.
    /// `None` if a type cannot be cloned, or a clone panics.
    pub(super) fn clone_saved(
        &self,
        registry: &Registry,
        omits: impl Fn(Key) -> bool,
        panics: &mut Panics,
    ) -> Result<Option<World>, SaveError> {
        let cloning = |key| registry.cloning(key, "", || false).ok().flatten();
        let mut originals = Vec::new();
        for store in self.stores.iter().filter(|store| !store.is_change_tag()) {
            let (of, key) = (store.descriptor(), store.descriptor().key());
            let is_held = || !Join::of(self.space(), [store.set()]).is_empty();
            // Links and assigned groups are always cloned, for the writer to refuse or leave out.
            originals.push(match Cloner::of_internal(of) {
                Some(cloner) => Original::Cloned(ReadGuard::new(store)?, cloner),
                None if registry.is_unsaved(key) || omits(key) || !is_held() => {
                    Original::LeftOut(store)
                }
                None => match cloning(key) {
                    Some(cloning) => Original::Cloned(ReadGuard::new(store)?, cloning.components),
                    None => return Ok(None),
                },
            });
        }
        let mut copy = World::new();
        let is_wanted = |key| !registry.is_unsaved(key) && !omits(key);
        for (&key, resource) in self.resources.iter().filter(|(key, _)| is_wanted(**key)) {
            let Some(cloning) = cloning(key) else { return Ok(None) };
            copy.resources.insert(key, (cloning.resource)(resource)?);
        }
        if !copy.stores.clone_from(&self.stores, &originals, panics) {
            return Ok(None);
        }
        copy.entities.copy_from(&self.entities);
        copy.groups.copy_from(&self.groups);
        copy.adopt_groupings(self);
        Ok(Some(copy))
    }
}
