//! Cloning resources for a checkpoint, and putting them back.

use std::sync::Arc;

use ecs_core::raw::Panics;

use crate::error::Error;
use crate::registry::Registry;
use crate::store::Resource;
use crate::types::Key;
use crate::world::{ResourceClone, ResourceClones, World};

fn clone(key: Key, resource: &Resource, registry: &Registry) -> Result<ResourceClone, Error> {
    let clone = registry.clone_resource(key, resource)?;
    Ok(ResourceClone(Some(clone.ok_or(Error::RuleChanged(resource.name()))?)))
}

impl World {
    /// The base's clone of a resource, if the resource has not been written since.
    fn unchanged<'a>(
        &self,
        key: Key,
        base: &'a ResourceClones,
        registry: &Registry,
    ) -> Option<&'a Arc<ResourceClone>> {
        let is_same = self.resources.get(&key)?.is_copied() && !registry.always_copies(key);
        base.get(&key).filter(|_| is_same)
    }

    /// Clones the resources for a checkpoint. Those that have not changed share the base's clone.
    pub(super) fn clone_resources(&self, registry: &Registry) -> Result<ResourceClones, Error> {
        let none = ResourceClones::default();
        let base = self.timeline.as_ref().map_or(&none, |timeline| &timeline.resources);
        let mut copies = ResourceClones::default();
        for (&key, resource) in
            self.resources.iter().filter(|(key, _)| !registry.leaves_alone(**key))
        {
            let copy = match self.unchanged(key, base, registry) {
                Some(copy) => copy.clone(),
                None => Arc::new(clone(key, resource, registry)?),
            };
            copies.insert(key, copy);
        }
        Ok(copies)
    }

    /// Clones those resources of `target` that differ from the world's.
    pub(super) fn differing_resources(
        &self,
        target: &ResourceClones,
        base: &ResourceClones,
        registry: &Registry,
    ) -> Result<Vec<(Key, ResourceClone)>, Error> {
        let differs = |&(&key, copy): &(&Key, &Arc<ResourceClone>)| {
            !registry.leaves_alone(key)
                && !self
                    .unchanged(key, base, registry)
                    .is_some_and(|current| Arc::ptr_eq(current, copy))
        };
        let cloned = |(&key, copy): (&Key, &Arc<ResourceClone>)| {
            Ok((key, clone(key, copy.get(), registry)?))
        };
        target.iter().filter(differs).map(cloned).collect()
    }

    /// Gives the world the resources of `target`, from the `clones` of those that differ.
    pub(super) fn put_resources_back(
        &mut self,
        target: &ResourceClones,
        clones: Vec<(Key, ResourceClone)>,
        registry: &Registry,
        panics: &mut Panics,
    ) {
        let goes = |key: &Key| !target.contains_key(key) && !registry.leaves_alone(*key);
        for old in self.resources.extract_if(|key, _| goes(key)) {
            panics.run(|| drop(old));
        }
        for (key, mut clone) in clones {
            let new = clone.0.take().expect("it has not been dropped");
            new.set_copied(true);
            let old = self.resources.insert(key, new);
            panics.run(|| drop(old));
        }
    }
}
