//! The behaviour of systems and schedules on one thread.

mod adding;
mod failures;
mod messages;
mod params;
mod running;
mod state;
mod time;

use ecs_query::World;
use ecs_systems::{ResMut, Schedule, Threads};

#[derive(Clone, Copy, Default)]
struct Red;

type Log = Vec<String>;

/// A world with the numbers from 1 to 4, of which the even ones are red, and a [`Log`].
fn world() -> World {
    let mut world = World::new();
    for number in 1..=4u32 {
        world.spawn(ecs_query::Bundle::and_maybe(
            (number,),
            number.is_multiple_of(2).then_some((Red,)),
        ));
    }
    world.insert_resource(Log::new());
    world
}

fn schedule(name: &str) -> Schedule {
    let mut schedule = Schedule::new(name);
    schedule.set_threads(Threads::Never);
    schedule
}

fn note(log: &mut ResMut<Log>, what: impl std::fmt::Debug) {
    log.push(format!("{what:?}"));
}

/// Runs the schedule, and takes what it has logged.
fn run(schedule: &mut Schedule, world: &mut World) -> Log {
    schedule.run(world).unwrap();
    std::mem::take(&mut world.resource_mut::<Log>())
}

fn numbers(world: &World) -> Vec<u32> {
    world.query::<&u32>().iter().copied().collect()
}
