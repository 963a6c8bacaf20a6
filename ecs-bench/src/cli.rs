//! The command line of both programs.

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::runner::{SAMPLE_NS, Schedule, Steps};
use crate::workload::{MIN_SIZE, Workload};

/// The length of the one sample that `--spin` takes of a suite workload.
const SPIN_NS: f64 = 7e8;
const MAX_COUNT: usize = 1_000_000_000;

/// Chooses the defaults of the command line and the layout of the results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Program {
    /// `ecs-bench`, which reports every figure of every way.
    #[default]
    Large,
    /// `suite`, which reports one line for each workload and then the mean ratios.
    Suite,
}

/// Compares this library with its peers. A ratio is a time over the best peer's. Exits with 1 on a
/// wrong checksum, and with 2 on bad arguments.
#[derive(Parser)]
#[command(name = "cargo xtask bench")]
pub(crate) struct Options {
    #[arg(skip)]
    pub(crate) program: Program,
    /// Starts of workload names; a final `$` asks for the whole name
    pub(crate) prefixes: Vec<String>,
    /// Workloads; `select` also matches `select_streamed`, unless a workload is named `select`
    #[arg(short, long, value_delimiter = ',')]
    pub(crate) workload: Vec<String>,
    /// Engines; `hecs` also matches `hecs/for`. The suite always runs `ecs` too
    #[arg(short, long, value_delimiter = ',')]
    pub(crate) engine: Vec<String>,
    /// Live entities, in place of the standard sizes, such as 100K or 1M
    #[arg(short = 'n', long, value_parser = |text: &str| count(text, MIN_SIZE, MAX_COUNT))]
    pub(crate) size: Option<usize>,
    /// Add 10M to the select workloads
    #[arg(long)]
    pub(crate) huge: bool,
    /// Timed repeats [default: 5 for bench, 15 for suite]
    #[arg(short, long, value_parser = |text: &str| count(text, 1, 10_000))]
    repeats: Option<usize>,
    /// Steps or passes in a sample, so that the work done does not depend on the clock
    #[arg(long, value_parser = |text: &str| count(text, 1, MAX_COUNT))]
    steps: Option<usize>,
    /// Show the time of every way, as bench always does
    #[arg(short, long)]
    pub(crate) verbose: bool,
    /// Print JSON in place of the tables
    #[arg(long, conflicts_with_all = ["check", "spin"])]
    pub(crate) json: bool,
    /// Show the ways of each workload
    #[arg(long, group = "mode")]
    pub(crate) list: bool,
    /// Only compare the checksums, after one repeat at the smallest size
    #[arg(long, group = "mode")]
    pub(crate) check: bool,
    /// Run only this way, unchecked, for long enough to profile it
    #[arg(long, group = "mode", value_name = "WAY", conflicts_with = "engine")]
    pub(crate) spin: Option<String>,
}

fn count(text: &str, least: usize, most: usize) -> Result<usize, String> {
    let digits = text.to_uppercase().replace('K', "000").replace('M', "000000");
    let number = digits.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or(format!("expected a number from {least} to {most}"))
}

impl Options {
    pub(crate) fn read(
        program: Program,
        args: impl IntoIterator<Item: Into<std::ffi::OsString> + Clone>,
    ) -> Result<Options, clap::Error> {
        let mut command = Options::command();
        if program == Program::Suite {
            // `select` refuses the hidden flags, since the suite's workloads have fixed sizes.
            command = command
                .name("cargo xtask suite [--native]")
                .mut_arg("size", |arg| arg.hide(true))
                .mut_arg("huge", |arg| arg.hide(true))
                .mut_arg("json", |arg| arg.conflicts_with("list"));
        }
        Ok(Options { program, ..Options::from_arg_matches(&command.try_get_matches_from(args)?)? })
    }

    /// The sizes at which a workload runs. A fixed size is given as 0.
    pub(crate) fn sizes(&self, workload: &Workload) -> Vec<usize> {
        let huge = workload.huge_size.filter(|_| self.huge);
        match self.size {
            _ if workload.ways.is_empty() => Vec::new(),
            _ if workload.sizes.is_empty() => vec![0],
            Some(size) => vec![size],
            None if self.check => vec![MIN_SIZE],
            None => workload.sizes.iter().copied().chain(huge).collect(),
        }
    }

    pub(crate) fn schedule(&self, workload: &Workload) -> Schedule {
        let (repeats, steps) = match self.program {
            _ if self.check => (1, Steps::Default),
            Program::Large => (5, Steps::Default),
            Program::Suite if self.spin.is_some() => (1, Steps::Filling(SPIN_NS)),
            Program::Suite => (15, Steps::Filling(SAMPLE_NS)),
        };
        Schedule {
            repeats: workload.repeats.or(self.repeats).unwrap_or(repeats),
            steps: self.steps.map_or(steps, Steps::Fixed),
        }
    }
}

#[cfg(test)]
impl Options {
    pub(crate) fn of(program: Program, line: &str) -> Options {
        Options::read(program, ["bench"].into_iter().chain(line.split_whitespace())).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Way;

    #[test]
    fn each_program_has_its_own_default_schedule() {
        for (program, line, repeats, steps) in [
            (Program::Large, "", 5, Steps::Default),
            (Program::Large, "-r 3 --steps 1K", 3, Steps::Fixed(1000)),
            (Program::Suite, "", 15, Steps::Filling(SAMPLE_NS)),
            (Program::Suite, "--repeats 3", 3, Steps::Filling(SAMPLE_NS)),
            (Program::Suite, "--spin ecs", 1, Steps::Filling(SPIN_NS)),
            (Program::Suite, "--check", 1, Steps::Default),
        ] {
            let schedule = Options::of(program, line).schedule(&Workload::new("w", Vec::new()));
            assert_eq!(schedule, Schedule { repeats, steps }, "{line}");
        }
    }

    #[test]
    fn flags_replace_or_extend_the_standard_sizes() {
        let fixed = Workload::new("w", vec![Way::stepped("ecs", || (), |()| {}, |()| 0)]);
        let workload = Workload { sizes: &[1, 2], huge_size: Some(3), ..fixed };
        let sizes = |line| Options::of(Program::Large, line).sizes(&workload);
        assert_eq!(sizes(""), [1, 2]);
        assert_eq!(sizes("--huge"), [1, 2, 3]);
        assert_eq!(sizes("--huge -n 2m"), [2_000_000]);
        assert_eq!(sizes("--check"), [MIN_SIZE]);
    }
}
