//! The world, with one file for each family of its methods.

mod audit;
mod components;
mod despawn;
mod dynamic;
mod entities;
mod follow;
mod groups;
mod hierarchy;
mod inspect;
mod resources;
mod spawn;
mod steps;
mod unloaded;

use std::sync::Mutex;

use ecs_core::Index;
use ecs_core::raw::Space;
use ecs_eid::Eid;
use ecs_eid::raw::Column;

pub(crate) use entities::{Entities, FileId, Moves, Standing};
pub use inspect::Memory;
pub use unloaded::Status;

use crate::Error;
use crate::checkpoint::Timeline;
use crate::component::KeyMap;
use crate::groups::{Grouping, Membership};
use crate::hooks::Hooks;
use crate::scratch::Spares;
use crate::store::{Resource, Stores};

/// Entities with their components, tags and groups, and the resources that they share.
///
/// Adding and removing need `&mut World`. Queries need only `&World` and check their borrows at
/// run time, so that several can be open at once, on any threads.
///
/// Below, a *lookup* finds an entity from its eid. It is O(1), except among eids of which fewer
/// than one in 64 is left, where it is O(log len). A *block* holds at most 1,024 values.
///
/// An eid says nothing of its world: one from another world may name a stranger here.
///
/// If a destructor or a hook panics, the call finishes its work first and then passes the panic on.
pub struct World {
    pub(crate) entities: Entities,
    pub(crate) stores: Stores,
    pub(crate) groups: Membership,
    pub(crate) resources: KeyMap<Resource>,
    pub(crate) spares: Spares,
    /// The mutex only makes it `Sync`, since hooks run through `&mut World` alone.
    pub(crate) hooks: Option<Box<Mutex<Hooks>>>,
    pub(crate) groupings: Vec<Grouping>,
    pub(crate) timeline: Option<Box<Timeline>>,
}

impl World {
    /// The most entities that a world holds at once: 16,777,215. Unloaded ones count, unless they
    /// have been evicted to an archive.
    pub const MAX_ENTITIES: usize = Index::LIMIT as usize;

    /// An empty world whose first eid is 1. O(1).
    #[inline]
    pub fn new() -> World {
        World::with_first_eid(Eid::MIN)
    }

    /// An empty world whose eids count up from `first`, which keeps the eids of several worlds
    /// apart. O(1).
    #[inline]
    pub fn with_first_eid(first: Eid) -> World {
        let (groups, resources, spares, hooks, groupings, timeline) = Default::default();
        let (entities, stores) = (Entities::new(first), Stores::new());
        World { entities, stores, groups, resources, spares, hooks, groupings, timeline }
    }

    /// How many entities exist, with those that are [`Despawning`](crate::Despawning). O(1).
    #[inline]
    pub fn len(&self) -> usize {
        self.space().len() as usize
    }

    /// Whether no entity exists. O(1).
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the entity exists. Costs a lookup.
    #[inline]
    pub fn contains(&self, eid: Eid) -> bool {
        self.column().index_of(eid).is_some()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn index_of(&self, eid: Eid) -> Result<u32, Error> {
        self.column().index_of(eid).ok_or(Error::NoEntity(eid))
    }

    #[inline]
    pub(crate) fn column(&self) -> &Column {
        self.entities.column()
    }

    #[inline]
    pub(crate) fn space(&self) -> &Space {
        self.entities.space()
    }

    #[inline]
    pub(crate) fn top(&self) -> u32 {
        self.space().top()
    }
}

impl Default for World {
    fn default() -> World {
        World::new()
    }
}
