//! Save slots: a snapshot of what is loaded, and the sheets of the ledger.

use std::time::SystemTime;

use ecs_core::raw::Panics;

use super::runner::Backlog;
use super::shapes::Recorded;
use super::{Archive, ArchiveError};
use crate::error::SaveError;
use crate::groups::GroupedBy;
use crate::registry::{Handling, Registry};
use crate::save::{Contents, Encoded, Saver, read_into};
use crate::sets::{ChunkGroups, ChunkPart, EidRuns};
use crate::types::{Key, Role};
use crate::world::World;

/// Saves that may be under way at once, each with a clone of what is loaded.
const MOST_WAITING: usize = 2;

/// A saved game in an [`Archive`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// The text that it was saved under.
    pub name: String,
    /// When [`Archive::save`] was called, by the system's clock. On WebAssembly without
    /// `wasm-bindgen` there is none, and each save is a nanosecond later than the one before.
    pub saved_at: SystemTime,
}

/// Whether a clone of this type is sure to equal the saved value until it is encoded. A type with a
/// destructor may share something with its clones, as through an `Arc<Mutex<_>>`.
fn can_wait(key: Key, registry: &Registry) -> bool {
    registry.entries.get(&key).is_none_or(|entry| {
        let of = &entry.descriptor;
        let is_cloned = matches!(entry.cloning, Handling::Use(_)) || of.role() != Role::Component;
        is_cloned && !of.shape().needs_drop()
    })
}

/// # Slots
///
/// A slot's name is any text, and is compared byte for byte. It is never a path or part of a query.
/// Each call sees the saves that were begun before it.
impl Archive {
    /// Begins to save the world as it is now, in place of any slot of that name. The slot has what
    /// [`World::save`] would write, and shares the world's entities in the archive.
    ///
    /// **`Ok` means that the slot's contents are fixed, and not yet that they are on the disk.**
    /// The save has *finished*, and is on the disk in the archive's one file, once
    /// [`flush`](Self::flush) returns `Ok`, or [`poll`](Self::poll) does while the archive is not
    /// [busy](Self::is_busy).
    ///
    /// It clones the loaded values that are [`cloned`](Registry::cloned) and have no destructor,
    /// and the archive's thread encodes those. It encodes all others itself, since they may share
    /// something that the game goes on to change, and waits until the thread has encoded such
    /// values of earlier unloads. For unloaded entities, it takes a step for each 64 groups, and
    /// copies the eids of those that are not evicted.
    ///
    /// # Errors
    /// As for [`World::save`], or [`ArchiveError::OtherArchive`]. A later failure is
    /// [`ArchiveError::NotSaved`]. It comes from the next call of `poll`, `flush`,
    /// [`close`](Self::close), [`slots`](Self::slots), [`to_bytes`](Self::to_bytes), or
    /// [`load`](Self::load) of that slot.
    ///
    /// # Panics
    /// Passes on a panic of a type's `Clone` or `Serialize`. Nothing is then saved.
    pub fn save(&mut self, world: &World, name: &str) -> Result<(), ArchiveError> {
        self.check_owner(world)?;
        let slot = (name.to_owned(), (!cfg!(target_family = "wasm")).then(SystemTime::now));
        self.runner.wait_until(|backlog| backlog.saves < MOST_WAITING);
        let mut panics = Panics::default();
        let taken = self.capture(world, &mut panics);
        let (copy, encoded) = panics.resume_or(taken)?.expect("only a panic leaves it none");
        self.runner.wait_until(|backlog| backlog.sharing == 0);
        let sheets: Vec<_> = world
            .groups
            .chunk_groups()
            .into_iter()
            .flat_map(ChunkGroups::sheets)
            .cloned()
            .collect();
        let types: Vec<_> = world.types_held().collect();
        self.runner.submit(Backlog { saves: 1, ..Backlog::default() }, move |worker| {
            worker.note_types(types);
            worker.save(slot, &sheets, |registry, panics| {
                let mut bytes = Vec::new();
                copy.write_loaded(&mut bytes, registry, encoded, panics)?;
                Ok(bytes)
            });
        });
        Ok(())
    }

    /// Clones what can wait to be encoded, and encodes the rest.
    fn capture(
        &self,
        world: &World,
        panics: &mut Panics,
    ) -> Result<Option<(World, Encoded)>, SaveError> {
        let (registry, mut encoded) = (&*self.registry, Encoded::default());
        let is_urgent = |key| !can_wait(key, registry);
        // The saver borrows every type, so that the clones and the encoded values show one moment.
        let saver = Saver::new(world, world.space().live(), registry)?;
        encoded.add_resources(world, registry, is_urgent, panics)?;
        encoded.add_components(&saver, is_urgent, panics)?;
        Ok(world.clone_saved(registry, is_urgent, panics)?.map(|copy| (copy, encoded)))
    }

    /// The slots, by the bytes of their names. It waits for the archive's thread.
    ///
    /// # Errors
    /// [`ArchiveError::Io`], [`ArchiveError::Damaged`], or [`ArchiveError::NotSaved`] if the last
    /// save of a slot has failed and no call has said so.
    pub fn slots(&mut self) -> Result<Vec<Slot>, ArchiveError> {
        self.runner.ask(|worker| worker.slots())
    }

    /// The world of a slot, in which the same entities are loaded, unloaded and evicted as when it
    /// was saved. Several worlds can use one archive. It waits for the archive's thread, and costs
    /// in proportion to what is loaded and to the runs of unloaded eids.
    ///
    /// Hooks and the functions of [`group_by`](World::group_by) are no part of a slot. Give them to
    /// the new world, or move it into one that has them with [`World::restore_from`].
    ///
    /// It checks that the registry knows every type and version that the unloaded entities have. It
    /// reads those entities only if the archive has ever been given a type or version that the
    /// registry does not know.
    ///
    /// # Errors
    /// [`ArchiveError::NoSlot`], [`ArchiveError::Io`], [`ArchiveError::Damaged`],
    /// [`ArchiveError::NotDecoded`], or as for [`World::load`]. [`ArchiveError::NotSaved`] if the
    /// last save of this slot has failed and no call has said so. The next load then gives the
    /// older one.
    pub fn load(&mut self, name: &str) -> Result<World, ArchiveError> {
        let name = name.to_owned();
        let mut world = self.runner.ask(move |worker| worker.load(&name))?;
        world.groups.set_archive(self.handle.clone());
        Ok(world)
    }

    /// Deletes a slot, and what nothing else needs. A world that was loaded from it stays intact.
    /// It waits for the disk, and costs in proportion to what goes.
    ///
    /// # Errors
    /// [`ArchiveError::NoSlot`], [`ArchiveError::Io`] or [`ArchiveError::Damaged`].
    pub fn delete(&mut self, name: &str) -> Result<(), ArchiveError> {
        let name = name.to_owned();
        self.runner.ask(move |worker| worker.delete(&name))
    }
}

impl World {
    /// Reads a slot's snapshot, whose groups and links may name the entities of `chunks`. The
    /// chunks have no types besides `types`.
    pub(super) fn load_slot(
        mut snapshot: &[u8],
        chunks: ChunkGroups,
        types: &[Recorded],
        registry: &Registry,
    ) -> Result<World, SaveError> {
        const MISFIT: SaveError = SaveError::Damaged("a slot's snapshot and sheets do not fit");
        let (all, with_indexes) =
            (chunks.chunk_parts(|_| u64::MAX), chunks.chunk_parts(|sheet| sheet.with_indexes()));
        let count: u128 = all.iter().map(|chunk_part| u128::from(chunk_part.eids.len())).sum();
        if count != ChunkPart::unite(&all).len().into() {
            return Err(MISFIT);
        }
        let mut world = World::new();
        if !chunks.is_empty() {
            world.entities.record_chunks(&all);
            world.groups.set_chunk_groups(chunks, GroupedBy::PresumedFunctions(0));
            // A world with unloaded sources has their relations.
            let keys = types.iter().filter_map(|recorded| registry.names.types.get(&recorded.name));
            let all = keys.map(|key| &registry.entries[key].descriptor);
            all.filter(|of| of.is_link()).for_each(|of| _ = world.stores.register(of));
        }
        let parsed = read_into(world, &mut snapshot, Contents::Snapshot, registry)?;
        let mut world = parsed.whole().map_err(|_| MISFIT)?;
        let mut is_sound =
            snapshot.is_empty() && world.entities.chunk_index().is_sound(world.column().next());
        for taken in [world.space().live(), world.space().reserved()] {
            let eids = EidRuns::at(taken, world.column());
            world.entities.chunk_index().for_each_in(eids.runs(), |_, _| is_sound = false);
        }
        is_sound.then_some(()).ok_or(MISFIT)?;
        world.open_indexes(&ChunkPart::unite(&with_indexes))?;
        Ok(world)
    }
}
