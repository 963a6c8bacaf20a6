//! What can be added to a schedule.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::time::Duration;

use ecs_query::World;

use super::Schedule;
use super::alone::{Body, FixedStep};
use crate::function::{Builder, Outcome, SystemFn, builder};
use crate::state::{Functions, StateName};

/// The default limit of a fixed step's runs in one turn.
const MOST_STEPS: u32 = 256;

/// A system with its name and conditions, which is ready to be [added](Schedule::add).
#[must_use = "a system does nothing until it is added to a schedule"]
pub struct System {
    pub(super) name: Name,
    pub(super) functions: Functions,
    pub(super) conditions: Vec<Builder<bool>>,
    pub(super) kind: Kind,
}

#[derive(Debug)]
pub(super) enum Name {
    /// The type name of a function.
    Path(&'static str),
    Given(String),
}

pub(super) enum Kind {
    Shared(Builder<()>),
    Alone(Body),
}

impl System {
    fn of<F: 'static>(kind: Kind) -> System {
        let (name, functions) = (Name::Path(type_name::<F>()), vec![TypeId::of::<F>()]);
        System { name, functions, conditions: Vec::new(), kind }
    }

    fn nested(schedule: Schedule, fixed: Option<FixedStep>) -> System {
        let (name, functions) = (Name::Given(schedule.name.clone()), schedule.functions.clone());
        let kind = Kind::Alone(Body::Nested(Box::new(schedule), fixed));
        System { name, functions, conditions: Vec::new(), kind }
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("System").field(&self.name).finish()
    }
}

/// What a schedule can run: a function or closure of [parameters](crate::Param), one that takes just
/// `&mut World`, or another [`Schedule`]. A function returns an [`Outcome`]. `Signature` is inferred. Each
/// method is O(1).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a system",
    label = "not a function that a schedule can call",
    note = "a system takes up to 12 of `Query`, `View`, `Res`, `ResMut`, `&mut Commands`, `Reader`, \
            `Writer`, `Local`, `Scratch`, `Watcher` and `Entities`, or else only `&mut World`",
    note = "`Query`, `View` and `Watcher` must be those of `ecs_systems`, and a closure must give its \
            parameters' types",
    note = "add several systems as `add(a).add(b)`",
    note = "a system returns `()` or `Result<(), E>`, where `E` is `Send + Sync`, as in `SystemResult`"
)]
pub trait IntoSystem<Signature>: Sized {
    /// The system, for a list that holds systems of different types.
    fn into_system(self) -> System;

    /// Gives the system this name in place of its function's. Its [`Local`](crate::Local)s and readers are
    /// saved under its name. So **keep the old name when you rename such a function**, and name each such
    /// closure, or an older save gives it a fresh state.
    fn named(self, name: impl Into<String>) -> System {
        System { name: Name::Given(name.into()), ..self.into_system() }
    }

    /// Runs the system only if `condition` returns `true` at its turn. A condition takes the parameters
    /// that a system does. Several are tested in order, until one is `false`.
    ///
    /// ```
    /// use ecs_systems::{IntoSystem, Res, Schedule};
    ///
    /// struct Paused(bool);
    /// fn think() {}
    ///
    /// Schedule::new("frame").add(think.run_if(|paused: Res<Paused>| !paused.0));
    /// ```
    fn run_if<S: 'static>(self, condition: impl SystemFn<S, bool>) -> System {
        let mut system = self.into_system();
        system.functions.push(condition.type_id());
        system.conditions.push(builder(condition));
        system
    }
}

impl IntoSystem<()> for System {
    fn into_system(self) -> System {
        self
    }
}

impl IntoSystem<()> for Schedule {
    fn into_system(self) -> System {
        System::nested(self, None)
    }
}

#[diagnostic::do_not_recommend]
impl<F: SystemFn<S>, S: 'static> IntoSystem<(S,)> for F {
    fn into_system(self) -> System {
        System::of::<F>(Kind::Shared(builder(self)))
    }
}

#[diagnostic::do_not_recommend]
impl<F: FnMut(&mut World) -> Out + Send + 'static, Out: Outcome> IntoSystem<(World, Out)> for F {
    fn into_system(mut self) -> System {
        let body = Body::Function(Box::new(move |world| self(world).into_result()));
        System::of::<F>(Kind::Alone(body))
    }
}

/// # Fixed steps
impl Schedule {
    /// This schedule as a system that runs it once for each `step` of [`Time`](crate::Time) that has passed,
    /// and carries the rest over. Inside it, `Time::delta` is `step`. No time passes for it while a
    /// condition keeps it from running. O(1).
    ///
    /// It takes at most 256 steps in one turn and drops any more time, so that a long stall does not cause
    /// a longer one.
    ///
    /// ```
    /// use std::time::Duration;
    /// use ecs_systems::{ResMut, Schedule};
    ///
    /// let (mut frame, mut physics) = (Schedule::new("frame"), Schedule::new("physics"));
    /// physics.add(|mut steps: ResMut<u32>| *steps += 1);
    /// frame.add(physics.every(Duration::from_millis(10)));
    ///
    /// let mut world = ecs_query::World::new();
    /// world.insert_resource(0u32);
    /// frame.run_for(&mut world, Duration::from_millis(25))?;
    /// frame.run_for(&mut world, Duration::from_millis(25))?;
    /// assert_eq!(*world.resource::<u32>(), 5);
    /// # Ok::<(), ecs_systems::RunError>(())
    /// ```
    ///
    /// # Panics
    /// If `step` is zero.
    #[track_caller]
    pub fn every(self, step: Duration) -> System {
        self.every_at_most(step, MOST_STEPS)
    }

    /// As [`every`](Self::every), with another limit than 256 steps.
    ///
    /// # Panics
    /// If `step` or `steps` is zero.
    #[track_caller]
    pub fn every_at_most(self, step: Duration, steps: u32) -> System {
        assert!(!step.is_zero() && steps > 0, "a fixed step and its limit must be above zero");
        let clock = StateName::new(self.name.clone(), &self.functions, Some(step));
        System::nested(self, Some(FixedStep { clock, step, most: steps }))
    }
}
