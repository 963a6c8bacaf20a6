//! Schedules. A schedule is a list of *stages*. A stage is either systems that share the world, whose
//! commands are applied at its end, or one system or nested schedule that has the world to itself.
//!
//! | File | Job |
//! |---|---|
//! | `system.rs` | What can be added to a schedule |
//! | `add.rs` | Naming a system, and putting it in a stage |
//! | `shared.rs`, `threads.rs` | Running the first kind of stage, on one thread and on several |
//! | `estimate.rs`, `contest.rs` | Judging whether threads can pay, and measuring whether they do |
//! | `alone.rs` | Running the second kind, with fixed steps |
//! | `run.rs` | What one run collects, and when it reads the clock |
//! | `explain.rs` | Times, and who waits for whom |

mod add;
mod alone;
#[cfg(feature = "rayon")]
mod contest;
#[cfg(feature = "rayon")]
mod estimate;
mod explain;
mod run;
mod shared;
mod system;
#[cfg(feature = "rayon")]
mod threads;

use std::time::Duration;

use ecs_query::{Skipped, World};

pub use explain::Timing;
pub use run::Threads;
pub use system::{IntoSystem, System};

use crate::error::RunError;
use crate::param::Phase;
use crate::state::{Functions, Time, resource_or_default};
use alone::AloneStage;
use run::{Run, Sampler, Settings};
use shared::SharedStage;

/// A list of systems. **A run always gives the result of running them one by one in the order listed**,
/// on any number of threads. Systems run at the same time only if neither writes what the other reads,
/// writes or filters on.
///
/// ```
/// use ecs_query::{Commands, Eid, World};
/// use ecs_systems::{Query, Schedule};
///
/// fn burn(mut fuel: Query<&mut u32>) {
///     fuel.for_each(|fuel| *fuel -= 1);
/// }
///
/// fn go_out(fuel: Query<(Eid, &u32)>, commands: &mut Commands) {
///     fuel.read_all().filter(|(_, fuel)| **fuel == 0).for_each(|(eid, _)| commands.despawn(eid));
/// }
///
/// let (mut world, mut frame) = (World::new(), Schedule::new("frame"));
/// world.spawn_batch([(1u32,), (2,)])?;
/// frame.add(burn).add(go_out).update();
/// frame.run(&mut world)?;
/// assert_eq!(world.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// **Commands** are applied in the order of their systems: at [`apply_commands`](Self::apply_commands) and
/// [`update`](Self::update), before a system that takes `&mut World`, before a nested schedule, and at the
/// end. The world's [resource `Commands`](World::apply_commands) follows each time. Roll back or
/// load in a system that takes `&mut World`, and not in a command, since later commands would still apply.
///
/// The promise covers what systems reach through their parameters. It cannot cover a static, a file, or
/// a value that changes through `&T`. Take a `ResMut` of one type in each system that shares such a thing.
///
/// `println!("{schedule}")` shows what waits for what, and why.
pub struct Schedule {
    name: String,
    stages: Vec<Stage>,
    /// Those of all its systems, also in nested schedules.
    functions: Functions,
    /// Whether any system, even in a nested schedule, reads or writes messages.
    has_messages: bool,
    settings: Settings,
    sampler: Sampler,
    skipped: Vec<(String, Skipped)>,
}

enum Stage {
    Shared(SharedStage),
    Alone(AloneStage),
}

impl Schedule {
    /// An empty schedule. O(1).
    ///
    /// The world keeps each [`Local`](crate::Local), each reader's place and each fixed step under the
    /// names of its schedule and system. So a schedule that is built again carries on in a loaded world.
    /// Give each schedule of a world its own name. Two systems or fixed steps with the same names count
    /// as one if they call the same functions, whatever those have captured, and have the same step. A
    /// system's conditions are among its functions, but those of a whole fixed step are not. If the two
    /// differ, one of them fails while both exist, also in clones of the world.
    pub fn new(name: impl Into<String>) -> Schedule {
        let (stages, functions, has_messages, settings, sampler, skipped) = Default::default();
        Schedule { name: name.into(), stages, functions, has_messages, settings, sampler, skipped }
    }

    /// Chooses when systems run on several threads, also those of nested schedules. It changes no result.
    /// O(1).
    pub fn set_threads(&mut self, threads: Threads) -> &mut Schedule {
        self.settings.threads = threads;
        self
    }

    /// Makes every run measure its [`timings`](Self::timings), at about 30 ns for each system. O(1).
    pub fn time_every_run(&mut self, is_on: bool) -> &mut Schedule {
        self.settings.times_every_run = is_on;
        self
    }

    /// Runs every system whose conditions hold. Besides the systems' own work, it costs a few nanoseconds
    /// for each, and the opening of its parameters. One schedule can run on any world.
    ///
    /// # Errors
    /// If systems return errors or panic. **The others still run**, since some may have run already on
    /// other threads. What a system did before it failed stays, with its commands and messages. The world
    /// and the schedule stay usable.
    pub fn run(&mut self, world: &mut World) -> Result<(), RunError> {
        let mut run = Run::new(self.settings);
        if self.has_messages {
            self.tend(&mut Phase::Enrol, world, &mut run);
            self.tend(&mut Phase::Trim, world, &mut run);
        }
        self.run_stages(world, &mut run);
        self.skipped = std::mem::take(&mut run.skipped);
        run.finish()
    }

    /// As [`run`](Self::run), after advancing the resource [`Time`] by `delta`. Call it once a frame, and
    /// `run` for any further schedules.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    ///
    /// # Panics
    /// If a borrow of [`Time`] was leaked.
    pub fn run_for(&mut self, world: &mut World, delta: Duration) -> Result<(), RunError> {
        resource_or_default::<Time>(world).advance(delta);
        self.run(world)
    }

    /// Makes `world` keep messages for this schedule's readers from now on, as the first run would. Call it
    /// at set-up for a schedule that first runs much later. O(systems).
    ///
    /// # Errors
    /// If a borrow of the messages was leaked.
    pub fn prepare(&mut self, world: &mut World) -> Result<(), RunError> {
        let mut run = Run::new(self.settings);
        self.tend(&mut Phase::Enrol, world, &mut run);
        run.finish()
    }

    /// The commands that the last run had to skip, such as those for an entity that was despawned
    /// meanwhile. Each has the name of its system. O(1).
    pub fn skipped(&self) -> &[(String, Skipped)] {
        &self.skipped
    }

    /// Tends every system, also those of nested schedules.
    fn tend(&mut self, phase: &mut Phase<'_>, world: &mut World, run: &mut Run) {
        for stage in &mut self.stages {
            match stage {
                Stage::Shared(stage) => stage.tend(phase, world, run),
                Stage::Alone(stage) => stage.tend(phase, world, run),
            }
        }
    }

    fn run_stages(&mut self, world: &mut World, run: &mut Run) {
        let is_timed = self.sampler.is_due(run.settings);
        for stage in &mut self.stages {
            match stage {
                Stage::Shared(stage) => stage.run(world, is_timed, run),
                Stage::Alone(stage) => stage.run(world, is_timed, run),
            }
            run.apply_resource(&self.name, world);
        }
        if is_timed && !self.stages.iter().any(Stage::awaits_heavy_run) {
            let times = self.stages.iter().flat_map(Stage::labels).map(|label| label.time);
            self.sampler.plan_next(times);
        }
    }
}

impl Stage {
    fn awaits_heavy_run(&self) -> bool {
        match self {
            #[cfg(feature = "rayon")]
            Stage::Shared(stage) => stage.estimate.awaits_heavy_run(),
            _ => false,
        }
    }

    fn labels(&self) -> impl Iterator<Item = &run::Label> {
        let (shared, alone) = match self {
            Stage::Shared(stage) => (&stage.labels[..], None),
            Stage::Alone(stage) => (&[][..], Some(&stage.label)),
        };
        shared.iter().chain(alone)
    }
}
