//! Cloning one entity within its world.

use std::borrow::Borrow;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use crate::error::Error;
use crate::registry::Registry;
use crate::store::{OwnedValue, ReadGuard};
use crate::types::Origin;
use crate::world::{FirstEntity, NewEids, Spawner, World};

/// # Cloning one entity
///
/// The clone has the original's components, tags and links, except for types that are
/// [`not_cloned`](Registry::not_cloned) and for [`Despawning`](crate::Despawning). Eids in them
/// stay as they are, and only [`clone_tree`](Self::clone_tree) clones its sources. It counts as
/// a spawn, so groups that [follow a component](Self::group_by) take it in.
impl World {
    /// Spawns a clone of an entity, in the same groups. Costs a step for each type in the world,
    /// and as much as [`groups_of`](Self::groups_of), which is little only if calls are frequent.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let mut world = World::new();
    /// let orc = world.spawn_in(7, (10u32,));
    /// let twin = world.clone_entity(orc, Registry::new().cloned::<u32>())?;
    /// assert!(*world.get::<u32>(twin).unwrap() == 10 && world.is_in_group(twin, 7));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NoEntity`], [`Error::NotCloneable`], [`Error::Borrowed`] if a guard was leaked,
    /// [`Error::Full`] or [`Error::OutOfEids`].
    ///
    /// # Panics
    /// If a `clone` does. No entity is made then.
    pub fn clone_entity(&mut self, eid: Eid, registry: &Registry) -> Result<Eid, Error> {
        let mut original = self.scratch_sets.lend();
        original.insert(self.index_of(eid)?);
        let groups = self.groups_by_hand(&original);
        drop(original);
        self.clone_entity_in(groups.into_iter().map(|(_, group)| group), eid, registry)
    }

    /// As [`clone_entity`](Self::clone_entity), but into these groups, and so without looking for
    /// the original's.
    ///
    /// # Errors
    /// As for [`clone_entity`](Self::clone_entity).
    pub fn clone_entity_in(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        eid: Eid,
        registry: &Registry,
    ) -> Result<Eid, Error> {
        let groups: Vec<u32> = groups.into_iter().map(|group| *group.borrow()).collect();
        let (index, mut sources) = (self.index_of(eid)?, Vec::new());
        for store in self.user_stores_at(index) {
            if let Some(cloner) = registry.cloner(store.descriptor(), || true)? {
                sources.push((ReadGuard::new(store)?, cloner));
            }
        }
        let clones =
            sources.into_iter().filter_map(|(store, cloner)| store.clone_at(cloner, index));
        let values = clones.collect();
        Ok(self.spawn_with(Cloned { values, groups }, Panics::default())?.first)
    }
}

/// One entity, from clones of the values of another.
struct Cloned {
    values: Vec<OwnedValue>,
    groups: Vec<u32>,
}

impl Spawner for Cloned {
    const ORIGIN: Origin = Origin::Inserted;
    // Nothing links to the clone yet.
    const MAY_CLOSE_LOOPS: bool = false;
    type Groups = Vec<u32>;

    fn eids(&self) -> NewEids<'_> {
        NewEids::One { group: self.groups.first().copied(), contents: &self.values }
    }

    fn store_values(
        self,
        world: &mut World,
        first: FirstEntity,
        panics: &mut Panics,
    ) -> Result<Vec<u32>, Error> {
        self.values
            .into_iter()
            .for_each(|value| world.stores.insert_dyn(first.index, value, panics));
        Ok(self.groups)
    }

    fn join_groups(groups: Vec<u32>, world: &mut World, eid: Eid) {
        groups.into_iter().for_each(|group| _ = world.groups.insert(group, eid, &world.entities));
    }
}
