//! One file for a whole game: unloaded groups, and save slots.
//!
//! The caller's thread only moves values and keeps the world's ledger. The *worker* encodes,
//! decodes, reads and writes, in the order in which it was asked. It runs on the archive's own
//! thread, if there is one.
//!
//! | File | Runs on | Job |
//! |---|---|---|
//! | `unload.rs` | The caller's thread | The steps of `unload` and `evict` |
//! | `reload.rs` | The caller's thread | The steps of `prefetch` and `reload` |
//! | `regroup.rs` | The caller's thread | Moving unloaded entities to other groups |
//! | `slots.rs` | Both | Saving and loading slots |
//! | `fetches.rs` | The caller's thread | Decoded entities that wait for their reload |
//! | `handle.rs` | The caller's thread | A world's access to its archive, as in a rollback |
//! | `runner.rs` | Both | The queue of jobs, and the thread |
//! | `carrier.rs` | Both | The small worlds in which entities cross between the threads |
//! | `failures.rs` | Both | The worker's errors, until `poll` reports them |
//! | `worker.rs` | The worker | The jobs |
//! | `shapes.rs` | The worker | Refusing a type that has changed without a new version |
//! | `sql/` | The worker | The database and its file |
//!
//! The ledger belongs to the world. Its types are in `sets/ledger`.

// The docs list `Archive`'s methods in this order.
mod unload;

mod reload;

mod regroup;
mod slots;

mod carrier;
mod error;
mod failures;
mod fetches;
mod handle;
mod runner;
mod shapes;
mod sql;
mod worker;

use std::fmt;
use std::io::Write;
#[cfg(not(target_family = "wasm"))]
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use error::ArchiveError;
pub use slots::Slot;

use crate::registry::Registry;
use crate::sets::ChunkRefs;
use crate::world::World;
use failures::Failures;
use fetches::Fetches;
use handle::WeakArchive;
use runner::{Backlog, Runner};
use sql::Database;
use worker::Worker;

/// One SQLite file that holds a game's unloaded groups and its named save slots. It can also
/// live [in memory](Self::in_memory). It needs the `archive` feature.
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
/// **A frame** runs the game, then `world.update()`, then [`reload`](Self::reload) for the groups
/// that it needs now, [`prefetch`](Self::prefetch) for those that it soon will,
/// [`unload`](Self::unload) or [`evict`](Self::evict) for those that it has left, and
/// [`poll`](Self::poll). An entity leaves only with a group that it is in, so keep an item in the
/// group of whoever carries it.
///
/// **Every slot stays intact**, whatever is played, saved or restored afterwards. The archive keeps
/// what any slot, world or clone of a world needs, shares what is equal, and reuses the space of
/// the rest. Whenever the program is killed, the file alone has every slot whose save had finished.
///
/// **Only slots outlive an `Archive`.** Once it is dropped, a world that has entities in it cannot
/// get them back, so [`save`](Self::save) first. [`close`](Self::close) waits for the work that was
/// begun, and reports a failure. Dropping it waits too, and can only print one to standard error.
///
/// **An archive in a file has a thread of its own**, which encodes, decodes, writes, reads, and
/// drops the values that it has stored. A failure there loses no entity, and the next
/// [`poll`](Self::poll) or [`flush`](Self::flush) reports it. So that memory stays bounded, an
/// unload waits while that thread has 262,144 entities yet to encode, and a save while it has two
/// other saves.
pub struct Archive {
    path: PathBuf,
    registry: Arc<Registry>,
    refs: Arc<ChunkRefs>,
    fetches: Fetches,
    failures: Failures,
    /// The memory of the chunks that wait to be written.
    held_bytes: Arc<AtomicUsize>,
    runner: Arc<Runner>,
    handle: Arc<WeakArchive>,
}

impl Archive {
    /// Opens the archive at `path`, or makes one if there is no file or an empty one. **It reads
    /// and checks the whole file**, so that nothing is written to a damaged one.
    ///
    /// The file is locked until the archive is dropped. Meanwhile `PATH-lock` and `PATH-journal`
    /// lie beside it, so its folder must be writable. Neither holds anything that a later `open`
    /// needs. If another program has the lock, this waits a second and a half for it to end. A save
    /// that a crash has cut short is undone.
    ///
    /// # Errors
    /// [`ArchiveError::InUse`], [`ArchiveError::NotAnArchive`], [`ArchiveError::NewerFormat`],
    /// [`ArchiveError::Damaged`] or [`ArchiveError::Io`].
    /// [`SaveError::ShapeChanged`](crate::SaveError::ShapeChanged) if a type has changed since any
    /// value of the same version was written to it. The file is left as it was.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(
        path: impl AsRef<Path>,
        registry: impl Into<Arc<Registry>>,
    ) -> Result<Archive, ArchiveError> {
        Archive::start(Database::open(path.as_ref())?, true, registry.into())?.threaded()
    }

    /// As [`open`](Self::open), but in O(types): each part is checked only when it is read. This is
    /// for a file that is too large to wait for, and for loading what is left of a damaged one.
    /// Nothing new is written until you unload, save, delete or flush.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    #[cfg(not(target_family = "wasm"))]
    pub fn open_unverified(
        path: impl AsRef<Path>,
        registry: impl Into<Arc<Registry>>,
    ) -> Result<Archive, ArchiveError> {
        Archive::start(Database::open(path.as_ref())?, false, registry.into())?.threaded()
    }

    /// An empty archive in memory, for WebAssembly and for games without a disk. It has no thread,
    /// so each call does all of its own work. Its slots last as long as it does, or as the bytes of
    /// [`to_bytes`](Self::to_bytes).
    ///
    /// ```
    /// use ecs_query::{Archive, Registry, World};
    ///
    /// let mut registry = Registry::new();
    /// registry.saved::<u32>("gold", 1);
    /// let (mut archive, mut world) = (Archive::in_memory(registry)?, World::new());
    /// let chest = world.spawn_in(7, (50u32,));
    /// archive.unload(&mut world, [7])?;
    /// archive.save(&world, "autosave")?;
    /// let bytes = archive.to_bytes()?; // For the browser's storage, or for a server.
    ///
    /// let mut archive = Archive::from_bytes(&bytes, archive.registry().clone())?;
    /// let mut world = archive.load("autosave")?;
    /// archive.reload(&mut world, [7])?;
    /// assert_eq!(*world.get::<u32>(chest).unwrap(), 50);
    /// # Ok::<(), ecs_query::ArchiveError>(())
    /// ```
    ///
    /// # Errors
    /// [`ArchiveError::Io`] if SQLite gets no memory.
    pub fn in_memory(registry: impl Into<Arc<Registry>>) -> Result<Archive, ArchiveError> {
        Archive::start(Database::in_memory()?, false, registry.into())
    }

    /// As [`in_memory`](Self::in_memory), with a copy of these bytes: those of
    /// [`to_bytes`](Self::to_bytes), or of an archive's file. It checks them all.
    ///
    /// # Errors
    /// As for [`open`](Self::open). No bytes at all are [`ArchiveError::NotAnArchive`].
    pub fn from_bytes(
        bytes: &[u8],
        registry: impl Into<Arc<Registry>>,
    ) -> Result<Archive, ArchiveError> {
        Archive::start(Database::from_bytes(bytes)?, true, registry.into())
    }

    fn start(
        mut database: Database,
        verifies: bool,
        registry: Arc<Registry>,
    ) -> Result<Archive, ArchiveError> {
        let (path, refs) = (database.path().to_owned(), Arc::new(database.check(verifies)?));
        let worker = Worker::new(database, registry.clone(), refs.clone());
        let (failures, held_bytes) = (worker.failures(), worker.held_bytes());
        let runner = Arc::new(Runner::new(worker));
        runner.ask(move |worker| worker.begin(verifies))?;
        Ok(Archive {
            handle: Arc::new(WeakArchive::new(&runner, &registry)),
            path,
            registry,
            refs,
            fetches: Fetches::default(),
            failures,
            held_bytes,
            runner,
        })
    }

    #[cfg(not(target_family = "wasm"))]
    fn threaded(mut self) -> Result<Archive, ArchiveError> {
        self.use_thread(true).map(|()| self)
    }

    /// Starts the archive's thread, or waits for its work and ends it. Without one, each call does
    /// all of its own work before it returns, and a failure still comes from [`poll`](Self::poll).
    ///
    /// # Errors
    /// [`ArchiveError::Io`] if no thread can be started, as on WebAssembly.
    pub fn use_thread(&mut self, is_wanted: bool) -> Result<(), ArchiveError> {
        if !is_wanted {
            self.runner.stop_thread();
            return Ok(());
        }
        self.runner
            .start_thread()
            .map_err(|source| ArchiveError::Io { path: self.path.clone(), source })
    }

    /// The registry that it was opened with, or was last given. O(1).
    pub fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    /// Goes on with another registry, such as one that also has the types of a mod which has just
    /// been loaded. Worlds keep their unloaded entities. The registry must know the types of those
    /// entities, as after [`open`](Self::open). It waits for the archive's thread, and forgets what
    /// was prefetched.
    ///
    /// # Errors
    /// [`SaveError::ShapeChanged`](crate::SaveError::ShapeChanged) as for `open`,
    /// [`ArchiveError::NotStored`] while a group that could not be encoded waits in memory,
    /// [`ArchiveError::Io`] or [`ArchiveError::Damaged`]. The old registry stays then.
    pub fn set_registry(&mut self, registry: impl Into<Arc<Registry>>) -> Result<(), ArchiveError> {
        let registry = registry.into();
        let shared = registry.clone();
        self.runner.ask(move |worker| worker.set_registry(shared))?;
        self.fetches.clear(&self.runner);
        self.handle.add_saved_types(&registry);
        self.registry = registry;
        Ok(())
    }

    /// Reports the oldest failure on the archive's thread that has not been reported. It never
    /// waits, so call it every frame. O(1).
    ///
    /// # Errors
    /// [`ArchiveError::NotSaved`], [`ArchiveError::NotStored`], [`ArchiveError::NotBackedUp`],
    /// [`ArchiveError::Panicked`] for a destructor, or why unloaded groups could not be written.
    /// Those are tried again with the next write, and can be reloaded meanwhile.
    pub fn poll(&mut self) -> Result<(), ArchiveError> {
        self.fetches.trim(&self.runner);
        self.failures.take()
    }

    /// Whether the archive's thread has work left. Once it has none, each save and backup is on the
    /// disk or has a failure for [`poll`](Self::poll), and nothing is writing to the file. O(1).
    ///
    /// After a failure it says `true` once more, so that no failure is missed that happens between
    /// a `poll` and this call.
    pub fn is_busy(&self) -> bool {
        self.runner.is_busy() || self.failures.announce()
    }

    /// Waits until all that was unloaded and saved is on the disk, and gives unused space back to
    /// the file system, except what one more save like the last would fill.
    ///
    /// # Errors
    /// As for [`poll`](Self::poll), or why something is still not on the disk. Each call reports
    /// one failure.
    pub fn flush(&mut self) -> Result<(), ArchiveError> {
        self.fetches.sweep(true, &self.refs, &self.runner);
        let outcome = self.runner.ask(Worker::flush);
        self.poll().and(outcome)
    }

    /// Waits for the work that was begun, and ends the archive.
    ///
    /// # Errors
    /// As for [`poll`](Self::poll). Any further failures are printed, as when it is dropped.
    pub fn close(mut self) -> Result<(), ArchiveError> {
        self.runner.stop_thread();
        self.poll()
    }

    /// Begins to write a copy of the archive to `path`, with every save that was begun before. The
    /// game can go on meanwhile, but a reload that was not prefetched waits for it. O(file).
    ///
    /// It checks the whole file first, and replaces any file there as [`World::save_to_path`] does.
    /// So neither damage nor a crash spoils the older backup. To restore a backup, put it at the
    /// archive's path while the archive is not open.
    ///
    /// A failure is [`ArchiveError::NotBackedUp`], from [`poll`](Self::poll) or
    /// [`flush`](Self::flush).
    #[cfg(not(target_family = "wasm"))]
    pub fn backup(&mut self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        // The working directory may have changed by then.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        self.runner.submit(Backlog::default(), move |worker| worker.back_up(&path));
    }

    /// The bytes of a file with all of its slots, for [`from_bytes`](Self::from_bytes) or for
    /// [`open`](Self::open). It waits for the saves that were begun. O(bytes).
    ///
    /// # Errors
    /// As for [`slots`](Self::slots).
    pub fn to_bytes(&mut self) -> Result<Vec<u8>, ArchiveError> {
        self.runner.ask(Worker::bytes)
    }

    /// Roughly the bytes of the groups that wait in memory, for their reload or for the disk.
    /// SQLite's cache takes 2 MB more, and an archive in memory also holds all that its file would.
    /// O(1).
    pub fn memory(&self) -> usize {
        self.fetches.heap_bytes() + self.held_bytes.load(Relaxed)
    }

    fn check_owner(&self, world: &World) -> Result<(), ArchiveError> {
        let is_ours = world.groups.chunk_groups().is_none_or(|chunks| chunks.is_in(&self.refs));
        is_ours.then_some(()).ok_or(ArchiveError::OtherArchive)
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        self.fetches.clear(&self.runner);
        self.runner.submit(Backlog::default(), Worker::close);
        self.runner.stop_thread();
        while let Err(failure) = self.failures.take() {
            let path = self.path.display();
            // A game may have nowhere to print, and `eprintln` would panic then.
            drop(writeln!(
                std::io::stderr(),
                "the archive {path} has ended with a failure: {failure}"
            ));
        }
    }
}

/// Shows the path.
impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Archive").field(&self.path).finish()
    }
}
