//! Which indexes are in use.
//!
//! An index below `top` is in one of four states:
//!
//! - *live*: it has an entity.
//! - *parked*: its entity is away, and keeps its place in the order.
//! - *dead*: its entity is gone, but pools and tags may still hold something for it.
//! - *vacant*: a rearrange has passed, and nothing holds anything for it. Vacant runs are *gaps*.

mod schedule;
mod step;

use std::ops::Range;

pub use step::Step;

use crate::Index;
use crate::bits::Bits;
use crate::mask::{PAGE, WORDS, page_of, page_start, spans};
use crate::page_set::PageSet;
use schedule::Schedule;

/// A page with this many dead indexes is worth rearranging. Fewer leave runs that are long anyway.
const DIRTY_AT: u16 = 8;

/// The states of all indexes.
#[derive(Clone, Debug, Default)]
pub struct Space {
    top: u32,
    live: Bits,
    len: u32,
    parked: Bits,
    parked_len: u32,
    /// Ascending, and never touching each other or `top`.
    gaps: Vec<Range<u32>>,
    vacant: u32,
    /// Vacant indexes that have slots in spread pages, roughly: they cost memory.
    slack: u32,
    /// Dead indexes in each page. Pages past the end have none.
    dead: Vec<u16>,
    dirty: PageSet,
    schedule: Schedule,
}

impl Space {
    /// One past the last index in use.
    #[inline(always)]
    pub fn top(&self) -> u32 {
        self.top
    }

    /// How many indexes are left above `top`.
    #[inline(always)]
    pub fn room(&self) -> u32 {
        Index::LIMIT - self.top
    }

    /// The live indexes.
    #[inline(always)]
    pub fn live(&self) -> &Bits {
        &self.live
    }

    /// The parked indexes.
    #[inline(always)]
    pub fn parked(&self) -> &Bits {
        &self.parked
    }

    /// How many indexes are live.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "nobody asks")]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// How many indexes are parked.
    pub fn parked_len(&self) -> u32 {
        self.parked_len
    }

    /// How many indexes are live or parked.
    #[inline]
    pub fn kept(&self) -> u32 {
        self.len + self.parked_len
    }

    /// The live and parked bits of one word.
    #[inline(always)]
    pub fn kept_word(&self, at: usize) -> u64 {
        self.live.word(at) | self.parked.word(at)
    }

    /// Whether whatever a pool or tag holds is sure to be at a live index.
    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.len + self.vacant == self.top
    }

    /// Whether whatever a pool or tag holds in `page` is sure to be at a live index.
    #[inline(always)]
    pub fn is_page_clean(&self, page: usize) -> bool {
        self.parked_len == 0 && self.dead.get(page).is_none_or(|&dead| dead == 0)
    }

    /// The gaps, ascending.
    pub fn gaps(&self) -> &[Range<u32>] {
        &self.gaps
    }

    /// Makes the index at `top` live. There must be room.
    #[inline(always)]
    pub fn push(&mut self) -> u32 {
        let index = self.top;
        debug_assert!(self.room() > 0);
        self.live.insert(index);
        self.top += 1;
        self.len += 1;
        index
    }

    /// Makes `count` indexes at `top` live. There must be room.
    #[inline]
    pub fn extend(&mut self, count: u32) {
        debug_assert!(self.room() >= count);
        self.live.insert_range(self.top..self.top + count);
        self.top += count;
        self.len += count;
    }

    /// Makes a live index dead.
    #[inline(always)]
    pub fn kill(&mut self, index: u32) {
        let was_live = self.live.remove(index);
        debug_assert!(was_live);
        self.len -= 1;
        self.bury(page_of(index), 1);
    }

    /// Makes the live ones among `bits` of one word dead, and returns those.
    #[inline]
    pub fn kill_word(&mut self, at: usize, bits: u64) -> u64 {
        let killed = self.live.remove_word(at, bits) & bits;
        self.len -= killed.count_ones();
        self.bury(at / WORDS, killed.count_ones() as u16);
        killed
    }

    /// Parks the live ones among `bits` of one word.
    pub fn park_word(&mut self, at: usize, bits: u64) {
        let moved = self.live.remove_word(at, bits) & bits;
        self.parked.insert_word(at, moved);
        self.len -= moved.count_ones();
        self.parked_len += moved.count_ones();
    }

    /// Makes the parked ones among `bits` of one word live again.
    pub fn unpark_word(&mut self, at: usize, bits: u64) {
        let moved = self.parked.remove_word(at, bits) & bits;
        self.live.insert_word(at, moved);
        self.len += moved.count_ones();
        self.parked_len -= moved.count_ones();
    }

    #[inline(always)]
    fn bury(&mut self, page: usize, count: u16) {
        if page >= self.dead.len() {
            self.dead.resize(page + 1, 0);
        }
        let before = self.dead[page];
        self.dead[page] = before + count;
        self.schedule.earn(count);
        if before < DIRTY_AT && before + count >= DIRTY_AT {
            self.dirty.set(page, true);
        }
    }

    /// The gaps that overlap or touch `range`, as positions in `gaps`.
    fn gaps_near(&self, range: &Range<u32>) -> Range<usize> {
        let first = self.gaps.partition_point(|gap| gap.end < range.start);
        first..first + self.gaps[first..].partition_point(|gap| gap.start <= range.end)
    }

    /// The runs of indexes in `range` that are not vacant, ascending.
    pub fn used(&self, range: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let end = range.end.min(self.top);
        let mut start = range.start;
        let stops = self.gaps[self.gaps_near(&range)].iter().cloned().chain(Some(end..end));
        stops.filter_map(move |gap| {
            let run = start..gap.start.min(end);
            start = start.max(gap.end);
            (!run.is_empty()).then_some(run)
        })
    }

    /// Packs `from`, whose first and last indexes are not vacant, down onto the used indexes below.
    fn pack(&mut self, from: Range<u32>) -> Step {
        let near = self.gaps_near(&from);
        let touched = &self.gaps[near.clone()];
        let to = touched.first().map_or(from.start, |gap| gap.start.min(from.start));
        let end = touched.last().map_or(from.end, |gap| gap.end.max(from.end));
        let step = Step::new(self, from, to);
        self.live.rearrange(&step);
        self.parked.rearrange(&step);

        let mut left = step.to().end..end;
        if end == self.top {
            (self.top, left.end) = (left.start, left.start);
        }
        self.vacant += left.len() as u32;
        self.slack += (PAGE / 2).min(left.len() as u32);
        for closed in self.gaps.splice(near, Some(left).filter(|gap| !gap.is_empty())) {
            self.vacant -= closed.len() as u32;
            self.slack -= (PAGE / 2).min(closed.len() as u32);
        }
        let pages = step.source_pages();
        (pages.start..pages.end.min(self.dead.len())).for_each(|page| self.recount(page));
        step
    }

    fn recount(&mut self, page: usize) {
        let used = self.used(page_start(page)..page_start(page + 1)).flat_map(spans);
        let dead: u32 = used.map(|(at, bits)| (bits & !self.kept_word(at)).count_ones()).sum();
        self.dead[page] = dead as u16;
        self.dirty.set(page, dead as u16 >= DIRTY_AT);
    }

    /// Frees spare memory.
    pub fn shrink_to_fit(&mut self) {
        self.live.shrink_to_fit();
        self.parked.shrink_to_fit();
        self.gaps.shrink_to_fit();
        self.dead.truncate(self.top.div_ceil(PAGE) as usize);
        self.dead.shrink_to_fit();
        self.dirty.shrink_to_fit();
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        let lists = self.gaps.capacity() * size_of::<Range<u32>>() + self.dead.capacity() * 2;
        self.live.heap_bytes() + self.parked.heap_bytes() + self.dirty.heap_bytes() + lists
    }
}
