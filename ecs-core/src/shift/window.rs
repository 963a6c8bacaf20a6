//! A stretch of indexes that is packed anew, so that its holes end up where indexes are wanted.

use std::ops::Range;

use crate::Index;
use crate::mask::{Mask, PAGE, low_bits, page_of, page_start};

/// Consecutive indexes that lie in one page before a shift, and in one page after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) len: u32,
}

/// The kept indexes of a stretch and some new ones are packed from its start, in order. Its other
/// indexes are dropped, and those outside it do not change.
#[derive(Clone, Debug)]
pub struct Window {
    span: Range<u32>,
    used: Vec<Range<u32>>,
    /// One past the last new number.
    end: u32,
    /// Ascending.
    moves: Vec<Move>,
    opened: Vec<Range<u32>>,
    pages: Vec<usize>,
}

impl Window {
    /// `used` has the runs of `span` that are not vacant, and `kept` those among them that stay.
    /// Each of `new` is an old index, and how many to open below it. All three ascend.
    pub(crate) fn new(
        span: Range<u32>,
        used: Vec<Range<u32>>,
        kept: Vec<Range<u32>>,
        new: &[(u32, u32)],
    ) -> Window {
        let (moves, opened) = (Vec::with_capacity(kept.len() + 4), Vec::with_capacity(new.len()));
        let mut window = Window { end: span.start, span, used, moves, opened, pages: Vec::new() };
        let mut new = new.iter().peekable();
        for Range { start: mut from, end } in kept {
            while from < end {
                while let Some(&(_, count)) = new.next_if(|new| new.0 <= from) {
                    window.open(count);
                }
                let (stop, to) = (new.peek().map_or(end, |new| new.0.min(end)), window.end);
                let len = (stop - from).min(PAGE - from % PAGE).min(PAGE - to % PAGE);
                window.moves.push(Move { from, to, len });
                (from, window.end) = (from + len, to + len);
            }
        }
        new.for_each(|&(_, count)| window.open(count));
        assert!(window.end <= Index::LIMIT);
        // Pools rely on every move lying within the span, and on its pages being listed.
        window.span.end = window.span.end.max(window.end);
        let runs = window.used.iter().cloned().chain([window.to()]).filter(|run| !run.is_empty());
        window.pages = runs.flat_map(|run| page_of(run.start)..=page_of(run.end - 1)).collect();
        window.pages.sort_unstable();
        window.pages.dedup();
        window
    }

    fn open(&mut self, count: u32) {
        let start = self.end;
        self.end = start.saturating_add(count);
        self.opened.push(start..self.end);
    }

    /// The old runs of the stretch that were not vacant.
    pub fn used(&self) -> &[Range<u32>] {
        &self.used
    }

    /// The new indexes, kept and opened.
    pub fn to(&self) -> Range<u32> {
        self.span.start..self.end
    }

    /// The runs of old indexes that are kept, ascending, each with the new number of its first.
    pub fn kept(&self) -> impl Iterator<Item = (Range<u32>, u32)> {
        self.moves.iter().map(|&Move { from, to, len }| (from..from + len, to))
    }

    /// The runs of new indexes that had no old one, ascending.
    pub fn opened(&self) -> &[Range<u32>] {
        &self.opened
    }

    /// The pages that gain or lose indexes, ascending.
    pub fn pages(&self) -> &[usize] {
        &self.pages
    }

    /// The moves that go somewhere, in an order in which none overwrites one that is still to come.
    pub(crate) fn moves_in_place(&self) -> impl Iterator<Item = &Move> {
        let down = self.moves.iter().filter(|part| part.to < part.from);
        down.chain(self.moves.iter().rev().filter(|part| part.to > part.from))
    }

    /// The offsets of `page` that lie outside the stretch.
    fn outside(&self, page: usize) -> Mask {
        let offset = |index: u32| index.saturating_sub(page_start(page)).min(PAGE);
        let mut outside = Mask::FULL;
        outside.subtract(&Mask::of(offset(self.span.start)..offset(self.span.end)));
        outside
    }

    /// The moves out of `page`.
    fn moves_from(&self, page: usize) -> impl Iterator<Item = &Move> {
        let first = self.moves.partition_point(|part| page_of(part.from) < page);
        self.moves[first..].iter().take_while(move |part| page_of(part.from) == page)
    }

    /// The old offsets of `page` that are not dropped.
    pub(crate) fn survivors(&self, page: usize) -> Mask {
        let mut survivors = self.outside(page);
        for part in self.moves_from(page) {
            copy_bits(&Mask::FULL, &mut survivors, Move { to: part.from, ..*part });
        }
        survivors
    }

    /// Each of [`pages`](Self::pages) with its new mask, in a set whose old masks `mask_of` gives.
    pub(crate) fn renumber(&self, mask_of: impl Fn(usize) -> Mask) -> Vec<(usize, Mask)> {
        let mut masks = Vec::with_capacity(self.pages.len());
        for &page in &self.pages {
            let mut staying = mask_of(page);
            staying.intersect(&self.outside(page));
            masks.push((page, staying));
        }
        // The pages of the new indexes are consecutive, and the first in the list.
        let first = page_of(self.span.start);
        for same in self.moves.chunk_by(|a, b| page_of(a.from) == page_of(b.from)) {
            let old = mask_of(page_of(same[0].from));
            for &part in same {
                copy_bits(&old, &mut masks[page_of(part.to) - first].1, part);
            }
        }
        masks
    }
}

/// Sets in `target` the bits that a move takes there from `source`.
#[inline]
fn copy_bits(source: &Mask, target: &mut Mask, part: Move) {
    let (mut from, mut to, mut left) = (part.from % PAGE, part.to % PAGE, part.len);
    while left > 0 {
        let count = left.min(64 - from % 64).min(64 - to % 64);
        let bits = source.0[from as usize / 64] >> (from % 64) & low_bits(count);
        target.0[to as usize / 64] |= bits << (to % 64);
        (from, to, left) = (from + count, to + count, left - count);
    }
}
