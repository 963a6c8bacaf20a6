//! Copying and moving entities between worlds in memory.

mod adopt;
mod entity;
mod import;
mod restore;

pub use import::EidMap;
