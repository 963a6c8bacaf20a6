//! What one run of a schedule collects, and when it reads the clock.

use std::time::{Duration, Instant};

use ecs_query::{Skipped, World};

use crate::error::{Cause, Failure, RunError, attempt};
use crate::function::Runner;
use crate::param::Phase;

/// On WebAssembly, reading the clock may trap.
const HAS_CLOCK: bool = cfg!(not(target_family = "wasm"));
/// Runs are timed so seldom that this much work passes for each reading of the clock. A reading then adds
/// about 0.3%.
const WORK_PER_READING: Duration = Duration::from_micros(10);
/// The most runs from one timing to the next. Steady work is noticed within this many, and work that comes
/// every `n`th run within `n` times as many, since this is a prime.
const LONGEST_PAUSE: u32 = 251;
/// The first runs are all timed, since they find cold caches and make their queries' plans.
const FIRST_RUNS: u8 = 4;

/// When a schedule runs systems on the threads of the current rayon pool. Without the `rayon` feature, it
/// never does. A system that takes `&mut World` always runs on the calling thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Threads {
    /// In the first run, and while recent timings say that threads would save over 60 µs a run on average.
    /// So light runs between heavy ones may get threads too, up to 250 in a row. Systems whose times on
    /// threads add up to at most 4 ms are also tried on one thread now and then, and the faster way is kept.
    #[default]
    WhenFaster,
    /// Whenever two systems need not wait for each other. Choose this if a rare heavy run matters more than
    /// the average.
    Always,
    /// Never. A system's own `par_for_each` still uses the pool.
    Never,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Settings {
    pub(super) threads: Threads,
    pub(super) times_every_run: bool,
}

/// Chooses the runs that are timed.
#[derive(Debug, Default)]
pub(super) struct Sampler {
    untimed_runs_left: u32,
    timed_runs: u8,
}

impl Sampler {
    #[inline]
    pub(super) fn is_due(&mut self, settings: Settings) -> bool {
        self.untimed_runs_left = self.untimed_runs_left.saturating_sub(1);
        HAS_CLOCK && (self.untimed_runs_left == 0 || settings.times_every_run)
    }

    /// Sets the pause that follows a timed run, whose systems took these times.
    pub(super) fn plan_next(&mut self, times: impl Iterator<Item = Duration>) {
        let (count, total) = times.fold((0, Duration::ZERO), |sum, time| (sum.0 + 1, sum.1 + time));
        self.timed_runs = self.timed_runs.saturating_add(1);
        if self.timed_runs >= FIRST_RUNS {
            let runs = (WORK_PER_READING * count).div_duration_f32(total) as u32;
            self.untimed_runs_left = runs.min(LONGEST_PAUSE);
        }
    }
}

/// Measures the time from one call of [`lap`](Self::lap) to the next, if the run is timed.
pub(super) struct Stopwatch(Option<Instant>);

impl Stopwatch {
    #[inline]
    pub(super) fn start(is_timed: bool) -> Stopwatch {
        Stopwatch(is_timed.then(Instant::now))
    }

    #[inline]
    pub(super) fn lap(&mut self, label: &mut Label) {
        if let Some(last) = &mut self.0 {
            let now = Instant::now();
            label.time = now - std::mem::replace(last, now);
        }
    }
}

/// What is known of a system from outside.
#[derive(Debug)]
pub(super) struct Label {
    pub(super) schedule: String,
    pub(super) system: String,
    /// In the last run that was timed.
    pub(super) time: Duration,
}

/// One run of an outermost schedule.
pub(super) struct Run {
    pub(super) settings: Settings,
    pub(super) skipped: Vec<(String, Skipped)>,
    failures: Vec<Failure>,
}

impl Run {
    #[inline]
    pub(super) fn new(settings: Settings) -> Run {
        Run { settings, skipped: Vec::new(), failures: Vec::new() }
    }

    #[cold]
    pub(super) fn fail(&mut self, label: &Label, cause: Cause) {
        let (schedule, system) = (label.schedule.clone(), label.system.clone());
        self.failures.push(Failure { schedule, system, cause });
    }

    /// Tends one system, and notes a panic or skipped commands under its name.
    #[inline]
    pub(super) fn tend<T>(
        &mut self,
        (runner, label): (&mut dyn Runner<T>, &Label),
        phase: &mut Phase<'_>,
        world: &mut World,
    ) {
        let tend = || {
            runner.tend(phase, world);
            Ok(())
        };
        attempt(tend).unwrap_or_else(|cause| self.fail(label, cause));
        if let Phase::Apply(skipped) = phase
            && !skipped.is_empty()
        {
            self.skipped.extend(skipped.drain(..).map(|skipped| (label.system.clone(), skipped)));
        }
    }

    /// Applies the world's resource `Commands`.
    #[inline]
    pub(super) fn apply_resource(&mut self, schedule: &str, world: &mut World) {
        let name = || "the resource Commands".to_owned();
        match attempt(|| Ok(world.apply_commands())) {
            Ok(applied) => {
                applied.skipped().iter().for_each(|&skipped| self.skipped.push((name(), skipped)))
            }
            Err(cause) => {
                self.failures.push(Failure { schedule: schedule.to_owned(), system: name(), cause })
            }
        }
    }

    #[inline]
    pub(super) fn finish(self) -> Result<(), RunError> {
        if self.failures.is_empty() { Ok(()) } else { Err(RunError(self.failures)) }
    }
}

#[cfg(all(test, not(target_family = "wasm")))]
mod tests {
    use super::*;

    #[test]
    fn the_timed_runs_of_an_idle_schedule_meet_each_phase_of_periodic_work() {
        for period in 2..=60 {
            let (mut sampler, mut was_timed) = (Sampler::default(), vec![false; period]);
            (0..FIRST_RUNS).for_each(|_| sampler.plan_next([Duration::ZERO].into_iter()));
            for run in 0..period * LONGEST_PAUSE as usize {
                if sampler.is_due(Settings::default()) {
                    was_timed[run % period] = true;
                    sampler.plan_next([Duration::ZERO].into_iter());
                }
            }
            assert!(!was_timed.contains(&false), "{period}");
        }
    }
}
