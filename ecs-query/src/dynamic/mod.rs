//! Types that are defined or named at run time.
//!
//! Their values are in `store/value.rs`, and their queries in `query/dynamic`.

mod definition;
mod error;
mod record;
mod types;
mod world;

pub use definition::Definition;
pub use error::DynError;
pub(crate) use error::{nearest, quoted, suggestion};
pub(crate) use record::scalars_of;
pub use record::{Field, Scalar};
pub use types::{DynType, TypeKind};
