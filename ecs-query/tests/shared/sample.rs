//! The world that the fixtures hold, and its types.
#![allow(dead_code, reason = "each test program uses a part")]

use ecs_query::{Despawning, Eid, Registry, World};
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

/// The kind and the payload of each record of a file, but for the one that names its cell files.
pub(crate) fn records(file: &[u8]) -> Vec<(u8, &[u8])> {
    let (mut rest, mut all) = (&file[20..], Vec::new());
    while let Some(([kind, len @ ..], after)) = rest.split_first_chunk::<5>() {
        let (payload, after) = after.split_at(u32::from_le_bytes(*len) as usize);
        all.extend((*kind != 2).then_some((*kind, payload)));
        rest = &after[4..];
    }
    all
}

/// A world with every kind of record. The fixtures hold it, with the values of group 2 in a cell file.
pub(crate) fn sample() -> World {
    let mut world = World::with_first_eid(eid(1000));
    world.spawn_batch_in(1, (0..6u32).map(|n| (n,))).unwrap();
    world.track::<u32>();
    world.insert(eid(1001), (10u32, Red, eid(1006))).unwrap();
    world.spawn_in(2, ());
    world.add_to_group(eid(1006), u32::MAX).unwrap();
    world.spawn((7u32,));
    let newest = world.spawn(());
    [eid(1002), newest].into_iter().for_each(|eid| world.despawn(eid).unwrap());
    world.despawn_later(eid(1004)).unwrap();
    world.insert_resource(bag());
    world
}

/// A world with every kind of cluster and block. A fixture holds it, with group 2 unloaded.
pub(crate) fn clustered_sample() -> World {
    let mut world = World::with_first_eid(eid(1000));
    world.cluster::<Red>();
    world.cluster_in_groups::<u32>();
    world.cluster::<u8>(); // It is not saved.
    (0..9u32).for_each(|n| _ = world.spawn_in(0, (n,)));
    world.spawn((Red,));
    world.spawn(());
    world.spawn_in(u32::MAX, (9u32,));
    let away = world.spawn_in(2, (99u32,));
    world.spawn((10u32,));
    world.track::<u32>();
    world.insert(eid(1008), (18u32,)).unwrap();
    world.despawn(eid(1001)).unwrap();
    world.despawn_groups_later([2]); // That closes its block.
    world.take::<(u32, Despawning)>(away).unwrap();
    world
}
