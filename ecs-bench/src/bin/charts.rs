//! Draws the charts of docs/performance.md from benchmark output, and prints its tables.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use plotters::prelude::*;

type Outcome = Result<(), Box<dyn Error>>;

#[derive(Parser)]
#[command(name = "cargo xtask charts")]
struct Options {
    /// Where the charts go
    folder: PathBuf,
    /// Output of `cargo xtask bench --json`. Of several runs, a ratio is the middle one, and a point
    /// of the frame chart is the fastest
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

#[derive(serde::Deserialize)]
struct Record {
    workload: String,
    size: usize,
    engine: String,
    unit: String,
    median: Option<f64>,
}

/// The rows of one figure of one workload at one size, from every run.
struct Contest<'a>(Vec<&'a Record>);

impl<'a> Contest<'a> {
    fn best(&self, is_wanted: impl Fn(&str) -> bool) -> Option<(&'a str, f64)> {
        let rows = self.0.iter().filter(|row| is_wanted(&row.engine));
        rows.filter_map(|row| Some((&*row.engine, row.median?))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The rows of each run. A run begins with the same engine as the first.
    fn runs(&self) -> impl Iterator<Item = Self> {
        let runs = self.0.chunk_by(|_, next| next.engine != self.0[0].engine);
        runs.map(|rows| Contest(rows.to_vec()))
    }

    /// Our plain figure, the best peer and its figure, in the run whose ratio is the middle one.
    fn outcome(&self) -> Option<(f64, &'a str, f64)> {
        // A busy world has more types in use, and compares only with another.
        self.middle(|engine, peer| {
            engine == if peer.ends_with("/busy") { "ecs/busy" } else { "ecs" }
        })
    }

    /// The same for our kept query or view.
    fn kept_outcome(&self) -> Option<(f64, &'a str, f64)> {
        self.middle(|engine, _| is_kept(engine))
    }

    /// `is_ours` is given an engine and the best peer.
    fn middle(&self, is_ours: fn(&str, &str) -> bool) -> Option<(f64, &'a str, f64)> {
        let outcome = |run: Self| {
            let (peer, theirs) = run.best(is_peer)?;
            Some((run.best(|engine| is_ours(engine, peer))?.1, peer, theirs))
        };
        let mut all: Vec<_> = self.runs().filter_map(outcome).collect();
        all.sort_by(|a, b| (a.0 / a.2).total_cmp(&(b.0 / b.2)));
        all.get(all.len() / 2).copied()
    }

    /// A row of a table. The last two cells are empty where we have nothing to keep.
    fn line(&self) -> Option<String> {
        let unit = &self.0[0].unit;
        let per = unit.split_once('/').map_or("", |parts| parts.1);
        // A peer that keeps nothing for a view has no bytes to divide by.
        let ratio = |ours: f64, theirs: f64| {
            if theirs > 0.0 { format!("{:.2}", ours / theirs) } else { "-".to_owned() }
        };
        let kept = self.kept_outcome().map_or("|".to_owned(), |(ours, _, theirs)| {
            format!("{} | {}", show(ours, unit), ratio(ours, theirs))
        });
        let (ours, peer, theirs) = self.outcome()?;
        let (label, ratio) = (self.label(), ratio(ours, theirs));
        let (ours, theirs) = (show(ours, unit), show(theirs, unit));
        Some(format!("| {label} | {per} | {ours} | {theirs} | {peer} | {ratio} | {kept} |"))
    }

    fn label(&self) -> String {
        let Record { workload, size, unit, .. } = self.0[0];
        let size = if *size < 1_000_000 {
            format!("{}K", size / 1000)
        } else {
            format!("{}M", size / 1_000_000)
        };
        format!("{workload} {size}{}", if unit.contains("worst") { ", worst" } else { "" })
    }
}

fn is_peer(engine: &str) -> bool {
    ["hecs", "bevy", "flecs", "shipyard"].iter().any(|peer| engine.starts_with(peer))
}

fn is_kept(engine: &str) -> bool {
    matches!(engine, "ecs/kept" | "ecs/view")
}

fn contests(records: &[Record]) -> Vec<Contest<'_>> {
    let mut contests: Vec<Contest<'_>> = Vec::new();
    for record in records {
        let is_same = |first: &Record| {
            (&first.workload, first.size, &first.unit)
                == (&record.workload, record.size, &record.unit)
        };
        match contests.iter_mut().find(|contest| is_same(contest.0[0])) {
            Some(contest) => contest.0.push(record),
            None => contests.push(Contest(vec![record])),
        }
    }
    contests
}

fn show(value: f64, unit: &str) -> String {
    let (value, suffix) = match value {
        _ if !unit.starts_with("ns") => (value, "B"),
        ..1e3 => (value, "ns"),
        ..1e6 => (value / 1e3, "µs"),
        _ => (value / 1e6, "ms"),
    };
    format!("{value:.*} {suffix}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

fn frame_by_size(path: &Path, contests: &[&Contest<'_>]) -> Outcome {
    let area = SVGBackend::new(path, (720, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("Selecting and visiting the nine cells at the camera", ("sans-serif", 20))
        .margin(14)
        .x_label_area_size(42)
        .y_label_area_size(64)
        .build_cartesian_2d((8e3..2e7).log_scale(), (1e2..3e7).log_scale())?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .x_desc("entities in the world")
        .y_desc("time per frame")
        .x_label_formatter(&|&n| {
            if n < 1e6 { format!("{}K", n / 1e3) } else { format!("{}M", n / 1e6) }
        })
        .y_label_formatter(&|&ns| show(ns, "ns"))
        .draw()?;
    type Line = (&'static str, RGBColor, fn(&str) -> bool);
    let lines: [Line; 4] = [
        ("fastest full scan", RGBColor(130, 130, 130), |engine| engine.ends_with("/scan")),
        ("fastest peer, with an index", RGBColor(40, 100, 190), is_peer),
        ("ecs-query", RGBColor(220, 100, 20), |engine| engine == "ecs"),
        ("ecs-query, with a view", RGBColor(130, 40, 10), is_kept),
    ];
    for (name, colour, is_wanted) in lines {
        let points =
            contests.iter().filter_map(|c| Some((c.0[0].size as f64, c.best(is_wanted)?.1)));
        let line = LineSeries::new(points, colour.stroke_width(2)).point_size(3);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2));
        chart.draw_series(line)?.label(name).legend(key);
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE)
        .draw()?;
    Ok(area.present()?)
}

fn ratios(path: &Path, bars: &[(String, f64)]) -> Outcome {
    let area = SVGBackend::new(path, (720, 90 + 19 * bars.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let reach = bars.iter().map(|bar| bar.1.max(1.0 / bar.1)).fold(10.0, f64::max) * 1.2;
    let mut chart = ChartBuilder::on(&area)
        .caption("Our cost over the best peer's: left of 1 is a win", ("sans-serif", 20))
        .margin(14)
        .margin_left(210)
        .x_label_area_size(24)
        .build_cartesian_2d((1.0 / reach..reach).log_scale(), 0.0..bars.len() as f64)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .disable_y_axis()
        .light_line_style(TRANSPARENT)
        .draw()?;
    for (row, (label, ratio)) in bars.iter().rev().enumerate() {
        let (low, high) = (row as f64 + 0.15, row as f64 + 0.85);
        let colour = if *ratio <= 1.0 { RGBColor(220, 100, 20) } else { RGBColor(40, 100, 190) };
        chart.draw_series([Rectangle::new([(1.0, low), (*ratio, high)], colour.filled())])?;
        let top = chart.backend_coord(&(1.0, high)).1;
        area.draw(&Text::new(label.as_str(), (14, top + 2), ("sans-serif", 14)))?;
    }
    Ok(area.present()?)
}

fn run(options: &Options) -> Outcome {
    let mut records: Vec<Record> = Vec::new();
    for path in &options.files {
        let read = || Ok::<Vec<_>, Box<dyn Error>>(serde_json::from_slice(&std::fs::read(path)?)?);
        records.extend(read().map_err(|error| format!("{}: {error}", path.display()))?);
    }
    let contests = contests(&records);
    let (sizes, others): (Vec<_>, Vec<_>) =
        contests.iter().partition(|c| c.0[0].workload == "frame_by_size");
    let (mut of_all, mut of_one, mut bars) = (Vec::new(), Vec::new(), Vec::new());
    for contest in others {
        let Some(((ours, _, theirs), line)) = contest.outcome().zip(contest.line()) else {
            continue;
        };
        // Where flecs runs, all four peers do. The other workloads have one.
        if contest.best(|engine| engine.starts_with("flecs")).is_some() {
            of_all.push(line);
            bars.push((contest.label(), ours / theirs));
            if let Some((ours, _, theirs)) = contest.kept_outcome() {
                bars.push((format!("{}, kept", contest.label()), ours / theirs));
            }
        } else {
            of_one.push(line);
        }
    }
    for (peer, lines) in [("Best peer", of_all), ("Peer", of_one)] {
        println!("| Workload | Per | `ecs` | {peer} | Its row | Ratio | Kept | Kept ratio |");
        println!("|---|---|--:|--:|---|--:|--:|--:|");
        println!("{}\n", lines.join("\n"));
    }
    std::fs::create_dir_all(&options.folder)?;
    if !bars.is_empty() {
        ratios(&options.folder.join("ratios.svg"), &bars)?;
    }
    if !sizes.is_empty() {
        frame_by_size(&options.folder.join("frame-by-size.svg"), &sizes)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    run(&Options::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(engine: &str, median: f64) -> Record {
        let (workload, unit) = ("w".into(), "ns/x".into());
        Record { workload, size: 1, engine: engine.into(), unit, median: Some(median) }
    }

    #[test]
    fn a_ratio_comes_whole_from_the_middle_run() {
        let run = |(ours, theirs)| [row("ecs", ours), row("bevy", 99.0), row("hecs", theirs)];
        let records: Vec<_> =
            [(9.0, 3.0), (1.0, 2.0), (20.0, 10.0)].into_iter().flat_map(run).collect();
        assert_eq!(contests(&records)[0].outcome(), Some((20.0, "hecs", 10.0)));
    }

    #[test]
    fn a_kept_row_has_a_ratio_of_its_own_and_is_no_peer() {
        let records = [row("ecs", 8.0), row("ecs/view", 1.0), row("flecs", 2.0)];
        let line = contests(&records)[0].line().unwrap();
        assert!(line.ends_with("| 8.00 ns | 2.00 ns | flecs | 4.00 | 1.00 ns | 0.50 |"), "{line}");
    }

    #[test]
    fn a_busy_world_is_compared_with_a_busy_one() {
        let records = [row("ecs", 12.0), row("ecs/busy", 58.0), row("hecs/busy", 5.0)];
        assert_eq!(contests(&records)[0].outcome(), Some((58.0, "hecs/busy", 5.0)));
    }
}
