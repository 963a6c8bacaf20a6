//! The *ledger*: what a world knows of its entities that are in an archive.
//!
//! A *chunk* is what one group put into an archive at one time. It never changes there. The ledger
//! says which of a chunk's entities are still unloaded in this world, and in which groups they are.
//! It needs no index for them, and takes a few bytes for each run of eids.
//!
//! [`ChunkIndex`] maps eids to chunks. [`ChunkGroups`] has the memberships, on *sheets* of up to 64
//! chunks. Both are made of shared pieces that never change in place, so they add little to the
//! cost of a clone, a checkpoint or a slot.
#![cfg_attr(not(feature = "archive"), allow(dead_code, reason = "there is no archive"))]

mod chunk_groups;
mod chunk_index;
mod chunk_refs;
mod row_set;
mod rows;
mod shared_list;
mod sheet;

use std::hash::Hash;
use std::ops::Range;

pub(crate) use chunk_groups::ChunkGroups;
pub(crate) use chunk_index::ChunkIndex;
#[cfg(feature = "archive")]
pub(crate) use chunk_refs::ChunkRefs;
pub(crate) use shared_list::CountedAllocations;
#[cfg(feature = "archive")]
pub(crate) use sheet::{CHUNKS_PER_SHEET, Sheet};

use super::EidRuns;

/// Names a chunk in its archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ChunkId(pub(crate) u64);

/// A run of entities that are in one chunk and one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MemberRun {
    pub(crate) chunk: ChunkId,
    pub(crate) group: u32,
    pub(crate) eids: Range<u64>,
}

/// Some entities of one chunk. A list of these ascends by chunk, and has no chunk twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChunkPart {
    pub(crate) chunk: ChunkId,
    pub(crate) eids: EidRuns,
}

impl ChunkPart {
    /// Collects runs of eids into one part for each chunk.
    pub(crate) fn list(mut runs: Vec<(ChunkId, Range<u64>)>) -> Vec<ChunkPart> {
        runs.sort_by_key(|(chunk, run)| (*chunk, run.start));
        let chunk_part = |same: &[(ChunkId, Range<u64>)]| ChunkPart {
            chunk: same[0].0,
            eids: same.iter().map(|(_, run)| run.clone()).collect(),
        };
        runs.chunk_by(|a, b| a.0 == b.0).map(chunk_part).collect()
    }

    pub(crate) fn count_runs(chunk_parts: &[ChunkPart]) -> usize {
        chunk_parts.iter().map(|chunk_part| chunk_part.eids.runs().len()).sum()
    }

    /// The eids of all these parts.
    pub(crate) fn unite(chunk_parts: &[ChunkPart]) -> EidRuns {
        let lists: Vec<_> = chunk_parts.iter().map(|chunk_part| chunk_part.eids.runs()).collect();
        lists.concat().into_iter().collect()
    }
}
