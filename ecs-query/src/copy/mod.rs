//! Copying and moving entities between worlds in memory.
#![allow(unsafe_code)]

mod import;
mod ranks;
mod restore;
mod transplant;

pub use import::EidMap;
#[cfg(feature = "serde")]
pub(crate) use {ranks::Ranks, transplant::page_parts};
