//! The changes that some reader has not read yet, kept in bounded memory.
//!
//! A history is a list of *segments*, with a bookmark between each two. A segment is dropped once
//! every reader has passed it, and two segments are merged if no reader is between them.

use std::borrow::Cow;
use std::sync::Arc;

use ecs_eid::Eid;

use super::runs::EffectRuns;

/// A history may hold this many runs, of 16 bytes each, plus [`RUNS_PER_HOLDER`] for each entity
/// that has the type.
const SPARE_RUNS: usize = 1 << 16;
/// One reader needs at most two runs for each entity that has the type. A higher limit would let
/// more readers lag while all entities are replaced, but would keep more memory for readers that
/// never read again.
const RUNS_PER_HOLDER: usize = 4;

/// A position in one history. The reference count tells the history whether any reader is still at
/// that position.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bookmark(Arc<()>);

impl Bookmark {
    fn is(&self, other: &Bookmark) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn has_reader(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// What happened between one bookmark and the next.
#[derive(Debug)]
struct Segment {
    start: Bookmark,
    runs: EffectRuns,
    /// How many entities had the type at the segment's start or at its end, whichever is more.
    holders: usize,
}

#[derive(Debug)]
pub(super) struct History {
    segments: Vec<Segment>,
    end: Bookmark,
    /// How many runs were appended since the last [`consolidate`](Self::consolidate).
    new_runs: usize,
    is_tag: bool,
}

impl History {
    pub(super) fn new(is_tag: bool) -> History {
        History { segments: Vec::new(), end: Bookmark::default(), new_runs: 0, is_tag }
    }

    pub(super) fn end(&self) -> Bookmark {
        self.end.clone()
    }

    pub(super) fn ends_at(&self, bookmark: &Bookmark) -> bool {
        self.end.is(bookmark)
    }

    pub(super) fn append(&mut self, mut runs: EffectRuns, holders: usize) {
        runs.shrink_to_fit();
        self.new_runs += runs.len();
        self.segments.push(Segment { start: std::mem::take(&mut self.end), runs, holders });
        self.forget_read();
        // Consolidating takes a step for each reader that lags, so wait until enough new runs pay
        // for it.
        if 2 * self.new_runs >= self.segments.len() {
            self.consolidate();
        }
    }

    fn consolidate(&mut self) {
        self.new_runs = 0;
        // Merge a short segment only once it has grown. Otherwise each merge would cost as much as
        // the long segment before it.
        self.merge(|first, later| first <= 2 * later);
        let most_holders = self.segments.iter().map(|segment| segment.holders).max();
        let limit = SPARE_RUNS + RUNS_PER_HOLDER * most_holders.unwrap_or(0);
        if self.runs() > limit {
            // Well below the limit, so that this is seldom needed.
            self.cut_down_to(limit / 4 * 3);
        }
    }

    fn runs(&self) -> usize {
        self.segments.iter().map(|segment| segment.runs.len()).sum()
    }

    /// Drops the segments that every reader has passed, and returns whether any reader is left.
    pub(super) fn forget_read(&mut self) -> bool {
        let read = self.segments.iter().take_while(|segment| !segment.start.has_reader()).count();
        self.segments.drain(..read);
        !self.segments.is_empty() || self.end.has_reader()
    }

    /// Merges neighbouring segments with no reader between them, so that values which came and went
    /// cancel out. `is_worth_it` gets the number of runs in each of the two.
    fn merge(&mut self, is_worth_it: fn(usize, usize) -> bool) {
        let mut merged: Vec<Segment> = Vec::with_capacity(self.segments.len());
        for mut later in self.segments.drain(..) {
            while !later.start.has_reader()
                && let Some(first) =
                    merged.pop_if(|first| is_worth_it(first.runs.len(), later.runs.len()))
            {
                let mut runs = first.runs.then(&later.runs, self.is_tag);
                runs.shrink_to_fit();
                later = Segment { runs, holders: first.holders.max(later.holders), ..first };
            }
            merged.push(later);
        }
        self.segments = merged;
    }

    /// Shrinks the history to `limit` runs. It first keeps only the latest change of each value. If
    /// that is not enough, the readers that are furthest behind lose their history.
    #[cold]
    fn cut_down_to(&mut self, limit: usize) {
        self.merge(|_, _| true);
        let mut later = EffectRuns::default();
        for segment in self.segments.iter_mut().rev() {
            segment.runs = segment.runs.without_changes_in(&later);
            segment.runs.shrink_to_fit();
            later = later.union(&segment.runs);
        }
        let (mut runs, mut lost) = (self.runs(), 0);
        while runs > limit {
            runs -= self.segments[lost].runs.len();
            lost += 1;
        }
        self.segments.drain(..lost);
        self.forget_read();
    }

    /// The net changes since `bookmark`, for all entities or only for `among`, which must ascend.
    /// Returns `None` if the bookmark's segment was dropped, or the bookmark is from another
    /// history.
    pub(super) fn since(
        &self,
        bookmark: &Bookmark,
        among: Option<&[Eid]>,
    ) -> Option<Cow<'_, EffectRuns>> {
        if self.ends_at(bookmark) {
            return Some(Cow::default());
        }
        let first = self.segments.iter().rposition(|segment| segment.start.is(bookmark))?;
        Some(self.net(&self.segments[first..], among))
    }

    /// Combines segments by halves, so that each run is copied only O(log segments) times.
    fn net<'a>(&self, segments: &'a [Segment], among: Option<&[Eid]>) -> Cow<'a, EffectRuns> {
        match (segments, among) {
            ([only], None) => Cow::Borrowed(&only.runs),
            ([only], Some(eids)) => Cow::Owned(only.runs.among(eids)),
            _ => {
                let (early, late) = segments.split_at(segments.len() / 2);
                Cow::Owned(self.net(early, among).then(&self.net(late, among), self.is_tag))
            }
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.segments.capacity() * size_of::<Segment>()
            + self.segments.iter().map(|segment| segment.runs.heap_bytes()).sum::<usize>()
    }
}
