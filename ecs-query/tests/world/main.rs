//! The behaviour of a world, through its public API.

mod adoption;
mod borrows;
mod checkpoints;
mod clusters;
mod commands;
mod copies;
#[cfg(feature = "derive")]
mod derives;
mod dynamic;
mod everyday;
mod following;
mod groups;
mod hooks;
mod kept;
mod kept_idle;
mod layout;
mod leaks;
mod limits;
mod panics;
#[path = "../shared/probe.rs"]
mod probe;
mod queries;
mod registry_check;
mod relations;
mod rollbacks;
#[cfg(feature = "archive")]
mod save;
mod set_up;
mod shared_access;
mod spawning;
mod spelling;
mod splits;
#[cfg(feature = "text")]
mod text;
mod tokens;
mod tracking;
mod tree_clones;
mod unused_types;
mod upkeep;
mod versions;
mod views;
mod watchers;
