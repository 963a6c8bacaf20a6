//! Which indexes are in use.
//!
//! An index below `top` is in one of five states:
//!
//! - *live*: it has an entity.
//! - *unloaded*: its entity is in a file, and keeps the index.
//! - *reserved*: it is set aside for a spawn, and no pool or tag has anything for it.
//! - *dead*: its entity is gone, but pools and tags may still have something for it.
//! - *vacant*: compaction has passed, and no pool or tag has anything for it. Vacant runs are
//!   *gaps*.

mod held;
mod open;
mod reserved;
mod schedule;

use std::ops::Range;

use crate::Index;
use crate::bits::Bits;
use crate::cpu::dispatch;
use crate::mask::{Mask, PAGE, WORDS, page_of, page_start, spans};
use crate::page_set::PageSet;
use crate::step::CompactionStep;
use schedule::Schedule;

/// A page with this many dead indexes is *dirty*: worth compacting. Fewer leave runs that are long
/// anyway.
const DIRTY_AT: u16 = 8;

/// The states in which compaction keeps an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupancy {
    /// It has an entity.
    Live,
    /// Its entity is not in memory.
    Unloaded,
    /// It is set aside for a spawn.
    Reserved,
}

/// The states of all indexes.
#[derive(Clone, Debug, Default)]
pub struct Space {
    top: u32,
    live: Bits,
    len: u32,
    unloaded: Bits,
    unloaded_len: u32,
    reserved: Bits,
    reserved_len: u32,
    held: Bits,
    held_len: u32,
    /// The held indexes that were evicted. The others are held for rollbacks.
    evicted: Bits,
    evicted_len: u32,
    /// The page at which `limit_evicted` goes on.
    next_released: usize,
    /// Ascending, and never touching each other or `top`.
    gaps: Vec<Range<u32>>,
    vacant: u32,
    /// Roughly how many vacant indexes have slots in spread pages, and so cost memory.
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

    /// The unloaded indexes.
    #[inline(always)]
    pub fn unloaded(&self) -> &Bits {
        &self.unloaded
    }

    /// How many indexes are live.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "nobody asks")]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// How many indexes are live or unloaded.
    #[inline]
    pub fn kept(&self) -> u32 {
        self.len + self.unloaded_len
    }

    /// The live and unloaded bits of one word.
    #[inline(always)]
    pub fn kept_word(&self, at: usize) -> u64 {
        self.live.word(at) | self.unloaded.word(at)
    }

    /// Whether everything in a pool or tag is known to be at a live index.
    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.len + self.reserved_len + self.vacant == self.top
    }

    /// As [`is_clean`](Self::is_clean), for one page.
    #[inline(always)]
    pub fn is_page_clean(&self, page: usize) -> bool {
        self.unloaded_len == 0 && !self.has_dead(page)
    }

    /// Whether `page` has a dead index. If not, a pool has values only at its live ones.
    #[inline(always)]
    pub(crate) fn has_dead(&self, page: usize) -> bool {
        self.dead.get(page).is_some_and(|&dead| dead > 0)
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
        self.live.insert_word(index as usize / 64, 1 << (index % 64));
        self.top += 1;
        self.len += 1;
        index
    }

    /// Makes a live index dead.
    #[inline(always)]
    pub fn kill(&mut self, index: u32) {
        let was_live = self.live.remove(index);
        debug_assert!(was_live);
        self.len -= 1;
        self.add_dead(page_of(index), 1);
    }

    /// Makes the live ones among `indexes` dead.
    pub fn kill_all(&mut self, indexes: &Bits) {
        dispatch(
            self,
            indexes,
            #[inline(always)]
            |space, indexes| {
                for (at, bits) in indexes.words() {
                    let killed = (space.live.remove_word(at, bits) & bits).count_ones();
                    space.len -= killed;
                    space.add_dead(at / WORDS, killed as u16);
                }
            },
        );
    }

    /// Makes the live ones among `indexes` unloaded.
    pub fn unload(&mut self, indexes: &Bits) {
        let moved = transfer(indexes, &mut self.live, &mut self.unloaded);
        self.len -= moved;
        self.unloaded_len += moved;
    }

    /// Makes the unloaded ones among `indexes` live again.
    pub fn reload(&mut self, indexes: &Bits) {
        let moved = transfer(indexes, &mut self.unloaded, &mut self.live);
        self.len += moved;
        self.unloaded_len -= moved;
    }

    /// Gives this state to `count` indexes at `top`. There must be room.
    pub fn extend_as(&mut self, count: u32, state: Occupancy) {
        debug_assert!(self.room() >= count);
        let top = self.top;
        let (bits, len) = self.set_of(state);
        bits.insert_range(top..top + count);
        *len += count;
        self.top += count;
    }

    #[inline(always)]
    fn set_of(&mut self, state: Occupancy) -> (&mut Bits, &mut u32) {
        match state {
            Occupancy::Live => (&mut self.live, &mut self.len),
            Occupancy::Unloaded => (&mut self.unloaded, &mut self.unloaded_len),
            Occupancy::Reserved => (&mut self.reserved, &mut self.reserved_len),
        }
    }

    fn sets(&self) -> [(Occupancy, &Bits, u32); 3] {
        [
            (Occupancy::Live, &self.live, self.len),
            (Occupancy::Unloaded, &self.unloaded, self.unloaded_len),
            (Occupancy::Reserved, &self.reserved, self.reserved_len),
        ]
    }

    /// The sets whose indexes are kept when indexes move.
    fn sets_mut(&mut self) -> [&mut Bits; 5] {
        [&mut self.live, &mut self.unloaded, &mut self.reserved, &mut self.held, &mut self.evicted]
    }

    /// Makes dead indexes unloaded. No pool or tag may have anything for them.
    pub fn revive(&mut self, indexes: &Bits) {
        for (at, bits) in indexes.words() {
            let (page, count) = (at / WORDS, bits.count_ones());
            self.unloaded.insert_word(at, bits);
            self.unloaded_len += count;
            self.stop_holding(at, bits);
            self.dead[page] -= count as u16;
            if self.dirty.contains(page) {
                self.update_dirty(page);
            }
        }
    }

    /// The runs of live, of unloaded and of reserved indexes from `start` on, ascending.
    pub fn occupied_runs(&self, start: u32) -> Vec<(Range<u32>, Occupancy)> {
        let mut all = Vec::new();
        for (state, bits, _) in self.sets() {
            all.extend(bits.runs_from(start).into_iter().map(|run| (run, state)));
        }
        all.sort_by_key(|(run, _)| run.start);
        all
    }

    /// Removes every index from `start` on. `start` must be in use, or be the top.
    pub fn truncate(&mut self, start: u32) {
        for (run, state) in self.occupied_runs(start) {
            let (bits, len) = self.set_of(state);
            *len -= run.len() as u32;
            bits.remove_range(run);
        }
        spans(start..self.top).for_each(|(at, bits)| self.stop_holding(at, bits));
        self.top = start;
        while let Some(gap) = self.gaps.pop_if(|gap| gap.end >= start) {
            self.top = self.top.min(gap.start);
            self.vacant -= gap.len() as u32;
            self.slack -= (PAGE / 2).min(gap.len() as u32);
        }
        (page_of(self.top)..self.dead.len()).for_each(|page| self.recount(page));
    }

    #[inline(always)]
    fn add_dead(&mut self, page: usize, count: u16) {
        if page >= self.dead.len() {
            self.dead.resize(page + 1, 0);
        }
        let before = self.dead[page];
        self.dead[page] = before + count;
        self.schedule.earn(count);
        // Only held indexes can have kept a page with that many dead ones from being dirty.
        let may_be_clean = || self.held_len > 0 && !self.dirty.contains(page);
        if before + count >= DIRTY_AT && (before < DIRTY_AT || may_be_clean()) {
            self.update_dirty(page);
        }
    }

    /// Whether `page` has at least `DIRTY_AT` dead indexes that are not held.
    fn is_dirty(&self, page: usize) -> bool {
        let dead = self.dead.get(page).copied().unwrap_or(0);
        dead >= DIRTY_AT
            && (self.held_len == 0 || dead - self.held.mask(page).count() as u16 >= DIRTY_AT)
    }

    #[inline(never)]
    fn update_dirty(&mut self, page: usize) {
        self.dirty.set(page, self.is_dirty(page));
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

    /// Moves the kept indexes of `from` down, next to the used indexes below. The first and last
    /// indexes of `from` must not be vacant.
    fn pack(&mut self, from: Range<u32>) -> CompactionStep {
        let (near, span) = self.with_gaps(&from);
        let step = CompactionStep::new(from.clone(), span.start, self.used(from).collect(), |at| {
            self.staying_word(at)
        });
        self.sets_mut().into_iter().for_each(|bits| bits.rearrange(&step));
        self.leave_gap(near, step.to().end..span.end);
        // Held indexes are the only dead ones that a page can gain.
        let lowest = if self.held_len > 0 { 0 } else { step.source_pages().start };
        let counted = lowest..self.dead.len();
        step.pages().filter(|page| counted.contains(page)).for_each(|page| self.recount(page));
        step
    }

    /// The gaps that overlap or touch `range`, as positions in `gaps`, and the range with those.
    fn with_gaps(&self, range: &Range<u32>) -> (Range<usize>, Range<u32>) {
        let near = self.gaps_near(range);
        let touched = &self.gaps[near.clone()];
        let start = touched.first().map_or(range.start, |gap| gap.start.min(range.start));
        (near, start..touched.last().map_or(range.end, |gap| gap.end.max(range.end)))
    }

    /// Replaces the gaps of a range that was packed with what is `left` of it. If it ended at
    /// `top`, that moves instead.
    fn leave_gap(&mut self, closed: Range<usize>, mut left: Range<u32>) {
        if left.end == self.top {
            (self.top, left.end) = (left.start, left.start);
        }
        self.replace_gaps(closed, Some(left).filter(|gap| !gap.is_empty()).into_iter());
    }

    fn replace_gaps(&mut self, old: Range<usize>, new: impl Iterator<Item = Range<u32>> + Clone) {
        for gap in new.clone() {
            self.vacant += gap.len() as u32;
            self.slack += (PAGE / 2).min(gap.len() as u32);
        }
        for gap in self.gaps.splice(old, new) {
            self.vacant -= gap.len() as u32;
            self.slack -= (PAGE / 2).min(gap.len() as u32);
        }
    }

    /// The dead offsets of `page`.
    pub fn dead_mask(&self, page: usize) -> Mask {
        let mut dead = Mask::EMPTY;
        for (at, bits) in self.used(page_start(page)..page_start(page + 1)).flat_map(spans) {
            dead.0[at % WORDS] |= bits & !(self.kept_word(at) | self.reserved.word(at));
        }
        dead
    }

    fn recount(&mut self, page: usize) {
        self.dead[page] = self.dead_mask(page).count() as u16;
        self.update_dirty(page);
    }

    /// Checks that the counts, lists and sets agree. O(top).
    ///
    /// # Panics
    /// If they do not.
    pub fn check(&self) {
        for (_, bits, len) in self.sets() {
            bits.check();
            assert_eq!(bits.count(), len);
            assert!(!bits.has_any_in(self.top..Index::LIMIT));
            assert!(!self.gaps.iter().any(|gap| bits.has_any_in(gap.clone())));
        }
        assert!(self.live.words().all(|(at, bits)| bits & self.unloaded.word(at) == 0));
        assert!(self.reserved.words().all(|(at, bits)| bits & self.kept_word(at) == 0));
        let ends = self.gaps.iter().flat_map(|gap| [gap.start, gap.end]).chain([self.top]);
        assert!(ends.is_sorted_by(|a, b| a < b), "gaps are empty, or touch");
        assert_eq!(self.gaps.iter().map(|gap| gap.len() as u32).sum::<u32>(), self.vacant);
        for page in 0..self.dead.len().max(self.top.div_ceil(PAGE) as usize) {
            let dead = self.dead_mask(page).count() as u16;
            assert_eq!(self.dead.get(page).copied().unwrap_or(0), dead);
            assert_eq!(self.dirty.contains(page), self.is_dirty(page));
            let mut held_not_dead = self.held.mask(page);
            held_not_dead.subtract(&self.dead_mask(page));
            assert!(held_not_dead.is_empty(), "a held index is not dead");
        }
        assert_eq!(self.held.count(), self.held_len);
        assert_eq!(self.evicted.count(), self.evicted_len);
        assert_eq!(self.evicted.count_outside(&self.held), 0);
    }

    /// Whether most of the memory is for indexes above `top`.
    #[inline]
    pub fn is_oversized(&self) -> bool {
        self.live.is_oversized(self.top)
    }

    /// Frees spare memory.
    pub fn shrink_to_fit(&mut self) {
        self.live.shrink_to_fit();
        self.unloaded.shrink_to_fit();
        self.reserved.shrink_to_fit();
        self.held.shrink_to_fit();
        self.evicted.shrink_to_fit();
        self.gaps.shrink_to_fit();
        self.dead.truncate(self.top.div_ceil(PAGE) as usize);
        self.dead.shrink_to_fit();
        self.dirty.shrink_to_fit();
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        let lists = self.gaps.capacity() * size_of::<Range<u32>>() + self.dead.capacity() * 2;
        let sets = [&self.live, &self.unloaded, &self.reserved, &self.held, &self.evicted]
            .map(Bits::heap_bytes);
        sets.iter().sum::<usize>() + self.dirty.heap_bytes() + lists
    }
}

/// Moves those of `indexes` that are in `from` to `to`, and returns their number.
fn transfer(indexes: &Bits, from: &mut Bits, to: &mut Bits) -> u32 {
    let mut count = 0;
    for (at, bits) in indexes.words() {
        let moved = from.remove_word(at, bits) & bits;
        to.insert_word(at, moved);
        count += moved.count_ones();
    }
    count
}
