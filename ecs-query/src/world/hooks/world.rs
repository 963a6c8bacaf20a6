//! Adding hooks to a world, and applying the commands that they record.

use std::sync::Arc;

use ecs_core::raw::Panics;
use ecs_eid::Eid;

use super::list::{Hook, run_each};
use super::values::{RustType, ValueAccess};
use super::{HookContext, Hooks, refuse_tag};
use crate::store::Indexes;
use crate::types::{Cause, Component, ComponentId, Origin};
use crate::world::{Skipped, World};

/// The most skipped commands that are kept for [`World::take_skipped`], which may never be called.
const MOST_SKIPPED: usize = 1024;

/// # Hooks
///
/// A hook keeps something outside the world in step with a component: a physics body, a sound, a
/// texture. `on_add` runs once for each value that an entity gains, and `on_remove` once for each
/// value that it loses, **whichever call causes that**. Replacing a value runs both, unless the
/// type has an `on_replace` hook, which then runs instead.
///
/// Writing to a value in place runs no hook. Use a [`Watcher`](crate::Watcher) to see such writes.
/// A [rollback](Self::rollback) undoes a write by replacing the value, which runs hooks only if the
/// type has `on_replace`, or both of the others.
///
/// Hooks do not compile for a tag, which has no value and can change through `&World`.
///
/// ```
/// use ecs_query::World;
///
/// struct Body(Option<usize>);
/// struct Physics(Vec<bool>);
///
/// let mut world = World::new();
/// world.insert_resource(Physics(Vec::new()));
/// world.on_add(|_eid, body: &mut Body, _origin, context| {
///     let mut physics = context.world.resource_mut::<Physics>();
///     body.0 = Some(physics.0.len());
///     physics.0.push(true);
/// });
/// world.on_replace(|_eid, old: &mut Body, new, _context| new.0 = old.0.take());
/// world.on_remove(|_eid, body: &mut Body, _cause, context| {
///     context.world.resource_mut::<Physics>().0[body.0.unwrap()] = false;
///     context.commands.spawn(("debris",));
/// });
///
/// let [crate_, _barrel] = [(); 2].map(|()| world.spawn((Body(None),)));
/// world.despawn(crate_)?;
/// assert_eq!(world.resource::<Physics>().0, [false, true]);
/// assert_eq!(world.query::<&&str>().count(), 1);
/// # Ok::<(), ecs_query::Error>(())
/// ```
///
/// - **When.** `on_add` and `on_replace` run once the call has stored everything, and `on_remove`
///   runs before the call removes anything. Types take turns in the order in which they got their
///   first hook, each with its entities in eid order. A type can have several hooks of each kind.
/// - **Children go first.** When entities are removed together, all hooks of a source run before
///   any hook of its target. This holds for each relation that dies with its target or allows no
///   loop.
/// - **Commands** that hooks record are applied in order, once the call has done its own work. So
///   are the commands of any hooks that those trigger. If hooks trigger each other for ever, the
///   call never returns.
/// - **If a hook panics**, the call still finishes: it runs the other hooks and applies all their
///   commands, and then resumes the panic. If a borrow of the hook's type was leaked, the hook
///   panics instead of running.
/// - **Dropping the world** runs `on_remove` for each value, with [`Cause::Dropped`], while the
///   resources still exist. Commands are then dropped.
/// - **Hooks stay with their world**, through [`restore`](Self::restore), `restore_from` and
///   [`clear`](Self::clear). A clone and a loaded world have none. If hooks keep a resource in
///   step, register it as [`not_cloned`](crate::Registry::not_cloned). Otherwise a restore both
///   resets the resource and runs the hooks on it. If you only use rollbacks,
///   [`not_rolled_back`](crate::Registry::not_rolled_back) is enough.
/// - **Cost.** A call that adds a hooked type, and any despawn, takes a step for each hooked type.
impl World {
    /// Runs `hook` on each `T` that an entity gains from now on.
    ///
    /// It also runs at once on each `T` that the world already has, with [`Origin::Present`], which
    /// costs a pass. That sets no [`Changed`](crate::Changed), but watchers and lookups by value
    /// treat those values as written.
    ///
    /// # Panics
    /// If `hook` panics. The hook is added all the same.
    pub fn on_add<T: Component>(
        &mut self,
        hook: impl FnMut(Eid, &mut T, Origin, &mut HookContext<'_>) + Send + 'static,
    ) {
        const { refuse_tag::<T>() };
        let id = self.hooked::<T>();
        self.push_add_hook(id, RustType::<T>::NEW, Box::new(hook));
    }

    /// Runs `hook` with the old and the new value whenever an insert or a rollback replaces a `T`,
    /// instead of the type's `on_remove` and `on_add` hooks. The old value is dropped afterwards.
    /// O(hooked types).
    pub fn on_replace<T: Component>(
        &mut self,
        hook: impl FnMut(Eid, &mut T, &mut T, &mut HookContext<'_>) + Send + 'static,
    ) {
        const { refuse_tag::<T>() };
        let id = self.hooked::<T>();
        self.with_hooks(|hooks, _| hooks.list(id, RustType::<T>::NEW).replace.push(Box::new(hook)));
    }

    /// Runs `hook` on each `T` that is about to be removed, for any [`Cause`]. If the entity is
    /// being unloaded, the value is stored as the hook leaves it. O(hooked types).
    pub fn on_remove<T: Component>(
        &mut self,
        hook: impl FnMut(Eid, &mut T, Cause, &mut HookContext<'_>) + Send + 'static,
    ) {
        const { refuse_tag::<T>() };
        let id = self.hooked::<T>();
        self.with_hooks(|hooks, _| hooks.list(id, RustType::<T>::NEW).remove.push(Box::new(hook)));
    }

    /// Drops every hook of `T`, and runs none. O(hooked types).
    pub fn remove_hooks<T: Component>(&mut self) {
        let id = self.stores.id::<T>();
        self.unhook(id);
    }

    pub(super) fn unhook(&mut self, id: ComponentId) {
        self.stores.set_hooked(id, false);
        let take = |hooks: &mut Hooks| hooks.types.extract_if(.., |of| of.0 == id).collect();
        drop::<Option<Vec<_>>>(self.hooks().map(take));
    }

    /// Takes the hooks' commands that were skipped since the last call, up to the first 1,024. Each
    /// [`position`](Skipped::position) counts among the commands that were applied together. O(1).
    pub fn take_skipped(&mut self) -> Vec<Skipped> {
        self.hooks().map(|hooks| std::mem::take(&mut hooks.skipped)).unwrap_or_default()
    }

    /// Runs a new `on_add` hook on each existing value, and then adds it to the list.
    pub(super) fn push_add_hook<V: ValueAccess>(
        &mut self,
        id: ComponentId,
        values: V,
        hook: Hook<V, Origin>,
    ) {
        let (mut hook, mut panics) = ([hook], Panics::default());
        self.with_hooks(|hooks, world| {
            let mut context = HookContext { world, commands: &mut hooks.commands };
            run_each(&mut hook, (values, Indexes::All), Origin::Present, &mut context, &mut panics);
            hooks.list(id, values).add.extend(hook);
        });
        self.stores.record_all_hook_writes(id, self.entities.space());
        self.finish(panics);
    }

    fn hooked<T: Component>(&mut self) -> ComponentId {
        let id = self.stores.id::<T>();
        self.hook(id)
    }

    pub(super) fn hook(&mut self, id: ComponentId) -> ComponentId {
        self.stores.set_hooked(id, true);
        self.hooks.get_or_insert_default();
        id
    }

    pub(super) fn hooks(&mut self) -> Option<&mut Hooks> {
        self.hooks.as_mut().map(|hooks| hooks.get_mut().expect("it is never locked"))
    }

    /// Calls `run` with the hooks and the rest of the world, unless the world has never had a hook.
    /// `run` must not unwind, or the hooks are lost.
    pub(in crate::world) fn with_hooks(&mut self, run: impl FnOnce(&mut Hooks, &World)) {
        if let Some(mut hooks) = self.hooks.take() {
            run(hooks.get_mut().expect("it is never locked"), self);
            self.hooks = Some(hooks);
        }
    }

    /// Drops the commands that hooks have recorded, because their eids are about to name other
    /// entities.
    pub(crate) fn drop_hook_commands(&mut self, panics: &mut Panics) {
        let commands = self.hooks().map(|hooks| std::mem::take(&mut hooks.commands));
        panics.run(|| drop(commands));
    }

    /// Applies the commands that hooks have recorded. It does nothing if it is called from one of
    /// those commands, since the outer call applies the new ones too.
    pub(crate) fn apply_hook_commands(&mut self, panics: &mut Panics) {
        if self.hooks().is_none_or(|hooks| hooks.applying.strong_count() > 0) {
            return;
        }
        while let Some(hooks) = self.hooks().filter(|hooks| !hooks.commands.is_empty()) {
            let under_way = Arc::new(());
            hooks.applying = Arc::downgrade(&under_way);
            let applied = std::mem::take(&mut hooks.commands).apply_despite_panics(self, panics);
            if let Some(Hooks { skipped, .. }) = self.hooks() {
                skipped.extend(applied.skipped().iter().take(MOST_SKIPPED - skipped.len()));
            }
        }
    }

    #[cold]
    fn run_last_hooks(&mut self) {
        let mut panics = Panics::default();
        self.announce_drop(&mut panics);
        let hooks = self.hooks.take();
        panics.run(|| drop(hooks));
        panics.resume_unless_unwinding();
    }
}

impl Drop for World {
    #[inline]
    fn drop(&mut self) {
        if self.hooks.is_some() {
            self.run_last_hooks();
        }
    }
}
