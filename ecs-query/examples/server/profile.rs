//! How long each phase takes.

use std::time::{Duration, Instant};

/// The phases in the order in which they first ran, each with all of its times.
#[derive(Default)]
pub(crate) struct Profile(Vec<(String, Vec<Duration>)>);

impl Profile {
    pub(crate) fn time<T>(&mut self, phase: &str, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        self.add(phase, began.elapsed());
        result
    }

    pub(crate) fn add(&mut self, phase: &str, time: Duration) {
        match self.0.iter_mut().find(|known| known.0 == phase) {
            Some((_, times)) => times.push(time),
            None => self.0.push((phase.to_owned(), vec![time])),
        }
    }

    /// The last column spreads a phase over all `ticks`, also those in which it did not run.
    pub(crate) fn print(profiles: &mut [Profile], ticks: u32) {
        println!("{:28}{:>8}{:>10}{:>10}{:>10}", "ms", "times", "median", "worst", "a tick");
        for (phase, times) in profiles.iter_mut().flat_map(|profile| &mut profile.0) {
            times.sort();
            let [median, worst, share] = [
                times[times.len() / 2],
                times[times.len() - 1],
                times.iter().sum::<Duration>() / ticks,
            ]
            .map(|time| time.as_secs_f64() * 1e3);
            println!("{phase:28}{:8}{median:10.2}{worst:10.2}{share:10.2}", times.len());
        }
    }
}
