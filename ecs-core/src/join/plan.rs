//! The batches of a join, kept from one traversal to the next.

use std::iter::Peekable;
use std::ops::Range;
use std::vec;

use smallvec::SmallVec;

use super::advance::Stop;
use super::batch::Batch;
use super::part::{PartBuilder, PlanPart, fit};
use super::search::{PooledSearch, Search};
use super::walk::WalkPosition;
use super::{Join, Matches, Set};
use crate::bits::Bits;
use crate::cpu::dispatch;
use crate::mask::page_of;

/// A part takes no more pages once it has this many matches, or this many pages. Smaller parts are
/// quicker to rebuild, and slower to walk.
const PART_MATCHES: usize = 512;
const PART_PAGES: usize = 16;
/// The values below this index are few enough to stay in the cache, where prefetching only costs time.
const CACHED_BELOW: u32 = 16 * 1024;

/// The batches that a join found, divided into *parts* by index.
///
/// A part of whole pages is *stamped* with the sum of their versions, and is rebuilt only if that
/// sum has risen. Where the lead is thin, reading the versions would cost as much as finding the
/// matches, so those parts are always rebuilt.
///
/// A plan holds the addresses of values, but never dereferences them. Its owner must know whether
/// they are still valid.
#[derive(Debug, Default)]
pub struct JoinPlan {
    parts: Vec<PlanPart>,
    len: usize,
}

/// A plan that is being built, with the parts of the old one.
struct Renewal<'j, 'a> {
    join: &'j Join<'a>,
    /// The size of a value in each column.
    sizes: SmallVec<[usize; 8]>,
    /// The sets that have versions.
    versioned: SmallVec<[Set<'a>; 8]>,
    old: Peekable<vec::IntoIter<PlanPart>>,
    /// An old part whose memory can be reused.
    spare: Option<PlanPart>,
    /// The part that is being filled.
    open: Option<PartBuilder>,
    done: Vec<PlanPart>,
}

impl JoinPlan {
    /// Brings the plan up to date with what `join` matches.
    ///
    /// Parts are reused where the versions of the join's pools and tags allow. If anything else has
    /// changed since the last renewal, call [`expire`](Self::expire) first.
    pub fn renew(&mut self, join: &Join<'_>) {
        let old = std::mem::take(self).parts;
        let sets = join.sets().filter(|set| matches!(set, Set::Pool(_) | Set::Tag(_)));
        let mut renewal = Renewal {
            join,
            sizes: join.reads.iter().map(|read| read.pool.shape().layout().size()).collect(),
            versioned: sets.chain([Set::Bits(join.space.live())]).collect(),
            done: Vec::with_capacity(old.len()),
            old: old.into_iter().peekable(),
            spare: None,
            open: None,
        };
        dispatch(
            &mut renewal,
            &mut *PooledSearch::new(join.range()),
            #[inline(always)]
            |renewal, search| renewal.run(search),
        );
        fit(&mut renewal.done);
        self.len = renewal.done.iter().map(|part| part.len()).sum();
        self.parts = renewal.done;
    }

    /// Makes the next renewal rebuild every part.
    pub fn expire(&mut self) {
        self.parts.iter_mut().for_each(|part| part.stamp = None);
    }

    /// Whether the next renewal may be able to reuse a part.
    pub fn is_reusable(&self) -> bool {
        self.parts.iter().any(|part| part.stamp.is_some())
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.parts.capacity() * size_of::<PlanPart>()
            + self.parts.iter().map(PlanPart::heap_bytes).sum::<usize>()
    }

    /// Calls `visit` with each batch, cut down to `range`.
    fn for_each_batch(&self, range: Range<u32>, mut visit: impl FnMut(&Batch)) {
        let mut walk = WalkPosition::new(range);
        while self.find(&mut walk) {
            visit(&walk.batch);
        }
    }
}

impl Renewal<'_, '_> {
    #[inline(always)]
    fn run(&mut self, search: &mut Search) {
        let (join, mut batch) = (self.join, Batch::EMPTY);
        while let Some(stop) = join.next_stop(search, false) {
            match stop {
                Stop::Points(len) => {
                    self.begin(search.indexes[0], false);
                    let is_found = join.points(search, len, &mut batch);
                    self.keep(is_found.then_some(&batch), search);
                }
                Stop::Page(_) if self.reuse(search) => {}
                Stop::Page(page) => {
                    // Versions are read before bits, so that a write meanwhile is not missed.
                    let stamp = self.stamp(page..page + 1);
                    let part = self.begin(search.range.start, true);
                    part.stamp = part.stamp.map(|sum| sum.wrapping_add(stamp));
                    let is_found = join.open_page(search, page, &mut batch);
                    self.keep(is_found.then_some(&batch), search);
                    while join.next_run(search, &mut batch) {
                        self.keep(Some(&batch), search);
                    }
                }
            }
        }
        self.close();
    }

    /// The sum of the versions of `pages`. No version falls, so the sum stays the same only if each
    /// version does.
    fn stamp(&self, pages: Range<usize>) -> u64 {
        let of_page = |page| self.versioned.iter().map(move |set| set.page_version(page));
        pages.flat_map(of_page).fold(0, u64::wrapping_add)
    }

    /// Reuses the old parts that begin at the search's position and are still valid. Returns
    /// whether there were any.
    fn reuse(&mut self, search: &mut Search) -> bool {
        let from = search.range.start;
        self.drop_old(from);
        while let Some(part) = self.old.next_if(|part| part.range.start == search.range.start) {
            let pages = page_of(part.range.start)..page_of(part.range.end - 1) + 1;
            if part.stamp.is_none_or(|stamp| stamp != self.stamp(pages)) {
                self.spare = Some(part);
                break;
            }
            self.close();
            search.range.start = part.range.end.min(search.range.end);
            self.done.push(part);
        }
        search.range.start > from
    }

    /// Discards the old parts that begin below `index`.
    fn drop_old(&mut self, index: u32) {
        while let Some(part) = self.old.next_if(|part| part.range.start < index) {
            self.spare = Some(part);
        }
    }

    /// The part for the matches from `start` on: the open one if they can extend it, or a new one.
    fn begin(&mut self, start: u32, is_stamped: bool) -> &mut PartBuilder {
        let can_extend = |part: &PartBuilder| match part.stamp {
            None => !is_stamped,
            Some(_) => {
                let pages = page_of(start) - page_of(part.range.start);
                is_stamped
                    && part.range.end == start
                    && part.len() < PART_MATCHES
                    && pages < PART_PAGES
            }
        };
        if !self.open.as_ref().is_some_and(can_extend) {
            self.close();
            self.drop_old(start);
            let unstamped = || self.old.next_if(|part| part.stamp.is_none());
            let part = self.spare.take().or_else(unstamped).unwrap_or_default();
            self.open = Some(PartBuilder::new(part, start, is_stamped.then_some(0)));
        }
        self.open.as_mut().expect("it was begun")
    }

    /// Adds the batch that `search` has just made, and extends the open part to the search's
    /// position.
    #[inline(always)]
    fn keep(&mut self, batch: Option<&Batch>, search: &Search) {
        let part = self.open.as_mut().expect("it was begun");
        part.range.end = search.range.start;
        if let Some(batch) = batch {
            part.push(batch, search, &self.sizes);
        }
    }

    fn close(&mut self) {
        if let Some(part) = self.open.take() {
            self.done.push(part.finish());
        }
    }
}

impl Matches for JoinPlan {
    fn find(&self, walk: &mut WalkPosition) -> bool {
        let range = walk.range.clone();
        let first = || match range.start {
            0 => (0, 0),
            start => (self.parts.partition_point(|part| part.range.end <= start), 0),
        };
        let (at, next) = walk.next.get_or_insert_with(first);
        while let Some(part) = self.parts.get(*at).filter(|part| part.range.start < range.end) {
            let Some(batch) = part.batches().get(*next) else {
                (*at, *next) = (*at + 1, 0);
                continue;
            };
            *next += 1;
            if range.end > CACHED_BELOW {
                if *next == 1
                    && let Some(later) = self.parts.get(*at + 1)
                {
                    later.prefetch();
                }
                part.prefetch_run(*next);
            }
            let mut positions = batch.positions();
            if part.range.start < range.start || part.range.end > range.end {
                positions = batch.position_of(range.start)..batch.position_of(range.end);
            }
            if !positions.is_empty() {
                walk.batch = Batch { positions, ..*batch };
                return true;
            }
        }
        false
    }

    fn for_each_word(&self, range: Range<u32>, visit: &mut dyn FnMut(usize, u64)) {
        self.for_each_batch(range, |batch| batch.for_each_word(&mut *visit));
    }

    fn chunks(&self, range: Range<u32>, size: usize) -> Vec<Range<u32>> {
        let (mut chunks, mut start, mut wanted) = (Vec::new(), range.start, size);
        self.for_each_batch(range.clone(), |batch| {
            let mut rest = batch.positions();
            while rest.len() >= wanted {
                rest.start += wanted;
                let end = batch.index(rest.start - 1) + 1;
                chunks.push(start..end);
                (start, wanted) = (end, size);
            }
            wanted -= rest.len();
        });
        chunks.extend((wanted < size).then_some(start..range.end));
        chunks
    }

    #[inline]
    fn count(&self) -> usize {
        self.len
    }

    fn first_two(&self) -> [Option<u32>; 2] {
        let batches = self.parts.iter().flat_map(|part| part.batches());
        let mut indexes = batches.flat_map(|batch| batch.positions().map(|at| batch.index(at)));
        [indexes.next(), indexes.next()]
    }

    fn has_at_most(&self, limit: usize) -> bool {
        self.len <= limit
    }

    fn pin<'b>(&'b self, _: &'b Bits) -> Option<Join<'b>> {
        None
    }

    fn variant(&self, _: usize) -> Option<Join<'_>> {
        None
    }

    fn may_change(&self) -> bool {
        false
    }
}
