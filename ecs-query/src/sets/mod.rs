//! Sets of eids and of indexes. Nothing here knows about components.
//!
//! - `eid_runs.rs`: ranges, for eids that are mostly consecutive.
//! - `eid_words.rs`: words of bits, for the scattered eids in a checkpoint's deltas.
//! - `eid_set.rs`: a small set that is edited often, such as the sources of one target.
//! - `scratch.rs`: reusable sets of indexes, for temporary selections.
//! - `write_flags.rs`: a byte for each index, in which `Mut` notes its writes.
//! - `sort.rs`: one copy of the sort for calls that are rare.
//! - `ledger/`: which chunk of an archive holds each unloaded entity, and that entity's groups.

mod eid_runs;
mod eid_set;
mod eid_words;
mod ledger;
mod scratch;
mod sort;
mod write_flags;

pub(crate) use eid_runs::EidRuns;
pub(crate) use eid_set::EidSet;
pub use eid_set::Sources;
pub(crate) use eid_words::{EidWords, Pages, select};
#[cfg(feature = "archive")]
pub(crate) use ledger::{CHUNKS_PER_SHEET, ChunkRefs, Sheet};
pub(crate) use ledger::{
    ChunkGroups, ChunkId, ChunkIndex, ChunkPart, CountedAllocations, MemberRun,
};
pub(crate) use scratch::{Scratch, ScratchSets};
pub(crate) use sort::{cold_sort, cold_sort_by, cold_sort_by_key};
pub(crate) use write_flags::WriteFlags;
