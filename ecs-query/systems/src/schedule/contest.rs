//! Finding out by trial whether a stage is faster on threads.
//!
//! The systems' own times cannot tell. Where cores share no cache, each system is slower on threads, so
//! the stage seems to have all the more work to share.

use std::time::Duration;

/// The timed runs of one round.
const RUNS: usize = 4;
/// The rounds from a lost trial, or from long work, to the next trial.
const LONG_PAUSE: u32 = 100;
/// The rounds from a won trial to the next. The loser may only have had a bad round.
const SHORT_PAUSE: u32 = 2;
/// More work than this gets threads without a trial, since one thread could drop a frame.
const LONG_WORK: Duration = Duration::from_millis(4);

type Round = [Duration; RUNS];

/// Keeps to the faster way, and now and then gives the other one a round.
#[derive(Debug, Default)]
pub(super) struct Contest {
    prefers_one_thread: bool,
    is_trial: bool,
    rounds_to_trial: u32,
    /// The last round of each way.
    on_one_thread: Option<Round>,
    on_threads: Round,
    /// How far the current round is.
    runs: usize,
}

impl Contest {
    /// Whether the next run uses threads. `work` is the sum of the systems' times in the last timed run.
    pub(super) fn choose_threads(&mut self, work: Duration) -> bool {
        if work > LONG_WORK {
            *self = Contest { rounds_to_trial: LONG_PAUSE, ..Contest::default() };
        }
        self.uses_threads()
    }

    /// Notes the time of a run that went the chosen way.
    pub(super) fn record(&mut self, time: Duration) {
        let round = match self.uses_threads() {
            true => &mut self.on_threads,
            false => self.on_one_thread.get_or_insert_default(),
        };
        round[self.runs] = time;
        self.runs = (self.runs + 1) % RUNS;
        if self.runs > 0 {
            return;
        }
        let is_beaten = self.is_one_thread_faster() != self.prefers_one_thread;
        if self.is_trial {
            self.prefers_one_thread ^= is_beaten;
            self.rounds_to_trial = if is_beaten { SHORT_PAUSE } else { LONG_PAUSE };
            self.is_trial = false;
        } else {
            self.rounds_to_trial = self.rounds_to_trial.saturating_sub(1);
            self.is_trial = is_beaten || self.rounds_to_trial == 0;
        }
    }

    fn uses_threads(&self) -> bool {
        self.prefers_one_thread == self.is_trial
    }

    /// One thread must have the fastest run, which no cold cache or interruption has slowed. It must also
    /// have the lower sum, or one light run would decide for heavy ones.
    fn is_one_thread_faster(&self) -> bool {
        let sum = |round: &Round| round.iter().sum::<Duration>();
        self.on_one_thread.is_some_and(|one| {
            one.iter().min() < self.on_threads.iter().min() && sum(&one) < sum(&self.on_threads)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The microseconds that a run takes on one thread and on two.
    type Load = [u64; 2];
    const GAINS: Load = [260, 150];
    const LOSES: Load = [260, 620];
    const LONG: Load = [20_000, 11_000];

    #[derive(Default)]
    struct Stage {
        contest: Contest,
        work: Duration,
    }

    impl Stage {
        /// How many of `runs` use threads.
        fn on_threads(&mut self, runs: usize, [one, two]: Load) -> usize {
            let run = |_: &usize| {
                let uses_threads = self.contest.choose_threads(self.work);
                self.contest.record(Duration::from_micros(if uses_threads { two } else { one }));
                self.work = Duration::from_micros(if uses_threads { 2 * two } else { one });
                uses_threads
            };
            (0..runs).filter(run).count()
        }
    }

    #[test]
    fn the_faster_way_takes_nearly_all_runs_and_a_change_is_noticed() {
        let mut stage = Stage::default();
        for _ in 0..2 {
            assert!(stage.on_threads(3000, GAINS) > 2550);
            assert!(stage.on_threads(3000, GAINS) > 2960);
            assert!(stage.on_threads(3 * RUNS, LOSES) <= 2 * RUNS);
            assert!(stage.on_threads(3000, LOSES) < 45);
        }
    }

    #[test]
    fn one_slow_run_starts_no_trial_and_one_slow_round_is_soon_forgotten() {
        // One thread gets its trial, the short pause, and a last trial after threads have won again.
        for (slow_runs, on_one_thread) in [(1, 0), (RUNS, 4 * RUNS)] {
            let mut stage = Stage::default();
            stage.on_threads(2 * RUNS, GAINS);
            stage.on_threads(slow_runs, [260, 1500]);
            assert_eq!(stage.on_threads(300, GAINS), 300 - on_one_thread);
        }
    }

    #[test]
    fn long_work_gets_threads_after_one_run_and_keeps_them() {
        for earlier_runs in 0..40 {
            let mut stage = Stage::default();
            stage.on_threads(earlier_runs, LOSES);
            stage.on_threads(1, LONG);
            assert_eq!(stage.on_threads(1000, LONG), 1000);
        }
    }

    #[test]
    fn light_runs_do_not_decide_for_heavy_ones() {
        for (heavy, least) in [(LONG, 999), ([3000, 1600], 970)] {
            for (phase, light_runs) in (40..44).flat_map(|phase| [(phase, 1), (phase, 3)]) {
                let mut stage = Stage::default();
                stage.on_threads(phase, LOSES);
                let frames = (0..1000).map(|_| {
                    stage.on_threads(light_runs, LOSES);
                    stage.on_threads(1, heavy)
                });
                assert!(frames.sum::<usize>() >= least, "{heavy:?}, {phase}, {light_runs}");
            }
        }
    }
}
