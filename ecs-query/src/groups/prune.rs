//! Removing dead and unloaded members from groups, so that selections need not walk over them.

use std::ops::Range;
use std::sync::Arc;

use ecs_eid::raw::Span;

use super::Membership;
use super::select::is_worth_keeping;
use crate::entities::Entities;
use crate::sets::MemberRun;

/// The spans and single members that one call may prune: some tenths of a millisecond. A larger
/// group takes several frames.
pub(super) const PRUNED_AT_ONCE: usize = 1 << 14;
/// The extra cost of looking for a run in the ledger, and again of each run found there.
const STRAY_COST: usize = 8;

impl Membership {
    /// Resumes pruning the groups that reads have reported, and does the checks that `removals` pay
    /// for. It also frees a part of a reverse index that no longer pays.
    #[inline]
    pub(crate) fn update(&mut self, removals: u64, entities: &Entities) {
        let mut budget = PRUNED_AT_ONCE;
        while budget > 0
            && !self.prune_requests().is_empty()
            && let Some((id, from)) = self.prune_requests().pop_first()
        {
            self.prune_from(id, from, &mut budget, entities);
        }
        self.round.resume(&mut self.listed, removals, entities);
        self.listed.end_frame();
    }

    /// Prunes all of a group, for a call that costs as much as the group anyway.
    pub(super) fn prune(&mut self, id: u32, entities: &Entities) {
        self.prune_from(id, 0, &mut { usize::MAX }, entities);
    }

    /// Drops a group's dead members and moves its unloaded ones to the ledger, from the eid `from`
    /// on, except those in spans that are worth keeping. What `budget` does not cover is left to
    /// `update`.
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
        self.prune_requests().extend(next.map(|from| (id, from)));
        if let Some(archived) = self.archived.as_mut().filter(|_| !strays.is_empty()) {
            Arc::make_mut(archived).chunks.insert(strays);
        }
    }

    /// Call this after every live member of these groups was despawned or unloaded. Each group
    /// comes with whether it lists an unloaded member, which must go to the ledger.
    pub(crate) fn despawned(&mut self, groups: &[(u32, bool)], entities: &Entities) {
        for &(id, lists_unloaded) in groups {
            match lists_unloaded {
                true => self.prune(id, entities),
                false => drop(self.listed.take(id)),
            }
        }
    }
}
