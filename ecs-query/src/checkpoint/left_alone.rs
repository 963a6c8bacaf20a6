//! Keeping left-alone values when a rollback undoes an unload.
//!
//! No checkpoint has those values, so the rollback reads them from the entities' chunks into a
//! carrier world, and moves them over once the entities are live. `rewrite.rs` has the other
//! direction, in which a rollback undoes a reload.

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::rewrite::ChunkRewrite;
use super::treatment::is_left_alone;
use crate::entities::EntityDelta;
use crate::error::Error;
use crate::groups::{ArchiveHandle, UnloadedGroups};
use crate::registry::Registry;
use crate::sets::{EidRuns, cold_sort};
use crate::store::Indexes;
use crate::types::ComponentId;
use crate::world::{Status, World};

/// A link in a carrier world: its relation, the index of its source, and its target.
pub(super) type CarriedLink = (ComponentId, u32, Eid);

/// What a rollback reads from archives before it changes anything.
#[derive(Default)]
pub(super) struct ArchivedValues<'a> {
    /// A carrier world with the entities that the rollback takes out of the archive.
    pub(super) reloaded: Option<World>,
    /// For the entities that it puts back into older chunks.
    pub(super) rewrite: Option<ChunkRewrite<'a>>,
}

/// Whether an archive may have values that are left alone.
fn saves_any_left_alone(archive: &dyn ArchiveHandle, registry: &Registry) -> bool {
    let mut types = registry.entries.values().map(|entry| &entry.descriptor);
    types.any(|of| is_left_alone(of, registry) && archive.saves(of.key()))
}

impl World {
    /// Reads what a rollback needs to keep left-alone values. `delta` leads from the present to the
    /// checkpoint, whose ledger is `target`.
    pub(super) fn read_archived_values<'a>(
        &self,
        delta: &EntityDelta,
        target: &UnloadedGroups,
        registry: &'a Registry,
    ) -> Result<ArchivedValues<'a>, Error> {
        // Every unload and reload changes the ledger.
        if self.groups.shares_ledger_with(target) {
            return Ok(ArchivedValues::default());
        }
        let current = self.groups.archive().filter(|&ours| saves_any_left_alone(ours, registry));
        // The checkpoint has another archive only if the world has changed archives since.
        let past = target.archive().filter(|&theirs| match self.groups.archive() {
            Some(ours) if std::ptr::addr_eq(ours, &**theirs) => current.is_some(),
            _ => saves_any_left_alone(&**theirs, registry),
        });

        let mut values = ArchivedValues::default();
        if let Some(archive) = current {
            values.reloaded = self.read_unloaded(archive, &delta.reloaded())?;
        }
        if let Some(past) = past {
            values.rewrite = self.plan_rewrite(delta, target, past, current, registry)?;
        }
        Ok(values)
    }

    /// A carrier world with those of `eids` that are unloaded, if there are any.
    pub(super) fn read_unloaded(
        &self,
        archive: &dyn ArchiveHandle,
        eids: &EidRuns,
    ) -> Result<Option<World>, Error> {
        let wanted = self.entities.chunk_index().chunk_parts_in(eids);
        if wanted.is_empty() { Ok(None) } else { World::read_from(archive, wanted) }
    }

    /// Moves the left-alone values of `carrier` to the entities that the rollback has made live.
    pub(super) fn take_left_alone_values(
        &mut self,
        mut carrier: World,
        delta: &EntityDelta,
        registry: &Registry,
        panics: &mut Panics,
    ) {
        let links = carrier.links_left_alone(registry);
        self.unlink_despawned_targets(&mut carrier, links, delta, panics);
        let all = EidRuns::at(carrier.space().live(), carrier.column());
        self.take_some_values(&mut carrier, &all, |of| is_left_alone(of, registry));
        self.cut_loops();
        panics.run(|| drop(carrier));
    }

    /// The left-alone links of a carrier world, ascending.
    pub(super) fn links_left_alone(&self, registry: &Registry) -> Vec<CarriedLink> {
        let mut all = Vec::new();
        for &id in self.stores.relations() {
            let store = self.stores.at(id);
            if let Some(links) =
                store.links().filter(|_| is_left_alone(store.descriptor(), registry))
            {
                all.extend((0..self.top()).filter_map(|at| Some((id, at, links.0.get(at)?))));
            }
        }
        cold_sort(&mut all);
        all
    }

    /// Removes from `carrier` those of `links` whose targets the rollback along `delta` has
    /// despawned. The sources live on, even if their relation dies with its target.
    pub(super) fn unlink_despawned_targets(
        &self,
        carrier: &mut World,
        links: Vec<CarriedLink>,
        delta: &EntityDelta,
        panics: &mut Panics,
    ) {
        for (id, index, target) in links {
            if self.status(target) == Status::Gone || delta.born().contains(target) {
                carrier.stores.erase_type(id, Indexes::One(index), panics);
            }
        }
    }
}
