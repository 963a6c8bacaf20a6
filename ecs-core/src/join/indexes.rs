//! The matches of a join as bare indexes, for callers that need no values.

use std::ops::Range;

use super::room::{Room, Search};
use super::search::Stop;
use super::{Join, Matches, Set, Walk};
use crate::bits::Bits;
use crate::cpu::dispatch;
use crate::mask::{WORDS, ones, page_of, page_start, spans};

/// Some matches, in the form in which they were found.
enum Found {
    /// Consecutive indexes of one page.
    Run(Range<u32>),
    /// The offsets in the room's mask.
    Masked,
    /// So many of the room's indexes.
    Points(usize),
}

impl Join<'_> {
    #[inline(never)]
    fn next_exact(&self, room: &mut Room) -> Option<Found> {
        dispatch(
            self,
            room,
            #[inline(always)]
            |join, room| {
                Some(match join.next_stop(room, true)? {
                    Stop::Points(len) => Found::Points(len),
                    Stop::Page(page) => {
                        join.match_page(room, page).map_or(Found::Masked, Found::Run)
                    }
                })
            },
        )
    }

    /// Calls `visit(word, bits)` with the matches in `range`, ascending. A word may come again.
    #[inline]
    fn words(&self, range: Range<u32>, mut visit: impl FnMut(usize, u64)) {
        let room = &mut *Search::new(range);
        while let Some(found) = self.next_exact(room) {
            match found {
                Found::Run(run) => spans(run).for_each(|(at, bits)| visit(at, bits)),
                Found::Masked => {
                    let words = (room.page * WORDS..).zip(room.mask.0);
                    words.filter(|word| word.1 != 0).for_each(|(at, bits)| visit(at, bits));
                }
                Found::Points(len) => {
                    for same in room.indexes[..len].chunk_by(|a, b| a / 64 == b / 64) {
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
        let room = &mut *Search::new(self.range());
        while let Some(found) = self.next_exact(room) {
            match found {
                Found::Run(run) => visit(run),
                Found::Masked => {
                    let origin = page_start(room.page);
                    room.mask.runs().for_each(|run| visit(origin + run.start..origin + run.end));
                }
                Found::Points(len) => {
                    let adjacent = |&a: &u32, &b: &u32| a + 1 == b && page_of(a) == page_of(b);
                    for run in room.indexes[..len].chunk_by(adjacent) {
                        visit(run[0]..run[0] + run.len() as u32);
                    }
                }
            }
        }
    }

    /// The first `N` matches, as far as there are any.
    fn first_indexes<const N: usize>(&self) -> [Option<u32>; N] {
        let (room, mut firsts) = (&mut *Search::new(self.range()), [None; N]);
        while firsts.contains(&None)
            && let Some(found) = self.next_exact(room)
        {
            let mut take = |indexes: &mut dyn Iterator<Item = u32>| {
                let free = firsts.iter_mut().filter(|first| first.is_none());
                free.for_each(|first| *first = indexes.next());
            };
            match found {
                Found::Run(mut run) => take(&mut run),
                Found::Masked => {
                    take(&mut room.mask.runs().flatten().map(|at| page_start(room.page) + at));
                }
                Found::Points(len) => take(&mut room.indexes[..len].iter().copied()),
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
        let (room, mut count) = (&mut *Search::new(self.range()), 0);
        while let Some(found) = self.next_exact(room) {
            count += match found {
                Found::Run(run) => run.len(),
                Found::Masked => room.mask.count() as usize,
                Found::Points(len) => len,
            };
        }
        count
    }
}

impl Matches for Join<'_> {
    #[allow(unsafe_code, reason = "the signature is the trait's, and the body is safe")]
    unsafe fn find(&self, walk: &mut Walk) -> bool {
        if self.had_empty_lead {
            return false;
        }
        let room = &mut **walk.search.get_or_insert_with(|| Search::new(walk.range.clone()));
        if room.is_done() {
            return false;
        }
        if let Some(batch) = self.next_plain_run(room) {
            walk.batch = batch;
            return true;
        }
        !room.is_done()
            && dispatch(
                self,
                (room, &mut walk.batch),
                #[inline(always)]
                |join, (room, out)| join.next_batch(room).map(|batch| *out = batch).is_some(),
            )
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
        self.required[0].set.has_at_most(limit)
    }

    fn may_change(&self) -> bool {
        self.sets().any(|set| matches!(set, Set::Tag(_)))
    }

    fn pin<'b>(&'b self, found: &'b Bits) -> Option<Join<'b>> {
        let mut join = Join::new(self.space);
        join.require(Set::Bits(found));
        self.reads.iter().for_each(|read| join.read(read.pool, read.is_required));
        Some(join)
    }
}
