//! The union of many small sets of indexes, any of which can be replaced.

mod merge;
mod source;

use std::ops::Range;

pub use source::{Source, Sources};

use crate::join::fit;
use crate::mask::{Mask, PAGE, ones, page_of, page_start};
use crate::step::Step;

/// Indexes in an entry.
const SPAN: u32 = u16::BITS;
/// A span with more indexes than this is better handled with its whole page. So are `CROWD` entries
/// within half a page.
const THIN: u32 = 4;
const CROWD: usize = 64;

/// What one source has among `SPAN` aligned indexes: from the top, the first of them, the source,
/// and a bit for each. So entries sort as numbers do, and that is how they are stored.
#[derive(Clone, Copy)]
struct Entry(u64);

impl Entry {
    /// `bits`, which are not zero, of the span of `index`.
    #[inline(always)]
    fn new(index: u32, source: Source, bits: u16) -> Entry {
        let first = index / SPAN * SPAN + bits.trailing_zeros();
        Entry(u64::from(first) << 32 | u64::from(source.0) << 16 | u64::from(bits))
    }

    #[inline(always)]
    fn single(index: u32, source: Source) -> Entry {
        Entry(u64::from(index) << 32 | u64::from(source.0) << 16 | 1 << (index % SPAN))
    }

    #[inline(always)]
    fn first(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Where its span begins.
    #[inline(always)]
    fn start(self) -> u32 {
        self.first() / SPAN * SPAN
    }

    #[inline(always)]
    fn source(self) -> Source {
        Source((self.0 >> 16) as u16)
    }

    #[inline(always)]
    fn bits(self) -> u16 {
        self.0 as u16
    }
}

#[inline(always)]
fn entries(numbers: &[u64]) -> impl Iterator<Item = Entry> + Clone {
    numbers.iter().copied().map(Entry)
}

/// Indexes, in 8 bytes for each that is scattered and for each 16 that are adjacent. Unlike a
/// bitset, it takes nothing for the indexes that it lacks.
#[derive(Debug, Default)]
pub struct Union {
    /// Entries, ascending. Several may have the same span, and the same index.
    entries: Vec<u64>,
}

/// Indexes on their way into a [`Union`].
#[derive(Debug, Default)]
pub struct Arrivals(Vec<u64>);

impl Arrivals {
    /// With room for so many scattered indexes, and for so many more that are adjacent.
    pub fn with_capacity(scattered: usize, adjacent: usize) -> Arrivals {
        Arrivals(Vec::with_capacity(scattered + adjacent / SPAN as usize))
    }

    /// Adds `bits` of the word `at`.
    #[inline(always)]
    pub fn push_word(&mut self, source: Source, at: usize, bits: u64) {
        for offset in (0..64).step_by(SPAN as usize).filter(|by| (bits >> by) as u16 != 0) {
            self.0.push(Entry::new(at as u32 * 64 + offset, source, (bits >> offset) as u16).0);
        }
    }

    /// Adds scattered indexes.
    #[inline(always)]
    pub fn extend(&mut self, source: Source, indexes: &[u32]) {
        self.0.extend(indexes.iter().map(|&index| Entry::single(index, source).0));
    }

    /// Adds `index`, to the last entry if it can.
    fn push(&mut self, source: Source, index: u32) {
        let new = Entry::single(index, source);
        let fits = |last: Entry| {
            last.start() == new.start() && last.source() == source && last.first() < index
        };
        match self.0.last_mut() {
            Some(last) if fits(Entry(*last)) => *last |= u64::from(new.bits()),
            _ => self.0.push(new.0),
        }
    }
}

impl Union {
    /// Drops what came from the `stale` sources, and adds `arrivals`. It costs a step for each
    /// entry, and a merge of the stretches in which the arrivals ascend.
    pub fn replace(&mut self, stale: &Sources, arrivals: Arrivals) {
        let (entries, mut kept) = (&mut self.entries[..], 0);
        for at in 0..entries.len() {
            let entry = entries[at];
            entries[kept] = entry;
            kept += usize::from(!stale.contains(Entry(entry).source()));
        }
        self.entries = merge::merged(&entries[..kept], &merge::sorted(arrivals.0));
    }

    /// Drops every index.
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// Renumbers the indexes that `step` moves, and drops those that it drops.
    pub fn rearrange(&mut self, step: &Step) {
        let first = self.position_of(step.to().start);
        let later = entries(&self.entries[first..]);
        let touched = later.take_while(|entry| entry.start() < step.from().end);
        let count = touched.clone().count();
        let mut moved = Arrivals::with_capacity(count, 0);
        for entry in touched {
            let indexes = ones(entry.bits().into()).map(|bit| entry.start() + bit);
            for index in indexes.filter_map(|index| step.renumber(index)) {
                moved.push(entry.source(), index);
            }
        }
        self.entries.reserve_exact(moved.0.len().saturating_sub(count));
        self.entries.splice(first..first + count, merge::sorted(moved.0));
        fit(&mut self.entries);
    }

    /// Whether `wanted(word)` lacks all the indexes of most of a few entries, which `seed` picks.
    pub fn looks_idle(&self, seed: u64, wanted: impl Fn(usize) -> u64) -> bool {
        const SAMPLES: usize = 8;
        let stride = self.entries.len() / SAMPLES;
        if stride < SAMPLES {
            return false;
        }
        let samples = self.entries[seed as usize % stride..].iter().step_by(stride).take(SAMPLES);
        let is_idle = |entry: &Entry| {
            (wanted(entry.start() as usize / 64) >> (entry.start() % 64)) as u16 & entry.bits() == 0
        };
        samples.copied().map(Entry).filter(is_idle).count() >= SAMPLES * 3 / 4
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>()
    }

    /// The position of the first entry that could have `index` or a later one.
    #[inline(always)]
    fn position_of(&self, index: u32) -> usize {
        let start = u64::from(index / SPAN * SPAN) << 32;
        self.entries.partition_point(|&entry| entry < start)
    }

    /// The entries from the first that could have `index` or a later one.
    #[inline(always)]
    fn from(&self, index: u32) -> impl Iterator<Item = Entry> {
        entries(&self.entries[self.position_of(index)..])
    }

    pub(crate) fn contains(&self, index: u32) -> bool {
        let mut near = self.from(index).take_while(|entry| entry.first() <= index);
        near.any(|entry| entry.bits() >> (index % SPAN) & 1 != 0)
    }

    pub(crate) fn mask(&self, page: usize) -> Mask {
        let mut mask = Mask::EMPTY;
        for entry in self.from(page_start(page)).take_while(|e| page_of(e.first()) == page) {
            let offset = entry.start() % PAGE;
            mask.0[offset as usize / 64] |= u64::from(entry.bits()) << (offset % 64);
        }
        mask
    }

    pub(crate) fn next_page(&self, from: usize) -> Option<usize> {
        self.from(page_start(from)).next().map(|entry| page_of(entry.first()))
    }

    /// Roughly how many steps it takes to walk.
    pub(crate) fn weight(&self) -> u32 {
        self.entries.len().try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn has_at_most(&self, limit: usize) -> bool {
        let mut counts = entries(&self.entries).map(|entry| entry.bits().count_ones() as usize);
        counts.try_fold(limit, usize::checked_sub).is_some()
    }

    /// Copies indexes from the start of `range` into `out`, for as long as they are thinly spread
    /// and fit. Returns their number and moves the start past them.
    #[inline(never)]
    pub(crate) fn gather(&self, range: &mut Range<u32>, out: &mut [u32]) -> usize {
        let rest = &self.entries[self.position_of(range.start)..];
        if let Some(&[first, .., last]) = rest.first_chunk::<CROWD>()
            && Entry(last).first() - Entry(first).first() < PAGE / 2
        {
            range.start = Entry(first).first().clamp(range.start, range.end);
            return 0;
        }
        // What is below `next` has been given, or is not wanted.
        let (mut len, mut next, mut resume) = (0, range.start, range.end);
        for (at, entry) in entries(rest).enumerate() {
            if len + THIN as usize >= out.len() || entry.first() >= range.end {
                resume = entry.first();
                break;
            }
            if entry.bits() & entry.bits().wrapping_sub(1) == 0 {
                out[len] = entry.first();
                len += usize::from(entry.first() >= next);
                next = next.max(entry.first() + 1);
                continue;
            }
            std::hint::cold_path();
            let same = entries(&rest[at..]).take_while(|other| other.start() == entry.start());
            let bits = same.fold(0, |bits, other| bits | other.bits());
            if bits.count_ones() > THIN {
                resume = entry.first();
                break;
            }
            let indexes = ones(bits.into()).map(|bit| entry.start() + bit);
            for index in indexes.filter(|index| (next..range.end).contains(index)) {
                out[len] = index;
                len += 1;
            }
            next = next.max(entry.start() + SPAN);
        }
        range.start = resume.max(next).min(range.end);
        len
    }
}
