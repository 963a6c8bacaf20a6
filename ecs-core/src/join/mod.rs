//! Finds the indexes that match a query, without knowing the types of their values.
//!
//! The smallest required set *leads*: its indexes are the candidates. Where the lead is *thin*,
//! with few indexes in a page, many of its words are tested at a time against the other sets, or
//! its single indexes if it is a pool. Elsewhere the masks of a whole page are combined. Either way
//! the matches come in batches, which a [`JoinPlan`] can keep. A page whose matches are one run
//! needs no search at all (`runs.rs`).

mod advance;
mod assemble;
mod batch;
mod indexes;
mod part;
mod plan;
mod runs;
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

/// A join with up to this many columns allocates nothing for them.
const USUAL_COLUMNS: usize = 8;
/// Several bitsets are counted in rounds: up to this many words in the first, and four times as
/// many in each later one. So a large bitset is not counted in full if a small one follows it.
const FIRST_ROUND: u32 = 256;
/// [`Join::variant`] tells matches apart by this many optional pools at most. Each doubles the
/// number of variants.
const VARIED: usize = 3;

/// A pool whose values the caller will look up.
#[derive(Clone, Copy)]
struct Read<'a> {
    pool: &'a RawPool,
    is_required: bool,
}

/// The conditions of one traversal. Only live indexes match.
pub struct Join<'a> {
    space: &'a Space,
    /// One of the required sets, or else the live indexes.
    lead: Set<'a>,
    /// One for each column of a batch.
    reads: SmallVec<[Read<'a>; USUAL_COLUMNS]>,
    /// The required sets that are not read. If one of them leads, it is the first.
    required: SmallVec<[Set<'a>; 3]>,
    excluded: SmallVec<[Set<'a>; 2]>,
    rare: Option<Box<RareConditions<'a>>>,
}

/// The conditions that most joins lack.
#[derive(Default)]
struct RareConditions<'a> {
    /// A match is in at least one set of each list.
    any: Vec<Vec<Set<'a>>>,
    probes: Vec<&'a dyn IndexFilter>,
}

impl<'a> Join<'a> {
    /// A join without conditions. Call [`choose_lead`](Self::choose_lead) after adding the last
    /// one.
    #[inline(always)]
    pub fn new(space: &'a Space) -> Join<'a> {
        let (reads, required, excluded) = (SmallVec::new(), SmallVec::new(), SmallVec::new());
        Join { space, lead: Set::Bits(space.live()), reads, required, excluded, rare: None }
    }

    /// The live indexes that are in all of these sets.
    pub fn of(space: &'a Space, sets: impl IntoIterator<Item = Set<'a>>) -> Join<'a> {
        let mut join = Join::new(space);
        sets.into_iter().for_each(|set| join.require(set));
        join.choose_lead();
        join
    }

    /// A copy, to which conditions with a shorter life can be added.
    pub fn copy(&self) -> Join<'_> {
        let mut join = Join::new(self.space);
        join.reads.extend_from_slice(&self.reads);
        join.required.extend_from_slice(&self.required);
        join.excluded.extend_from_slice(&self.excluded);
        self.any().iter().for_each(|sets| join.require_any(sets.clone()));
        self.probes().iter().for_each(|&probe| join.require_probe(probe));
        join.lead = self.lead;
        join
    }

    /// Keeps the indexes that are in `set`.
    #[inline(always)]
    pub fn require(&mut self, set: Set<'a>) {
        self.required.push(set);
    }

    /// Adds a column for `pool` to the batches. If `is_required`, keeps only the indexes that have
    /// a value there.
    #[inline(always)]
    pub fn read(&mut self, pool: &'a RawPool, is_required: bool) {
        self.reads.push(Read { pool, is_required });
    }

    /// Keeps the indexes that are not in `set`.
    #[inline]
    pub fn exclude(&mut self, set: Set<'a>) {
        self.excluded.push(set);
    }

    /// Keeps the indexes that are in at least one of `sets`.
    pub fn require_any(&mut self, sets: Vec<Set<'a>>) {
        self.rare.get_or_insert_default().any.push(sets);
    }

    /// Keeps the indexes that pass `probe`, which is asked only about those that pass all sets.
    pub fn require_probe(&mut self, probe: &'a dyn IndexFilter) {
        self.rare.get_or_insert_default().probes.push(probe);
    }

    #[inline(always)]
    fn any(&self) -> &[Vec<Set<'a>>] {
        self.rare.as_ref().map_or(&[], |rare| &rare.any)
    }

    #[inline(always)]
    fn probes(&self) -> &[&'a dyn IndexFilter] {
        self.rare.as_ref().map_or(&[], |rare| &rare.probes)
    }

    /// The pools that are read, and that every match has a value in.
    #[inline(always)]
    fn required_reads(&self) -> impl Iterator<Item = &'a RawPool> {
        self.reads.iter().filter(|read| read.is_required).map(|read| read.pool)
    }

    /// The pools that are read, and that a match may lack.
    #[inline(always)]
    fn optional_reads(&self) -> impl Iterator<Item = &'a RawPool> + Clone {
        self.reads.iter().filter(|read| !read.is_required).map(|read| read.pool)
    }

    /// The required sets that are not read, and do not lead.
    #[inline(always)]
    fn required_after_lead(&self) -> &[Set<'a>] {
        match &self.required[..] {
            [first, rest @ ..] if first.is(self.lead) => rest,
            all => all,
        }
    }

    /// Every set on which the batches depend, but for the live indexes.
    fn sets(&self) -> impl Iterator<Item = Set<'a>> {
        let tested = self.required.iter().chain(&self.excluded).chain(self.any().iter().flatten());
        self.reads.iter().map(|read| Set::Pool(read.pool)).chain(tested.copied())
    }

    /// A number that rises whenever the live indexes, or a set that the join reads or requires,
    /// get a new version.
    #[inline]
    pub fn version(&self) -> u64 {
        let of_pools = self.reads.iter().map(|read| read.pool.version());
        let mut sum = of_pools.fold(self.space.live().version(), u64::wrapping_add);
        for set in &self.required {
            sum = sum.wrapping_add(set.version());
        }
        sum
    }

    /// Lets the smallest required set lead. A pool weighs its number of values, and any other set
    /// its number of non-zero words.
    #[inline]
    pub fn choose_lead(&mut self) {
        let mut weight = u32::MAX;
        for read in &self.reads {
            if read.is_required && read.pool.len() < weight {
                (weight, self.lead) = (read.pool.len(), Set::Pool(read.pool));
            }
        }
        if weight == u32::MAX || !self.required.is_empty() {
            self.choose_unread_lead(weight);
        }
    }

    /// Lets a set that is not read lead, if one weighs less than `weight`.
    fn choose_unread_lead(&mut self, weight: u32) {
        if self.required.is_empty() {
            self.require(Set::Bits(self.space.live()));
        }
        let lead = match &self.required[..] {
            [_] if weight == u32::MAX => Some(0),
            sets => lightest(sets, weight),
        };
        if let Some(lead) = lead {
            self.required.swap(0, lead);
            self.lead = self.required[0];
        }
    }

    /// The matches that have a value in exactly one choice of the first few optional pools. Each
    /// match is in one variant. They are numbered from 0, and `None` follows the last.
    fn variant(&self, number: usize) -> Option<Join<'_>> {
        let (mut join, mut bits) = (self.copy(), number);
        for read in join.reads.iter_mut().filter(|read| !read.is_required).take(VARIED) {
            read.is_required = bits & 1 != 0;
            join.excluded.extend((!read.is_required).then_some(Set::Pool(read.pool)));
            bits >>= 1;
        }
        join.choose_lead();
        (bits == 0).then_some(join)
    }

    /// Every index that could match.
    #[inline]
    pub fn range(&self) -> Range<u32> {
        0..self.space.top()
    }
}

/// The position of the lightest of `sets`, if that weighs less than `weight`.
#[inline]
fn lightest(sets: &[Set<'_>], weight: u32) -> Option<usize> {
    // Pools and lists know their weights. They come first, to bound the counting of bitsets.
    let (mut best, mut bitsets) = ((weight, None), 0);
    for (at, set) in sets.iter().enumerate() {
        match set {
            Set::Pool(pool) => best = best.min((pool.len(), Some(at))),
            Set::List(list) => best = best.min((list.from(0).len() as u32, Some(at))),
            Set::Bits(_) | Set::Tag(_) => bitsets += 1,
        }
    }
    if bitsets == 0 {
        return best.1;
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
fn weigh_bitsets(
    sets: &[Set<'_>],
    mut best: (u32, Option<usize>),
    mut limit: u32,
) -> Option<usize> {
    loop {
        for (at, set) in sets.iter().enumerate() {
            if let Storage::Bits(bits) = set.storage() {
                let weight = bits.count_words(limit.min(best.0));
                if weight <= limit {
                    best = best.min((weight, Some(at)));
                }
            }
        }
        if best.0 <= limit {
            return best.1;
        }
        limit = limit.saturating_mul(4);
    }
}

impl fmt::Debug for Join<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Join").finish_non_exhaustive()
    }
}
