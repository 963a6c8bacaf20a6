//! The behaviour of a world, through its public API.

mod adoption;
mod borrows;
mod checkpoints;
mod clusters;
mod commands;
mod copies;
mod dynamic;
mod everyday;
mod following;
mod groups;
mod hooks;
mod kept;
mod layout;
mod leaks;
mod limits;
mod panics;
#[path = "../shared/probe.rs"]
mod probe;
mod queries;
mod relations;
mod rollbacks;
#[cfg(feature = "archive")]
mod save;
mod set_up;
mod spawning;
mod spelling;
#[cfg(feature = "text")]
mod text;
mod tokens;
mod tracking;
mod unused_types;
mod upkeep;
mod versions;
mod views;
mod watchers;
