//! Save slots: a snapshot of what is loaded, and the sheets of the ledger.

use std::time::SystemTime;

use ecs_core::raw::Panics;

use super::thread::Backlog;
use super::{Archive, ArchiveError};
use crate::eid_runs::EidRuns;
use crate::ledger::{Cells, Portion};
use crate::save::frame::Contents;
use crate::save::read::read_into;
use crate::save::write::{Saver, check_resources};
use crate::{Registry, SaveError, World};

/// Saves that may be under way at once, each with a clone of what is loaded.
const MOST_WAITING: usize = 2;

/// A saved game in an [`Archive`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// The text that it was saved under.
    pub name: String,
    /// When [`Archive::save`] was called, by the system's clock.
    pub saved_at: SystemTime,
}

fn encode(
    world: &World,
    registry: &Registry,
    panics: &mut Panics,
) -> Result<Vec<u8>, ArchiveError> {
    let mut bytes = Vec::new();
    world.write_loaded(&mut bytes, registry, panics)?;
    Ok(bytes)
}

/// # Slots
///
/// A slot's name is any text, and is compared byte for byte. It is never a path or part of a query.
/// Each call sees the saves that were begun before it.
impl Archive {
    /// Begins to save the world as it is now, in place of any slot of that name. The slot has what
    /// [`World::save`] would write, and shares the world's entities in the archive.
    ///
    /// It costs a clone of what is loaded, and the archive's thread does the rest. **If a saved type
    /// is not also [`cloned`](Registry::cloned), this call does the encoding.** Of the unloaded, it
    /// takes a step for each 64 groups, and copies the places of those that are not evicted.
    ///
    /// What a clone shares with its original, as through an `Arc<Mutex<_>>`, is read later. Leave
    /// that alone while the archive [`is_busy`](Self::is_busy), or leave the type out of `cloned`.
    ///
    /// # Errors
    /// As for [`World::save`], [`ArchiveError::InFiles`] or [`ArchiveError::OtherArchive`]. A later
    /// failure comes from [`poll`](Self::poll) or [`flush`](Self::flush).
    pub fn save(&mut self, world: &World, name: &str) -> Result<(), ArchiveError> {
        self.check_owner(world)?;
        if world.entities.filed().next().is_some() {
            return Err(ArchiveError::InFiles);
        }
        Saver::new(world, world.space().live(), &self.registry)?;
        check_resources(world, &self.registry)?;
        self.thread.wait_until(|backlog| backlog.saves < MOST_WAITING);
        let slot = Slot { name: name.to_owned(), saved_at: SystemTime::now() };
        let sheets: Vec<_> =
            world.groups.cells().into_iter().flat_map(Cells::sheets).cloned().collect();
        let mut panics = Panics::default();
        let copy = world.clone_saved(&self.registry, &mut panics);
        let snapshot = match panics.resume_or(copy)? {
            Some(copy) => Ok(copy),
            None => {
                let mut panics = Panics::default();
                let bytes = encode(world, &self.registry, &mut panics);
                Err(panics.resume_or(bytes)?)
            }
        };
        let types: Vec<_> = world.types_held().collect();
        self.thread.submit(Backlog { saves: 1, entities: 0 }, move |worker| {
            worker.meet(types);
            worker.save(slot, &sheets, |registry, panics| match snapshot {
                Ok(copy) => encode(&copy, registry, panics),
                Err(bytes) => Ok(bytes),
            });
        });
        Ok(())
    }

    /// The slots, by the bytes of their names. It waits for the archive's thread.
    ///
    /// # Errors
    /// [`ArchiveError::Io`] or [`ArchiveError::Damaged`].
    pub fn slots(&mut self) -> Result<Vec<Slot>, ArchiveError> {
        self.thread.ask(|worker| worker.slots())
    }

    /// The world of a slot, in which the same entities are loaded, unloaded and evicted as when it
    /// was saved. Several worlds can use one archive. It waits for the archive's thread, and costs in
    /// proportion to what is loaded and to the runs of unloaded eids.
    ///
    /// Hooks and the functions of [`group_by`](World::group_by) are not saved, so give them again.
    /// Until then, entities stay in the groups that they were saved in.
    ///
    /// Unloaded entities are decoded only when they are reloaded. If the registry cannot read one of
    /// their types, that is when it shows, and [`set_registry`](Self::set_registry) can mend it.
    ///
    /// # Errors
    /// [`ArchiveError::NoSlot`], [`ArchiveError::Io`], [`ArchiveError::Damaged`], or as for
    /// [`World::load`].
    pub fn load(&mut self, name: &str) -> Result<World, ArchiveError> {
        let name = name.to_owned();
        self.thread.ask(move |worker| worker.load(&name))
    }

    /// Deletes a slot, and what nothing else needs. A world that was loaded from it stays whole. It
    /// waits for the disk, and costs in proportion to what goes.
    ///
    /// # Errors
    /// [`ArchiveError::NoSlot`], [`ArchiveError::Io`] or [`ArchiveError::Damaged`].
    pub fn delete(&mut self, name: &str) -> Result<(), ArchiveError> {
        let name = name.to_owned();
        self.thread.ask(move |worker| worker.delete(&name))
    }
}

impl World {
    /// Reads a slot's snapshot, whose groups and links may name the entities of `cells`.
    pub(super) fn load_slot(
        mut snapshot: &[u8],
        cells: Cells,
        registry: &Registry,
    ) -> Result<World, SaveError> {
        const MISFIT: SaveError = SaveError::Damaged("a slot's snapshot and sheets do not fit");
        let (all, near) = (cells.portions(|_| u64::MAX), cells.portions(|sheet| sheet.near()));
        let count: u128 = all.iter().map(|portion| u128::from(portion.eids.len())).sum();
        if count != Portion::unite(&all).len().into() {
            return Err(MISFIT);
        }
        let mut world = World::new();
        if !cells.is_empty() {
            world.entities.load_homes(&all);
            world.groups.set_cells(cells);
        }
        let mut world = read_into(world, &mut snapshot, Contents::Snapshot, registry)?.0;
        let mut is_sound =
            snapshot.is_empty() && world.entities.homes().is_sound(world.column().next());
        for taken in [world.space().live(), world.space().reserved()] {
            let eids = EidRuns::at(taken, world.column());
            world.entities.homes().for_each_in(eids.runs(), |_, _| is_sound = false);
        }
        is_sound &= world.space().unloaded().is_empty();
        is_sound.then_some(()).ok_or(MISFIT)?;
        world.make_places(&Portion::unite(&near))?;
        Ok(world)
    }
}
