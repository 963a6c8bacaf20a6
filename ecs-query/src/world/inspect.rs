//! Seeing what a world holds.

use std::collections::BTreeMap;
use std::fmt;

use ecs_core::raw::Join;
use ecs_eid::Eid;

use super::World;
use crate::error::Error;
use crate::sets::{cold_sort, cold_sort_by_key};
use crate::store::{Resource, Store};
use crate::types::{Descriptor, DynType, Role};

/// The bytes that a world has allocated. Resources, and memory that components own, are not
/// counted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// The mapping between eids and storage, the set of live entities, and the record of where the
    /// unloaded ones are.
    pub column: usize,
    /// The values of each component type, by type name in ascending order.
    pub pools: Vec<(&'static str, usize)>,
    /// Each tag, by type name in ascending order.
    pub tags: Vec<(&'static str, usize)>,
    /// The members of each group, by id in ascending order.
    pub groups: Vec<(u32, usize)>,
    /// The tables of types and of groups, the memberships of entities in an archive, the index of
    /// [`groups_of`](World::groups_of), and sets that are kept for temporary selections.
    pub tables: usize,
    /// The changes that watchers have not read yet, the indexes for lookup by value, and the
    /// sources of each target.
    pub followers: usize,
    /// What the world keeps for its [checkpoints](World::checkpoint).
    pub checkpoints: usize,
}

impl Memory {
    /// The sum of all parts. O(parts).
    pub fn total(&self) -> usize {
        let types = self.pools.iter().chain(&self.tags).map(|part| part.1);
        let groups = self.groups.iter().map(|part| part.1);
        let fixed = self.column + self.tables + self.followers + self.checkpoints;
        fixed + types.chain(groups).sum::<usize>()
    }
}

/// # Looking inside
///
/// ```
/// use ecs_query::{Registry, World};
///
/// let mut registry = Registry::new();
/// registry.named::<u32>("gold").named::<f32>("weight");
/// let mut world = World::new();
/// world.track::<u32>();
/// let chest = world.spawn_in(7, (50u32, 9.5f32));
/// assert_eq!(world.names_of(chest, &registry)?, ["gold", "weight"]);
/// assert_eq!(world.groups_of(chest)?, [7]);
/// # Ok::<(), ecs_query::Error>(())
/// ```
impl World {
    /// The type names of an entity's components and tags, in ascending order. O(types).
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn component_names(&self, eid: Eid) -> Result<Vec<&'static str>, Error> {
        let index = self.index_of(eid)?;
        let held = self.visible_stores().filter(|store| store.set().contains(index));
        let mut names: Vec<_> = held.map(|store| store.descriptor().name()).collect();
        cold_sort(&mut names);
        Ok(names)
    }

    /// The types of an entity's components, tags and links, by ascending [name](DynType::name). It
    /// leaves out `Added`, `Changed` and `Despawning`. O(types).
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn types_of(&self, eid: Eid) -> Result<Vec<DynType>, Error> {
        let held = self.user_stores_at(self.index_of(eid)?);
        let mut types: Vec<_> = held.map(|store| DynType::describing(store.descriptor())).collect();
        cold_sort_by_key(&mut types, |of| of.name());
        Ok(types)
    }

    /// The stores that have something at `index`, except the library's own tags and the assigned
    /// groups.
    pub(crate) fn user_stores_at(&self, index: u32) -> impl Iterator<Item = &Store> {
        let held = self.visible_stores().filter(move |store| store.set().contains(index));
        // Test the name, since a change tag can be set even if its type is not tracked.
        let is_built_in = |of: &Descriptor| of.is_tag() && of.name().starts_with("ecs_query::");
        held.filter(move |store| !is_built_in(store.descriptor()))
    }

    fn visible_stores(&self) -> impl Iterator<Item = &Store> {
        self.stores.iter().filter(|store| store.descriptor().role() != Role::AssignedGroup)
    }

    /// Where the world's memory is. O(blocks + groups + targets + indexed values).
    pub fn memory(&self) -> Memory {
        let parts = |tags: bool| {
            let used = self.stores.iter().filter(|store| store.was_used());
            let stores = used.filter(|store| store.descriptor().is_tag() == tags);
            let mut parts: Vec<_> =
                stores.map(|s| (s.descriptor().name(), s.heap_bytes())).collect();
            cold_sort(&mut parts);
            parts
        };
        let (groups, table_of_groups) = self.groups.heap_bytes();
        let table_of_types = self.stores.iter().count() * size_of::<Store>();
        let scratch_sets = self.scratch_sets.heap_bytes()
            + self.scratch_lists.heap_bytes()
            + self.scratch_flags.heap_bytes();
        let tables = table_of_groups + table_of_types + scratch_sets;
        let column = self.entities.heap_bytes();
        let followers = self.stores.iter().map(Store::follower_bytes).sum();
        let (pools, tags, checkpoints) = (parts(false), parts(true), self.checkpoint_bytes());
        Memory { column, pools, tags, groups, tables, followers, checkpoints }
    }
}

/// Shows how many entities have each type, and names the resources. O(world).
impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = self.space();
        let count =
            |store: &Store| (store.descriptor().name(), Join::of(space, [store.set()]).count());
        let types: BTreeMap<_, _> = self.visible_stores().map(count).filter(|t| t.1 > 0).collect();
        let mut resources: Vec<_> = self.resources.values().map(Resource::name).collect();
        cold_sort(&mut resources);
        f.debug_struct("World")
            .field("entities", &self.len())
            .field("unloaded", &self.entities.unloaded_len())
            .field("next_eid", &self.column().next().get())
            .field("groups", &self.groups().count())
            .field("components", &types)
            .field("resources", &resources)
            .finish()
    }
}
