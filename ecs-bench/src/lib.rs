//! The benchmark driver. The programs `ecs-bench` and `suite` each pass their workloads to [`run`].
//!
//! - A [`Workload`] is a piece of work on which entity-component libraries are compared.
//! - A [`Way`] is one implementation of a workload. Its name is that of an engine, such as `hecs`,
//!   or of an engine and a variant, such as `hecs/for`. This library is the engine `ecs`.
//! - In each [`Round`], every way takes one [`Sample`]. The first rounds only warm up.

mod cli;
mod progress;
mod report;
mod runner;
mod score;
mod select;
mod timer;
mod workload;

use std::process::ExitCode;

use cli::Options;
pub use cli::Program;
use progress::Progress;
use report::Reporter;
use runner::{Mismatch, take_turns};
pub use timer::{time, time_read_only};
pub use workload::{Input, MIN_SIZE, Round, Sample, Sampler, Way, Workload, chain};

/// Reads the command line, runs the workloads that it selects, and prints the results.
pub fn run(program: Program, workloads: Vec<Workload>) -> ExitCode {
    let options = Options::read(program, std::env::args_os()).unwrap_or_else(|error| error.exit());
    let fail = |problem: String, code| {
        eprintln!("error: {problem}");
        ExitCode::from(code)
    };
    match select::select(&options, workloads) {
        Err(problem) => return fail(problem, 2),
        Ok(selected) if options.list => report::print_list(program, &selected),
        Ok(selected) => {
            if let Err(mismatch) = measure(&options, selected) {
                return fail(mismatch.to_string(), 1);
            }
        }
    }
    ExitCode::SUCCESS
}

fn measure(options: &Options, workloads: Vec<Workload>) -> Result<(), Mismatch> {
    if cfg!(debug_assertions) && !options.check {
        eprintln!("warning: this is a debug build, so its timings mean nothing");
    }
    let mut reporter = Reporter::start(options);
    let sizes = |workload: &Workload| {
        let ways = workload.ways.len();
        options.sizes(workload).into_iter().map(move |size| (size, ways))
    };
    let mut progress = Progress::new(workloads.iter().flat_map(sizes));
    for mut workload in workloads {
        let schedule = options.schedule(&workload);
        for size in options.sizes(&workload) {
            progress.start(workload.label(size));
            let outcome = take_turns(&mut workload, size, schedule, |done| progress.set(done))?;
            progress.suspend(|| reporter.add(outcome));
        }
    }
    drop(progress);
    reporter.finish();
    Ok(())
}
