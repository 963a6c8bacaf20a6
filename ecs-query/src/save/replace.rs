//! Replacing a file so that a crash or a failure leaves the old one whole, and nothing else.

use std::fs::{Metadata, OpenOptions};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::system::{Claim, link_chain, sync, sync_name, take_over};

/// How the name of a file begins while it is being written.
const TEMPORARY: &str = ".ecs-saving-";

/// An absolute path that does not end in a link. `canonicalize` would fail on a link to a file that
/// is yet to be made.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    Ok(link_chain(std::path::absolute(path)?).last().expect("it begins with the path"))
}

/// The file that a path leads to, which need not exist yet.
pub(crate) struct Target {
    path: PathBuf,
    old: Option<Metadata>,
}

impl Target {
    /// Follows symbolic links, and refuses what a rename should not replace.
    pub(crate) fn of(path: &Path) -> io::Result<Target> {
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

    /// Writes a temporary file beside the target, syncs it, and renames it.
    pub(crate) fn replace<E: From<io::Error>>(
        &self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(), E> {
        let folder = self.path.parent().ok_or(io::Error::from(ErrorKind::IsADirectory))?;
        remove_leftovers(folder);
        // Another save may take a new file for a leftover. The builder then tries another name.
        let create = |path: &Path| {
            Claim::open(path, OpenOptions::new().create_new(true))?
                .ok_or(io::Error::from(ErrorKind::AlreadyExists))
        };
        // tempfile's own ways to make and rename a file hide the OS's error, set the mode to 0600,
        // and take no long path on Windows.
        let mut temporary = tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, create)?;
        let file = temporary.as_file().file();
        if let Some(old) = &self.old {
            take_over(file, old)?;
        }
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        sync(out.into_inner().map_err(io::IntoInnerError::into_error)?)?;
        fs::rename(temporary.path(), &self.path)?;
        sync_name(file, folder);
        temporary.disable_cleanup(true);
        Ok(())
    }
}

/// Removes the temporary files that nobody is writing any more. One that stays does no harm.
fn remove_leftovers(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(Some(_claim)) = Claim::open(&entry.path(), &mut OpenOptions::new())
        {
            drop(fs::remove_file(entry.path()));
        }
    }
}
