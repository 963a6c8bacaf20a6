//! The user's code that runs when values come and go.

use std::any::Any;
use std::sync::{Arc, Weak};

use ecs_core::raw::{Mask, Panics, page_start};
use ecs_eid::Eid;

use crate::component::{ComponentId, is_tag};
use crate::error::or_panic;
use crate::store::{Indexes, Owned, Reverted};
use crate::{Cause, Commands, Component, Skipped, World};

/// Skipped commands that are kept for [`World::take_skipped`], which may never be called.
const MOST_SKIPPED: usize = 1024;

/// How a value came to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// By a spawn or an insert.
    Inserted,
    /// By [`World::import`] or [`World::stamp`].
    Imported,
    /// With an entity that had been unloaded.
    Reloaded,
    /// By [`World::restore`].
    Restored,
    /// It was there when the hook was given to the world, or stayed after an import that panicked.
    Present,
    /// With an entity that was [adopted](World::adopt) or rescued.
    Adopted,
    /// By [`World::rollback`], with its entity or without.
    RolledBack,
}

/// What a hook can reach besides its value.
#[derive(Debug)]
#[non_exhaustive]
pub struct HookContext<'a> {
    /// The world, with its resources and the entity's other components. The hook's own type is
    /// borrowed for writing.
    pub world: &'a World,
    /// Commands that are applied before the call that ran the hook returns.
    pub commands: &'a mut Commands,
}

/// What the hooks of a type are run for.
pub(crate) enum Event<'a> {
    Added(Indexes<'a>, Origin),
    /// The index, and the value that it had.
    Replaced(u32, &'a mut dyn Any),
    Reverted(&'a mut Reverted),
    Removed(Indexes<'a>, Cause),
}

/// The hooks of one type.
trait Run: Any + Send {
    fn run(&mut self, event: Event<'_>, context: &mut HookContext<'_>, panics: &mut Panics);
}

type Hook<T, Why> = Box<dyn FnMut(Eid, &mut T, Why, &mut HookContext<'_>) + Send>;
type ReplaceHook<T> = Box<dyn FnMut(Eid, &mut T, &mut T, &mut HookContext<'_>) + Send>;

struct HooksOf<T> {
    add: Vec<Hook<T, Origin>>,
    replace: Vec<ReplaceHook<T>>,
    remove: Vec<Hook<T, Cause>>,
}

impl<T: Component> Run for HooksOf<T> {
    fn run(&mut self, event: Event<'_>, context: &mut HookContext<'_>, panics: &mut Panics) {
        match event {
            Event::Added(at, origin) => run_each(&mut self.add, at, origin, context, panics),
            Event::Removed(at, cause) => run_each(&mut self.remove, at, cause, context, panics),
            Event::Replaced(index, old) => {
                let old = Owned::downcast_any(old).expect("it came from the store of this type");
                self.run_replace(index, old, context, panics);
            }
            Event::Reverted(_) if self.replace.is_empty() => {}
            Event::Reverted(Reverted { pages, values, .. }) => {
                let pairs = indexes_of(pages).zip(values.values_mut());
                pairs.for_each(|(index, old)| self.run_replace(index, old, context, panics));
            }
        }
    }
}

fn indexes_of(pages: &[(usize, Mask)]) -> impl Iterator<Item = u32> {
    pages.iter().flat_map(|(page, mask)| mask.runs().flatten().map(|at| page_start(*page) + at))
}

impl<T: Component> HooksOf<T> {
    fn run_replace(
        &mut self,
        index: u32,
        old: &mut T,
        context: &mut HookContext<'_>,
        panics: &mut Panics,
    ) {
        let world = context.world;
        let (typed, eid) = (world.stores.find_or_make::<T>(), world.column().eid_at(index));
        for hook in &mut self.replace {
            panics.run(|| or_panic(typed.lend(index, |new| hook(eid, old, new, context))));
        }
    }
}

fn run_each<T: Component, Why: Copy>(
    hooks: &mut [Hook<T, Why>],
    at: Indexes<'_>,
    why: Why,
    context: &mut HookContext<'_>,
    panics: &mut Panics,
) {
    if hooks.is_empty() {
        return;
    }
    let (world, typed) = (context.world, context.world.stores.find_or_make::<T>());
    typed.store().for_each_holder(world.space(), at, |index| {
        let eid = world.column().eid_at(index);
        for hook in &mut *hooks {
            panics.run(|| or_panic(typed.lend(index, |value| hook(eid, value, why, context))));
        }
    });
}

/// Each public call has it, so that the error points at the user's line.
const fn refuse_tag<T>() {
    assert!(!is_tag::<T>(), "a tag has no value for a hook: use `World::watch`");
}

/// The hooks of a world, and what they have recorded.
#[derive(Default)]
pub(crate) struct Hooks {
    /// In the order in which the types got their first. A type's `_dyn` hooks are an entry apart.
    types: Vec<(ComponentId, Box<dyn Run>)>,
    commands: Commands,
    /// It lives while a call further out applies the commands, so that none need recurse. A flag
    /// would stay set in a world that a command swaps for another.
    applying: Weak<()>,
    skipped: Vec<Skipped>,
}

impl Hooks {
    /// How many types have any.
    pub(crate) fn len(&self) -> usize {
        self.types.len()
    }

    pub(crate) fn type_at(&self, at: usize) -> ComponentId {
        self.types[at].0
    }

    /// Runs the hooks of the type at this position.
    pub(crate) fn run(&mut self, at: usize, event: Event<'_>, world: &World, panics: &mut Panics) {
        let mut context = HookContext { world, commands: &mut self.commands };
        self.types[at].1.run(event, &mut context, panics);
    }

    fn of<T: Component>(&mut self, id: ComponentId) -> &mut HooksOf<T> {
        self.entry(id, || HooksOf { add: Vec::new(), replace: Vec::new(), remove: Vec::new() })
    }

    fn entry<R: Run>(&mut self, id: ComponentId, new: impl FnOnce() -> R) -> &mut R {
        let is_it = |(own, run): &(_, Box<dyn Run>)| *own == id && (&**run as &dyn Any).is::<R>();
        let at = self.types.iter().position(is_it).unwrap_or_else(|| {
            self.types.push((id, Box::new(new())));
            self.types.len() - 1
        });
        (&mut *self.types[at].1 as &mut dyn Any).downcast_mut().expect("it was found as such")
    }
}

/// # Hooks
///
/// A hook keeps something outside the world in step with a component: a physics body, a sound, a
/// texture. For each value, `on_add` runs once when it comes, `on_replace` each time that another
/// is inserted in its place, and `on_remove` once when the last of those goes, **by every route**.
/// Writing to a value in place runs none, until a [rollback](Self::rollback) replaces it. A
/// [`Watcher`](crate::Watcher) sees such writes. They do not
/// compile for a tag, which has no value and can change while the world is shared.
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
///   before it takes anything away. Types take turns in the order in which they got their first
///   hook, each with its entities in creation order. A type can have several hooks of each kind.
/// - **Commands** are applied in order when the call has done its own work, and so are those of the
///   hooks that they run. Hooks that feed each other for ever never return.
/// - **If a hook panics**, the call finishes, with its other hooks and all that hooks have
///   recorded, and then passes the panic on. A hook whose type has a leaked borrow panics in place
///   of running.
/// - **Dropping the world** runs `on_remove` for each value, with [`Cause::Dropped`], while the
///   resources still exist. Commands are then dropped.
/// - **Hooks stay with their world**, through [`restore`](Self::restore) and
///   [`clear`](Self::clear). A clone and a loaded world have none. Register a resource that hooks
///   keep in step as [`not_cloned`](crate::Registry::not_cloned), or a restore both rolls it back
///   and runs them on it. For rollbacks alone,
///   [`not_rolled_back`](crate::Registry::not_rolled_back) will do.
/// - **Cost.** A call that adds a hooked type, and any despawn, takes a step for each hooked type.
impl World {
    /// Runs `hook` on each `T` that an entity gains, and now on each that the world has, with
    /// [`Origin::Present`]. That costs a pass, and counts as a write to them.
    ///
    /// # Panics
    /// If `hook` does. It stays all the same.
    pub fn on_add<T: Component>(
        &mut self,
        hook: impl FnMut(Eid, &mut T, Origin, &mut HookContext<'_>) + Send + 'static,
    ) {
        const { refuse_tag::<T>() };
        let (id, mut panics) = (self.hooked::<T>(), Panics::default());
        let mut hook: [Hook<T, Origin>; 1] = [Box::new(hook)];
        self.with_hooks(|hooks, world| {
            let mut context = HookContext { world, commands: &mut hooks.commands };
            run_each(&mut hook, Indexes::All, Origin::Present, &mut context, &mut panics);
            hooks.of::<T>(id).add.extend(hook);
        });
        self.stores.record_all_changed(id, self.entities.space());
        self.finish(panics);
    }

    /// Runs `hook` with the old and the new value whenever an insert replaces a `T`. The old one is
    /// dropped afterwards. O(hooked types).
    pub fn on_replace<T: Component>(
        &mut self,
        hook: impl FnMut(Eid, &mut T, &mut T, &mut HookContext<'_>) + Send + 'static,
    ) {
        const { refuse_tag::<T>() };
        let id = self.hooked::<T>();
        self.stores.keep_replaced(id);
        self.with_hooks(|hooks, _| hooks.of::<T>(id).replace.push(Box::new(hook)));
    }

    /// Runs `hook` on each `T` that is about to be removed, for any [`Cause`]. An unloaded one has
    /// been written out by then. O(hooked types).
    pub fn on_remove<T: Component>(
        &mut self,
        hook: impl FnMut(Eid, &mut T, Cause, &mut HookContext<'_>) + Send + 'static,
    ) {
        const { refuse_tag::<T>() };
        let id = self.hooked::<T>();
        self.with_hooks(|hooks, _| hooks.of::<T>(id).remove.push(Box::new(hook)));
    }

    /// Drops every hook of `T`, and runs none. O(hooked types).
    pub fn remove_hooks<T: Component>(&mut self) {
        let id = self.stores.id::<T>();
        self.unhook(id);
    }

    fn unhook(&mut self, id: ComponentId) {
        self.stores.set_hooked(id, false);
        let take = |hooks: &mut Hooks| hooks.types.extract_if(.., |of| of.0 == id).collect();
        drop::<Option<Vec<_>>>(self.hooks().map(take));
    }

    /// The commands of hooks that were skipped since the last call, as far as the first 1,024. A
    /// position counts among the commands that were waiting together. O(1).
    pub fn take_skipped(&mut self) -> Vec<Skipped> {
        self.hooks().map(|hooks| std::mem::take(&mut hooks.skipped)).unwrap_or_default()
    }

    fn hooked<T: Component>(&mut self) -> ComponentId {
        let id = self.stores.id::<T>();
        self.hook(id)
    }

    fn hook(&mut self, id: ComponentId) -> ComponentId {
        self.stores.set_hooked(id, true);
        self.hooks.get_or_insert_default();
        id
    }

    fn hooks(&mut self) -> Option<&mut Hooks> {
        self.hooks.as_mut().map(|hooks| hooks.get_mut().expect("it is never locked"))
    }

    /// Lends out the hooks, if there are any, beside the rest of the world. `run` does not unwind.
    pub(crate) fn with_hooks(&mut self, run: impl FnOnce(&mut Hooks, &World)) {
        if let Some(mut hooks) = self.hooks.take() {
            run(hooks.get_mut().expect("it is never locked"), self);
            self.hooks = Some(hooks);
        }
    }

    /// Applies what hooks have recorded, unless this is one of those commands.
    pub(crate) fn apply_recorded(&mut self, panics: &mut Panics) {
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
}

impl Drop for World {
    #[inline]
    fn drop(&mut self) {
        if self.hooks.is_some() {
            self.run_last_hooks();
        }
    }
}

impl World {
    #[cold]
    fn run_last_hooks(&mut self) {
        let mut panics = Panics::default();
        self.run_remove_hooks(None, Indexes::All, Cause::Dropped, &mut panics);
        let hooks = self.hooks.take();
        panics.run(|| drop(hooks));
        panics.resume_unless_unwinding();
    }
}

// Declared last, so that the docs list its methods after those above.
mod dynamic;
