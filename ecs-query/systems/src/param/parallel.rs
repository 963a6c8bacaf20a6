//! Running a system's query on rayon's threads.

use ecs_query::{Commands, Term};
use rayon::iter::ParallelIterator;

use super::{Filter, Query};

/// # In parallel
///
/// These need the `rayon` feature. They share one system's work among threads, beside any other systems
/// that are running.
impl<Q: Term, F: Filter> Query<'_, Q, F> {
    /// Sets the number of matches that a thread takes at once.
    #[must_use]
    pub fn chunk_size(self, size: usize) -> Self {
        Query { lazy: self.lazy.narrowed(|open| open.chunk_size(size)), ..self }
    }

    /// Calls `visit` on each match, in no particular order.
    #[inline]
    pub fn par_for_each(&mut self, visit: impl Fn(Q::Item<'_>) + Sync) {
        _ = self.lazy.pass(visit, |open, visit| open.par_for_each(visit));
    }

    /// Folds each chunk, and combines the results in order. The result is the same on any number of
    /// threads.
    #[inline]
    pub fn par_fold<A: Send>(
        &mut self,
        identity: impl Fn() -> A + Sync,
        visit: impl Fn(A, Q::Item<'_>) -> A + Sync,
        combine: impl FnMut(A, A) -> A,
    ) -> A {
        let folded =
            self.lazy.pass(identity, |open, identity| open.par_fold(identity, visit, combine));
        folded.unwrap_or_else(|identity| identity())
    }

    /// Calls `visit` on each match, with a buffer whose commands are appended to `commands` in eid order.
    #[inline]
    pub fn par_record(
        &mut self,
        commands: &mut Commands,
        visit: impl Fn(Q::Item<'_>, &mut Commands) + Sync,
    ) {
        _ = self.lazy.pass(visit, |open, visit| open.par_record(commands, visit));
    }

    /// The matches as a rayon iterator. Rayon's `sum` and `reduce` group items by the threads, which changes
    /// a sum of floats. Use [`par_fold`](Self::par_fold) for those.
    pub fn par_iter(&mut self) -> impl ParallelIterator<Item = Q::Item<'_>> {
        self.lazy.open().par_iter()
    }
}
