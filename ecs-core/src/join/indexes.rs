//! The matches of a join as bare indexes, for callers that need no values.

use std::ops::Range;

use super::{Join, Matches, Walk};
use crate::bits::Bits;
use crate::mask::{WORDS, ones, page_of, spans};

impl Join<'_> {
    /// Calls `visit(word, bits)` with the matches in `range`, ascending. A word may come again.
    #[inline]
    fn for_each_word(&self, range: Range<u32>, mut visit: impl FnMut(usize, u64)) {
        let mut walk = Walk::new(range);
        while let Some(matches) = self.next_exact(&mut walk) {
            match matches {
                Matches::Run(run) => spans(run).for_each(|(at, bits)| visit(at, bits)),
                Matches::Masked(_) => {
                    let words = (walk.page * WORDS..).zip(walk.mask.0);
                    words.filter(|word| word.1 != 0).for_each(|(at, bits)| visit(at, bits));
                }
                Matches::Points(len) => {
                    walk.indexes[..len].iter().for_each(|i| visit(*i as usize / 64, 1 << (i % 64)));
                }
            }
        }
    }

    /// Adds the matches in `range` to `out`.
    pub fn collect(&self, range: Range<u32>, out: &mut Bits) {
        self.for_each_word(range, |at, bits| out.insert_word(at, bits));
    }

    /// As [`collect`](Self::collect), into shared bits that have room and are not among its sets.
    pub fn collect_shared(&self, range: Range<u32>, out: &Bits) {
        self.for_each_word(range, |at, bits| out.insert_word_shared(at, bits));
    }

    /// Calls `visit` with runs of matches, ascending. Each lies in one page.
    #[inline]
    pub fn for_each_run(&self, visit: impl FnMut(Range<u32>)) {
        self.for_each_run_in(self.range(), visit);
    }

    /// As [`for_each_run`](Self::for_each_run), for the matches in `range`.
    #[inline(always)]
    pub fn for_each_run_in(&self, range: Range<u32>, mut visit: impl FnMut(Range<u32>)) {
        let mut walk = Walk::new(range);
        while let Some(matches) = self.next_exact(&mut walk) {
            match matches {
                Matches::Run(run) => visit(run),
                Matches::Masked(origin) => {
                    for run in walk.mask.runs() {
                        visit(origin + run.start..origin + run.end);
                    }
                }
                Matches::Points(len) => {
                    let adjacent = |&a: &u32, &b: &u32| a + 1 == b && page_of(a) == page_of(b);
                    for run in walk.indexes[..len].chunk_by(adjacent) {
                        visit(run[0]..run[0] + run.len() as u32);
                    }
                }
            }
        }
    }

    /// The first `N` matches, as far as there are any.
    pub fn first_indexes<const N: usize>(&self) -> [Option<u32>; N] {
        let (mut walk, mut firsts) = (Walk::new(self.range()), [None; N]);
        while firsts.contains(&None)
            && let Some(matches) = self.next_exact(&mut walk)
        {
            let mut take = |indexes: &mut dyn Iterator<Item = u32>| {
                let free = firsts.iter_mut().filter(|first| first.is_none());
                free.for_each(|first| *first = indexes.next());
            };
            match matches {
                Matches::Run(mut run) => take(&mut run),
                Matches::Masked(origin) => {
                    take(&mut walk.mask.runs().flatten().map(|offset| origin + offset));
                }
                Matches::Points(len) => take(&mut walk.indexes[..len].iter().copied()),
            }
        }
        firsts
    }

    /// Whether nothing matches.
    pub fn is_empty(&self) -> bool {
        self.first_indexes() == [None]
    }

    /// How many indexes match.
    pub fn count(&self) -> usize {
        let (mut walk, mut count) = (Walk::new(self.range()), 0);
        while let Some(matches) = self.next_exact(&mut walk) {
            count += match matches {
                Matches::Run(run) => run.len(),
                Matches::Masked(_) => walk.mask.count() as usize,
                Matches::Points(len) => len,
            };
        }
        count
    }

    /// Parts of `range` with `size` matches each, and the remainder in the last. Counting matches
    /// makes the cuts independent of how the indexes were compacted. `size` is not zero.
    pub fn chunks(&self, range: Range<u32>, size: usize) -> Vec<Range<u32>> {
        let (mut chunks, mut start, mut wanted) = (Vec::new(), range.start, size);
        self.for_each_word(range.clone(), |at, mut bits| {
            while bits.count_ones() as usize >= wanted {
                let last = ones(bits).nth(wanted - 1).unwrap_or(63);
                let end = at as u32 * 64 + last + 1;
                chunks.push(start..end);
                (start, wanted, bits) = (end, size, bits & !1 << last);
            }
            wanted -= bits.count_ones() as usize;
        });
        chunks.extend((wanted < size).then_some(start..range.end));
        chunks
    }
}
