//! The memberships of entities that are in an archive.
//!
//! An entity's membership of the group that it was unloaded with goes to the ledger at once. Any
//! other group goes on listing the entity, as a *stray*, until that group is pruned.
#![cfg_attr(not(feature = "archive"), allow(dead_code, reason = "there is no archive"))]

use std::ops::Range;
use std::sync::Arc;

use ecs_core::raw::{Bits, ones};
use ecs_eid::Eid;
use ecs_group::Group;

use super::{Membership, NotDead, UnloadedGroups};
use crate::entities::Entities;
use crate::error::Error;
use crate::sets::{ChunkGroups, ChunkId, ChunkPart, EidRuns, MemberRun, cold_sort};
use crate::store::Stores;
use crate::types::Key;

/// Every group is pruned once this many more entities have been unloaded than reloaded. Fewer would
/// keep fewer strays, and have updates prune more in vain.
const PRUNED_AFTER: u64 = 1 << 18;

/// The ledger's part of a world's groups. It exists only while an entity is in an archive.
#[derive(Clone)]
pub(super) struct Archived {
    pub(super) chunks: ChunkGroups,
    /// How many more entities have left than have come back, since all groups were last pruned.
    unpruned: u64,
    pub(super) grouped_by: GroupedBy,
    /// The entities whose assigned groups may be wrong: their values changed after they were
    /// grouped, or their chunk could not be read for a regroup. The next reload checks them.
    pub(super) suspects: EidRuns,
    /// The chunks that the last rollback rewrote, each with the id of its replacement, ascending.
    pub(super) rewritten: Vec<(ChunkId, ChunkId)>,
    archive: Option<Arc<dyn ArchiveHandle>>,
}

/// The functions that gave the entities in an archive their groups.
#[derive(Clone, Copy)]
pub(crate) enum GroupedBy {
    /// The set of functions with this serial.
    Functions(u64),
    /// The functions with this serial are presumed to give the same groups, as when a program gives
    /// them again after a load.
    PresumedFunctions(u64),
    /// Functions that the world does not have.
    OtherFunctions,
}

/// Access to an archive, for the calls of `World` that need its chunks and take no `Archive`.
pub(crate) trait ArchiveHandle: Send + Sync {
    /// Whether it saves this type, or did with an earlier registry.
    fn saves(&self, key: Key) -> bool;

    /// Reads and decodes some entities. `None` if the archive has been dropped.
    fn read(&self, wanted: Vec<ChunkPart>) -> Result<Option<Decoded>, Error>;

    /// Has the archive encode and keep new chunks.
    fn store(&self, new: NewChunks);
}

/// Entities that were read from an archive.
pub(crate) struct Decoded {
    pub(crate) entities: Entities,
    pub(crate) values: Stores,
    /// Their memberships that followed a type which the registry skips. A reload ends these.
    pub(crate) dropped: Vec<(u32, Eid)>,
}

/// Entities on their way into an archive.
pub(crate) struct NewChunks {
    /// All entities of each chunk.
    pub(crate) chunks: Vec<ChunkPart>,
    /// For each chunk, the group that an error names.
    pub(crate) groups: Vec<u32>,
    /// An entity's values are at its rank among the entities of all the chunks.
    pub(crate) values: Stores,
    /// As in [`Decoded`]. Only the chunks that a rollback rewrites can have any.
    pub(crate) dropped: Vec<(u32, Eid)>,
}

impl UnloadedGroups {
    pub(crate) fn chunk_groups(&self) -> Option<&ChunkGroups> {
        self.0.as_ref().map(|archived| &archived.chunks)
    }

    pub(crate) fn archive(&self) -> Option<&Arc<dyn ArchiveHandle>> {
        self.0.as_ref()?.archive.as_ref()
    }
}

/// Calls `visit` with the runs of a group's strays, and the chunk of each.
fn for_each_stray(group: &Group, entities: &Entities, visit: impl FnMut(ChunkId, Range<u64>)) {
    if entities.chunk_index().is_empty() {
        return;
    }
    let mut runs = Vec::new();
    group.for_each_run(|first, count| {
        if (entities.column().count_run(first, count).live as u64) < count {
            runs.push(first..first + count);
        }
    });
    entities.chunk_index().for_each_in(&runs, visit);
}

pub(super) fn has_strays(group: &Group, entities: &Entities) -> bool {
    let mut has_any = false;
    for_each_stray(group, entities, |_, _| has_any = true);
    has_any
}

impl Membership {
    pub(crate) fn chunk_groups(&self) -> Option<&ChunkGroups> {
        self.archived.as_ref().map(|archived| &archived.chunks)
    }

    /// Gives a ledger to a world that has none. It must not stay empty.
    pub(crate) fn set_chunk_groups(&mut self, chunks: ChunkGroups, grouped_by: GroupedBy) {
        let (unpruned, suspects, rewritten, archive) = Default::default();
        let archived = Archived { chunks, unpruned, grouped_by, suspects, rewritten, archive };
        self.archived = Some(Arc::new(archived));
    }

    pub(crate) fn chunk_groups_mut(&mut self) -> Option<&mut ChunkGroups> {
        self.archived.as_mut().map(|archived| &mut Arc::make_mut(archived).chunks)
    }

    /// The chunk with which the last rollback replaced `old`.
    pub(crate) fn rewritten(&self, old: ChunkId) -> Option<ChunkId> {
        let all = &self.archived.as_ref()?.rewritten;
        all.binary_search_by_key(&old, |&(old, _)| old).ok().map(|at| all[at].1)
    }

    pub(crate) fn set_rewritten(&mut self, mut pairs: Vec<(ChunkId, ChunkId)>) {
        cold_sort(&mut pairs);
        if let Some(archived) = &mut self.archived {
            Arc::make_mut(archived).rewritten = pairs;
        }
    }

    pub(crate) fn archive(&self) -> Option<&dyn ArchiveHandle> {
        self.archived.as_ref()?.archive.as_deref()
    }

    pub(crate) fn set_archive(&mut self, archive: Arc<dyn ArchiveHandle>) {
        if let Some(archived) = &mut self.archived {
            Arc::make_mut(archived).archive = Some(archive);
        }
    }

    /// The members of these ascending groups that are in an archive.
    pub(crate) fn archived_members(&self, groups: &[u32], entities: &Entities) -> Vec<ChunkPart> {
        let (Some(chunks), mut runs) = (self.chunk_groups(), Vec::new()) else { return Vec::new() };
        chunks.for_each_member(groups, |members| runs.push((members.chunk, members.eids)));
        for group in groups.iter().filter_map(|&id| self.listed(id)) {
            for_each_stray(group, entities, |chunk, run| runs.push((chunk, run)));
        }
        ChunkPart::list(runs)
    }

    /// Adds a group's live members to `leaving`, and returns those that were not in it yet. The
    /// flag says whether the group lists any other entity that is unloaded or leaving.
    pub(crate) fn select_new_members(
        &self,
        id: u32,
        entities: &Entities,
        leaving: &mut Bits,
    ) -> Option<(EidRuns, bool)> {
        let (group, column) = (self.listed(id)?, entities.column());
        let space = column.space();
        let (mut new_members, mut has_others, mut live) = (Vec::with_capacity(16), false, 0);
        group.for_each_run(|first, count| {
            column.for_each_span(first, count, |eid, mut eids, mut index| {
                // Mostly all of them are live and new, and need no test of their own.
                let indexes = index..index + eids.count_ones();
                if !space.live().has_all_in(indexes.clone()) || leaving.has_any_in(indexes.clone())
                {
                    for bit in ones(eids) {
                        let is_live = space.live().contains(index);
                        if !(is_live && leaving.insert(index)) {
                            has_others |= is_live || space.unloaded().contains(index);
                            eids ^= 1 << bit;
                        }
                        index += 1;
                    }
                } else {
                    leaving.insert_range(indexes);
                }
                live += eids.count_ones() as usize;
                for (start, last) in ones(eids & !(eids << 1)).zip(ones(eids & !(eids >> 1))) {
                    new_members.push(eid + u64::from(start)..eid + u64::from(last) + 1);
                }
            });
        });
        let has_others = has_others || live < group.len() && has_strays(group, entities);
        Some((new_members.into_iter().collect(), has_others))
    }

    /// Enters the `members` of new chunks in the ledger. `groups` have no live member left. Each
    /// comes with whether it may list an unloaded entity that `members` does not have under it.
    pub(crate) fn archived(
        &mut self,
        members: Vec<MemberRun>,
        groups: &[(u32, bool)],
        entities: &Entities,
    ) {
        let Some(Archived { chunks, unpruned, .. }) = self.archived.as_mut().map(Arc::make_mut)
        else {
            return;
        };
        *unpruned += members.iter().map(|run| run.eids.end - run.eids.start).sum::<u64>();
        chunks.insert(members);
        // Strays in groups that are never read would otherwise burden every save.
        if *unpruned > PRUNED_AFTER.max(entities.space().len().into()) {
            *unpruned = 0;
            self.listed.ids().into_iter().for_each(|id| self.request_pruning(id));
        }
        self.despawned(groups, entities);
    }

    /// Lists again the memberships of entities that have come back.
    pub(crate) fn unarchived(&mut self, chunk_parts: &[ChunkPart], entities: &Entities) {
        let mut runs = Vec::with_capacity(ChunkPart::count_runs(chunk_parts));
        self.take_archived(chunk_parts, |group, run| runs.push((group, run)));
        runs.sort_by_key(|(group, run)| (*group, run.start));
        for same in runs.chunk_by(|a, b| a.0 == b.0) {
            let (id, runs) =
                (same[0].0, same.iter().map(|(_, run)| (run.start, run.end - run.start)));
            if self.listed(id).is_some() {
                runs.for_each(|(first, count)| {
                    self.listed.insert_run(id, first, count, &NotDead(entities))
                });
            } else {
                // It has no dead member to look for as it grows.
                let mut group = Group::new();
                runs.for_each(|(first, count)| group.insert_run(first, count));
                self.listed.put(id, group);
            }
        }
    }

    /// Takes entities out of the ledger, and calls `visit` with their runs in each group there.
    pub(crate) fn take_archived(
        &mut self,
        chunk_parts: &[ChunkPart],
        visit: impl FnMut(u32, Range<u64>),
    ) {
        if let Some(Archived { chunks, unpruned, .. }) = self.archived.as_mut().map(Arc::make_mut) {
            chunks.take(chunk_parts, visit);
            *unpruned =
                unpruned.saturating_sub(chunk_parts.iter().map(|part| part.eids.len()).sum());
        }
        self.clear_suspects(chunk_parts);
        self.archived.take_if(|archived| archived.chunks.is_empty());
    }

    /// Marks the chunks of these parts as evicted. Returns the entities whose indexes the caller
    /// must free.
    pub(crate) fn mark_evicted(&mut self, chunk_parts: &[ChunkPart]) -> EidRuns {
        let chunks = chunk_parts.iter().map(|part| part.chunk).collect();
        ChunkPart::unite(
            &self.chunk_groups_mut().map_or(Vec::new(), |ledger| ledger.mark_evicted(chunks)),
        )
    }

    /// Panics unless the ledger's memberships and the chunk index agree, and exactly the entities
    /// of chunks that are not evicted have an unloaded index.
    pub(crate) fn check(&self, entities: &Entities) {
        let chunk_parts =
            |choose: fn(&_) -> u64| self.chunk_groups().map_or(vec![], |c| c.chunk_parts(choose));
        self.chunk_groups().into_iter().for_each(ChunkGroups::check);
        assert_eq!(chunk_parts(|_| u64::MAX), entities.chunk_index().chunk_parts());
        let (with_indexes, column) =
            (ChunkPart::unite(&chunk_parts(|sheet| sheet.with_indexes())), entities.column());
        let indexes = entities.space().unloaded().iter();
        assert!(indexes.map(|index| column.eid_at(index)).eq(with_indexes.iter()));
    }
}

impl Membership {
    pub(crate) fn grouped_by(&self) -> Option<GroupedBy> {
        self.archived.as_ref().map(|archived| archived.grouped_by)
    }

    pub(crate) fn set_grouped_by(&mut self, grouped_by: GroupedBy) {
        if let Some(archived) = &mut self.archived {
            Arc::make_mut(archived).grouped_by = grouped_by;
        }
    }

    /// The entities in an archive whose assigned groups may be wrong, if there are any.
    pub(crate) fn suspects(&self) -> Option<&EidRuns> {
        self.archived.as_ref().map(|archived| &archived.suspects).filter(|eids| !eids.is_empty())
    }

    /// The suspects that are among `eids`.
    pub(crate) fn suspects_among(&self, eids: &EidRuns) -> EidRuns {
        let mut found = EidRuns::default();
        let Some(suspects) = self.suspects() else { return found };
        for run in eids.runs() {
            suspects.divide(run.clone(), |part, is_suspect| {
                if is_suspect {
                    found.push(part);
                }
            });
        }
        found
    }

    pub(crate) fn add_suspects(&mut self, eids: &EidRuns) {
        if let Some(archived) =
            self.archived.as_mut().filter(|_| !eids.is_empty()).map(Arc::make_mut)
        {
            archived.suspects =
                archived.suspects.runs().iter().chain(eids.runs()).cloned().collect();
        }
    }

    pub(crate) fn clear_suspects(&mut self, cleared: &[ChunkPart]) {
        let archived = self.archived.as_mut().filter(|archived| !archived.suspects.is_empty());
        if let Some(archived) = archived.map(Arc::make_mut) {
            archived.suspects = archived.suspects.without(&ChunkPart::unite(cleared));
        }
    }
}
