//! The groups of the entities that are in an archive.

use std::ops::Range;
use std::sync::Arc;

use super::holds::Holds;
use super::list::{Seen, SharedList};
use super::sheet::{Sheet, normalize};
use super::table::Table;
use super::{CellId, Members, Portion};
use crate::eid_runs::EidRuns;

/// It has every such entity under the group that it was unloaded with, and no other entity.
#[derive(Clone)]
pub(crate) struct Cells {
    holds: Arc<Holds>,
    /// By ascending number.
    sheets: SharedList<Arc<Sheet>>,
    /// Each pair of a group and a cell that has members of it.
    by_group: Table<2>,
}

/// The pairs of a group and a cell, of normalized members.
fn pairs(members: impl Iterator<Item = Members>) -> Vec<[u64; 2]> {
    let mut pairs: Vec<_> = members.map(|run| [u64::from(run.group), run.cell.0]).collect();
    pairs.dedup();
    pairs
}

fn mask_of(cells: impl Iterator<Item = CellId>) -> u64 {
    cells.fold(0, |mask, cell| mask | cell.bit())
}

impl Cells {
    /// The sheets ascend by their numbers.
    pub(crate) fn new(holds: Arc<Holds>, sheets: Vec<Sheet>) -> Cells {
        let mut all: Vec<_> = sheets.iter().flat_map(|sheet| pairs(sheet.members())).collect();
        all.sort_unstable();
        let mut by_group = Table::default();
        by_group.edit(&[], &all);
        let mut list = SharedList::default();
        list.splice(0..0, sheets.into_iter().map(Arc::new));
        Cells { holds, sheets: list, by_group }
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

    pub(crate) fn is_in(&self, archive: &Arc<Holds>) -> bool {
        Arc::ptr_eq(&self.holds, archive)
    }

    pub(crate) fn sheets(&self) -> impl Iterator<Item = &Arc<Sheet>> {
        self.sheets.iter()
    }

    /// The groups that have a member here, ascending, and some of them repeated.
    pub(crate) fn groups(&self) -> impl Iterator<Item = u32> {
        self.by_group.iter().map(|[group, _]| group as u32)
    }

    /// Calls `visit` with the members of the ascending `groups`, by ascending cell.
    pub(crate) fn for_each_member(&self, groups: &[u32], mut visit: impl FnMut(Members)) {
        let (mut cursor, mut numbers) = (self.by_group.cursor(), Vec::new());
        for group in groups.iter().copied().map(u64::from) {
            cursor.skip_towards([group, 0]);
            while let Some([own, cell]) = cursor.peek().filter(|row| row[0] <= group) {
                numbers.extend((own == group).then_some(CellId(cell).sheet()));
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
    pub(crate) fn portions(&self, choose: impl Fn(&Sheet) -> u64) -> Vec<Portion> {
        self.sheets().flat_map(|sheet| portions_of(sheet, choose(sheet))).collect()
    }

    /// Whether a cell's id means the same in both.
    pub(crate) fn shares_archive(&self, other: &Cells) -> bool {
        self.is_in(&other.holds)
    }

    /// All entities on the sheets that it does not share with `other`. Costs a search for each sheet.
    pub(crate) fn portions_apart_from(&self, other: Option<&Cells>) -> Vec<Portion> {
        let twin = |sheet: &Sheet| other?.find(sheet.number()).1.map(Arc::as_ptr);
        self.portions(|sheet| if twin(sheet) == Some(sheet) { 0 } else { u64::MAX })
    }

    /// All entities of a cell that it has.
    pub(crate) fn portion(&self, cell: CellId) -> Option<Portion> {
        portions_of(self.find(cell.sheet()).1?, cell.bit()).pop()
    }

    /// Whether the entities of a cell that it has have kept their indexes.
    pub(crate) fn is_near(&self, cell: CellId) -> bool {
        self.sheet(cell.sheet()).near() & cell.bit() != 0
    }

    /// Adds memberships, which it may have. Cells that are new to it are near.
    pub(crate) fn insert(&mut self, mut new: Vec<Members>) {
        new.sort_by_key(|run| run.cell);
        self.edit(
            &new,
            |run| run.cell,
            |new, members, near| {
                let known = mask_of(members.iter().map(|run| run.cell));
                *near |= !known;
                members.extend_from_slice(new);
                normalize(members);
            },
        );
    }

    /// Takes entities out, and calls `visit` with the runs of them in each of their groups.
    pub(crate) fn take(&mut self, portions: &[Portion], mut visit: impl FnMut(u32, Range<u64>)) {
        self.edit(
            portions,
            |portion| portion.cell,
            |portions, members, _| {
                let mut rest = portions;
                let mut left = Vec::new();
                for run in members.drain(..) {
                    while rest.first().is_some_and(|portion| portion.cell < run.cell) {
                        rest = &rest[1..];
                    }
                    match rest.first().filter(|portion| portion.cell == run.cell) {
                        Some(portion) => portion.eids.divide(run.eids, |eids, goes| match goes {
                            true => visit(run.group, eids),
                            false => left.push(Members { eids, ..run }),
                        }),
                        None => left.push(run),
                    }
                }
                members.append(&mut left);
            },
        );
    }

    /// Makes the ascending `cells` far, and returns all entities of those that were near.
    pub(crate) fn make_far(&mut self, mut cells: Vec<CellId>) -> Vec<Portion> {
        cells.retain(|&cell| self.is_near(cell));
        let mut portions = Vec::new();
        for same in cells.chunk_by(|a, b| a.sheet() == b.sheet()) {
            let sheet = self.sheet(same[0].sheet());
            portions.extend(portions_of(sheet, mask_of(same.iter().copied())));
        }
        self.edit(&cells, |&cell| cell, |same, _, near| *near &= !mask_of(same.iter().copied()));
        portions
    }

    /// The id for a new cell with these entities.
    pub(crate) fn new_cell(&self, eids: &EidRuns) -> CellId {
        self.holds.new_cell(eids.runs().len())
    }

    /// Moves all entities of a cell to one that it lacks, which is then as near. Returns a group of theirs.
    pub(crate) fn renumber(&mut self, old: &Portion, cell: CellId) -> u32 {
        let (is_near, mut members) = (self.is_near(old.cell), Vec::new());
        self.take(std::slice::from_ref(old), |group, eids| {
            members.push(Members { cell, group, eids })
        });
        let group = members[0].group;
        self.insert(members);
        if !is_near {
            self.make_far(vec![cell]);
        }
        group
    }

    /// Replaces each sheet that the ascending `items` touch. `change` gets those of them, with its
    /// members and its mask of near cells, and leaves the members normalized.
    fn edit<T>(
        &mut self,
        items: &[T],
        cell_of: impl Fn(&T) -> CellId,
        mut change: impl FnMut(&[T], &mut Vec<Members>, &mut u64),
    ) {
        let (mut before, mut after, mut members) = (Vec::new(), Vec::new(), Vec::new());
        for same in items.chunk_by(|a, b| cell_of(a).sheet() == cell_of(b).sheet()) {
            let number = cell_of(&same[0]).sheet();
            let (at, old) = self.find(number);
            members.clear();
            old.iter().for_each(|old| members.extend(old.members()));
            let mut near = old.map_or(0, |old| old.near());
            before.extend(pairs(members.iter().cloned()));
            change(same, &mut members, &mut near);
            after.extend(pairs(members.iter().cloned()));
            // The old one holds its cells until the new one does.
            let new = (!members.is_empty()).then(|| {
                Arc::new(Sheet::new(self.holds.new_sheet_id(), &members, near, &self.holds))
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
        assert!(self.sheets().all(|sheet| sheet.cells() & !self.holds.held(sheet.number()) == 0));
    }
}

fn portions_of(sheet: &Sheet, cells: u64) -> Vec<Portion> {
    let chosen = sheet.members().filter(|run| run.cell.bit() & cells != 0);
    Portion::list(chosen.map(|run| (run.cell, run.eids)).collect())
}
