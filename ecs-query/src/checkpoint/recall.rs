//! Keeping the values that rollbacks leave alone, for entities that a rollback takes out of an archive.
//!
//! No checkpoint has those values, so they are read from the entities' cells.

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::is_left_alone;
use crate::entities::EntityDelta;
use crate::error::Error;
use crate::groups::ArchiveHandle;
use crate::registry::Registry;
use crate::sets::EidRuns;
use crate::store::Indexes;
use crate::types::ComponentId;
use crate::world::{Status, World};

/// A link in a world that was read from cells: its relation, the index of its source, and its target.
pub(super) type PartLink = (ComponentId, u32, Eid);

/// Whether an archive may have values that are left alone.
pub(super) fn saves_any_left_alone(archive: &dyn ArchiveHandle, registry: &Registry) -> bool {
    let mut types = registry.entries.values().map(|entry| &entry.descriptor);
    types.any(|of| is_left_alone(of, registry) && archive.saves(of.key()))
}

impl World {
    /// Reads those of some entities that are unloaded, if they may have values that are left alone.
    pub(super) fn recall(
        &self,
        eids: impl FnOnce() -> EidRuns,
        registry: &Registry,
    ) -> Result<Option<World>, Error> {
        let archive = self.groups.archive().filter(|&own| saves_any_left_alone(own, registry));
        let Some(archive) = archive else { return Ok(None) };
        let wanted = self.entities.chunk_index().chunk_parts_in(&eids());
        if wanted.is_empty() { Ok(None) } else { World::read_from(archive, wanted) }
    }

    /// Gives entities that a rollback has made live those of their `recalled` values that it leaves alone.
    pub(super) fn give_back(
        &mut self,
        mut recalled: World,
        (moves, registry): (&EntityDelta, &Registry),
        panics: &mut Panics,
    ) {
        let links = recalled.links_left_alone(registry);
        self.unlink_lost(&mut recalled, links, moves, panics);
        let all = EidRuns::at(recalled.space().live(), recalled.column());
        self.take_some_values(&mut recalled, &all, |of| is_left_alone(of, registry));
        self.cut_loops();
        panics.run(|| drop(recalled));
    }

    /// Those of a world that was read from cells, ascending.
    pub(super) fn links_left_alone(&self, registry: &Registry) -> Vec<PartLink> {
        let mut all = Vec::new();
        for &id in self.stores.relations() {
            let store = self.stores.at(id);
            if let Some(links) =
                store.links().filter(|_| is_left_alone(store.descriptor(), registry))
            {
                all.extend((0..self.top()).filter_map(|at| Some((id, at, links.0.get(at)?))));
            }
        }
        all.sort_unstable();
        all
    }

    /// Takes out of `part` those of its `links` whose targets a rollback along `moves` has ended. Such a
    /// source never dies of that.
    pub(super) fn unlink_lost(
        &self,
        part: &mut World,
        links: Vec<PartLink>,
        moves: &EntityDelta,
        panics: &mut Panics,
    ) {
        for (id, index, target) in links {
            if self.status(target) == Status::Gone || moves.born().contains(target) {
                part.stores.erase_type(id, Indexes::One(index), panics);
            }
        }
    }
}
