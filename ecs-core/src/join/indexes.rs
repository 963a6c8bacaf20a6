//! The matches of a join as bare indexes, for callers that need no values.

use std::ops::Range;

use super::advance::Stop;
use super::search::{PooledSearch, Search};
use super::walk::WalkPosition;
use super::{Join, Matches, Set};
use crate::bits::Bits;
use crate::cpu::dispatch;
use crate::mask::{PAGE, WORDS, ones, page_of, page_start, spans};

/// Some matches, in the form in which they were found.
enum MatchedIndexes {
    /// Consecutive indexes of one page.
    Run(Range<u32>),
    /// The offsets in the search's mask.
    Masked,
    /// This many of the search's indexes.
    Points(usize),
}

impl Join<'_> {
    #[inline(never)]
    fn next_exact(&self, search: &mut Search) -> Option<MatchedIndexes> {
        dispatch(
            self,
            search,
            #[inline(always)]
            |join, search| {
                Some(match join.next_stop(search, true)? {
                    Stop::Points(len) => MatchedIndexes::Points(len),
                    Stop::Page(page) => join
                        .match_page(search, page)
                        .map_or(MatchedIndexes::Masked, MatchedIndexes::Run),
                })
            },
        )
    }

    /// Calls `visit(word, bits)` with the matches in `range`, ascending. A word may be repeated.
    #[inline]
    fn words(&self, range: Range<u32>, mut visit: impl FnMut(usize, u64)) {
        let search = &mut *PooledSearch::new(range);
        while let Some(found) = self.next_exact(search) {
            match found {
                MatchedIndexes::Run(run) => spans(run).for_each(|(at, bits)| visit(at, bits)),
                MatchedIndexes::Masked => {
                    let words = (search.page * WORDS..).zip(search.mask.0);
                    words.filter(|word| word.1 != 0).for_each(|(at, bits)| visit(at, bits));
                }
                MatchedIndexes::Points(len) => {
                    for same in search.indexes[..len].chunk_by(|a, b| a / 64 == b / 64) {
                        let bits = same.iter().fold(0, |bits, index| bits | 1 << (index % 64));
                        visit(same[0] as usize / 64, bits);
                    }
                }
            }
        }
    }

    /// Calls `visit` with runs of matches, ascending. Each lies in one page.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<u32>)) {
        let search = &mut *PooledSearch::new(self.range());
        while let Some(found) = self.next_exact(search) {
            match found {
                MatchedIndexes::Run(run) => visit(run),
                MatchedIndexes::Masked => {
                    let origin = page_start(search.page);
                    search.mask.runs().for_each(|run| visit(origin + run.start..origin + run.end));
                }
                MatchedIndexes::Points(len) => {
                    let adjacent = |&a: &u32, &b: &u32| a + 1 == b && page_of(a) == page_of(b);
                    for run in search.indexes[..len].chunk_by(adjacent) {
                        visit(run[0]..run[0] + run.len() as u32);
                    }
                }
            }
        }
    }

    /// The first `N` matches, padded with `None`.
    fn first_indexes<const N: usize>(&self) -> [Option<u32>; N] {
        let (search, mut firsts) = (&mut *PooledSearch::new(self.range()), [None; N]);
        while firsts.contains(&None)
            && let Some(found) = self.next_exact(search)
        {
            let mut take = |indexes: &mut dyn Iterator<Item = u32>| {
                let free = firsts.iter_mut().filter(|first| first.is_none());
                free.for_each(|first| *first = indexes.next());
            };
            match found {
                MatchedIndexes::Run(mut run) => take(&mut run),
                MatchedIndexes::Masked => {
                    take(&mut search.mask.runs().flatten().map(|at| page_start(search.page) + at));
                }
                MatchedIndexes::Points(len) => take(&mut search.indexes[..len].iter().copied()),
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
        let (search, mut count) = (&mut *PooledSearch::new(self.range()), 0);
        while let Some(found) = self.next_exact(search) {
            count += match found {
                MatchedIndexes::Run(run) => run.len(),
                MatchedIndexes::Masked => search.mask.count() as usize,
                MatchedIndexes::Points(len) => len,
            };
        }
        count
    }
}

impl Join<'_> {
    /// Continues a page that is being cut into runs.
    #[inline(never)]
    fn find_cut_run(&self, walk: &mut WalkPosition) -> bool {
        walk.search.as_mut().is_some_and(|search| self.next_run(search, &mut walk.batch))
            || self.find(walk)
    }

    #[inline(never)]
    fn find_by_search(&self, walk: &mut WalkPosition) -> bool {
        // Many tags are empty in most frames, and a search costs more than this test.
        if walk.search.is_none() && self.lead.next_page(0).is_none() {
            return false;
        }
        let search = &mut **walk.search.get_or_insert_with(|| PooledSearch::new(0..0));
        search.range = walk.range.clone();
        let is_found = dispatch(
            self,
            (&mut *search, &mut walk.batch),
            #[inline(always)]
            |join, (search, out)| join.next_batch(search, out),
        );
        walk.range.start = search.range.start;
        is_found
    }
}

impl Matches for Join<'_> {
    fn find(&self, walk: &mut WalkPosition) -> bool {
        if walk.search.as_ref().is_some_and(|search| search.uncut != PAGE) {
            return self.find_cut_run(walk);
        }
        !walk.range.is_empty()
            && (self.next_plain_run(walk).is_some()
                || !walk.range.is_empty() && self.find_by_search(walk))
    }

    fn for_each_word(&self, range: Range<u32>, visit: &mut dyn FnMut(usize, u64)) {
        self.words(range, visit);
    }

    fn chunks(&self, range: Range<u32>, size: usize) -> Vec<Range<u32>> {
        let (mut chunks, mut start, mut wanted) = (Vec::new(), range.start, size);
        self.words(range.clone(), |at, mut bits| {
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

    fn count(&self) -> usize {
        Join::count(self)
    }

    fn first_two(&self) -> [Option<u32>; 2] {
        self.first_indexes()
    }

    fn has_at_most(&self, limit: usize) -> bool {
        self.lead.has_at_most(limit)
    }

    fn may_change(&self) -> bool {
        self.sets().any(|set| matches!(set, Set::Tag(_)))
    }

    fn pin<'b>(&'b self, found: &'b Bits) -> Option<Join<'b>> {
        let mut join = Join::new(self.space);
        join.require(Set::Bits(found));
        join.reads.extend_from_slice(&self.reads);
        join.lead = Set::Bits(found);
        Some(join)
    }

    fn variant(&self, number: usize) -> Option<Join<'_>> {
        Join::variant(self, number)
    }
}
