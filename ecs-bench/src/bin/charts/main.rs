//! Draws the charts of docs/performance.md from benchmark output, and prints its tables.

mod contest;
mod wandering;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use plotters::prelude::*;

use contest::{Contest, Record, contests, is_kept, is_peer, show};

/// The colour of our plain way.
const OURS: RGBColor = RGBColor(220, 100, 20);
/// The colour of our kept queries, views and clusters.
const OURS_KEPT: RGBColor = RGBColor(130, 40, 10);
/// The colour of the peers.
const THEIRS: RGBColor = RGBColor(40, 100, 190);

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
        ("fastest peer, with an index", THEIRS, is_peer),
        ("ecs-query", OURS, |engine| engine == "ecs"),
        ("ecs-query, with a view", OURS_KEPT, is_kept),
    ];
    for (name, colour, is_wanted) in lines {
        let points =
            contests.iter().filter_map(|c| Some((c.first().size as f64, c.best(is_wanted)?.1)));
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
        .margin_left(240)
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
        let colour = if *ratio <= 1.0 { OURS } else { THEIRS };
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
        contests.iter().partition(|c| c.first().workload == "frame_by_size");
    let (mut of_all, mut of_one, mut bars) = (Vec::new(), Vec::new(), Vec::new());
    // Their many figures would crowd the chart of ratios.
    let (wandering, others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|c| c.first().workload.starts_with("wander"));
    // Only bevy_ecs and flecs run in these.
    let (following, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|c| {
        ["watchers", "relations"].iter().any(|name| c.first().workload.starts_with(name))
    });
    for contest in others {
        let Some(((ours, _, theirs), line)) = contest.outcome().zip(contest.line()) else {
            continue;
        };
        if contest.best(|engine| engine.starts_with("flecs")).is_some() {
            // Where flecs runs, all four peers do. The other workloads have one.
            of_all.push(line);
            bars.push((contest.label(), ours / theirs));
            if let Some((ours, _, theirs)) = contest.kept_outcome() {
                bars.push((format!("{}, kept", contest.label()), ours / theirs));
            }
            if let Some((ours, _, theirs)) = contest.clustered_outcome() {
                bars.push((format!("{}, clustered", contest.label()), ours / theirs));
            }
        } else {
            of_one.push(line);
        }
    }
    let lines = |contests: &[&Contest<'_>]| contests.iter().filter_map(|c| c.line()).collect();
    let tables = [
        ("Best peer", of_all),
        ("Peer", of_one),
        ("Best peer", lines(&wandering)),
        ("Best peer", lines(&following)),
    ];
    for (peer, lines) in tables.into_iter().filter(|table| !table.1.is_empty()) {
        println!("| Workload | Per | `ecs` | {peer} | Which peer | Ratio | Kept | Clustered |");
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
    wandering::draw(&options.folder.join("wandering.svg"), &wandering)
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
