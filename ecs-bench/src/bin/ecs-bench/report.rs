//! Results as tables and as JSON.

use crate::runner::Row;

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
pub(crate) fn json(rows: &[Row]) -> String {
    let round = |value: f64| (value * 1e3).round() / 1e3;
    let records = rows.iter().flat_map(|row| {
        row.figures.iter().map(move |figure| Record {
            workload: row.workload,
            size: row.size,
            engine: row.engine,
            unit: figure.unit,
            median: round(figure.median),
            min: round(figure.min),
            max: round(figure.max),
            checksum: format!("{:016x}", row.checksum),
        })
    });
    let lines: Vec<_> = records.map(|r| serde_json::to_string(&r).expect("plain data")).collect();
    format!("[\n{}\n]", lines.join(",\n"))
}

/// Whether two rows ran in the same world. A `/busy` one has more types in use than any other.
fn is_like(a: &Row, b: &Row) -> bool {
    a.engine.ends_with("/busy") == b.engine.ends_with("/busy")
}

/// One table for each figure. The last column compares with the best peer that had the same world,
/// or without peers, with the first row.
pub(crate) fn print_tables(rows: &[Row]) {
    let Some(first) = rows.first() else { return };
    for (at, figure) in first.figures.iter().enumerate() {
        let (kind, per) = figure.unit.split_once('/').unwrap_or_default();
        let show = |value: f64| match value {
            1e6.. if kind != "ns" => format!("{:.2} MB", value / 1e6),
            _ if kind != "ns" => format!("{value:.1} B"),
            ..1e3 => format!("{value:.1} ns"),
            ..1e6 => format!("{:.2} us", value / 1e3),
            _ => format!("{:.2} ms", value / 1e6),
        };
        let peers =
            rows.iter().filter(|row| row.engine != "floor" && !row.engine.starts_with("ecs"));
        let has_peers = peers.clone().next().is_some();
        let (name, size, checksum) = (first.workload, first.size, first.checksum);
        let against = if has_peers { "x peer" } else { "x first" };
        println!("{name}  N={size}  per {per}  (checksum {checksum:016x})");
        println!("  {:22}{:>11}{:>11}{:>11}{against:>9}", "", "median", "min", "max");
        for row in rows {
            let own = &row.figures[at];
            let alike = peers.clone().filter(|peer| is_like(peer, row));
            let best = alike.map(|peer| peer.figures[at].median).reduce(f64::min);
            let ratio = match best.or((!has_peers).then_some(figure.median)) {
                Some(other) if other != 0.0 => format!("{:.2}", own.median / other),
                _ => "-".to_owned(),
            };
            let (median, min, max) = (show(own.median), show(own.min), show(own.max));
            println!("  {:22}{median:>11}{min:>11}{max:>11}{ratio:>9}", row.engine);
        }
        println!();
    }
}
