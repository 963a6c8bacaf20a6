//! The memberships of up to 64 chunks: the unit in which worlds and slots share a ledger.

use std::sync::Arc;

use super::chunk_refs::ChunkRefs;
use super::rows::{Rows, encode};
use super::{ChunkId, MemberRun};

/// Each chunk of a sheet has one bit in a `u64` mask.
pub(crate) const CHUNKS_PER_SHEET: u64 = 64;

impl ChunkId {
    /// The number of every sheet that can have this chunk.
    pub(crate) fn sheet(self) -> u64 {
        self.0 / CHUNKS_PER_SHEET
    }

    /// Its bit in the masks of a sheet.
    pub(crate) fn bit(self) -> u64 {
        1 << (self.0 % CHUNKS_PER_SHEET)
    }
}

/// A sheet never changes. An edit makes a new one with the same number and a new id. The archive
/// keeps a sheet's chunks for as long as the sheet exists.
pub(crate) struct Sheet {
    /// Unique in the archive, so a slot need not compare bytes.
    id: u64,
    number: u64,
    chunks: u64,
    /// The mask of the chunks whose entities have kept their indexes. Its SQL column is `near`.
    with_indexes: u64,
    /// Ascending by chunk, group and eid.
    rows: Box<[u8]>,
    refs: Arc<ChunkRefs>,
}

fn encode_members(members: &[MemberRun]) -> Vec<u8> {
    let row = |MemberRun { chunk, group, eids }: &MemberRun| {
        [chunk.0, u64::from(*group), eids.start, eids.end - eids.start]
    };
    encode(members.iter().map(row))
}

fn decode_members(rows: &[u8]) -> impl Iterator<Item = MemberRun> {
    Rows::new(rows).map(|[chunk, group, first, len]| MemberRun {
        chunk: ChunkId(chunk),
        group: group as u32,
        eids: first..first.saturating_add(len),
    })
}

/// Sorts the runs, and joins those that touch.
pub(super) fn normalize(members: &mut Vec<MemberRun>) {
    members.sort_by_key(|run| (run.chunk, run.group, run.eids.start));
    members.dedup_by(|later, first| {
        let joins = (first.chunk, first.group) == (later.chunk, later.group)
            && later.eids.start <= first.eids.end;
        if joins {
            first.eids.end = first.eids.end.max(later.eids.end);
        }
        joins
    });
}

impl Sheet {
    /// `members` are normalized, are not empty, and belong on one sheet.
    pub(super) fn new(
        id: u64,
        members: &[MemberRun],
        with_indexes: u64,
        refs: &Arc<ChunkRefs>,
    ) -> Sheet {
        let number = members[0].chunk.sheet();
        let chunks = members.iter().fold(0, |mask, run| mask | run.chunk.bit());
        refs.hold(number, chunks);
        let rows = encode_members(members).into();
        Sheet { id, number, chunks, with_indexes: with_indexes & chunks, rows, refs: refs.clone() }
    }

    /// Decodes a sheet that an archive has stored. `None` if the rows are malformed.
    pub(crate) fn read(
        id: u64,
        rows: &[u8],
        with_indexes: u64,
        refs: &Arc<ChunkRefs>,
    ) -> Option<Sheet> {
        let mut members: Vec<_> = decode_members(rows).collect();
        normalize(&mut members);
        let number = members.first()?.chunk.sheet();
        let fits = |run: &MemberRun| {
            let lengths = 1..=u64::from(ecs_core::Index::LIMIT);
            run.chunk.sheet() == number
                && run.eids.start > 0
                && lengths.contains(&(run.eids.end - run.eids.start))
        };
        let is_sound = members.iter().all(fits) && encode_members(&members) == rows;
        is_sound.then(|| Sheet::new(id, &members, with_indexes, refs))
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    pub(crate) fn chunk_mask(&self) -> u64 {
        self.chunks
    }

    /// Its chunks, ascending.
    pub(crate) fn chunk_ids(&self) -> impl Iterator<Item = ChunkId> {
        ecs_core::raw::ones(self.chunks)
            .map(|at| ChunkId(self.number * CHUNKS_PER_SHEET + u64::from(at)))
    }

    pub(crate) fn with_indexes(&self) -> u64 {
        self.with_indexes
    }

    pub(crate) fn rows(&self) -> &[u8] {
        &self.rows
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = MemberRun> {
        decode_members(&self.rows)
    }
}

impl Drop for Sheet {
    fn drop(&mut self) {
        self.refs.release(self.number, self.chunks);
    }
}
