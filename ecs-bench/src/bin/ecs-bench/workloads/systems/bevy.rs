//! bevy_ecs's schedule. Its systems walk slices, without change detection.

use std::any::TypeId;

use bevy_ecs::prelude::{IntoScheduleConfigs, IntoSystem, Query, Schedule, SystemSet, World};
use bevy_ecs::schedule::{MultiThreadedExecutor, SingleThreadedExecutor};
use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};

use super::game::*;

/// With `PAR`, each system shares its tables among the threads.
pub(super) struct Bevy<const PAR: bool> {
    world: World,
    schedule: Schedule,
    /// The types of each system, with the written one first.
    systems: Vec<Vec<TypeId>>,
}

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct Nth(usize);

pub(super) fn schedule(has_threads: bool) -> Schedule {
    let threads = rayon::current_num_threads();
    ComputeTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(threads).build());
    let mut schedule = Schedule::default();
    match has_threads {
        true => schedule.set_executor(MultiThreadedExecutor::new()),
        false => schedule.set_executor(SingleThreadedExecutor::new()),
    };
    schedule
}

impl<const PAR: bool> Bevy<PAR> {
    pub(super) fn new(has_threads: bool) -> Self {
        Bevy { world: World::new(), schedule: schedule(has_threads), systems: Vec::new() }
    }

    /// Orders the system after only those that it conflicts with.
    fn add<M>(&mut self, types: Vec<TypeId>, system: impl IntoSystem<(), (), M>) {
        let mut system = IntoSystem::into_system(system).in_set(Nth(self.systems.len()));
        for (at, earlier) in self.systems.iter().enumerate() {
            if earlier.contains(&types[0]) || types.contains(&earlier[0]) {
                system = system.after(Nth(at));
            }
        }
        self.schedule.add_systems(system);
        self.systems.push(types);
    }
}

macro_rules! add {
    ($game:ident $w:ident $($r:ident $name:ident)*) => {
        $game.add(vec![TypeId::of::<$w>() $(, TypeId::of::<$r>())*], |mut query: Query<(&mut $w, $(&$r),*)>| {
            if PAR {
                let tables = query.contiguous_par_iter_mut().unwrap();
                tables.for_each(|(mut w, $($name),*)| rows!(w.bypass_change_detection() $(, $name)*));
            } else {
                for (mut w, $($name),*) in query.contiguous_iter_mut().unwrap() {
                    rows!(w.bypass_change_detection() $(, $name)*);
                }
            }
        })
    };
}

impl<const PAR: bool> Game for Bevy<PAR> {
    fn spawn<A: Part, B: Part>(&mut self, v: f32, is_alive: bool) {
        let body = (Pos::of(v), Vel::of(v), Age::of(v), A::of(v), B::of(v));
        match is_alive {
            true => self.world.spawn((body, Health::of(v), Glow::of(v))),
            false => self.world.spawn(body),
        };
    }

    fn add_1<W: Part>(&mut self) {
        add!(self W);
    }

    fn add_2<W: Part, A: Part>(&mut self) {
        add!(self W A a);
    }

    fn add_3<W: Part, A: Part, B: Part>(&mut self) {
        add!(self W A a B b);
    }

    fn run(&mut self, frames: usize) {
        (0..frames).for_each(|_| self.schedule.run(&mut self.world));
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.world.query::<&T>().iter(&self.world).map(digest).fold(0, u64::wrapping_add)
    }
}
