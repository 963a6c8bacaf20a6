//! Rollback: making one world a clone of another.

use ecs_core::raw::{Join, Panics};

use crate::store::{Original, Reading};
use crate::{Error, Registry, World};

/// # Rollback
impl World {
    /// A clone of the whole world: entities with their eids, groups, tracking and resources. The
    /// same calls then give the same results in both. O(world).
    ///
    /// # Errors
    /// [`Error::NotCloneable`], or [`Error::Borrowed`] if a type is being written.
    pub fn try_clone(&self, registry: &Registry) -> Result<World, Error> {
        let mut copy = World::new();
        copy.restore(self, registry)?;
        Ok(copy)
    }

    /// Makes this world a clone of `source`, and reuses its memory for values without `Drop`.
    /// O(both worlds).
    ///
    /// **This also rewinds the eid counter.** The eids that were handed out since `source` was
    /// cloned are handed out again, so forget any that are kept outside the world.
    ///
    /// **It sets no [`Changed`](crate::Changed) or [`Added`](crate::Added).** Those tags become what
    /// they were in `source`, so refresh whatever mirrors the world from outside.
    ///
    /// # Errors
    /// As for [`try_clone`](Self::try_clone).
    ///
    /// # Panics
    /// If a component's `clone` or destructor does. The world is then left without entities.
    pub fn restore(&mut self, source: &World, registry: &Registry) -> Result<(), Error> {
        let mut resources = Vec::new();
        for (&key, resource) in &source.resources {
            if let Some(cloning) = registry.cloning(key, resource.name(), || true)? {
                resources.push((key, (cloning.resource)(resource)?));
            }
        }
        self.restore_entities(source, registry)?;
        let mut panics = Panics::default();
        for old in self.resources.extract_if(|&key, _| !registry.leaves_out_of_clones(key)) {
            panics.run(|| drop(old));
        }
        self.resources.extend(resources);
        panics.resume();
        Ok(())
    }

    pub(super) fn restore_entities(
        &mut self,
        source: &World,
        registry: &Registry,
    ) -> Result<(), Error> {
        let mut originals = Vec::new();
        for store in source.stores.iter().filter(|store| !store.is_mark()) {
            let (key, name) = (store.descriptor().key(), store.descriptor().name());
            let is_held = || !Join::of(source.space(), [store.set()]).is_empty();
            originals.push(match registry.cloning(key, name, is_held)? {
                Some(cloning) => Original::Cloned(Reading::new(store)?, cloning.components),
                None => Original::LeftOut(store),
            });
        }
        let mut panics = Panics::default();
        if self.stores.clone_from(&source.stores, &originals, &mut panics) {
            self.entities.copy_from(&source.entities);
            self.groups.copy_from(&source.groups);
        } else {
            self.clear_entities(&mut panics);
        }
        panics.resume();
        Ok(())
    }
}
