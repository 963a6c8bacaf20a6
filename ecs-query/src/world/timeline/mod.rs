//! What a world keeps while it has checkpoints. The calls that take one and go back to one are in
//! `checkpoint`, since they need a registry.

mod delta;
mod tree;

use std::sync::Arc;

use ecs_core::raw::Panics;

pub(crate) use delta::Delta;
pub(crate) use tree::{CheckpointId, Tree};

use super::{GroupingRule, World};
use crate::entities::EntityState;
use crate::groups::UnloadedGroups;
use crate::sets::Seen;
use crate::store::Resource;
use crate::types::{ComponentId, KeyMap};

/// What a world keeps while it has checkpoints, besides its shadows and its journals.
#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) tree: Tree,
    /// Those of the base.
    pub(crate) resources: Resources,
    /// The types that a checkpoint has left alone, ascending.
    pub(crate) left_alone: Vec<ComponentId>,
    /// The name of each resource that one has met, and whether it left that alone.
    pub(crate) resource_rules: KeyMap<(&'static str, bool)>,
}

/// What each checkpoint has whole, and not as a delta, since it is small or shared.
#[derive(Clone)]
pub(crate) struct CheckpointState {
    pub(crate) entities: EntityState,
    pub(crate) unloaded_groups: UnloadedGroups,
    pub(crate) groupings: Vec<GroupingRule>,
    pub(crate) resources: Resources,
}

/// A resource that may be dropped beside others whose destructors panic.
pub(crate) struct Guarded(pub(crate) Option<Resource>);

impl Guarded {
    pub(crate) fn get(&self) -> &Resource {
        self.0.as_ref().expect("it has not been dropped")
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let mut panics = Panics::default();
        panics.run(|| self.0 = None);
        panics.resume_unless_unwinding();
    }
}

/// Clones of the resources that are not left alone.
pub(crate) type Resources = KeyMap<Arc<Guarded>>;

impl World {
    /// Frees what dropped checkpoints needed, and at last everything. An update does as much of that
    /// as pays.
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
        let mut seen = Seen::default();
        self.entities.chunk_index().unseen_bytes(&mut seen);
        self.groups.unloaded().unseen_bytes(&mut seen);
        let ledger = |own: &CheckpointState| {
            own.entities.unseen_bytes(&mut seen) + own.unloaded_groups.unseen_bytes(&mut seen)
        };
        let ledgers: usize = timeline.tree.states().map(ledger).sum();
        shadows
            + ledgers
            + timeline.tree.heap_bytes()
            + self.entities.journal_bytes()
            + self.groups.delta_bytes()
    }

    /// What each checkpoint has of the entities.
    #[cfg(feature = "text")]
    pub(crate) fn entity_states(&self) -> Vec<&crate::entities::EntityState> {
        self.timeline.iter().flat_map(|own| own.tree.states()).map(|own| &own.entities).collect()
    }

    pub(crate) fn check_timeline(&self) {
        self.timeline.iter().for_each(|timeline| timeline.tree.check());
        assert_eq!(self.timeline.is_some(), self.stores.iter().any(|store| store.has_shadow()));
    }
}
