//! Worlds with clusters, in an archive.

use ecs_query::{Eid, World};

use crate::{Place, all_numbers, eid, registry};

/// Spawns so many in each of three groups by turns, and returns their eids.
fn spawn_rounds(world: &mut World, rounds: u64) -> Vec<Eid> {
    (0..3 * rounds).map(|number| world.spawn_in(number as u32 % 3, (number,))).collect()
}

fn clustered() -> World {
    let mut world = World::new();
    world.cluster_in_groups::<u64>();
    spawn_rounds(&mut world, 3);
    world
}

#[test]
fn a_slot_gives_the_eids_that_its_world_would_have() {
    let (place, mut world) = (Place::new(), clustered());
    let mut archive = place.open();
    archive.evict(&mut world, [0]).unwrap();
    archive.unload(&mut world, [2]).unwrap();
    archive.save(&world, "slot").unwrap();
    let (sum, expected) = (world.checksum(&registry()).unwrap(), spawn_rounds(&mut world, 20));
    assert_eq!(expected[..3], [25, 12, 33].map(eid));
    let numbers = all_numbers(&mut archive, world);
    drop(archive);

    let mut archive = place.open();
    let mut loaded = archive.load("slot").unwrap();
    assert_eq!(loaded.checksum(&registry()).unwrap(), sum);
    assert_eq!(spawn_rounds(&mut loaded, 20), expected);
    assert_eq!(all_numbers(&mut archive, loaded), numbers);
}

#[test]
fn blocks_stay_open_when_evicted_entities_return_below_them() {
    let (place, mut world) = (Place::new(), clustered());
    let mut archive = place.open();
    archive.evict(&mut world, [0]).unwrap();
    world.compact();
    archive.reload(&mut world, [0]).unwrap();
    assert_eq!(spawn_rounds(&mut world, 1), [25, 12, 20].map(eid));
    assert_eq!(all_numbers(&mut archive, world), [0, 3, 6, 1, 4, 7, 1, 2, 5, 8, 2, 0]);
}

#[test]
fn the_rollback_of_an_eviction_opens_the_block_of_the_group_again() {
    let (place, mut world) = (Place::new(), clustered());
    let mut archive = place.open();
    let start = world.checkpoint(&registry()).unwrap();
    archive.evict(&mut world, [0]).unwrap();
    world.compact();
    world.rollback(&start, &registry()).unwrap();
    assert_eq!(spawn_rounds(&mut world, 1), [4, 12, 20].map(eid));
    world.check_invariants();
}
