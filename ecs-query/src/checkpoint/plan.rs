//! The first step of a rollback: working out what differs, and cloning the values that come back.
//!
//! All that can fail happens here: the user's `clone`, and reading from an archive.

use ecs_core::raw::Panics;
use ecs_eid::Eid;
use ecs_group::GroupDelta;

use super::Checkpoint;
use super::left_alone::ArchivedValues;
use super::treatment::Treatment;
use crate::entities::EntityDelta;
use crate::error::Error;
use crate::registry::Registry;
use crate::sets::{EidWords, Pages};
use crate::store::TypeRollback;
use crate::types::{ComponentId, Key, Role};
use crate::world::{CheckpointState, Delta, ResourceClone, World};

/// All that the later steps of a rollback need. Each step takes out the values that it uses.
pub(super) struct RollbackPlan<'a> {
    pub(super) registry: &'a Registry,
    /// The treatment of each store that existed when the plan was made, by ascending id.
    treatments: Vec<(ComponentId, Treatment)>,
    /// The state of the checkpoint to go to.
    pub(super) target: CheckpointState,
    /// From the present to the checkpoint.
    pub(super) entities: EntityDelta,
    /// From the base to the checkpoint.
    pub(super) groups: GroupDelta,
    /// The types that differ, by ascending id.
    pub(super) types: Vec<TypePlan>,
    /// Clones of the checkpoint's resources that differ from the world's.
    pub(super) resources: Vec<(Key, ResourceClone)>,
    /// For each store of assigned groups, the entities whose assigned group differs.
    pub(super) reassigned: Vec<(ComponentId, EidWords)>,
    pub(super) archived: ArchivedValues<'a>,
}

/// What a rollback does to one type.
pub(super) struct TypePlan {
    pub(super) id: ComponentId,
    /// The indexes that lose the type, besides those whose entities leave.
    pub(super) losing: Pages,
    /// The values to put back, if the type has a shadow.
    pub(super) undo: Option<TypeRollback>,
}

impl RollbackPlan<'_> {
    /// `false` for a store that a hook has created since the plan was made.
    pub(super) fn leaves_alone(&self, id: ComponentId) -> bool {
        matches!(self.treatments.get(id.position()), Some((_, Treatment::LeftAlone)))
    }
}

impl World {
    /// If this fails or panics, the world is as it was. Otherwise the rollback must go on, because
    /// a store whose followers do not need the replaced values may already have its old ones.
    pub(super) fn plan_rollback<'a>(
        &mut self,
        checkpoint: &Checkpoint,
        registry: &'a Registry,
    ) -> Result<RollbackPlan<'a>, Error> {
        let treatments = self.treatments(registry)?;
        let timeline = self.timeline.as_ref().ok_or(Error::OtherWorld)?;
        let (target, deltas) = timeline.tree.find(&checkpoint.0).ok_or(Error::OtherWorld)?;

        let resources =
            self.differing_resources(&target.resources, &timeline.resources, registry)?;
        let (target, mut from_base) = (target.clone(), Delta::joined(&deltas));
        let mut entities = std::mem::take(&mut from_base.entities);
        entities.prepend(&self.entities.delta_to_base());
        let archived = self.read_archived_values(&entities, &target.unloaded_groups, registry)?;
        let types = self.plan_types(&treatments, &mut from_base, &entities, &target);
        let reassigned = types.iter().filter_map(|plan| self.reassigned_by(plan)).collect();
        let groups = from_base.groups;
        Ok(RollbackPlan {
            registry,
            treatments,
            target,
            entities,
            groups,
            types,
            resources,
            reassigned,
            archived,
        })
    }

    /// Plans every type. If a clone panics, it restores the stores and passes the panic on.
    fn plan_types(
        &mut self,
        treatments: &[(ComponentId, Treatment)],
        from_base: &mut Delta,
        entities: &EntityDelta,
        target: &CheckpointState,
    ) -> Vec<TypePlan> {
        let (mut plans, mut panics) = (Vec::new(), Panics::default());
        let outcome = panics.run(|| {
            for &(id, treatment) in treatments {
                plans.extend(self.plan_type(id, treatment, from_base, entities, target));
            }
        });
        for TypePlan { id, undo, .. } in &mut plans {
            match (undo, outcome) {
                (Some(undo), Some(())) => self.stores.confirm_plan(*id, undo),
                (Some(undo), None) => self.stores.cancel_plan(*id, undo),
                (None, _) => {}
            }
        }
        panics.resume();
        plans
    }

    /// Plans one type, and takes its values out of `from_base`. `None` if nothing differs.
    fn plan_type(
        &mut self,
        id: ComponentId,
        treatment: Treatment,
        from_base: &mut Delta,
        entities: &EntityDelta,
        target: &CheckpointState,
    ) -> Option<TypePlan> {
        let column = self.entities.column();
        let (losing, undo) = match treatment {
            Treatment::Shadowed { is_always_copied } => {
                let delta = from_base.types.remove(&id);
                let undo = self.stores.plan(id, delta, is_always_copied, column)?;
                (undo.net.gained.pages(column), Some(undo))
            }
            Treatment::New => (self.stores.holders(id, column), None),
            Treatment::LeftAlone => {
                (self.sources_losing_targets(id, entities, target).pages(column), None)
            }
        };
        (undo.is_some() || !losing.is_empty()).then_some(TypePlan { id, losing, undo })
    }

    /// If the plan is for a store of assigned groups, that store and the entities that it changes.
    fn reassigned_by(
        &self,
        TypePlan { id, losing, undo }: &TypePlan,
    ) -> Option<(ComponentId, EidWords)> {
        let eids = || match undo {
            Some(undo) => undo.eids(),
            None => EidWords::at(losing, self.column()),
        };
        (self.stores.at(*id).descriptor().role() == Role::AssignedGroup).then(|| (*id, eids()))
    }

    /// For a relation that is left alone, the sources whose targets the rollback despawns.
    fn sources_losing_targets(
        &self,
        id: ComponentId,
        entities: &EntityDelta,
        target: &CheckpointState,
    ) -> EidWords {
        let Some(by_target) = self.stores.at(id).sources() else { return EidWords::default() };
        let mut changing = self.scratch_sets.lend();
        entities.select_changing(self.column(), &mut changing);
        let lists = changing.iter().filter_map(|index| by_target.get(index));
        let lists = lists.chain(by_target.evicted_lists());
        let ending = lists.filter(|list| entities.despawns(list.base(), &target.entities));
        let mut sources: Vec<u64> = ending.flat_map(|list| list.iter().map(Eid::get)).collect();
        sources.sort_unstable();
        EidWords::of(&sources)
    }
}
