//! Reserved eids take nothing from the limit, and little memory.
#![cfg(not(miri))]

use std::iter::repeat_n;

use ecs_query::{Bundle, Eid, Error, World};

use super::{clustered, registry};
use crate::probe::{Red, eid};

/// Spawns a batch that leaves room for so many.
fn fill(world: &mut World, room: usize) {
    world.spawn_batch(repeat_n((), World::MAX_ENTITIES - world.len() - room)).unwrap();
}

/// It has the red entity 1 with its block, and room for so many.
fn crowded(room: usize) -> World {
    let mut world = clustered();
    world.spawn((Red,));
    fill(&mut world, room);
    world
}

#[test]
fn a_million_groups_of_one_leave_room_for_every_entity() {
    let mut world = clustered();
    (0..1_000_000u32).for_each(|n| _ = world.spawn_in(n, (n,)));
    assert_eq!(world.spawn_in(0, (0u32,)), eid(2));
    fill(&mut world, 5000);
    (0..5000u32).for_each(|n| _ = world.spawn_in(n * 400, (n,)));
    assert_eq!(world.len(), World::MAX_ENTITIES);
    assert_eq!(world.try_spawn_in(0, (0u32,)), Err(Error::Full));
    assert!(world.query::<&u32>().in_groups([400]).iter().eq(&[400, 1]));
}

#[test]
fn single_spawns_of_every_kind_fill_the_world_to_its_limit() {
    let mut world = crowded(20_000);
    for n in 0..20_000u32 {
        match n % 8 {
            0 => world.spawn((Red,)),
            1 => world.spawn(()),
            _ => world.spawn_in(n, (n,)),
        };
    }
    assert_eq!(world.try_spawn((Red,)), Err(Error::Full));
    world.despawn(eid(1)).unwrap();
    assert!(world.try_spawn((Red,)).is_ok());
    world.check_invariants();
}

#[test]
fn an_import_and_an_adoption_take_the_room_of_blocks() {
    let mut other = World::new();
    other.spawn_batch([(); 1200]).unwrap();
    assert_eq!(crowded(1200).import(&mut other, &registry()).unwrap().len(), 1200);

    let mut world = World::with_first_eid(eid(5000));
    world.cluster::<Red>();
    world.spawn((Red,));
    fill(&mut world, 1200);
    world.adopt_batch((1..=1200).map(|n| (eid(n), ()))).unwrap();
    assert_eq!(world.try_spawn((Red,)), Err(Error::Full));
    world.check_invariants();
}

#[test]
fn a_batch_that_is_refused_near_the_limit_leaves_the_blocks_open() {
    let mut world = crowded(3000);
    assert_eq!(world.spawn_batch(repeat_n((), 3001).filter(|()| true)), Err(Error::Full));
    assert_eq!(world.spawn((Red,)), eid(2));

    let ends_badly = (0..1900).map(|n| (0u8,).and_maybe((n == 1899).then_some((1u8,))));
    assert!(matches!(world.spawn_batch(ends_badly), Err(Error::DuplicateComponent(_))));
    assert_eq!(world.spawn((Red,)), eid(3));
    world.check_invariants();
}

#[test]
fn a_rollback_opens_the_blocks_that_a_full_world_has_closed() {
    let (mut world, registry) = (crowded(3000), registry());
    let start = world.checkpoint(&registry).unwrap();
    fill(&mut world, 0);
    let full = world.checkpoint(&registry).unwrap();
    world.rollback(&start, &registry).unwrap();
    assert_eq!(world.spawn((Red,)), eid(2));
    world.rollback(&full, &registry).unwrap();
    assert_eq!(world.try_spawn((Red,)), Err(Error::Full));
    world.check_invariants();
}

#[test]
#[cfg(feature = "serde")]
fn a_crowded_world_gives_the_same_eids_after_a_load() {
    let (mut world, mut file) = (crowded(1500), Vec::new());
    world.save(&mut file, &registry()).unwrap();
    let mut loaded = World::load(&file[..], &registry()).unwrap();
    assert_eq!(super::spawn_mixed(&mut loaded, 1, 1500), super::spawn_mixed(&mut world, 1, 1500));
}

#[test]
fn the_last_eids_are_handed_out_where_no_block_fits() {
    let mut world = World::with_first_eid(eid(u64::MAX - 10));
    world.cluster_in_groups::<u32>();
    let eids = [1, 2, 2, 1].map(|group| u64::MAX - world.spawn_in(group, (0u32,)).get());
    assert_eq!(eids, [10, 2, 1, 9]);
    assert_eq!(world.try_spawn_in(2, (0u32,)), Err(Error::OutOfEids));
    assert_eq!(world.query::<Eid>().iter().last(), Some(Eid::MAX));
    world.check_invariants();
}

#[test]
fn shrinking_frees_the_blocks_of_groups_that_have_emptied() {
    let build = |count: u32| {
        let mut world = clustered();
        let eids: Vec<_> = (0..count).map(|n| world.spawn_in(n, (n,))).collect();
        eids[10..].iter().for_each(|&eid| world.despawn(eid).unwrap());
        world.shrink_to_fit();
        world.check_invariants();
        world.memory().total()
    };
    // A world of any size may keep about 400 of the smallest blocks.
    let (shrunk, small) = (build(300_000), build(1000));
    assert!(shrunk < small + small / 2 && shrunk < 100_000, "{shrunk} against {small}");
}

#[test]
fn memory_does_not_grow_with_the_groups_that_have_come_and_gone() {
    let (mut world, mut groups) = (clustered(), 0..);
    let mut run = |frames: u32| {
        for _ in 0..frames {
            let brief: Vec<_> =
                groups.by_ref().take(200).map(|n| world.spawn_in(n, (n,))).collect();
            brief.into_iter().for_each(|eid| world.despawn(eid).unwrap());
            world.update();
        }
        world.memory().total()
    };
    let (early, late) = (run(100), run(2000));
    assert!(late < early * 2, "{early} grew to {late}");
}
