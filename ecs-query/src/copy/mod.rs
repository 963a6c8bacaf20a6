//! Copying and moving entities between worlds in memory.

mod import;
mod restore;

pub use import::EidMap;
