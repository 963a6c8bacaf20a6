//! The files of every format open, and those of the latest are what is written. `cargo xtask cross`
//! runs this on other targets too.

#[path = "../shared/probe.rs"]
mod probe;
#[macro_use]
#[path = "../shared/sample.rs"]
mod sample;

mod clusters;
mod links;
mod snapshots;
