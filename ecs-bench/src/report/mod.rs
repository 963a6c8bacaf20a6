//! Prints the results on stdout, as tables or as JSON.

mod figures;
mod scores;

use crate::cli::{Options, Program};
use crate::runner::Outcome;
use crate::score::Score;
use crate::workload::Workload;

#[derive(Clone, Copy)]
enum Layout {
    /// How many ways agreed.
    Check,
    /// The time of a step, for the one way that ran.
    Step,
    Figures,
    FiguresJson,
    Scores,
    ScoresJson,
}

pub(crate) struct Reporter<'a> {
    options: &'a Options,
    layout: Layout,
    outcomes: Vec<Outcome>,
}

impl Reporter<'_> {
    /// Prints the heading, if the layout has one.
    pub(crate) fn start(options: &Options) -> Reporter<'_> {
        let layout = match options.program {
            _ if options.check => Layout::Check,
            Program::Large if options.json => Layout::FiguresJson,
            Program::Large => Layout::Figures,
            Program::Suite if options.spin.is_some() => Layout::Step,
            Program::Suite if options.json => Layout::ScoresJson,
            Program::Suite => Layout::Scores,
        };
        if let Layout::Scores = layout {
            scores::print_heading();
        }
        Reporter { options, layout, outcomes: Vec::new() }
    }

    /// Tables are printed at once, and JSON is held back until it is complete.
    pub(crate) fn add(&mut self, outcome: Outcome) {
        let name = outcome.workload;
        match self.layout {
            Layout::Check => println!("{name:26}{} agree", outcome.ways.len()),
            Layout::Step => println!("{name:26}{}", show_time(outcome.ways[0].1[0].median)),
            Layout::Figures => figures::print_tables(&outcome),
            Layout::Scores => scores::print_score(&Score::of(&outcome), self.options.verbose),
            Layout::FiguresJson | Layout::ScoresJson => {}
        }
        self.outcomes.push(outcome);
    }

    pub(crate) fn finish(self) {
        let scores = || self.outcomes.iter().map(Score::of).collect::<Vec<_>>();
        match self.layout {
            Layout::FiguresJson => println!("{}", figures::json(&self.outcomes)),
            Layout::ScoresJson => println!("{:#}", scores::json(&scores())),
            Layout::Scores => scores::print_summary(&scores()),
            Layout::Check | Layout::Step | Layout::Figures => {}
        }
    }
}

pub(crate) fn print_list(program: Program, workloads: &[Workload]) {
    let width = if program == Program::Suite { 25 } else { 17 };
    for workload in workloads {
        let name = starred(workload.name, workload.counted);
        let ways: Vec<_> = workload.ways.iter().map(|way| way.name).collect();
        println!("{name:width$} {}", ways.join(" "));
    }
}

/// A star marks a workload that is not part of the means.
fn starred(name: &str, counted: bool) -> String {
    format!("{name}{}", if counted { "" } else { " *" })
}

fn show_time(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{ns:.1} ns"),
        ..1e6 => format!("{:.2} us", ns / 1e3),
        _ => format!("{:.2} ms", ns / 1e6),
    }
}
