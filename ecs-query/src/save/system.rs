//! The calls on files in which operating systems differ.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

/// The longest chain of symbolic links that is followed, as on Linux.
const MOST_LINKS: usize = 40;

/// A path, and then each that its symbolic links lead to. The last need not exist. Each costs a
/// system call.
pub fn link_chain(path: PathBuf) -> impl Iterator<Item = PathBuf> {
    let next = |link: &PathBuf| Some(link.with_file_name("").join(link.read_link().ok()?));
    std::iter::successors(Some(path), next).take(1 + MOST_LINKS)
}

/// Waits until a file is on the disk.
///
/// On Apple's systems `sync_all` asks for `F_FULLFSYNC`, which some volumes lack. They have
/// `fsync`.
///
/// # Errors
/// If the operating system fails to sync it.
pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        #[cfg(target_vendor = "apple")]
        Err(error) if lacks_full_sync(&error) => Ok(rustix::fs::fsync(file)?),
        outcome => outcome,
    }
}

#[cfg(target_vendor = "apple")]
fn lacks_full_sync(error: &io::Error) -> bool {
    use rustix::io::Errno;
    let unsupported = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|code| unsupported.contains(&code))
}

/// Makes the new name of `file` survive a loss of power. The file is in place whatever happens
/// here, and some file systems cannot sync a folder, so nothing counts as a failure.
pub fn sync_name(file: &File, folder: &Path) {
    // Windows syncs no folder. Flushing a file writes its metadata, with its name.
    if cfg!(windows) || File::open(folder).and_then(|folder| sync(&folder)).is_err() {
        drop(sync(file));
    }
}

/// Gives a new file the permissions of the old one, and its owner if this user may.
///
/// # Errors
/// If the permissions cannot be read or set.
pub fn take_over(file: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        _ = fchown(file, Some(old.uid()), Some(old.gid()));
    }
    // Some volumes give all files the same, and refuse the call.
    match file.metadata()?.permissions() == old.permissions() {
        true => Ok(()),
        false => file.set_permissions(old.permissions()),
    }
}

/// A file that is open for writing, and that nobody else can claim until this is dropped or the
/// process ends. Others can still read it, and it can be renamed and removed.
pub(crate) struct Claim(File);

impl Claim {
    /// `None` if somebody else has it.
    #[cfg(windows)]
    pub(crate) fn open(path: &Path, options: &mut OpenOptions) -> io::Result<Option<Claim>> {
        use std::os::windows::fs::OpenOptionsExt;
        const SHARE_READ_AND_DELETE: u32 = 1 | 4;
        const SHARING_VIOLATION: i32 = 32;
        match options.write(true).share_mode(SHARE_READ_AND_DELETE).open(path) {
            Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => Ok(None),
            opened => Ok(Some(Claim(opened?))),
        }
    }

    /// `None` if somebody else has it. On a file system without locks, everybody gets it.
    #[cfg(not(windows))]
    pub(crate) fn open(path: &Path, options: &mut OpenOptions) -> io::Result<Option<Claim>> {
        let file = options.write(true).open(path)?;
        let is_taken = matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        // The last holder may have removed it since it was opened here.
        Ok((!is_taken && is_at(&file, path)).then(|| Claim(file)))
    }

    pub(super) fn file(&self) -> &File {
        &self.0
    }
}

#[cfg(not(windows))]
impl Drop for Claim {
    /// A child process has a copy of the descriptor until it starts its program.
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}

/// Whether `path` leads to this open file. Both are asked now, since FAT on macOS changes a file's
/// inode when it gets its first bytes.
#[cfg(unix)]
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |found: io::Result<std::fs::Metadata>| {
        found.map(|metadata| (metadata.dev(), metadata.ino()))
    };
    matches!((identity(file.metadata()), identity(path.metadata())), (Ok(a), Ok(b)) if a == b)
}

/// Windows lets nobody move or replace a file that SQLite has open.
#[cfg(not(unix))]
#[cfg_attr(not(feature = "archive"), expect(dead_code, reason = "only an archive asks"))]
pub(crate) fn is_at(_: &File, path: &Path) -> bool {
    path.exists()
}
