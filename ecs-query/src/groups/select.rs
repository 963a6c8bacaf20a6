//! Finding the live members of groups.

use std::borrow::Borrow;

use ecs_core::raw::{Bits, Word, WordList, dispatch, prefetch};
use ecs_eid::Eid;
use ecs_eid::raw::{Column, Found, Span};
use ecs_group::Group;
use smallvec::SmallVec;

use super::Membership;
use super::archived::has_strays;
use super::tidy::TIDIED_AT_ONCE;
use crate::world::Entities;

/// Groups that have members, each with its id.
pub(crate) type Chosen<'g> = SmallVec<[(u32, &'g Group); 16]>;

/// Asks for the bytes of a group of the size of a cell.
#[inline(always)]
pub(super) fn prefetch_group(group: &Group) {
    let bytes = group.first_bytes();
    let last = bytes.len().saturating_sub(1);
    [0, 64, 128, 192, 256]
        .into_iter()
        .for_each(|at| prefetch(bytes.as_ptr().wrapping_add(at.min(last))));
}

/// What a walk over groups met.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) live: usize,
    spans: usize,
    /// Spans that are not worth keeping.
    idle_spans: usize,
}

impl Tally {
    pub(super) fn of(groups: &[(u32, &Group)], column: &Column) -> Tally {
        select(groups, column, |_, _| {})
    }

    #[inline(always)]
    fn add(&mut self, span: Span, live: usize) {
        self.live += live;
        self.spans += 1;
        self.idle_spans += usize::from(!is_worth_keeping(live, span.count as usize));
    }

    /// Adds a run of eids, and returns how many of them are live.
    fn add_run(&mut self, first: u64, count: u64, column: &Column) -> usize {
        let before = self.live;
        Span::cut(first, count, |span| {
            self.add(span, column.count_run(span.first, span.count).live)
        });
        self.live - before
    }

    /// Whether tidying would pay. A walk costs a step for each span, so a few short-lived members
    /// beside one long run can be nearly all of it.
    #[inline]
    pub(super) fn is_wasteful(&self) -> bool {
        self.idle_spans * 4 > self.spans
    }

    /// Those of `groups`, whose tally this is, that should be tidied. If the walk as a whole wasted
    /// little, it has none.
    fn wasteful<'a>(
        &self,
        groups: &'a [(u32, &Group)],
        column: &'a Column,
    ) -> impl Iterator<Item = u32> + use<'a> {
        let is_wasteful = move |own| groups.len() == 1 || Tally::of(own, column).is_wasteful();
        let suspects = if self.is_wasteful() { groups } else { &[] };
        suspects.chunks(1).filter(move |&own| is_wasteful(own)).map(|own| own[0].0)
    }
}

/// Members are walked a span at a time, so dropping even most of them would break one span into
/// several that take longer. Each member that a group lists costs a byte.
#[inline]
pub(super) fn is_worth_keeping(live: usize, all: usize) -> bool {
    live * 8 >= all
}

/// Calls `visit(word, bits)` with the indexes of the live members of `groups`, in no order. `bits`
/// may be zero.
#[inline(never)]
fn select(groups: &[(u32, &Group)], column: &Column, mut visit: impl FnMut(usize, u64)) -> Tally {
    let mut tally = Tally::default();
    decode(groups, &mut |spans| {
        tally = dispatch(
            &mut visit,
            tally,
            #[inline(always)]
            |visit, mut tally| {
                column.select_spans(spans, visit, |span, live| tally.add(span, live as usize));
                tally
            },
        );
    });
    tally
}

/// Calls `visit` with the members of `groups`, a batch of spans at a time.
fn decode(groups: &[(u32, &Group)], visit: &mut dyn FnMut(&[Span])) {
    dispatch(
        groups,
        visit,
        #[inline(always)]
        |groups, visit| {
            let (mut spans, mut len) = ([Span::default(); Span::BATCH], 0);
            let mut push = |span| {
                if len >= Span::BATCH {
                    visit(&spans);
                    len = 0;
                }
                spans[len] = span;
                len += 1;
            };
            for (_, group) in groups {
                group.for_each_run(
                    #[inline(always)]
                    |first, count| Span::cut(first, count, &mut push),
                );
            }
            visit(&spans[..len]);
        },
    );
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
    /// Those of these groups that exist. It asks for their bytes.
    #[inline]
    pub(crate) fn choose(&self, ids: impl IntoIterator<Item: Borrow<u32>>) -> Chosen<'_> {
        let mut chosen = Chosen::new();
        for id in ids {
            let id = *id.borrow();
            chosen.extend(self.listed(id).map(|group| (id, group)));
        }
        chosen.iter().for_each(|(_, group)| prefetch_group(group));
        chosen
    }

    /// Adds the live members of `groups` to `out`.
    pub(crate) fn mark_members(&self, groups: &[(u32, &Group)], column: &Column, out: &mut Bits) {
        mark(groups, column, out).wasteful(groups, column).for_each(|id| self.report(id));
    }

    /// Makes `out` the live members of `groups`.
    pub(crate) fn list_members(
        &self,
        groups: &[(u32, &Group)],
        column: &Column,
        out: &mut WordList,
    ) {
        let tally = out.fill(|words| {
            select(
                groups,
                column,
                #[inline(always)]
                |at, bits| words.push(Word { bits, at: at as u32 }),
            )
        });
        tally.wasteful(groups, column).for_each(|id| self.report(id));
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
        let (groups, mut budget) = (self.choose(ids), TIDIED_AT_ONCE);
        let tally = mark(&groups, entities.column(), out);
        let wasteful: Vec<_> = tally.wasteful(&groups, entities.column()).collect();
        drop(groups);
        for id in wasteful {
            let from = self.reported().remove(&id).unwrap_or(0);
            self.tidy_from(id, from, &mut budget, entities);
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
            self.report(id);
        }
        tally.live
    }

    /// The live members of a group, ascending.
    pub(crate) fn members<'a>(&'a self, id: u32, column: &'a Column) -> impl Iterator<Item = Eid> {
        let group = self.listed(id);
        // The caller may stop early, so the waste must also be worth a walk over the whole group.
        let (mut tally, mut tolerated) = (Tally::default(), group.map_or(0, Group::len) / 4096);
        let runs = group.into_iter().flat_map(Group::runs).filter(move |&(first, count)| {
            let live = tally.add_run(first, count, column);
            if tally.idle_spans > tolerated && tally.is_wasteful() {
                self.report(id);
                tolerated = usize::MAX;
            }
            live > 0
        });
        let eids = runs.flat_map(|(first, count)| first..first + count).filter_map(Eid::new);
        eids.filter(|&eid| column.index_of(eid).is_some())
    }
}
