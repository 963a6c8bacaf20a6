//! The user's code that runs when values come and go.

// The docs list `World`'s methods in this order.
mod world;

mod dynamic;

mod list;
mod values;

use std::any::Any;
use std::sync::Weak;

use ecs_core::raw::Panics;

use super::{Commands, Skipped, World};
use crate::store::{Indexes, Reverted};
use crate::types::{Cause, ComponentId, Origin, is_tag};
use list::HookList;
use values::Values;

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
pub(super) enum Event<'a> {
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
    pub(super) fn len(&self) -> usize {
        self.types.len()
    }

    pub(super) fn type_at(&self, at: usize) -> ComponentId {
        self.types[at].0
    }

    /// Runs the hooks of the type at this position.
    pub(super) fn run(&mut self, at: usize, event: Event<'_>, world: &World, panics: &mut Panics) {
        let mut context = HookContext { world, commands: &mut self.commands };
        self.types[at].1.run(event, &mut context, panics);
    }

    /// Runs the `on_remove` hooks of one type, or of all.
    pub(super) fn run_removed(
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

    /// The hooks of the store `id` that get their values in this way.
    fn list<V: Values>(&mut self, id: ComponentId, values: V) -> &mut HookList<V> {
        let is_it =
            |(of, list): &(_, Box<dyn Run>)| *of == id && (&**list as &dyn Any).is::<HookList<V>>();
        let at = self.types.iter().position(is_it).unwrap_or_else(|| {
            self.types.push((id, Box::new(HookList::new(values))));
            self.types.len() - 1
        });
        let list: &mut HookList<V> =
            (&mut *self.types[at].1 as &mut dyn Any).downcast_mut().expect("it was found as such");
        list.values = list.values.or_better(values);
        list
    }
}
