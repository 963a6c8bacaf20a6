//! All of the archive's SQL. `docs/formats.md` specifies the tables. Every value is bound.
//!
//! One connection holds an exclusive lock for as long as it lives, and writes through a log. So a
//! transaction is whole or absent after a crash, and nothing else can be reading or writing.

mod place;
mod read;
mod write;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags};

pub(super) use write::Writes;

use super::ArchiveError;
use crate::SaveError;
use crate::ledger::{CELLS_PER_SHEET, Holds};
use place::Place;

const APPLICATION_ID: i32 = i32::from_be_bytes(crate::save::frame::ARCHIVE_ID);
const VERSION: i32 = 2;
/// SQLite refuses a row of more than a billion bytes.
pub(super) const MOST_BLOB_BYTES: usize = 999_000_000;
/// No id comes near it by counting, so none that is counted on from it overflows.
const MOST_ID: i64 = 1 << 56;

/// An archive has exactly these, in these words.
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

/// The encoded entities of a cell.
pub(super) struct Blob {
    /// An equal blob is looked for by this first, so that neighbours share pages of the index.
    pub(super) first_eid: u64,
    pub(super) bytes: Vec<u8>,
}

pub(super) struct Database {
    connection: Connection,
    /// As the user gave it.
    path: PathBuf,
    /// It is dropped after the connection.
    place: Place,
}

/// An error that does not know its file yet.
enum Fault {
    Sql(rusqlite::Error),
    Damaged(String),
    Other(ArchiveError),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        Fault::Sql(error)
    }
}

fn ensure(is_right: bool, otherwise: &str) -> Result<(), Fault> {
    is_right.then_some(()).ok_or_else(|| Fault::Damaged(otherwise.to_owned()))
}

impl Fault {
    fn at(self, path: &Path) -> ArchiveError {
        let (path, error) = match self {
            Fault::Sql(error) => (path.to_owned(), error),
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

impl Database {
    /// Opens or makes an archive. Nothing is written to a file until it is known to be ours.
    pub(super) fn open(path: &Path, verifies: bool) -> Result<(Database, Holds), ArchiveError> {
        let at_path = |source| ArchiveError::Io { path: path.into(), source };
        let mut place = Place::of(path).map_err(at_path)?;
        // SQLite takes a file of one byte for an empty one.
        if place.lens.0 == 1 {
            return Err(ArchiveError::NotAnArchive(path.into()));
        }
        if !place.lock() {
            return Err(ArchiveError::InUse(path.into()));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection =
            Connection::open_with_flags(&place.file, flags).map_err(|e| Fault::from(e).at(path))?;
        // SQLite falls back to reading, but can then take no lock.
        if connection.is_readonly(MAIN_DB) == Ok(true) {
            let reason = "it is read-only, and an archive must be writable even to load from it";
            return Err(at_path(io::Error::new(ErrorKind::PermissionDenied, reason)));
        }
        let mut database = Database { connection, path: path.to_owned(), place };
        let holds =
            database.run(|_| database.take_over(verifies)).map_err(|e| database.suspect_log(e))?;
        database.place.take();
        Ok((database, holds))
    }

    /// Nothing ties a log to its file, so one that belongs to another shows as damage.
    fn suspect_log(&self, mut error: ArchiveError) -> ArchiveError {
        if let (ArchiveError::Damaged { reason, .. }, Some(1..)) = (&mut error, self.place.lens.1) {
            let log = self.place.log.display();
            *reason += &format!(". If the file was replaced after a crash, move {log} away");
        }
        error
    }

    fn run<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, ArchiveError> {
        work(&self.connection).map_err(|fault| fault.at(&self.path))
    }

    fn take_over(&self, verifies: bool) -> Result<Holds, Fault> {
        let sql = &self.connection;
        // Closing would move a log that a crash has left into the file. Without one, it removes the
        // empty log that opening makes.
        let has_log = self.place.lens.1.is_some();
        sql.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
        sql.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        sql.busy_timeout(std::time::Duration::ZERO)?;
        sql.set_prepared_statement_cache_capacity(32);
        sql.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF; \
             PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY; PRAGMA fullfsync = ON",
        )?;
        self.identify()?;
        if verifies {
            self.verify()?;
        }
        let next = |query: &str| -> Result<u64, Fault> {
            let last: Option<i64> = sql.query_row(query, [], |row| row.get(0))?;
            ensure(last.is_none_or(|last| (0..MOST_ID).contains(&last)), "an id is impossible")?;
            Ok(last.map_or(0, |last| last as u64 + 1))
        };
        let next_number = next("SELECT max(id) FROM cells")?.div_ceil(CELLS_PER_SHEET);
        let next_number = next_number.max(next("SELECT max(number) FROM sheets")?);
        let holds = Holds::new(next("SELECT max(id) FROM sheets")?, next_number);
        sql.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216; \
             BEGIN EXCLUSIVE; COMMIT",
        )?;
        // A log that was not checked may be another file's. It waits for the first write.
        sql.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log && !verifies)?;
        Ok(holds)
    }

    /// Fails unless the file is an archive of our version, or is blank and is made one.
    fn identify(&self) -> Result<(), Fault> {
        let sql = &self.connection;
        let pragma = |name| sql.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        let (id, version) = (pragma("application_id")?, pragma("user_version")?);
        if id == APPLICATION_ID && version > VERSION {
            let (path, version) = (self.path.clone(), version as u32);
            return Err(Fault::Other(ArchiveError::NewerFormat { path, version }));
        }
        let mut schema = sql.prepare("SELECT sql FROM sqlite_schema WHERE sql NOT NULL")?;
        let mut schema: Vec<String> =
            schema.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        if (id, version, schema.len()) == (0, 0, 0) {
            sql.execute_batch("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL")?;
            // A database that has had tables takes those settings only when it is made anew.
            if pragma("auto_vacuum")? == 0 {
                sql.execute_batch("VACUUM")?;
            }
            return Ok(sql.execute_batch(&format!(
                "BEGIN EXCLUSIVE; PRAGMA application_id = {APPLICATION_ID}; \
                 PRAGMA user_version = {VERSION}; {}; COMMIT",
                SCHEMA.join("; ")
            ))?);
        }
        if id != APPLICATION_ID {
            return Err(Fault::Other(ArchiveError::NotAnArchive(self.path.clone())));
        }
        // A database browser may have added its statistics.
        schema.retain(|own| !own.starts_with("CREATE TABLE sqlite_stat"));
        let is_same =
            schema.len() == SCHEMA.len() && schema.iter().all(|own| SCHEMA.contains(&&**own));
        ensure(version == VERSION && is_same, "its tables are not those of an archive")
    }

    /// Fails unless the files are where they were opened.
    pub(super) fn check_place(&self) -> Result<(), ArchiveError> {
        self.place.check().map_err(|source| ArchiveError::Io { path: self.path.clone(), source })
    }

    /// Empties the log, and cuts off as many of the file's free pages as the disk allows. The pages
    /// that move go through the log, so a nearly full disk takes small steps.
    pub(super) fn shrink(&self) -> Result<(), ArchiveError> {
        let count = |row: &rusqlite::Row<'_>| row.get::<_, u32>(0);
        let mut left =
            self.run(|sql| Ok(sql.pragma_query_value(None, "freelist_count", count)?))?;
        let mut step = left;
        loop {
            self.checkpoint()?;
            step = step.min(left);
            if step == 0 {
                return Ok(());
            }
            match self.run_to_end(&format!("PRAGMA incremental_vacuum({step})")) {
                Ok(()) => left -= step,
                Err(ArchiveError::Io { .. }) => step /= 2,
                Err(error) => return Err(error),
            }
        }
    }

    /// Moves the log into the file, and syncs that. It writes nothing if the log is empty.
    pub(super) fn checkpoint(&self) -> Result<(), ArchiveError> {
        // The log is then all that a copy of the file can get the latest saves from.
        if self.place.is_deleted() {
            return self.check_place();
        }
        self.run_to_end("PRAGMA wal_checkpoint(TRUNCATE)")
    }

    /// A pragma may do a part of its work for each row that it gives.
    fn run_to_end(&self, pragma: &str) -> Result<(), ArchiveError> {
        self.run(|sql| {
            Ok(sql.prepare(pragma)?.query_map([], |_| Ok(()))?.collect::<Result<_, _>>()?)
        })
    }

    pub(super) fn damaged(&self, reason: &str) -> ArchiveError {
        Fault::Damaged(reason.to_owned()).at(&self.path)
    }

    /// Tells bytes of this file that are malformed from those that the registry cannot read.
    pub(super) fn blame(&self, error: SaveError) -> ArchiveError {
        use SaveError::{CutOff, Damaged, Empty, NotASave, WrongKind};
        match error {
            Damaged(reason) => self.damaged(reason),
            CutOff | Empty | NotASave | WrongKind { .. } => self.damaged("a blob is malformed"),
            other => other.into(),
        }
    }
}
