//! All of the archive's SQL. `docs/formats.md` specifies the tables. Every value is bound.
//!
//! One connection holds an exclusive lock for as long as it lives. A transaction is whole or absent
//! after a crash, and recovery needs only the file itself: see `undo.rs`.

#[cfg(not(target_family = "wasm"))]
mod file;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod host;
#[cfg(not(target_family = "wasm"))]
mod locked_file;
mod read;
mod undo;
mod write;

use std::io;
use std::io::{Cursor, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB};

pub(crate) use write::Writes;

use super::ArchiveError;
use crate::error::SaveError;
use crate::sets::{CHUNKS_PER_SHEET, ChunkRefs};

const APPLICATION_ID: i32 = i32::from_be_bytes(crate::save::ARCHIVE_ID);
const VERSION: i32 = 2;
/// SQLite refuses a row of more than a billion bytes.
pub(super) const MOST_BLOB_BYTES: usize = 999_000_000;
/// The limit for ids in a file. Counting never comes near it, so counting on from a valid id cannot
/// overflow.
const MOST_ID: i64 = 1 << 56;
/// The path of an archive that has no file.
const MEMORY: &str = "(memory)";
/// Where an SQLite file says how it is written. Each byte is 1 for a journal, and 2 for a log.
const MODE_BYTES: std::ops::Range<usize> = 18..20;
/// Pages that one transaction moves to shrink the file. All of them are in memory until it ends.
const SHRUNK_AT_ONCE: u32 = 1024;

/// An archive has exactly these tables and indexes, with this text. The table `chunks` holds
/// chunks.
const SCHEMA: [&str; 11] = [
    "CREATE TABLE blobs (id INTEGER PRIMARY KEY, first_eid INTEGER NOT NULL, \
     checksum INTEGER NOT NULL, bytes BLOB NOT NULL) STRICT",
    "CREATE INDEX blobs_by_content ON blobs (first_eid, checksum)",
    "CREATE TABLE cells (id INTEGER PRIMARY KEY, blob INTEGER NOT NULL) STRICT",
    "CREATE INDEX cells_by_blob ON cells (blob)",
    "CREATE TABLE sheets (id INTEGER PRIMARY KEY, number INTEGER NOT NULL, cells INTEGER NOT NULL, \
     near INTEGER NOT NULL, checksum INTEGER NOT NULL, members BLOB NOT NULL) STRICT",
    "CREATE INDEX sheets_by_number ON sheets (number)",
    "CREATE TABLE slots (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, \
     saved_at INTEGER NOT NULL, checksum INTEGER NOT NULL) STRICT",
    "CREATE TABLE slot_pieces (slot INTEGER NOT NULL, position INTEGER NOT NULL, \
     bytes BLOB NOT NULL, PRIMARY KEY (slot, position)) STRICT",
    "CREATE TABLE slot_sheets (slot INTEGER NOT NULL, sheet INTEGER NOT NULL, \
     PRIMARY KEY (slot, sheet)) STRICT, WITHOUT ROWID",
    "CREATE INDEX slots_by_sheet ON slot_sheets (sheet)",
    "CREATE TABLE shapes (name TEXT NOT NULL, version INTEGER NOT NULL, checksum INTEGER NOT NULL, \
     shape BLOB NOT NULL, PRIMARY KEY (name, version, shape)) STRICT, WITHOUT ROWID",
];

/// The encoded entities of a chunk.
pub(super) struct Blob {
    /// An equal blob is looked for by this first, so that neighbours share pages of the index.
    pub(super) first_eid: u64,
    pub(super) bytes: Box<[u8]>,
}

pub(super) struct Database {
    connection: Connection,
    /// As the user gave it.
    path: PathBuf,
    /// Whether it is as release 0.1 wrote it: through a write-ahead log, and with no row for a
    /// self-describing type.
    is_old: bool,
    /// Dropped after the connection.
    #[cfg(not(target_family = "wasm"))]
    file: Option<locked_file::LockedFile>,
}

/// An error that does not know its file yet.
enum Fault {
    Sql(rusqlite::Error),
    Io(io::Error),
    Damaged(String),
    Other(ArchiveError),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        Fault::Sql(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Io(error)
    }
}

fn ensure(is_right: bool, otherwise: &str) -> Result<(), Fault> {
    is_right.then_some(()).ok_or_else(|| Fault::Damaged(otherwise.to_owned()))
}

impl Fault {
    fn at(self, path: &Path) -> ArchiveError {
        let (path, error) = match self {
            Fault::Sql(error) => (path.to_owned(), error),
            Fault::Io(source) => return ArchiveError::Io { path: path.into(), source },
            Fault::Damaged(reason) => return ArchiveError::Damaged { path: path.into(), reason },
            Fault::Other(error) => return error,
        };
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => return ArchiveError::InUse(path),
            Some(ErrorCode::NotADatabase) => return ArchiveError::NotAnArchive(path),
            // The statements are right, so one that does not fit the file has met damage.
            None
            | Some(
                ErrorCode::DatabaseCorrupt | ErrorCode::ConstraintViolation | ErrorCode::Unknown,
            ) => {
                return ArchiveError::Damaged { path, reason: error.to_string() };
            }
            Some(ErrorCode::DiskFull) => ErrorKind::StorageFull,
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => ErrorKind::PermissionDenied,
            Some(_) => ErrorKind::Other,
        };
        ArchiveError::Io { path, source: io::Error::new(kind, error) }
    }
}

/// The checksum of some numbers and then some bytes.
fn checksum(numbers: impl IntoIterator<Item = i64>, parts: &[&[u8]]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    numbers.into_iter().for_each(|number| hasher.update(&number.to_le_bytes()));
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

/// Applies the settings that every connection has. It reads nothing.
fn configure(sql: &Connection) -> Result<(), Fault> {
    sql.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    sql.set_prepared_statement_cache_capacity(32);
    Ok(sql.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF; \
         PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY",
    )?)
}

fn pragma(sql: &Connection, name: &str) -> Result<i64, Fault> {
    Ok(sql.pragma_query_value(None, name, |row| row.get(0))?)
}

/// A connection to an empty database in memory.
fn blank(page_size: i64) -> Result<Connection, Fault> {
    let sql = Connection::open_in_memory()?;
    sql.pragma_update(None, "page_size", page_size)?;
    configure(&sql).map(|()| sql)
}

/// # Opening
impl Database {
    fn without_file(connection: Connection, is_old: bool) -> Database {
        Database {
            connection,
            path: MEMORY.into(),
            is_old,
            #[cfg(not(target_family = "wasm"))]
            file: None,
        }
    }

    pub(super) fn in_memory() -> Result<Database, ArchiveError> {
        let make = || {
            let sql = blank(16_384)?;
            sql.execute_batch(&format!(
                "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = {APPLICATION_ID}; \
                 PRAGMA user_version = {VERSION}; {}; COMMIT",
                SCHEMA.join("; ")
            ))?;
            Ok(Database::without_file(sql, false))
        };
        make().map_err(|fault: Fault| fault.at(MEMORY.as_ref()))
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Database, ArchiveError> {
        let read = || {
            let mut file = Cursor::new(bytes.to_vec());
            let len = undo::apply(&mut file)?.unwrap_or(bytes.len() as u64);
            let mut bytes = file.into_inner();
            let Some(mode) = bytes.get_mut(MODE_BYTES) else {
                return Err(Fault::Other(ArchiveError::NotAnArchive(MEMORY.into())));
            };
            // SQLite reads no bytes that ask for a log.
            let is_old = *mode == [2, 2];
            mode.iter_mut().filter(|_| is_old).for_each(|byte| *byte = 1);
            let mut given = Connection::open_in_memory()?;
            given.deserialize_read_exact(MAIN_DB, &bytes[..], len as usize, true)?;
            drop(bytes);
            // A database that was deserialized could not grow past 1 GiB.
            given.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
            let mut sql = blank(pragma(&given, "page_size")?)?;
            Backup::new(&given, &mut sql)?.step(-1)?;
            Ok(Database::without_file(sql, is_old))
        };
        read().map_err(|fault| fault.at(MEMORY.as_ref()))
    }

    /// Fails unless it is an archive of our version, and if it `verifies`, unless all of it is
    /// intact. Returns the ids to go on from.
    pub(super) fn check(&mut self, verifies: bool) -> Result<ChunkRefs, ArchiveError> {
        let outcome = self.run(|sql| {
            self.identify()?;
            if verifies {
                self.verify()?;
            }
            let next = |query: &str| -> Result<u64, Fault> {
                let last: Option<i64> = sql.query_row(query, [], |row| row.get(0))?;
                ensure(
                    last.is_none_or(|last| (0..MOST_ID).contains(&last)),
                    "an id is impossible",
                )?;
                Ok(last.map_or(0, |last| last as u64 + 1))
            };
            let next_number = next("SELECT max(id) FROM cells")?.div_ceil(CHUNKS_PER_SHEET);
            let next_number = next_number.max(next("SELECT max(number) FROM sheets")?);
            Ok(ChunkRefs::new(next("SELECT max(id) FROM sheets")?, next_number))
        });
        #[cfg(not(target_family = "wasm"))]
        let outcome = outcome.map_err(|error| self.suspect_log(error));
        outcome
    }

    fn identify(&self) -> Result<(), Fault> {
        let sql = &self.connection;
        let (id, version) = (pragma(sql, "application_id")?, pragma(sql, "user_version")?);
        if id != i64::from(APPLICATION_ID) {
            return Err(Fault::Other(ArchiveError::NotAnArchive(self.path.clone())));
        } else if version > VERSION.into() {
            let (path, version) = (self.path.clone(), version as u32);
            return Err(Fault::Other(ArchiveError::NewerFormat { path, version }));
        }
        let mut schema = sql.prepare("SELECT sql FROM sqlite_schema WHERE sql NOT NULL")?;
        let mut schema: Vec<String> =
            schema.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        // A database browser may have added its statistics.
        schema.retain(|statement| !statement.starts_with("CREATE TABLE sqlite_stat"));
        let is_same = schema.len() == SCHEMA.len()
            && schema.iter().all(|statement| SCHEMA.contains(&&**statement));
        ensure(version == i64::from(VERSION) && is_same, "its tables are not those of an archive")
    }

    /// Whether its table of shapes has every type and version that a chunk has.
    pub(super) fn lists_every_type(&self) -> bool {
        !self.is_old
    }

    /// Upgrades an archive of release 0.1, and moves its write-ahead log into the file. It reads
    /// every chunk.
    pub(super) fn upgrade(&mut self) -> Result<(), ArchiveError> {
        if self.is_old {
            self.check_file()?;
            self.run(|sql| {
                let (types, transaction) = (self.types_in_chunks()?, sql.unchecked_transaction()?);
                types
                    .iter()
                    .try_for_each(|recorded| Writes::on(self).insert_shape(recorded))
                    .map_err(Fault::Other)?;
                Ok(transaction.commit()?)
            })?;
            #[cfg(not(target_family = "wasm"))]
            self.leave_log()?;
            self.is_old = false;
            // An empty transaction tells the file from every copy of it.
            self.transact(false, |_| Ok(true))?;
        }
        Ok(())
    }
}

/// # Changing
impl Database {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    fn run<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, ArchiveError> {
        work(&self.connection).map_err(|fault| fault.at(&self.path))
    }

    /// Makes all of the changes or none, and waits until they are on the disk.
    pub(super) fn write(
        &mut self,
        change: impl FnOnce(&Writes<'_>) -> Result<(), ArchiveError>,
    ) -> Result<(), ArchiveError> {
        self.upgrade()?;
        self.transact(false, |database| {
            let before = database.connection.total_changes();
            change(&Writes::on(database)).map_err(Fault::Other)?;
            Ok(database.connection.total_changes() > before)
        })
    }

    /// `work` says whether it has changed anything, and `shrinks` whether it may make the file
    /// shorter.
    fn transact(
        &mut self,
        shrinks: bool,
        work: impl FnOnce(&Database) -> Result<bool, Fault>,
    ) -> Result<(), ArchiveError> {
        #[cfg(not(target_family = "wasm"))]
        if self.file.is_some() {
            return self.transact_in_file(shrinks, work);
        }
        _ = shrinks;
        self.run(|sql| {
            let transaction = sql.unchecked_transaction()?;
            work(self)?;
            Ok(transaction.commit()?)
        })
    }

    /// Cuts off as many of the free pages as the disk allows, except those that `spare` bytes would
    /// fill. To move pages takes some room, so a nearly full disk takes small steps.
    pub(super) fn shrink(&mut self, spare: usize) -> Result<(), ArchiveError> {
        let (free, page) =
            self.run(|sql| Ok((pragma(sql, "freelist_count")?, pragma(sql, "page_size")?)))?;
        let mut left = (free as usize).saturating_sub(spare.div_ceil(page as usize)) as u32;
        let mut step = SHRUNK_AT_ONCE;
        while step.min(left) > 0 {
            step = step.min(left);
            let vacuum = |database: &Database| {
                // It frees a page for each row that it gives.
                let mut pages =
                    database.connection.prepare(&format!("PRAGMA incremental_vacuum({step})"))?;
                pages.query_map([], |_| Ok(()))?.collect::<Result<(), _>>()?;
                Ok(true)
            };
            match self.transact(true, vacuum) {
                Ok(()) => left -= step,
                Err(ArchiveError::Io { .. }) => step /= 2,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Writes a copy of the whole database. It refuses a damaged file, whose copy might replace a
    /// good backup.
    pub(super) fn copy_to(&mut self, out: &mut dyn Write) -> Result<(), ArchiveError> {
        self.upgrade()?;
        self.prepare_to_read()?;
        let mut copy = || {
            #[cfg(not(target_family = "wasm"))]
            if let Some(file) = &self.file {
                // The cache may have a good copy of a damaged page.
                self.connection.execute_batch("PRAGMA shrink_memory")?;
                self.verify()?;
                return Ok(file.copy_to(out)?);
            }
            Ok(out.write_all(&self.connection.serialize(MAIN_DB)?)?)
        };
        copy().map_err(|fault: Fault| fault.at(&self.path))
    }

    pub(super) fn damaged(&self, reason: &str) -> ArchiveError {
        Fault::Damaged(reason.to_owned()).at(&self.path)
    }

    /// Reports malformed bytes as damage to this file. Other errors, such as a type that the
    /// registry cannot read, pass through.
    pub(super) fn blame(&self, error: SaveError) -> ArchiveError {
        match error {
            SaveError::Damaged(reason) => self.damaged(reason),
            other if other.is_malformed() => self.damaged("a blob is malformed"),
            other => other.into(),
        }
    }
}

/// What `file.rs` does, where there are no files.
#[cfg(target_family = "wasm")]
impl Database {
    pub(super) fn prepare_to_read(&mut self) -> Result<(), ArchiveError> {
        Ok(())
    }

    fn check_file(&mut self) -> Result<(), ArchiveError> {
        Ok(())
    }
}
