//! Judging from the systems' times whether a stage has enough work to share among threads.

use std::time::Duration;

/// About what it costs to wake the pool, and to fetch the systems' data into other cores' caches.
pub(super) const COST_OF_THREADS: Duration = Duration::from_micros(60);
/// The most light runs that get threads for the sake of one heavy run, such as the loading of a level.
const MOST_LIGHT_RUNS: u32 = 250;

/// What the timed runs say about a stage. A run is *heavy* if threads could save it more than they cost,
/// and *light* otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Estimate {
    #[default]
    Unknown,
    Light,
    Heavy {
        /// The sum of the systems' times in the last heavy run.
        work: Duration,
        was_last_run_light: bool,
        /// Heavy and light runs may alternate. So light runs keep the threads, until that has cost as
        /// much as a heavy run could save.
        light_runs_left: u32,
    },
}

impl Estimate {
    /// Notes a timed run, in which threads could have saved `saving` of `work`.
    pub(super) fn note(&mut self, work: Duration, saving: Duration) {
        let (heavy_work, left) = match *self {
            Estimate::Heavy { work, light_runs_left, .. } => (work, light_runs_left),
            Estimate::Unknown | Estimate::Light => (Duration::ZERO, 0),
        };
        *self = if saving > COST_OF_THREADS {
            let paid = (saving - COST_OF_THREADS).div_duration_f32(COST_OF_THREADS) as u32;
            let light_runs_left = paid.clamp(left, MOST_LIGHT_RUNS);
            Estimate::Heavy { work, was_last_run_light: false, light_runs_left }
        } else if let Some(light_runs_left) = left.checked_sub(1) {
            Estimate::Heavy { work: heavy_work, was_last_run_light: true, light_runs_left }
        } else {
            Estimate::Light
        };
    }

    pub(super) fn was_last_run_heavy(self) -> bool {
        matches!(self, Estimate::Heavy { was_last_run_light: false, .. })
    }

    /// Whether light runs are getting threads. Each must then be timed, to count it or to find it heavy.
    pub(super) fn awaits_heavy_run(self) -> bool {
        matches!(self, Estimate::Heavy { was_last_run_light: true, .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many idle runs get threads after runs that could save these microseconds.
    fn idle_runs_on_threads(savings: &[u64]) -> usize {
        let mut estimate = Estimate::Light;
        for saving in savings.iter().copied().map(Duration::from_micros) {
            estimate.note(2 * saving, saving);
        }
        let gets_threads = |_: &usize| {
            let had_threads = estimate != Estimate::Light;
            estimate.note(Duration::ZERO, Duration::ZERO);
            had_threads
        };
        (0..1000).filter(gets_threads).count()
    }

    #[test]
    fn idle_runs_keep_the_threads_for_as_long_as_a_heavy_run_has_paid() {
        let counts = [60, 70, 630, 10_000_000].map(|saving| idle_runs_on_threads(&[saving]));
        assert_eq!(counts, [0, 1, 10, 251]);
    }

    #[test]
    fn savings_do_not_add_up_and_a_small_one_does_not_undo_a_large_one() {
        assert_eq!(idle_runs_on_threads(&[630, 630, 630]), 10);
        assert_eq!(idle_runs_on_threads(&[630, 0, 70]), 9);
    }
}
