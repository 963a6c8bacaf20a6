//! The indexes of evicted entities, which a world holds for a while.

use ecs_query::{Archive, Eid, Kept, World};

use crate::{cells, eid, numbers, registry};

fn archive() -> Archive {
    Archive::in_memory(registry()).unwrap()
}

fn address(world: &World, number: u64) -> *const u64 {
    &*world.get::<u64>(eid(number)).unwrap()
}

#[test]
fn a_cell_that_was_evicted_lately_returns_without_moving_another_entity() {
    let (mut world, mut archive) = (cells(100, 100), archive());
    let before = address(&world, 1101);
    archive.evict(&mut world, [10]).unwrap();
    (0..200).for_each(|_| world.update());
    assert_eq!((world.count_indexes(), address(&world, 1101)), ((10_000, 100), before));
    archive.reload(&mut world, [10]).unwrap();
    assert_eq!((world.count_indexes(), address(&world, 1101)), ((10_000, 0), before));
}

#[test]
fn a_world_holds_indexes_for_half_of_its_entities_and_4096_more() {
    let (mut world, mut archive) = (cells(400, 100), archive());
    for group in (0..400).step_by(2) {
        archive.evict(&mut world, [group]).unwrap();
        world.update();
        assert!(world.count_indexes().1 as usize <= world.len() / 2 + 4096);
    }
    assert!(world.count_indexes().1 as usize > world.len() / 2);
    for group in (0..400).step_by(2) {
        archive.reload(&mut world, [group * 7 % 400]).unwrap();
        world.update();
    }
    world.check_invariants();
    assert!(numbers(&world).into_iter().eq(1..=40_000));
}

#[test]
fn no_index_is_held_for_an_evicted_entity_that_is_despawned() {
    let (mut world, mut archive) = (cells(3, 100), archive());
    archive.evict(&mut world, [0, 1]).unwrap();
    world.release_unloaded([0]);
    world.despawn_unloaded(eid(150)).unwrap();
    assert_eq!(world.count_indexes(), (300, 99));
}

#[test]
fn a_cell_whose_indexes_are_gone_returns_without_copying_distant_values() {
    let (mut world, mut archive) = (cells(300, 100), archive());
    let mut all = Kept::<(Eid, &u64)>::new();
    archive.evict(&mut world, [10]).unwrap();
    world.compact();
    let before = address(&world, 5000);
    assert_eq!((world.count_indexes(), all.on(&world).count()), ((29_900, 0), 29_900));
    archive.reload(&mut world, [10]).unwrap();
    assert_eq!(address(&world, 5000), before);
    let mut query = all.on(&world);
    let found = query.iter().map(|(eid, &number)| (eid.get(), number));
    assert!(found.eq((1..=30_000).map(|number| (number, number))));
}

#[test]
fn dropping_the_last_checkpoint_releases_only_the_indexes_that_were_held_for_it() {
    let (mut world, mut archive) = (cells(100, 100), archive());
    archive.evict(&mut world, 10..30).unwrap();
    let checkpoint = world.checkpoint(registry().cloned::<u64>()).unwrap();
    (1..=50).for_each(|number| world.despawn(eid(number)).unwrap());
    assert_eq!(world.count_indexes().1, 2050);
    drop(checkpoint);
    world.update();
    assert_eq!(world.count_indexes().1, 2000);
}

#[test]
fn too_many_evictions_release_no_index_that_is_held_for_a_rollback() {
    let (mut world, mut archive) = (cells(400, 100), archive());
    let _checkpoint = world.checkpoint(registry().cloned::<u64>()).unwrap();
    (0..400).for_each(|cell| world.despawn(eid(cell * 100 + 1)).unwrap());
    archive.evict(&mut world, 0..400).unwrap();
    world.update();
    // Reloading takes back every index that is held for an evicted entity.
    archive.reload(&mut world, 0..400).unwrap();
    assert_eq!(world.count_indexes().1, 400);
}
