//! Worlds whose single spawns draw their eids from reserved blocks.

mod blocks;
mod limits;
mod reserved;
mod rollbacks;
mod routes;

use ecs_query::{Eid, Registry, World};

use crate::probe::Red;

/// Red entities lie together, and so do those of each group that have a `u32`.
fn clustered() -> World {
    let mut world = World::new();
    world.cluster::<Red>();
    world.cluster_in_groups::<u32>();
    world
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.cloned::<u32>().cloned::<u8>().tag::<Red>("red");
    #[cfg(feature = "serde")]
    registry.saved::<u32>("number", 1).saved::<u8>("small", 1);
    registry
}

fn everybody(world: &World) -> Vec<u64> {
    world.query::<Eid>().iter().map(Eid::get).collect()
}

/// Spawns entities of every kind in a seeded order, and returns their eids.
fn spawn_mixed(world: &mut World, seed: u64, count: u32) -> Vec<Eid> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let spawn = |n| match rng.u32(..4) {
        0 => world.spawn((Red,)),
        1 => world.spawn((n as u8,)),
        _ => world.spawn_in(rng.u32(..20), (n,)),
    };
    (0..count).map(spawn).collect()
}
