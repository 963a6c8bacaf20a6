//! Judging from the systems' times whether a stage has enough work to share among threads.

use std::time::Duration;

/// About what it costs to wake the pool, and to fetch the systems' data into other cores' caches.
pub(super) const COST_OF_THREADS: Duration = Duration::from_micros(60);
/// How many light runs in a row end the wait for a heavy one. It also bounds the balance, so that a change
/// of load wastes at most this many times [`COST_OF_THREADS`]. More would serve rarer heavy runs.
const MEMORY: u16 = 250;

/// What the timed runs say about a stage. A run is *heavy* if threads could save it more than they cost,
/// and *light* otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Estimate {
    #[default]
    Unknown,
    /// No recent run was heavy.
    Light,
    Heavy {
        /// The sum of the systems' times in the last heavy run.
        work: Duration,
        /// The light runs since then.
        light_runs: u16,
        /// What threads would have gained over heavy and light runs together, in units of their cost. Nobody
        /// knows whether the next run will be heavy, so threads serve all runs or none.
        balance: f32,
        /// Only the first run was heavy, perhaps just from making its queries' plans. The wait for another
        /// then ends as soon as the balance is spent.
        is_doubtful: bool,
    },
}

impl Estimate {
    /// Notes a timed run, in which threads could have saved `saving` of `work`.
    pub(super) fn note(&mut self, work: Duration, saving: Duration) {
        let gain = saving.div_duration_f32(COST_OF_THREADS) - 1.0;
        let add_to = |balance: f32| (balance + gain).clamp(-f32::from(MEMORY), f32::from(MEMORY));
        let is_doubtful = *self == Estimate::Unknown;
        let heavy = |balance| Estimate::Heavy { work, light_runs: 0, balance, is_doubtful };
        *self = match *self {
            Estimate::Heavy { balance, .. } if gain > 0.0 => heavy(add_to(balance)),
            _ if gain > 0.0 => heavy(add_to(0.0)),
            Estimate::Heavy { work, light_runs, balance, is_doubtful }
                if light_runs < MEMORY && (balance > 0.0 || !is_doubtful) =>
            {
                let (light_runs, balance) = (light_runs + 1, add_to(balance));
                Estimate::Heavy { work, light_runs, balance, is_doubtful }
            }
            _ => Estimate::Light,
        };
    }

    pub(super) fn favours_threads(self) -> bool {
        matches!(self, Estimate::Heavy { balance, .. } if balance > 0.0)
    }

    pub(super) fn was_last_run_heavy(self) -> bool {
        matches!(self, Estimate::Heavy { light_runs: 0, .. })
    }

    /// Whether light runs have followed a heavy one. Each run must then be timed, or the balance would
    /// miss it.
    pub(super) fn awaits_heavy_run(self) -> bool {
        matches!(self, Estimate::Heavy { light_runs: 1.., .. })
    }
}

#[cfg(test)]
mod tests {
    use std::iter::{once, repeat_n};

    use super::*;

    /// How many of the runs get threads, which could save each these microseconds.
    fn on_threads(estimate: &mut Estimate, savings: impl IntoIterator<Item = u64>) -> usize {
        let run = |&saving: &Duration| {
            let has_threads = estimate.favours_threads();
            estimate.note(2 * saving, saving);
            has_threads
        };
        savings.into_iter().map(Duration::from_micros).filter(run).count()
    }

    fn every(period: usize, saving: u64) -> impl Iterator<Item = u64> {
        once(saving).chain(repeat_n(0, period - 1)).cycle().take(500 * period)
    }

    #[test]
    fn idle_runs_keep_the_threads_for_as_long_as_a_heavy_run_has_paid() {
        let counts = [60, 70, 630, 10_000_000].map(|saving| {
            let mut estimate = Estimate::Light;
            let count = on_threads(&mut estimate, once(saving).chain(repeat_n(0, 251)));
            assert_eq!(estimate, Estimate::Light);
            count
        });
        assert_eq!(counts, [0, 1, 10, 250]);
    }

    #[test]
    fn a_slow_first_run_starts_a_short_wait_and_any_other_a_long_one() {
        let wait_after = |savings: &[u64]| {
            let mut estimate = Estimate::Unknown;
            on_threads(&mut estimate, savings.iter().copied());
            let is_waiting = |_: &u32| {
                on_threads(&mut estimate, [0]);
                estimate.awaits_heavy_run()
            };
            (0..).take_while(is_waiting).count()
        };
        assert_eq!([&[150][..], &[0, 150], &[150, 0, 150]].map(wait_after), [2, 250, 250]);
    }

    #[test]
    fn periodic_work_gets_threads_in_all_runs_if_that_pays_and_otherwise_in_none() {
        let mut estimate = Estimate::Light;
        for (period, gains, loses) in [(2, 200, 80), (10, 700, 500), (60, 5000, 3000)] {
            for (saving, expected) in [(gains, 500 * period), (loses, 0)] {
                on_threads(&mut estimate, every(period, saving));
                assert_eq!(on_threads(&mut estimate, every(period, saving)), expected, "{saving}");
            }
        }
    }

    #[test]
    fn work_that_comes_at_random_keeps_its_threads_through_long_gaps() {
        let (mut estimate, mut rng) = (Estimate::Light, fastrand::Rng::with_seed(1));
        let savings = (0..10_000).map(|_| if rng.u8(..5) == 0 { 500 } else { 0 });
        assert!(on_threads(&mut estimate, savings) > 9900);
    }
}
