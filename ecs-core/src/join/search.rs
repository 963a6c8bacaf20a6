//! Taking a search to the next matches of a join.

use std::ops::Range;
use std::ptr;

use super::room::{POINTS, Room};
use super::{Join, Required, Set};
use crate::bits::Bits;
use crate::mask::{Mask, PAGE, page_of, page_start};
use crate::pool::RawPool;

/// Where a search has found something to look into.
pub(super) enum Stop {
    /// So many of the room's indexes.
    Points(usize),
    /// The page at the start of the room's range, in which the lead is not thin.
    Page(usize),
}

/// A function of its own, so that the words stay in registers.
#[inline(never)]
fn retain_set(room: &mut Room, len: usize, bits: &Bits) -> usize {
    room.retain(len, |index| bits.contains(index))
}

impl Join<'_> {
    /// Unless `is_exact`, points are only candidates. A pool that is read may lack them, which
    /// whoever looks their values up will notice anyway.
    #[inline(always)]
    pub(super) fn next_stop(&self, room: &mut Room, is_exact: bool) -> Option<Stop> {
        while !room.range.is_empty() {
            room.known = None;
            room.steps.clear();
            let found = match self.required[0].set {
                Set::Pool(pool) => self.match_indexes(pool, room, is_exact),
                _ => self.match_words(room, is_exact),
            };
            if let Some(mut len) = found {
                for probe in &self.probes {
                    len = room.retain(len, |index| probe.passes(index));
                    room.steps.clear();
                }
                match len {
                    0 => continue,
                    len => return Some(Stop::Points(len)),
                }
            }
            // The lead is not thin here, or has no more.
            let page = page_of(room.range.start);
            // Matches tend to go on in the next page. Only after none is a leap worth looking for.
            if !room.range.is_empty()
                && std::mem::take(&mut room.had_matches)
                && room.page + 1 == page
                && self.required[0].set.is_dense(page)
            {
                return Some(Stop::Page(page));
            }
            let Some(next) = self.next_page(page).filter(|_| !room.range.is_empty()) else { break };
            if next == page {
                return Some(Stop::Page(page));
            }
            room.range.start = page_start(next);
        }
        room.range.start = room.range.end;
        None
    }

    /// Passes the page at which the search has stopped. Returns its indexes if all of them match,
    /// and otherwise puts the matches in the room's mask.
    #[inline(always)]
    pub(super) fn match_page(&self, room: &mut Room, page: usize) -> Option<Range<u32>> {
        let window = room.range.start..room.range.end.min(page_start(page + 1));
        (room.range.start, room.page) = (window.end, page);
        if self.matches_whole(page) {
            return Some(window);
        }
        room.mask = self.combine(page, window);
        None
    }

    /// As [`match_words`](Self::match_words), where `pool` leads.
    #[inline(always)]
    fn match_indexes(&self, pool: &RawPool, room: &mut Room, is_exact: bool) -> Option<usize> {
        room.fit(self.reads.len().max(1));
        room.known = self.reads.iter().position(|read| ptr::eq(read.pool, pool));
        // Addresses that nobody reads are written all the same, and then overwritten.
        let addresses = &mut room.addresses[room.known.unwrap_or(0)];
        let mut len = pool.gather(&mut room.range, &mut room.indexes[..POINTS], addresses);
        if len == 0 {
            return None;
        }
        if !self.space.is_clean() {
            len = retain_set(room, len, self.space.live());
        }
        for &Required { set, is_read } in &self.required[1..] {
            if is_exact || !is_read {
                let set = set.storage();
                len = room.retain(len, |index| set.contains(index));
            }
        }
        for set in &self.excluded {
            let set = set.storage();
            len = room.retain(len, |index| !set.contains(index));
        }
        for sets in &self.any {
            len = room.retain(len, |index| sets.iter().any(|set| set.contains(index)));
        }
        Some(len)
    }

    /// A page, from `from` on, before which nothing matches.
    #[inline(always)]
    fn next_page(&self, from: usize) -> Option<usize> {
        let mut page = from;
        for required in &self.required {
            page = required.set.next_page(page)?;
        }
        for sets in &self.any {
            page = sets.iter().filter_map(|set| set.next_page(page)).min()?;
        }
        Some(page)
    }

    #[inline(always)]
    fn matches_whole(&self, page: usize) -> bool {
        self.required.iter().all(|required| required.set.is_full(page))
            && self.space.is_page_clean(page)
            && self.is_plain
    }

    #[inline(always)]
    fn combine(&self, page: usize, window: Range<u32>) -> Mask {
        let mut mask = Mask::FULL;
        // Nothing is held from the top upwards, so a window that ends there cuts nothing off.
        let end = self.space.top().min(page_start(page + 1));
        if !window.start.is_multiple_of(PAGE) || window.end < end {
            mask = Mask::of(window.start % PAGE..window.end - page_start(page));
        }
        if !self.space.is_page_clean(page) {
            mask.intersect(&self.space.live().mask(page));
        }
        for required in &self.required {
            match required.set {
                Set::Pool(pool) => pool.restrict(page, &mut mask),
                other => mask.intersect(&other.mask(page)),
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
        for probe in &self.probes {
            let mut passing = mask;
            passing.retain(|offset| probe.passes(page_start(page) + offset));
            mask = passing;
        }
        mask
    }
}
