//! Checkpoints have the declarations and the blocks.

use ecs_query::{Eid, World};

use super::{clustered, everybody, registry, spawn_mixed};
use crate::probe::{Blue, Red, eid, holders};

fn numbers(world: &World) -> Vec<(Eid, u32)> {
    world.query::<(Eid, &u32)>().iter().map(|(eid, &n)| (eid, n)).collect()
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn the_same_calls_give_the_same_eids_after_a_rollback_either_way() {
    let step = |world: &mut World, number: usize| {
        let new = spawn_mixed(world, number as u64, 600);
        new.iter().step_by(3).for_each(|&eid| world.despawn(eid).unwrap());
        world.despawn_groups([number as u32]);
        world.update();
        new
    };
    let (mut world, registry, mut history) = (clustered(), registry(), Vec::new());
    for number in 0..10 {
        let before = (world.checkpoint(&registry).unwrap(), everybody(&world), numbers(&world));
        history.push((before, step(&mut world, number)));
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let number = rng.usize(..history.len());
        let ((checkpoint, all, values), spawned) = &history[number];
        if rng.bool() {
            world.compact();
        }
        world.rollback(checkpoint, &registry).unwrap();
        world.check_invariants();
        assert!(everybody(&world) == *all && numbers(&world) == *values);
        assert!(step(&mut world, number) == *spawned);
    }
}

#[test]
fn an_eid_that_a_rollback_reserves_again_keeps_nothing_of_its_entity() {
    let (mut world, mut registry) = (clustered(), registry());
    registry.not_rolled_back::<Blue>();
    world.spawn((Red,));
    let start = world.checkpoint(&registry).unwrap();
    assert_eq!(world.spawn_in(4, (Red, Blue, 7u8)), eid(2));
    world.rollback(&start, &registry).unwrap();
    assert!(!world.contains(eid(2)) && world.adopt_batch([(eid(2), ())]).is_err());
    assert_eq!(world.spawn((Red,)), eid(2));
    assert_eq!((world.types_of(eid(2)).unwrap().len(), world.members(4).count()), (1, 0));
}

#[test]
fn two_branches_give_the_same_eids_to_other_owners() {
    let (mut world, registry) = (clustered(), registry());
    let start = world.checkpoint(&registry).unwrap();
    let branches = [[1, 2], [2, 1]].map(|groups| {
        world.rollback(&start, &registry).unwrap();
        groups.into_iter().for_each(|group| _ = world.spawn_in(group, (group,)));
        world.checkpoint(&registry).unwrap()
    });
    for (branch, next) in [(0, 2), (1, 10), (0, 2)] {
        world.rollback(&branches[branch], &registry).unwrap();
        assert_eq!(world.spawn_in(1, (1u32,)), eid(next));
        assert!(world.query::<&u32>().in_groups([1]).iter().eq(&[1, 1]));
        world.check_invariants();
    }
}

#[test]
fn a_rollback_opens_a_closed_block_even_if_its_eids_were_adopted() {
    let (mut world, registry) = (clustered(), registry());
    world.spawn_in(1, (1u32,));
    world.spawn((Red,));
    let start = world.checkpoint(&registry).unwrap();
    world.despawn_groups([1]);
    world.compact();
    world.adopt_batch([(eid(2), (Red,))]).unwrap();
    let adopted = world.checkpoint(&registry).unwrap();

    world.rollback(&start, &registry).unwrap();
    assert_eq!((world.spawn_in(1, (2u32,)), holders::<Red>(&world)), (eid(2), vec![9]));
    world.rollback(&adopted, &registry).unwrap();
    assert_eq!((numbers(&world), holders::<Red>(&world)), (vec![], vec![2, 9]));
    world.check_invariants();
}

#[test]
fn a_rollback_takes_a_declaration_back_and_brings_it_again() {
    let (mut world, registry) = (World::new(), registry());
    let before = world.checkpoint(&registry).unwrap();
    world.cluster::<Red>();
    world.spawn((Red,));
    let after = world.checkpoint(&registry).unwrap();
    for (checkpoint, expected) in [(&before, [1, 2]), (&after, [1025, 2]), (&before, [1, 2])] {
        world.rollback(checkpoint, &registry).unwrap();
        assert_eq!([world.spawn(()), world.spawn((Red,))], expected.map(eid));
        world.check_invariants();
    }
}

#[test]
fn blocks_come_back_after_a_clear_or_a_restore() {
    let ways: [fn(&mut World); 2] =
        [World::clear, |world| world.restore(&World::new(), &registry()).unwrap()];
    for replace in ways {
        let (mut world, registry) = (clustered(), registry());
        spawn_mixed(&mut world, 1, 100);
        let start = world.checkpoint(&registry).unwrap();
        let expected = spawn_mixed(&mut world, 2, 100);
        replace(&mut world);
        spawn_mixed(&mut world, 3, 100);
        world.rollback(&start, &registry).unwrap();
        assert_eq!(spawn_mixed(&mut world, 2, 100), expected);
        world.check_invariants();
    }
}
