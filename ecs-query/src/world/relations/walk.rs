//! Going up and down the links of one relation, without recursion.

use ecs_core::raw::{Bits, Mask};
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use hashbrown::HashSet;

use crate::sets::{EidSet, Sources};
use crate::store::{InternalValues, SourceIndex, Store};
use crate::types::Policy;

/// How many steps a search for a loop climbs before it also starts counting descendants. Most trees
/// are flatter than this.
const FIRST_CLIMB: usize = 32;

/// The links of one relation, readable in both directions.
#[derive(Clone, Copy)]
pub(crate) struct LinkGraph<'w> {
    targets: InternalValues<'w, Eid>,
    index: &'w SourceIndex,
    column: &'w Column,
    policy: Policy,
}

impl<'w> LinkGraph<'w> {
    /// `None` unless the store is that of a relation.
    #[inline]
    pub(crate) fn of(store: &'w Store, column: &'w Column) -> Option<LinkGraph<'w>> {
        let (targets, policy) = store.links()?;
        Some(LinkGraph { targets, index: store.sources()?, column, policy })
    }

    pub(super) fn policy(self) -> Policy {
        self.policy
    }

    pub(crate) fn is_in_eid_order(self) -> bool {
        self.index.is_in_eid_order()
    }

    /// The target of a live index.
    #[inline(always)]
    pub(crate) fn target_at(self, index: u32) -> Option<Eid> {
        self.targets.get(index)
    }

    /// The offsets of `page` that have sources.
    pub(crate) fn targets_in(self, page: usize) -> Mask {
        self.index.targets_in(page)
    }

    /// The index of the target of a live index, or `None` if there is no live target.
    #[inline(always)]
    pub(crate) fn live_target(self, index: u32) -> Option<u32> {
        self.column.index_of(self.target_at(index)?)
    }

    /// Whether a live index has a target that is unloaded.
    #[inline]
    pub(crate) fn has_unloaded_target(self, index: u32) -> bool {
        self.target_at(index).is_some_and(|target| self.column.index_of(target).is_none())
    }

    #[inline]
    pub(super) fn sources(self, target: Eid) -> Sources<'w> {
        let list = self.index.get(self.column.any_index_or_none(target.get()));
        list.or_else(|| self.index.get_evicted(target)).map_or(Sources::none(), EidSet::iter)
    }

    #[inline]
    pub(crate) fn has_sources(self, target: u32) -> bool {
        self.index.has(target)
    }

    /// Calls `visit` with the index of each source of `target`.
    #[inline]
    pub(crate) fn for_each_source(self, target: u32, visit: impl FnMut(u32)) {
        if let Some(list) = self.index.get(target) {
            list.iter().filter_map(|source| self.column.index_of(source)).for_each(visit);
        }
    }

    pub(super) fn ancestors(self, eid: Eid) -> impl Iterator<Item = Eid> {
        let target_of = move |&source: &Eid| self.target_at(self.column.index_of(source)?);
        let mut seen = HashSet::new();
        let is_new =
            move |&next: &Eid| !self.policy.allows_loops || next != eid && seen.insert(next);
        std::iter::successors(target_of(&eid), target_of).take_while(is_new)
    }

    /// Each entity has one target, so the only one that a loop can lead back to is `eid`.
    pub(super) fn descendants(self, eid: Eid) -> impl Iterator<Item = Eid> {
        let (mut level, mut above) = (self.sources(eid), Vec::new());
        std::iter::from_fn(move || {
            loop {
                let Some(next) = level.find(|&source| source != eid) else {
                    level = above.pop()?;
                    continue;
                };
                let below = self.sources(next);
                if below.len() > 0 {
                    let rest = std::mem::replace(&mut level, below);
                    above.extend((rest.len() > 0).then_some(rest));
                }
                return Some(next);
            }
        })
    }

    /// Whether `index` is `root` or one of its descendants. The relation must have no loop.
    ///
    /// It climbs from `index` while it counts the descendants of `root`. No entity is more levels
    /// below `root` than that count, so the climb stops when the descendants run out. Building a
    /// chain from either end therefore takes linear time.
    pub(super) fn is_within(self, index: u32, root: u32) -> bool {
        if !self.has_sources(root) {
            return index == root;
        }
        let mut below = self.descendants(self.column.eid_at(root));
        let climb = std::iter::successors(Some(index), |&index| self.live_target(index));
        let may_go_on = |&(steps, _): &(usize, u32)| steps <= FIRST_CLIMB || below.next().is_some();
        climb.enumerate().take_while(may_go_on).any(|(_, ancestor)| ancestor == root)
    }

    /// Finds the loops that pass through `starts`, and returns one index of `starts` from each. The
    /// links of `starts` need not be in the source index yet, and the other links must form no
    /// loop. `seen` must be empty.
    ///
    /// A climb that leaves `starts` can return only through their indexed descendants. So it stops
    /// once it has taken more steps than there are such descendants, and reloading leaves costs
    /// nothing for their ancestors.
    pub(super) fn loops(self, starts: &Bits, seen: &mut Bits) -> Vec<u32> {
        let (mut found, mut path) = (Vec::new(), Vec::new());
        // Some link of every loop leads to an eid that is not lower.
        if self.is_in_eid_order()
            && starts.iter().all(|at| self.live_target(at).is_none_or(|to| to < at))
        {
            return found;
        }
        let parents = starts.iter().filter(|&start| self.has_sources(start));
        let mut below = parents.flat_map(|start| self.descendants(self.column.eid_at(start)));
        let mut counted = 0;
        for start in starts.iter() {
            let (mut next, mut outside) = (Some(start), 0);
            while let Some(index) = next.filter(|&index| seen.insert(index)) {
                path.push(index);
                outside = if starts.contains(index) { 0 } else { outside + 1 };
                counted += usize::from(outside > counted && below.next().is_some());
                next = (outside <= counted).then(|| self.live_target(index)).flatten();
            }
            // A climb that has met its own path has gone round a loop.
            let around = path.drain(..).skip_while(|&index| Some(index) != next);
            found.extend(around.filter(|&index| starts.contains(index)).max());
        }
        found
    }
}
