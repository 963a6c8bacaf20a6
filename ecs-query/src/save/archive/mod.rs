//! One file for a whole game: unloaded groups, and save slots.
//!
//! The frame's thread only moves values and keeps the ledger (`stream.rs`). The archive's own thread
//! (`thread.rs`) does the rest, in the order in which it was asked (`worker.rs`).

mod error;
mod fetches;
mod parts;
mod shapes;
mod slots;
mod sql;
mod stream;
mod thread;
mod worker;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use error::ArchiveError;
pub use slots::Slot;

use crate::ledger::Holds;
use crate::{Registry, World};
use fetches::Fetches;
use sql::Database;
use thread::Thread;
use worker::Worker;

/// One SQLite file that holds a game's unloaded groups and its named save slots. It needs the
/// `archive` feature.
///
/// ```
/// use ecs_query::{Archive, Registry, Status, World};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("game.db");
/// let mut registry = Registry::new();
/// registry.saved::<u32>("gold", 1).cloned::<u32>();
/// let mut archive = Archive::open(path, registry)?;
///
/// let mut world = World::new();
/// let chest = world.spawn_in(7, (50u32,));
/// archive.unload(&mut world, [7])?;
/// assert_eq!(world.status(chest), Status::Unloaded);
/// archive.save(&world, "before the raid")?;
///
/// archive.reload(&mut world, [7])?;
/// *world.get_mut::<u32>(chest).unwrap() = 0;
/// archive.unload(&mut world, [7])?;
///
/// let mut world = archive.load("before the raid")?;
/// archive.reload(&mut world, [7])?;
/// assert_eq!(*world.get::<u32>(chest).unwrap(), 50);
/// archive.flush()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// **A frame** runs the game, then `world.update()`, then [`reload`](Self::reload) for the groups that
/// it needs now, [`prefetch`](Self::prefetch) for those that it soon will, [`unload`](Self::unload) or
/// [`evict`](Self::evict) for those that it has left, and [`poll`](Self::poll). An entity leaves only
/// with a group that it is in, so keep an item in the group of whoever carries it.
///
/// **Every slot stays whole**, whatever is played, saved or restored afterwards. The archive keeps
/// what any slot, world or clone of a world needs, shares what is equal, and reuses the room of the
/// rest. After a crash it has every slot whose save had finished.
///
/// **Only slots outlive an `Archive`.** Once it is dropped, a world that has entities in it cannot
/// get them back, so [`save`](Self::save) first. Dropping it waits for the work that was begun, and
/// cannot report a failure: [`flush`](Self::flush) can.
///
/// **It has a thread of its own**, which encodes, decodes, writes, reads, and drops the values that
/// it has stored. A failure there loses no entity, and the next [`poll`](Self::poll) or
/// [`flush`](Self::flush) reports it. So that memory stays bounded, an unload waits while that
/// thread has 262,144 entities yet to encode, and a save while it has two other saves.
pub struct Archive {
    path: PathBuf,
    registry: Arc<Registry>,
    holds: Arc<Holds>,
    fetches: Fetches,
    thread: Thread,
}

impl Archive {
    /// Opens the archive at `path`, or makes one if there is no file or an empty one. **It reads and
    /// checks the whole file**, so that nothing is written to a damaged one.
    ///
    /// The file is locked until the archive is dropped. Meanwhile, and after a crash, `PATH-wal`
    /// lies beside it and is part of it. Both must be writable, and stay where they are.
    ///
    /// # Errors
    /// [`ArchiveError::InUse`], [`ArchiveError::NotAnArchive`], [`ArchiveError::NewerFormat`],
    /// [`ArchiveError::Damaged`] or [`ArchiveError::Io`].
    /// [`SaveError::ShapeChanged`](crate::SaveError::ShapeChanged) if a type has changed since any
    /// value of the same version was written to it. The file is left as it was.
    pub fn open(
        path: impl AsRef<Path>,
        registry: impl Into<Arc<Registry>>,
    ) -> Result<Archive, ArchiveError> {
        Archive::start(path.as_ref(), true, registry.into())
    }

    /// As [`open`](Self::open), but in O(types): each part is checked only when it is read. This is for
    /// a file that is too large to wait for, and for loading what is left of a damaged one. Nothing
    /// is written until you unload, save, delete or flush.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_unverified(
        path: impl AsRef<Path>,
        registry: impl Into<Arc<Registry>>,
    ) -> Result<Archive, ArchiveError> {
        Archive::start(path.as_ref(), false, registry.into())
    }

    fn start(
        path: &Path,
        verifies: bool,
        registry: Arc<Registry>,
    ) -> Result<Archive, ArchiveError> {
        let (database, holds) = Database::open(path, verifies)?;
        let (path, holds) = (path.to_owned(), Arc::new(holds));
        let worker = Worker::new(database, registry.clone(), holds.clone());
        let thread = Thread::start(worker)
            .map_err(|source| ArchiveError::Io { path: path.clone(), source })?;
        thread.ask(Worker::check_shapes)?;
        Ok(Archive { path, registry, holds, fetches: Fetches::default(), thread })
    }

    /// The registry that it was opened with, or was last given. O(1).
    pub fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    /// Goes on with another registry, such as one that also has the types of a mod which has just been
    /// loaded. Worlds keep their unloaded entities. It must know the types that those have, as after
    /// [`open`](Self::open). It waits for the archive's thread, and forgets what was prefetched.
    ///
    /// # Errors
    /// [`SaveError::ShapeChanged`](crate::SaveError::ShapeChanged) as for `open`,
    /// [`ArchiveError::NotStored`] while such a group waits, [`ArchiveError::Io`] or
    /// [`ArchiveError::Damaged`]. The old registry stays then.
    pub fn set_registry(&mut self, registry: impl Into<Arc<Registry>>) -> Result<(), ArchiveError> {
        let registry = registry.into();
        let shared = registry.clone();
        self.thread.ask(move |worker| worker.set_registry(shared))?;
        self.fetches.clear(&self.thread);
        self.registry = registry;
        Ok(())
    }

    /// Reports the oldest failure on the archive's thread that has not been reported. It never
    /// waits, so call it every frame. O(1).
    ///
    /// # Errors
    /// [`ArchiveError::NotSaved`], [`ArchiveError::NotStored`], [`ArchiveError::Panicked`] for a
    /// destructor, or why unloaded groups could not be written. Those are tried again with the next
    /// write, and can be reloaded meanwhile.
    pub fn poll(&mut self) -> Result<(), ArchiveError> {
        self.thread.take_failure().map_or(Ok(()), Err)
    }

    /// Whether its thread has work that was asked for. Once it has none, each save is on the disk or
    /// has a failure for [`poll`](Self::poll). O(1).
    pub fn is_busy(&self) -> bool {
        self.thread.is_busy()
    }

    /// Waits until all that was unloaded and saved is on the disk, and gives the room of what nothing
    /// needs back to the file system. Until the next write, the file at `path` is then whole by
    /// itself.
    ///
    /// # Errors
    /// As for [`poll`](Self::poll), or why something is still not on the disk. Each call reports one
    /// failure.
    pub fn flush(&mut self) -> Result<(), ArchiveError> {
        let outcome = self.thread.ask(Worker::flush);
        self.poll().and(outcome)
    }

    fn check_owner(&self, world: &World) -> Result<(), ArchiveError> {
        let is_ours = world.groups.cells().is_none_or(|cells| cells.is_in(&self.holds));
        is_ours.then_some(()).ok_or(ArchiveError::OtherArchive)
    }
}

/// Shows the path.
impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Archive").field(&self.path).finish()
    }
}
