//! The union of many small sets of indexes, any of which can be replaced.

use std::ops::Range;

use crate::join::fit;
use crate::mask::{Mask, PAGE, ones, page_of, page_start};
use crate::step::Step;

/// Indexes in an entry.
const SPAN: u32 = u32::BITS;
/// An entry with more indexes than this is better handled with its whole page.
const THIN: u32 = 4;
const SOURCE_BITS: u32 = 13;

/// Which of the sets some indexes came from. Sets may share one, and are then replaced together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source(u16);

impl Source {
    const COUNT: usize = 1 << SOURCE_BITS;

    /// The source for the set that has this number. Numbers along the rows and columns of a grid
    /// rarely share one.
    #[inline]
    pub fn of(number: u32) -> Source {
        Source((number.wrapping_mul(0x9e37_79b1) >> (u32::BITS - SOURCE_BITS)) as u16)
    }
}

/// A set of sources.
#[derive(Debug)]
pub struct Sources([u64; Source::COUNT / 64]);

impl Default for Sources {
    fn default() -> Sources {
        Sources([0; _])
    }
}

impl Sources {
    /// Adds `source`.
    #[inline]
    pub fn insert(&mut self, source: Source) {
        self.0[usize::from(source.0) / 64] |= 1 << (source.0 % 64);
    }

    /// Whether it has `source`.
    #[inline]
    pub fn contains(&self, source: Source) -> bool {
        self.0[usize::from(source.0) % Source::COUNT / 64] >> (source.0 % 64) & 1 != 0
    }
}

/// What one source has among `SPAN` aligned indexes: from the top, which those are, the source, and
/// a bit for each. So entries sort as numbers do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u64);

impl Entry {
    #[inline(always)]
    fn new(start: u32, source: Source, bits: u32) -> Entry {
        let key = (start / SPAN) << SOURCE_BITS | u32::from(source.0);
        Entry(u64::from(key) << SPAN | u64::from(bits))
    }

    /// The first index that it could have.
    #[inline(always)]
    fn start(self) -> u32 {
        (self.0 >> (SPAN + SOURCE_BITS)) as u32 * SPAN
    }

    #[inline(always)]
    fn source(self) -> Source {
        Source((self.0 >> SPAN) as u16 % Source::COUNT as u16)
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        self.0 as u32
    }
}

/// Indexes, in 8 bytes for each that is scattered and for each 32 that are adjacent. Unlike a
/// bitset, it takes nothing for the indexes that it lacks.
#[derive(Debug, Default)]
pub struct Union {
    /// Ascending, and never without bits. Several may have the same start.
    entries: Vec<Entry>,
}

/// Indexes on their way into a [`Union`].
#[derive(Debug, Default)]
pub struct Arrivals(Vec<Entry>);

impl Arrivals {
    /// With room for so many scattered indexes.
    pub fn with_capacity(capacity: usize) -> Arrivals {
        Arrivals(Vec::with_capacity(capacity))
    }

    /// Adds `bits` of the word `at`.
    #[inline(always)]
    pub fn push_word(&mut self, source: Source, at: usize, bits: u64) {
        self.push(Entry::new(at as u32 * 64, source, bits as u32));
        self.push(Entry::new(at as u32 * 64 + SPAN, source, (bits >> SPAN) as u32));
    }

    /// Adds scattered indexes.
    #[inline(always)]
    pub fn extend(&mut self, source: Source, indexes: &[u32]) {
        self.0.extend(indexes.iter().map(|&index| Entry::new(index, source, 1 << (index % SPAN))));
    }

    #[inline(always)]
    fn push_index(&mut self, source: Source, index: u32) {
        self.push(Entry::new(index, source, 1 << (index % SPAN)));
    }

    #[inline(always)]
    fn push(&mut self, entry: Entry) {
        match self.0.last_mut() {
            _ if entry.bits() == 0 => {}
            Some(last) if (last.0 ^ entry.0) >> SPAN == 0 => last.0 |= entry.0,
            _ => self.0.push(entry),
        }
    }
}

impl Union {
    /// Drops what came from the `stale` sources, and adds `arrivals`. It costs a step for each
    /// entry, and a merge of the stretches in which the arrivals ascend.
    pub fn replace(&mut self, stale: &Sources, Arrivals(mut arrivals): Arrivals) {
        let mut kept = 0;
        for at in 0..self.entries.len() {
            let entry = self.entries[at];
            self.entries[kept] = entry;
            kept += usize::from(!stale.contains(entry.source()));
        }
        arrivals.sort();
        self.entries.truncate(kept);
        self.entries.reserve_exact(arrivals.len());
        self.entries.extend_from_slice(&arrivals);
        self.entries.sort();
        fit(&mut self.entries);
    }

    /// Drops every index.
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// Renumbers the indexes that `step` moves, and drops those that it drops.
    pub fn rearrange(&mut self, step: &Step) {
        let first = self.position_of(step.to().start);
        let count = self.entries[first..].partition_point(|entry| entry.start() < step.from().end);
        let mut moved = Arrivals::default();
        for entry in &self.entries[first..][..count] {
            let indexes = ones(entry.bits().into()).map(|bit| entry.start() + bit);
            for index in indexes.filter_map(|index| step.renumber(index)) {
                moved.push_index(entry.source(), index);
            }
        }
        moved.0.sort();
        self.entries.splice(first..first + count, moved.0);
    }

    /// Whether `is_wanted(word)` lacks all the indexes of most of a few entries, which `seed` picks.
    pub fn looks_idle(&self, seed: u64, wanted: impl Fn(usize) -> u64) -> bool {
        const SAMPLES: usize = 8;
        let stride = self.entries.len() / SAMPLES;
        if stride < SAMPLES {
            return false;
        }
        let samples = self.entries[seed as usize % stride..].iter().step_by(stride).take(SAMPLES);
        let is_idle = |entry: &&Entry| {
            (wanted(entry.start() as usize / 64) >> (entry.start() % 64)) as u32 & entry.bits() == 0
        };
        samples.filter(is_idle).count() >= SAMPLES * 3 / 4
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>()
    }

    /// The position of the first entry that could have `index` or a later one.
    #[inline(always)]
    fn position_of(&self, index: u32) -> usize {
        self.entries.partition_point(|entry| entry.start() + SPAN <= index)
    }

    /// The entries from the first that could have `index` or a later one.
    #[inline(always)]
    fn from(&self, index: u32) -> &[Entry] {
        &self.entries[self.position_of(index)..]
    }

    pub(crate) fn contains(&self, index: u32) -> bool {
        let mut near = self.from(index).iter().take_while(|entry| entry.start() <= index);
        near.any(|entry| entry.bits() >> (index % SPAN) & 1 != 0)
    }

    pub(crate) fn mask(&self, page: usize) -> Mask {
        let mut mask = Mask::EMPTY;
        for entry in self.from(page_start(page)).iter().take_while(|e| page_of(e.start()) == page) {
            let offset = entry.start() % PAGE;
            mask.0[offset as usize / 64] |= u64::from(entry.bits()) << (offset % 64);
        }
        mask
    }

    pub(crate) fn next_page(&self, from: usize) -> Option<usize> {
        self.from(page_start(from)).first().map(|entry| page_of(entry.start()))
    }

    /// Roughly how many steps it takes to walk.
    pub(crate) fn weight(&self) -> u32 {
        self.entries.len().try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn has_at_most(&self, limit: usize) -> bool {
        let mut counts = self.entries.iter().map(|entry| entry.bits().count_ones() as usize);
        counts.try_fold(limit, usize::checked_sub).is_some()
    }

    /// Copies indexes from the start of `range` into `out`, for as long as they are thinly spread
    /// and fit. Returns their number and moves the start past them.
    #[inline(always)]
    pub(crate) fn gather(&self, range: &mut Range<u32>, out: &mut [u32]) -> usize {
        let (mut rest, mut len, mut resume) = (self.from(range.start), 0, range.end);
        while let [first, later @ ..] = rest
            && first.start() < range.end
        {
            let (start, mut bits) = (first.start(), first.bits());
            rest = later;
            while let [same, later @ ..] = rest
                && same.start() == start
            {
                (bits, rest) = (bits | same.bits(), later);
            }
            if start < range.start {
                bits &= u32::MAX << (range.start % SPAN);
            }
            let count = bits.count_ones();
            if count > THIN || out.len() - len < THIN as usize {
                resume = start;
                break;
            }
            out[len] = start + bits.trailing_zeros();
            for (slot, bit) in (len + 1..).zip(ones((bits & bits.wrapping_sub(1)).into())) {
                out[slot] = start + bit;
            }
            len += count as usize;
        }
        while len > 0 && out[len - 1] >= range.end {
            len -= 1;
        }
        range.start = resume.max(range.start);
        len
    }
}
