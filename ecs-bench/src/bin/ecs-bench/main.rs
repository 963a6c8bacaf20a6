//! Fixed, checksummed workloads for comparing entity-component libraries.
//!
//! `plan` holds the inputs, `workloads` says what is timed, and each of `engines` does the basic
//! workloads with one library. The driver in this crate's library runs them.

mod data;
mod engine;
mod engines;
mod heap;
mod model;
mod plan;
mod workloads;

use engine::{Engine, Library, Setup};
use plan::{Area, WorkloadId};

fn main() -> std::process::ExitCode {
    heap::pin_policy();
    ecs_bench::run(ecs_bench::Program::Large, workloads::all())
}
