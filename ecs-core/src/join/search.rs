//! Taking a walk to the next matches of a join.

use std::ops::Range;
use std::ptr;

use super::set::Storage;
use super::walk::Rest;
use super::{Join, Matches, Required, Set, Walk};
use crate::cpu::dispatch;
use crate::mask::{Mask, PAGE, page_of, page_start};

/// A page whose runs are this long on average is visited run by run. Shorter runs lose more to
/// mispredicted ends than they gain from vector instructions.
const LONG_RUN: u32 = 24;

impl Join<'_> {
    /// The next matches, in the form that suits a caller who looks their values up.
    ///
    /// They are masked only if every pool that is read is spread in that page. Points are only
    /// candidates: a pool that is read may lack them, which the caller will notice anyway.
    #[inline(never)]
    pub fn next_to_read(&self, walk: &mut Walk) -> Option<Matches> {
        dispatch(
            self,
            walk,
            #[inline(always)]
            |join, walk| loop {
                if let Some(matches) = walk.next_of_mask() {
                    return Some(matches);
                }
                let masked = match join.advance(walk, false)? {
                    masked @ Matches::Masked(_) => masked,
                    other => return Some(other),
                };
                if walk.mask.count() >= LONG_RUN * walk.mask.count_runs() {
                    walk.rest = Rest::RunsFromOffset(0);
                } else if join.is_spread(walk.page) {
                    return Some(masked);
                } else {
                    walk.rest = Rest::PointsFromWord(0);
                }
            },
        )
    }

    /// The next matches, exactly.
    #[inline(never)]
    pub(super) fn next_exact(&self, walk: &mut Walk) -> Option<Matches> {
        dispatch(
            self,
            walk,
            #[inline(always)]
            |join, walk| join.advance(walk, true),
        )
    }

    #[inline(always)]
    fn is_spread(&self, page: usize) -> bool {
        self.required.iter().all(|required| match required.set {
            Set::Pool(pool) if required.is_read => pool.spread(page).is_some(),
            _ => true,
        })
    }

    #[inline(always)]
    fn advance(&self, walk: &mut Walk, exact: bool) -> Option<Matches> {
        while !walk.range.is_empty() {
            let gathered = self.gather(walk);
            if gathered > 0 {
                match self.sift(walk, gathered, exact) {
                    0 => continue,
                    len => return Some(Matches::Points(len)),
                }
            }
            // The lead is not thin here, or has no more.
            let page = page_of(walk.range.start);
            let Some(next) = self.next_page(page).filter(|_| !walk.range.is_empty()) else { break };
            if next > page {
                walk.range.start = page_start(next);
                continue;
            }
            let window = walk.range.start..walk.range.end.min(page_start(page + 1));
            walk.range.start = window.end;
            if self.matches_whole(page) {
                return Some(Matches::Run(window));
            }
            walk.page = page;
            self.combine(page, window, &mut walk.mask);
            if !walk.mask.is_empty() {
                return Some(Matches::Masked(page_start(page)));
            }
        }
        walk.range.start = walk.range.end;
        None
    }

    /// Lists the lead's next indexes for as long as they are thin, and returns their number.
    #[inline(always)]
    fn gather(&self, walk: &mut Walk) -> usize {
        match self.required[0].set.storage() {
            Storage::Bits(bits) => {
                walk.known = ptr::null();
                bits.gather(&mut walk.range, &mut walk.indexes)
            }
            Storage::Pool(pool) => {
                walk.known = pool;
                pool.gather(&mut walk.range, &mut walk.indexes, &mut walk.values)
            }
        }
    }

    /// Drops those of the lead's indexes that fail a condition.
    #[inline(always)]
    fn sift(&self, walk: &mut Walk, mut len: usize, exact: bool) -> usize {
        if !self.space.is_clean() {
            len = walk.retain(len, |index| self.space.live().contains(index));
        }
        for &Required { set, is_read } in &self.required[1..] {
            if exact || !is_read {
                let set = set.storage();
                len = walk.retain(len, |index| set.contains(index));
            }
        }
        for set in &self.excluded {
            let set = set.storage();
            len = walk.retain(len, |index| !set.contains(index));
        }
        for sets in &self.any {
            len = walk.retain(len, |index| sets.iter().any(|set| set.contains(index)));
        }
        for probe in &self.probes {
            len = walk.retain(len, |index| probe.passes(index));
        }
        len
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
            && self.excluded.is_empty()
            && self.any.is_empty()
            && self.probes.is_empty()
    }

    #[inline(always)]
    fn combine(&self, page: usize, window: Range<u32>, mask: &mut Mask) {
        *mask = self.space.live().mask(page);
        if window.len() < PAGE as usize {
            mask.intersect(&Mask::of(window.start % PAGE..window.end - page_start(page)));
        }
        for required in &self.required {
            if !required.set.is_full(page) {
                mask.intersect(&required.set.mask(page));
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
            mask.retain(|offset| probe.passes(page_start(page) + offset));
        }
    }
}
