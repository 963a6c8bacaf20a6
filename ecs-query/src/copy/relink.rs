//! Planning how an import replaces the eids in values of saved types.

use std::rc::Rc;

use crate::error::Error;
use crate::registry::{Handling, Mapper, Registry, Replacement};
use crate::sets::{EidRuns, cold_sort_by_key};
use crate::store::ReadGuard;
use crate::types::{CutLink, EidMap};
use crate::world::World;

impl World {
    /// Makes the values that this world's saved types will have once it is imported as `map` says,
    /// and changes nothing. The eids among `strangers` may name unrelated entities in the
    /// destination. Also returns the links that are cut.
    pub(super) fn plan_relinking(
        &self,
        map: &EidMap,
        strangers: EidRuns,
        registry: &Registry,
    ) -> Result<(Vec<Replacement>, Vec<CutLink>), Error> {
        let mut types = Vec::new();
        for store in self.stores.iter().filter(|store| !store.is_empty()) {
            let key = store.descriptor().key();
            if let Some(Handling::Use(format)) =
                registry.entries.get(&key).map(|entry| &entry.saving)
                && registry.linkers.iter().all(|linker| linker.0 != key)
                && let Some((relink, encoding)) = format.relinking(store.descriptor())
            {
                types.push((&format.name, ReadGuard::new(store)?, relink, encoding));
            }
        }
        if types.is_empty() {
            return Ok(Default::default());
        }
        // The replacements for eids that are not imported depend on the order of the types.
        cold_sort_by_key(&mut types, |(name, ..)| *name);
        let mapper = Rc::new(Mapper::new(map.clone(), strangers));
        let changes = types
            .into_iter()
            .map(|(_, values, relink, encoding)| relink(self, &values, encoding, &mapper));
        let changes = changes.collect::<Result<_, _>>()?;
        Ok((changes, mapper.take_cut_links()))
    }
}
