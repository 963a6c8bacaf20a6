//! Replacing a file so that a crash or a failure leaves the old one whole, and nothing else.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::SaveError;

/// The longest chain of symbolic links that is followed, as on Linux.
const MOST_LINKS: usize = 40;

/// An absolute path that does not end in a link. `canonicalize` would fail on a link to a file that is
/// yet to be made.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        if path.is_symlink() {
            path = path.with_file_name("").join(path.read_link()?);
        }
    }
    Ok(path)
}

/// The file that a path leads to, which need not exist yet.
pub(super) struct Target {
    path: PathBuf,
    old: Option<Metadata>,
}

impl Target {
    /// Follows symbolic links, and refuses what a rename should not replace.
    pub(super) fn of(path: &Path) -> io::Result<Target> {
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(old) if !old.is_file() => {
                return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
            }
            found => Some(found?),
        };
        Ok(Target { path: follow_links(path)?, old })
    }

    /// The file that is there now, if any.
    pub(super) fn open_old(&self) -> io::Result<Option<File>> {
        self.old.as_ref().map(|_| File::open(&self.path)).transpose()
    }

    /// Writes a temporary file beside the target, syncs it, and renames it.
    pub(super) fn replace<T>(
        &self,
        write: impl FnOnce(&mut dyn Write) -> Result<T, SaveError>,
    ) -> Result<T, SaveError> {
        let folder = self.path.parent().ok_or(io::Error::from(ErrorKind::IsADirectory))?;
        // Its own ways to make and write a file would hide the OS's error, and set the mode to 0600.
        let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Some(old) = &self.old {
            take_over(temporary.as_file(), old)?;
        }
        let mut out = BufWriter::new(temporary.as_file());
        let written = write(&mut out)?;
        out.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
        temporary.persist(&self.path).map_err(|failure| failure.error)?;
        // Only Unix can sync a folder, which is what makes the rename last.
        if cfg!(unix) {
            File::open(folder)?.sync_all()?;
        }
        Ok(written)
    }
}

/// Gives a new file the permissions of the old one, and its owner if this user may.
fn take_over(file: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        _ = fchown(file, Some(old.uid()), Some(old.gid()));
    }
    file.set_permissions(old.permissions())
}
