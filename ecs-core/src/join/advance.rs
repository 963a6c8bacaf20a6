//! Advancing a search to the next matches of a join.

use std::ops::Range;
use std::ptr;

use super::search::{POINTS, Search};
use super::{Join, Set};
use crate::bits::Bits;
use crate::cpu::dispatch;
use crate::mask::{Mask, PAGE, page_of, page_start};
use crate::pool::RawPool;

/// The candidates at which a search has stopped.
pub(super) enum Stop {
    /// This many of the search's indexes.
    Points(usize),
    /// The page at the start of the search's range, in which the lead is not thin.
    Page(usize),
}

/// Not inlined, so that the address and length of the words stay in registers.
#[inline(never)]
fn retain_set(search: &mut Search, len: usize, bits: &Bits) -> usize {
    search.retain(len, |index| bits.contains(index))
}

impl Join<'_> {
    /// Advances to the next candidates. Unless `is_exact`, a pool that is read may lack some of the
    /// points, which the caller notices when it looks their values up.
    #[inline(always)]
    pub(super) fn next_stop(&self, search: &mut Search, is_exact: bool) -> Option<Stop> {
        while !search.range.is_empty() {
            let page = page_of(search.range.start);
            if self.lead.is_dense(page) {
                // Matches tend to continue in the next page. So look for pages to skip only after
                // a page without matches.
                if std::mem::take(&mut search.had_matches) {
                    return Some(Stop::Page(page));
                }
            } else if let Some(len) = self.match_thin(search, is_exact) {
                match len {
                    0 => continue,
                    len => return Some(Stop::Points(len)),
                }
            }
            // The lead is not thin here, or is exhausted.
            let page = page_of(search.range.start);
            let Some(next) = self.next_page(page).filter(|_| !search.range.is_empty()) else {
                break;
            };
            if next == page {
                return Some(Stop::Page(page));
            }
            search.range.start = page_start(next);
        }
        search.range.start = search.range.end;
        None
    }

    /// Lists the matches among the lead's next indexes, for as long as the lead is thin. `None` if
    /// the lead is exhausted, or is not thin in the page of its next index.
    #[inline(never)]
    fn match_thin(&self, search: &mut Search, is_exact: bool) -> Option<usize> {
        search.known_column = None;
        search.steps.clear();
        let mut len = match self.lead {
            Set::Pool(pool) => self.match_indexes(pool, search, is_exact),
            _ => dispatch(
                self,
                &mut *search,
                #[inline(always)]
                |join, search| join.match_words(search, is_exact),
            ),
        }?;
        for probe in self.probes() {
            len = search.retain(len, |index| probe.passes(index));
            search.steps.clear();
        }
        Some(len)
    }

    /// Advances past the page at which the search has stopped. Returns the page's indexes if all of
    /// them match, and otherwise puts the matches in the search's mask.
    #[inline(always)]
    pub(super) fn match_page(&self, search: &mut Search, page: usize) -> Option<Range<u32>> {
        let window = search.range.start..search.range.end.min(page_start(page + 1));
        (search.range.start, search.page) = (window.end, page);
        if self.matches_whole(page) {
            return Some(window);
        }
        search.mask = self.combine(page, window);
        None
    }

    /// As [`match_words`](Self::match_words), where `pool` leads.
    #[inline(always)]
    fn match_indexes(&self, pool: &RawPool, search: &mut Search, is_exact: bool) -> Option<usize> {
        search.fit(self.reads.len().max(1));
        search.known_column = self.reads.iter().position(|read| ptr::eq(read.pool, pool));
        // If the lead is not read, its addresses go to the first column, and are overwritten later.
        let addresses = &mut search.addresses[search.known_column.unwrap_or(0)];
        let mut len = pool.gather(&mut search.range, &mut search.indexes[..POINTS], addresses);
        if len == 0 {
            return None;
        }
        if !self.space.is_clean() {
            len = retain_set(search, len, self.space.live());
        }
        for other in self.required_reads().filter(|&other| is_exact && !ptr::eq(other, pool)) {
            len = search.retain(len, |index| other.get(index).is_some());
        }
        for set in self.required_after_lead() {
            let set = set.storage();
            len = search.retain(len, |index| set.contains(index));
        }
        for set in &self.excluded {
            let set = set.storage();
            len = search.retain(len, |index| !set.contains(index));
        }
        for sets in self.any() {
            len = search.retain(len, |index| sets.iter().any(|set| set.contains(index)));
        }
        Some(len)
    }

    /// A page, from `from` on, before which nothing matches.
    #[inline(always)]
    fn next_page(&self, from: usize) -> Option<usize> {
        let mut page = from;
        for set in &self.required {
            page = set.next_page(page)?;
        }
        for pool in self.required_reads() {
            page = pool.next_page(page)?;
        }
        for sets in self.any() {
            page = sets.iter().filter_map(|set| set.next_page(page)).min()?;
        }
        Some(page)
    }

    #[inline(always)]
    fn matches_whole(&self, page: usize) -> bool {
        self.required_reads().all(|pool| pool.is_full(page))
            && self.required.iter().all(|set| set.is_full(page))
            && self.space.is_page_clean(page)
            && self.excluded.is_empty()
            && self.rare.is_none()
    }

    #[inline(always)]
    fn combine(&self, page: usize, window: Range<u32>) -> Mask {
        let mut mask = Mask::FULL;
        // No set has an index from the top upwards, so a window that ends there needs no mask.
        let end = self.space.top().min(page_start(page + 1));
        if !window.start.is_multiple_of(PAGE) || window.end < end {
            mask = Mask::of(window.start % PAGE..window.end - page_start(page));
        }
        if !self.space.is_page_clean(page) {
            mask.intersect(&self.space.live().mask(page));
        }
        for pool in self.required_reads() {
            pool.restrict(page, &mut mask);
        }
        for set in &self.required {
            mask.intersect(&set.mask(page));
        }
        for set in &self.excluded {
            mask.subtract(&set.mask(page));
        }
        for sets in self.any() {
            let mut either = Mask::EMPTY;
            sets.iter().for_each(|set| either.unite(&set.mask(page)));
            mask.intersect(&either);
        }
        for probe in self.probes() {
            let mut passing = mask;
            passing.retain(|offset| probe.passes(page_start(page) + offset));
            mask = passing;
        }
        mask
    }
}
