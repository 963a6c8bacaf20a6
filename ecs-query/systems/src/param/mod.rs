//! The parameters that a system can take. Each file has one family, and this one has the trait, tuples
//! and commands.

mod entities;
mod filter;
mod lazy;
mod local;
mod message;
mod others;
#[cfg(feature = "rayon")]
mod parallel;
mod query;
mod resource;
mod view;
mod watcher;

use std::any::TypeId;

use ecs_query::{Commands, DynType, Error, Skipped, Split, World};

pub use entities::Entities;
pub use filter::{Filter, With, WithAny, Without};
pub use local::{Local, Scratch};
pub use message::{Reader, Writer};
pub use others::Others;
pub use query::Query;
pub use resource::{Res, ResMut};
pub use view::View;
pub use watcher::Watcher;

use crate::access::Declaration;
use crate::state::{Functions, StateName};

/// A parameter of a system. Only this crate implements the trait.
///
/// | Parameter | Gives |
/// |---|---|
/// | [`Query<Q, F>`] | The entities that match, from a query that is kept between runs |
/// | [`View<Q, F>`] | The same in some groups, such as the cells near a camera |
/// | [`Res<T>`], [`ResMut<T>`], or an `Option` of either | A resource |
/// | `&mut` [`Commands`] | A buffer of its own, which the schedule applies |
/// | [`Reader<M>`], [`Writer<M>`] | Messages |
/// | [`Local<T>`] | State of its own, which is saved and rolled back with the world |
/// | [`Scratch<T>`] | State of its own, which is not |
/// | [`Watcher<T>`] | What happened to a type since its last run |
/// | [`Entities`] | Which entities exist, with their links and groups |
/// | A tuple of up to 12 | All of those, for a system that needs more than 12 |
pub trait Param {
    /// The parameter as the system gets it.
    #[doc(hidden)]
    type Item<'w>;
    /// What is kept for it between runs.
    #[doc(hidden)]
    type State: Send + 'static;
    /// Whether it has a watcher.
    #[doc(hidden)]
    const WATCHES: bool = false;
    /// How many queries and views it has.
    #[doc(hidden)]
    const QUERIES: usize = 0;

    /// Says what it touches.
    #[doc(hidden)]
    fn declare(_declaration: &mut Declaration) {}

    /// Makes its state, once all of the function's parameters are declared.
    #[doc(hidden)]
    fn new_state(setup: &mut Setup<'_>) -> Self::State;

    /// Fails where `fetch` would. It is called only before `watch`, so that a system which cannot run
    /// misses no change.
    #[doc(hidden)]
    fn check(_world: &World) -> Result<(), Error> {
        Ok(())
    }

    /// Reads a watcher, before any query has borrowed its type.
    #[doc(hidden)]
    #[inline(always)]
    fn watch(_state: &mut Self::State, _world: &World) {}

    #[doc(hidden)]
    fn fetch<'w>(state: &'w mut Self::State, context: Context<'w>)
    -> Result<Self::Item<'w>, Error>;

    /// Does what needs `&mut World`. It is called only if a parameter has declared that it needs that.
    #[doc(hidden)]
    #[inline(always)]
    fn tend(_state: &mut Self::State, _phase: &mut Phase<'_>, _world: &mut World) {}
}

/// When a parameter is tended. Each phase is done for all systems before the next.
#[derive(Debug)]
pub enum Phase<'a> {
    /// At the start of a run: a reader makes itself known.
    Enrol,
    /// Then old messages are dropped.
    Trim,
    /// Before the systems of a stage: state comes out of the world, so that they need not share it.
    Load,
    /// After them, it goes back.
    Store,
    /// Then commands are applied, and the skipped ones listed here.
    Apply(&'a mut Vec<Skipped>),
}

/// What the states of one function's parameters are made from.
#[derive(Debug)]
pub struct Setup<'a> {
    /// The types that its queries share.
    pub(crate) split: &'a [DynType],
    pub(crate) names: &'a mut StateNames,
}

/// The names under which one system and its conditions keep state in the world.
#[derive(Debug)]
pub(crate) struct StateNames {
    first: String,
    taken: Vec<TypeId>,
    user: Functions,
}

impl StateNames {
    pub(crate) fn new(schedule: &str, system: &str, user: Functions) -> StateNames {
        StateNames { first: format!("{schedule}/{system}"), taken: Vec::new(), user }
    }

    /// A name that the system has not yet used in the resource `R`.
    fn next_in<R: 'static>(&mut self) -> StateName {
        self.taken.push(TypeId::of::<R>());
        let text = match self.taken.iter().filter(|&&of| of == TypeId::of::<R>()).count() {
            1 => self.first.clone(),
            count => format!("{}/{count}", self.first),
        };
        StateName::new(text, &self.user, None)
    }
}

/// What parameters are fetched from.
#[derive(Clone, Copy, Debug)]
pub struct Context<'w> {
    pub(crate) world: &'w World,
    /// `Some` if the function's queries share types.
    pub(crate) split: Option<&'w Split<'w>>,
}

impl Param for &mut Commands {
    type Item<'w> = &'w mut Commands;
    type State = Commands;

    fn declare(declaration: &mut Declaration) {
        declaration.uses.needs.commands = true;
    }

    fn new_state(_: &mut Setup<'_>) -> Commands {
        Commands::new()
    }

    #[inline(always)]
    fn fetch<'w>(commands: &'w mut Commands, _: Context<'w>) -> Result<&'w mut Commands, Error> {
        Ok(commands)
    }

    #[inline]
    fn tend(commands: &mut Commands, phase: &mut Phase<'_>, world: &mut World) {
        if let Phase::Apply(skipped) = phase
            && !commands.is_empty()
        {
            skipped.extend(commands.apply(world).skipped());
        }
    }
}

macro_rules! tuple {
    ($($name:ident $at:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Param),*> Param for ($($name,)*) {
            type Item<'w> = ($($name::Item<'w>,)*);
            type State = ($($name::State,)*);
            const WATCHES: bool = false $(|| $name::WATCHES)*;
            const QUERIES: usize = 0 $(+ $name::QUERIES)*;

            fn declare(declaration: &mut Declaration) {
                $($name::declare(declaration);)*
            }

            fn new_state(setup: &mut Setup<'_>) -> Self::State {
                ($($name::new_state(setup),)*)
            }

            fn check(world: &World) -> Result<(), Error> {
                $($name::check(world)?;)*
                Ok(())
            }

            #[inline(always)]
            fn watch(state: &mut Self::State, world: &World) {
                $($name::watch(&mut state.$at, world);)*
            }

            #[inline(always)]
            fn fetch<'w>(state: &'w mut Self::State, context: Context<'w>) -> Result<Self::Item<'w>, Error> {
                Ok(($($name::fetch(&mut state.$at, context)?,)*))
            }

            #[inline(always)]
            fn tend(state: &mut Self::State, phase: &mut Phase<'_>, world: &mut World) {
                $($name::tend(&mut state.$at, phase, world);)*
            }
        }
    };
}

up_to_twelve!(tuple);
