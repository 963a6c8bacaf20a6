//! Cloning an entity with its descendants, within its world.

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use crate::error::Error;
use crate::registry::Registry;
use crate::types::{EidMap, Origin, Relation};
use crate::world::{FirstEntity, NewEids, Spawner, World};

impl World {
    /// Spawns a clone of `root` and of each of its loaded descendants by `R`, as
    /// [`clone_entity`](Self::clone_entity) would. The clones take consecutive eids, in the order of
    /// their originals, and the result maps one to the other.
    ///
    /// **A link to a cloned entity leads to its clone, and any other link stays.** So the clone of
    /// `root` has the same parent as `root`. That covers every relation, the eid fields of records,
    /// and each [`Eid`] in a type that is saved or [`linked`](Registry::linked). Hooks see the clones
    /// with their final links.
    ///
    /// A saved value with an eid to replace is rebuilt through serde, as a save and a load would make it.
    /// Give its type a `linked` closure to keep its `#[serde(skip)]` fields.
    ///
    /// Costs in proportion to the clones, a step for each type, and as much as
    /// [`groups_of`](Self::groups_of).
    ///
    /// ```
    /// use ecs_query::{Registry, Relation, World};
    ///
    /// struct ChildOf;
    /// impl Relation for ChildOf {}
    ///
    /// let mut world = World::new();
    /// let [army, knight, sword] = [(); 3].map(|()| world.spawn(()));
    /// world.relate::<ChildOf>(knight, army)?;
    /// world.relate::<ChildOf>(sword, knight)?;
    ///
    /// let clones = world.clone_tree::<ChildOf>(knight, &Registry::new())?;
    /// let parent_of_clone = |old| world.target::<ChildOf>(clones.get(old)?);
    /// assert_eq!(parent_of_clone(sword), clones.get(knight));
    /// assert_eq!(parent_of_clone(knight), Some(army));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`clone_entity`](Self::clone_entity), or [`Error::NotRelinked`].
    ///
    /// # Panics
    /// If a `clone`, a `linked` closure or a type's serde code does. No entity is made then.
    pub fn clone_tree<R: Relation>(
        &mut self,
        root: Eid,
        registry: &Registry,
    ) -> Result<EidMap, Error> {
        let mut chosen = self.scratch_sets.lend();
        for eid in std::iter::once(root).chain(self.descendants::<R>(root)) {
            chosen.insert(self.index_of(eid)?);
        }
        let (mut clones, groups) =
            (self.clones_of(&chosen, registry)?, self.groups_by_hand(&chosen));
        let originals: Vec<_> = chosen.iter().map(|index| self.column().eid_at(index)).collect();
        drop(chosen);
        clones.stores.despawning().clear();

        self.entities.make_room(originals.len(), &mut self.stores)?;
        let map = EidMap::new(originals, self.column().next());
        let links = map.keeping_others();
        self.relink_values(&mut clones, &links, registry)?;
        clones.relink_records(&links);
        self.spawn_with(ClonedTree { clones, links, groups }, Panics::default())?;
        Ok(map)
    }
}

/// All entities of a world without holes. Only their relations still lead to the originals.
struct ClonedTree {
    clones: World,
    links: EidMap,
    /// The memberships of the originals.
    groups: Vec<(Eid, u32)>,
}

impl Spawner for ClonedTree {
    const ORIGIN: Origin = Origin::Inserted;
    // Only clones link to clones, as their originals do to each other.
    const MAY_CLOSE_LOOPS: bool = false;
    type Groups = Vec<(Eid, u32)>;

    fn eids(&self) -> NewEids<'_> {
        NewEids::Consecutive(self.links.len())
    }

    fn store_values(
        self,
        world: &mut World,
        first: FirstEntity,
        _: &mut Panics,
    ) -> Result<Self::Groups, Error> {
        let ClonedTree { mut clones, links, groups } = self;
        let targets: Vec<_> = (first.index..).take(links.len()).collect();
        world.stores.insert_moved(&mut clones.stores, clones.entities.space(), &targets);
        world.relink_arrivals(|old| links.get(old));
        Ok(groups.into_iter().filter_map(|(old, group)| Some((links.get(old)?, group))).collect())
    }

    fn join_groups(groups: Self::Groups, world: &mut World, _: Eid) {
        for (eid, group) in groups {
            world.groups.insert(group, eid, &world.entities);
        }
    }
}
