//! Workloads that other people defined, or that a small or lived-in world brings.
//!
//! Each of `workloads` lists the ways to do one job, `engines` makes the libraries look alike,
//! `timer` lets the ways take turns, and `score` and `report` compare them.

#[macro_use]
mod engines;
#[macro_use]
mod scene;

mod cli;
mod parts;
mod random;
mod report;
mod score;
mod timer;
mod workloads;

fn main() -> std::process::ExitCode {
    cli::run()
}
