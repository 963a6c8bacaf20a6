//! Taking a checkpoint.
//!
//! 1. **Clone** the resources and the components that have changed since the base. Only this step
//!    runs the user's `clone`. If it fails or panics, the world is as it was.
//! 2. **Commit** the clones to the shadows, and restart the journals of entities and groups. The
//!    present becomes the base, and what the clones replace becomes the delta to the old base.
//! 3. **Record** the checkpoint in the timeline, and free what only dropped checkpoints needed.

use std::sync::Arc;

use ecs_core::raw::{Join, Panics};

use super::Checkpoint;
use super::treatment::{Treatment, is_left_alone};
use crate::error::Error;
use crate::registry::Registry;
use crate::store::{CheckpointClones, Cloner};
use crate::types::{ComponentId, Despawning};
use crate::world::{CheckpointState, Delta, ResourceClones, World};

/// # Checkpoints
impl World {
    /// Keeps the world as it is now, for [`rollback`](Self::rollback): its entities with their
    /// eids, components, tags, links, groups and tracked changes, its resources, and which entities
    /// are unloaded.
    ///
    /// The first checkpoint clones every value. **Each later one clones only what was added or
    /// handed out for writing since the last checkpoint or rollback**, and compaction adds nothing
    /// to that. It also takes a step for each type and resource, and one for each 1,024 entities of
    /// a tag that has changed. A type that changes through a shared reference must be registered
    /// with [`always_copied`](Registry::always_copied).
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let mut registry = Registry::new();
    /// registry.cloned::<u32>();
    ///
    /// let mut world = World::new();
    /// let [orc, elf] = [10u32, 20].map(|health| world.spawn((health,)));
    /// let before = world.checkpoint(&registry)?;
    ///
    /// world.despawn(orc)?;
    /// *world.get_mut::<u32>(elf).unwrap() -= 5;
    /// let after = world.checkpoint(&registry)?;
    ///
    /// world.rollback(&before, &registry)?;
    /// assert!(world.query::<&u32>().iter().eq(&[10, 20]));
    /// world.rollback(&after, &registry)?;
    /// assert!(world.query::<&u32>().iter().eq(&[15]));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// While it has checkpoints, the world keeps one more copy of each value, and for each
    /// checkpoint the values that differ from its neighbour's. A write costs a little less than a
    /// tracked one, and a despawn takes a step for each type in use. The first
    /// [`update`](Self::update) after the last checkpoint is dropped frees all that, at the cost of
    /// its size, so take the next checkpoint before dropping the last. Clones and saves of the
    /// world have none of its checkpoints.
    ///
    /// # Errors
    /// [`Error::NotCloneable`], [`Error::RuleChanged`], or [`Error::Borrowed`] if a resource's
    /// guard was leaked.
    ///
    /// # Panics
    /// If a `clone` does, or the destructor of a value that only dropped checkpoints had. There is
    /// no new checkpoint then, and the world and the other checkpoints are as they were.
    pub fn checkpoint(&mut self, registry: &Registry) -> Result<Checkpoint, Error> {
        // `Despawning` always gets a shadow. That follower makes every despawn take the slower
        // route, on which the other followers and the entity journal hear of it.
        let despawning = self.stores.id::<Despawning>();
        let treatments = self.treatments(registry)?;

        let cloners = self.cloners_for_new_shadows(&treatments, despawning, registry)?;
        let resources = self.clone_resources(registry)?;
        let clones = self.clone_components(cloners, &treatments);

        let to_old_base = self.commit_clones(clones);
        Ok(self.record_checkpoint(to_old_base, resources, &treatments, registry))
    }

    /// The stores that need a shadow and have none yet, each with its cloner.
    fn cloners_for_new_shadows(
        &self,
        treatments: &[(ComponentId, Treatment)],
        despawning: ComponentId,
        registry: &Registry,
    ) -> Result<Vec<(ComponentId, Cloner)>, Error> {
        let mut cloners = Vec::new();
        for &(id, _) in treatments.iter().filter(|(_, treatment)| *treatment == Treatment::New) {
            let store = self.stores.at(id);
            let has_live_value = || !Join::of(self.space(), [store.set()]).is_empty();
            if id == despawning || !store.is_empty() && has_live_value() {
                let cloner = match Cloner::of_built_in(store) {
                    Some(cloner) => Some(cloner),
                    None => registry.cloner(store.descriptor(), || true)?,
                };
                cloners.extend(cloner.map(|cloner| (id, cloner)));
            }
        }
        Ok(cloners)
    }

    /// Clones all values of the stores in `cloners`, and the changed values of those that have a
    /// shadow. If a clone panics, it restores the shadows and passes the panic on.
    fn clone_components(
        &mut self,
        cloners: Vec<(ComponentId, Cloner)>,
        treatments: &[(ComponentId, Treatment)],
    ) -> Vec<(ComponentId, CheckpointClones)> {
        let column = self.entities.column();
        let (mut clones, mut panics) = (Vec::new(), Panics::default());
        let outcome = panics.run(|| {
            for (id, cloner) in cloners {
                clones.push((id, self.stores.capture_all(id, cloner, column)));
            }
            for &(id, treatment) in treatments {
                if let Treatment::Shadowed { is_always_copied } = treatment {
                    let changes = self.stores.capture_changes(id, is_always_copied, column);
                    clones.extend(changes.map(|changes| (id, changes)));
                }
            }
        });
        if outcome.is_none() {
            clones.iter_mut().for_each(|(id, values)| self.stores.cancel(*id, values));
        }
        panics.resume();
        clones
    }

    /// Makes the present the base, and returns the delta to the old base.
    fn commit_clones(&mut self, clones: Vec<(ComponentId, CheckpointClones)>) -> Delta {
        let column = self.entities.column();
        let commit = |(id, values)| (id, self.stores.commit(id, values, column));
        let types = clones.into_iter().map(commit).collect();
        let entities = self.entities.begin_journal();
        let groups = self.groups.begin_delta().inverted();
        self.resources.values().for_each(|resource| resource.set_copied(true));
        Delta { types, entities, groups }
    }

    /// Adds the present to the timeline, and frees what only dropped checkpoints needed.
    fn record_checkpoint(
        &mut self,
        to_old_base: Delta,
        resources: ResourceClones,
        treatments: &[(ComponentId, Treatment)],
        registry: &Registry,
    ) -> Checkpoint {
        let state = CheckpointState {
            entities: self.entities.state(),
            unloaded_groups: self.groups.unloaded(),
            groupings: self.grouping_rules(),
            resources: resources.clone(),
        };

        // Later registries must leave the same types alone.
        let timeline = self.timeline.get_or_insert_default();
        let is_left = |&id: &ComponentId| is_left_alone(self.stores.at(id).descriptor(), registry);
        timeline.left_alone = treatments.iter().map(|&(id, _)| id).filter(is_left).collect();
        for (&key, resource) in &self.resources {
            timeline.resource_rules.insert(key, (resource.name(), registry.leaves_alone(key)));
        }

        let mut panics = Panics::default();
        let old_resources = std::mem::replace(&mut timeline.resources, resources);
        panics.run(|| drop(old_resources));
        let id = timeline.tree.push(state, to_old_base, &mut panics);
        timeline.tree.collect(&mut panics);
        self.entities.expire_held(timeline.tree.oldest(), timeline.tree.count(), false);
        panics.resume();
        Checkpoint(Arc::new(id))
    }
}
