//! Finds the indexes that match, knowing nothing of their types.
//!
//! The smallest required set leads. Where it is thin, its indexes are tested one by one, in
//! batches. Elsewhere the masks of a whole page are combined.

use std::ops::Range;
use std::ptr;

use ecs_core::raw::{Mask, PAGE, RawPool, Space, WORDS, dispatch, ones, page_of, page_start};
use smallvec::SmallVec;

use crate::store::Source;

/// Indexes in a batch. More of them need fewer calls, and cost more to set up.
pub(crate) const BATCH: usize = 128;
/// A page whose runs are this long on average is visited run by run. Shorter runs lose more to
/// mispredicted ends than they gain from vector instructions.
const LONG_RUN: u32 = 24;

/// The conditions of one traversal.
#[derive(Clone, Debug)]
pub(crate) struct Join<'a> {
    space: &'a Space,
    /// The first one leads. The flag is set for pools from which a term takes values.
    required: SmallVec<[(Source<'a>, bool); 6]>,
    excluded: SmallVec<[Source<'a>; 2]>,
    /// A match is in at least one set of each list.
    any: Vec<Vec<Source<'a>>>,
}

/// How far a traversal has come, and what it found last.
#[derive(Debug)]
pub(crate) struct Walk {
    range: Range<u32>,
    pub(super) page: usize,
    pub(super) mask: Mask,
    /// What is still to be made of `mask`.
    rest: Rest,
    pub(super) indexes: [u32; BATCH],
    /// The pool, if any, whose addresses for `indexes` are in `values`.
    known: *const RawPool,
    values: [*mut u8; BATCH],
}

/// A view of the indexes that a walk found last.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub(super) indexes: &'a [u32; BATCH],
    pub(super) known: *const RawPool,
    pub(super) values: &'a [*mut u8; BATCH],
}

#[derive(Clone, Copy, Debug)]
enum Rest {
    Nothing,
    RunsFrom(u32),
    PointsFrom(usize),
}

/// Some matches, in a form that is quick to visit.
#[derive(Clone, Debug)]
pub(super) enum Piece {
    /// Consecutive indexes of one page.
    Run(Range<u32>),
    /// The walk's mask. From [`Join::next_piece`], each pool with a term is spread in that page.
    Masked,
    /// So many of the walk's indexes. From [`Join::next_piece`], they are only candidates: a pool
    /// with a term may lack them.
    Points(usize),
}

impl Walk {
    #[inline(always)]
    pub(crate) fn new(range: Range<u32>) -> Walk {
        let (indexes, values) = ([0; BATCH], [ptr::null_mut(); BATCH]);
        let (mask, rest, known) = (Mask::EMPTY, Rest::Nothing, ptr::null());
        Walk { range, page: 0, mask, rest, indexes, known, values }
    }

    #[inline(always)]
    pub(super) fn batch(&self) -> Batch<'_> {
        Batch { indexes: &self.indexes, known: self.known, values: &self.values }
    }

    /// The first `len` indexes if a tag chose them, or else none. A tag's members change from frame
    /// to frame, so misses hide among hits, where the processor cannot overlap them by itself.
    #[inline(always)]
    pub(super) fn worth_warming(&self, len: usize) -> &[u32] {
        if self.known.is_null() { &self.indexes[..len] } else { &[] }
    }

    /// Keeps those of the first `len` indexes that pass, and returns their number.
    #[inline(always)]
    fn retain(&mut self, len: usize, passes: impl Fn(u32) -> bool) -> usize {
        let mut kept = self.indexes[..len].iter().position(|&index| !passes(index)).unwrap_or(len);
        for at in kept + 1..len.min(BATCH) {
            let index = self.indexes[at];
            (self.indexes[kept % BATCH], self.values[kept % BATCH]) = (index, self.values[at]);
            kept += usize::from(passes(index));
        }
        kept
    }

    #[inline(always)]
    fn next_of_mask(&mut self) -> Option<Piece> {
        let origin = page_start(self.page);
        match std::mem::replace(&mut self.rest, Rest::Nothing) {
            Rest::Nothing => None,
            Rest::RunsFrom(from) => {
                let run = self.mask.next_run(from)?;
                self.rest = Rest::RunsFrom(run.end);
                Some(Piece::Run(origin + run.start..origin + run.end))
            }
            Rest::PointsFrom(from) => {
                let mut len = 0;
                for at in from..WORDS {
                    if len + self.mask.0[at].count_ones() as usize > BATCH {
                        self.rest = Rest::PointsFrom(at);
                        break;
                    }
                    for bit in ones(self.mask.0[at]) {
                        self.indexes[len] = origin + at as u32 * 64 + bit;
                        len += 1;
                    }
                }
                self.known = ptr::null();
                Some(Piece::Points(len))
            }
        }
    }
}

impl<'a> Join<'a> {
    #[inline(always)]
    pub(super) fn new(space: &'a Space) -> Join<'a> {
        Join { space, required: SmallVec::new(), excluded: SmallVec::new(), any: Vec::new() }
    }

    /// The live indexes that are in all of these sets.
    pub(crate) fn of(space: &'a Space, sets: impl IntoIterator<Item = Source<'a>>) -> Join<'a> {
        let mut join = Join::new(space);
        sets.into_iter().for_each(|set| join.require(set, false));
        join.choose_lead();
        join
    }

    #[inline(always)]
    pub(super) fn require(&mut self, set: Source<'a>, has_term: bool) {
        self.required.push((set, has_term && matches!(set, Source::Pool(_))));
    }

    pub(super) fn exclude(&mut self, set: Source<'a>) {
        self.excluded.push(set);
    }

    pub(super) fn require_any(&mut self, sets: Vec<Source<'a>>) {
        self.any.push(sets);
    }

    /// Must follow the last condition.
    pub(super) fn choose_lead(&mut self) {
        if self.required.is_empty() {
            self.require(Source::Tag(self.space.live()), false);
        }
        if self.required.len() > 1 {
            dispatch(
                &mut self.required[..],
                (),
                #[inline(always)]
                |sets, ()| {
                    // Pools first: their weights are free, and bound the counting of tags.
                    let mut best = (u32::MAX, 0);
                    for tags in [false, true] {
                        for (at, &(set, _)) in sets.iter().enumerate() {
                            if matches!(set, Source::Tag(_)) == tags {
                                best = best.min((set.weight(best.0), at));
                            }
                        }
                    }
                    sets.swap(0, best.1);
                },
            );
        }
    }

    /// Every index that could match.
    #[inline]
    pub(crate) fn range(&self) -> Range<u32> {
        0..self.space.top()
    }

    /// The next matches, with their values still to be found.
    #[inline(never)]
    pub(super) fn next_piece(&self, walk: &mut Walk) -> Option<Piece> {
        dispatch(
            self,
            walk,
            #[inline(always)]
            |join, walk| loop {
                if let Some(piece) = walk.next_of_mask() {
                    return Some(piece);
                }
                match join.advance(walk, false)? {
                    Piece::Masked => {}
                    piece => return Some(piece),
                }
                let is_spread = |&(set, has_term): &(Source<'_>, bool)| {
                    !has_term || matches!(set, Source::Pool(p) if p.spread(walk.page).is_some())
                };
                walk.rest = match walk.mask.count() >= LONG_RUN * walk.mask.count_runs() {
                    true => Rest::RunsFrom(0),
                    false if join.required.iter().all(is_spread) => return Some(Piece::Masked),
                    false => Rest::PointsFrom(0),
                };
            },
        )
    }

    /// The next matches, exactly.
    #[inline(never)]
    pub(super) fn next_exact(&self, walk: &mut Walk) -> Option<Piece> {
        dispatch(
            self,
            walk,
            #[inline(always)]
            |join, walk| join.advance(walk, true),
        )
    }

    #[inline(always)]
    fn advance(&self, walk: &mut Walk, exact: bool) -> Option<Piece> {
        while !walk.range.is_empty() {
            let (len, known) = match self.required[0].0 {
                Source::Tag(bits) => (bits.gather(&mut walk.range, &mut walk.indexes), ptr::null()),
                Source::Pool(pool) => (
                    pool.gather(&mut walk.range, &mut walk.indexes, &mut walk.values),
                    &raw const *pool,
                ),
            };
            walk.known = known;
            if len > 0 {
                match self.sift(walk, len, exact) {
                    0 => continue,
                    len => return Some(Piece::Points(len)),
                }
            }
            let page = page_of(walk.range.start);
            let Some(next) = self.next_page(page).filter(|_| !walk.range.is_empty()) else { break };
            if next > page {
                walk.range.start = page_start(next);
                continue;
            }
            let window = walk.range.start..walk.range.end.min(page_start(page + 1));
            walk.range.start = window.end;
            if self.matches_whole(page) {
                return Some(Piece::Run(window));
            }
            walk.page = page;
            self.combine(page, window, &mut walk.mask);
            if !walk.mask.is_empty() {
                return Some(Piece::Masked);
            }
        }
        walk.range = 0..0;
        None
    }

    /// Drops those of the lead's indexes that fail a condition.
    #[inline(always)]
    fn sift(&self, walk: &mut Walk, mut len: usize, exact: bool) -> usize {
        if !self.space.is_clean() {
            len = walk.retain(len, |index| self.space.live().contains(index));
        }
        for &(set, has_term) in &self.required[1..] {
            if exact || !has_term {
                len = walk.retain(len, |index| set.contains(index));
            }
        }
        for set in &self.excluded {
            len = walk.retain(len, |index| !set.contains(index));
        }
        for sets in &self.any {
            len = walk.retain(len, |index| sets.iter().any(|set| set.contains(index)));
        }
        len
    }

    /// A page, from `from` on, before which nothing matches.
    #[inline(always)]
    fn next_page(&self, from: usize) -> Option<usize> {
        let mut page = from;
        for (set, _) in &self.required {
            page = set.next_page(page)?;
        }
        for sets in &self.any {
            page = sets.iter().filter_map(|set| set.next_page(page)).min()?;
        }
        Some(page)
    }

    #[inline(always)]
    fn matches_whole(&self, page: usize) -> bool {
        self.required.iter().all(|(set, _)| set.is_full(page))
            && self.space.is_page_clean(page)
            && self.excluded.is_empty()
            && self.any.is_empty()
    }

    #[inline(always)]
    fn combine(&self, page: usize, window: Range<u32>, mask: &mut Mask) {
        *mask = self.space.live().mask(page);
        if window.len() < PAGE as usize {
            mask.intersect(&Mask::of(window.start % PAGE..window.end - page_start(page)));
        }
        for (set, _) in &self.required {
            if !set.is_full(page) {
                mask.intersect(&set.mask(page));
            }
        }
        for set in &self.excluded {
            mask.subtract(&set.mask(page));
        }
        for sets in &self.any {
            let mut either = Mask::EMPTY;
            sets.iter().for_each(|set| either.unite(&set.mask(page)));
            mask.intersect(&either);
        }
    }

    /// Whether there are surely no more than `limit` matches. It costs `limit` steps at most.
    #[cfg(feature = "rayon")]
    pub(super) fn has_at_most(&self, limit: usize) -> bool {
        match self.required[0].0 {
            Source::Pool(pool) => pool.len() as usize <= limit,
            Source::Tag(bits) => dispatch(
                bits,
                limit,
                #[inline(always)]
                |bits, limit| {
                    let mut counts = bits.words().map(|(_, word)| word.count_ones() as usize);
                    counts.try_fold(limit, usize::checked_sub).is_some()
                },
            ),
        }
    }
}
