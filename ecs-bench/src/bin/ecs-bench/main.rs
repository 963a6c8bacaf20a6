//! Fixed, checksummed workloads for comparing entity-component libraries.
//!
//! `plan` holds the inputs, `trial` says what is timed, and each of `engines` does the work with
//! one library. `workloads` holds the measurements that do not fit that mould.

mod cli;
mod data;
mod engine;
mod engines;
mod heap;
mod model;
mod plan;
mod report;
mod runner;
mod workloads;
mod trial;

use engine::{Engine, Setup};
use plan::{Area, Workload};
use runner::{Entry, entry};

fn main() -> std::process::ExitCode {
    cli::run()
}
