//! The same calls on files, which are replaced atomically.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use ecs_core::raw::Panics;

use super::frame::{ARCHIVE_ID, Contents};
use super::read::read;
use super::replace::Target;
use crate::error::SaveError;
use crate::registry::Registry;
use crate::world::World;

/// An `io::Error` holds a message or the OS's code, but not both. So the original is the source.
#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
struct AtPath {
    path: PathBuf,
    source: io::Error,
}

fn name_path(path: &Path, error: SaveError) -> SaveError {
    let SaveError::Io(source) = error else { return error };
    io::Error::new(source.kind(), AtPath { path: path.to_owned(), source }).into()
}

/// Whether a file begins as an archive does, or as the log of one from release 0.1.
fn is_archive(mut file: &File) -> io::Result<bool> {
    let mut header = Vec::new();
    file.rewind()?;
    file.take(72).read_to_end(&mut header)?;
    let is_log = matches!(header[..], [0x37, 0x7f, 0x06, 0x82 | 0x83, ..]);
    Ok(is_log || header.starts_with(b"SQLite format 3\0") && header.get(68..) == Some(&ARCHIVE_ID))
}

/// # Files
///
/// These need the `serde` feature, and do not exist on WebAssembly. A file is written beside its
/// path, synced to disk and then renamed, so a crash or a full disk leaves the old one whole. A
/// symbolic link is followed, and the file that it leads to keeps its permissions. What a killed
/// save has left in the folder is removed by the next one. An archive is never replaced.
///
/// ```
/// use ecs_query::{Registry, World};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("quick.save");
/// let (mut world, mut registry) = (World::new(), Registry::new());
/// registry.saved::<u32>("gold", 1);
/// let chest = world.spawn((50u32,));
/// world.save_to_path(&path, &registry)?;
/// assert_eq!(*World::load_from_path(&path, &registry)?.get::<u32>(chest).unwrap(), 50);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl World {
    /// [`save`](Self::save) to a file, at its cost.
    ///
    /// # Errors
    /// As for [`save`](Self::save), and [`SaveError::IsArchive`]. The old file stays then.
    pub fn save_to_path(
        &self,
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<(), SaveError> {
        let (path, mut panics) = (path.as_ref(), Panics::default());
        let mut attempt = || {
            let target = Target::of(path)?;
            // A file that cannot be read is no archive of this user.
            if File::open(path).and_then(|old| is_archive(&old)).unwrap_or(false) {
                return Err(SaveError::IsArchive(path.to_owned()));
            }
            target.replace(|file| self.write_whole(file, registry, &mut panics))
        };
        let outcome = attempt().map_err(|error| name_path(path, error));
        panics.resume_or(outcome)
    }

    /// [`load`](Self::load) from a file, at its cost.
    ///
    /// # Errors
    /// As for [`load`](Self::load), [`SaveError::IsArchive`], and if bytes follow the snapshot.
    pub fn load_from_path(path: impl AsRef<Path>, registry: &Registry) -> Result<World, SaveError> {
        let path = path.as_ref();
        let attempt = || {
            let mut file = BufReader::new(File::open(path)?);
            let parsed = match read(&mut file, Contents::Snapshot, registry) {
                Err(SaveError::NotASave) if is_archive(file.get_ref()).unwrap_or(false) => {
                    return Err(SaveError::IsArchive(path.to_owned()));
                }
                parsed => parsed?,
            };
            let is_all = file.fill_buf()?.is_empty();
            is_all.then_some(parsed).ok_or(SaveError::Damaged("bytes follow its end"))?.whole()
        };
        attempt().map_err(|error| name_path(path, error))
    }
}
