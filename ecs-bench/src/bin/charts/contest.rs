//! Benchmark output sorted into contests, and a contest as a row of a table.

/// How the names of each peer's rows start.
pub(crate) const PEERS: [&str; 4] = ["hecs", "bevy", "shipyard", "flecs"];

/// One figure of one engine in one run.
#[derive(serde::Deserialize)]
pub(crate) struct Record {
    pub(crate) workload: String,
    pub(crate) size: usize,
    pub(crate) engine: String,
    pub(crate) unit: String,
    pub(crate) median: Option<f64>,
}

/// The rows of one figure of one workload at one size, from every run.
pub(crate) struct Contest<'a>(Vec<&'a Record>);

impl<'a> Contest<'a> {
    /// A row, for the workload, size and unit that all of them share.
    pub(crate) fn first(&self) -> &'a Record {
        self.0[0]
    }

    /// The wanted engine with the least figure in any run, and that figure.
    pub(crate) fn best(&self, is_wanted: impl Fn(&str) -> bool) -> Option<(&'a str, f64)> {
        let rows = self.0.iter().filter(|row| is_wanted(&row.engine));
        rows.filter_map(|row| Some((&*row.engine, row.median?))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The rows of each run. A run begins with the same engine as the first.
    fn runs(&self) -> impl Iterator<Item = Self> {
        let runs = self.0.chunk_by(|_, next| next.engine != self.0[0].engine);
        runs.map(|rows| Contest(rows.to_vec()))
    }

    /// Our plain figure, the best peer and its figure, in the run whose ratio is the middle one.
    pub(crate) fn outcome(&self) -> Option<(f64, &'a str, f64)> {
        // A busy world has more types in use, and compares only with another.
        self.middle(|engine, peer| {
            engine == if peer.ends_with("/busy") { "ecs/busy" } else { "ecs" }
        })
    }

    /// The same for our kept query or view.
    pub(crate) fn kept_outcome(&self) -> Option<(f64, &'a str, f64)> {
        self.middle(|engine, _| is_kept(engine))
    }

    /// The same for our world with clusters.
    pub(crate) fn clustered_outcome(&self) -> Option<(f64, &'a str, f64)> {
        self.middle(|engine, _| is_clustered(engine))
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

    /// A row of a table, unless the peer's figure is zero. The last cells are the ratios of our kept
    /// and clustered ways, if we have those. Their times are left out, since their middle runs may be
    /// others.
    pub(crate) fn line(&self) -> Option<String> {
        let unit = &self.0[0].unit;
        let per = unit.split_once('/').map_or("", |parts| parts.1);
        let (ours, peer, theirs) = self.outcome().filter(|outcome| outcome.2 > 0.0)?;
        let cell = |(ours, _, theirs): (f64, _, f64)| format!("{:.2} ", ours / theirs);
        let [kept, clustered] = [self.kept_outcome(), self.clustered_outcome()]
            .map(|outcome| outcome.map(cell).unwrap_or_default());
        let (label, ratio) = (self.label(), ours / theirs);
        let (ours, theirs) = (show(ours, unit), show(theirs, unit));
        Some(format!(
            "| {label} | {per} | {ours} | {theirs} | {peer} | {ratio:.2} | {kept}| {clustered}|"
        ))
    }

    /// The workload and its size.
    pub(crate) fn label(&self) -> String {
        let Record { workload, unit, .. } = self.0[0];
        let size = self.size_label();
        format!("{workload} {size}{}", if unit.contains("worst") { ", worst" } else { "" })
    }

    /// The size in thousands or millions.
    pub(crate) fn size_label(&self) -> String {
        match self.0[0].size {
            size @ ..1_000_000 => format!("{}K", size / 1000),
            size => format!("{}M", size / 1_000_000),
        }
    }
}

/// Whether the row belongs to another library.
pub(crate) fn is_peer(engine: &str) -> bool {
    PEERS.iter().any(|peer| engine.starts_with(peer))
}

/// Whether the row is ours and keeps a query or a view.
pub(crate) fn is_kept(engine: &str) -> bool {
    matches!(engine, "ecs/kept" | "ecs/view")
}

/// Whether the row is ours and declares clusters, as the manual says.
pub(crate) fn is_clustered(engine: &str) -> bool {
    engine == "ecs/clustered"
}

/// The contests, in the order of their first rows.
pub(crate) fn contests(records: &[Record]) -> Vec<Contest<'_>> {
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

/// A time or a number of bytes, to three digits.
pub(crate) fn show(value: f64, unit: &str) -> String {
    let (value, suffix) = match value {
        _ if !unit.starts_with("ns") => (value, "B"),
        ..1e3 => (value, "ns"),
        ..1e6 => (value / 1e3, "µs"),
        _ => (value / 1e6, "ms"),
    };
    format!("{value:.*} {suffix}", usize::from(value < 100.0) + usize::from(value < 10.0))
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
    fn kept_and_clustered_rows_have_ratios_of_their_own_and_are_no_peers() {
        let records =
            [row("ecs", 8.0), row("ecs/view", 1.0), row("ecs/clustered", 0.5), row("flecs", 2.0)];
        let line = contests(&records)[0].line().unwrap();
        assert!(line.ends_with("| 8.00 ns | 2.00 ns | flecs | 4.00 | 0.50 | 0.25 |"), "{line}");
    }

    #[test]
    fn a_peer_that_has_nothing_to_divide_by_gives_no_row() {
        assert_eq!(contests(&[row("ecs", 8.0), row("hecs", 0.0)])[0].line(), None);
    }

    #[test]
    fn a_busy_world_is_compared_with_a_busy_one() {
        let records = [row("ecs", 12.0), row("ecs/busy", 58.0), row("hecs/busy", 5.0)];
        assert_eq!(contests(&records)[0].outcome(), Some((58.0, "hecs/busy", 5.0)));
    }
}
