//! When blocks open and close, and how large they are.

use ecs_query::{Eid, World};

use super::{clustered, everybody, registry, spawn_mixed};
use crate::probe::{Red, eid};

/// The lengths of the runs of consecutive eids.
fn runs(eids: impl Iterator<Item = Eid>) -> Vec<usize> {
    let eids: Vec<_> = eids.map(Eid::get).collect();
    eids.chunk_by(|low, high| low + 1 == *high).map(<[_]>::len).collect()
}

#[test]
fn a_world_without_clusters_counts_its_eids_up() {
    assert!(spawn_mixed(&mut World::new(), 1, 3000).into_iter().eq((1..=3000).map(eid)));
}

#[test]
fn a_type_lies_in_runs_of_a_page_however_its_spawns_are_mixed() {
    let mut world = clustered();
    (0..2500).for_each(|_| _ = (world.spawn((Red,)), world.spawn(())));
    assert_eq!(runs(world.query::<Eid>().with::<Red>().iter()), [1024, 1024, 452]);
}

#[test]
fn the_blocks_of_a_small_group_double_from_8_to_32() {
    let mut world = clustered();
    (0..200u32).for_each(|n| _ = world.spawn_in(n % 2, (n,)));
    assert_eq!(runs(world.members(1)), [8, 16, 32, 32, 12]);
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn the_blocks_of_a_large_group_grow_to_a_page() {
    let mut world = clustered();
    (0..40_000u32).for_each(|n| _ = world.spawn_in(n % 2, (n,)));
    assert_eq!(runs(world.members(1)).into_iter().max(), Some(1024));
}

#[test]
fn the_lowest_and_the_highest_group_have_blocks_of_their_own() {
    let mut world = clustered();
    let mut round =
        || [world.spawn_in(0, (0u32,)), world.spawn_in(u32::MAX, (0u32,)), world.spawn((0u32,))];
    assert_eq!([round(), round()], [[1, 9, 17].map(eid), [2, 10, 18].map(eid)]);
}

#[test]
fn declaring_a_type_again_changes_nothing_unless_its_kind_differs() {
    let mut world = clustered();
    assert_eq!([world.spawn_in(1, (0u32,)), world.spawn((Red,))], [eid(1), eid(9)]);
    world.cluster_in_groups::<u32>();
    world.cluster::<Red>();
    assert_eq!([world.spawn_in(1, (0u32,)), world.spawn((0u32, Red))], [eid(2), eid(10)]);
    world.cluster::<u32>();
    assert_eq!([1, 2].map(|group| world.spawn_in(group, (0u32,)).get()), [1033, 1034]);
    assert_eq!(world.spawn((0u32, Red)), eid(11));
    world.check_invariants();
}

#[test]
fn a_group_gives_up_its_block_when_it_leaves_as_a_whole() {
    let ways: &[fn(&mut World)] = &[
        |world| _ = world.despawn_groups([1]),
        |world| world.despawn_groups_later([1]),
        #[cfg(feature = "archive")]
        |world| _ = ecs_query::Archive::in_memory(registry()).unwrap().unload(world, [1]).unwrap(),
    ];
    for leave in ways {
        let mut world = clustered();
        assert_eq!([1, 2].map(|group| world.spawn_in(group, (0u32,)).get()), [1, 9]);
        leave(&mut world);
        assert_eq!([1, 2].map(|group| world.spawn_in(group, (0u32,)).get()), [17, 10]);
        world.check_invariants();
    }
}

#[test]
fn a_block_outlasts_its_entities_and_every_compaction() {
    let mut world = clustered();
    for expected in 1..=8 {
        assert_eq!(world.spawn_in(1, (0u32,)), eid(expected));
        world.despawn(eid(expected)).unwrap();
        world.update();
        world.shrink_to_fit();
        world.check_invariants();
    }
}

#[test]
fn clearing_keeps_the_declarations_and_gives_up_the_blocks() {
    let mut world = clustered();
    world.spawn((Red,));
    world.clear();
    assert_eq!(
        [world.spawn((Red,)), world.spawn(()), world.spawn((Red,))],
        [1025, 2049, 1026].map(eid)
    );
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn eids_depend_on_no_compaction() {
    let upkeeps: [fn(&mut World); 3] = [|_| {}, World::update, World::shrink_to_fit];
    let [never, paced, always] = upkeeps.map(|upkeep| {
        let (mut world, mut spawned) = (clustered(), Vec::new());
        for round in 0..40 {
            let new = spawn_mixed(&mut world, round, 700);
            new.iter().step_by(2).for_each(|&eid| world.despawn(eid).unwrap());
            world.despawn_groups([round as u32 % 20]);
            spawned.extend(new);
            upkeep(&mut world);
        }
        world.check_invariants();
        (spawned, everybody(&world))
    });
    assert!(never == paced && never == always);
}

#[test]
fn a_clone_and_a_restored_world_give_the_eids_of_their_original() {
    let (mut world, mut other) = (clustered(), World::new());
    spawn_mixed(&mut world, 1, 300);
    other.cluster::<u8>();
    spawn_mixed(&mut other, 2, 300);
    other.restore(&world, &registry()).unwrap();
    let mut clone = world.try_clone(&registry()).unwrap();
    let expected = spawn_mixed(&mut world, 3, 900);
    assert_eq!(spawn_mixed(&mut clone, 3, 900), expected);
    assert_eq!(spawn_mixed(&mut other, 3, 900), expected);

    other.restore(&World::new(), &registry()).unwrap();
    assert_eq!([other.spawn((Red,)), other.spawn(())], [eid(1), eid(2)]);
    other.check_invariants();
}

#[test]
fn churn_in_many_groups_leaves_the_block_of_a_type_open() {
    let mut world = clustered();
    for frame in 0..20 {
        world.spawn((Red,));
        let brief: Vec<_> = (0..500u32).map(|n| world.spawn_in(frame * 500 + n, (n,))).collect();
        brief.into_iter().for_each(|eid| world.despawn(eid).unwrap());
    }
    assert_eq!(runs(world.query::<Eid>().with::<Red>().iter()), [20]);
}
