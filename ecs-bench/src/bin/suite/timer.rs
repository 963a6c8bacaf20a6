//! An interleaved median timer. Every way runs the same number of steps, so checksums must agree.

use std::hint::black_box;
use std::time::Instant;

const ROUNDS: usize = 15;
/// The mean length of a sample, in nanoseconds. Short samples let the ways share the same noise.
const SAMPLE_NS: f64 = 3e6;
const SPIN_NS: f64 = 7e8;

trait Run {
    fn steps(&mut self, count: usize);
    fn checksum(&mut self) -> u64;
}

impl<S, F: FnMut(&mut S), G: FnMut(&mut S) -> u64> Run for (S, F, G) {
    fn steps(&mut self, count: usize) {
        for _ in 0..count {
            self.1(black_box(&mut self.0));
        }
    }

    fn checksum(&mut self) -> u64 {
        self.2(&mut self.0)
    }
}

/// One engine's way to do a workload. It builds nothing until it is run.
pub(crate) struct Way {
    /// `engine`, or `engine/way`.
    pub(crate) name: &'static str,
    start: Box<dyn FnOnce() -> Box<dyn Run>>,
}

impl Way {
    /// Only `step` is on the clock.
    pub(crate) fn new<S: 'static>(
        name: &'static str,
        build: impl FnOnce() -> S + 'static,
        step: impl FnMut(&mut S) + 'static,
        checksum: impl FnMut(&mut S) -> u64 + 'static,
    ) -> Way {
        Way { name, start: Box::new(move || Box::new((build(), step, checksum))) }
    }

    /// Runs alone for long enough to be profiled, and gives the nanoseconds of a step.
    pub(crate) fn spin(self) -> f64 {
        let mut run = (self.start)();
        let count = (SPIN_NS / time(&mut *run, 20)).ceil() as usize;
        time(&mut *run, count)
    }
}

/// The checksum of each way, when they are not all the same.
#[derive(Debug, thiserror::Error)]
#[error("checksums differ: {0:x?}")]
pub(crate) struct Mismatch(Vec<(&'static str, u64)>);

/// Ways that have all run the same number of steps.
pub(crate) struct Race(Vec<(&'static str, Box<dyn Run>)>);

impl Race {
    /// Builds the worlds, and checks them after a few steps.
    pub(crate) fn start(ways: Vec<Way>) -> Result<Race, Mismatch> {
        let mut race = Race(ways.into_iter().map(|way| (way.name, (way.start)())).collect());
        race.0.iter_mut().for_each(|(_, run)| run.steps(3));
        race.check()?;
        Ok(race)
    }

    fn check(&mut self) -> Result<(), Mismatch> {
        let sums: Vec<_> = self.0.iter_mut().map(|(name, run)| (*name, run.checksum())).collect();
        if sums.iter().all(|sum| sum.1 == sums[0].1) { Ok(()) } else { Err(Mismatch(sums)) }
    }

    /// The median nanoseconds of a step, for each way.
    pub(crate) fn measure(mut self) -> Result<Vec<(&'static str, f64)>, Mismatch> {
        let ways = self.0.len();
        let mut count = 1;
        for _ in 0..2 {
            let total: f64 = self.0.iter_mut().map(|(_, run)| time(&mut **run, count)).sum();
            count = (SAMPLE_NS * ways as f64 / total).ceil() as usize;
        }
        let mut samples = vec![Vec::new(); ways];
        for round in 0..ROUNDS {
            for turn in 0..ways {
                let at = (turn + round) % ways;
                let run = &mut *self.0[at].1;
                // The last way has had the caches.
                run.steps(1);
                samples[at].push(time(run, count));
            }
        }
        self.check()?;
        samples.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        Ok(self.0.iter().zip(samples).map(|(way, times)| (way.0, times[ROUNDS / 2])).collect())
    }
}

fn time(run: &mut dyn Run, count: usize) -> f64 {
    let start = Instant::now();
    run.steps(count);
    // A clock may be too coarse for one step, and callers divide by the answer.
    start.elapsed().as_nanos().max(1) as f64 / count as f64
}
