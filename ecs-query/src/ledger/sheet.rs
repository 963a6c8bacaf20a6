//! The memberships of up to 64 cells: the unit in which worlds and slots share a ledger.

use std::sync::Arc;

use super::holds::Holds;
use super::rows::{Rows, encode};
use super::{CellId, Members};

/// One bit of a mask stands for each.
pub(crate) const CELLS_PER_SHEET: u64 = 64;

impl CellId {
    /// The number of the sheets that it can be on.
    pub(crate) fn sheet(self) -> u64 {
        self.0 / CELLS_PER_SHEET
    }

    /// Its bit in the masks of a sheet.
    pub(crate) fn bit(self) -> u64 {
        1 << (self.0 % CELLS_PER_SHEET)
    }
}

/// While it exists, the archive keeps its cells.
pub(crate) struct Sheet {
    /// No other sheet of the archive has it, so a slot need not compare bytes.
    id: u64,
    number: u64,
    cells: u64,
    /// The cells whose entities have kept their indexes.
    near: u64,
    /// Ascending by cell, group and eid.
    rows: Box<[u8]>,
    holds: Arc<Holds>,
}

fn encode_members(members: &[Members]) -> Vec<u8> {
    let row = |Members { cell, group, eids }: &Members| {
        [cell.0, u64::from(*group), eids.start, eids.end - eids.start]
    };
    encode(members.iter().map(row))
}

fn decode_members(rows: &[u8]) -> impl Iterator<Item = Members> {
    Rows::new(rows).map(|[cell, group, first, len]| Members {
        cell: CellId(cell),
        group: group as u32,
        eids: first..first.saturating_add(len),
    })
}

/// Sorts them, and joins those that touch.
pub(super) fn normalize(members: &mut Vec<Members>) {
    members.sort_by_key(|run| (run.cell, run.group, run.eids.start));
    members.dedup_by(|later, first| {
        let joins = (first.cell, first.group) == (later.cell, later.group)
            && later.eids.start <= first.eids.end;
        if joins {
            first.eids.end = first.eids.end.max(later.eids.end);
        }
        joins
    });
}

impl Sheet {
    /// `members` are normalized, are not empty, and belong on one sheet.
    pub(super) fn new(id: u64, members: &[Members], near: u64, holds: &Arc<Holds>) -> Sheet {
        let number = members[0].cell.sheet();
        let cells = members.iter().fold(0, |mask, run| mask | run.cell.bit());
        holds.hold(number, cells);
        let rows = encode_members(members).into();
        Sheet { id, number, cells, near: near & cells, rows, holds: holds.clone() }
    }

    /// The sheet that an archive has stored, unless its rows are not those of a sheet.
    pub(crate) fn read(id: u64, rows: &[u8], near: u64, holds: &Arc<Holds>) -> Option<Sheet> {
        let mut members: Vec<_> = decode_members(rows).collect();
        normalize(&mut members);
        let number = members.first()?.cell.sheet();
        let fits = |run: &Members| {
            let lengths = 1..=u64::from(ecs_core::Index::LIMIT);
            run.cell.sheet() == number
                && run.eids.start > 0
                && lengths.contains(&(run.eids.end - run.eids.start))
        };
        let is_sound = members.iter().all(fits) && encode_members(&members) == rows;
        is_sound.then(|| Sheet::new(id, &members, near, holds))
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    pub(crate) fn cells(&self) -> u64 {
        self.cells
    }

    /// Its cells, ascending.
    pub(crate) fn cell_ids(&self) -> impl Iterator<Item = CellId> {
        ecs_core::raw::ones(self.cells)
            .map(|at| CellId(self.number * CELLS_PER_SHEET + u64::from(at)))
    }

    pub(crate) fn near(&self) -> u64 {
        self.near
    }

    pub(crate) fn rows(&self) -> &[u8] {
        &self.rows
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = Members> {
        decode_members(&self.rows)
    }
}

impl Drop for Sheet {
    fn drop(&mut self) {
        self.holds.release(self.number, self.cells);
    }
}
