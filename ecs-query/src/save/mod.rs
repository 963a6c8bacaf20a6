//! Saved worlds and unloaded groups. `docs/formats.md` specifies the bytes.

#[cfg(feature = "archive")]
mod archive;
mod checksum;
mod error;
mod format;
mod frame;
#[cfg(not(target_family = "wasm"))]
mod guard;
mod load;
#[cfg(not(target_family = "wasm"))]
mod path;
mod read;
#[cfg(not(target_family = "wasm"))]
mod replace;
mod rescue;
mod set;
mod shape;
mod snapshot;
mod stream;
mod value;
mod write;

#[cfg(feature = "archive")]
pub use archive::{Archive, ArchiveError, Slot};
pub use checksum::Checksum;
pub use error::SaveError;
pub(crate) use format::{Format, Names};
