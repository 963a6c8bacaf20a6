//! Cloning one entity within its world.

use std::borrow::Borrow;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use crate::store::{Owned, Reading};
use crate::{Error, Origin, Registry, World};

/// # Cloning one entity
///
/// The clone has the original's components, tags and links, but for types that are
/// [`not_cloned`](Registry::not_cloned) and for [`Despawning`](crate::Despawning). Eids in them stay as
/// they are, and the original's sources are not cloned. It counts as a spawn, so groups that
/// [follow a component](Self::group_by) take it in.
impl World {
    /// Spawns a clone of an entity, in the same groups. Costs a step for each type in the world, and
    /// **as much as [`groups_of`](Self::groups_of)**.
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
        let mut original = self.spares.lend();
        original.insert(self.index_of(eid)?);
        let groups = self.groups_by_hand(&original);
        drop(original);
        self.clone_entity_in(groups.into_iter().map(|(_, group)| group), eid, registry)
    }

    /// As [`clone_entity`](Self::clone_entity), but into these groups, and so without looking for the
    /// original's.
    ///
    /// # Errors
    /// As for that.
    pub fn clone_entity_in(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        eid: Eid,
        registry: &Registry,
    ) -> Result<Eid, Error> {
        let groups: Vec<u32> = groups.into_iter().map(|group| *group.borrow()).collect();
        let (index, mut sources) = (self.index_of(eid)?, Vec::new());
        for store in self.users_stores(index) {
            if let Some(cloner) = registry.cloner(store.descriptor(), || true)? {
                sources.push((Reading::new(store)?, cloner));
            }
        }
        let clones =
            sources.into_iter().filter_map(|(store, cloner)| store.clone_at(cloner, index));
        let values: Vec<_> = clones.collect();
        let mut panics = Panics::default();
        let (clone, index) = self.spawn_bare(groups.first().copied(), &values, &mut panics)?;
        self.furnish((clone, index), values, &groups);
        self.finish_adding(Origin::Inserted, panics);
        Ok(clone)
    }

    /// Gives a new entity its groups, and values of different types, which may be links that close no
    /// loop. The caller announces them.
    pub(crate) fn furnish(&mut self, (eid, index): (Eid, u32), values: Vec<Owned>, groups: &[u32]) {
        for value in values {
            // It replaces nothing, so no destructor runs.
            self.stores.insert_dyn(index, value, &mut Panics::default());
        }
        groups.iter().for_each(|&group| _ = self.groups.insert(group, eid, &self.entities));
    }
}
