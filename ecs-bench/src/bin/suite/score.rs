//! Which of our ways is compared with which peer, and the means over workloads.

use serde::Serialize;

/// How many of the worst losses are listed.
const WORST: usize = 5;

pub(crate) fn is_ours(way: &str) -> bool {
    way.split('/').next() == Some("ecs")
}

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
    pub(crate) best_peer: Option<Time>,
    pub(crate) ways: Vec<Time>,
}

impl Score {
    /// `times` must have the way `ecs`.
    pub(crate) fn new(
        workload: &'static str,
        counted: bool,
        times: &[(&'static str, f64)],
    ) -> Self {
        let ways: Vec<_> = times.iter().map(|&(way, ns)| Time { way, ns }).collect();
        let peers = ways.iter().filter(|time| !is_ours(time.way));
        let best_peer = peers.min_by(|a, b| a.ns.total_cmp(&b.ns)).copied();
        let ours = |way| {
            let ns = ways.iter().find(|time| time.way == way)?.ns;
            Some(Ours { ns, ratio: best_peer.map(|peer| ns / peer.ns) })
        };
        let plain = ours("ecs").expect("every workload has the way `ecs`");
        let kept = ours("ecs/kept").unwrap_or(plain);
        Score { workload, counted, plain, kept, best_peer, ways }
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
