//! Which of our ways is compared with which peer, and the means over workloads.

use serde::Serialize;

use crate::runner::Outcome;
use crate::workload::is_ours;

/// How many of the worst losses are listed.
const WORST: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Time {
    pub(crate) way: &'static str,
    pub(crate) ns: f64,
}

/// One of our times, and its ratio over the best peer's if a peer ran.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Ours {
    pub(crate) ns: f64,
    pub(crate) ratio: Option<f64>,
}

#[derive(Serialize)]
pub(crate) struct Score {
    pub(crate) workload: &'static str,
    /// Whether it is part of the means.
    pub(crate) counted: bool,
    /// The way `ecs`, which keeps nothing between steps and is not a `for` loop.
    pub(crate) plain: Ours,
    /// The way `ecs/kept`, or `ecs` again where there is nothing to keep.
    pub(crate) kept: Ours,
    /// The fastest of our ways, which may use clusters or give up the order.
    pub(crate) fastest: Ours,
    pub(crate) best_peer: Option<Time>,
    pub(crate) ways: Vec<Time>,
}

impl Score {
    pub(crate) fn of(outcome: &Outcome) -> Self {
        let times: Vec<_> = outcome.ways.iter().map(|way| (way.0, way.1[0].median)).collect();
        Score::new(outcome.workload, outcome.counted, &times)
    }

    /// `times` must have the way `ecs`.
    fn new(workload: &'static str, counted: bool, times: &[(&'static str, f64)]) -> Self {
        let ways: Vec<_> = times.iter().map(|&(way, ns)| Time { way, ns }).collect();
        let peers = ways.iter().filter(|time| !is_ours(time.way));
        let best_peer = peers.min_by(|a, b| a.ns.total_cmp(&b.ns)).copied();
        let ours = |way| {
            let ns = ways.iter().find(|time| time.way == way)?.ns;
            Some(Ours { ns, ratio: best_peer.map(|peer| ns / peer.ns) })
        };
        let plain = ours("ecs").expect("every workload has the way `ecs`");
        let kept = ours("ecs/kept").unwrap_or(plain);
        let all = ways.iter().filter(|time| is_ours(time.way)).filter_map(|time| ours(time.way));
        let fastest = all.min_by(|a, b| a.ns.total_cmp(&b.ns)).unwrap_or(plain);
        Score { workload, counted, plain, kept, fastest, best_peer, ways }
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Loss {
    pub(crate) workload: &'static str,
    pub(crate) ratio: f64,
}

/// One column of ratios, over the counted workloads in which a peer ran.
#[derive(Serialize)]
pub(crate) struct Summary {
    pub(crate) workloads: usize,
    pub(crate) geometric_mean: f64,
    /// The worst first.
    pub(crate) worst_losses: Vec<Loss>,
}

impl Summary {
    pub(crate) fn new(scores: &[Score], column: fn(&Score) -> Ours) -> Option<Summary> {
        let counted = scores.iter().filter(|score| score.counted);
        let mut all: Vec<_> = counted
            .filter_map(|score| {
                Some(Loss { workload: score.workload, ratio: column(score).ratio? })
            })
            .collect();
        let workloads = all.len();
        if workloads == 0 {
            return None;
        }
        let mean_log = all.iter().map(|loss| loss.ratio.ln()).sum::<f64>() / workloads as f64;
        all.retain(|loss| loss.ratio > 1.0);
        all.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
        all.truncate(WORST);
        Some(Summary { workloads, geometric_mean: mean_log.exp(), worst_losses: all })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_for_loop_of_ours_is_neither_plain_nor_kept_nor_a_peer() {
        let ours = [("ecs", 8.0), ("ecs/for", 1.0), ("ecs/kept", 2.0), ("ecs/kept-for", 1.0)];
        let score =
            Score::new("w", true, &[&ours[..], &[("hecs", 5.0), ("flecs/raw", 4.0)]].concat());
        assert_eq!(score.plain, Ours { ns: 8.0, ratio: Some(2.0) });
        assert_eq!(score.kept, Ours { ns: 2.0, ratio: Some(0.5) });
        assert_eq!(score.fastest, Ours { ns: 1.0, ratio: Some(0.25) });
        assert_eq!(score.best_peer.unwrap().way, "flecs/raw");
    }

    #[test]
    fn a_mean_covers_the_counted_workloads_that_have_a_peer() {
        let scores = [
            Score::new("win", true, &[("ecs", 9.0), ("ecs/kept", 1.0), ("hecs", 2.0)]),
            Score::new("nothing_to_keep", true, &[("ecs", 8.0), ("hecs", 1.0)]),
            Score::new("extra", false, &[("ecs", 99.0), ("hecs", 1.0)]),
            Score::new("alone", true, &[("ecs", 99.0)]),
        ];
        let kept = Summary::new(&scores, |score| score.kept).unwrap();
        assert_eq!(kept.workloads, 2);
        assert!((kept.geometric_mean - 2.0).abs() < 1e-9);
        assert_eq!(kept.worst_losses, [Loss { workload: "nothing_to_keep", ratio: 8.0 }]);
    }
}
