//! The command line.

use std::process::ExitCode;

use clap::Parser;

use crate::report;
use crate::score::{Score, is_ours};
use crate::timer::{Mismatch, Race};
use crate::workloads::{self, Workload};

/// Compares this library with its peers on small workloads. A ratio is our time over the best
/// peer's. Exits with 1 on a wrong checksum, 2 on bad arguments.
#[derive(Parser)]
#[command(name = "cargo xtask suite [--native]")]
struct Options {
    /// Starts of workload names; a final `$` asks for the whole name
    workloads: Vec<String>,
    /// The peers to run beside ours; `hecs` also matches `hecs/for`, and `ecs` alone runs none
    #[arg(short, long, value_delimiter = ',')]
    engine: Vec<String>,
    /// Show the time of every way
    #[arg(short, long)]
    verbose: bool,
    /// Print one JSON object in place of the table
    #[arg(long, group = "mode")]
    json: bool,
    /// Show the ways of each workload
    #[arg(long, group = "mode")]
    list: bool,
    /// Only check that the ways agree after a few steps
    #[arg(long, group = "mode")]
    check: bool,
    /// Run only this way, for long enough to profile it
    #[arg(long, group = "mode", value_name = "WAY", conflicts_with = "engine")]
    spin: Option<String>,
}

fn is_workload(name: &str, wanted: &str) -> bool {
    wanted.strip_suffix('$').map_or(name.starts_with(wanted), |whole| whole == name)
}

fn is_engine(way: &str, wanted: &str) -> bool {
    way == wanted || way.split('/').next() == Some(wanted)
}

fn select(options: &Options) -> Result<Vec<Workload>, String> {
    let mut all = workloads::all();
    for wanted in &options.workloads {
        if !all.iter().any(|workload| is_workload(workload.name, wanted)) {
            return Err(format!("no workload matches {wanted}: see --list"));
        }
    }
    for wanted in &options.engine {
        if !all.iter().flat_map(|workload| &workload.ways).any(|way| is_engine(way.name, wanted)) {
            return Err(format!("no engine matches {wanted}: see --list"));
        }
    }
    if !options.workloads.is_empty() {
        all.retain(|w| options.workloads.iter().any(|wanted| is_workload(w.name, wanted)));
    }
    let is_wanted = |way: &str| match &options.spin {
        Some(only) => way == only,
        None if options.engine.is_empty() || is_ours(way) => true,
        None => options.engine.iter().any(|wanted| is_engine(way, wanted)),
    };
    all.iter_mut().for_each(|workload| workload.ways.retain(|way| is_wanted(way.name)));
    all.retain(|workload| !workload.ways.is_empty());
    if all.is_empty() {
        return Err("none of those workloads has that way: see --list".into());
    }
    Ok(all)
}

fn print_ways(workload: &Workload) {
    let name = format!("{}{}", workload.name, if workload.counted { "" } else { " *" });
    let ways: Vec<_> = workload.ways.iter().map(|way| way.name).collect();
    println!("{name:26}{}", ways.join(" "));
}

fn execute(options: &Options, all: Vec<Workload>) -> Result<(), (&'static str, Mismatch)> {
    if options.list {
        all.iter().for_each(print_ways);
        return Ok(());
    }
    if options.check {
        for Workload { name, ways, .. } in all {
            let count = ways.len();
            Race::start(ways).map_err(|mismatch| (name, mismatch))?;
            println!("{name:26}{count} agree");
        }
        return Ok(());
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its timings mean nothing");
    }
    if options.spin.is_some() {
        for Workload { name, ways, .. } in all {
            ways.into_iter().for_each(|way| println!("{name:26}{}", report::show(way.spin())));
        }
        return Ok(());
    }

    if !options.json {
        report::print_heading();
    }
    let mut scores = Vec::new();
    for Workload { name, counted, ways } in all {
        let times = Race::start(ways).and_then(Race::measure).map_err(|wrong| (name, wrong))?;
        let score = Score::new(name, counted, &times);
        if !options.json {
            report::print_score(&score, options.verbose);
        }
        scores.push(score);
    }
    if options.json {
        report::print_json(&scores);
    } else {
        report::print_summary(&scores);
    }
    Ok(())
}

pub(crate) fn run() -> ExitCode {
    let options = Options::parse();
    match select(&options).map(|all| execute(&options, all)) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err((workload, mismatch))) => {
            eprintln!("error: {workload}: {mismatch}");
            ExitCode::FAILURE
        }
        Err(problem) => {
            eprintln!("error: {problem}");
            ExitCode::from(2)
        }
    }
}
