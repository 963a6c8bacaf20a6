//! The layout of the large workloads: every figure of every way.

use super::show_time;
use crate::runner::Outcome;
use crate::workload::is_ours;

#[derive(serde::Serialize)]
struct Record {
    workload: &'static str,
    size: usize,
    engine: &'static str,
    unit: &'static str,
    median: f64,
    min: f64,
    max: f64,
    checksum: String,
}

/// An array with one object, on one line, for each figure.
pub(super) fn json(outcomes: &[Outcome]) -> String {
    let round = |value: f64| (value * 1e3).round() / 1e3;
    let mut lines = Vec::new();
    for outcome in outcomes {
        for (engine, figures) in &outcome.ways {
            let records = figures.iter().map(|figure| Record {
                workload: outcome.workload,
                size: outcome.size,
                engine,
                unit: figure.unit,
                median: round(figure.median),
                min: round(figure.min),
                max: round(figure.max),
                checksum: format!("{:016x}", outcome.checksum),
            });
            lines.extend(records.map(|record| serde_json::to_string(&record).expect("plain data")));
        }
    }
    format!("[\n{}\n]", lines.join(",\n"))
}

/// Whether two ways ran in the same world. A `/busy` world has more types in use than any other.
fn is_alike(a: &str, b: &str) -> bool {
    a.ends_with("/busy") == b.ends_with("/busy")
}

/// One table for each figure. The last column compares with the best peer that had the same world,
/// or without peers, with the first way.
pub(super) fn print_tables(outcome: &Outcome) {
    let Outcome { workload, size, checksum, ways, .. } = outcome;
    let peers: Vec<_> = ways.iter().filter(|way| way.0 != "floor" && !is_ours(way.0)).collect();
    let against = if peers.is_empty() { "x first" } else { "x peer" };
    for (at, first) in ways[0].1.iter().enumerate() {
        let (kind, per) = first.unit.split_once('/').unwrap_or_default();
        let show = |value: f64| match value {
            _ if kind == "ns" => show_time(value),
            1e6.. => format!("{:.2} MB", value / 1e6),
            _ => format!("{value:.1} B"),
        };
        println!("{workload}  N={size}  per {per}  (checksum {checksum:016x})");
        println!("  {:22}{:>11}{:>11}{:>11}{against:>9}", "", "median", "min", "max");
        for (name, figures) in ways {
            let own = &figures[at];
            let alike = peers.iter().filter(|peer| is_alike(peer.0, name));
            let best = alike.map(|peer| peer.1[at].median).reduce(f64::min);
            let ratio = match best.or(peers.is_empty().then_some(first.median)) {
                Some(other) if other != 0.0 => format!("{:.2}", own.median / other),
                _ => "-".to_owned(),
            };
            let (median, min, max) = (show(own.median), show(own.min), show(own.max));
            println!("  {name:22}{median:>11}{min:>11}{max:>11}{ratio:>9}");
        }
        println!();
    }
}
