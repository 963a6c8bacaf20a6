//! Which cells of one open archive some world or some waiting save still needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::CellId;
use super::sheet::CELLS_PER_SHEET;

/// Rows past which a sheet takes no further cell. More would mean fewer sheets, and dearer edits.
const SHEET_ROWS: usize = 512;

/// The archive, its thread and every sheet in memory share it. It also hands out ids.
pub(crate) struct Holds(Mutex<State>);

struct State {
    /// How many sheets there are of each number and mask of cells.
    held: BTreeMap<(u64, u64), u32>,
    /// The numbers of the sheets that have gone since the archive last asked.
    released: BTreeSet<u64>,
    next_sheet_id: u64,
    next_cell: u64,
    /// How many rows the cells of the newest sheet began with.
    rows: usize,
}

impl Holds {
    /// The archive has no sheet with this id or a higher one, and no cell on a sheet with this
    /// number or a higher one.
    pub(crate) fn new(next_sheet_id: u64, next_number: u64) -> Holds {
        let (held, released, rows) = Default::default();
        let next_cell = next_number * CELLS_PER_SHEET;
        Holds(Mutex::new(State { held, released, next_sheet_id, next_cell, rows }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The id for a new cell that has so many runs of eids.
    pub(crate) fn new_cell(&self, runs: usize) -> CellId {
        let mut state = self.state();
        if state.rows + runs > SHEET_ROWS || state.next_cell.is_multiple_of(CELLS_PER_SHEET) {
            (state.next_cell, state.rows) = (state.next_cell.next_multiple_of(CELLS_PER_SHEET), 0);
        }
        state.rows += runs;
        state.next_cell += 1;
        CellId(state.next_cell - 1)
    }

    /// A number above which there is no sheet.
    pub(crate) fn newest_number(&self) -> u64 {
        CellId(self.state().next_cell).sheet()
    }

    pub(super) fn new_sheet_id(&self) -> u64 {
        let mut state = self.state();
        state.next_sheet_id += 1;
        state.next_sheet_id - 1
    }

    pub(super) fn hold(&self, number: u64, cells: u64) {
        *self.state().held.entry((number, cells)).or_default() += 1;
    }

    pub(super) fn release(&self, number: u64, cells: u64) {
        let mut state = self.state();
        let count = state.held.get_mut(&(number, cells)).expect("it was held");
        *count -= 1;
        if *count == 0 {
            state.held.remove(&(number, cells));
            state.released.insert(number);
        }
    }

    /// The cells that are needed, of the sheets with this number. One that is not, and that no slot
    /// has, will never be.
    pub(crate) fn held(&self, number: u64) -> u64 {
        let state = self.state();
        state.held.range((number, 0)..=(number, u64::MAX)).fold(0, |all, (key, _)| all | key.1)
    }

    pub(crate) fn is_held(&self, cell: CellId) -> bool {
        self.held(cell.sheet()) & cell.bit() != 0
    }

    /// The numbers of the sheets whose cells may have lost their last holder since the last call.
    pub(crate) fn take_released(&self) -> BTreeSet<u64> {
        std::mem::take(&mut self.state().released)
    }
}
