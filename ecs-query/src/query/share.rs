//! Deciding when work is worth other threads, and sharing it among them.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Matches in a chunk. Smaller chunks share work more evenly, and cost more to start.
pub(super) const CHUNK: usize = 1024;
/// Work that takes less than this is finished before other threads have woken up.
const WORTH_THREADS: Duration = Duration::from_micros(100);
/// Items that take this long are worth sharing even if there is less than a chunk of them.
const HEAVY: Duration = Duration::from_nanos(200);
/// A step that takes longer than this was busy, and not just waiting for a core.
const LONGEST_INTERRUPTION: Duration = Duration::from_millis(50);
/// The most items between two readings of the clock, within the first chunk. Fewer would notice a
/// heavy stretch sooner, but would slow a light pass.
const LONGEST_STEP: usize = 96;
/// About how long a chunk of heavy items should take.
const CHUNK_TIME: Duration = Duration::from_micros(25);
/// The most chunks that a thread takes at once. Neighbouring chunks prefetch each other's memory,
/// but a heavy stretch in one thread's hands cannot be shared.
const MOST_AT_ONCE: usize = 8;
/// On WebAssembly, reading the clock may trap, with or without threads.
const HAS_CLOCK: bool = cfg!(not(target_family = "wasm"));

/// Measures the cost of items by running a few at a time on this thread. `advance` runs the given
/// number of items, and returns whether there may be more.
///
/// Returns the chunk size in which to share the remaining items, or `None` if none remain.
pub(super) fn probe(advance: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
    if rayon::current_num_threads() == 1 {
        advance(usize::MAX);
        return None;
    }
    if !HAS_CLOCK {
        return Some(CHUNK);
    }
    let began = Instant::now();
    advance_while_light(advance, || began.elapsed())
}

/// The decision of [`probe`]. `clock` gives the time since the first item began.
fn advance_while_light(
    advance: &mut dyn FnMut(usize) -> bool,
    clock: impl Fn() -> Duration,
) -> Option<usize> {
    let mut elapsed = Duration::ZERO;
    let (mut step, mut done, mut slow_steps) = (1, 0, 0);
    while advance(step) {
        let took = clock() - elapsed;
        (elapsed, done) = (elapsed + took, done + step);
        let fitting = CHUNK_TIME.as_nanos() * step as u128 / took.as_nanos().max(1);
        let fitting = fitting.clamp(1, CHUNK as u128) as usize;
        // The first item pays for cold caches, and any one step may have been interrupted.
        let usual = if done == 1 { 2 * WORTH_THREADS } else { CHUNK_TIME / 2 };
        slow_steps += u32::from(took > usual.max(HEAVY * step as u32));
        let is_heavy = slow_steps > 1 || took > LONGEST_INTERRUPTION;
        if is_heavy || done > CHUNK && elapsed > WORTH_THREADS {
            return Some(fitting);
        }
        step = (step * 4).min(fitting).min(if done < CHUNK { LONGEST_STEP } else { CHUNK });
    }
    None
}

/// Ranges of indexes, each of which must be run once.
pub(super) struct Queue {
    ranges: Vec<Range<u32>>,
    taken: AtomicUsize,
}

/// Runs one range. It gets the range's number in the queue, and the range.
type Work<'a> = dyn Fn(usize, Range<u32>) + Sync + 'a;

impl Queue {
    pub(super) fn new(ranges: Vec<Range<u32>>) -> Queue {
        Queue { ranges, taken: AtomicUsize::new(0) }
    }

    pub(super) fn len(&self) -> usize {
        self.ranges.len()
    }

    fn left(&self) -> usize {
        self.len().saturating_sub(self.taken.load(Relaxed))
    }

    /// Runs the next `count` ranges, and returns whether there was any.
    fn take(&self, count: usize, work: &Work<'_>) -> bool {
        let first = self.taken.fetch_add(count, Relaxed);
        (first..self.len().min(first + count)).for_each(|at| work(at, self.ranges[at].clone()));
        first < self.len()
    }

    /// Runs all ranges. If `may_stay`, it starts on this thread, and stays while they are quick.
    ///
    /// Once the work is shared, a caller outside the pool only waits. If it went on working, the
    /// system would often wake the pool's thread on the same core.
    pub(super) fn run(self, may_stay: bool, work: &Work<'_>) {
        if may_stay && HAS_CLOCK {
            self.run_while_quick(work);
        }
        let threads = rayon::current_num_threads().min(self.left());
        let next_count = || (self.left() / (8 * threads).max(1)).clamp(1, MOST_AT_ONCE);
        let drain = || while self.take(next_count(), work) {};
        if threads <= 1 {
            return drain();
        }
        rayon::scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| drain()));
            drain();
        });
    }

    /// Runs ranges on this thread while the rest look too quick to be worth sharing.
    fn run_while_quick(&self, work: &Work<'_>) {
        let (began, mut done) = (Instant::now(), 0);
        while self.take(1, work) {
            done += 1;
            if began.elapsed() * self.left() as u32 > WORTH_THREADS * done {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Probes `count` items on a simulated clock, where item `n` takes `nanos(n)`. If the rest are
    /// shared, returns how many ran on this thread, and the chunk size.
    fn shared_after(count: usize, nanos: impl Fn(usize) -> u64) -> Option<(usize, usize)> {
        let (now, mut done) = (Cell::new(0), 0);
        let mut advance = |step: usize| {
            let end = count.min(done + step);
            now.set(now.get() + (done..end).map(&nanos).sum::<u64>());
            done = end;
            done < count
        };
        let size = advance_while_light(&mut advance, || Duration::from_nanos(now.get()));
        assert_eq!(size.is_none(), done == count);
        size.map(|size| (done, size))
    }

    #[test]
    fn a_chunk_of_light_items_stays_on_the_calling_thread() {
        for nanos in [0, 1, 50, 200] {
            assert_eq!(shared_after(CHUNK, |_| nanos), None, "{nanos} ns");
        }
    }

    #[test]
    fn a_cold_start_and_one_interruption_do_not_make_items_heavy() {
        for interrupted in 1..CHUNK {
            let nanos = |n| match n {
                0 => 150_000,
                _ if n == interrupted => 10_000_000,
                _ => 20,
            };
            assert_eq!(shared_after(CHUNK, nanos), None, "item {interrupted}");
        }
    }

    #[test]
    fn many_light_items_are_shared_once_they_have_taken_100_microseconds() {
        assert_eq!(shared_after(50_000, |_| 2), None);
        let (done, size) = shared_after(1_000_000, |_| 2).unwrap();
        assert!((50_001..=50_000 + CHUNK).contains(&done), "{done}");
        assert_eq!(size, CHUNK);
    }

    #[test]
    fn heavy_items_are_shared_after_two_slow_steps_in_chunks_that_fit_their_time() {
        assert_eq!(shared_after(4, |_| 1_000_000), Some((2, 1)));
        assert_eq!(shared_after(CHUNK, |_| 5_000), Some((1 + 4 + 5, 5)));
        assert_eq!(shared_after(CHUNK, |_| 250), Some((1 + 4 + 16 + 64 + 96, 100)));
    }

    #[test]
    fn one_step_that_is_too_long_for_an_interruption_is_enough() {
        assert_eq!(shared_after(3, |_| 60_000_000), Some((1, 1)));
    }
}
