//! The same calls on files, which are replaced atomically.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use super::SaveError;
use super::frame::Contents;
use super::read::read;
use crate::{Registry, World};

fn name_path(path: &Path, error: SaveError) -> SaveError {
    match error {
        SaveError::Io(io) => io::Error::new(io.kind(), format!("{}: {io}", path.display())).into(),
        other => other,
    }
}

fn replace<T>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, SaveError>,
) -> Result<T, SaveError> {
    let attempt = || {
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        let written = write(&mut file)?;
        file.into_inner().map_err(io::IntoInnerError::into_error)?.commit()?;
        Ok(written)
    };
    attempt().map_err(|error| name_path(path, error))
}

fn read_whole(
    path: &Path,
    contents: Contents,
    registry: &Registry,
) -> Result<(World, u32), SaveError> {
    let attempt = || {
        let mut file = BufReader::new(File::open(path)?);
        let found = read(&mut file, contents, registry)?;
        let is_all = file.fill_buf()?.is_empty();
        is_all.then_some(found).ok_or(SaveError::Damaged("bytes follow its end"))
    };
    attempt().map_err(|error| name_path(path, error))
}

/// # Files
///
/// These need the `serde` feature, and do not exist on WebAssembly. A file is written beside its
/// path, synced to disk and then renamed, so a crash or a full disk leaves the old one whole.
impl World {
    /// [`save`](Self::save) to a file, at its cost.
    ///
    /// # Errors
    /// As for [`save`](Self::save).
    pub fn save_to_path(
        &self,
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<(), SaveError> {
        replace(path.as_ref(), |file| self.save(file, registry))
    }

    /// [`load`](Self::load) from a file, at its cost.
    ///
    /// # Errors
    /// As for [`load`](Self::load), and if bytes follow the snapshot.
    pub fn load_from_path(path: impl AsRef<Path>, registry: &Registry) -> Result<World, SaveError> {
        Ok(read_whole(path.as_ref(), Contents::Snapshot, registry)?.0)
    }

    /// [`unload_groups`](Self::unload_groups) to a file, at its cost. Nothing is freed until the
    /// file is on disk. A file at `path` that this world has yet to reload is never replaced.
    ///
    /// # Errors
    /// As for [`save`](Self::save), and [`SaveError::StillNeeded`].
    pub fn unload_groups_to_path(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<usize, SaveError> {
        let path = path.as_ref();
        if self.is_waiting_for(path) {
            return Err(SaveError::StillNeeded(path.to_owned()));
        }
        self.unload(groups, |world, members| {
            replace(path, |file| world.write_part(members, file, registry))
        })
    }

    /// Whether the file at `path` is the only copy of an unloaded entity.
    fn is_waiting_for(&self, path: &Path) -> bool {
        let parked = self.column.space().parked();
        let found = read_whole(path, Contents::Unloaded, Registry::new().skip_unknown());
        found.is_ok_and(|(part, file)| {
            let eids = (0..part.top()).map(|index| part.column.eid_at(index).get());
            eids.filter_map(|eid| self.column.place_of(eid))
                .any(|index| parked.contains(index) && self.stores.unloaded(index).0 == file)
        })
    }

    /// [`reload`](Self::reload) from a file, at its cost.
    ///
    /// # Errors
    /// As for [`reload`](Self::reload), and if bytes follow the unloaded groups.
    pub fn reload_from_path(
        &mut self,
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<usize, SaveError> {
        let (part, file) = read_whole(path.as_ref(), Contents::Unloaded, registry)?;
        self.put_back(part, file)
    }
}
