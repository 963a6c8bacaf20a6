//! Taking the members that are not live out of the way of selections.

use std::ops::Range;
use std::sync::Arc;

use ecs_eid::raw::Span;

use super::Membership;
use super::select::is_worth_keeping;
use crate::entities::Entities;
use crate::sets::MemberRun;

/// The spans and single members that one call may tidy: some tenths of a millisecond. A larger group
/// takes several frames.
pub(super) const PRUNED_AT_ONCE: usize = 1 << 14;
/// What a run costs besides if it is looked for in the ledger, and again for each run found there.
const STRAY_COST: usize = 8;

impl Membership {
    /// Goes on tidying the groups that reads have reported, and does the checks that these removals
    /// pay for.
    #[inline]
    pub(crate) fn update(&mut self, removals: u64, entities: &Entities) {
        let mut budget = PRUNED_AT_ONCE;
        while budget > 0
            && !self.reported().is_empty()
            && let Some((id, from)) = self.reported().pop_first()
        {
            self.prune_from(id, from, &mut budget, entities);
        }
        self.round.go_on(&mut self.listed, removals, entities);
    }

    /// Tidies all of a group, for a call that costs as much as the group anyway.
    pub(super) fn prune(&mut self, id: u32, entities: &Entities) {
        self.prune_from(id, 0, &mut { usize::MAX }, entities);
    }

    /// Drops a group's dead members and moves its unloaded ones to the ledger, from the eid `from` on, but
    /// for those in spans that are worth keeping. What `budget` does not cover is left to `update`.
    #[cold]
    pub(super) fn prune_from(
        &mut self,
        id: u32,
        from: u64,
        budget: &mut usize,
        entities: &Entities,
    ) {
        let (column, mut next) = (entities.column(), Some(from));
        let (mut dropped, mut strays) = (Vec::<Range<u64>>::new(), Vec::new());
        while let Some(from) = next.filter(|_| *budget > 0) {
            let mut prune_span = |Span { first, count }, keep: &mut dyn FnMut(u64, u64)| {
                let found = column.count_run(first, count);
                *budget = budget.saturating_sub(1);
                if is_worth_keeping(found.live, count as usize) {
                    return keep(first, count);
                }
                if let Some(Range { end, .. }) = dropped.last_mut().filter(|run| run.end == first) {
                    *end += count;
                } else if !entities.chunk_index().is_empty() {
                    *budget = budget.saturating_sub(STRAY_COST);
                    dropped.push(first..first + count);
                }
                if found.live > 0 {
                    *budget = budget.saturating_sub(count as usize);
                    column.for_each_index(first, count, |index| {
                        if column.space().live().contains(index) {
                            keep(column.eid_at(index).get(), 1);
                        }
                    });
                }
            };
            next = self.listed.retain_parts(id, from, |first, count, keep| {
                Span::cut(first, count, |span| prune_span(span, keep));
            });
            entities.chunk_index().for_each_in(&std::mem::take(&mut dropped), |chunk, eids| {
                *budget = budget.saturating_sub(STRAY_COST);
                strays.push(MemberRun { chunk, group: id, eids });
            });
        }
        self.reported().extend(next.map(|from| (id, from)));
        if let Some(archived) = self.archived.as_mut().filter(|_| !strays.is_empty()) {
            Arc::make_mut(archived).chunks.insert(strays);
        }
    }

    /// Follows the death or the archiving of every live member of the groups that `select_leaving` gave.
    pub(crate) fn despawned(&mut self, groups: &[(u32, bool)], entities: &Entities) {
        for &(id, lists_unloaded) in groups {
            match lists_unloaded {
                true => self.prune(id, entities),
                false => drop(self.listed.take(id)),
            }
        }
    }
}
