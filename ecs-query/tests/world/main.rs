//! The behaviour of a world, through its public API.

mod borrows;
mod commands;
mod copies;
mod groups;
mod kept;
mod layout;
mod limits;
#[cfg(feature = "serde")]
mod model;
mod panics;
#[cfg(feature = "rayon")]
mod parallel;
mod probe;
mod queries;
#[cfg(feature = "serde")]
mod save;
mod spawning;
mod spelling;
mod tokens;
mod tracking;
mod unused_types;
mod upkeep;
mod versions;
mod views;
