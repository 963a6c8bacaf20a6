//! Making a world, and counting its entities.

use ecs_core::Index;
use ecs_eid::Eid;

use super::World;
use crate::entities::Entities;
use crate::store::Stores;

/// # New worlds
///
/// ```
/// let mut world = ecs_query::World::new();
/// let oak = world.spawn(("oak",));
/// assert!(world.len() == 1 && world.contains(oak));
/// ```
impl World {
    /// The most entities that a world holds at once: 16,777,215. Unloaded entities count, unless
    /// they have been evicted to an archive.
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
        let (groups, resources, scratch_sets, scratch_lists, hooks, groupings, timeline) =
            Default::default();
        let (entities, stores) = (Entities::new(first), Stores::new());
        World {
            entities,
            stores,
            groups,
            resources,
            resource_names: None,
            scratch_sets,
            scratch_lists,
            scratch_flags: Default::default(),
            hooks,
            groupings,
            timeline,
            cut_links: Vec::new(),
            extracted_from: None,
        }
    }

    /// How many entities exist, including those that are [`Despawning`](crate::Despawning). O(1).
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
}

impl Default for World {
    fn default() -> World {
        World::new()
    }
}
