//! Taking a checkpoint.

use std::sync::Arc;

use ecs_core::raw::{Join, Panics};

use super::{Checkpoint, Treatment, is_left_alone};
use crate::error::Error;
use crate::registry::Registry;
use crate::store::{Cloner, Resource};
use crate::types::{ComponentId, Despawning, Key};
use crate::world::{CheckpointState, Delta, Resources, World};

/// # Checkpoints
impl World {
    /// Keeps the world as it is now, for [`rollback`](Self::rollback): its entities with their
    /// eids, components, tags, links, groups and tracked changes, its resources, and who is
    /// unloaded.
    ///
    /// The first checkpoint clones every value. **Each later one clones only what was added or
    /// handed out for writing since the last checkpoint or rollback**, which compaction adds
    /// nothing to. It also takes a step for each type and resource, and one for each 1,024 entities
    /// of a tag that has changed. A type that changes through a shared reference must be registered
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
    /// no new checkpoint then, and the world and the others are as they were.
    pub fn checkpoint(&mut self, registry: &Registry) -> Result<Checkpoint, Error> {
        // Its shadow has every despawn take the route on which followers hear of it.
        let despawning = self.stores.id::<Despawning>();
        let treatments = self.treatments(registry)?;
        let mut cloners = Vec::new();
        for (id, _) in treatments.iter().filter(|own| own.1 == Treatment::New) {
            let store = self.stores.at(*id);
            let is_held = || !Join::of(self.space(), [store.set()]).is_empty();
            if *id == despawning || !store.is_empty() && is_held() {
                let cloner = match Cloner::of_own(store) {
                    Some(cloner) => Some(cloner),
                    None => registry.cloner(store.descriptor(), || true)?,
                };
                cloners.extend(cloner.map(|cloner| (*id, cloner)));
            }
        }

        // All of the user's clones are made while everything can still be taken back.
        let none = Resources::default();
        let base = self.timeline.as_ref().map_or(&none, |timeline| &timeline.resources);
        let resources = self.copy_resources(base, registry)?;
        let (column, mut taken, mut panics) =
            (self.entities.column(), Vec::new(), Panics::default());
        let cloned = panics.run(|| {
            for (id, cloner) in cloners {
                taken.push((id, self.stores.take_all(id, cloner, column)));
            }
            for &(id, treatment) in &treatments {
                if let Treatment::Shadowed(is_always) = treatment {
                    taken.extend(
                        self.stores.take_changes(id, is_always, column).map(|own| (id, own)),
                    );
                }
            }
        });
        if cloned.is_none() {
            taken.iter_mut().for_each(|(id, own)| self.stores.cancel(*id, own));
        }
        panics.resume();

        let types = taken.into_iter().map(|(id, own)| (id, self.stores.commit(id, own, column)));
        let (types, moves) = (types.collect(), self.entities.begin_journal());
        let back = Delta { types, moves, groups: self.groups.begin_delta().reversed() };
        self.resources.values().for_each(|own| own.set_copied(true));
        let state = CheckpointState {
            entities: self.entities.state(),
            members: self.groups.unloaded(),
            groupings: self.grouping_rules(),
            resources: resources.clone(),
        };

        let (timeline, mut panics) = (self.timeline.get_or_insert_default(), Panics::default());
        let ids = treatments.iter().map(|own| own.0);
        let is_left = |&id: &ComponentId| is_left_alone(self.stores.at(id).descriptor(), registry);
        timeline.left_alone = ids.filter(is_left).collect();
        let rule = |(&key, own): (&Key, &Resource)| (key, (own.name(), registry.leaves_alone(key)));
        timeline.resource_rules.extend(self.resources.iter().map(rule));
        let old = std::mem::replace(&mut timeline.resources, resources);
        panics.run(|| drop(old));
        let id = timeline.tree.push(state, back, &mut panics);
        timeline.tree.collect(&mut panics);
        self.entities.expire_held(timeline.tree.oldest(), timeline.tree.count(), false);
        panics.resume();
        Ok(Checkpoint(Arc::new(id)))
    }

    /// What to do with each store, by ascending id. It refuses a registry that changes a rule.
    pub(super) fn treatments(
        &mut self,
        registry: &Registry,
    ) -> Result<Vec<(ComponentId, Treatment)>, Error> {
        let mut rules = self.timeline.iter().flat_map(|timeline| &timeline.resource_rules);
        if let Some((_, &(name, _))) = rules.find(|own| registry.leaves_alone(*own.0) != own.1.1) {
            return Err(Error::RuleChanged(name));
        }
        let ids = self.stores.settled_ids();
        let left = self.timeline.as_ref().map_or(&[][..], |timeline| &timeline.left_alone);
        let mut all = Vec::with_capacity(ids.len());
        for id in ids {
            let (store, of) = (self.stores.at(id), self.stores.at(id).descriptor());
            let is_left = is_left_alone(of, registry);
            let was_left = left.binary_search(&id).is_ok();
            if is_left && store.has_shadow() || was_left && !is_left {
                return Err(Error::RuleChanged(of.name()));
            }
            all.push(match (is_left, store.has_shadow()) {
                (true, _) => (id, Treatment::LeftAlone),
                (_, true) => (id, Treatment::Shadowed(registry.always_copies(of.key()))),
                _ => (id, Treatment::New),
            });
        }
        // Marks go with their type.
        for id in self.stores.tracked() {
            for mark in self.stores.change_tag_ids(id) {
                if all[id.position()].1 == Treatment::LeftAlone
                    && !self.stores.at(mark).has_shadow()
                {
                    all[mark.position()].1 = Treatment::LeftAlone;
                }
            }
        }
        Ok(all)
    }
}
