//! Finds the indexes that match, knowing nothing of their types.
//!
//! The smallest required set leads. Where it is thin, its indexes are tested one by one, many at a
//! time. Elsewhere the masks of a whole page are combined.

mod indexes;
mod search;
mod set;
mod walk;

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

pub use set::{Probe, Set};
pub use walk::{Matches, Points, Walk};

use crate::bits::Bits;
use crate::cpu::dispatch;
use crate::space::Space;

/// Several bitsets are weighed in rounds, up to this many words in the first and four times as many
/// in each later one. So a small one spares the counting of a large one, in whatever order they come.
const FIRST_ROUND: u32 = 256;

/// A set that every match is in.
#[derive(Clone, Copy)]
struct Required<'a> {
    set: Set<'a>,
    /// Whether it is a pool whose values the caller will look up.
    is_read: bool,
}

/// The conditions of one traversal. Only live indexes match.
#[derive(Clone)]
pub struct Join<'a> {
    space: &'a Space,
    /// The first one leads.
    required: SmallVec<[Required<'a>; 6]>,
    excluded: SmallVec<[Set<'a>; 2]>,
    /// A match is in at least one set of each list.
    any: Vec<Vec<Set<'a>>>,
    probes: Vec<&'a dyn Probe>,
    had_empty_lead: bool,
}

impl<'a> Join<'a> {
    /// A join without conditions. [`choose_lead`](Self::choose_lead) must follow the last one.
    #[inline]
    pub fn new(space: &'a Space) -> Join<'a> {
        let (required, excluded) = (SmallVec::new(), SmallVec::new());
        Join {
            space,
            required,
            excluded,
            any: Vec::new(),
            probes: Vec::new(),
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

    /// As [`require`](Self::require), for a set whose values the caller will look up.
    #[inline]
    pub fn require_values(&mut self, set: Set<'a>) {
        self.required.push(Required { set, is_read: matches!(set, Set::Pool(_)) });
    }

    /// Keeps the indexes that are not in `set`.
    #[inline]
    pub fn exclude(&mut self, set: Set<'a>) {
        self.excluded.push(set);
    }

    /// Keeps the indexes that are in one of `sets` at least.
    pub fn require_any(&mut self, sets: Vec<Set<'a>>) {
        self.any.push(sets);
    }

    /// Keeps the indexes that pass `probe`, which is asked only about those that pass all sets.
    pub fn require_probe(&mut self, probe: &'a dyn Probe) {
        self.probes.push(probe);
    }

    /// Whether it tests a tag, and so may find other matches the next time.
    pub fn has_tags(&self) -> bool {
        let required = self.required.iter().map(|required| &required.set);
        let mut sets = required.chain(&self.excluded).chain(self.any.iter().flatten());
        sets.any(|set| matches!(set, Set::Tag(_)))
    }

    /// A join that finds `matches`, which this one found, whatever happens to its tags afterwards.
    pub fn pinned_to<'b>(&self, matches: &'b Bits) -> Join<'b>
    where
        'a: 'b,
    {
        let mut join = Join::new(self.space);
        join.require(Set::Bits(matches));
        for required in self.required.iter().filter(|required| required.is_read) {
            join.require_values(required.set);
        }
        join
    }

    /// Lets the smallest required set lead.
    pub fn choose_lead(&mut self) {
        if self.required.is_empty() {
            self.require(Set::Bits(self.space.live()));
        }
        if self.required.len() > 1 {
            let (weight, lead) = dispatch(
                &self.required[..],
                (),
                #[inline(always)]
                |sets, ()| lightest(sets),
            );
            self.required.swap(0, lead);
            self.had_empty_lead = weight == 0;
        }
    }

    /// Every index that could match.
    #[inline]
    pub fn range(&self) -> Range<u32> {
        0..self.space.top()
    }

    /// Whether choosing the lead found a required set empty, so that no walk need be set up.
    #[inline]
    pub fn had_empty_lead(&self) -> bool {
        self.had_empty_lead
    }

    /// Whether there are surely no more than `limit` matches. It costs `limit` steps at most.
    pub fn has_at_most(&self, limit: usize) -> bool {
        match self.required[0].set.storage() {
            set::Storage::Pool(pool) => pool.len() as usize <= limit,
            set::Storage::Bits(bits) => dispatch(
                bits,
                limit,
                #[inline(always)]
                |bits, limit| {
                    let mut counts = bits.words().map(|(_, word)| word.count_ones() as usize);
                    counts.try_fold(limit, usize::checked_sub).is_some()
                },
            ),
        }
    }
}

/// The least weight, and the position of the set that has it.
#[inline(always)]
fn lightest(sets: &[Required<'_>]) -> (u32, usize) {
    // Pools first: their weights are free, and bound the counting of bitsets.
    let (mut best, mut bitsets) = ((u32::MAX, 0), 0);
    for (at, required) in sets.iter().enumerate() {
        match required.set {
            Set::Pool(pool) => best = best.min((pool.len(), at)),
            _ => bitsets += 1,
        }
    }
    let mut limit = if bitsets > 1 { FIRST_ROUND } else { u32::MAX };
    loop {
        for (at, required) in sets.iter().enumerate() {
            if !matches!(required.set, Set::Pool(_)) {
                let weight = required.set.weight(limit.min(best.0));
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
