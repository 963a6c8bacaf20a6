//! Reading chunks and slots. Nothing is returned unless its checksum is right.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::{OptionalExtension, Row};

use super::{Database, Fault, checksum, ensure};
use crate::archive::shapes::Recorded;
use crate::archive::{ArchiveError, Slot};
use crate::save::for_each_heading;
use crate::sets::{CHUNKS_PER_SHEET, ChunkId, ChunkRefs, Sheet, cold_sort_by_key};

/// The columns that `SheetRow::of` reads.
pub(super) const SHEET: &str = "SELECT id, number, cells, near, checksum, members FROM sheets";

/// A sheet whose checksum is right.
pub(super) struct SheetRow<'a> {
    id: i64,
    number: i64,
    pub(super) chunks: i64,
    with_indexes: i64,
    members: &'a [u8],
}

fn bytes_of<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8], Fault> {
    row.get_ref(column)?.as_blob().map_err(|error| Fault::Damaged(error.to_string()))
}

impl<'a> SheetRow<'a> {
    pub(super) fn of(row: &'a Row<'_>) -> Result<SheetRow<'a>, Fault> {
        let (id, number, chunks, with_indexes) =
            (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        let members = bytes_of(row, 5)?;
        let is_right =
            checksum([id, number, chunks, with_indexes], &[members]) == row.get::<_, u32>(4)?;
        ensure(is_right, "the checksum of a sheet is wrong")?;
        Ok(SheetRow { id, number, chunks, with_indexes, members })
    }
}

/// The blob of a row whose columns are a checksum and a blob.
fn blob_of<'a>(row: &'a Row<'_>) -> Result<&'a [u8], Fault> {
    let bytes = bytes_of(row, 1)?;
    ensure(checksum([], &[bytes]) == row.get::<_, u32>(0)?, "the checksum of a chunk is wrong")?;
    Ok(bytes)
}

pub(super) fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}

impl Database {
    pub(in crate::archive) fn chunk(&self, chunk: ChunkId) -> Result<Vec<u8>, ArchiveError> {
        self.run(|sql| {
            let mut query = sql.prepare_cached(
                "SELECT checksum, bytes FROM cells JOIN blobs ON blobs.id = blob WHERE cells.id = ?1",
            )?;
            let mut rows = query.query([chunk.0 as i64])?;
            let row = rows.next()?.ok_or(Fault::Damaged("a chunk is missing".into()))?;
            Ok(blob_of(row)?.to_vec())
        })
    }

    pub(in crate::archive) fn shapes(&self) -> Result<Vec<Recorded>, ArchiveError> {
        self.run(|sql| {
            let mut query =
                sql.prepare_cached("SELECT name, version, checksum, shape FROM shapes")?;
            let mut shapes = Vec::new();
            for row in query.query_map([], |row| <(String, u32, u32, Vec<u8>)>::try_from(row))? {
                let (name, version, sum, shape) = row?;
                let is_right = checksum([version.into()], &[name.as_bytes(), &shape]) == sum;
                ensure(is_right, "the checksum of a shape is wrong")?;
                shapes.push(Recorded { name, version, shape });
            }
            Ok(shapes)
        })
    }

    /// Each type and version that any chunk has, without its shape. It passes over a damaged chunk.
    pub(super) fn types_in_chunks(&self) -> Result<BTreeSet<Recorded>, Fault> {
        let mut query = self.connection.prepare("SELECT checksum, bytes FROM blobs")?;
        let (mut blobs, mut types) = (query.query([])?, BTreeSet::new());
        while let Some(row) = blobs.next()? {
            drop(for_each_heading(blob_of(row).unwrap_or_default(), |heading| {
                types.insert(Recorded::new(heading.name, heading.version, None));
                Ok(())
            }));
        }
        Ok(types)
    }

    pub(in crate::archive) fn slots(&self) -> Result<Vec<Slot>, ArchiveError> {
        self.run(|_| self.list_slots())
    }

    fn list_slots(&self) -> Result<Vec<Slot>, Fault> {
        let slot = |row: &Row<'_>| {
            let since = Duration::from_nanos(row.get::<_, i64>(1)?.max(0) as u64);
            Ok(Slot { name: row.get(0)?, saved_at: SystemTime::UNIX_EPOCH + since })
        };
        let mut query =
            self.connection.prepare_cached("SELECT name, saved_at FROM slots ORDER BY name")?;
        Ok(query.query_map([], slot)?.collect::<Result<_, _>>()?)
    }

    /// A slot's snapshot, and its sheets by their numbers.
    pub(in crate::archive) fn slot(
        &self,
        name: &str,
        refs: &Arc<ChunkRefs>,
    ) -> Result<(Vec<u8>, Vec<Sheet>), ArchiveError> {
        self.run(|sql| {
            let (snapshot, ids) = self.read_slot(name)?;
            let (mut query, mut sheets) =
                (sql.prepare_cached(&format!("{SHEET} WHERE id = ?1"))?, vec![]);
            for id in ids {
                let mut rows = query.query([id])?;
                let row =
                    SheetRow::of(rows.next()?.ok_or(Fault::Damaged("a sheet is missing".into()))?)?;
                let sheet = Sheet::read(row.id as u64, row.members, row.with_indexes as u64, refs);
                let fits = |sheet: &Sheet| {
                    (sheet.number(), sheet.chunk_mask()) == (row.number as u64, row.chunks as u64)
                };
                sheets
                    .push(sheet.filter(fits).ok_or(Fault::Damaged("a sheet is malformed".into()))?);
            }
            cold_sort_by_key(&mut sheets, Sheet::number);
            ensure(
                sheets.is_sorted_by(|a, b| a.number() < b.number()),
                "a slot has a sheet twice",
            )?;
            Ok((snapshot, sheets))
        })
    }

    /// A slot's snapshot, and the ids of its sheets.
    fn read_slot(&self, name: &str) -> Result<(Vec<u8>, Vec<i64>), Fault> {
        let sql = &self.connection;
        let mut query =
            sql.prepare_cached("SELECT id, saved_at, checksum FROM slots WHERE name = ?1")?;
        let found = query.query_row([name], |row| <(i64, i64, u32)>::try_from(row)).optional()?;
        let (id, saved_at, sum) =
            found.ok_or_else(|| Fault::Other(ArchiveError::NoSlot(name.into())))?;
        let mut query =
            sql.prepare_cached("SELECT bytes FROM slot_pieces WHERE slot = ?1 ORDER BY position")?;
        let (mut pieces, mut snapshot) = (query.query([id])?, Vec::new());
        while let Some(piece) = pieces.next()? {
            snapshot.extend_from_slice(bytes_of(piece, 0)?);
        }
        let sheets = self.sheets_of(id)?;
        let numbers = std::iter::once(saved_at).chain(sheets.iter().copied());
        let is_right = checksum(numbers, &[name.as_bytes(), &snapshot]) == sum;
        ensure(is_right, &format!("the checksum of the slot {name:?} is wrong"))?;
        Ok((snapshot, sheets))
    }

    /// The ids of a slot's sheets, ascending.
    pub(super) fn sheets_of(&self, slot: i64) -> Result<Vec<i64>, Fault> {
        let mut query = self
            .connection
            .prepare_cached("SELECT sheet FROM slot_sheets WHERE slot = ?1 ORDER BY sheet")?;
        Ok(query.query_map([slot], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Fails unless SQLite finds its own structures in order, every checksum is right, and all that
    /// is referred to exists.
    pub(super) fn verify(&self) -> Result<(), Fault> {
        let sql = &self.connection;
        let verdict: String = sql.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        ensure(verdict == "ok", verdict.lines().last().unwrap_or_default())?;
        let is_whole = sql.query_row(
            "SELECT NOT EXISTS (SELECT 1 FROM cells WHERE blob NOT IN (SELECT id FROM blobs)) \
             AND NOT EXISTS (SELECT 1 FROM slot_sheets WHERE sheet NOT IN (SELECT id FROM sheets))",
            [],
            |row| row.get(0),
        )?;
        ensure(is_whole, "a chunk or a sheet is missing")?;

        let mut query = sql.prepare("SELECT checksum, bytes FROM blobs")?;
        let mut blobs = query.query([])?;
        while let Some(row) = blobs.next()? {
            blob_of(row)?;
        }
        let (mut query, mut count) = (
            sql.prepare(SHEET)?,
            sql.prepare("SELECT count(*) FROM cells WHERE id BETWEEN ?1 AND ?1 + 63 AND ?2 >> (id - ?1) & 1")?,
        );
        let mut sheets = query.query([])?;
        while let Some(row) = sheets.next()? {
            let SheetRow { number, chunks, .. } = SheetRow::of(row)?;
            let first = number.wrapping_mul(CHUNKS_PER_SHEET as i64);
            let found: u32 = count.query_row([first, chunks], |row| row.get(0))?;
            ensure(found == chunks.count_ones(), "a chunk is missing")?;
        }
        self.list_slots()?.iter().try_for_each(|slot| self.read_slot(&slot.name).map(drop))
    }
}
