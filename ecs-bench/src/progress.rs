//! Shows on stderr what is running and how much time is left.
//!
//! A terminal gets a bar, and a log gets a line for each workload and size. The bar is redrawn only
//! between samples, because a thread that redrew it would disturb the timings.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::timer::stopwatch;

/// A way's cost is estimated as its number of entities plus this, since small worlds repeat their
/// passes to fill a sample.
const BASE_COST: usize = 200_000;
const BAR_STEPS: u64 = 1000;

pub(crate) struct Progress {
    bar: ProgressBar,
    elapsed: Box<dyn Fn() -> Duration>,
    /// The estimated cost of each workload at each of its sizes, in the order in which they run.
    costs: Vec<f64>,
    started: usize,
    label: String,
}

impl Progress {
    /// Takes the size and the number of ways of everything that will run.
    pub(crate) fn new(runs: impl Iterator<Item = (usize, usize)>) -> Progress {
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("a valid template");
        let target = ProgressDrawTarget::stderr_with_hz(4);
        let bar = ProgressBar::with_draw_target(Some(BAR_STEPS), target);
        Progress {
            bar: bar.with_style(style).with_finish(ProgressFinish::AndClear),
            elapsed: Box::new(stopwatch()),
            costs: runs.map(|(size, ways)| (size + BASE_COST) as f64 * ways as f64).collect(),
            started: 0,
            label: String::new(),
        }
    }

    /// Moves on to the next workload or size.
    pub(crate) fn start(&mut self, label: String) {
        (self.started, self.label) = (self.started + 1, label);
        self.set(0.0);
        if self.bar.is_hidden() {
            eprintln!("{}", self.bar.message());
        }
        self.bar.force_draw();
    }

    /// Records what fraction of the current workload is done.
    pub(crate) fn set(&self, fraction: f64) {
        let done = self.done(fraction);
        self.bar.set_position((done * BAR_STEPS as f64) as u64);
        self.bar.set_message(self.message(done, (self.elapsed)()));
    }

    /// Hides the bar while `print` writes to stdout, which may be the same terminal.
    pub(crate) fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    /// The fraction of the whole cost that is done, given that of the current workload.
    fn done(&self, fraction: f64) -> f64 {
        let (finished, rest) = self.costs.split_at(self.started - 1);
        (finished.iter().sum::<f64>() + fraction * rest[0]) / self.costs.iter().sum::<f64>()
    }

    fn message(&self, done: f64, elapsed: Duration) -> String {
        let left = match (elapsed.as_secs_f64() * (1.0 - done) / done).ceil() as u64 {
            _ if done == 0.0 => String::new(),
            seconds @ ..60 => format!(", about {seconds} s left"),
            seconds => format!(", about {} min {} s left", seconds / 60, seconds % 60),
        };
        format!("[{}/{}] {}{left}", self.started, self.costs.len(), self.label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_grows_with_the_sizes_and_ways_still_to_run() {
        let mut progress = Progress::new([(0, 1), (0, 3), (BASE_COST, 2)].into_iter());
        let mut message = |started, fraction, seconds| {
            (progress.started, progress.label) = (started, "w".into());
            progress.message(progress.done(fraction), Duration::from_secs(seconds))
        };
        assert_eq!(message(1, 0.0, 1), "[1/3] w");
        assert_eq!(message(2, 0.0, 10), "[2/3] w, about 1 min 10 s left");
        assert_eq!(message(3, 0.0, 40), "[3/3] w, about 40 s left");
        assert_eq!(message(3, 0.5, 60), "[3/3] w, about 20 s left");
        assert_eq!(message(3, 1.0, 80), "[3/3] w, about 0 s left");
    }
}
