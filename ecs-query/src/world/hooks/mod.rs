//! Hooks: the user's code that runs when values are added, replaced or removed. `world/follow.rs`
//! decides when they run.
//!
//! - `world.rs` and `dynamic.rs`: the methods of `World`, and applying the hooks' commands.
//! - `list.rs`: the hooks of one type, and which of them run for each event.
//! - `values.rs`: passing a value to a hook, as `&mut T` or as a `DynMut`.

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
use values::ValueAccess;

/// What a hook can reach besides its value.
#[derive(Debug)]
#[non_exhaustive]
pub struct HookContext<'a> {
    /// The world, with its resources and the entity's other components. [`get`](World::get) also
    /// reads the hook's own type on other entities. For queries and writes, that type is borrowed.
    pub world: &'a World,
    /// Commands that are applied before the call that ran the hook returns.
    pub commands: &'a mut Commands,
}

impl HookContext<'_> {
    /// A hook can overwrite the fields of its context, and so keep in it what it has borrowed. That
    /// must end with the call, since the next one may get the same value for writing.
    #[inline]
    fn for_one_call(&mut self) -> HookContext<'_> {
        HookContext { world: self.world, commands: self.commands }
    }
}

/// What has happened to some values of one type.
pub(super) enum Event<'a> {
    Added(Indexes<'a>, Origin),
    /// An insert replaced the value at this index. The second field is the old value.
    Replaced(u32, &'a mut dyn Any),
    Reverted(&'a mut Reverted),
    Removed(Indexes<'a>, Cause),
}

/// A [`HookList`] whose type is erased.
trait ErasedHookList: Any + Send {
    fn run(&mut self, event: Event<'_>, context: &mut HookContext<'_>, panics: &mut Panics);
}

/// Each public method calls this itself, so that the compile error points at the user's line.
const fn refuse_tag<T>() {
    assert!(!is_tag::<T>(), "a tag has no value for a hook: use `World::watch`");
}

/// The hooks of a world, and what they have recorded.
#[derive(Default)]
pub(crate) struct Hooks {
    /// In the order in which the types got their first hook. A type's `_dyn` hooks have a separate
    /// entry.
    types: Vec<(ComponentId, Box<dyn ErasedHookList>)>,
    commands: Commands,
    /// Alive while an outer call is applying the commands, so that inner calls leave theirs to it
    /// and do not recurse. A plain flag would stay set if a command swapped the world for another.
    applying: Weak<()>,
    skipped: Vec<Skipped>,
}

impl Hooks {
    /// The number of entries in `types`.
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

    /// The list of the store `id` whose hooks get their values through `V`. It is made if there is
    /// none.
    fn list<V: ValueAccess>(&mut self, id: ComponentId, values: V) -> &mut HookList<V> {
        let is_it = |(of, list): &(_, Box<dyn ErasedHookList>)| {
            *of == id && (&**list as &dyn Any).is::<HookList<V>>()
        };
        let at = self.types.iter().position(is_it).unwrap_or_else(|| {
            self.types.push((id, Box::new(HookList::new(values))));
            self.types.len() - 1
        });
        let list: &mut HookList<V> =
            (&mut *self.types[at].1 as &mut dyn Any).downcast_mut().expect("it was found as such");
        list.values = list.values.more_specific(values);
        list
    }
}
