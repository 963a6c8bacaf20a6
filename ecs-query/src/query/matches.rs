//! The matches of a join as bare indexes, for callers that need no values.

use std::ops::Range;

use ecs_core::raw::{WORDS, page_of, page_start, spans};

use super::join::{Join, Piece, Walk};

impl Join<'_> {
    /// Calls `visit(word, bits)` with the matches, ascending. A word may come more than once.
    #[inline]
    pub(crate) fn for_each_word(&self, mut visit: impl FnMut(usize, u64)) {
        let mut walk = Walk::new(self.range());
        while let Some(piece) = self.next_exact(&mut walk) {
            match piece {
                Piece::Run(run) => spans(run).for_each(|(at, bits)| visit(at, bits)),
                Piece::Masked => {
                    let words = (walk.page * WORDS..).zip(walk.mask.0);
                    words.filter(|word| word.1 != 0).for_each(|(at, bits)| visit(at, bits));
                }
                Piece::Points(len) => {
                    walk.indexes[..len].iter().for_each(|i| visit(*i as usize / 64, 1 << (i % 64)));
                }
            }
        }
    }

    /// Calls `visit` with runs of matches, ascending. Each lies in one page.
    #[inline(always)]
    pub(crate) fn for_each_run(&self, mut visit: impl FnMut(Range<u32>)) {
        let mut walk = Walk::new(self.range());
        while let Some(piece) = self.next_exact(&mut walk) {
            match piece {
                Piece::Run(run) => visit(run),
                Piece::Masked => {
                    let origin = page_start(walk.page);
                    for run in walk.mask.runs() {
                        visit(origin + run.start..origin + run.end);
                    }
                }
                Piece::Points(len) => {
                    let adjacent = |&a: &u32, &b: &u32| a + 1 == b && page_of(a) == page_of(b);
                    for run in walk.indexes[..len].chunk_by(adjacent) {
                        visit(run[0]..run[0] + run.len() as u32);
                    }
                }
            }
        }
    }

    /// The first `N` matches, as far as there are any.
    pub(super) fn first_indexes<const N: usize>(&self) -> [Option<u32>; N] {
        let (mut walk, mut firsts) = (Walk::new(self.range()), [None; N]);
        while firsts.contains(&None)
            && let Some(piece) = self.next_exact(&mut walk)
        {
            let mut take = |indexes: &mut dyn Iterator<Item = u32>| {
                let free = firsts.iter_mut().filter(|first| first.is_none());
                free.for_each(|first| *first = indexes.next());
            };
            match piece {
                Piece::Run(mut run) => take(&mut run),
                Piece::Masked => {
                    take(&mut walk.mask.runs().flatten().map(|at| page_start(walk.page) + at));
                }
                Piece::Points(len) => take(&mut walk.indexes[..len].iter().copied()),
            }
        }
        firsts
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first_indexes() == [None]
    }

    pub(crate) fn count(&self) -> usize {
        let (mut walk, mut count) = (Walk::new(self.range()), 0);
        while let Some(piece) = self.next_exact(&mut walk) {
            count += match piece {
                Piece::Run(run) => run.len(),
                Piece::Masked => walk.mask.count() as usize,
                Piece::Points(len) => len,
            };
        }
        count
    }

    /// Ranges of indexes with `size` matches each, and the remainder in the last. Counting matches
    /// makes the cuts independent of how the world was compacted.
    #[cfg(feature = "rayon")]
    pub(super) fn chunks(&self, size: usize) -> Vec<Range<u32>> {
        let (mut chunks, mut start, mut wanted) = (Vec::new(), 0, size);
        self.for_each_word(|at, mut bits| {
            while bits.count_ones() as usize >= wanted {
                let last = ecs_core::raw::ones(bits).nth(wanted - 1).unwrap_or(63);
                let end = at as u32 * 64 + last + 1;
                chunks.push(start..end);
                (start, wanted, bits) = (end, size, bits & !1 << last);
            }
            wanted -= bits.count_ones() as usize;
        });
        chunks.extend((wanted < size).then_some(start..self.range().end));
        chunks
    }
}
