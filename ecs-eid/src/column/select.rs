//! From the eids that a group lists to the indexes of those that are live, and back.

use std::ops::{AddAssign, Range};

use ecs_core::raw::{Bits, Stretch, WORDS, low_bits, ones};

use super::Column;

/// An index that has no other this near finds its eid alone, without the directory.
const NEAR: u32 = 8;

/// Moves the `n`th bit of `bits` to the position of the `n`th set bit of `present`. Costs a step for
/// each hole of `present`, unless `bits` is empty or full.
#[inline(always)]
fn deposit(mut bits: u64, present: u64) -> u64 {
    if bits == low_bits(present.count_ones()) {
        return present;
    }
    let mut holes = !present;
    // Adding the bits at and above a hole to themselves shifts them past it.
    while let above @ 1.. = bits & (holes & holes.wrapping_neg()).wrapping_neg() {
        (bits, holes) = (bits + above, holes & (holes - 1));
    }
    bits
}

/// How many of some eids are in each state. The rest are dead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// How many are live.
    pub live: usize,
    /// How many are unloaded.
    pub unloaded: usize,
}

impl AddAssign for Found {
    #[inline(always)]
    fn add_assign(&mut self, other: Found) {
        self.live += other.live;
        self.unloaded += other.unloaded;
    }
}

/// Between 1 and 64 consecutive eids that do not cross a multiple of 64. One directory lookup finds
/// them all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    /// The first eid.
    pub first: u64,
    /// How many there are.
    pub count: u64,
}

impl Span {
    /// Cuts the run of `count` eids from `first`, which is not empty, into spans.
    #[inline(always)]
    pub fn cut(mut first: u64, mut count: u64, mut visit: impl FnMut(Span)) {
        while count > 64 - first % 64 {
            let span = Span { first, count: 64 - first % 64 };
            visit(span);
            (first, count) = (first + span.count, count - span.count);
        }
        visit(Span { first, count });
    }
}

impl Column {
    /// Calls `visit(word, bits)` with the indexes of the live ones among the `count` eids from
    /// `first`.
    #[inline(always)]
    fn find_run(&self, first: u64, count: u64, mut visit: impl FnMut(usize, u64)) -> Found {
        let mut found = Found::default();
        self.for_each_word(
            first,
            count,
            #[inline(always)]
            |at, bits| {
                let live = bits & self.space.live().word(at);
                let unloaded = bits & self.space.unloaded().word(at);
                found.live += live.count_ones() as usize;
                found.unloaded += unloaded.count_ones() as usize;
                visit(at, live);
            },
        );
        found
    }

    /// The states of the `count` eids from `first`.
    #[inline]
    pub fn count_run(&self, first: u64, count: u64) -> Found {
        self.find_run(first, count, |_, _| {})
    }

    /// Sets the indexes of the live ones among the `count` eids from `first`.
    #[inline(always)]
    pub fn select_run(&self, first: u64, count: u64, out: &mut Bits) -> Found {
        self.find_run(
            first,
            count,
            #[inline(always)]
            |at, live| out.insert_word(at, live),
        )
    }

    /// Pushes the indexes of those eids of `spans` that are in the column, whatever their state. No
    /// lookup waits for another, so their cache misses overlap.
    #[inline(always)]
    pub fn find_spans(&self, mut spans: &[Span], out: &mut Vec<Stretch>) {
        while !spans.is_empty() {
            let start = out.len();
            out.resize(start + 2 * spans.len(), Stretch::default());
            let (done, len) = self.find_direct_spans(spans, &mut out[start..]);
            out.truncate(start + len);
            spans = &spans[done..];
            while let [span, rest @ ..] = spans
                && self.directory.direct_word(span.first).is_none()
            {
                self.find_thin_span(*span, out);
                spans = rest;
            }
        }
    }

    /// Stops at the first span whose leaf is not in the directory's table. Returns how many spans
    /// it has found, and how many stretches it has written.
    #[inline(always)]
    fn find_direct_spans(&self, spans: &[Span], out: &mut [Stretch]) -> (usize, usize) {
        let mut len = 0;
        for (done, &Span { first, count }) in spans.iter().enumerate() {
            let Some(word) = self.directory.direct_word(first) else { return (done, len) };
            let mut present = (word.mask >> (first % 64) << (64 - count)).count_ones();
            let mut index = word.rank(first);
            if index % 64 + present > 64 {
                let part = 64 - index % 64;
                out[len] = Stretch::new(index, part);
                (index, present, len) = (index + part, present - part, len + 1);
            }
            out[len] = Stretch::new(index, present);
            len += 1;
        }
        (spans.len(), len)
    }

    #[inline(never)]
    fn find_thin_span(&self, Span { first, count }: Span, out: &mut Vec<Stretch>) {
        self.for_each_word(first, count, |at, bits| {
            out.push(Stretch::new(at as u32 * 64 + bits.trailing_zeros(), bits.count_ones()));
        });
    }

    /// Sets the indexes of the unloaded ones among the `count` eids from `first`.
    pub fn select_unloaded(&self, first: u64, count: u64, out: &mut Bits) {
        let unloaded = self.space.unloaded();
        self.for_each_word(first, count, |at, bits| out.insert_word(at, bits & unloaded.word(at)));
    }

    /// Calls `visit` with the index of each of the `count` eids from `first` that is in the column.
    pub fn for_each_index(&self, first: u64, count: u64, mut visit: impl FnMut(u32)) {
        self.for_each_word(first, count, |at, bits| {
            ones(bits).for_each(|bit| visit(at as u32 * 64 + bit));
        });
    }

    /// Calls `visit(eid, sets)` with the eids of the indexes in some `sets` of bits of word `at`,
    /// ascending. Those indexes must be in use. In each call, bit `n` of each set stands for
    /// `eid + n`, and one of the sets has bit 0.
    #[inline(always)]
    pub fn for_each_eid_stretch<const N: usize>(
        &self,
        at: usize,
        sets: [u64; N],
        mut visit: impl FnMut(u64, [u64; N]),
    ) {
        let mut rest = sets.iter().fold(0, |all, set| all | set);
        let Some(page) = self.pages.get(at / WORDS).filter(|_| rest != 0) else { return };
        // Callers continue with the next page.
        self.pages.get(at / WORDS + 1).inspect(|next| next.prefetch(at * 64));
        while rest != 0 {
            let low = rest.trailing_zeros();
            let (eid, later) = (page.get(at * 64 + low as usize), rest >> low);
            // The eids from `eid` on that have the indexes from `low` on.
            let present = match page.is_consecutive() {
                true => u64::MAX,
                false if later & low_bits(NEAR) == 1 => 1,
                false => self.directory.word(eid).map_or(1, |word| word.mask >> (eid % 64)),
            };
            let window = low_bits(present.count_ones());
            let mut eids = sets;
            eids.iter_mut().for_each(|set| *set = deposit(*set >> low & window, present));
            visit(eid, eids);
            rest &= !(window << low);
        }
    }

    /// Calls `visit(first, count)` with runs of the eids at `indexes`, which are in use.
    pub fn for_each_eid_run(&self, indexes: &Bits, mut visit: impl FnMut(u64, u64)) {
        indexes.for_each_run(|run| self.for_each_eid_run_in(run, &mut visit));
    }

    /// As [`for_each_eid_run`](Self::for_each_eid_run), for one run of indexes, which must not be
    /// empty.
    fn for_each_eid_run_in(&self, run: Range<u32>, visit: &mut impl FnMut(u64, u64)) {
        let eid = |index| self.eid_at(index).get();
        let (mut first, mut count) = (eid(run.start), run.len() as u64);
        if eid(run.end - 1) - first >= count {
            count = 0;
            for next in run.map(eid) {
                if next != first + count {
                    visit(first, count);
                    (first, count) = (next, 0);
                }
                count += 1;
            }
        }
        visit(first, count);
    }
}
