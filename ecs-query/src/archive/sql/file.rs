//! A database in a file: opening it, and ending each transaction so that the file alone is whole.

use std::io;
use std::io::ErrorKind;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::locked_file::{LOCK_TIMEOUT, Lock, LockedFile};
use super::{Database, Fault, VERSION, configure, pragma};
use crate::archive::ArchiveError;
use crate::save::Target;

/// SQLite's default VFS on Windows takes no long path.
const WINDOWS_VFS: &str = "win32-longpath";

/// Recovers the file, and connects to it. Says whether it is written through a log.
fn connect(file: &mut LockedFile) -> Result<(Connection, bool), Fault> {
    let (is_old, path) = (file.recover()?, &file.lock.path);
    let had_log = file.lock.log().exists();
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let sql = match cfg!(windows) {
        true => Connection::open_with_flags_and_vfs(path, flags, WINDOWS_VFS)?,
        false => Connection::open_with_flags(path, flags)?,
    };
    // Closing would move a log into a file that may yet be refused. Without a log, closing removes
    // the empty log that opening makes.
    sql.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_log && is_old)?;
    sql.busy_timeout(LOCK_TIMEOUT)?;
    configure(&sql)?;
    // No page may reach the file before the undo record does.
    sql.execute_batch(
        "PRAGMA fullfsync = ON; PRAGMA cache_spill = OFF; BEGIN EXCLUSIVE; ROLLBACK",
    )?;
    if !is_old {
        sql.execute_batch("PRAGMA journal_mode = TRUNCATE")?;
    }
    file.note()?;
    Ok((sql, is_old))
}

/// Puts an empty archive at the path. The file appears atomically.
fn create(lock: &Lock) -> Result<(), Fault> {
    if lock.has_log() {
        let reason = format!(
            "it is missing or empty, but a new archive would lose the saves in its log: put the file \
             back, or move {} away",
            lock.log().display()
        );
        return Err(io::Error::new(ErrorKind::AlreadyExists, reason).into());
    }
    let mut empty = Database::in_memory().map_err(Fault::Other)?;
    Target::of(&lock.path)?.replace(|out| empty.copy_to(out).map_err(Fault::Other))
}

fn is_blank(sql: &Connection) -> Result<bool, Fault> {
    let has_tables = sql.query_row("SELECT EXISTS (SELECT 1 FROM sqlite_schema)", [], |row| {
        row.get::<_, bool>(0)
    })?;
    Ok(!has_tables && pragma(sql, "application_id")? == 0 && pragma(sql, "user_version")? == 0)
}

impl Database {
    /// Opens or makes an archive. Nothing is written to a file until it is known to be ours.
    pub(in crate::archive) fn open(path: &Path) -> Result<Database, ArchiveError> {
        let attempt = |is_blank: bool| {
            let lock = Lock::take(path)?.ok_or(Fault::Other(ArchiveError::InUse(path.into())))?;
            match lock.path.metadata().map_or(0, |found| found.len()) {
                // SQLite takes a file of one byte for an empty one.
                1 => return Err(Fault::Other(ArchiveError::NotAnArchive(path.into()))),
                len if len == 0 || is_blank => create(&lock)?,
                _ => {}
            }
            let mut file = LockedFile::open(lock)?;
            let (connection, is_old) = connect(&mut file)?;
            Ok(Database { connection, path: path.to_owned(), is_old, file: Some(file) })
        };
        let open = || match attempt(false)? {
            database if is_blank(&database.connection)? => {
                drop(database);
                attempt(true)
            }
            database => Ok(database),
        };
        open().map_err(|fault: Fault| fault.at(path))
    }

    /// Nothing ties a log of release 0.1 to its file, so one that belongs to another shows as
    /// damage.
    pub(super) fn suspect_log(&self, mut error: ArchiveError) -> ArchiveError {
        if let (ArchiveError::Damaged { reason, .. }, Some(file)) = (&mut error, &self.file)
            && file.lock.has_log()
        {
            let log = file.lock.log();
            *reason +=
                &format!(". If the file was replaced after a crash, move {} away", log.display());
        }
        error
    }

    /// Moves the log into the file, and stops using a log.
    pub(super) fn leave_log(&mut self) -> Result<(), ArchiveError> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let mut leave = || {
            self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
            let outcome = self.connection.execute_batch("PRAGMA journal_mode = TRUNCATE");
            file.note()?;
            Ok(outcome?)
        };
        leave().map_err(|fault: Fault| fault.at(&self.path))
    }

    /// Fails if the file was written over. After a commit that has failed, it first undoes that.
    pub(in crate::archive) fn prepare_to_read(&mut self) -> Result<(), ArchiveError> {
        let outcome = match &self.file {
            Some(file) if file.is_known() => file.check_contents().map_err(Fault::from),
            _ => self.reconnect(),
        };
        outcome.map_err(|fault| fault.at(&self.path))
    }

    /// As [`prepare_to_read`](Self::prepare_to_read), and also fails if the file was moved.
    pub(super) fn check_file(&mut self) -> Result<(), ArchiveError> {
        self.prepare_to_read()?;
        self.run(|_| Ok(self.file.iter().try_for_each(LockedFile::check_name)?))
    }

    fn reconnect(&mut self) -> Result<(), Fault> {
        let Some(file) = &mut self.file else { return Ok(()) };
        file.check_name()?;
        // The old connection must let go of the file first.
        self.connection = Connection::open_in_memory()?;
        file.forget();
        self.connection = connect(file)?.0;
        Ok(())
    }

    pub(super) fn transact_in_file(
        &mut self,
        shrinks: bool,
        work: impl FnOnce(&Database) -> Result<bool, Fault>,
    ) -> Result<(), ArchiveError> {
        self.check_file()?;
        let outcome = self.try_transaction(shrinks, work);
        if !self.connection.is_autocommit() {
            drop(self.connection.execute_batch("ROLLBACK"));
        }
        // If the undoing fails as well, the next call tries again, or else the next program.
        if outcome.is_err() {
            drop(self.prepare_to_read());
        }
        outcome.map_err(|fault| fault.at(&self.path)).and_then(|()| self.check_file())
    }

    fn try_transaction(
        &mut self,
        shrinks: bool,
        work: impl FnOnce(&Database) -> Result<bool, Fault>,
    ) -> Result<(), Fault> {
        // The file is synced here. But SQLite truncates a shrinking file by itself, and must sync
        // before that.
        let synchronous = if shrinks { "NORMAL" } else { "OFF" };
        // Setting the version writes the first page, as the commit will.
        let begin =
            format!("PRAGMA synchronous = {synchronous}; BEGIN; PRAGMA user_version = {VERSION}");
        self.connection.execute_batch(&begin)?;
        // Another program has deleted the journal that SQLite has open.
        if !self.file.iter().all(LockedFile::has_journal) {
            self.reconnect()?;
            self.connection.execute_batch(&begin)?;
        }
        if work(self)?
            && let Some(file) = &mut self.file
        {
            let sql = &self.connection;
            let len = (pragma(sql, "page_count")? * pragma(sql, "page_size")?) as u64;
            file.begin_commit(len)?;
            sql.execute_batch("COMMIT")?;
            file.end_commit(len)?;
        }
        Ok(())
    }

    /// Replaces the file at `path` with a copy.
    pub(in crate::archive) fn back_up(&mut self, path: &Path) -> Result<(), ArchiveError> {
        let mut attempt = || {
            // No backup may replace an archive that is open, least of all this one.
            let _lock = Lock::take(path)?.ok_or(Fault::Other(ArchiveError::InUse(path.into())))?;
            Target::of(path)?.replace(|out| self.copy_to(out).map_err(Fault::Other))
        };
        attempt().map_err(|fault| fault.at(path))
    }
}
