//! Sets of eids and of indexes, and the ledger of unloaded entities. Nothing here knows a component.

mod eid_runs;
mod eid_set;
mod eid_words;
mod ledger;
mod scratch;

pub(crate) use eid_runs::EidRuns;
pub(crate) use eid_set::EidSet;
pub use eid_set::Sources;
pub(crate) use eid_words::{EidWords, Pages, select};
#[cfg(feature = "archive")]
pub(crate) use ledger::{CHUNKS_PER_SHEET, ChunkRefs, Sheet};
pub(crate) use ledger::{ChunkGroups, ChunkId, ChunkIndex, ChunkPart, MemberRun, Seen};
pub(crate) use scratch::{Scratch, Spares};
