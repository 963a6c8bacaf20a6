//! Entities come and go beside 1,000 that stay.

use ecs_bench::{Way, Workload};

use crate::engines::Engine;
use crate::parts::*;

/// A step spawns `count` entities and despawns them, `rounds` times, and then ends the frame.
#[derive(Clone, Copy)]
struct Step {
    rounds: usize,
    count: usize,
}

pub(super) fn all() -> Vec<Workload> {
    vec![
        workload("spawn_despawn_pairs", Step { rounds: 1000, count: 1 }),
        workload("spawn_despawn_10K", Step { rounds: 1, count: 10_000 }),
        workload("spawn_despawn_1_update", Step { rounds: 1, count: 1 }),
    ]
}

/// `prepare` makes what spawns one entity.
fn way<E: Engine, S: Fn(&mut E, (Pos, Vel)) -> E::Id + 'static>(
    name: &'static str,
    Step { rounds, count }: Step,
    prepare: impl FnOnce(&E) -> S + 'static,
) -> Way {
    let build = || {
        let mut world = world!(E: Pos, Vel);
        world.create_all((0..1000).map(mover));
        (prepare(&world), world, Vec::new())
    };
    let step = move |(spawn, world, ids): &mut (S, E, Vec<E::Id>)| {
        for _ in 0..rounds {
            (0..count).for_each(|n| ids.push(spawn(world, mover(n))));
            ids.drain(..).for_each(|id| world.kill(id));
        }
        world.end_frame();
    };
    Way::stepped(name, build, step, |(_, world, _)| total!(world, Pos, Vel))
}

fn workload(name: &'static str, step: Step) -> Workload {
    let ways = vec![
        way("ecs", step, |_| ecs_query::World::create),
        #[cfg(feature = "hecs")]
        way("hecs", step, |_| hecs::World::create),
        #[cfg(feature = "shipyard")]
        way("shipyard", step, |_| shipyard::World::create),
        #[cfg(feature = "sparsey")]
        way("sparsey", step, |_| <crate::engines::sparsey::Sparsey>::create),
        #[cfg(feature = "bevy")]
        way("bevy", step, |_| bevy_ecs::world::World::create),
        #[cfg(feature = "flecs")]
        way("flecs/raw", step, |world| {
            let spawner = crate::engines::flecs::Spawner::new(world);
            move |_: &mut _, mover| spawner.spawn(mover)
        }),
    ];
    Workload::new(name, ways)
}
