//! Saved worlds and cells. `docs/formats.md` specifies the bytes.

// The docs list `World`'s methods in this order.
mod snapshot;

#[cfg(not(target_family = "wasm"))]
mod path;

mod with_cells;

#[cfg(feature = "archive")]
mod archive;
mod checksum;
mod clusters;
mod defined;
mod error;
mod format;
mod frame;
mod grouping;
mod load;
mod read;
mod relink;
#[cfg(not(target_family = "wasm"))]
mod replace;
mod set;
mod shape;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod system;
#[cfg(feature = "text")]
mod text;
mod value;
mod write;

#[cfg(feature = "archive")]
pub use archive::{Archive, ArchiveError, Slot};
pub use checksum::Checksum;
pub(crate) use defined::Saving;
pub use error::SaveError;
pub(crate) use format::{Format, Names};
#[cfg(feature = "text")]
pub use text::{Edit, EntityNames, Level, Levels, Text};
pub use with_cells::Salvage;
