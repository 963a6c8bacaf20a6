//! [`World`], with one file or folder for each family of its public methods, named after it. The
//! others are:
//!
//! - `follow.rs`: the order in which hooks and other followers hear of a change.
//! - `spawner.rs`: the one path by which entities are added to a world.
//! - `commands.rs`: changes that are recorded now and applied later.
//! - `grouping/`: moving entities between groups for `group_by`.
//! - `timeline/`: the checkpoints that a world keeps.
//! - `transfer.rs`: moving entities' values between two worlds.
//! - `audit.rs`: checks for the tests.
//!
//! The layers above this one add the methods for queries, copies, checkpoints and saves.

// The docs list `World`'s methods in this order.
mod basics;
mod spawn;

mod components;
mod despawn;
mod resources;

mod groups;

mod clusters;
mod relations;
mod watch;

mod hooks;
mod lookup;

mod dynamic;
mod inspect;
mod unloaded;

mod audit;
mod commands;
mod follow;
mod grouping;
mod spawner;
mod timeline;
mod transfer;

use std::sync::Mutex;

use ecs_core::raw::{Space, WordList};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

pub use commands::{Applied, Commands, Pending, Skipped, Target};
#[cfg(feature = "serde")]
pub(crate) use grouping::Certainty;
pub(crate) use grouping::{GroupFunction, GroupMove, Grouping, GroupingRule, MoveSearch};
pub use hooks::HookContext;
pub use inspect::Memory;
pub(crate) use relations::LinkGraph;
pub(crate) use spawner::{FirstEntity, NewEids, NewMembers, Spawner};
pub(crate) use timeline::{CheckpointId, CheckpointState, Delta, ResourceClone, ResourceClones};
pub use unloaded::Status;
pub use watch::{Changes, DynWatcher, Watcher};

use crate::entities::Entities;
use crate::error::Error;
use crate::groups::Membership;
use crate::sets::{ScratchSets, WriteFlags};
use crate::store::{Resource, Stores};
use crate::types::{CutLink, KeyMap};
use hooks::Hooks;
use timeline::Timeline;

/// Entities with their components, tags and groups, and the resources that they share.
///
/// The first six rows are all that a small game needs. Each section has an example.
///
/// | To | See |
/// |---|---|
/// | Make entities | [Spawning](#spawning) |
/// | Read or change one | [Components](#components) |
/// | Visit many | [Queries](#queries) |
/// | Remove them, and end a frame | [Despawning](#despawning-and-the-frame) |
/// | Keep one value for the whole game | [Resources](#resources) |
/// | Select those near the camera | [Groups](#groups), [groups that follow a component](#groups-that-follow-a-component) |
/// | Store together what is used together | [Clusters](#clusters) |
/// | Link them | [Relations](#relations), [passing tags down](#passing-tags-down) |
/// | Learn what changed | [Change tracking](#change-tracking), [watchers](#watchers), [hooks](#hooks) |
/// | Find one by its name | [Lookup by value](#lookup-by-value) |
/// | Go back in time | [Checkpoints](#checkpoints), [checksums](#checksums) |
/// | Copy | [One entity](#cloning-one-entity), [prefabs](#prefabs), [a world](#clones), [another's eids](#adoption) |
/// | Save, with the `serde` feature | [Snapshots](#snapshots), [files](#files), [cell files](#cell-files), [unloaded entities](#unloaded-entities) |
/// | Serve mods and editors | [Types](#types-that-are-named-at-run-time) and [queries](#queries-that-are-made-at-run-time) made at run time, [text](#text), [looking inside](#looking-inside) |
///
/// Adding and removing need `&mut World`. Queries need only `&World` and check their borrows at
/// run time, so that several can be open at once, on any threads.
///
/// The costs below use three words. A *lookup* finds an entity from its eid. It is O(1), except in
/// a range of eids of which fewer than one in 64 is left, where it is O(log len). A *block* holds
/// at most 1,024 values of one type. A *pass* is one run of a [query](crate::Query) over its
/// matches.
///
/// An eid does not identify its world: an eid from another world may name an unrelated entity here.
/// Within one world, an eid is handed out again only by a [rollback](Self::rollback), a restore
/// ([`restore`](Self::restore) or `restore_from`) or an [adoption](Self::adopt).
///
/// If a destructor or a hook panics, the call finishes its work first, and then resumes the panic.
pub struct World {
    pub(crate) entities: Entities,
    pub(crate) stores: Stores,
    pub(crate) groups: Membership,
    pub(crate) resources: KeyMap<Resource>,
    /// Each type that was ever inserted or removed as a resource.
    pub(crate) resource_names: Option<Box<KeyMap<&'static str>>>,
    /// Reusable sets of indexes, for temporary selections.
    pub(crate) scratch_sets: ScratchSets,
    pub(crate) scratch_lists: ScratchSets<WordList>,
    pub(crate) scratch_flags: ScratchSets<WriteFlags>,
    /// The mutex only makes the world `Sync`. It is never locked, since hooks run only through
    /// `&mut World`.
    pub(crate) hooks: Option<Box<Mutex<Hooks>>>,
    pub(crate) groupings: Vec<Grouping>,
    pub(crate) timeline: Option<Box<Timeline>>,
    pub(crate) cut_links: Vec<CutLink>,
    /// For a prefab from `extract`: the epoch of the world that it came from, and how many times
    /// that world had reused eids by then.
    pub(crate) extracted_from: Option<(u64, u64)>,
}

impl World {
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
