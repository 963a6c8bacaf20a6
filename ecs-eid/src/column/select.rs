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

impl Column {
    /// Calls `visit(word, live, unloaded)` with the indexes of the `count` eids from `first`.
    #[inline(always)]
    pub fn find_run(
        &self,
        first: u64,
        count: u64,
        mut visit: impl FnMut(usize, u64, u64),
    ) -> Found {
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
                visit(at, live, unloaded);
            },
        );
        found
    }

    /// The states of the `count` eids from `first`.
    #[inline]
    pub fn count_run(&self, first: u64, count: u64) -> Found {
        self.find_run(first, count, |_, _, _| {})
    }

    /// Sets the indexes of the live ones among the `count` eids from `first`.
    #[inline(always)]
    pub fn select_run(&self, first: u64, count: u64, out: &mut Bits) -> Found {
        self.find_run(
            first,
            count,
            #[inline(always)]
            |at, live, _| out.insert_word(at, live),
        )
    }

    /// Sets the indexes of the live ones among at most `N` ascending eids. They are all found before
    /// any is set, so that their cache misses overlap.
    #[inline(always)]
    pub fn select_each<const N: usize>(&self, eids: &[u64], out: &mut Bits) -> Found {
        let mut indexes = [0; N];
        let len = self.places_of(eids, &mut indexes);
        // In a large world, asking whether a scattered member is live costs a cache miss.
        if self.space.is_clean() {
            debug_assert!(indexes[..len].iter().all(|&index| self.space.live().contains(index)));
            return Found { live: out.insert_allowed(&indexes[..len], |_| true), unloaded: 0 };
        }
        let live = out.insert_allowed(&indexes[..len], |index| self.space.live().contains(index));
        let is_unloaded = |&&index: &&u32| self.space.unloaded().contains(index);
        let may_be_unloaded = live < len && self.space.unloaded_len() > 0;
        let unloaded =
            if may_be_unloaded { indexes[..len].iter().filter(is_unloaded).count() } else { 0 };
        Found { live, unloaded }
    }

    /// Writes the indexes of the live and the unloaded among `eids` to the front of `out`, which is
    /// no shorter.
    #[inline(always)]
    pub fn find_each(&self, eids: &[u64], out: &mut [u32]) -> Found {
        let len = self.places_of(eids, out);
        if self.space.is_clean() {
            return Found { live: len, unloaded: 0 };
        }
        let (live, unloaded) = (self.space.live(), self.space.unloaded());
        let (mut found, may_be_unloaded) = (Found::default(), self.space.unloaded_len() > 0);
        for at in 0..len {
            let index = out[at];
            out[found.live + found.unloaded] = index;
            found.live += usize::from(live.contains(index));
            found.unloaded += usize::from(may_be_unloaded && unloaded.contains(index));
        }
        found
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
