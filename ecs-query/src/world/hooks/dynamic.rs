//! Hooks on a type that is named at run time.

use ecs_eid::Eid;

use super::HookContext;
use crate::store::DynMut;
use crate::types::{Cause, ComponentId, DynType, Origin, TypeKind};
use crate::world::World;

/// Hooks on types that are named at run time have the same rules and costs as other
/// [hooks](Self#hooks). If a Rust type has both `_dyn` hooks and typed ones, the two kinds are
/// ordered as if they belonged to two types.
impl World {
    /// As [`on_add`](Self::on_add).
    ///
    /// # Panics
    /// For a tag, or if `hook` panics.
    #[track_caller]
    pub fn on_add_dyn(
        &mut self,
        of: DynType,
        hook: impl FnMut(Eid, &mut DynMut<'_>, Origin, &mut HookContext<'_>) + Send + 'static,
    ) {
        let id = self.hooked_dyn(of);
        self.push_add_hook(id, of, Box::new(hook));
    }

    /// As [`on_replace`](Self::on_replace).
    ///
    /// # Panics
    /// For a tag.
    #[track_caller]
    pub fn on_replace_dyn(
        &mut self,
        of: DynType,
        hook: impl FnMut(Eid, &mut DynMut<'_>, &mut DynMut<'_>, &mut HookContext<'_>) + Send + 'static,
    ) {
        let id = self.hooked_dyn(of);
        self.with_hooks(|hooks, _| hooks.list(id, of).replace.push(Box::new(hook)));
    }

    /// As [`on_remove`](Self::on_remove).
    ///
    /// # Panics
    /// For a tag.
    #[track_caller]
    pub fn on_remove_dyn(
        &mut self,
        of: DynType,
        hook: impl FnMut(Eid, &mut DynMut<'_>, Cause, &mut HookContext<'_>) + Send + 'static,
    ) {
        let id = self.hooked_dyn(of);
        self.with_hooks(|hooks, _| hooks.list(id, of).remove.push(Box::new(hook)));
    }

    /// As [`remove_hooks`](Self::remove_hooks).
    pub fn remove_hooks_dyn(&mut self, of: DynType) {
        let id = self.stores.register(of.descriptor());
        self.unhook(id);
    }

    #[track_caller]
    fn hooked_dyn(&mut self, of: DynType) -> ComponentId {
        let name = of.name();
        assert!(
            of.kind() != TypeKind::Tag,
            "the tag `{name}` has no value for a hook: use `watch_dyn`"
        );
        let id = self.stores.register(of.descriptor());
        self.hook(id)
    }
}
