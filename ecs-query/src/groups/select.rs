//! Finding the live members of groups.

use std::borrow::Borrow;

use ecs_core::raw::{Arrivals, Bits, Source, dispatch, prefetch};
use ecs_eid::Eid;
use ecs_eid::raw::{Column, Found};
use ecs_group::Group;

use super::Membership;
use super::archived::has_strays;
use super::tidy::TIDIED_AT_ONCE;
use crate::world::Entities;

/// Scattered members are decoded, found and marked so many at a time, in three short loops whose
/// cache misses overlap.
const SINGLES: usize = 32;

/// Asks for the bytes of a group of the size of a cell.
#[inline(always)]
pub(super) fn prefetch_group(group: &Group) {
    let bytes = group.first_bytes();
    let last = bytes.len().saturating_sub(1);
    [0, 64, 128, 192, 256]
        .into_iter()
        .for_each(|at| prefetch(bytes.as_ptr().wrapping_add(at.min(last))));
}

/// What a walk over a group met.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) found: Found,
    runs: usize,
    /// Runs that are not worth keeping.
    idle_runs: usize,
}

impl Tally {
    #[inline(always)]
    fn add_run(&mut self, found: Found, count: u64) {
        self.found += found;
        self.runs += 1;
        self.idle_runs += usize::from(!is_worth_keeping(found.live, count as usize));
    }

    #[inline(always)]
    fn add_singles(&mut self, count: usize, found: Found) {
        self.found += found;
        self.runs += count;
        self.idle_runs += count - found.live;
    }

    /// Whether tidying would pay. A walk costs a step for each run, so a few short-lived members
    /// beside one long run can be nearly all of it.
    #[inline]
    pub(super) fn is_wasteful(&self) -> bool {
        self.idle_runs * 4 > self.runs
    }

    pub(super) fn of(group: &Group, column: &Column) -> Tally {
        let mut tally = Tally::default();
        group.for_each_run(|first, count| tally.add_run(column.count_run(first, count), count));
        tally
    }
}

/// A run is walked a word at a time, so dropping even most of its members would break it into short
/// ones that take longer. Each one that it lists costs a byte.
#[inline]
pub(super) fn is_worth_keeping(live: usize, all: usize) -> bool {
    live * 8 >= all
}

/// Where the indexes of a group's members go.
trait Sink {
    /// Takes the members of a run of eids.
    fn run(&mut self, column: &Column, first: u64, count: u64) -> Found;

    /// Takes at most [`SINGLES`] ascending members.
    fn singles(&mut self, column: &Column, eids: &[u64]) -> Found;
}

/// It gets the live members.
impl Sink for Bits {
    #[inline(always)]
    fn run(&mut self, column: &Column, first: u64, count: u64) -> Found {
        column.select_run(first, count, self)
    }

    #[inline(always)]
    fn singles(&mut self, column: &Column, eids: &[u64]) -> Found {
        column.select_each::<SINGLES>(eids, self)
    }
}

/// It gets the unloaded members too, since those can come back without a change to the group.
impl Sink for (&mut Arrivals, Source) {
    #[inline(always)]
    fn run(&mut self, column: &Column, first: u64, count: u64) -> Found {
        column.find_run(
            first,
            count,
            #[inline(always)]
            |at, live, unloaded| self.0.push_word(self.1, at, live | unloaded),
        )
    }

    #[inline(always)]
    fn singles(&mut self, column: &Column, eids: &[u64]) -> Found {
        let mut indexes = [0; SINGLES];
        let found = column.find_each(eids, &mut indexes);
        self.0.extend(self.1, &indexes[..found.live + found.unloaded]);
        found
    }
}

/// Gives `out` the indexes of a group's members.
#[inline(never)]
fn mark_members(column: &Column, group: &Group, out: &mut impl Sink) -> Tally {
    dispatch(
        out,
        column,
        #[inline(always)]
        |out, column| {
            let (mut singles, mut len, mut tally) = ([0; SINGLES], 0, Tally::default());
            group.for_each_run(
                #[inline(always)]
                |first, count| {
                    if count > 1 {
                        return tally.add_run(out.run(column, first, count), count);
                    }
                    singles[len % SINGLES] = first;
                    len += 1;
                    if len == SINGLES {
                        tally.add_singles(len, mark_singles(column, &singles, out));
                        len = 0;
                    }
                },
            );
            if len > 0 {
                tally.add_singles(len, mark_singles(column, &singles[..len], out));
            }
            tally
        },
    )
}

#[inline(never)]
fn mark_singles(column: &Column, eids: &[u64], out: &mut impl Sink) -> Found {
    dispatch(
        out,
        column,
        #[inline(always)]
        |out, column| out.singles(column, eids),
    )
}

impl Membership {
    /// Adds the live members of `group`, whose id this is, to `out`.
    #[inline]
    pub(crate) fn select_group(&self, id: u32, group: &Group, column: &Column, out: &mut Bits) {
        if mark_members(column, group, out).is_wasteful() {
            self.report(id);
        }
    }

    /// Adds the live and unloaded members of `group`, whose id this is, to `out`.
    pub(super) fn list_group(&self, id: u32, group: &Group, column: &Column, out: &mut Arrivals) {
        if mark_members(column, group, &mut (out, Source::of(id))).is_wasteful() {
            self.report(id);
        }
    }

    /// Adds the live members of these groups to `out`, and begins to tidy those that need it.
    /// Returns their number, counting an entity once for each group.
    #[inline]
    pub(crate) fn select_and_tidy(
        &mut self,
        ids: impl IntoIterator<Item: Borrow<u32>>,
        entities: &Entities,
        out: &mut Bits,
    ) -> usize {
        let (mut count, mut budget) = (0, TIDIED_AT_ONCE);
        for id in ids {
            let id = *id.borrow();
            let Some(group) = self.listed.get(id) else { continue };
            let tally = mark_members(entities.column(), group, out);
            if tally.is_wasteful() {
                let from = self.reported().remove(&id).unwrap_or(0);
                self.tidy_from(id, from, &mut budget, entities);
            }
            count += tally.found.live;
        }
        count
    }

    /// Adds the live members of these groups to `out`, for a caller that is about to take them
    /// away. Returns the groups, each with whether it lists an unloaded member.
    pub(crate) fn select_leaving(
        &self,
        ids: impl IntoIterator<Item: Borrow<u32>>,
        entities: &Entities,
        out: &mut Bits,
    ) -> Vec<(u32, bool)> {
        let select = |id: u32| {
            let group = self.listed(id)?;
            let Found { live, unloaded } = mark_members(entities.column(), group, out).found;
            Some((id, unloaded > 0 || live < group.len() && has_strays(group, entities)))
        };
        ids.into_iter().map(|id| *id.borrow()).filter_map(select).collect()
    }

    /// How many members of a group are live.
    pub(crate) fn count(&self, id: u32, column: &Column) -> usize {
        let Some(group) = self.listed(id) else { return 0 };
        let tally = Tally::of(group, column);
        if tally.is_wasteful() {
            self.report(id);
        }
        tally.found.live
    }

    /// The live members of a group, ascending.
    pub(crate) fn members<'a>(&'a self, id: u32, column: &'a Column) -> impl Iterator<Item = Eid> {
        let group = self.listed(id);
        // The caller may stop early, so the waste must also be worth a walk over the whole group.
        let (mut tally, mut tolerated) = (Tally::default(), group.map_or(0, Group::len) / 4096);
        let runs = group.into_iter().flat_map(Group::runs).filter(move |&(first, count)| {
            let found = column.count_run(first, count);
            tally.add_run(found, count);
            if tally.idle_runs > tolerated && tally.is_wasteful() {
                self.report(id);
                tolerated = usize::MAX;
            }
            found.live > 0
        });
        let eids = runs.flat_map(|(first, count)| first..first + count).filter_map(Eid::new);
        eids.filter(|&eid| column.index_of(eid).is_some())
    }
}
