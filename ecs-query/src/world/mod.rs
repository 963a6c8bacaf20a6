//! The world, with one file for each family of its methods.

mod components;
mod despawn;
mod groups;
mod hierarchy;
mod inspect;
mod resources;
mod spawn;

use ecs_core::Index;
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use ecs_group::Groups;

pub(crate) use groups::Kept;
pub use inspect::Memory;
pub(crate) use resources::Resource;

use crate::Error;
use crate::scratch::Spares;
use crate::store::Stores;
use crate::type_map::TypeMap;

/// Entities with their components, tags and groups, and the resources that they share.
///
/// Adding and removing need `&mut World`. Queries need only `&World` and check their borrows at
/// run time, so that several can be open at once, on any threads.
///
/// Below, a *lookup* finds an entity from its eid. It is O(1), except among eids of which fewer
/// than one in 64 is left, where it is O(log len). A *block* holds at most 1,024 values.
///
/// If a destructor panics, the call finishes its work first and then passes the panic on.
pub struct World {
    pub(crate) column: Column,
    pub(crate) stores: Stores,
    pub(crate) groups: Groups,
    pub(crate) resources: TypeMap<Resource>,
    pub(crate) spares: Spares,
}

impl World {
    /// The most entities that a world holds at once, with unloaded ones: 16,777,215.
    pub const MAX_ENTITIES: usize = Index::LIMIT as usize;

    /// An empty world whose first eid is 1. O(1).
    pub fn new() -> World {
        World::with_first_eid(Eid::MIN)
    }

    /// An empty world whose eids count up from `first`, which keeps the eids of several worlds
    /// apart. O(1).
    pub fn with_first_eid(first: Eid) -> World {
        let (groups, resources, spares) = Default::default();
        World { column: Column::new(first), stores: Stores::new(), groups, resources, spares }
    }

    /// How many entities exist, with those that are [`Despawning`](crate::Despawning). O(1).
    #[inline]
    pub fn len(&self) -> usize {
        self.column.space().len() as usize
    }

    /// Whether no entity exists. O(1).
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the entity exists. Costs a lookup.
    #[inline]
    pub fn contains(&self, eid: Eid) -> bool {
        self.column.index_of(eid).is_some()
    }

    #[inline(always)]
    pub(crate) fn index_of(&self, eid: Eid) -> Result<u32, Error> {
        self.column.index_of(eid).ok_or(Error::NoEntity(eid))
    }

    #[inline(always)]
    pub(crate) fn top(&self) -> u32 {
        self.column.space().top()
    }
}

impl Default for World {
    fn default() -> World {
        World::new()
    }
}
