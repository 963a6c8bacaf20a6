//! What SQLite does not check of an archive's two files: that they belong together, that they stay
//! where they are, and that the lock on them lasts.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::save::replace::follow_links;

/// SQLite's limit on Unix, less the room that it keeps for a suffix.
const LONGEST_PATH: usize = 504;

/// Where the files are.
pub(super) struct Place {
    /// It is absolute, so that SQLite takes it for no URI or special name.
    pub(super) file: PathBuf,
    pub(super) log: PathBuf,
    /// The length of the file before it was opened, and that of its log if it had one.
    pub(super) lens: (u64, Option<u64>),
    /// What was at the two paths when they were taken.
    identities: [Option<(u64, u64)>; 2],
    /// On Unix, SQLite's lock ends when any part of the process closes the file. This one is on the
    /// log, and ends only with its own descriptor.
    lock: Option<File>,
    /// The file, once it is ours. Closing this would end SQLite's lock, so it outlives the connection.
    taken: Option<File>,
}

impl Place {
    pub(super) fn of(path: &Path) -> io::Result<Place> {
        let file = follow_links(path)?;
        let len = match file.metadata() {
            Ok(found) if found.is_file() => found.len(),
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(_) => {
                return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            Err(error) => return Err(error),
        };
        // SQLite would not say that the folder is missing, or that the path is too long.
        let folder = file.with_file_name("").canonicalize()?;
        let real = folder.join(file.file_name().unwrap_or_default());
        if cfg!(unix) && real.as_os_str().len() > LONGEST_PATH {
            let reason = format!("its full path has more than {LONGEST_PATH} bytes");
            return Err(io::Error::new(ErrorKind::InvalidFilename, reason));
        }
        let mut log = file.clone();
        log.as_mut_os_string().push("-wal");
        let lens = (len, log.metadata().ok().map(|log| log.len()));
        if let (0, Some(1..)) = lens {
            let reason = format!(
                "it is missing or empty, but a new archive would delete the saves in its log: put \
                 the file back, or move {} away",
                log.display()
            );
            return Err(io::Error::new(ErrorKind::AlreadyExists, reason));
        }
        Ok(Place { file, log, lens, identities: [None; 2], lock: None, taken: None })
    }

    /// Locks the log if there is one, and says whether it was free. A file system that has no such
    /// locks leaves SQLite's own.
    pub(super) fn lock(&mut self) -> bool {
        // Elsewhere SQLite's lock lasts, and a second one would stop its writes.
        if cfg!(unix) && self.lock.is_none() {
            let Ok(log) = File::open(&self.log) else { return true };
            if let Err(TryLockError::WouldBlock) = log.try_lock() {
                return false;
            }
            self.lock = Some(log);
        }
        true
    }

    /// Notes the files that SQLite has opened. The log may be a new one.
    pub(super) fn take(&mut self) {
        self.unlock();
        self.lock();
        self.identities = self.identities_now();
        self.taken = File::open(&self.file).ok();
    }

    /// Whether the open file has no name left, so that it ends with the process.
    pub(super) fn is_deleted(&self) -> bool {
        self.taken.as_ref().is_some_and(has_no_name)
    }

    /// SQLite would go on writing to a file that nobody can find again.
    pub(super) fn check(&self) -> io::Result<()> {
        let reason = "it or its log was moved, replaced or deleted while it was open";
        let is_same = self.identities == self.identities_now();
        is_same.then_some(()).ok_or_else(|| io::Error::new(ErrorKind::NotFound, reason))
    }

    fn identities_now(&self) -> [Option<(u64, u64)>; 2] {
        [&self.file, &self.log].map(|path| identity(path))
    }

    /// A child process has a copy of the descriptor until it starts its program.
    fn unlock(&mut self) {
        drop(self.lock.take().map(|log| log.unlock()));
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.unlock();
    }
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

#[cfg(unix)]
fn has_no_name(file: &File) -> bool {
    file.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::nlink(&found) == 0)
}

#[cfg(not(unix))]
fn has_no_name(_: &File) -> bool {
    false
}

/// Windows lets nobody move a file that SQLite has open.
#[cfg(not(unix))]
fn identity(_: &Path) -> Option<(u64, u64)> {
    None
}
