//! Opening a snapshot together with the cell files that earlier releases wrote beside it.

use std::collections::BTreeMap;
use std::io::Read;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::frame::Contents;
use super::read::{Parsed, read};
use crate::error::SaveError;
use crate::registry::Registry;
use crate::sets::{EidRuns, cold_sort};
use crate::store::Indexes;
use crate::types::Origin;
use crate::world::World;

/// What [`World::salvage_with_cells`] could not bring back as it was saved. Each list ascends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Salvage {
    /// The entities whose values come from a file that was written at another time.
    pub outdated: Vec<Eid>,
    /// The entities that no file has. They are despawned.
    pub lost: Vec<Eid>,
    /// The positions of the files that were ignored, because they are damaged or are no cell files.
    pub damaged: Vec<usize>,
}

/// # Cell files
///
/// Release 0.1 could unload groups to files of their own, and its snapshots refer to those. These
/// calls open such a game. They need the `serde` feature.
impl World {
    /// Reads a snapshot and its cell files, and gives a world in which every entity is loaded.
    ///
    /// The files may come in any order, and those that the snapshot does not need are ignored. An
    /// entity that dies with a target which had died while it was unloaded is despawned. Costs in
    /// proportion to the bytes.
    ///
    /// ```no_run
    /// # use std::{fs::File, io::BufReader};
    /// # let registry = ecs_query::Registry::new();
    /// let cells = [File::open("cell-7")?, File::open("cell-8")?].map(BufReader::new);
    /// let snapshot = BufReader::new(File::open("game.save")?);
    /// let world = ecs_query::World::load_with_cells(snapshot, cells, &registry)?;
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`load`](Self::load), which for a cell file comes within [`SaveError::Cell`].
    /// [`SaveError::MissingCells`] if a file is missing or was written over.
    pub fn load_with_cells(
        mut snapshot: impl Read,
        cells: impl IntoIterator<Item: Read>,
        registry: &Registry,
    ) -> Result<World, SaveError> {
        let mut game = PartialLoad::read(&mut snapshot, registry)?;
        for (position, mut cell) in cells.into_iter().enumerate() {
            let cell = read(&mut cell, Contents::Unloaded, registry);
            game.take_awaited(&mut cell.map_err(|why| in_cell(position, why))?);
        }
        match game.awaited.first_key_value() {
            Some((&first, _)) => Err(SaveError::MissingCells { first, count: game.awaited.len() }),
            None => Ok(game.finish(registry)),
        }
    }

    /// As [`load_with_cells`](Self::load_with_cells), for a game whose cell files were written
    /// over, damaged or lost after the snapshot was saved. It takes what is left, and says what
    /// that was.
    ///
    /// An entity whose own file is missing gets its values from the first other file that has it.
    /// If those put it in another [followed group](Self::group_by), it is in that group alone. No
    /// entity is added that the snapshot lacks. The values are of another time than the rest of the
    /// world, so gold that was moved in between is in both places or in neither. A file of another
    /// game cannot be detected, although its entities are unrelated.
    ///
    /// # Errors
    /// As for [`load`](Self::load), and [`SaveError::Cell`] if a reader fails, or if the registry
    /// cannot read a file that is whole.
    pub fn salvage_with_cells(
        mut snapshot: impl Read,
        cells: impl IntoIterator<Item: Read>,
        registry: &Registry,
    ) -> Result<(World, Salvage), SaveError> {
        let mut game = PartialLoad::read(&mut snapshot, registry)?;
        let (mut salvage, mut others) = (Salvage::default(), Vec::new());
        for (position, mut cell) in cells.into_iter().enumerate() {
            match read(&mut cell, Contents::Unloaded, registry) {
                Ok(mut cell) => {
                    game.take_awaited(&mut cell);
                    others.extend((!cell.world.is_empty()).then_some(cell));
                }
                Err(why) if why.is_malformed() => salvage.damaged.push(position),
                Err(why) => return Err(in_cell(position, why)),
            }
        }
        for mut cell in others {
            salvage.outdated.extend(game.take(&mut cell, |_| true).iter());
        }
        cold_sort(&mut salvage.outdated);
        salvage.lost.extend(game.awaited.keys());
        game.world.follow_assigned_groups(&salvage.outdated.iter().copied().collect());
        Ok((game.finish(registry), salvage))
    }

    /// Moves each of `eids` that is not in its assigned groups into those, and out of all others.
    fn follow_assigned_groups(&mut self, eids: &EidRuns) {
        let mut indexes = self.scratch_sets.take();
        eids.select_live(self.column(), &mut indexes);
        let placed = self.assigned_memberships(Indexes::Some(&indexes), |_| true);
        self.scratch_sets.put_back(indexes);
        let moved = placed.iter().filter(|&&(group, eid)| !self.is_in_group(eid, group));
        self.groups.purge(&moved.map(|member| member.1).collect());
        placed.into_iter().for_each(|(id, eid)| _ = self.groups.insert(id, eid, &self.entities));
    }
}

fn in_cell(position: usize, source: SaveError) -> SaveError {
    SaveError::Cell { position, source: Box::new(source) }
}

/// A world whose cell files are being read.
struct PartialLoad {
    world: World,
    /// The entities that have no values yet, each with the checksum of its file.
    awaited: BTreeMap<Eid, u32>,
}

impl PartialLoad {
    fn read(snapshot: &mut dyn Read, registry: &Registry) -> Result<PartialLoad, SaveError> {
        let Parsed { world, awaited, .. } = read(snapshot, Contents::Snapshot, registry)?;
        let each = awaited.into_iter().flat_map(|(run, file)| run.map(move |index| (index, file)));
        let awaited = each.map(|(index, file)| (world.column().eid_at(index), file)).collect();
        Ok(PartialLoad { world, awaited })
    }

    fn take_awaited(&mut self, cell: &mut Parsed) {
        let checksum = cell.checksum;
        self.take(cell, |file| file == checksum);
    }

    /// Moves in the cell's entities that wait for a file which `fits`, and returns them.
    fn take(&mut self, cell: &mut Parsed, fits: impl Fn(u32) -> bool) -> EidRuns {
        let all = EidRuns::at(cell.world.space().live(), cell.world.column());
        let is_wanted = |eid: &Eid| self.awaited.get(eid).is_some_and(|&file| fits(file));
        let eids: EidRuns = all.iter().filter(is_wanted).collect();
        eids.iter().for_each(|eid| _ = self.awaited.remove(&eid));

        self.world.take_values(&mut cell.world, &eids);
        self.world
            .leave_groups(cell.dropped.iter().copied().filter(|member| eids.contains(member.1)));
        eids
    }

    /// Indexes the links, and despawns the entities that still have no values.
    fn finish(self, registry: &Registry) -> World {
        let (PartialLoad { mut world, awaited }, mut panics) = (self, Panics::default());
        world.cut_loops();
        world.announce(Origin::Reloaded, &mut panics);
        let mut lost = world.scratch_sets.take();
        awaited.into_keys().collect::<EidRuns>().select_live(world.column(), &mut lost);
        world.despawn_followed(lost, &mut panics);
        world.await_functions(registry.descriptors(), &[]);
        panics.resume_or(world)
    }
}
