//! What a world keeps while it has checkpoints. `World::checkpoint` and `World::rollback` are in
//! the `checkpoint` layer, since they need a registry.
//!
//! The *base* is the checkpoint that the world last took or rolled back to.

mod delta;
mod tree;

use std::sync::Arc;

use ecs_core::raw::Panics;

pub(crate) use delta::Delta;
pub(crate) use tree::{CheckpointId, Tree};

use super::{GroupingRule, World};
use crate::entities::EntityState;
use crate::groups::UnloadedGroups;
use crate::sets::CountedAllocations;
use crate::store::Resource;
use crate::types::{ComponentId, KeyMap};

/// What a world keeps while it has checkpoints, besides its shadows and its journals.
#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) tree: Tree,
    /// The base's resources.
    pub(crate) resources: ResourceClones,
    /// The types that a checkpoint has left alone, ascending.
    pub(crate) left_alone: Vec<ComponentId>,
    /// For each resource that a checkpoint has met, its name and whether it was left alone.
    pub(crate) resource_rules: KeyMap<(&'static str, bool)>,
}

/// The state that each checkpoint keeps in full and not as a delta, since it is small or shared.
#[derive(Clone)]
pub(crate) struct CheckpointState {
    pub(crate) entities: EntityState,
    pub(crate) unloaded_groups: UnloadedGroups,
    pub(crate) groupings: Vec<GroupingRule>,
    pub(crate) resources: ResourceClones,
}

/// A clone of a resource that can be dropped during unwinding: a panic of its destructor is then
/// swallowed. So several can be dropped together although more than one panics.
pub(crate) struct ResourceClone(pub(crate) Option<Resource>);

impl ResourceClone {
    pub(crate) fn get(&self) -> &Resource {
        self.0.as_ref().expect("it has not been dropped")
    }
}

impl Drop for ResourceClone {
    fn drop(&mut self) {
        let mut panics = Panics::default();
        panics.run(|| self.0 = None);
        panics.resume_unless_unwinding();
    }
}

/// Clones of the resources that are not left alone.
pub(crate) type ResourceClones = KeyMap<Arc<ResourceClone>>;

impl World {
    /// Frees what only dropped checkpoints needed, and the whole timeline once none is kept. An
    /// update joins only the deltas that are worth joining. Any other caller joins all.
    pub(crate) fn collect_checkpoints(&mut self, is_update: bool, panics: &mut Panics) {
        let Some(Timeline { tree, .. }) = self.timeline.as_deref_mut() else { return };
        tree.collect(panics);
        if !is_update {
            tree.shrink_to_fit(panics);
        }
        self.entities.expire_held(tree.oldest(), tree.count(), is_update);
        if tree.oldest().is_none() {
            self.entities.end_journal();
            self.groups.end_delta();
            self.stores.drop_shadows(panics);
            let timeline = self.timeline.take();
            panics.run(|| drop(timeline));
        }
    }

    pub(crate) fn checkpoint_bytes(&self) -> usize {
        let Some(timeline) = &self.timeline else { return 0 };
        let shadows: usize = self.stores.iter().map(|store| store.shadow_bytes()).sum();
        // What a checkpoint shares with the world counts as the world's.
        let mut seen = CountedAllocations::default();
        self.entities.chunk_index().uncounted_bytes(&mut seen);
        self.groups.unloaded().uncounted_bytes(&mut seen);
        let ledger = |state: &CheckpointState| {
            state.entities.uncounted_bytes(&mut seen)
                + state.unloaded_groups.uncounted_bytes(&mut seen)
        };
        let ledgers: usize = timeline.tree.states().map(ledger).sum();
        shadows
            + ledgers
            + timeline.tree.heap_bytes()
            + self.entities.journal_bytes()
            + self.groups.delta_bytes()
    }

    /// The entity state of each checkpoint.
    #[cfg(feature = "text")]
    pub(crate) fn entity_states(&self) -> Vec<&crate::entities::EntityState> {
        self.timeline
            .iter()
            .flat_map(|timeline| timeline.tree.states())
            .map(|state| &state.entities)
            .collect()
    }

    pub(crate) fn check_timeline(&self) {
        self.timeline.iter().for_each(|timeline| timeline.tree.check());
        assert_eq!(self.timeline.is_some(), self.stores.iter().any(|store| store.has_shadow()));
    }
}
