//! The groups of the entities that are in an archive.

use std::ops::Range;
use std::sync::Arc;

use super::chunk_refs::ChunkRefs;
use super::row_set::RowSet;
use super::shared_list::SharedList;
use super::sheet::{Sheet, normalize};
use super::{ChunkId, ChunkPart, CountedAllocations, MemberRun};
use crate::sets::EidRuns;

/// Has every entity in an archive, at least under the group that it was unloaded with, and no other
/// entity.
#[derive(Clone)]
pub(crate) struct ChunkGroups {
    refs: Arc<ChunkRefs>,
    /// By ascending number.
    sheets: SharedList<Arc<Sheet>>,
    /// Each pair of a group and a chunk that has members of it.
    by_group: RowSet<2>,
}

/// The distinct pairs of a group and a chunk. `members` are normalized.
fn pairs(members: impl Iterator<Item = MemberRun>) -> Vec<[u64; 2]> {
    let mut pairs: Vec<_> = members.map(|run| [u64::from(run.group), run.chunk.0]).collect();
    pairs.dedup();
    pairs
}

fn mask_of(chunks: impl Iterator<Item = ChunkId>) -> u64 {
    chunks.fold(0, |mask, chunk| mask | chunk.bit())
}

impl ChunkGroups {
    /// The sheets ascend by their numbers.
    pub(crate) fn new(refs: Arc<ChunkRefs>, sheets: Vec<Sheet>) -> ChunkGroups {
        let mut all: Vec<_> = sheets.iter().flat_map(|sheet| pairs(sheet.members())).collect();
        all.sort_unstable();
        let mut by_group = RowSet::default();
        by_group.edit(&[], &all);
        let mut list = SharedList::default();
        list.splice(0..0, sheets.into_iter().map(Arc::new));
        ChunkGroups { refs, sheets: list, by_group }
    }

    /// The position that a sheet of this number has or would have, and that sheet.
    fn find(&self, number: u64) -> (usize, Option<&Arc<Sheet>>) {
        let at = self.sheets.partition_point(|sheet| sheet.number() < number);
        (at, self.sheets.get(at).filter(|sheet| sheet.number() == number))
    }

    /// The sheet of this number, which must exist.
    fn sheet(&self, number: u64) -> &Sheet {
        self.find(number).1.expect("it has the sheet")
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sheets.len() == 0
    }

    pub(crate) fn is_in(&self, archive: &Arc<ChunkRefs>) -> bool {
        Arc::ptr_eq(&self.refs, archive)
    }

    pub(crate) fn sheets(&self) -> impl Iterator<Item = &Arc<Sheet>> {
        self.sheets.iter()
    }

    /// The groups that have a member here, ascending, with repeats.
    pub(crate) fn groups(&self) -> impl Iterator<Item = u32> {
        self.by_group.iter().map(|[group, _]| group as u32)
    }

    /// Calls `visit` with the members of the ascending `groups`, by ascending chunk.
    pub(crate) fn for_each_member(&self, groups: &[u32], mut visit: impl FnMut(MemberRun)) {
        let (mut cursor, mut numbers) = (self.by_group.cursor(), Vec::new());
        for group in groups.iter().copied().map(u64::from) {
            cursor.skip_towards([group, 0]);
            while let Some([row_group, chunk]) = cursor.peek().filter(|row| row[0] <= group) {
                numbers.extend((row_group == group).then_some(ChunkId(chunk).sheet()));
                cursor.advance();
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        let members = numbers.iter().flat_map(|&number| self.sheet(number).members());
        let mut last = None;
        for run in members {
            // The runs of one chunk and group come together.
            let known = last.filter(|&(group, _)| group == run.group);
            let is_wanted = || (run.group, groups.binary_search(&run.group).is_ok());
            if last.insert(known.unwrap_or_else(is_wanted)).1 {
                visit(run);
            }
        }
    }

    /// The entities of some chunks. `choose` gives the mask of those chunks for each sheet.
    pub(crate) fn chunk_parts(&self, choose: impl Fn(&Sheet) -> u64) -> Vec<ChunkPart> {
        self.sheets().flat_map(|sheet| chunk_parts_of(sheet, choose(sheet))).collect()
    }

    /// Whether both ledgers belong to one archive, so that a chunk id means the same in both.
    pub(crate) fn shares_archive(&self, other: &ChunkGroups) -> bool {
        self.is_in(&other.refs)
    }

    /// All entities on the sheets that it does not share with `other`. Costs a search for each
    /// sheet.
    pub(crate) fn chunk_parts_not_shared_with(
        &self,
        other: Option<&ChunkGroups>,
    ) -> Vec<ChunkPart> {
        let counterpart = |sheet: &Sheet| other?.find(sheet.number()).1.map(Arc::as_ptr);
        self.chunk_parts(|sheet| if counterpart(sheet) == Some(sheet) { 0 } else { u64::MAX })
    }

    /// The entities that this ledger has in a chunk, if it has any.
    pub(crate) fn chunk_part(&self, chunk: ChunkId) -> Option<ChunkPart> {
        chunk_parts_of(self.find(chunk.sheet()).1?, chunk.bit()).pop()
    }

    /// Whether a chunk's entities have kept their indexes, and so are not evicted. The ledger must
    /// have the chunk.
    pub(crate) fn has_indexes(&self, chunk: ChunkId) -> bool {
        self.sheet(chunk.sheet()).with_indexes() & chunk.bit() != 0
    }

    /// Adds memberships, some of which the ledger may have already. The entities of a new chunk
    /// count as having indexes.
    pub(crate) fn insert(&mut self, mut new: Vec<MemberRun>) {
        new.sort_by_key(|run| run.chunk);
        self.edit(
            &new,
            |run| run.chunk,
            |new, members, with_indexes| {
                let known = mask_of(members.iter().map(|run| run.chunk));
                *with_indexes |= !known;
                members.extend_from_slice(new);
                normalize(members);
            },
        );
    }

    /// Takes entities out, and calls `visit` with the runs of them in each of their groups.
    pub(crate) fn take(
        &mut self,
        chunk_parts: &[ChunkPart],
        mut visit: impl FnMut(u32, Range<u64>),
    ) {
        self.edit(
            chunk_parts,
            |chunk_part| chunk_part.chunk,
            |chunk_parts, members, _| {
                let mut rest = chunk_parts;
                let mut left = Vec::new();
                for run in members.drain(..) {
                    while rest.first().is_some_and(|chunk_part| chunk_part.chunk < run.chunk) {
                        rest = &rest[1..];
                    }
                    match rest.first().filter(|chunk_part| chunk_part.chunk == run.chunk) {
                        Some(chunk_part) => {
                            chunk_part.eids.divide(run.eids, |eids, goes| match goes {
                                true => visit(run.group, eids),
                                false => left.push(MemberRun { eids, ..run }),
                            })
                        }
                        None => left.push(run),
                    }
                }
                members.append(&mut left);
            },
        );
    }

    /// Marks the ascending `chunks` as evicted, and returns the entities of those that were not
    /// yet.
    pub(crate) fn mark_evicted(&mut self, mut chunks: Vec<ChunkId>) -> Vec<ChunkPart> {
        chunks.retain(|&chunk| self.has_indexes(chunk));
        let mut chunk_parts = Vec::new();
        for same in chunks.chunk_by(|a, b| a.sheet() == b.sheet()) {
            let sheet = self.sheet(same[0].sheet());
            chunk_parts.extend(chunk_parts_of(sheet, mask_of(same.iter().copied())));
        }
        self.edit(
            &chunks,
            |&chunk| chunk,
            |same, _, with_indexes| *with_indexes &= !mask_of(same.iter().copied()),
        );
        chunk_parts
    }

    /// The id for a new chunk with these entities.
    pub(crate) fn new_chunk(&self, eids: &EidRuns) -> ChunkId {
        self.refs.new_chunk(eids.runs().len())
    }

    /// Moves all entities of a chunk to a chunk that the ledger lacks, which is evicted if the old
    /// one was. Returns one of their groups.
    pub(crate) fn renumber(&mut self, old: &ChunkPart, chunk: ChunkId) -> u32 {
        let (has_indexes, mut members) = (self.has_indexes(old.chunk), Vec::new());
        self.take(std::slice::from_ref(old), |group, eids| {
            members.push(MemberRun { chunk, group, eids })
        });
        let group = members[0].group;
        self.insert(members);
        if !has_indexes {
            self.mark_evicted(vec![chunk]);
        }
        group
    }

    /// Replaces each sheet that the ascending `items` touch. `change` gets the items for one sheet,
    /// the sheet's members, and its mask of chunks with indexes. It must leave the members
    /// normalized.
    fn edit<T>(
        &mut self,
        items: &[T],
        chunk_of: impl Fn(&T) -> ChunkId,
        mut change: impl FnMut(&[T], &mut Vec<MemberRun>, &mut u64),
    ) {
        let (mut before, mut after, mut members) = (Vec::new(), Vec::new(), Vec::new());
        for same in items.chunk_by(|a, b| chunk_of(a).sheet() == chunk_of(b).sheet()) {
            let number = chunk_of(&same[0]).sheet();
            let (at, old) = self.find(number);
            members.clear();
            old.iter().for_each(|old| members.extend(old.members()));
            let mut with_indexes = old.map_or(0, |old| old.with_indexes());
            before.extend(pairs(members.iter().cloned()));
            change(same, &mut members, &mut with_indexes);
            after.extend(pairs(members.iter().cloned()));
            // The new sheet must reference its chunks before the old one is dropped.
            let new = (!members.is_empty()).then(|| {
                Arc::new(Sheet::new(self.refs.new_sheet_id(), &members, with_indexes, &self.refs))
            });
            self.sheets.splice(at..at + usize::from(old.is_some()), new);
        }
        before.sort_unstable();
        after.sort_unstable();
        let only_in = |these: &[[u64; 2]], those: &[[u64; 2]]| -> Vec<_> {
            these.iter().copied().filter(|pair| those.binary_search(pair).is_err()).collect()
        };
        self.by_group.edit(&only_in(&before, &after), &only_in(&after, &before));
    }

    /// The bytes of the shared allocations that are not in `seen`, which are added to it.
    pub(crate) fn uncounted_bytes(&self, seen: &mut CountedAllocations) -> usize {
        /// A sheet's entry in the tree of chunk references, whose nodes are about half full.
        const REF_BYTES: usize = 2 * size_of::<([u64; 2], u32)>();
        let of_sheet = |sheet: &Arc<Sheet>, seen: &mut CountedAllocations| {
            seen.count(sheet, |_| REF_BYTES + sheet.rows().len())
        };
        self.by_group.uncounted_bytes(seen) + self.sheets.uncounted_bytes(seen, of_sheet)
    }

    /// Panics unless its index of groups agrees with its sheets, and their chunks are referenced.
    pub(crate) fn check(&self) {
        let mut all: Vec<_> = self.sheets().flat_map(|sheet| pairs(sheet.members())).collect();
        all.sort_unstable();
        assert!(!all.is_empty() && self.by_group.iter().eq(all));
        assert!(
            self.sheets().all(|sheet| sheet.chunk_mask() & !self.refs.held(sheet.number()) == 0)
        );
    }
}

fn chunk_parts_of(sheet: &Sheet, chunks: u64) -> Vec<ChunkPart> {
    let chosen = sheet.members().filter(|run| run.chunk.bit() & chunks != 0);
    ChunkPart::list(chosen.map(|run| (run.chunk, run.eids)).collect())
}
