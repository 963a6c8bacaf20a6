//! Declaring clusters, and choosing the cluster of a new entity.

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::World;
use crate::bundle::Contents;
use crate::entities::BlockOwner;
use crate::error::Error;
use crate::types::{Component, Descriptor, DynType, check_against_bundle};

/// # Clusters
///
/// Values are stored in eid order, and a query is fastest where its matches are adjacent. A
/// *cluster* reserves blocks of consecutive eids for one kind of entity. Entities of that kind are
/// then stored together, however their spawns are mixed with others.
///
/// ```
/// use ecs_query::{Eid, World};
///
/// struct Velocity(f32);
/// struct Mesh(u32);
///
/// let mut world = World::new();
/// world.cluster::<Velocity>();       // All that moves lies together,
/// world.cluster_in_groups::<Mesh>(); // and so does the scenery of each cell.
///
/// let oak = world.spawn_in(7, (Mesh(1),));
/// let deer = world.spawn_in(7, (Mesh(2), Velocity(1.0)));
/// let rock = world.spawn_in(8, (Mesh(3),));
/// let elm = world.spawn_in(7, (Mesh(1),));
/// assert!(world.query::<Eid>().iter().eq([oak, elm, deer, rock]));
/// ```
///
/// - **A new entity joins the cluster of the first declared type that it has.** It does not move
///   when it later gains or loses a component, or changes its group.
/// - **Eid order is then no longer creation order.** Queries go by eid, which is the order of
///   creation only within one cluster and group. Some eids are never handed out.
/// - **Every call that spawns one entity uses clusters:** `spawn`, `spawn_in`, commands and clones,
///   with any kind of bundle. Batches, imports and levels take consecutive eids above all others.
/// - **Clusters are game state.** Saves, clones, checkpoints and checksums include the declarations
///   and the blocks, so the same calls give the same eids after a load or a rollback. Peers must
///   declare the same clusters in the same order.
///
/// Reserved eids do not count towards [`MAX_ENTITIES`](Self::MAX_ENTITIES). Near that limit, new
/// entities are no longer clustered.
impl World {
    /// From now on, stores the entities that are spawned with the component or tag `T` together, in
    /// blocks of 1,024. O(1).
    ///
    /// Declaring a type again changes nothing, so set-up code can also run on a loaded world. If
    /// the type was declared with [`cluster_in_groups`](Self::cluster_in_groups), this replaces
    /// that declaration, and costs a step for each group.
    #[track_caller]
    pub fn cluster<T: Component>(&mut self) {
        self.declare_cluster::<T>("cluster::<T>", false);
    }

    /// As [`cluster`](Self::cluster), but with separate blocks for each group that the entities are
    /// spawned in. It suits entities that stay in their map cell.
    ///
    /// The first of these that applies decides the group:
    ///
    /// 1. The group passed to [`spawn_in`](Self::spawn_in), even if `group_by` gives another.
    /// 2. For a clone, the first group that it is given, or else the lowest group that its original
    ///    was added to by hand.
    /// 3. The group that [`group_by`](Self::group_by) gives, or the lowest if there are several.
    ///    The spawn calls the function an extra time for this.
    ///
    /// Entities without a group are stored together.
    ///
    /// A group's blocks double in size from 8 eids to 32, or further if groups hold many hundreds
    /// of entities. The unused part of a group's last block costs as much memory as entities would,
    /// until the group is despawned or unloaded. Each group also takes about 80 bytes. So this does
    /// not pay for groups of fewer than about 30 entities: their empty slots make a full pass
    /// several times slower.
    #[track_caller]
    pub fn cluster_in_groups<T: Component>(&mut self) {
        self.declare_cluster::<T>("cluster_in_groups::<T>", true);
    }

    #[track_caller]
    fn declare_cluster<T: Component>(&mut self, call: &str, is_in_groups: bool) {
        self.stores.check_spelling::<T>(call);
        let of = Descriptor::of::<T>();
        check_against_bundle(&of);
        self.entities.declare_cluster(&of, is_in_groups);
    }

    /// As [`cluster`](Self::cluster), for a type that is named at run time.
    pub fn cluster_dyn(&mut self, of: DynType) {
        self.entities.declare_cluster(of.descriptor(), false);
    }

    /// As [`cluster_in_groups`](Self::cluster_in_groups), for a type that is named at run time.
    pub fn cluster_in_groups_dyn(&mut self, of: DynType) {
        self.entities.declare_cluster(of.descriptor(), true);
    }

    /// Makes an entity that is about to get `contents` and join `group`. Returns its eid and index.
    #[inline(never)]
    pub(super) fn spawn_clustered(
        &mut self,
        group: Option<u32>,
        contents: &dyn Contents,
        panics: &mut Panics,
    ) -> Result<(Eid, u32), Error> {
        let owner = self.owner_of(group, contents, panics);
        // Prefetch the group, so that its cache misses overlap with those of the cluster's block.
        self.groups.prefetch(group.or_else(|| owner?.group()).into_iter());
        self.entities.spawn_for(owner, &mut self.stores)
    }

    #[inline]
    fn owner_of(
        &self,
        group: Option<u32>,
        contents: &dyn Contents,
        panics: &mut Panics,
    ) -> Option<BlockOwner> {
        let declared = &self.entities.clusters()?.declared;
        let first = contents.cluster(declared)?;
        Some(match declared.all()[first as usize].is_in_groups {
            true => BlockOwner::new(first, group.or_else(|| self.foresee_group(contents, panics))),
            false => BlockOwner::new(first, None),
        })
    }
}
