//! Finding out by trial whether a stage is faster on threads.
//!
//! The systems' own times cannot tell. Where cores share no cache, each system is slower on threads, so
//! the stage seems to have all the more work to share.

use std::time::Duration;

/// The timed runs of one round. Only the fastest counts, since caches take a few runs to warm up.
const RUNS: usize = 4;
/// The rounds from a lost trial to the next.
const LONG_PAUSE: u32 = 100;
/// The rounds from a won trial to the next. The loser may only have had a bad round.
const SHORT_PAUSE: u32 = 2;
/// More work than this is not tried on one thread, since the trial could drop a frame.
const LONGEST_TRIAL: Duration = Duration::from_millis(4);

/// Keeps to the faster way, and now and then gives the other one a round.
#[derive(Debug, Default)]
pub(super) struct Contest {
    prefers_one_thread: bool,
    is_trial: bool,
    /// The time of the preferred way's last round.
    own: Duration,
    /// That of the other way's.
    rival: Duration,
    round: [Duration; RUNS],
    runs: usize,
    rounds_to_trial: u32,
}

impl Contest {
    /// The way of the next run.
    pub(super) fn uses_threads(&self) -> bool {
        self.prefers_one_thread == self.is_trial
    }

    /// Notes the `time` of a run. `work` is the sum of the systems' times.
    pub(super) fn record(&mut self, time: Duration, work: Duration) {
        self.round[self.runs] = time;
        self.runs = (self.runs + 1) % RUNS;
        if self.runs > 0 {
            return;
        }
        let time = self.round.into_iter().fold(time, Duration::min);
        if self.is_trial {
            let has_won = time < self.own;
            self.prefers_one_thread ^= has_won;
            self.rival = time.max(self.own);
            self.rounds_to_trial = if has_won { SHORT_PAUSE } else { LONG_PAUSE };
            self.is_trial = false;
        } else {
            self.own = time;
            self.rounds_to_trial = self.rounds_to_trial.saturating_sub(1);
            let is_due = time > self.rival || self.rounds_to_trial == 0;
            self.is_trial = is_due && (self.prefers_one_thread || work <= LONGEST_TRIAL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `runs` use two threads, if a run takes these microseconds on one and on two.
    fn on_threads(contest: &mut Contest, runs: usize, [one, two]: [u64; 2]) -> usize {
        let run = |_: &usize| {
            let uses_threads = contest.uses_threads();
            let (time, work) = if uses_threads { (two, 2 * two) } else { (one, one) };
            contest.record(Duration::from_micros(time), Duration::from_micros(work));
            uses_threads
        };
        (0..runs).filter(run).count()
    }

    #[test]
    fn the_faster_way_takes_nearly_all_runs_and_a_change_is_noticed() {
        let mut contest = Contest::default();
        for _ in 0..2 {
            assert!(on_threads(&mut contest, 3000, [260, 150]) > 2600);
            assert!(on_threads(&mut contest, 3000, [260, 150]) > 2960);
            // Threads that turn slow are given up at once.
            assert!(on_threads(&mut contest, 3 * RUNS, [260, 620]) <= 2 * RUNS);
            assert!(on_threads(&mut contest, 3000, [260, 620]) < 45);
        }
    }

    #[test]
    fn one_slow_run_starts_no_trial() {
        let mut contest = Contest::default();
        on_threads(&mut contest, 2 * RUNS, [260, 150]);
        assert_eq!(on_threads(&mut contest, 1, [260, 1500]), 1);
        assert_eq!(on_threads(&mut contest, 4 * RUNS, [260, 150]), 4 * RUNS);
    }

    #[test]
    fn a_switch_after_one_slow_round_is_soon_undone() {
        let mut contest = Contest::default();
        on_threads(&mut contest, 2 * RUNS, [260, 150]);
        on_threads(&mut contest, RUNS, [260, 1500]);
        assert_eq!(on_threads(&mut contest, 100 * RUNS, [260, 150]), 96 * RUNS);
    }

    #[test]
    fn long_work_gets_threads_at_once_and_is_never_tried_without_them() {
        let mut contest = Contest::default();
        on_threads(&mut contest, 3000, [260, 620]);
        assert!(on_threads(&mut contest, 3000, [20_000, 11_000]) >= 3000 - 4 * RUNS);
        assert_eq!(on_threads(&mut contest, 3000, [20_000, 11_000]), 3000);
    }
}
