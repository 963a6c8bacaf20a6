//! From eids to indexes.

use std::ops::Range;

use ecs_core::raw::{PAGE, low_bits, page_of, page_start, spans};

use super::Column;
use crate::Eid;
use crate::directory::LEAF;

const NONE: u32 = u32::MAX;

impl Column {
    /// The index of `eid`, if it is live.
    #[inline(always)]
    pub fn index_of(&self, eid: Eid) -> Option<u32> {
        let index = self.any_index_or_none(eid.get());
        self.space.live().contains(index).then_some(index)
    }

    /// The first eid and the number of eids, if all eids from the first to the next are live. Their
    /// indexes then count up from zero. Otherwise the number is zero.
    #[inline(always)]
    pub fn unbroken_run(&self) -> (u64, u32) {
        let (first, len) = (self.pages.first().map_or(0, |page| page.base), self.space.len());
        let is_unbroken = len == self.space.top() && self.next.wrapping_sub(first) == len.into();
        (first, if is_unbroken { len } else { 0 })
    }

    /// The index of `eid`, whatever its state.
    #[inline(always)]
    pub fn any_index_of(&self, eid: u64) -> Option<u32> {
        Some(self.any_index_or_none(eid)).filter(|&index| index != NONE)
    }

    /// The index of `eid`, whatever its state, or else a number above every index. For a caller
    /// that tests the index anyway, this saves a test.
    #[inline(always)]
    pub fn any_index_or_none(&self, eid: u64) -> u32 {
        if let Some(index) = self.directory.in_run(eid) {
            return index;
        }
        match self.directory.direct_word(eid) {
            Some(word) => self.directory.find(word, eid).unwrap_or(NONE),
            None => self.search(eid).unwrap_or(NONE),
        }
    }

    #[cold]
    #[inline(never)]
    fn search(&self, eid: u64) -> Option<u32> {
        if let Some(word) = self.directory.overflowed_word(eid) {
            return self.directory.find(word, eid);
        }
        let index = self.lower_bound(eid);
        (index < self.space.top() && self.eid_at(index).get() == eid).then_some(index)
    }

    /// The first index in use whose eid is at least `eid`, or `top`. It bisects the gaps, then the
    /// pages between two gaps, then one page.
    #[inline]
    pub fn lower_bound(&self, eid: u64) -> u32 {
        let (gaps, top) = (self.space.gaps(), self.space.top());
        let at = gaps.partition_point(|gap| self.eid_at(gap.end).get() <= eid);
        let start = at.checked_sub(1).map_or(0, |below| gaps[below].end);
        let Range { start: end, end: resume } = gaps.get(at).cloned().unwrap_or(top..top);
        if start == end {
            return resume;
        }
        if self.eid_at(start).get() >= eid {
            return start;
        }
        let later = &self.pages[page_of(start) + 1..page_of(end - 1) + 1];
        let page = page_of(start) + later.partition_point(|page| page.base <= eid);
        let origin = page_start(page);
        let slots = (start.max(origin) - origin) as usize..(end - origin).min(PAGE) as usize;
        let index = origin + (slots.start + self.pages[page].count_below(slots, eid)) as u32;
        if index == end { resume } else { index }
    }

    /// Calls `visit(word, bits)` with the indexes of the `count` eids from `first`, ascending. Some
    /// of them may be dead or unloaded.
    #[inline(always)]
    pub fn for_each_word(&self, first: u64, count: u64, mut visit: impl FnMut(usize, u64)) {
        let (mut eid, end) = (first, first.saturating_add(count));
        while eid < end {
            // Neighbouring words usually have neighbouring indexes, which are visited together.
            let mut indexes = 0..0;
            while eid < end {
                let (found, resume) = self.next_indexes(eid, end);
                if indexes.is_empty() {
                    indexes = found;
                } else if found.start == indexes.end {
                    indexes.end = found.end;
                } else if !found.is_empty() {
                    break;
                }
                eid = resume;
            }
            for (at, bits) in spans(indexes) {
                visit(at, bits);
            }
        }
    }

    /// Calls `visit(eid, bits, index)` with those of the `count` eids from `first` that are in the
    /// column, ascending. Bit `n` stands for `eid + n`, and their indexes count up from `index`.
    #[inline]
    pub fn for_each_span(&self, first: u64, count: u64, mut visit: impl FnMut(u64, u64, u32)) {
        let (mut eid, end) = (first, first.saturating_add(count));
        while eid < end {
            let Some(word) = self.directory.word(eid) else {
                let (found, resume) = self.next_thin(eid, end);
                found.for_each(|index| visit(resume - 1, 1, index));
                eid = resume;
                continue;
            };
            let count = (64 - eid % 64).min(end - eid);
            let bits = word.mask >> (eid % 64) & low_bits(count as u32);
            if bits != 0 {
                visit(eid, bits, word.rank(eid));
            }
            eid += count;
        }
    }

    /// The indexes of the first few eids from `eid` and below `end`, and the eid from which to
    /// continue.
    #[inline(always)]
    fn next_indexes(&self, eid: u64, end: u64) -> (Range<u32>, u64) {
        if let Some((index, left)) = self.directory.rest_of_run(eid) {
            let count = (end - eid).min(left.into());
            return (index..index + count as u32, eid + count);
        }
        let Some(word) = self.directory.word(eid) else { return self.next_thin(eid, end) };
        let count = (64 - eid % 64).min(end - eid);
        let start = word.rank(eid);
        let present = (word.mask >> (eid % 64) & low_bits(count as u32)).count_ones();
        (start..start + present, eid + count)
    }

    #[inline(never)]
    fn next_thin(&self, eid: u64, end: u64) -> (Range<u32>, u64) {
        let end = end.min((eid | (LEAF - 1)).saturating_add(1));
        let index = self.lower_bound(eid);
        match (index < self.space.top()).then(|| self.eid_at(index).get()) {
            Some(found) if found < end => (index..index + 1, found + 1),
            _ => (0..0, end),
        }
    }

    /// How many of the `count` eids from `first` are live or unloaded.
    #[inline]
    pub fn count_kept(&self, first: u64, count: u64) -> u64 {
        let mut kept = 0;
        self.for_each_word(first, count, |at, bits| {
            kept += u64::from((bits & self.space.kept_word(at)).count_ones());
        });
        kept
    }
}
