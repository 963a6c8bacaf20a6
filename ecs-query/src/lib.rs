#![doc = include_str!("../README.md")]

#[macro_use]
mod sealed;

// The docs list `World`'s methods in the order of these modules, so the everyday ones come first.
mod world;

mod groups;
mod relation;
mod watch;

mod hooks;
mod lookup;

mod checkpoint;
mod copy;
#[cfg(feature = "serde")]
mod save;

mod dynamic;
mod query;

mod bundle;
mod clusters;
mod commands;
mod component;
mod direct;
mod eid_runs;
mod eid_set;
mod eid_words;
mod error;
mod ledger;
mod scratch;
mod store;

pub use ecs_eid::{Eid, EidRange};
#[cfg(feature = "rayon")]
#[doc(no_inline)]
pub use rayon::iter::ParallelIterator;

pub use bundle::{And, Bundle, EntityBuilder, Maybe, Take};
pub use checkpoint::Checkpoint;
pub use commands::{Applied, Commands, Pending, Skipped, Target};
pub use component::{Added, Changed, Component, Despawning, Registry};
pub use copy::EidMap;
pub use dynamic::{Definition, DynError, DynType, Field, Scalar, TypeKind};
pub use eid_set::Sources;
pub use error::Error;
pub use hooks::{HookContext, Origin};
pub use query::{
    Access, Accessor, DynKept, DynQuery, FieldOf, Joined, Pattern, Row, Rows, SliceAccessor,
    ValueOf,
};
pub use query::{
    Diff, Flag, Has, Iter, Kept, Mut, Others, Query, Report, RunEids, RunTerm, Term, TypeList, View,
};
pub use relation::{CutLink, Link, Relation};
#[cfg(feature = "archive")]
pub use save::{Archive, ArchiveError, Slot};
#[cfg(feature = "serde")]
pub use save::{Checksum, Salvage, SaveError};
#[cfg(feature = "text")]
pub use save::{Edit, EntityNames, Level, Levels, Text};
pub use store::{DynMut, DynRef, DynValue, Ref, RefMut};
pub use watch::{Cause, Changes, DynWatcher, Watcher};
pub use world::{Memory, Status, World};

/// What the Lua module needs besides the API. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::bundle::{PartMut, Parts};
    pub use crate::direct::{
        Filter, Visit, has_clusters, has_hooks, is_past, record_births, take_births,
    };
    #[cfg(all(feature = "serde", not(target_family = "wasm")))]
    pub use crate::save::system::{link_chain, sync, sync_name, take_over};
    pub use crate::store::Handle;
}
