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
    let (began, mut elapsed) = (Instant::now(), Duration::ZERO);
    let (mut step, mut done, mut slow_steps) = (1, 0, 0);
    while advance(step) {
        let took = began.elapsed() - elapsed;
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
