//! The user's code that runs when values come and go.

// The docs list `World`'s methods in this order.
mod world;

mod dynamic;

use std::any::Any;
use std::sync::Weak;

use ecs_core::raw::{Mask, Panics, page_start};
use ecs_eid::Eid;

use crate::component::{ComponentId, is_tag};
use crate::error::or_panic;
use crate::store::{Indexes, Owned, Reverted};
use crate::{Cause, Commands, Component, Skipped, World};

/// How a value came to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// By a spawn or an insert.
    Inserted,
    /// By an insert over another value, for a type without an [`on_replace`](World::on_replace) hook.
    Replaced,
    /// By [`World::import`] or [`World::stamp`].
    Imported,
    /// With an entity that had been unloaded.
    Reloaded,
    /// By [`World::restore`] or `World::restore_from`.
    Restored,
    /// It was there when the hook was given to the world, or stayed after an import that failed.
    Present,
    /// With an entity that was [adopted](World::adopt).
    Adopted,
    /// By [`World::rollback`], with its entity or without.
    RolledBack,
    /// It was read from a save or a level.
    Loaded,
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
                self.run_replace((index, old), INSERT, context, panics);
            }
            Event::Reverted(_) if !minds_rollback(&self.add, &self.replace, &self.remove) => {}
            Event::Reverted(Reverted { pages, values, .. }) => {
                let pairs = indexes_of(pages).zip(values.values_mut());
                pairs.for_each(|pair| self.run_replace(pair, ROLLBACK, context, panics));
            }
        }
    }
}

/// What a replacement is to hooks that see it as a removal and an addition.
const INSERT: (Cause, Origin) = (Cause::Replaced, Origin::Replaced);
const ROLLBACK: (Cause, Origin) = (Cause::RolledBack, Origin::RolledBack);

/// Whether these hooks hear of a value that a rollback replaces with its older self. That has had its
/// `on_add`, and often shares its handle with the one that goes. So neither kind may run without the other.
fn minds_rollback<A, B, C>(add: &[A], replace: &[B], remove: &[C]) -> bool {
    !replace.is_empty() || !add.is_empty() && !remove.is_empty()
}

fn indexes_of(pages: &[(usize, Mask)]) -> impl Iterator<Item = u32> {
    pages.iter().flat_map(|(page, mask)| mask.runs().flatten().map(|at| page_start(*page) + at))
}

impl<T: Component> HooksOf<T> {
    fn run_replace(
        &mut self,
        (index, old): (u32, &mut T),
        (cause, origin): (Cause, Origin),
        context: &mut HookContext<'_>,
        panics: &mut Panics,
    ) {
        let world = context.world;
        let (typed, eid) = (world.stores.find_or_make::<T>(), world.column().eid_at(index));
        if self.replace.is_empty() {
            self.remove
                .iter_mut()
                .for_each(|hook| _ = panics.run(|| hook(eid, old, cause, context)));
            run_each(&mut self.add, Indexes::One(index), origin, context, panics);
        }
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

    /// Runs the `on_remove` hooks of one type, or of all.
    pub(crate) fn run_removed(
        &mut self,
        only: Option<ComponentId>,
        indexes: Indexes<'_>,
        cause: Cause,
        world: &World,
        panics: &mut Panics,
    ) {
        for at in 0..self.len() {
            if only.is_none_or(|id| id == self.type_at(at)) {
                self.run(at, Event::Removed(indexes, cause), world, panics);
            }
        }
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
