#![doc = include_str!("../README.md")]

// The layers, from the bottom up. Each uses only those before it, which `cargo xtask layers` checks.
// The docs list `World`'s methods in this order too.
#[macro_use]
mod sealed;

mod error;

mod sets;

mod types;

mod store;

mod entities;

mod groups;

mod bundle;

mod world;

mod query;

mod registry;

mod copy;

mod checkpoint;

#[cfg(feature = "serde")]
mod save;

#[cfg(feature = "archive")]
mod archive;

#[cfg(feature = "text")]
mod text;

#[doc(hidden)]
pub mod raw;

#[cfg(feature = "derive")]
pub use ecs_derive::{Bundle, Term};
pub use ecs_eid::{Eid, EidRange};
#[cfg(feature = "rayon")]
#[doc(no_inline)]
pub use rayon::iter::ParallelIterator;

#[cfg(feature = "archive")]
pub use archive::{Archive, ArchiveError, Slot};
pub use bundle::{And, Bundle, EntityBuilder, Maybe, Take};
pub use checkpoint::Checkpoint;
#[cfg(feature = "serde")]
pub use error::SaveError;
pub use error::{DynError, Error};
pub use query::{
    Access, Accessor, Diff, DynKept, DynQuery, FieldOf, Flag, Footprint, Has, Iter, Joined, Kept,
    Mut, Others, Pattern, Query, ReadTerm, Report, Row, Rows, RunEids, RunTerm, SliceAccessor,
    Split, Term, TypeList, ValueOf, View,
};
pub use registry::{Definition, Purpose, Registry, Unregistered};
#[cfg(feature = "serde")]
pub use save::{Checksum, Salvage};
pub use sets::Sources;
pub use store::{DynMut, DynRef, DynValue, Ref, RefMut};
#[cfg(feature = "text")]
pub use text::{Edit, EntityNames, Level, Levels, Text};
pub use types::{
    Added, Cause, Changed, Component, CutLink, Despawning, DynType, EidMap, Field, Link, Origin,
    Relation, Scalar, TypeKind,
};
pub use world::{
    Applied, Changes, Commands, DynWatcher, HookContext, Memory, Pending, Skipped, Status, Target,
    Watcher, World,
};
