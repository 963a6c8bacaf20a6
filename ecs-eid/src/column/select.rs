//! From the eids that a group lists to the indexes of those that are live, and back.

use std::ops::{AddAssign, Range};

use ecs_core::raw::{Bits, WORDS, low_bits, ones};

use super::Column;

/// How many of some eids are in each state. The rest are dead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// Those that are live.
    pub live: usize,
    /// Those that are unloaded.
    pub unloaded: usize,
}

impl AddAssign for Found {
    #[inline(always)]
    fn add_assign(&mut self, other: Found) {
        self.live += other.live;
        self.unloaded += other.unloaded;
    }
}

/// Stands for the number of a span's indexes where the directory does not have them.
const THIN: u32 = 128;

/// At least one of 64 aligned eids, and all consecutive. One look at the directory finds them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    /// The first eid.
    pub first: u64,
    /// How many there are.
    pub count: u64,
}

impl Span {
    /// How many are selected at a time. More push each other out of the first cache.
    pub const BATCH: usize = 192;

    /// Cuts the run of `count` eids from `first`, which is not empty, into spans.
    #[inline(always)]
    pub fn cut(mut first: u64, mut count: u64, mut visit: impl FnMut(Span)) {
        loop {
            let span = Span { first, count: count.min(64 - first % 64) };
            visit(span);
            if span.count == count {
                return;
            }
            (first, count) = (first + span.count, count - span.count);
        }
    }
}

impl Column {
    /// Calls `visit(word, bits)` with the indexes of the live ones among the `count` eids from `first`.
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

    /// Calls `visit(word, bits)` with the indexes of the live eids of at most [`Span::BATCH`] spans,
    /// and `counted(span, live)` with their number in each. `bits` may be zero.
    ///
    /// All are found before any is tested, so that their cache misses overlap.
    #[inline(always)]
    pub fn select_spans(
        &self,
        spans: &[Span],
        mut visit: impl FnMut(usize, u64),
        mut counted: impl FnMut(Span, u32),
    ) {
        let mut places = [(0, 0); Span::BATCH];
        for (place, &Span { first, count }) in places.iter_mut().zip(spans) {
            *place = self.directory.direct_word(first).map_or((0, THIN), |word| {
                (word.rank(first), (word.mask >> (first % 64) << (64 - count)).count_ones())
            });
        }
        let live = self.space.live();
        for (&(index, held), &span) in places.iter().zip(spans) {
            let (mut count, at, shift) = (0, index as usize / 64, index % 64);
            let mut take = |at, bits| {
                let bits = bits & live.word(at);
                count += u64::count_ones(bits);
                visit(at, bits);
            };
            if shift + held < 64 {
                take(at, !(u64::MAX << held) << shift);
            } else if held != THIN {
                take(at, u64::MAX << shift);
                take(at + 1, !(u64::MAX << (shift + held - 64)));
            } else {
                self.for_each_word_slowly(span, &mut take);
            }
            counted(span, count);
        }
    }

    #[cold]
    #[inline(never)]
    fn for_each_word_slowly(&self, span: Span, visit: &mut dyn FnMut(usize, u64)) {
        self.for_each_word(span.first, span.count, visit);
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

    /// Calls `visit(eid, low, bits)` with the eids at some indexes of the word `at`, which are in
    /// use, ascending. Bit `n`, of which 0 is set, stands for `eid + n` and for bit `low + n` of
    /// the word.
    #[inline(always)]
    pub fn for_each_eid_stretch(&self, at: usize, bits: u64, mut visit: impl FnMut(u64, u32, u64)) {
        let Some(page) = self.pages.get(at / WORDS).filter(|_| bits != 0) else { return };
        let (eid, low, high) =
            (|bit: u32| page.get(at * 64 + bit as usize), bits.trailing_zeros(), bits.ilog2());
        // Callers go on through the pages.
        self.pages.get(at / WORDS + 1).inspect(|next| next.prefetch(at * 64));
        // Eids ascend with the indexes in use. So if the ends are as far apart, and no gap lies
        // between them, all are.
        let is_even = page.is_consecutive()
            || eid(high) - eid(low) == u64::from(high - low) && {
                let between = low_bits(high + 1) & !low_bits(low);
                self.space.kept_word(at) & between == between
            };
        match is_even {
            true => visit(eid(low), low, bits >> low),
            false => ones(bits).for_each(|bit| visit(eid(bit), bit, 1)),
        }
    }

    /// Calls `visit(first, count)` with runs of the eids at `indexes`, which are in use.
    pub fn for_each_eid_run(&self, indexes: &Bits, mut visit: impl FnMut(u64, u64)) {
        indexes.for_each_run(|run| self.for_each_eid_run_in(run, &mut visit));
    }

    /// The same for one run of indexes, which is not empty.
    pub(super) fn for_each_eid_run_in(&self, run: Range<u32>, visit: &mut impl FnMut(u64, u64)) {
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
