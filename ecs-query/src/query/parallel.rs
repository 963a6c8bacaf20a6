//! Running a query on rayon's threads.

use std::time::{Duration, Instant};
use std::vec;

use rayon::iter::{IntoParallelIterator, ParallelExtend, ParallelIterator};

use super::pass::Chunk;
use super::{Query, Term};
use crate::Commands;

/// Matches in a chunk. Smaller chunks share work more evenly, and cost more to start.
const CHUNK: usize = 1024;
/// Less work than this is done before other threads have woken up.
const WORTH_THREADS: Duration = Duration::from_micros(100);
/// On WebAssembly, reading the clock may trap, with or without threads.
const HAS_CLOCK: bool = cfg!(not(target_family = "wasm"));

/// Runs chunks on this thread while the rest look too quick to be worth sharing.
fn run_while_quick<C, A>(chunks: &mut vec::IntoIter<C>, run: impl Fn(C) -> A, out: &mut Vec<A>) {
    let can_share = chunks.len() > 1 && rayon::current_num_threads() > 1;
    if can_share && !HAS_CLOCK {
        return;
    }
    let began = can_share.then(Instant::now);
    while let Some(chunk) = chunks.next() {
        out.push(run(chunk));
        let (done, left) = (out.len() as u32, chunks.len() as u32);
        if began.is_some_and(|began| began.elapsed() * left > WORTH_THREADS * done) {
            return;
        }
    }
}

/// # In parallel
///
/// These need the `rayon` feature, and use the current thread pool. The matches are cut into
/// *chunks* of 1,024, whatever the number of threads and the world's history. Each costs a pass to
/// find the cuts, and a pass that is shared out.
///
/// A single chunk stays on the calling thread. So does work that takes under about 0.1 ms, except
/// with [`par_iter`](Self::par_iter) or on WebAssembly.
impl<'w, Q: Term> Query<'w, Q> {
    /// Sets the number of matches in a chunk, and shares chunks out however quick they are. Use it
    /// for a few entities with much work each. Zero counts as one. O(1).
    pub fn chunk_size(mut self, size: usize) -> Self {
        self.chunk_size = Some(size.max(1));
        self
    }

    /// Calls `visit` on each match, in no particular order.
    #[inline]
    pub fn par_for_each<'q>(&'q mut self, visit: impl Fn(Q::Item<'q>) + Sync) {
        self.par_fold(|| (), |(), item| visit(item), |(), ()| ());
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
        // One closure for both ways, so that the loop around `visit` is compiled once.
        let step = |sum, _, item| visit(sum, item);
        let run = |chunk: Chunk<'_, 'q, 'w, Q>| chunk.fold(identity(), step);
        self.with_pass(|pass| {
            if pass.has_at_most(size) {
                return pass.fold(false, identity(), step);
            }
            pass.with_chunks(size, |chunks| {
                let (mut sums, mut chunks) = (Vec::with_capacity(chunks.len()), chunks.into_iter());
                if may_stay {
                    run_while_quick(&mut chunks, run, &mut sums);
                }
                sums.par_extend(chunks.collect::<Vec<_>>().into_par_iter().map(run));
                sums.into_iter().reduce(combine).unwrap_or_else(&identity)
            })
        })
    }

    /// Calls `visit` on each match, with a buffer to record in. The records are added to
    /// `commands` in creation order, as one thread would have made them.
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

    /// The matches as a rayon iterator. Collecting it keeps creation order.
    pub fn par_iter<'q>(&'q mut self) -> impl ParallelIterator<Item = Q::Item<'q>> {
        self.par_chunks(self.chunk_size.unwrap_or(CHUNK))
    }
}
