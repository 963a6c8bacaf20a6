use ecs_query::{Despawning, Eid, Error, World};

use crate::probe::{Red, eid, holders};

fn numbers(mut query: ecs_query::Query<'_, Eid>) -> Vec<u64> {
    query.iter().map(Eid::get).collect()
}

#[test]
fn any_list_of_groups_selects_each_live_member_once() {
    let mut world = World::new();
    for n in 0..6000 {
        let eid = world.spawn_in(n % 2000, ());
        world.add_to_group(eid, (n + 1) % 2000).unwrap();
    }
    world.despawn(eid(2)).unwrap();
    let all: Vec<u64> = (1..=6000).filter(|&n| n != 2).collect();
    let lists: [(Vec<u32>, &[u64]); 4] = [
        ((0..3000).rev().collect(), &all),
        (vec![], &[]),
        (vec![u32::MAX], &[]),
        (vec![1, 2, 1], &[1, 3, 2001, 2002, 2003, 4001, 4002, 4003]),
    ];
    for (groups, expected) in lists {
        world.tag_groups::<Red>(&groups);
        assert_eq!(holders::<Red>(&world), expected);
        assert_eq!(numbers(world.query().in_groups(&groups)), expected);
    }
    assert!(world.groups().eq(0..2000) && world.count_members(7) == 6);
}

#[test]
fn groups_intersect_and_subtract() {
    let mut world = World::new();
    for n in 1..=12 {
        let eid = world.spawn(());
        [2, 3].into_iter().filter(|g| n % g == 0).for_each(|g| _ = world.add_to_group(eid, g));
    }
    assert_eq!(numbers(world.query().in_groups([2]).in_groups([3])), [6, 12]);
    assert_eq!(numbers(world.query().in_groups([3]).not_in_groups([2])), [3, 9]);
    assert_eq!(numbers(world.query().not_in_groups([2, 3])), [1, 5, 7, 11]);
    assert_eq!(world.move_to_group(eid(2), 3, 4), Err(Error::NotInGroup { eid: eid(2), group: 3 }));
    assert!(world.groups().eq([2, 3]));
}

#[test]
fn pruning_any_member_across_wide_gaps_loses_nobody() {
    for dead in 0..3 {
        let mut world = World::new();
        let mut members = Vec::new();
        for gap in [0, 200, 20_000] {
            world.spawn_batch(std::iter::repeat_n((), gap)).unwrap();
            members.push(world.spawn_in(1, ()).get());
        }
        world.despawn(eid(members.remove(dead))).unwrap();
        world.compact();
        for _ in 0..2 {
            world.tag_groups::<Red>([1]);
            assert_eq!(holders::<Red>(&world), members);
            members.push(world.spawn_in(1, ()).get());
        }
    }
}

#[test]
fn selecting_a_group_drops_its_dead_members() {
    let mut world = World::new();
    let eids = world.spawn_batch_in(1, std::iter::repeat_n((), 20_000)).unwrap();
    eids.skip(1).for_each(|eid| world.despawn(eid).unwrap());
    world.compact();
    let bytes = |world: &World| world.memory().groups[0].1;
    let before = bytes(&world);
    world.tag_groups::<Red>([1]);
    assert!(bytes(&world) * 10 < before, "{before} to {}", bytes(&world));
}

#[test]
fn propagation_ends_on_loops_and_reaches_any_depth_in_any_order() {
    let propagated = |parents: &[u64], seed: u64| {
        let mut world = World::new();
        world.spawn_batch(parents.iter().map(|&parent| (Eid::new(parent),))).unwrap();
        world.despawn_later(eid(seed)).unwrap();
        world.propagate::<Despawning, Option<Eid>>(|parent| *parent);
        holders::<Despawning>(&world)
    };
    assert_eq!(propagated(&[1, 2, 1], 1), [1, 3]);
    assert_eq!(propagated(&[2, 3, 1, 0, 9], 3), [1, 2, 3]);
    let depth = if cfg!(miri) { 100 } else { 100_000 };
    assert_eq!(propagated(&(0..depth).collect::<Vec<_>>(), 1).len() as u64, depth);
    assert_eq!(propagated(&(2..depth + 2).collect::<Vec<_>>(), depth).len() as u64, depth);
}

/// A world in which entity `n` is in group `n % 50`, and which has built its reverse index.
fn indexed_world() -> World {
    let mut world = World::new();
    (1..=2000).for_each(|n| _ = world.spawn_in(n % 50, (n,)));
    (1..=200).for_each(|n| assert_eq!(world.groups_of(eid(n)), Ok(vec![n as u32 % 50])));
    assert!(world.check_reverse_index());
    world
}

#[test]
fn the_reverse_index_follows_clones_adoptions_and_rollbacks() {
    let (mut world, mut registry) = (indexed_world(), ecs_query::Registry::new());
    let before = world.checkpoint(registry.cloned::<u32>()).unwrap();
    world.add_to_group(eid(7), 99).unwrap();
    let twin = world.clone_entity(eid(7), &registry).unwrap();
    world.despawn(eid(8)).unwrap();
    world.adopt_batch([(eid(8), ())]).unwrap();
    assert_eq!([twin, eid(8)].map(|eid| world.groups_of(eid).unwrap()), [vec![7, 99], vec![]]);

    world.rollback(&before, &registry).unwrap();
    assert_eq!(world.spawn(()), twin);
    let groups = [eid(7), eid(8), twin].map(|eid| world.groups_of(eid).unwrap());
    assert_eq!(groups, [vec![7], vec![8], vec![]]);
    assert!(world.check_reverse_index());
}

#[test]
fn memory_counts_the_reverse_index_until_idle_updates_free_it() {
    let mut world = indexed_world();
    let indexed = world.memory().tables;
    (0..1100).for_each(|_| world.update());
    assert!(!world.check_reverse_index() && world.memory().tables + 2000 * 8 < indexed);
}

#[test]
fn threads_that_ask_for_groups_at_once_share_one_index() {
    let mut world = indexed_world();
    world.shrink_to_fit();
    let ask = || (1..=2000).all(|n| world.groups_of(eid(n)) == Ok(vec![n as u32 % 50]));
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| assert!(ask()))));
    assert!(world.check_reverse_index());
}

#[test]
#[should_panic(expected = "`u32` is already borrowed")]
fn an_update_refuses_to_regroup_after_a_query_was_leaked_with_its_writes() {
    let mut world = World::new();
    world.group_by(|&group: &u32| group);
    world.spawn((1u32,));
    world.update();
    let mut query = world.query::<ecs_query::Mut<u32>>();
    query.for_each(|mut group| *group = 2);
    crate::leaks::leak(query);
    world.update();
}
