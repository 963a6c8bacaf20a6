//! Kept queries that match nothing, or that are not used for passes.

use ecs_query::{Eid, Flag, Kept, Registry, Term, World};

use crate::probe::{Red, eid, numbered};

/// Runs some frames as a scheduler would, and returns whether the last one could skip the query.
fn settles(kept: &mut Kept<impl Term>, world: &mut World) -> bool {
    let mut frame = || {
        world.update();
        kept.is_known_empty(world) || (kept.on(world).count(), false).1
    };
    (0..6).map(|_| frame()).fold(false, |_, is_empty| is_empty)
}

#[test]
fn a_query_is_known_to_be_empty_until_anything_could_match() {
    let (mut world, mut registry) = (numbered(100), Registry::new());
    registry.cloned::<u32>().cloned::<u8>().tag::<Red>("red");
    let mut kept = Kept::<(&u32, &u8)>::new().without::<Red>();
    assert!(settles(&mut kept, &mut world), "a type is missing");
    world.spawn((1u8,));
    assert!(settles(&mut kept, &mut world), "the types never meet");
    world.insert(eid(5), (1u8, Red)).unwrap();
    assert!(settles(&mut kept, &mut world), "a filter rules it out");

    world.query::<Flag<Red>>().for_each(|red| red.clear());
    assert!(!kept.is_known_empty(&world) && !settles(&mut kept, &mut world));
    let (other, before) =
        (world.try_clone(&registry).unwrap(), world.checkpoint(&registry).unwrap());
    world.despawn(eid(5)).unwrap();
    assert!(settles(&mut kept, &mut world));
    world.rollback(&before, &registry).unwrap();
    assert!(!kept.is_known_empty(&world));
    world.clear();
    assert!(settles(&mut kept, &mut world) && !kept.is_known_empty(&other));
}

#[test]
fn types_that_never_meet_stay_known_as_empty_while_other_kinds_come_and_go() {
    let (mut world, mut kept) = (numbered(5000), Kept::<(&u32, &u8)>::new().with::<Red>());
    world.insert(eid(4000), (1u8,)).unwrap();
    (1..=5000).step_by(2).for_each(|n| world.insert(eid(n), (Red,)).unwrap());
    assert!(settles(&mut kept, &mut world));
    for n in 1..50 {
        world.spawn((7u32,));
        world.despawn(eid(2 * n)).unwrap();
        assert!(kept.is_known_empty(&world));
    }
    world.query::<Flag<Red>>().among([eid(4000)]).for_each(|red| red.set());
    assert!(!kept.is_known_empty(&world) && kept.on(&world).count() == 1);
}

#[test]
fn a_change_to_a_group_is_never_missed() {
    let (mut world, mut kept) = (numbered(100), Kept::<&u32>::new().in_groups([7]));
    settles(&mut kept, &mut world);
    world.add_to_group(eid(5), 7).unwrap();
    assert!(!kept.is_known_empty(&world));
}

#[test]
#[should_panic(expected = "(u32, u8)")]
fn skipping_an_empty_query_does_not_hide_a_type_that_is_named_wrongly() {
    let (mut world, mut kept) = (numbered(1), Kept::<Eid>::new().with::<(u32, u8)>());
    assert!(settles(&mut kept, &mut world));
    world.spawn((1u8,));
    settles(&mut kept, &mut world);
}

#[test]
fn a_query_that_only_serves_lookups_stops_keeping_its_matches_until_the_next_pass() {
    let (mut world, mut kept) = (World::new(), Kept::<(&u32, &u8)>::new());
    world
        .spawn_batch(
            (0..20_000u32)
                .map(|n| ecs_query::Bundle::and_maybe((n,), (n % 2 == 0).then_some((1u8,)))),
        )
        .unwrap();
    assert_eq!(kept.on(&world).count(), 10_000);
    let with_plan = kept.heap_bytes();
    for _ in 0..8 {
        world.spawn(());
        assert_eq!(kept.on(&world).get(eid(3)), Some((&2, &1)));
    }
    assert!(kept.heap_bytes() < with_plan / 20);
    (0..2).for_each(|_| assert_eq!(kept.on(&world).count(), 10_000));
    assert_eq!(kept.heap_bytes(), with_plan);
}
