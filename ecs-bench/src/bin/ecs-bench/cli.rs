//! The command line.

use std::process::ExitCode;

use clap::Parser;

use crate::plan::{MIN_SIZE, Workload};
use crate::runner::{Entry, Mismatch, Row, compare, take_turns};
use crate::workloads::{self, Study};
use crate::{engines, heap, report};

const MAX_SIZE: usize = 16_740_000;
/// Only `explore` passes that, since most of its entities are evicted.
const MAX_EXPLORED: usize = 1_000_000_000;

/// Measures entity-component libraries. Exits with 1 on a wrong checksum, 2 on bad arguments.
#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Options {
    /// Workloads; `select` also matches `select_streamed`
    #[arg(short, long, value_delimiter = ',')]
    workload: Vec<String>,
    /// Engines; `hecs` also matches `hecs/index`
    #[arg(short, long, value_delimiter = ',')]
    engine: Vec<String>,
    /// Live entities, in place of the standard sizes, such as 100K or 1M
    #[arg(short = 'n', long, value_parser = |text: &str| count(text, MIN_SIZE, MAX_EXPLORED))]
    size: Option<usize>,
    /// Timed repeats
    #[arg(short, long, default_value = "5", value_parser = |text: &str| count(text, 1, 10_000))]
    repeats: usize,
    /// Add 10M to the select workloads
    #[arg(long)]
    huge: bool,
    /// Print one JSON array in place of the tables
    #[arg(long)]
    json: bool,
    /// Show which engine runs which workload
    #[arg(long)]
    list: bool,
}

fn count(text: &str, least: usize, most: usize) -> Result<usize, String> {
    let digits = text.to_uppercase().replace('K', "000").replace('M', "000000");
    let number = digits.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or(format!("expected a number from {least} to {most}"))
}

#[derive(Clone, Copy)]
enum Job {
    Workload(Workload),
    Study(&'static Study),
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Job::Workload(workload) => workload.name(),
            Job::Study(study) => study.name,
        }
    }

    /// Whether it takes minutes and gigabytes, and so runs only when it is named.
    fn is_on_request(self) -> bool {
        matches!(self.name(), "frame_by_size" | "explore")
    }

    /// The largest size that leaves room below the limit of 24 bits. Ageing needs a ninth more.
    fn max_size(self) -> usize {
        match self {
            Job::Workload(workload) if !workload.is_aged() => MAX_SIZE,
            Job::Study(study) if study.name == "explore" => MAX_EXPLORED,
            _ => 15_000_000,
        }
    }

    fn sizes(self, huge: bool) -> &'static [usize] {
        match self {
            Job::Workload(workload) => workload.sizes(huge),
            Job::Study(study) => study.sizes,
        }
    }

    fn engines(self, all: &[Entry]) -> Vec<&'static str> {
        match self {
            Job::Workload(w) => all.iter().filter(|e| (e.supports)(w)).map(|e| e.name).collect(),
            Job::Study(study) => study.rows.iter().map(|row| row.0).collect(),
        }
    }

    fn run(self, chosen: &[&str], size: usize, repeats: usize) -> Result<Vec<Row>, Mismatch> {
        match self {
            Job::Workload(workload) => {
                let mut engines = engines::all();
                engines.retain(|engine| chosen.contains(&engine.name));
                compare(&engines, workload, size, repeats)
            }
            Job::Study(study) => {
                let rows = study.rows.iter().filter(|row| chosen.contains(&row.0));
                let trials = rows.map(|&(name, start)| (name, start(size))).collect();
                take_turns(study.name, size, repeats, || (study.expected)(size), trials)
            }
        }
    }
}

/// Keeps the names that are wanted in full, up to a `/`, or up to a `_`. The last holds only when
/// nothing has that exact name, so `spawn` is not `spawn_batch`.
fn choose(known: &[&'static str], wanted: &[String]) -> Result<Vec<&'static str>, String> {
    let matches = |name: &str, want: &str| {
        let rest = name.strip_prefix(want).map(|rest| rest.chars().next());
        matches!(rest, Some(None | Some('/'))) || rest == Some(Some('_')) && !known.contains(&want)
    };
    if let Some(want) = wanted.iter().find(|want| !known.iter().any(|name| matches(name, want))) {
        return Err(format!("{want} is not one of: {}", known.join(" ")));
    }
    let is_wanted = |name: &&str| wanted.is_empty() || wanted.iter().any(|w| matches(name, w));
    Ok(known.iter().copied().filter(is_wanted).collect())
}

fn select(options: &Options) -> Result<(Vec<Job>, Vec<&'static str>), String> {
    let workloads = Workload::ALL.into_iter().map(Job::Workload);
    let mut jobs: Vec<Job> = workloads.chain(workloads::ALL.iter().map(Job::Study)).collect();
    let mut engines: Vec<_> = jobs.iter().flat_map(|job| job.engines(&engines::all())).collect();
    engines.sort_unstable();
    engines.dedup();
    let names = choose(&jobs.iter().map(|job| job.name()).collect::<Vec<_>>(), &options.workload)?;
    let is_asked = options.list || !options.workload.is_empty();
    jobs.retain(|job| names.contains(&job.name()) && (is_asked || !job.is_on_request()));
    if let Some(job) = jobs.iter().find(|job| options.size > Some(job.max_size())) {
        return Err(format!("{} takes a size of at most {}", job.name(), job.max_size()));
    }
    Ok((jobs, choose(&engines, &options.engine)?))
}

pub(crate) fn run() -> ExitCode {
    let options = Options::parse();
    let (jobs, engines) = match select(&options) {
        Ok(selection) => selection,
        Err(problem) => {
            eprintln!("error: {problem}");
            return ExitCode::from(2);
        }
    };
    if options.list {
        for job in jobs {
            let mut names = job.engines(&engines::all());
            names.retain(|name| engines.contains(name));
            println!("{:18}{}", job.name(), names.join(" "));
        }
        return ExitCode::SUCCESS;
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its timings mean nothing");
    }

    heap::pin_policy();
    let sizes = |job: Job| options.size.map_or(job.sizes(options.huge).to_vec(), |size| vec![size]);
    let runs: Vec<_> =
        jobs.iter().flat_map(|&j| sizes(j).into_iter().map(move |n| (j, n))).collect();
    let mut all = Vec::new();
    for (done, &(job, size)) in runs.iter().enumerate() {
        eprintln!("[{}/{}] {} at {size}", done + 1, runs.len(), job.name());
        match job.run(&engines, size, options.repeats) {
            Ok(rows) if options.json => all.extend(rows),
            Ok(rows) => report::print_tables(&rows),
            Err(mismatch) => {
                eprintln!("{mismatch}");
                return ExitCode::FAILURE;
            }
        }
    }
    if options.json {
        println!("{}", report::json(&all));
    }
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_its_ways_and_its_family() {
        let known = ["spawn", "spawn_batch", "select_a", "select_b", "hecs", "hecs/index"];
        let chosen = |want: &str| choose(&known, &[want.to_owned()]);
        assert_eq!(chosen("spawn").unwrap(), ["spawn"]);
        assert_eq!(chosen("select").unwrap(), ["select_a", "select_b"]);
        assert_eq!(chosen("hecs").unwrap(), ["hecs", "hecs/index"]);
        assert!(chosen("sel").unwrap_err().starts_with("sel is not one of"));
    }

    #[test]
    fn every_study_agrees_with_its_model() {
        for study in workloads::ALL {
            let job = Job::Study(study);
            let rows = job.run(&job.engines(&[]), MIN_SIZE, 1).unwrap();
            assert_eq!(rows.len(), study.rows.len());
        }
    }
}
