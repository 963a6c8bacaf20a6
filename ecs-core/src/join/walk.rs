//! The state of one traversal of a join, and the forms in which it gives matches.

use std::ops::Range;
use std::ptr;

use crate::mask::{Mask, WORDS, ones, page_start};
use crate::pool::RawPool;

/// Points that are found at a time. More of them need fewer calls, and cost more to set up.
const POINTS: usize = 128;

/// Some matches, in a form that is quick to visit.
#[derive(Clone, Debug)]
pub enum Matches {
    /// Consecutive indexes of one page.
    Run(Range<u32>),
    /// The offsets in [`Walk::mask`], of the page that begins at this index.
    Masked(u32),
    /// So many of [`Walk::points`].
    Points(usize),
}

/// How far a traversal has come, and what it found last.
#[derive(Debug)]
pub struct Walk {
    /// The indexes that are still to be looked at.
    pub(super) range: Range<u32>,
    pub(super) page: usize,
    pub(super) mask: Mask,
    pub(super) rest: Rest,
    pub(super) indexes: [u32; POINTS],
    /// The pool, if any, whose addresses for `indexes` are in `values`.
    pub(super) known: *const RawPool,
    pub(super) values: [*mut u8; POINTS],
}

/// What is still to be made of a walk's mask.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rest {
    Nothing,
    RunsFromOffset(u32),
    PointsFromWord(usize),
}

/// The single indexes that a walk found last.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    indexes: &'a [u32; POINTS],
    known: *const RawPool,
    values: &'a [*mut u8; POINTS],
}

impl<'a> Points<'a> {
    /// The first `len` of them.
    #[inline(always)]
    pub fn first(self, len: usize) -> &'a [u32] {
        &self.indexes[..len]
    }

    /// The index at a position.
    #[inline(always)]
    pub fn index(self, at: usize) -> u32 {
        self.indexes[at % POINTS]
    }

    /// The address of that index's value, if they were found by walking `pool`.
    #[inline(always)]
    pub fn known_address(self, pool: &RawPool, at: usize) -> Option<*mut u8> {
        ptr::eq(self.known, pool).then(|| self.values[at % POINTS])
    }

    /// The first `len` if a tag chose them, or else none. A tag's members change from frame to
    /// frame, so misses hide among hits, where the processor cannot overlap them by itself.
    #[inline(always)]
    pub fn worth_warming(self, len: usize) -> &'a [u32] {
        if self.known.is_null() { self.first(len) } else { &[] }
    }
}

impl Walk {
    /// A walk over the matches in `range`.
    #[inline]
    pub fn new(range: Range<u32>) -> Walk {
        let (indexes, values) = ([0; POINTS], [ptr::null_mut(); POINTS]);
        let (mask, rest, known) = (Mask::EMPTY, Rest::Nothing, ptr::null());
        Walk { range, page: 0, mask, rest, indexes, known, values }
    }

    /// The indexes among which the matches that it has not yet given are.
    #[inline]
    pub fn remaining(&self) -> Range<u32> {
        let start = match self.rest {
            Rest::Nothing => self.range.start,
            Rest::RunsFromOffset(offset) => page_start(self.page) + offset,
            Rest::PointsFromWord(word) => page_start(self.page) + word as u32 * 64,
        };
        start..self.range.end
    }

    /// What [`Matches::Masked`] refers to.
    #[inline(always)]
    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    /// What [`Matches::Points`] refers to.
    #[inline(always)]
    pub fn points(&self) -> Points<'_> {
        Points { indexes: &self.indexes, known: self.known, values: &self.values }
    }

    /// Keeps those of the first `len` indexes that pass, and returns their number.
    #[inline(always)]
    pub(super) fn retain(&mut self, len: usize, passes: impl Fn(u32) -> bool) -> usize {
        let mut kept = self.indexes[..len].iter().position(|&index| !passes(index)).unwrap_or(len);
        for at in kept + 1..len.min(POINTS) {
            let index = self.indexes[at];
            (self.indexes[kept % POINTS], self.values[kept % POINTS]) = (index, self.values[at]);
            kept += usize::from(passes(index));
        }
        kept
    }

    /// The next runs or points that the mask is to be cut into.
    #[inline(always)]
    pub(super) fn next_of_mask(&mut self) -> Option<Matches> {
        let origin = page_start(self.page);
        match std::mem::replace(&mut self.rest, Rest::Nothing) {
            Rest::Nothing => None,
            Rest::RunsFromOffset(from) => {
                let run = self.mask.next_run(from)?;
                self.rest = Rest::RunsFromOffset(run.end);
                Some(Matches::Run(origin + run.start..origin + run.end))
            }
            Rest::PointsFromWord(from) => {
                let mut len = 0;
                for at in from..WORDS {
                    if len + self.mask.0[at].count_ones() as usize > POINTS {
                        self.rest = Rest::PointsFromWord(at);
                        break;
                    }
                    for bit in ones(self.mask.0[at]) {
                        self.indexes[len] = origin + at as u32 * 64 + bit;
                        len += 1;
                    }
                }
                self.known = ptr::null();
                Some(Matches::Points(len))
            }
        }
    }
}
