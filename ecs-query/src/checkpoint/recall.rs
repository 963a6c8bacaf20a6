//! Keeping the values that rollbacks leave alone, for entities that a rollback takes out of an archive.
//!
//! No checkpoint has those values, so they are read from the entities' cells.

use ecs_core::raw::{Panics, Ranks};

use crate::component::Descriptor;
use crate::eid_runs::EidRuns;
use crate::ledger::Portion;
use crate::store::Indexes;
use crate::world::Moves;
use crate::{Error, Registry, Status, World};

impl World {
    /// Reads the unloaded entities that are live after `moves`, if they may have values that are left alone.
    pub(super) fn recall(
        &self,
        moves: &Moves,
        registry: &Registry,
    ) -> Result<Option<World>, Error> {
        let (Some(archive), mut runs) = (self.groups.reader(), Vec::new()) else { return Ok(None) };
        self.entities.homes().for_each_in(moves.woken().runs(), |cell, run| runs.push((cell, run)));
        let mut types = registry.entries.values().map(|entry| &entry.descriptor);
        let is_needed = |of| super::is_left_alone(of, registry) && archive.may_have(of.key());
        if runs.is_empty() || !types.any(is_needed) {
            return Ok(None);
        }
        archive.read(Portion::list(runs))
    }

    /// Gives entities that a rollback has made live those of their `recalled` values that it leaves alone.
    pub(super) fn give_back(
        &mut self,
        mut recalled: World,
        registry: &Registry,
        panics: &mut Panics,
    ) {
        // A source whose target the rollback has ended is unlinked, and never dies of it.
        for id in recalled.stores.relations().to_vec() {
            let store = recalled.stores.at(id);
            let target = |index| store.links().and_then(|links| links.0.get(index));
            let is_lost =
                |&index: &u32| target(index).is_some_and(|to| self.status(to) == Status::Gone);
            let mut lost = self.spares.lend();
            (0..recalled.top()).filter(is_lost).for_each(|index| _ = lost.insert(index));
            recalled.stores.erase_type(id, Indexes::Some(&lost), panics);
        }
        let (space, column) = (recalled.entities.space(), recalled.entities.column());
        let eids = EidRuns::at(space.live(), column);
        let targets: Vec<_> = eids.iter().filter_map(|eid| self.column().index_of(eid)).collect();
        let is_left = |of: &Descriptor| super::is_left_alone(of, registry);
        let places = (space, space.live(), &Ranks::new(space.live()));
        self.stores.insert_taken(&mut recalled.stores, places, &targets, is_left);
        self.cut_loops();
        panics.run(|| drop(recalled));
    }
}
