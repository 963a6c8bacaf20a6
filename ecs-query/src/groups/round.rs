//! Pruning the groups that are never read. Each update checks a few groups in turn, and more after
//! many removals.

use std::cell::Cell;

use ecs_group::{Groups, Lap, Liveness};

use super::select::is_worth_keeping;
use crate::entities::Entities;

/// Runs of members that each update may check in vain, plus one for each `REMOVALS_PER_IDLE_RUN`
/// removals.
const IDLE_RUNS: i64 = 16;
const REMOVALS_PER_IDLE_RUN: i64 = 128;
/// Runs that one update may check in all. That frees about a thousand small groups.
const MOST_RUNS: i64 = 8192;
/// What reaching a piece of a group costs, in runs.
const PIECE_COST: i64 = 6;
/// The groups that a first lap passes over after each one that it checks in vain.
const SAMPLING: usize = 31;

/// A round is two laps over all groups. The first only samples, so that it soon finds a stretch of
/// dead groups behind many live ones. The second misses none.
#[derive(Clone, Copy, Default)]
pub(super) struct PruneRound {
    lap: Option<Lap>,
    is_sampling: bool,
    /// Whether an entity has died since the last round began.
    is_needed: bool,
    /// Negative when the last check cost more than was left.
    credit: i64,
}

/// Reports a run that is worth keeping as wholly live, and counts the runs that it is asked about.
struct Metered<'a>(&'a Entities, Cell<i64>);

impl Liveness for Metered<'_> {
    fn count_live(&self, first: u64, count: u64) -> u64 {
        self.1.set(self.1.get() + 1);
        let kept = self.0.count_kept(first, count);
        if is_worth_keeping(kept as usize, count as usize) { count } else { kept }
    }
}

impl PruneRound {
    #[inline]
    pub(super) fn resume(&mut self, groups: &mut Groups, removals: u64, entities: &Entities) {
        self.is_needed |= removals > 0 && !groups.is_empty();
        if self.is_needed || self.lap.is_some() {
            self.check(groups, removals as i64, entities);
        }
    }

    /// A check that finds something earns credit, so a world with many dead groups soon frees them,
    /// while one with none spends next to nothing.
    fn check(&mut self, groups: &mut Groups, removals: i64, entities: &Entities) {
        let PruneRound { lap, is_sampling, is_needed, credit } = self;
        *credit = (*credit).min(0) + IDLE_RUNS + removals / REMOVALS_PER_IDLE_RUN;
        let mut limit = MOST_RUNS;
        if lap.is_none() {
            (*lap, *is_sampling, *is_needed) = (Some(groups.lap()), true, false);
        }
        while let Some(lap_position) = lap.as_mut().filter(|_| *credit > 0 && limit > 0) {
            let live = Metered(entities, Cell::new(PIECE_COST));
            match groups.check_along(lap_position, if *is_sampling { SAMPLING } else { 0 }, &live) {
                Some(true) => *credit += 8 * live.1.get(),
                Some(false) => *credit -= live.1.get(),
                None => *lap = std::mem::take(is_sampling).then(|| groups.lap()),
            }
            limit -= live.1.get();
        }
    }
}
