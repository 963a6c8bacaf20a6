//! The same calls on files, which are replaced atomically.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use ecs_core::raw::Panics;

use super::SaveError;
use super::frame::Contents;
use super::guard::is_archive;
use super::read::read;
use super::replace::Target;
use crate::world::FileId;
use crate::{Registry, World};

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

fn read_whole(
    path: &Path,
    contents: Contents,
    registry: &Registry,
) -> Result<(World, FileId), SaveError> {
    let attempt = || {
        let mut file = BufReader::new(File::open(path)?);
        let found = match read(&mut file, contents, registry) {
            Err(SaveError::NotASave) if is_archive(file.get_ref()).unwrap_or(false) => {
                return Err(SaveError::IsArchive(path.to_owned()));
            }
            found => found?,
        };
        let is_all = file.fill_buf()?.is_empty();
        is_all.then_some(found).ok_or(SaveError::Damaged("bytes follow its end"))
    };
    attempt().map_err(|error| name_path(path, error))
}

/// # Files
///
/// These need the `serde` feature, and do not exist on WebAssembly. A file is written beside its
/// path, synced to disk and then renamed, so a crash or a full disk leaves the old one whole. A
/// symbolic link is followed, and the file that it leads to keeps its permissions.
///
/// **A file that this world has yet to reload is never replaced**, even if it is damaged, and nor
/// is one that it would wait for after a [rollback](Self::rollback) to a kept checkpoint. While
/// there is any, the old file is read to find that out, and a failure to read it is an error. Nor
/// is an archive replaced.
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
    /// As for [`save`](Self::save), [`SaveError::StillNeeded`] and [`SaveError::IsArchive`].
    pub fn save_to_path(
        &self,
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<(), SaveError> {
        let mut panics = Panics::default();
        let outcome =
            self.replace(path.as_ref(), |file| self.write_whole(file, registry, &mut panics));
        panics.resume();
        outcome
    }

    /// [`load`](Self::load) from a file, at its cost.
    ///
    /// # Errors
    /// As for [`load`](Self::load), [`SaveError::IsArchive`], and if bytes follow the snapshot.
    pub fn load_from_path(path: impl AsRef<Path>, registry: &Registry) -> Result<World, SaveError> {
        Ok(read_whole(path.as_ref(), Contents::Snapshot, registry)?.0)
    }

    /// [`unload_groups`](Self::unload_groups) to a file, at its cost. Nothing is freed until the
    /// file is on disk.
    ///
    /// # Errors
    /// As for [`save`](Self::save), [`SaveError::StillNeeded`] and [`SaveError::IsArchive`].
    pub fn unload_groups_to_path(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<usize, SaveError> {
        self.unload(groups, registry, |world, members, panics| {
            world.replace(path.as_ref(), |file| world.write_part(members, file, registry, panics))
        })
    }

    /// The one way in which a world writes to a path.
    fn replace<T>(
        &self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<T, SaveError>,
    ) -> Result<T, SaveError> {
        let attempt = || {
            let target = Target::of(path)?;
            let waits = self.unloaded_len() > 0 || self.checkpoint_awaits(None);
            let old = target.open_old();
            // A file that cannot be read is no open archive.
            if let Some(old) = if waits { old? } else { old.unwrap_or(None) } {
                if is_archive(&old)? {
                    return Err(SaveError::IsArchive(path.to_owned()));
                }
                if waits && self.may_need(old)? {
                    return Err(SaveError::StillNeeded(path.to_owned()));
                }
            }
            target.replace(write)
        };
        attempt().map_err(|error| name_path(path, error))
    }

    /// [`reload`](Self::reload) from a file, at its cost.
    ///
    /// # Errors
    /// As for [`reload`](Self::reload), [`SaveError::IsArchive`], and if bytes follow the
    /// unloaded groups.
    pub fn reload_from_path(
        &mut self,
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<usize, SaveError> {
        let (part, file) = read_whole(path.as_ref(), Contents::Unloaded, registry)?;
        self.put_back(part, file)
    }
}
