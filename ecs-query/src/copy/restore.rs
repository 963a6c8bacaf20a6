//! Making one world a clone of another.

use ecs_core::raw::{Join, Panics};

use crate::store::{Indexes, Original, Reading};
use crate::{Cause, Error, Origin, Registry, World};

/// # Clones
///
/// ```
/// use ecs_query::{Registry, World};
///
/// let (mut world, mut registry) = (World::new(), Registry::new());
/// registry.cloned::<u32>();
/// let orc = world.spawn((10u32,));
/// let start = world.try_clone(&registry)?;
///
/// world.despawn(orc)?;
/// world.restore(&start, &registry)?;
/// assert_eq!(*world.get::<u32>(orc).unwrap(), 10);
/// # Ok::<(), ecs_query::Error>(())
/// ```
impl World {
    /// A clone of the whole world: entities with their eids, links, groups and what those follow,
    /// clusters, tracking and resources. The same calls then give the same results in both, except
    /// that the clone has no hooks. O(world).
    ///
    /// # Errors
    /// [`Error::NotCloneable`], or [`Error::Borrowed`] if a type is being written.
    pub fn try_clone(&self, registry: &Registry) -> Result<World, Error> {
        let mut copy = World::new();
        copy.restore(self, registry)?;
        Ok(copy)
    }

    /// Makes this world a clone of `source`, and reuses its memory for values without `Drop`.
    /// O(both worlds). To go back in one world, [`rollback`](Self::rollback) costs only what
    /// changed.
    ///
    /// **This also rewinds the eid counter.** The eids that were handed out since `source` was
    /// cloned are handed out again, so forget any that are kept outside the world.
    ///
    /// **It sets no [`Changed`](crate::Changed) or [`Added`](crate::Added).** Those tags become what
    /// they were in `source`. Watchers and hooks see every value removed, with [`Cause::Restored`],
    /// and every value of `source` added.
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
        let mut panics = Panics::default();
        if self.restore_entities(source, registry, &mut panics)? {
            for old in self.resources.extract_if(|&key, _| !registry.leaves_out_of_clones(key)) {
                panics.run(|| drop(old));
            }
            self.resources.extend(resources);
            self.adopt_groupings(source);
        }
        self.announce(Origin::Restored, &mut panics);
        self.finish(panics);
        Ok(())
    }

    /// Says whether all went well, or the world is empty after a panic. The caller announces what
    /// it has.
    pub(super) fn restore_entities(
        &mut self,
        source: &World,
        registry: &Registry,
        panics: &mut Panics,
    ) -> Result<bool, Error> {
        let mut originals = Vec::new();
        for store in source.stores.iter().filter(|store| !store.is_mark()) {
            let is_held = || !Join::of(source.space(), [store.set()]).is_empty();
            originals.push(match registry.cloner(store.descriptor(), is_held)? {
                Some(cloner) => Original::Cloned(Reading::new(store)?, cloner),
                None => Original::LeftOut(store),
            });
        }
        self.announce_loss(Indexes::All, Cause::Restored, panics);
        let is_whole = self.stores.clone_from(&source.stores, &originals, panics);
        if is_whole {
            self.entities.copy_from(&source.entities);
            self.groups.copy_from(&source.groups);
            for (group, eid) in source.placed(Indexes::All, |of| registry.leaves_out_of_clones(of))
            {
                self.groups.remove(group, eid);
            }
            self.stores.record_all_added(self.entities.space());
        } else {
            self.clear_entities(panics);
        }
        Ok(is_whole)
    }
}
