//! Saved worlds and unloaded groups. `docs/formats.md` specifies the bytes.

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
mod set;
mod shape;
mod snapshot;
mod stream;
mod value;
mod write;

pub use error::SaveError;
pub(crate) use format::{Format, Names};
