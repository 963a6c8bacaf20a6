//! Making one world a clone of another.

use ecs_core::raw::{Join, Panics};

use crate::error::Error;
use crate::registry::Registry;
use crate::store::{Indexes, Original, ReadGuard};
use crate::types::{Cause, Origin};
use crate::world::World;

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
    /// **It sets no [`Changed`](crate::Changed) or [`Added`](crate::Added).** Those tags become
    /// what they were in `source`. Watchers and hooks see every value removed, with
    /// [`Cause::Restored`], and every value of `source` added. The commands of `on_remove` are
    /// dropped, since their eids are those of the old contents. This world keeps its hooks,
    /// indexes, tracking and [`group_by`](Self::group_by), and gains the tracking and the functions
    /// that only `source` has.
    ///
    /// # Errors
    /// As for [`try_clone`](Self::try_clone).
    ///
    /// # Panics
    /// If a component's `clone` or destructor does. The world is then left without entities.
    pub fn restore(&mut self, source: &World, registry: &Registry) -> Result<(), Error> {
        let mut resources = Vec::new();
        for (&key, resource) in &source.resources {
            resources.extend(registry.clone_resource(key, resource)?.map(|clone| (key, clone)));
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

    /// As [`restore`](Self::restore), but it moves the contents of `source`, so nothing need be
    /// cloneable. **This is how to load into a world that is set up**, from a snapshot or from an
    /// archive's slot. It needs the `serde` feature, and costs in proportion to the entities that
    /// go, the groups, and the values that hooks and watchers follow.
    ///
    /// A resource that `registry` does not save stays, unless `source` has one. All others are
    /// those of `source`.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let (mut world, mut registry, mut save) = (World::new(), Registry::new(), Vec::new());
    /// registry.saved::<f32>("position", 1);
    /// world.group_by(|x: &f32| *x as u32);
    /// let deer = world.spawn((1.5f32,));
    /// world.save(&mut save, &registry)?;
    ///
    /// world.despawn(deer)?;
    /// world.restore_from(World::load(&save[..], &registry)?, &registry);
    /// *world.get_mut::<f32>(deer).unwrap() += 1.0;
    /// world.update();
    /// assert!(world.is_in_group(deer, 2));
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Panics
    /// If a destructor or a hook does, once the move is complete.
    #[cfg(feature = "serde")]
    pub fn restore_from(&mut self, mut source: World, registry: &Registry) {
        let mut panics = Panics::default();
        source.announce_drop(&mut panics);
        self.announce_loss(Indexes::All, Cause::Restored, &mut panics);
        self.drop_hook_commands(&mut panics);
        panics.run(|| drop(self.take_commands()));
        self.stores.erase(Indexes::All, &mut panics);
        self.stores.take_from(&mut source.stores);
        self.follow_stores_of(&source);
        for old in self.resources.extract_if(|&key, _| !registry.is_unsaved(key)) {
            panics.run(|| drop(old));
        }
        for (key, new) in source.resources.drain() {
            // The checkpoints of `source` may have had a copy of it.
            new.set_copied(false);
            let old = self.resources.insert(key, new);
            panics.run(|| drop(old));
        }
        self.adopt_groupings(&source);
        panics.run(|| drop(source));
        self.announce(Origin::Restored, &mut panics);
        self.finish(panics);
    }

    /// Takes the entities and groups of the world whose values the stores have just been given.
    fn follow_stores_of(&mut self, source: &World) {
        self.entities.copy_from(&source.entities);
        self.groups.copy_from(&source.groups);
        self.stores.record_all_added(self.entities.space());
        self.extracted_from = source.extracted_from;
    }

    /// Returns `false` if a panic has left the world empty. Either way, the caller must announce
    /// the new contents.
    pub(super) fn restore_entities(
        &mut self,
        source: &World,
        registry: &Registry,
        panics: &mut Panics,
    ) -> Result<bool, Error> {
        let mut originals = Vec::new();
        for store in source.stores.iter().filter(|store| !store.is_change_tag()) {
            let is_held = || !Join::of(source.space(), [store.set()]).is_empty();
            originals.push(match registry.cloner(store.descriptor(), is_held)? {
                Some(cloner) => Original::Cloned(ReadGuard::new(store)?, cloner),
                None => Original::LeftOut(store),
            });
        }
        self.announce_loss(Indexes::All, Cause::Restored, panics);
        self.drop_hook_commands(panics);
        let is_whole = self.stores.clone_from(&source.stores, &originals, panics);
        if is_whole {
            self.follow_stores_of(source);
            for (group, eid) in
                source.assigned_memberships(Indexes::All, |of| registry.leaves_out_of_clones(of))
            {
                self.groups.remove(group, eid);
            }
        } else {
            self.clear_entities(panics);
        }
        Ok(is_whole)
    }
}
