//! Keeping the values that rollbacks leave alone, for entities that a rollback moves to or from an archive.
//!
//! No checkpoint has those values. An entity that becomes live gets them from its cell. One that goes back
//! to an older cell would get older ones, so that cell is written anew with them.

use std::sync::Arc;

use ecs_core::raw::{Panics, Ranks};
use ecs_eid::raw::Column;

use super::is_left_alone;
use crate::component::Descriptor;
use crate::eid_runs::EidRuns;
use crate::groups::{Absent, ArchiveHandle, PlacedBy};
use crate::ledger::Portion;
use crate::store::{Indexes, Stores};
use crate::world::Moves;
use crate::{Error, Registry, Status, World};

/// What a rollback has read from an archive before it changes anything.
pub(super) struct Recalled<'a> {
    registry: &'a Registry,
    /// The unloaded entities that become live.
    woken: Option<World>,
    amended: Option<Amended>,
}

/// The cells of the checkpoint that have an entity which has been reloaded since.
struct Amended {
    archive: Arc<dyn ArchiveHandle>,
    cells: Vec<Portion>,
    /// All entities of those.
    part: World,
    /// The ones that were reloaded since, and have not died.
    returned: EidRuns,
    /// Those of them that have left again, as they were then.
    left_again: Option<World>,
}

/// Whether an archive may have values that are left alone.
fn saves_any_left_alone(archive: &dyn ArchiveHandle, registry: &Registry) -> bool {
    let mut types = registry.entries.values().map(|entry| &entry.descriptor);
    types.any(|of| is_left_alone(of, registry) && archive.saves(of.key()))
}

impl World {
    /// Reads what a rollback along `moves` needs, to a checkpoint that has the unloaded of `then`.
    pub(super) fn recall<'a>(
        &self,
        moves: &Moves,
        then: &Absent,
        registry: &'a Registry,
    ) -> Result<Recalled<'a>, Error> {
        let woken = self.read_unloaded(|| moves.woken(), registry)?;
        Ok(Recalled { registry, woken, amended: self.plan_amending(moves, then, registry)? })
    }

    /// Reads those of some entities that are unloaded, if they may have values that are left alone.
    fn read_unloaded(
        &self,
        eids: impl FnOnce() -> EidRuns,
        registry: &Registry,
    ) -> Result<Option<World>, Error> {
        let archive = self.groups.archive().filter(|&own| saves_any_left_alone(own, registry));
        let Some(archive) = archive else { return Ok(None) };
        let wanted = self.entities.homes().portions_in(&eids());
        if wanted.is_empty() { Ok(None) } else { archive.read(wanted) }
    }

    fn plan_amending(
        &self,
        moves: &Moves,
        then: &Absent,
        registry: &Registry,
    ) -> Result<Option<Amended>, Error> {
        let archive = then.archive().filter(|&own| saves_any_left_alone(&**own, registry));
        let Some((archive, theirs)) = archive.cloned().zip(then.cells()) else { return Ok(None) };
        let ours = self.groups.cells().filter(|own| own.shares_archive(theirs));
        let (mut cells, mut returned) = (theirs.portions_apart_from(ours), Vec::new());
        cells.retain(|Portion { cell, eids }| {
            let stayed = ours.and_then(|own| own.portion(*cell)).map(|own| own.eids);
            let others = eids.without(&stayed.unwrap_or_default()).without(moves.born());
            let before = returned.len();
            returned.extend(others.iter().filter(|&eid| self.status(eid) != Status::Gone));
            returned.len() > before
        });
        if cells.is_empty() {
            return Ok(None);
        }
        let Some(part) = archive.read(cells.clone())? else { return Ok(None) };
        let returned = EidRuns::from_iter(returned);
        let left_again = self.read_unloaded(|| returned.clone(), registry)?;
        Ok(Some(Amended { archive, cells, part, returned, left_again }))
    }

    /// Moves the chosen types of the live among `eids` to `stores`, in which `column` gives their indexes.
    fn move_values(
        &mut self,
        eids: &EidRuns,
        (stores, column): (&mut Stores, &Column),
        is_chosen: impl Fn(&Descriptor) -> bool,
    ) {
        let mut chosen = self.spares.lend();
        eids.select_live(self.entities.column(), &mut chosen);
        let target = |index| column.place_or_none(self.entities.column().eid_at(index).get());
        let targets: Vec<_> = chosen.iter().map(target).collect();
        let places = (self.entities.space(), &*chosen, &Ranks::new(&chosen));
        stores.insert_taken(&mut self.stores, places, &targets, is_chosen);
    }

    /// Takes from the `sources` in `part` the links that are left alone and whose targets a rollback has
    /// ended. Such a source never dies of that.
    fn unlink_lost(
        &self,
        (part, sources): (&mut World, &EidRuns),
        (moves, registry): (&Moves, &Registry),
        panics: &mut Panics,
    ) {
        let has_ended = |to| self.status(to) == Status::Gone || moves.born().contains(to);
        for id in part.stores.relations().to_vec() {
            let (store, mut lost) = (part.stores.at(id), self.spares.lend());
            if is_left_alone(store.descriptor(), registry) {
                let target = |index| store.links().and_then(|links| links.0.get(index));
                let all = sources.iter().filter_map(|eid| part.column().index_of(eid));
                all.filter(|&own| target(own).is_some_and(has_ended))
                    .for_each(|own| _ = lost.insert(own));
                part.stores.erase_type(id, Indexes::Some(&lost), panics);
            }
        }
    }
}

impl Recalled<'_> {
    /// Puts the newest values into the cells that are written anew. Those of `world` have been seen by its
    /// hooks, and are about to be erased.
    pub(super) fn collect(&mut self, world: &mut World, panics: &mut Panics) {
        let Some(Amended { archive, part, returned, left_again, .. }) = &mut self.amended else {
            return;
        };
        let is_kept = |of: &Descriptor| is_left_alone(of, self.registry) && archive.saves(of.key());
        let mut indexes = world.spares.take();
        returned.select_live(part.column(), &mut indexes);
        for id in part.stores.settled_ids() {
            if is_kept(part.stores.at(id).descriptor()) {
                part.stores.erase_type(id, Indexes::Some(&indexes), panics);
            }
        }
        world.spares.put_back(indexes);
        for source in left_again.iter_mut().chain([world]) {
            source.move_values(returned, (&mut part.stores, part.entities.column()), is_kept);
        }
    }

    /// Gives the values to the entities, now that the rollback along `moves` has put each in its place.
    pub(super) fn finish(self, world: &mut World, moves: &Moves, panics: &mut Panics) {
        let Recalled { registry, woken, amended } = self;
        if let Some(mut woken) = woken {
            let all = EidRuns::at(woken.space().live(), woken.column());
            world.unlink_lost((&mut woken, &all), (moves, registry), panics);
            let to = (&mut world.stores, world.entities.column());
            woken.move_values(&all, to, |of| is_left_alone(of, registry));
            world.cut_loops();
            panics.run(|| drop(woken));
        }
        if let Some(Amended { archive, cells, mut part, returned, left_again }) = amended {
            world.unlink_lost((&mut part, &returned), (moves, registry), panics);
            let ledger = world.groups.cells_mut().expect("it is the checkpoint's");
            let (cells, groups) = ledger.renumber(&cells);
            world.entities.forget_homes(&Portion::unite(&cells));
            world.entities.add_homes(&cells);
            // Groups may follow a type that is left alone.
            if world.would_move_any(&mut part, panics) {
                world.set_placed_by(PlacedBy::Others);
            }
            archive.store(std::mem::replace(&mut part.stores, Stores::new()), cells, groups);
            panics.run(|| drop(left_again));
        }
    }
}
