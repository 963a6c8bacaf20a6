//! The members of each group, kept so that a selection costs in proportion to the live ones.
//!
//! A removal does not look for the entity's groups, so a group lists a dead or unloaded member
//! until it is *pruned*. Pruning drops the dead and moves the unloaded to the ledger. A read that
//! meets too many of either asks for it (`prune.rs`). Removals pay for checks of the groups that
//! are never read (`round.rs`).

mod archived;
mod kept;
mod prune;
mod round;
#[cfg(feature = "serde")]
mod saving;
mod select;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ecs_eid::Eid;
use ecs_group::{Group, GroupDelta, Groups, Liveness};

pub(crate) use archived::{ArchiveHandle, Decoded, GroupedBy, NewChunks};
pub(crate) use kept::KeptGroups;
pub(crate) use select::ChosenGroups;

use crate::entities::Entities;
use crate::sets::{CountedAllocations, EidRuns};
use archived::Archived;
use round::PruneRound;

/// Every live or unloaded member of a group is in `listed` or `archived`.
#[derive(Default)]
pub(crate) struct Membership {
    /// All live members, with the dead and unloaded ones that have not been pruned.
    listed: Groups,
    archived: Option<Arc<Archived>>,
    /// The groups that a read found wasteful, each with the eid at which the next update resumes
    /// pruning it.
    to_prune: Mutex<BTreeMap<u32, u64>>,
    round: PruneRound,
}

/// The ledger's memberships, shared with a checkpoint.
#[derive(Clone)]
pub(crate) struct UnloadedGroups(Option<Arc<Archived>>);

impl UnloadedGroups {
    /// The bytes of the shared allocations that are not in `seen`, which are added to it.
    pub(crate) fn uncounted_bytes(&self, seen: &mut CountedAllocations) -> usize {
        let Some(archived) = &self.0 else { return 0 };
        seen.count(archived, |seen| {
            archived.chunks.uncounted_bytes(seen)
                + size_of_val(archived.suspects.runs())
                + size_of_val(&archived.rewritten[..])
        })
    }
}

/// Tells groups which members must not be dropped: the live and the unloaded.
struct NotDead<'a>(&'a Entities);

impl Liveness for NotDead<'_> {
    #[inline]
    fn count_live(&self, first: u64, count: u64) -> u64 {
        self.0.count_kept(first, count)
    }
}

/// The ids once each, ascending.
pub(crate) fn ascending(ids: impl IntoIterator<Item: std::borrow::Borrow<u32>>) -> Vec<u32> {
    let mut ids: Vec<u32> = ids.into_iter().map(|id| *std::borrow::Borrow::borrow(&id)).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

impl Membership {
    /// A group's listed members: all live ones, and perhaps some dead or unloaded ones.
    #[inline]
    pub(crate) fn listed(&self, id: u32) -> Option<&Group> {
        self.listed.get(id)
    }

    /// Prefetches the bytes of groups that are about to be edited.
    #[inline]
    pub(crate) fn prefetch(&self, ids: impl Iterator<Item = u32>) {
        ids.filter_map(|id| self.listed(id)).for_each(select::prefetch_group);
    }

    /// The groups that may have a live member, ascending.
    pub(crate) fn listed_ids(&self) -> Vec<u32> {
        self.listed.ids()
    }

    /// The version of all groups together, and the version of each.
    pub(crate) fn versions(&self) -> (u64, impl Iterator<Item = (u32, u64)>) {
        let each = self.listed.ids().into_iter();
        (self.listed.version(), each.filter_map(|id| Some((id, self.listed.version_of(id)?))))
    }

    /// Adds a live entity, and says whether it is new there.
    #[inline]
    pub(crate) fn insert(&mut self, id: u32, eid: Eid, entities: &Entities) -> bool {
        self.listed.insert(id, eid.get(), &NotDead(entities))
    }

    pub(crate) fn insert_run(&mut self, id: u32, first: Eid, count: u64, entities: &Entities) {
        self.listed.insert_run(id, first.get(), count, &NotDead(entities));
    }

    /// Removes a live entity, and says whether it was there.
    pub(crate) fn remove(&mut self, id: u32, eid: Eid) -> bool {
        self.listed.remove(id, eid.get())
    }

    /// Each group that lists one of `eids`, with that eid, ascending. Costs a search or a walk in
    /// each group, until calls are so frequent that the table has built a reverse index.
    fn listings(&self, eids: &EidRuns) -> Vec<(u32, u64)> {
        if eids.is_empty() {
            return Vec::new();
        }
        let mut found = self.listed.look_up(eids.runs()).unwrap_or_else(|| self.search_all(eids));
        found.sort_unstable();
        found
    }

    fn search_all(&self, eids: &EidRuns) -> Vec<(u32, u64)> {
        // A search decodes about this many members.
        const SEARCH: u64 = 128;
        let (count, mut found) = (eids.len(), Vec::new());
        for (id, group) in self.listed.unordered() {
            if count > 1 && (group.len() as u64) < count * SEARCH {
                group.for_each_run(|first, count| {
                    eids.divide(first..first + count, |run, is_in| {
                        found.extend(run.take_while(|_| is_in).map(|eid| (id, eid)));
                    });
                });
            } else {
                let members = eids.iter().map(Eid::get).filter(|&eid| group.contains(eid));
                members.for_each(|eid| found.push((id, eid)));
            }
        }
        found
    }

    /// Calls `visit` with each of the [`listings`](Self::listings).
    pub(crate) fn for_each_listed(&self, eids: &EidRuns, mut visit: impl FnMut(u32, u64)) {
        self.listings(eids).into_iter().for_each(|(id, eid)| visit(id, eid));
    }

    /// Removes eids of dead entities from every group that still lists them, at the cost of
    /// [`listings`](Self::listings).
    pub(crate) fn purge(&mut self, eids: &EidRuns) {
        self.listings(eids).into_iter().for_each(|(id, eid)| _ = self.listed.remove(id, eid));
    }

    /// Whether there is a whole reverse index. Panics if it is wrong.
    pub(crate) fn check_reverse_index(&self) -> bool {
        self.listed.check_reverse_index()
    }

    /// Asks updates to prune a group.
    #[cold]
    fn request_pruning(&self, id: u32) {
        self.to_prune.lock().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert(0);
    }

    fn prune_requests(&mut self) -> &mut BTreeMap<u32, u64> {
        self.to_prune.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn clear(&mut self) {
        self.listed.clear();
        self.archived = None;
        self.prune_requests().clear();
    }

    /// As `clone_from`, keeping the memory of groups.
    pub(crate) fn copy_from(&mut self, source: &Membership) {
        self.listed.clone_from(&source.listed);
        self.archived.clone_from(&source.archived);
        self.round = source.round;
        self.prune_requests().clear();
    }

    pub(crate) fn shrink_to_fit(&mut self, entities: &Entities) {
        self.listed.prune(&NotDead(entities));
        self.listed.shrink_to_fit();
    }

    /// The bytes of each group by ascending id, and those of the tables.
    pub(crate) fn heap_bytes(&self) -> (Vec<(u32, usize)>, usize) {
        let bytes = |id| Some((id, self.listed.get(id)?.heap_bytes()));
        let each: Vec<_> = self.listed.ids().into_iter().filter_map(bytes).collect();
        let all = self.listed.heap_bytes()
            + self.unloaded().uncounted_bytes(&mut CountedAllocations::default());
        let tables = all - each.iter().map(|&(_, bytes)| bytes).sum::<usize>();
        (each, tables)
    }
}

/// # Checkpoints
///
/// A checkpoint has the groups as they are listed, dead members included, so pruning is a change
/// like any other.
impl Membership {
    pub(crate) fn unloaded(&self) -> UnloadedGroups {
        UnloadedGroups(self.archived.clone())
    }

    /// Whether the ledger is the very one that a checkpoint has. O(1).
    pub(crate) fn shares_ledger_with(&self, UnloadedGroups(other): &UnloadedGroups) -> bool {
        self.archived.as_ref().map(Arc::as_ptr) == other.as_ref().map(Arc::as_ptr)
    }

    /// Starts a new delta for a checkpoint, and returns what has changed since the last one.
    pub(crate) fn begin_delta(&mut self) -> GroupDelta {
        self.listed.begin_delta()
    }

    pub(crate) fn end_delta(&mut self) {
        self.listed.end_delta();
    }

    pub(crate) fn delta_bytes(&self) -> usize {
        self.listed.delta_bytes()
    }

    /// Undoes the changes since the last checkpoint, applies `delta` from there, and takes over the
    /// ledger of the checkpoint that it leads to.
    pub(crate) fn roll_back(
        &mut self,
        delta: &GroupDelta,
        UnloadedGroups(archived): &UnloadedGroups,
    ) {
        let mut groups = self.listed.begin_delta().inverted();
        groups.add(delta);
        self.listed.apply(groups);
        self.archived = archived.clone();
    }
}
