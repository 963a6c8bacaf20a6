//! State that belongs to one system.

use std::ops::{Deref, DerefMut};

use ecs_query::{Component, Error, World};

use super::{Context, Param, Phase, Setup};
use crate::access::Declaration;
use crate::state::{Locals, StateName, resource_or_default};

/// A value that one system keeps from run to run, and that starts as `T::default()`. It is part of the
/// game: the world holds it in the resource [`Locals<T>`], which saves and checkpoints need registered.
/// It makes no system wait for another, and costs two searches by name in each run.
///
/// ```
/// use ecs_query::{Registry, World};
/// use ecs_systems::{Local, Locals, Schedule};
///
/// fn count_turns(mut turns: Local<u32>) {
///     *turns += 1;
/// }
///
/// let (mut world, mut turn, mut registry) = (World::new(), Schedule::new("turn"), Registry::new());
/// turn.add(count_turns).run(&mut world)?;
/// let first = world.checkpoint(registry.cloned::<Locals<u32>>())?;
/// turn.run(&mut world)?;
/// world.rollback(&first, &registry)?;
/// assert!(world.resource::<Locals<u32>>().iter().eq([("turn/count_turns", &1)]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Local<'w, T>(&'w mut T);

#[derive(Debug)]
pub struct LocalState<T> {
    name: StateName,
    /// What [`Locals::take`] gave for this stage.
    value: Option<Option<T>>,
}

impl<T: Component + Default> Param for Local<'_, T> {
    type Item<'w> = Local<'w, T>;
    type State = LocalState<T>;

    fn declare(declaration: &mut Declaration) {
        declaration.uses.needs.state = true;
    }

    fn new_state(setup: &mut Setup<'_>) -> LocalState<T> {
        LocalState { name: setup.names.next_in::<Locals<T>>(), value: None }
    }

    #[inline]
    fn fetch<'w>(state: &'w mut LocalState<T>, _: Context<'w>) -> Result<Local<'w, T>, Error> {
        let value = state.value.as_mut().unwrap_or_else(|| state.name.refuse());
        Ok(Local(value.get_or_insert_default()))
    }

    #[inline]
    fn tend(
        LocalState { name, value }: &mut LocalState<T>,
        phase: &mut Phase<'_>,
        world: &mut World,
    ) {
        match phase {
            // The resource is made at once, so that a registry which lacks it fails early.
            Phase::Load => *value = resource_or_default::<Locals<T>>(world).take(name),
            Phase::Store => value
                .take()
                .flatten()
                .into_iter()
                .for_each(|value| resource_or_default::<Locals<T>>(world).put(name, value)),
            _ => {}
        }
    }
}

/// As [`Local`], for what is no part of the game, such as a buffer that is reused. The schedule holds it,
/// so it needs no registration, costs nothing, and is never saved or rolled back. So is what a closure
/// captures.
#[derive(Debug)]
pub struct Scratch<'w, T>(&'w mut T);

impl<T: Send + Default + 'static> Param for Scratch<'_, T> {
    type Item<'w> = Scratch<'w, T>;
    type State = T;

    fn new_state(_: &mut Setup<'_>) -> T {
        T::default()
    }

    #[inline(always)]
    fn fetch<'w>(value: &'w mut T, _: Context<'w>) -> Result<Scratch<'w, T>, Error> {
        Ok(Scratch(value))
    }
}

macro_rules! reference {
    ($($name:ident)*) => {$(
        impl<T> Deref for $name<'_, T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                self.0
            }
        }

        impl<T> DerefMut for $name<'_, T> {
            #[inline]
            fn deref_mut(&mut self) -> &mut T {
                self.0
            }
        }
    )*};
}

reference!(Local Scratch);
