//! An archive's file as bytes: its lock, the files beside it, and whether it is as it was left.

use std::fs::{File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use super::{MODE_BYTES, undo};
use crate::save::{ARCHIVE_ID, Claim, follow_links, is_at, sync};

/// SQLite's limit on Unix, less the room that it keeps for a suffix.
const LONGEST_PATH: usize = 504;
/// How long to wait for a killed program to release its lock. A second copy of a game waits this
/// long before it fails.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_millis(1500);
/// The bytes that SQLite locks, and never uses. On Windows no other handle can read or write them.
const LOCKED_BYTES: Range<u64> = 1 << 30..(1 << 30) + 512;
/// The header of an SQLite file, with two copies of a number that must change with each
/// transaction.
const HEADER: usize = 100;
const CHANGE_COUNTERS: [usize; 2] = [24, 92];

/// The right to open one archive.
///
/// SQLite's own lock would not do. It is taken only after the file has been recovered, and on Unix
/// it ends when any part of the process closes the file.
pub(super) struct Lock {
    /// It is absolute, so that SQLite takes it for no URI or special name.
    pub(super) path: PathBuf,
    _claim: Claim,
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.to_owned();
    path.as_mut_os_string().push(suffix);
    path
}

impl Lock {
    /// `None` if another archive or program keeps the lock.
    pub(super) fn take(path: &Path) -> io::Result<Option<Lock>> {
        let path = follow_links(path)?;
        match path.metadata() {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => {
                return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        // On Windows this form may be of any length. On Unix, SQLite would not say that it is too
        // long.
        let path =
            path.with_file_name("").canonicalize()?.join(path.file_name().unwrap_or_default());
        if cfg!(unix) && path.as_os_str().len() > LONGEST_PATH {
            let reason = format!("its full path has more than {LONGEST_PATH} bytes");
            return Err(io::Error::new(ErrorKind::InvalidFilename, reason));
        }
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            // The last attempt begins after the deadline, however long this thread is held up.
            let is_late = Instant::now() > deadline;
            let outcome = Claim::open(&beside(&path, "-lock"), OpenOptions::new().create(true));
            match outcome {
                Ok(Some(_claim)) => return Ok(Some(Lock { path, _claim })),
                Ok(None) if is_late => return Ok(None),
                // Windows opens no file that is being deleted.
                Err(error) if is_late || !cfg!(windows) => return Err(error),
                _ => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    /// The log through which release 0.1 wrote.
    pub(super) fn log(&self) -> PathBuf {
        beside(&self.path, "-wal")
    }

    pub(super) fn has_log(&self) -> bool {
        self.log().metadata().is_ok_and(|log| log.len() > 0)
    }

    fn journal(&self) -> PathBuf {
        beside(&self.path, "-journal")
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        drop(fs::remove_file(beside(&self.path, "-lock")));
    }
}

/// An open file. On Unix, closing it ends SQLite's lock, so it must outlive the connection.
pub(super) struct LockedFile {
    file: File,
    /// Its length and header as this archive left them. `None` while a transaction may have to be
    /// undone.
    known: Option<(u64, Vec<u8>)>,
    pub(super) lock: Lock,
}

impl LockedFile {
    pub(super) fn open(lock: Lock) -> io::Result<LockedFile> {
        let file = OpenOptions::new().read(true).write(true).open(&lock.path).map_err(|error| {
            let reason = "it is read-only, and an archive must be writable even to load from it";
            let is_denied = error.kind() == ErrorKind::PermissionDenied;
            if is_denied { io::Error::new(error.kind(), reason) } else { error }
        })?;
        Ok(LockedFile { file, known: None, lock })
    }

    fn len_and_header(&self) -> io::Result<(u64, Vec<u8>)> {
        let (mut file, mut header) = (&self.file, Vec::with_capacity(HEADER));
        file.rewind()?;
        file.take(HEADER as u64).read_to_end(&mut header)?;
        Ok((file.metadata()?.len(), header))
    }

    /// Records the file's present length and header as the known ones.
    pub(super) fn note(&mut self) -> io::Result<()> {
        self.len_and_header().map(|found| self.known = Some(found))
    }

    /// Makes the file count as unknown until the next [`note`](Self::note).
    pub(super) fn forget(&mut self) {
        self.known = None;
    }

    pub(super) fn is_known(&self) -> bool {
        self.known.is_some()
    }

    /// Undoes a transaction that has not ended, and removes any journal or log that SQLite must not
    /// apply to the file. No connection may be open. Says whether the file is written through a
    /// log.
    pub(super) fn recover(&mut self) -> io::Result<bool> {
        let header = self.len_and_header()?.1;
        let is_old = header.get(MODE_BYTES) == Some(&[2, 2]);
        if header.get(68..72) == Some(&ARCHIVE_ID) {
            if let Some(len) = undo::apply(&mut &self.file)? {
                sync(&self.file)?;
                self.cut_to(len)?;
            }
            match fs::remove_file(self.lock.journal()) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            // The log belongs to a file that this one has replaced, and may hold that one's last
            // saves.
            if !is_old && self.lock.has_log() {
                let names = (1..).map(|number| beside(&self.lock.log(), &format!(".{number}.old")));
                let mut free = names.filter(|name| !name.exists());
                fs::rename(self.lock.log(), free.next().expect("they never end"))?;
            }
        }
        Ok(is_old)
    }

    fn cut_to(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)?;
        sync(&self.file)
    }

    /// Fails if another program has written to the file. SQLite would mix that with the pages that
    /// it knows.
    pub(super) fn check_contents(&self) -> io::Result<()> {
        let reason = "it was written over while it was open: drop the archive, and open it again";
        let is_same = self.known == Some(self.len_and_header()?);
        is_same.then_some(()).ok_or_else(|| io::Error::new(ErrorKind::InvalidData, reason))
    }

    /// Fails if the file's path no longer leads to it. SQLite would write where nobody can find it
    /// again.
    pub(super) fn check_name(&self) -> io::Result<()> {
        let reason = "it was moved, replaced or deleted while it was open";
        let is_same = is_at(&self.file, &self.lock.path);
        is_same.then_some(()).ok_or_else(|| io::Error::new(ErrorKind::NotFound, reason))
    }

    pub(super) fn has_journal(&self) -> bool {
        self.lock.journal().exists()
    }

    /// Moves the pages in SQLite's journal to the end of the file, past the `new_len` that it is
    /// about to have, and waits until they are on the disk.
    pub(super) fn begin_commit(&mut self, new_len: u64) -> io::Result<()> {
        let (len, _) = self.known.take().expect("it has been checked");
        let (mut journal, mut pages) =
            (OpenOptions::new().read(true).write(true).open(self.lock.journal())?, Vec::new());
        journal.read_to_end(&mut pages)?;
        let record = undo::of_journal(&pages, len)
            .ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "its journal was replaced"))?;
        // After a failed commit, SQLite would cut the record off before it had put the pages back.
        journal.set_len(0)?;
        let mut start = len.max(new_len).next_multiple_of(2);
        if start < LOCKED_BYTES.end && start + record.len() as u64 > LOCKED_BYTES.start {
            start = LOCKED_BYTES.end;
        }
        self.file.seek(SeekFrom::Start(start))?;
        let outcome = self.file.write_all(&record).and_then(|()| sync(&self.file));
        // No page has changed yet, and a full disk needs the room back.
        outcome.inspect_err(|_| drop(self.file.set_len(len)))
    }

    /// Waits until what SQLite has written is on the disk, and then cuts the undo record off.
    pub(super) fn end_commit(&mut self, len: u64) -> io::Result<()> {
        // SQLite only counts, and so would give the same number to two copies that have diverged.
        let (stamp, mut header) =
            (RandomState::new().hash_one(len) as u32, self.len_and_header()?.1);
        header.resize(HEADER, 0);
        CHANGE_COUNTERS
            .iter()
            .for_each(|&at| header[at..at + 4].copy_from_slice(&stamp.to_be_bytes()));
        self.file.rewind()?;
        self.file.write_all(&header)?;
        sync(&self.file)?;
        self.cut_to(len)?;
        self.known = Some((len, header));
        Ok(())
    }

    pub(super) fn copy_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let (mut file, len) = (&self.file, self.len_and_header()?.0);
        file.rewind()?;
        io::copy(&mut file.take(LOCKED_BYTES.start), out)?;
        if len > LOCKED_BYTES.start {
            io::copy(&mut io::repeat(0).take(LOCKED_BYTES.end - LOCKED_BYTES.start), out)?;
            file.seek(SeekFrom::Start(LOCKED_BYTES.end))?;
            io::copy(&mut file, out)?;
        }
        // Another program may have written over the file meanwhile.
        self.check_contents()
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        if self.lock.journal().metadata().is_ok_and(|journal| journal.len() == 0) {
            drop(fs::remove_file(self.lock.journal()));
        }
    }
}
