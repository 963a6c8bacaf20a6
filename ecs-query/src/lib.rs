#![doc = include_str!("../README.md")]

#[macro_use]
mod sealed;

mod bundle;
mod commands;
mod component;
mod copy;
mod error;
mod groups;
mod query;
#[cfg(feature = "serde")]
mod save;
mod scratch;
mod store;
mod world;

pub use ecs_eid::{Eid, EidRange};
#[cfg(feature = "rayon")]
#[doc(no_inline)]
pub use rayon::iter::ParallelIterator;

pub use bundle::{And, Bundle, EntityBuilder};
pub use commands::{Applied, Commands, Pending, Skipped, Target};
pub use component::{Added, Changed, Component, Despawning, Registry};
pub use copy::EidMap;
pub use error::Error;
pub use query::{
    Diff, Flag, Has, Iter, Kept, Mut, Others, Query, RunEids, RunTerm, Term, TypeList, View,
};
#[cfg(feature = "serde")]
pub use save::SaveError;
pub use store::{Ref, RefMut};
pub use world::{Memory, World};
