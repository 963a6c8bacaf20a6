#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod column;
mod directory;
mod eid;
mod eid_column;
mod eid_page;
#[cfg(feature = "_naming")]
mod naming;
#[cfg(feature = "serde")]
mod scope;

pub use ecs_core::{Index, Rearrange};

pub use eid::{Eid, EidRange};
pub use eid_column::{AllocError, EidColumn};

/// The eid column with plain numbers for indexes, for `ecs-query`. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::column::{Column, Found, Span};
    #[cfg(feature = "_naming")]
    pub use crate::naming::{Naming, with_naming};
    #[cfg(feature = "serde")]
    pub use crate::scope::with_mapping;
}
