//! Changing chunks and slots, a transaction at a time.

use std::sync::Arc;
use std::time::SystemTime;

use rusqlite::{OptionalExtension, Params};

use super::read::{SHEET, SheetRow, nanoseconds};
use super::{Blob, Database, Fault, MOST_ID, checksum, ensure};
use crate::archive::ArchiveError;
use crate::archive::shapes::Recorded;
use crate::sets::{CHUNKS_PER_SHEET, ChunkId, Sheet, cold_sort};

/// The bytes of a snapshot in one row, since SQLite copies a row whole and limits its size.
const PIECE_BYTES: usize = 1 << 20;

/// The changes of one transaction.
pub(crate) struct Writes<'a> {
    database: &'a Database,
}

impl Writes<'_> {
    /// A transaction must be open.
    pub(super) fn on(database: &Database) -> Writes<'_> {
        Writes { database }
    }

    fn execute(&self, sql: &str, values: impl Params) -> Result<usize, Fault> {
        Ok(self.database.connection.prepare_cached(sql)?.execute(values)?)
    }

    /// The first column of every row.
    fn numbers(&self, sql: &str, values: impl Params) -> Result<Vec<i64>, Fault> {
        let mut query = self.database.connection.prepare_cached(sql)?;
        Ok(query.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// The number of each sheet that any chunk belongs on.
    pub(in crate::archive) fn sheet_numbers(&self) -> Result<Vec<u64>, ArchiveError> {
        let query = "SELECT DISTINCT id / ?1 FROM cells WHERE id >= 0";
        let numbers = self.database.run(|_| self.numbers(query, [CHUNKS_PER_SHEET as i64]))?;
        Ok(numbers.into_iter().map(|number| number as u64).collect())
    }

    pub(in crate::archive) fn insert_shape(&self, recorded: &Recorded) -> Result<(), ArchiveError> {
        let Recorded { name, version, shape } = recorded;
        let values =
            (name, version, checksum([(*version).into()], &[name.as_bytes(), shape]), shape);
        let insert = "INSERT INTO shapes VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        self.database.run(|_| self.execute(insert, values).map(drop))
    }

    /// Adds a chunk, which shares the blob of any equal one.
    pub(in crate::archive) fn insert_chunk(
        &self,
        chunk: ChunkId,
        blob: &Blob,
    ) -> Result<(), ArchiveError> {
        self.database.run(|sql| {
            let content = (blob.first_eid as i64, checksum([], &[&blob.bytes]), &blob.bytes[..]);
            let mut query = sql.prepare_cached(
                "SELECT id FROM blobs WHERE first_eid = ?1 AND checksum = ?2 AND bytes = ?3",
            )?;
            let id = match query.query_row(content, |row| row.get(0)).optional()? {
                Some(id) => id,
                None => {
                    self.execute("INSERT INTO blobs VALUES (NULL, ?1, ?2, ?3)", content)?;
                    sql.last_insert_rowid()
                }
            };
            // A commit whose last sync has failed may have left it there.
            self.execute("INSERT OR REPLACE INTO cells VALUES (?1, ?2)", [chunk.0 as i64, id])
                .map(drop)
        })
    }

    /// Deletes the chunks that belong on the sheets of this number, except those that are `held` or
    /// in a slot.
    pub(in crate::archive) fn delete_chunks(
        &self,
        number: u64,
        held: u64,
    ) -> Result<(), ArchiveError> {
        self.database.run(|sql| {
            let mut query = sql.prepare_cached(&format!("{SHEET} WHERE number = ?1"))?;
            let (mut sheets, mut needed) = (query.query([number as i64])?, held as i64);
            while let Some(row) = sheets.next()? {
                // A damaged sheet may have had any of them.
                needed |= SheetRow::of(row).map_or(-1, |sheet| sheet.chunks);
            }
            let blobs = self.numbers(
                "DELETE FROM cells WHERE id BETWEEN ?1 AND ?1 + 63 AND NOT ?2 >> (id - ?1) & 1 \
                 RETURNING blob",
                [number.wrapping_mul(CHUNKS_PER_SHEET) as i64, needed],
            )?;
            let unshared =
                "DELETE FROM blobs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM cells WHERE blob = ?1)";
            blobs.into_iter().try_for_each(|blob| self.execute(unshared, [blob]).map(drop))
        })
    }

    /// Adds or replaces a slot. Returns the numbers of the sheets that have gone.
    pub(in crate::archive) fn put_slot(
        &self,
        (name, saved_at): (&str, Option<SystemTime>),
        snapshot: &[u8],
        sheets: &[Arc<Sheet>],
    ) -> Result<Vec<u64>, ArchiveError> {
        let mut ids: Vec<i64> = sheets.iter().map(|sheet| sheet.id() as i64).collect();
        cold_sort(&mut ids);
        let saved_at = saved_at.map_or_else(|| self.now(), |time| Ok(nanoseconds(time)))?;
        let numbers = std::iter::once(saved_at).chain(ids.iter().copied());
        let sum = checksum(numbers, &[name.as_bytes(), snapshot]);
        self.database.run(|_| {
            let id = self.numbers(
                "INSERT INTO slots VALUES (NULL, ?1, ?2, ?3) \
                 ON CONFLICT (name) DO UPDATE SET saved_at = ?2, checksum = ?3 RETURNING id",
                (name, saved_at, sum),
            )?[0];
            // The new pieces go in first. If they reused the pages of the old ones, those pages
            // would have to be in the undo record.
            let after = "SELECT coalesce(max(position) + 1, 0) FROM slot_pieces WHERE slot = ?1";
            let first = self.numbers(after, [id])?[0];
            ensure((0..MOST_ID).contains(&first), "an id is impossible")?;
            for (position, piece) in (first..).zip(snapshot.chunks(PIECE_BYTES)) {
                self.execute("INSERT INTO slot_pieces VALUES (?1, ?2, ?3)", (id, position, piece))?;
            }
            self.execute("DELETE FROM slot_pieces WHERE slot = ?1 AND position < ?2", [id, first])?;
            let mut old = self.database.sheets_of(id)?;
            for sheet in
                sheets.iter().filter(|sheet| old.binary_search(&(sheet.id() as i64)).is_err())
            {
                self.add_sheet(id, sheet)?;
            }
            old.retain(|old| ids.binary_search(old).is_err());
            self.remove_sheets(id, &old)
        })
    }

    /// The nanoseconds since 1970 by SQLite's clock if it has one, and in any case later than every
    /// save.
    fn now(&self) -> Result<i64, ArchiveError> {
        let query = "SELECT max(coalesce(CAST(unixepoch('subsec') * 1e9 AS INTEGER), 0), \
                     coalesce(max(saved_at), 0) + 1) FROM slots";
        self.database.run(|_| Ok(self.numbers(query, [])?[0]))
    }

    fn add_sheet(&self, slot: i64, sheet: &Sheet) -> Result<(), Fault> {
        let numbers @ [id, number, chunks, with_indexes] =
            [sheet.id(), sheet.number(), sheet.chunk_mask(), sheet.with_indexes()]
                .map(|number| number as i64);
        self.execute(
            "INSERT INTO sheets VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO NOTHING",
            (id, number, chunks, with_indexes, checksum(numbers, &[sheet.rows()]), sheet.rows()),
        )?;
        self.execute("INSERT INTO slot_sheets VALUES (?1, ?2)", [slot, id]).map(drop)
    }

    /// Removes sheets from a slot, and returns the numbers of those that no other slot has.
    fn remove_sheets(&self, slot: i64, sheets: &[i64]) -> Result<Vec<u64>, Fault> {
        let mut gone = Vec::new();
        for &sheet in sheets {
            self.execute("DELETE FROM slot_sheets WHERE slot = ?1 AND sheet = ?2", [slot, sheet])?;
            gone.extend(self.numbers(
                "DELETE FROM sheets WHERE id = ?1 \
                 AND NOT EXISTS (SELECT 1 FROM slot_sheets WHERE sheet = ?1) RETURNING number",
                [sheet],
            )?);
        }
        Ok(gone.into_iter().map(|number| number as u64).collect())
    }

    /// Deletes a slot, and returns the numbers of the sheets that no other slot has.
    pub(in crate::archive) fn delete_slot(&self, name: &str) -> Result<Vec<u64>, ArchiveError> {
        self.database.run(|_| {
            let [id] = self.numbers("DELETE FROM slots WHERE name = ?1 RETURNING id", [name])?[..]
            else {
                return Err(Fault::Other(ArchiveError::NoSlot(name.into())));
            };
            self.execute("DELETE FROM slot_pieces WHERE slot = ?1", [id])?;
            self.remove_sheets(id, &self.database.sheets_of(id)?)
        })
    }
}
