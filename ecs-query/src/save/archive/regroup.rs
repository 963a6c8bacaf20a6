//! Moving the entities in an archive to the groups that new functions give them.
//!
//! A cell holds each entity's placement and never changes, so they come back and leave again.

use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Panics};
use ecs_eid::Eid;

use super::runner::Backlog;
use super::stream::Leaving;
use super::{Archive, ArchiveError};
use crate::World;
use crate::eid_runs::EidRuns;
use crate::ledger::{Cells, Portion};
use crate::save::write::Saver;
use crate::store::Indexes;

/// Entities that are decoded together. More would take more memory, and move the loaded less often.
const BATCH: u64 = 1 << 16;
/// The most cells, and about the most entities, on which a reload tries a function that is new to it.
const TRIED: (usize, u64) = (1024, BATCH);

/// Takes portions from the front, up to about so many entities.
fn take_some<'a>(rest: &mut &'a [Portion], most: u64) -> &'a [Portion] {
    let mut count = 0;
    let fits = |own: &&Portion| {
        let has_room = count < most;
        count += own.eids.len();
        has_room
    };
    let taken = rest.iter().take_while(fits).count();
    rest.split_off(..taken).unwrap_or_default()
}

/// # Groups that follow a component
impl Archive {
    /// Moves the world's entities in the archive to the groups that its [`group_by`](World::group_by)
    /// functions give now. Call it when a function has changed, in play or since the slot was saved.
    /// [`reload`](Self::reload) does so by itself if the cells that it tries show a change.
    ///
    /// It decodes every cell of the world, 65,536 entities at a time. If any of those must move, they are
    /// reloaded and unloaded again, which hooks and watchers see. One that is left in no group stays
    /// loaded. Slots keep the groups that they were saved with.
    ///
    /// ```
    /// use ecs_query::{Archive, Registry, World};
    ///
    /// let (mut world, mut registry) = (World::new(), Registry::new());
    /// registry.saved::<u32>("position", 1);
    /// let mut archive = Archive::in_memory(registry)?;
    /// world.group_by(|x: &u32| x / 10);
    /// world.spawn((75u32,));
    /// archive.evict(&mut world, [7])?;
    ///
    /// world.group_by(|x: &u32| x / 25);
    /// archive.regroup(&mut world)?;
    /// assert!(world.unloaded_groups().eq([3]));
    /// # Ok::<(), ecs_query::ArchiveError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reload`](Self::reload) and [`unload`](Self::unload). Those that were moved by then stay
    /// so, and another call goes on with the rest.
    pub fn regroup(&mut self, world: &mut World) -> Result<(), ArchiveError> {
        self.check_owner(world)?;
        world.check_functions()?;
        let Some(cells) = world.groups.cells() else { return Ok(()) };
        let (near, far) = (cells.portions(|own| own.near()), cells.portions(|own| !own.near()));
        for (all, evicts) in [(near, false), (far, true)] {
            let mut rest = &all[..];
            while let batch @ [_, ..] = take_some(&mut rest, BATCH) {
                // Hooks may have released some meanwhile.
                let left = |own: &Portion| world.groups.cells()?.portion(own.cell);
                let batch: Vec<_> = batch.iter().filter_map(left).collect();
                if self.would_move_any(world, &batch, true)? {
                    self.bring_back(world, &batch, &[])?;
                    self.send_back(world, &Portion::unite(&batch), evicts)?;
                }
            }
        }
        world.groups.trust(world.functions_serial());
        Ok(())
    }

    /// Tries functions that are new to the ledger on some cells from all over it.
    pub(super) fn regroup_if_changed(&mut self, world: &mut World) -> Result<(), ArchiveError> {
        let functions = world.functions_serial();
        let cells = world.groups.cells().filter(|_| world.groups.doubts(functions));
        let Some(cells) = cells.filter(|_| world.check_functions().is_ok()) else { return Ok(()) };
        if self.would_move_any(world, take_some(&mut &sample(cells)[..], TRIED.1), false)? {
            return self.regroup(world);
        }
        world.groups.trust(functions);
        Ok(())
    }

    /// A cell that cannot be read counts as one that would move if `is_thorough`, so that its reload
    /// reports that. So does one with memberships that follow a skipped type.
    fn would_move_any(
        &self,
        world: &World,
        portions: &[Portion],
        is_thorough: bool,
    ) -> Result<bool, ArchiveError> {
        let (asked, mut panics) = (portions.to_vec(), Panics::default());
        let fetched = self.runner.ask(move |worker| Ok(worker.fetch(&asked)))?;
        let moves = world.would_move_any(&mut fetched.part.lock(), &mut panics);
        let has_more = !fetched.apart.is_empty() || !fetched.dropped.is_empty();
        self.runner.submit(Backlog::default(), move |_| drop(fetched));
        Ok(panics.resume_or(moves || is_thorough && has_more))
    }

    /// Unloads those of `eids` that are live and in a group, each with its lowest.
    fn send_back(
        &self,
        world: &mut World,
        eids: &EidRuns,
        evicts: bool,
    ) -> Result<(), ArchiveError> {
        world.regroup_now();
        let (mut members, mut shares) = (Bits::new(), BTreeMap::<u32, EidRuns>::new());
        eids.select_live(world.column(), &mut members);
        Saver::new(world, &members, &self.registry)?;
        let mut unsaved = world.placed(Indexes::Some(&members), |of| self.registry.lacks_name(of));
        unsaved.sort_unstable();
        members.clear();
        world.groups.for_each_listed(eids, |group, eid| {
            let eid = Eid::new(eid).filter(|&eid| unsaved.binary_search(&(group, eid)).is_err());
            let is_new = |eid: &Eid| world.index_of(*eid).is_ok_and(|index| members.insert(index));
            if let Some(eid) = eid.filter(is_new).map(Eid::get) {
                shares.entry(group).or_default().push(eid..eid + 1);
            }
        });
        let groups = shares.keys().map(|&group| (group, true)).collect();
        let (leaving, mut panics) =
            (Leaving { shares: Vec::from_iter(shares), groups }, Panics::default());
        self.take_out(world, &members, leaving, &mut panics);
        if evicts {
            let mut cells = Vec::new();
            world.entities.homes().for_each_in(eids.runs(), |cell, run| cells.push((cell, run)));
            let near = world.groups.make_far(&Portion::list(cells));
            world.give_up_places(&near);
        }
        world.finish(panics);
        Ok(())
    }
}

/// Some cells from all over the ledger.
fn sample(cells: &Cells) -> Vec<Portion> {
    let ids = || cells.sheets().flat_map(|sheet| sheet.cell_ids());
    let step = ids().count().div_ceil(TRIED.0);
    ids().step_by(step).filter_map(|cell| cells.portion(cell)).collect()
}
