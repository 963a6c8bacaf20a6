//! Reference counts for the chunks of one open archive. A chunk is *held* while a sheet in memory
//! has it, whether that belongs to a world, a checkpoint or a waiting save.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::ChunkId;
use super::sheet::CHUNKS_PER_SHEET;

/// Rows past which a sheet takes no further chunk. More would mean fewer sheets, and slower edits.
const SHEET_ROWS: usize = 512;

/// Shared by the archive, its worker and every sheet in memory. It also hands out the ids of chunks
/// and sheets.
pub(crate) struct ChunkRefs(Mutex<Counters>);

struct Counters {
    /// How many sheets there are of each number and mask of chunks.
    held: BTreeMap<(u64, u64), u32>,
    /// The numbers of the sheets that have gone since the archive last asked.
    released: BTreeSet<u64>,
    next_sheet_id: u64,
    next_chunk: u64,
    /// How many rows the chunks of the newest sheet began with.
    rows: usize,
}

impl ChunkRefs {
    /// The archive must have no sheet whose id is `next_sheet_id` or higher, and no chunk on a
    /// sheet whose number is `next_number` or higher.
    pub(crate) fn new(next_sheet_id: u64, next_number: u64) -> ChunkRefs {
        let (held, released, rows) = Default::default();
        let next_chunk = next_number * CHUNKS_PER_SHEET;
        ChunkRefs(Mutex::new(Counters { held, released, next_sheet_id, next_chunk, rows }))
    }

    fn counters(&self) -> MutexGuard<'_, Counters> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The id for a new chunk with this number of runs of eids.
    pub(super) fn new_chunk(&self, runs: usize) -> ChunkId {
        let mut counters = self.counters();
        if counters.rows + runs > SHEET_ROWS || counters.next_chunk.is_multiple_of(CHUNKS_PER_SHEET)
        {
            (counters.next_chunk, counters.rows) =
                (counters.next_chunk.next_multiple_of(CHUNKS_PER_SHEET), 0);
        }
        counters.rows += runs;
        counters.next_chunk += 1;
        ChunkId(counters.next_chunk - 1)
    }

    /// A number above which there is no sheet.
    pub(crate) fn newest_number(&self) -> u64 {
        ChunkId(self.counters().next_chunk).sheet()
    }

    pub(super) fn new_sheet_id(&self) -> u64 {
        let mut counters = self.counters();
        counters.next_sheet_id += 1;
        counters.next_sheet_id - 1
    }

    pub(super) fn hold(&self, number: u64, chunks: u64) {
        *self.counters().held.entry((number, chunks)).or_default() += 1;
    }

    pub(super) fn release(&self, number: u64, chunks: u64) {
        let mut counters = self.counters();
        let count = counters.held.get_mut(&(number, chunks)).expect("it was held");
        *count -= 1;
        if *count == 0 {
            counters.held.remove(&(number, chunks));
            counters.released.insert(number);
        }
    }

    /// The mask of the held chunks on the sheets with this number. A chunk that is not held, and is
    /// in no slot, will never be needed again.
    pub(crate) fn held(&self, number: u64) -> u64 {
        let counters = self.counters();
        counters.held.range((number, 0)..=(number, u64::MAX)).fold(0, |all, (key, _)| all | key.1)
    }

    pub(crate) fn is_held(&self, chunk: ChunkId) -> bool {
        self.held(chunk.sheet()) & chunk.bit() != 0
    }

    /// The numbers of the sheets whose chunks may have lost their last reference since the last
    /// call.
    pub(crate) fn take_released(&self) -> BTreeSet<u64> {
        std::mem::take(&mut self.counters().released)
    }
}
