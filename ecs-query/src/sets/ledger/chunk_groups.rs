//! The groups of the entities that are in an archive.

use std::ops::Range;
use std::sync::Arc;

use super::chunk_refs::ChunkRefs;
use super::list::SharedList;
use super::sheet::{Sheet, normalize};
use super::table::Table;
use super::{ChunkId, ChunkPart, MemberRun, Seen};
use crate::sets::EidRuns;

/// It has every such entity under the group that it was unloaded with, and no other entity.
#[derive(Clone)]
pub(crate) struct ChunkGroups {
    refs: Arc<ChunkRefs>,
    /// By ascending number.
    sheets: SharedList<Arc<Sheet>>,
    /// Each pair of a group and a cell that has members of it.
    by_group: Table<2>,
}

/// The pairs of a group and a cell, of normalized members.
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
        let mut by_group = Table::default();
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

    /// The sheet of this number, which it has.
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

    /// The groups that have a member here, ascending, and some of them repeated.
    pub(crate) fn groups(&self) -> impl Iterator<Item = u32> {
        self.by_group.iter().map(|[group, _]| group as u32)
    }

    /// Calls `visit` with the members of the ascending `groups`, by ascending cell.
    pub(crate) fn for_each_member(&self, groups: &[u32], mut visit: impl FnMut(MemberRun)) {
        let (mut cursor, mut numbers) = (self.by_group.cursor(), Vec::new());
        for group in groups.iter().copied().map(u64::from) {
            cursor.skip_towards([group, 0]);
            while let Some([own, chunk]) = cursor.peek().filter(|row| row[0] <= group) {
                numbers.extend((own == group).then_some(ChunkId(chunk).sheet()));
                cursor.advance();
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        let members = numbers.iter().flat_map(|&number| self.sheet(number).members());
        let mut last = None;
        for run in members {
            // The runs of one cell and group come together.
            let known = last.filter(|&(group, _)| group == run.group);
            let is_wanted = || (run.group, groups.binary_search(&run.group).is_ok());
            if last.insert(known.unwrap_or_else(is_wanted)).1 {
                visit(run);
            }
        }
    }

    /// All entities of the cells that `choose` gives a mask of, for each sheet.
    pub(crate) fn chunk_parts(&self, choose: impl Fn(&Sheet) -> u64) -> Vec<ChunkPart> {
        self.sheets().flat_map(|sheet| chunk_parts_of(sheet, choose(sheet))).collect()
    }

    /// Whether a cell's id means the same in both.
    pub(crate) fn shares_archive(&self, other: &ChunkGroups) -> bool {
        self.is_in(&other.refs)
    }

    /// All entities on the sheets that it does not share with `other`. Costs a search for each sheet.
    pub(crate) fn chunk_parts_not_shared_with(
        &self,
        other: Option<&ChunkGroups>,
    ) -> Vec<ChunkPart> {
        let twin = |sheet: &Sheet| other?.find(sheet.number()).1.map(Arc::as_ptr);
        self.chunk_parts(|sheet| if twin(sheet) == Some(sheet) { 0 } else { u64::MAX })
    }

    /// All entities of a cell that it has.
    pub(crate) fn chunk_part(&self, chunk: ChunkId) -> Option<ChunkPart> {
        chunk_parts_of(self.find(chunk.sheet()).1?, chunk.bit()).pop()
    }

    /// Whether the entities of a cell that it has have kept their indexes.
    pub(crate) fn has_indexes(&self, chunk: ChunkId) -> bool {
        self.sheet(chunk.sheet()).near() & chunk.bit() != 0
    }

    /// Adds memberships, which it may have. Cells that are new to it are near.
    pub(crate) fn insert(&mut self, mut new: Vec<MemberRun>) {
        new.sort_by_key(|run| run.chunk);
        self.edit(
            &new,
            |run| run.chunk,
            |new, members, near| {
                let known = mask_of(members.iter().map(|run| run.chunk));
                *near |= !known;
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

    /// Makes the ascending `chunks` far, and returns all entities of those that were near.
    pub(crate) fn mark_evicted(&mut self, mut chunks: Vec<ChunkId>) -> Vec<ChunkPart> {
        chunks.retain(|&chunk| self.has_indexes(chunk));
        let mut chunk_parts = Vec::new();
        for same in chunks.chunk_by(|a, b| a.sheet() == b.sheet()) {
            let sheet = self.sheet(same[0].sheet());
            chunk_parts.extend(chunk_parts_of(sheet, mask_of(same.iter().copied())));
        }
        self.edit(&chunks, |&chunk| chunk, |same, _, near| *near &= !mask_of(same.iter().copied()));
        chunk_parts
    }

    /// The id for a new cell with these entities.
    pub(crate) fn new_chunk(&self, eids: &EidRuns) -> ChunkId {
        self.refs.new_chunk(eids.runs().len())
    }

    /// Moves all entities of a cell to one that it lacks, which is then as near. Returns a group of theirs.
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

    /// Replaces each sheet that the ascending `items` touch. `change` gets those of them, with its
    /// members and its mask of near cells, and leaves the members normalized.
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
            let mut near = old.map_or(0, |old| old.near());
            before.extend(pairs(members.iter().cloned()));
            change(same, &mut members, &mut near);
            after.extend(pairs(members.iter().cloned()));
            // The old one holds its cells until the new one does.
            let new = (!members.is_empty()).then(|| {
                Arc::new(Sheet::new(self.refs.new_sheet_id(), &members, near, &self.refs))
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

    /// The bytes of the parts that `seen` lacks, which are added to that.
    pub(crate) fn unseen_bytes(&self, seen: &mut Seen) -> usize {
        /// A sheet's entry in the tree of holds, whose nodes are about half full.
        const HOLD: usize = 2 * size_of::<([u64; 2], u32)>();
        let of_sheet =
            |sheet: &Arc<Sheet>, seen: &mut Seen| seen.count(sheet, |_| HOLD + sheet.rows().len());
        self.by_group.unseen_bytes(seen) + self.sheets.unseen_bytes(seen, of_sheet)
    }

    /// Panics unless its index of groups agrees with its sheets, and those are held.
    pub(crate) fn check(&self) {
        let mut all: Vec<_> = self.sheets().flat_map(|sheet| pairs(sheet.members())).collect();
        all.sort_unstable();
        assert!(!all.is_empty() && self.by_group.iter().eq(all));
        assert!(
            self.sheets().all(|sheet| sheet.chunk_groups() & !self.refs.held(sheet.number()) == 0)
        );
    }
}

fn chunk_parts_of(sheet: &Sheet, chunks: u64) -> Vec<ChunkPart> {
    let chosen = sheet.members().filter(|run| run.chunk.bit() & chunks != 0);
    ChunkPart::list(chosen.map(|run| (run.chunk, run.eids)).collect())
}
