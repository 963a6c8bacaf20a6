//! Finding the live members of groups.

use std::borrow::Borrow;

use ecs_core::raw::{Bits, Stretch, WordList, dispatch, prefetch};
use ecs_eid::Eid;
use ecs_eid::raw::{Column, Found, Span};
use ecs_group::Group;
use smallvec::SmallVec;

use super::Membership;
use super::archived::has_strays;
use super::prune::PRUNED_AT_ONCE;
use crate::entities::Entities;

/// Groups that have members, each with its id.
pub(crate) type ChosenGroups<'g> = SmallVec<[(u32, &'g Group); 16]>;

/// Prefetches the bytes of a group of about the size of a map chunk.
#[inline(always)]
pub(super) fn prefetch_group(group: &Group) {
    let bytes = group.first_bytes();
    let last = bytes.len().saturating_sub(1);
    [0, 64, 128, 192, 256]
        .into_iter()
        .for_each(|at| prefetch(bytes.as_ptr().wrapping_add(at.min(last))));
}

/// Spans that are decoded before any is looked up. More push each other out of the L1 cache.
const BATCH: usize = 192;

/// What a walk over groups met.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    listed: usize,
    pub(super) live: usize,
    /// One for each span.
    steps: usize,
    /// About how many of those found a live member.
    useful_steps: usize,
}

impl Tally {
    pub(super) fn of(groups: &[(u32, &Group)], column: &Column) -> Tally {
        select(groups, column, |_, _| {})
    }

    /// Counts the live indexes of a stretch, and returns their bits.
    #[inline(always)]
    fn add(&mut self, stretch: Stretch, live: &Bits) -> u64 {
        let bits = stretch.bits() & live.word(stretch.at());
        self.live += bits.count_ones() as usize;
        self.useful_steps += usize::from(bits != 0);
        bits
    }

    /// Whether pruning would pay. A few short-lived members beside one long run can take nearly all
    /// of a walk's steps. A group that has just been pruned is never wasteful.
    #[inline]
    pub(super) fn is_wasteful(&self) -> bool {
        self.useful_steps * 4 < self.steps * 3 || !is_worth_keeping(self.live, self.listed)
    }

    /// The groups that should be pruned, of the `groups` that this tally covers. There are none if
    /// the walk as a whole wasted little.
    fn wasteful<'a>(
        &self,
        groups: &'a [(u32, &Group)],
        column: &'a Column,
    ) -> impl Iterator<Item = u32> + use<'a> {
        let is_wasteful =
            move |one_group| groups.len() == 1 || Tally::of(one_group, column).is_wasteful();
        let candidates = if self.is_wasteful() { groups } else { &[] };
        candidates
            .chunks(1)
            .filter(move |&one_group| is_wasteful(one_group))
            .map(|one_group| one_group[0].0)
    }
}

/// Whether a span with `live` of `all` members should stay whole. Members are walked a span at a
/// time, so dropping even most of them would break one span into several that take longer. Against
/// that, each listed member costs a byte.
#[inline]
pub(super) fn is_worth_keeping(live: usize, all: usize) -> bool {
    live * 8 >= all
}

/// Pushes the indexes of the members of `groups` to `out`, and calls `follow` after each batch.
/// The tally that it returns has only `listed` and `steps`.
fn find(
    groups: &[(u32, &Group)],
    column: &Column,
    out: &mut Vec<Stretch>,
    follow: &mut dyn FnMut(&mut Vec<Stretch>),
) -> Tally {
    let listed = groups.iter().map(|(_, group)| group.len()).sum();
    let mut tally = Tally { listed, ..Tally::default() };
    decode(groups, &mut |spans| {
        tally.steps += spans.len();
        dispatch(
            column,
            &mut *out,
            #[inline(always)]
            |column, out| column.find_spans(spans, out),
        );
        follow(out);
    });
    tally
}

/// Calls `visit` with the members of `groups`, a batch of spans at a time.
fn decode(groups: &[(u32, &Group)], visit: &mut dyn FnMut(&[Span])) {
    dispatch(
        &mut [Span::default(); BATCH],
        groups,
        #[inline(always)]
        |spans, groups| {
            let mut len = 0;
            for (_, group) in groups {
                group.decode(
                    #[inline(always)]
                    |first, count| {
                        Span::cut(
                            first,
                            count,
                            #[inline(always)]
                            |span| {
                                if len >= BATCH {
                                    std::hint::cold_path();
                                    visit(spans);
                                    len = 0;
                                }
                                spans[len] = span;
                                len += 1;
                            },
                        );
                    },
                );
            }
            visit(&spans[..len]);
        },
    );
}

/// Calls `visit(word, bits)` with the indexes of the live members of `groups`, in no order. `bits`
/// may be zero.
#[inline(never)]
fn select(groups: &[(u32, &Group)], column: &Column, mut visit: impl FnMut(usize, u64)) -> Tally {
    let (mut tally, live) = (Tally::default(), column.space().live());
    let Tally { listed, steps, .. } = find(groups, column, &mut Vec::new(), &mut |found| {
        tally = dispatch(
            &found[..],
            &mut visit,
            #[inline(always)]
            |found, visit| {
                let mut tally = tally;
                for &stretch in found {
                    visit(stretch.at(), tally.add(stretch, live));
                }
                tally
            },
        );
        found.clear();
    });
    Tally { listed, steps, ..tally }
}

/// Adds the live members of `groups` to `out`.
fn mark(groups: &[(u32, &Group)], column: &Column, out: &mut Bits) -> Tally {
    select(
        groups,
        column,
        #[inline(always)]
        |at, bits| out.insert_word(at, bits),
    )
}

impl Membership {
    /// Looks up the groups that exist, and prefetches their bytes.
    #[inline]
    pub(crate) fn choose(&self, ids: impl IntoIterator<Item: Borrow<u32>>) -> ChosenGroups<'_> {
        let mut chosen = ChosenGroups::new();
        for id in ids {
            let id = *id.borrow();
            chosen.extend(self.listed(id).map(|group| (id, group)));
        }
        chosen.iter().for_each(|(_, group)| prefetch_group(group));
        chosen
    }

    /// Adds the live members of `groups` to `out`.
    pub(crate) fn mark_members(&self, groups: &[(u32, &Group)], column: &Column, out: &mut Bits) {
        mark(groups, column, out).wasteful(groups, column).for_each(|id| self.request_pruning(id));
    }

    /// Makes `out` the live members of `groups`.
    pub(crate) fn list_members(
        &self,
        groups: &[(u32, &Group)],
        column: &Column,
        out: &mut WordList,
    ) {
        let (mut walked, live) = (Tally::default(), column.space().live());
        let found = out.fill(
            |stretches| walked = find(groups, column, stretches, &mut |_| {}),
            Tally::default(),
            #[inline(always)]
            |tally, stretch| tally.add(stretch, live),
        );
        let tally = Tally { listed: walked.listed, steps: walked.steps, ..found };
        tally.wasteful(groups, column).for_each(|id| self.request_pruning(id));
    }

    /// Adds the live members of these groups to `out`, and begins to prune those that need it.
    /// Returns their number, counting an entity once for each group.
    #[inline]
    pub(crate) fn select_and_prune(
        &mut self,
        ids: impl IntoIterator<Item: Borrow<u32>>,
        entities: &Entities,
        out: &mut Bits,
    ) -> usize {
        let (groups, mut budget) = (self.choose(ids), PRUNED_AT_ONCE);
        let tally = mark(&groups, entities.column(), out);
        let wasteful: Vec<_> = tally.wasteful(&groups, entities.column()).collect();
        drop(groups);
        for id in wasteful {
            let from = self.prune_requests().remove(&id).unwrap_or(0);
            self.prune_from(id, from, &mut budget, entities);
        }
        tally.live
    }

    /// Adds the live members of these groups to `out`, for a caller that is about to take them
    /// away. Returns the groups, each with whether it lists an unloaded member.
    pub(crate) fn select_leaving(
        &self,
        ids: impl IntoIterator<Item: Borrow<u32>>,
        entities: &Entities,
        out: &mut Bits,
    ) -> Vec<(u32, bool)> {
        let column = entities.column();
        let select = |&(id, group): &(u32, &Group)| {
            let mut found = Found::default();
            group.for_each_run(|first, count| found += column.select_run(first, count, out));
            (id, found.unloaded > 0 || found.live < group.len() && has_strays(group, entities))
        };
        self.choose(ids).iter().map(select).collect()
    }

    /// How many members of a group are live.
    pub(crate) fn count(&self, id: u32, column: &Column) -> usize {
        let tally = Tally::of(&self.choose([id]), column);
        if tally.is_wasteful() {
            self.request_pruning(id);
        }
        tally.live
    }

    /// The live members of a group, ascending.
    pub(crate) fn members<'a>(&'a self, id: u32, column: &'a Column) -> impl Iterator<Item = Eid> {
        let group = self.listed(id);
        // The caller may stop early, so the waste must also be worth a walk over the whole group.
        let (mut tally, mut tolerated) = (Tally::default(), group.map_or(0, Group::len) / 4096);
        let runs = group.into_iter().flat_map(Group::runs).filter(move |&(first, count)| {
            let (live, steps) = (column.count_run(first, count).live, count.div_ceil(64) as usize);
            (tally.listed, tally.live) = (tally.listed + count as usize, tally.live + live);
            tally.steps += steps;
            tally.useful_steps += steps.min(live);
            if tally.steps - tally.useful_steps > tolerated && tally.is_wasteful() {
                self.request_pruning(id);
                tolerated = usize::MAX;
            }
            live > 0
        });
        let eids = runs.flat_map(|(first, count)| first..first + count).filter_map(Eid::new);
        eids.filter(|&eid| column.index_of(eid).is_some())
    }
}
