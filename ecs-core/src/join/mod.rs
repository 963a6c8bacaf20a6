//! Finds the indexes that match a query, without knowing the types of their values.
//!
//! The smallest required set *leads*: its indexes are the candidates. Where the lead is *thin*,
//! with few indexes in a page, many of its words are tested at a time against the other sets, or
//! its single indexes if it is a pool. Elsewhere the masks of a whole page are combined. Either way
//! the matches come in batches, which a [`JoinPlan`] can keep.

mod advance;
mod assemble;
mod batch;
mod indexes;
mod part;
mod plan;
mod search;
mod set;
mod walk;
mod words;

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

pub(crate) use batch::{ABSENT, ALL_ABSENT, COUNTING};
pub use batch::{Batch, BatchColumn, BatchForm, Location, Locations};
pub use part::fit;
pub use plan::JoinPlan;
pub use set::{IndexFilter, Set};
pub use walk::{Matches, Walk};

use crate::cpu::dispatch;
use crate::pool::RawPool;
use crate::space::Space;
use set::Storage;

/// Several bitsets are counted in rounds: up to this many words in the first, and four times as
/// many in each later one. So a large bitset is not counted in full if a small one follows it.
const FIRST_ROUND: u32 = 256;

/// A set that every match is in.
#[derive(Clone, Copy)]
struct Required<'a> {
    set: Set<'a>,
    /// Whether the set is a pool whose values the caller will look up.
    is_read: bool,
}

/// A pool whose values the caller will look up.
#[derive(Clone, Copy)]
struct Read<'a> {
    pool: &'a RawPool,
    is_required: bool,
}

/// The conditions of one traversal. Only live indexes match.
#[derive(Clone)]
pub struct Join<'a> {
    space: &'a Space,
    /// One for each column of a batch.
    reads: SmallVec<[Read<'a>; 4]>,
    /// The first one leads.
    required: SmallVec<[Required<'a>; 6]>,
    excluded: SmallVec<[Set<'a>; 2]>,
    /// A match is in at least one set of each list.
    any: Vec<Vec<Set<'a>>>,
    probes: Vec<&'a dyn IndexFilter>,
    /// Whether `excluded`, `any` and `probes` are all empty. It saves the quickest path two tests.
    is_plain: bool,
    /// Whether choosing the lead found a required set empty, so that no search need be set up.
    had_empty_lead: bool,
}

impl<'a> Join<'a> {
    /// A join without conditions. Call [`choose_lead`](Self::choose_lead) after adding the last
    /// one.
    #[inline]
    pub fn new(space: &'a Space) -> Join<'a> {
        let (required, excluded) = (SmallVec::new(), SmallVec::new());
        Join {
            space,
            reads: SmallVec::new(),
            required,
            excluded,
            any: Vec::new(),
            probes: Vec::new(),
            is_plain: true,
            had_empty_lead: false,
        }
    }

    /// The live indexes that are in all of these sets.
    pub fn of(space: &'a Space, sets: impl IntoIterator<Item = Set<'a>>) -> Join<'a> {
        let mut join = Join::new(space);
        sets.into_iter().for_each(|set| join.require(set));
        join.choose_lead();
        join
    }

    /// Keeps the indexes that are in `set`.
    #[inline]
    pub fn require(&mut self, set: Set<'a>) {
        self.required.push(Required { set, is_read: false });
    }

    /// Adds a column for `pool` to the batches. If `is_required`, keeps only the indexes that have
    /// a value there.
    #[inline]
    pub fn read(&mut self, pool: &'a RawPool, is_required: bool) {
        self.reads.push(Read { pool, is_required });
        if is_required {
            self.required.push(Required { set: Set::Pool(pool), is_read: true });
        }
    }

    /// Keeps the indexes that are not in `set`.
    #[inline]
    pub fn exclude(&mut self, set: Set<'a>) {
        self.excluded.push(set);
        self.is_plain = false;
    }

    /// Keeps the indexes that are in at least one of `sets`.
    pub fn require_any(&mut self, sets: Vec<Set<'a>>) {
        self.any.push(sets);
        self.is_plain = false;
    }

    /// Keeps the indexes that pass `probe`, which is asked only about those that pass all sets.
    pub fn require_probe(&mut self, probe: &'a dyn IndexFilter) {
        self.probes.push(probe);
        self.is_plain = false;
    }

    /// Every set that the join tests.
    fn sets(&self) -> impl Iterator<Item = Set<'a>> {
        let required = self.required.iter().map(|required| &required.set);
        required.chain(&self.excluded).chain(self.any.iter().flatten()).copied()
    }

    /// Lets the smallest required set lead.
    pub fn choose_lead(&mut self) {
        if self.required.is_empty() {
            self.require(Set::Bits(self.space.live()));
        }
        let (weight, lead) = match &self.required[..] {
            [_] => return,
            sets => lightest(sets),
        };
        self.required.swap(0, lead);
        self.had_empty_lead = weight == 0;
    }

    /// Every index that could match.
    #[inline]
    pub fn range(&self) -> Range<u32> {
        0..self.space.top()
    }
}

/// The smallest weight, and the position of the set that has it. A pool weighs its number of
/// values, and any other set its number of non-zero words.
#[inline]
fn lightest(sets: &[Required<'_>]) -> (u32, usize) {
    // Pools and lists know their weights. They come first, to bound the counting of bitsets.
    let (mut best, mut bitsets) = ((u32::MAX, 0), 0);
    for (at, required) in sets.iter().enumerate() {
        match required.set {
            Set::Pool(pool) => best = best.min((pool.len(), at)),
            Set::List(list) => best = best.min((list.from(0).len() as u32, at)),
            Set::Bits(_) | Set::Tag(_) => bitsets += 1,
        }
    }
    if bitsets == 0 {
        return best;
    }
    let limit = if bitsets > 1 { FIRST_ROUND } else { u32::MAX };
    dispatch(
        sets,
        best,
        #[inline(always)]
        |sets, best| weigh_bitsets(sets, best, limit),
    )
}

/// Continues [`lightest`] with the bitsets. `best` is the result for the other sets.
#[inline(always)]
fn weigh_bitsets(sets: &[Required<'_>], mut best: (u32, usize), mut limit: u32) -> (u32, usize) {
    loop {
        for (at, required) in sets.iter().enumerate() {
            if let Storage::Bits(bits) = required.set.storage() {
                let weight = bits.count_words(limit.min(best.0));
                if weight <= limit {
                    best = best.min((weight, at));
                }
            }
        }
        if best.0 <= limit {
            return best;
        }
        limit = limit.saturating_mul(4);
    }
}

impl fmt::Debug for Join<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Join").finish_non_exhaustive()
    }
}
