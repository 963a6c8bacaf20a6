//! Workloads that other people defined, or that a small or lived-in world brings.
//!
//! `workloads` lists the ways to do each of them, and `engines` gives the libraries one interface.
//! The driver in this crate's library times them.

#[macro_use]
mod engines;
#[macro_use]
mod scene;

mod parts;
mod random;
mod workloads;

fn main() -> std::process::ExitCode {
    ecs_bench::run(ecs_bench::Program::Suite, workloads::all())
}
