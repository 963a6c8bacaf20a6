//! Running a query on rayon's threads.

use std::sync::{Mutex, PoisonError};

use rayon::iter::ParallelIterator;

use super::pass::Pass;
use super::share::{CHUNK, probe};
use super::{Query, Term};
use crate::world::Commands;

/// # In parallel
///
/// These methods need the `rayon` feature, and use the current thread pool. The matches are cut
/// into *chunks*, which the pool's threads take in turn. Each method costs one pass to find the
/// cuts, and one that the threads share.
///
/// A single chunk stays on the calling thread. Without a [`chunk_size`](Self::chunk_size):
///
/// - [`par_for_each`](Self::par_for_each) fits the size of its chunks to the work. The others put
///   1,024 matches in a chunk, whatever the number of threads and the world's history.
/// - [`par_fold`](Self::par_fold) and [`par_record`](Self::par_record) run chunks on the calling
///   thread while the rest would take under about 0.1 ms.
/// - On WebAssembly nothing is timed, so every method shares chunks of 1,024.
impl<'w, Q: Term> Query<'w, Q> {
    /// Sets the number of matches in a chunk. The chunks are then shared among threads however
    /// quick they are. Use this to fold a few entities that each need much work. Zero counts as
    /// one. O(1).
    pub fn chunk_size(mut self, size: usize) -> Self {
        self.chunk_size = Some(size.max(1));
        self
    }

    /// Calls `visit` on each match, in no particular order.
    ///
    /// Without a [`chunk_size`](Self::chunk_size), it begins on the calling thread, and times
    /// itself in steps. They grow from one match to about 100, and to 1,024 after as many matches.
    /// It shares the remaining matches, however few, in chunks whose size fits the measured time,
    /// once one of these holds:
    ///
    /// - Any two steps were slow: over 12 µs, and over 0.2 µs for each match. The first match may
    ///   take 0.2 ms, since caches are cold.
    /// - One step took over 50 ms.
    /// - More than 1,024 matches have run, and 0.1 ms has passed.
    ///
    /// Since it may stay on one thread, one call of `visit` must not wait for another. If a short
    /// stretch of heavy matches lies among many light ones, set the size yourself.
    #[inline]
    pub fn par_for_each<'q>(&'q mut self, visit: impl Fn(Q::Item<'q>) + Sync) {
        let size = self.chunk_size;
        // Behind `dyn`, the loop around `visit` is compiled once.
        let run: &(dyn Fn(&mut Pass<'_, 'q, 'w, Q>) + Sync) =
            &|pass| pass.fold((), |(), _, item| visit(item));
        self.with_pass(false, |pass| {
            let mut advance = |count| {
                pass.set_quota(count);
                run(pass);
                pass.is_paused()
            };
            if let Some(size) = size.or_else(|| probe(&mut advance)) {
                pass.cut(size).run(false, |_, chunk| run(chunk));
            }
        });
    }

    /// Folds each chunk from `identity()`, and then combines the results from first to last. The
    /// result does not depend on the number of threads, even for floating-point sums.
    #[inline]
    pub fn par_fold<'q, A: Send>(
        &'q mut self,
        identity: impl Fn() -> A + Sync,
        visit: impl Fn(A, Q::Item<'q>) -> A + Sync,
        combine: impl FnMut(A, A) -> A,
    ) -> A {
        let (size, may_stay) = (self.chunk_size.unwrap_or(CHUNK), self.chunk_size.is_none());
        // Behind `dyn`, the loop around `visit` is compiled once.
        let run: &(dyn Fn(&mut Pass<'_, 'q, 'w, Q>) -> A + Sync) =
            &|pass| pass.fold(identity(), |sum, _, item| visit(sum, item));
        self.with_pass(false, |pass| {
            if pass.has_at_most(size) {
                return run(pass);
            }
            let chunks = pass.cut(size);
            let sums: Vec<_> = (0..chunks.len()).map(|_| Mutex::new(None)).collect();
            chunks.run(may_stay, |number, chunk| {
                let sum = run(chunk);
                *sums[number].lock().unwrap_or_else(PoisonError::into_inner) = Some(sum);
            });
            let sums = sums.into_iter().filter_map(|sum| sum.into_inner().ok().flatten());
            sums.reduce(combine).unwrap_or_else(&identity)
        })
    }

    /// Calls `visit` on each match, with a command buffer. The commands are appended to `commands`
    /// in eid order, as one thread would have recorded them.
    #[inline]
    pub fn par_record<'q>(
        &'q mut self,
        commands: &mut Commands,
        visit: impl Fn(Q::Item<'q>, &mut Commands) + Sync,
    ) {
        let record = |mut chunk, item| {
            visit(item, &mut chunk);
            chunk
        };
        commands.append(&mut self.par_fold(Commands::new, record, |mut all, mut chunk| {
            all.append(&mut chunk);
            all
        }));
    }

    /// The matches as a rayon iterator. Collecting it keeps eid order.
    pub fn par_iter<'q>(&'q mut self) -> impl ParallelIterator<Item = Q::Item<'q>> {
        self.par_chunks(self.chunk_size.unwrap_or(CHUNK))
    }
}
