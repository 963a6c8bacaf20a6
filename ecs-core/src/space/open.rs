//! Opening indexes between others.

use std::ops::Range;

use super::Space;
use crate::mask::{PAGE, ones, page_start, spans};
use crate::shift::{NewPages, Window};

impl Space {
    /// How many indexes of `range` compaction would not keep. The range ends at `top` or below.
    pub fn count_holes(&self, range: Range<u32>) -> u32 {
        let words = self.used(range.clone()).flat_map(spans);
        let staying = words.map(|(at, bits)| (bits & self.staying_word(at)).count_ones());
        range.len() as u32 - staying.sum::<u32>()
    }

    /// The hole that completes `count` holes from `start` on, unless more than about `reach` other
    /// indexes come before it. The room above `top` does not count.
    pub fn find_holes(&self, start: u32, mut count: u32, mut reach: u32) -> Option<u32> {
        for (at, bits) in spans(start..self.top) {
            let holes = bits & !self.staying_word(at);
            if holes.count_ones() >= count {
                return ones(holes)
                    .nth(count.checked_sub(1)? as usize)
                    .map(|bit| at as u32 * 64 + bit);
            }
            count -= holes.count_ones();
            reach = reach.checked_sub((bits ^ holes).count_ones())?;
        }
        None
    }

    /// The start of the gap that has `index` or ends there, or else `index`.
    pub fn start_of_gap(&self, index: u32) -> u32 {
        self.gaps[self.gaps_near(&(index..index))].first().map_or(index, |gap| gap.start)
    }

    /// Inserts vacant pages, all below `top`. There must be room.
    pub fn insert_pages(&mut self, new: &NewPages) {
        let Some(first) = new.first_below(usize::MAX) else { return };
        self.sets_mut().into_iter().for_each(|bits| bits.insert_pages(new));
        new.apply_to(&mut self.dead);
        self.dirty.insert_pages(new);
        self.top += page_start(new.count());

        let near = self.gaps_near(&(page_start(first)..u32::MAX));
        let moved = self.gaps[near.clone()].iter();
        let mut gaps: Vec<_> =
            moved.map(|gap| new.index(gap.start)..new.index(gap.end - 1) + 1).collect();
        let mut below = 0;
        gaps.extend(new.moves().iter().map(|&(page, by)| {
            page_start(page + std::mem::replace(&mut below, by))..page_start(page + by)
        }));
        gaps.sort_by_key(|gap| gap.start);
        gaps.dedup_by(|later, gap| {
            let touches = later.start <= gap.end;
            gap.end = if touches { gap.end.max(later.end) } else { gap.end };
            touches
        });
        self.replace_gaps(near, gaps.into_iter());
    }

    /// Packs `range`, with the gaps that touch it, and opens unloaded indexes there. Each of `new`
    /// is an index of the range or its end, and how many to open below that. They ascend. The holes
    /// that are left over become a gap above.
    ///
    /// # Panics
    /// If the range has too few holes, unless it ends at `top` and there is room.
    pub fn open(&mut self, range: Range<u32>, new: &[(u32, u32)]) -> Window {
        let (near, span) = self.with_gaps(&range);
        let used: Vec<_> = self.used(span.clone()).collect();
        let window = Window::new(span.clone(), used.clone(), self.staying_runs(used), new);
        assert!(window.to().end <= span.end || span.end == self.top);

        self.sets_mut().into_iter().for_each(|bits| bits.repack(&window));
        for run in window.opened() {
            self.unloaded.insert_range(run.clone());
            self.unloaded_len += run.len() as u32;
        }
        self.leave_gap(near, window.to().end..span.end);
        self.dead.resize(self.dead.len().max(window.to().end.div_ceil(PAGE) as usize), 0);
        let counted = 0..self.dead.len();
        let pages = window.pages().iter().filter(|page| counted.contains(page));
        pages.for_each(|&page| self.recount(page));
        window
    }

    /// The runs of indexes within the ascending `runs` that compaction keeps.
    fn staying_runs(&self, runs: Vec<Range<u32>>) -> Vec<Range<u32>> {
        let mut staying = Vec::<Range<u32>>::new();
        for (at, bits) in runs.into_iter().flat_map(spans) {
            let (origin, bits) = (at as u32 * 64, bits & self.staying_word(at));
            for (first, last) in ones(bits & !(bits << 1)).zip(ones(bits & !(bits >> 1))) {
                match staying.last_mut() {
                    Some(run) if run.end == origin + first => run.end = origin + last + 1,
                    _ => staying.push(origin + first..origin + last + 1),
                }
            }
        }
        staying
    }
}
