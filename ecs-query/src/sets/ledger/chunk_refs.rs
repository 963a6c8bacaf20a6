//! Which cells of one open archive some world or some waiting save still needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::ChunkId;
use super::sheet::CHUNKS_PER_SHEET;

/// Rows past which a sheet takes no further cell. More would mean fewer sheets, and dearer edits.
const SHEET_ROWS: usize = 512;

/// The archive, its thread and every sheet in memory share it. It also hands out ids.
pub(crate) struct ChunkRefs(Mutex<State>);

struct State {
    /// How many sheets there are of each number and mask of cells.
    held: BTreeMap<(u64, u64), u32>,
    /// The numbers of the sheets that have gone since the archive last asked.
    released: BTreeSet<u64>,
    next_sheet_id: u64,
    next_chunk: u64,
    /// How many rows the cells of the newest sheet began with.
    rows: usize,
}

impl ChunkRefs {
    /// The archive has no sheet with this id or a higher one, and no cell on a sheet with this
    /// number or a higher one.
    pub(crate) fn new(next_sheet_id: u64, next_number: u64) -> ChunkRefs {
        let (held, released, rows) = Default::default();
        let next_chunk = next_number * CHUNKS_PER_SHEET;
        ChunkRefs(Mutex::new(State { held, released, next_sheet_id, next_chunk, rows }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The id for a new cell that has so many runs of eids.
    pub(super) fn new_chunk(&self, runs: usize) -> ChunkId {
        let mut state = self.state();
        if state.rows + runs > SHEET_ROWS || state.next_chunk.is_multiple_of(CHUNKS_PER_SHEET) {
            (state.next_chunk, state.rows) =
                (state.next_chunk.next_multiple_of(CHUNKS_PER_SHEET), 0);
        }
        state.rows += runs;
        state.next_chunk += 1;
        ChunkId(state.next_chunk - 1)
    }

    /// A number above which there is no sheet.
    pub(crate) fn newest_number(&self) -> u64 {
        ChunkId(self.state().next_chunk).sheet()
    }

    pub(super) fn new_sheet_id(&self) -> u64 {
        let mut state = self.state();
        state.next_sheet_id += 1;
        state.next_sheet_id - 1
    }

    pub(super) fn hold(&self, number: u64, chunks: u64) {
        *self.state().held.entry((number, chunks)).or_default() += 1;
    }

    pub(super) fn release(&self, number: u64, chunks: u64) {
        let mut state = self.state();
        let count = state.held.get_mut(&(number, chunks)).expect("it was held");
        *count -= 1;
        if *count == 0 {
            state.held.remove(&(number, chunks));
            state.released.insert(number);
        }
    }

    /// The cells that are needed, of the sheets with this number. One that is not, and that no slot
    /// has, will never be.
    pub(crate) fn held(&self, number: u64) -> u64 {
        let state = self.state();
        state.held.range((number, 0)..=(number, u64::MAX)).fold(0, |all, (key, _)| all | key.1)
    }

    pub(crate) fn is_held(&self, chunk: ChunkId) -> bool {
        self.held(chunk.sheet()) & chunk.bit() != 0
    }

    /// The numbers of the sheets whose cells may have lost their last holder since the last call.
    pub(crate) fn take_released(&self) -> BTreeSet<u64> {
        std::mem::take(&mut self.state().released)
    }
}
