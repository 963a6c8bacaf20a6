//! The only module that reads the clock.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// A read-only pass that takes longer than this does not depend on what the caches held before.
const LONG_PASS_NS: f64 = 50e6;
/// A shorter pass is repeated for this long.
const READ_ONLY_NS: f64 = 20e6;

/// Starts a stopwatch. The result tells how much time has passed.
#[inline]
pub(crate) fn stopwatch() -> impl Fn() -> Duration {
    let start = Instant::now();
    move || start.elapsed()
}

/// Runs `work`, and returns its nanoseconds and its result.
///
/// Every timed section runs inside this function. It is never inlined, so that a profiler can be
/// limited to those sections, as by callgrind's `--toggle-collect=ecs_bench::timer::time`.
#[inline(never)]
pub fn time<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let elapsed = stopwatch();
    let result = black_box(work());
    // A clock may be too coarse for the work, and callers divide by the time.
    (elapsed().as_nanos().max(1) as f64, result)
}

/// The mean nanoseconds of `pass` with warm caches, and the checksum that it returns.
///
/// The pass runs once and then `steps` times. Without `steps`, its length decides the count. If the
/// passes disagree, the checksum is made wrong.
pub fn time_read_only(steps: Option<usize>, mut pass: impl FnMut() -> u64) -> (f64, u64) {
    let (ns, checksum) = time(&mut pass);
    let count = match steps {
        Some(count) => count,
        None if ns > LONG_PASS_NS => return (ns, checksum),
        None => steps_to_fill(READ_ONLY_NS, time(&mut pass).0),
    };
    let (ns, steady) = time(|| (0..count).all(|_| pass() == checksum));
    (ns / count as f64, if steady { checksum } else { !checksum })
}

pub(crate) fn steps_to_fill(total_ns: f64, step_ns: f64) -> usize {
    (total_ns / step_ns).ceil() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_only_pass_runs_once_and_then_the_given_steps() {
        let mut passes = 0;
        let (_, checksum) = time_read_only(Some(4), || {
            passes += 1;
            7
        });
        assert_eq!((passes, checksum), (5, 7));
    }

    #[test]
    fn a_read_only_pass_that_changes_its_answer_gets_a_wrong_checksum() {
        let mut answers = 7..;
        assert_eq!(time_read_only(Some(1), || answers.next().unwrap()).1, !7);
    }
}
