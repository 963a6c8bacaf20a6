//! The world that the fixtures hold, and its types.
#![allow(dead_code, reason = "each test program uses a part")]

use ecs_query::{Eid, Registry, World};
use serde::{Deserialize, Serialize};

use crate::probe::{Red, eid};

/// Derives all that it takes to save a value and compare what comes back.
macro_rules! values {
    ($($item:item)*) => { $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)* };
}

pub(crate) const WORLD_V1: &[u8] = include_bytes!("../fixtures/world-v1.ecs");
pub(crate) const UNLOADED_V1: &[u8] = include_bytes!("../fixtures/unloaded-v1.ecs");

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Item {
    Coins(u64),
    Sword { name: String, edge: f32 },
}

pub(crate) fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<u32>("number", 1).saved::<Vec<Item>>("bag", 3).saved::<Eid>("link", 1);
    registry.tag::<Red>("red");
    registry
}

pub(crate) fn bytes(world: &World) -> Vec<u8> {
    let mut bytes = Vec::new();
    world.save(&mut bytes, &registry()).unwrap();
    bytes
}

pub(crate) fn bag() -> Vec<Item> {
    vec![Item::Coins(1 << 40), Item::Sword { name: "Zweihänder".into(), edge: 0.5 }]
}

/// A world with every kind of record, and the file of its unloaded group 2. The fixtures hold it.
pub(crate) fn sample() -> (World, Vec<u8>) {
    let mut world = World::with_first_eid(eid(1000));
    world.spawn_batch_in(1, (0..6u32).map(|n| (n,))).unwrap();
    world.track::<u32>();
    world.insert(eid(1001), (10u32, Red, eid(1006))).unwrap();
    world.spawn_in(2, (bag(), Red, eid(1001)));
    world.add_to_group(eid(1006), u32::MAX).unwrap();
    world.spawn((7u32,));
    let newest = world.spawn(());
    [eid(1002), newest].into_iter().for_each(|eid| world.despawn(eid).unwrap());
    world.despawn_later(eid(1004)).unwrap();
    world.insert_resource(bag());
    let mut part = Vec::new();
    world.unload_groups([2], &mut part, &registry()).unwrap();
    (world, part)
}

/// A world with every kind of cluster and block, and an unloaded group 2. A fixture holds it.
pub(crate) fn clustered_sample() -> World {
    let mut world = World::with_first_eid(eid(1000));
    world.cluster::<Red>();
    world.cluster_in_groups::<u32>();
    world.cluster::<u8>(); // It is not saved.
    (0..9u32).for_each(|n| _ = world.spawn_in(0, (n,)));
    world.spawn((Red,));
    world.spawn(());
    world.spawn_in(u32::MAX, (9u32,));
    world.spawn_in(2, (99u32,));
    world.spawn((10u32,));
    world.track::<u32>();
    world.insert(eid(1008), (18u32,)).unwrap();
    world.despawn(eid(1001)).unwrap();
    world.unload_groups([2], Vec::new(), &registry()).unwrap();
    world
}
