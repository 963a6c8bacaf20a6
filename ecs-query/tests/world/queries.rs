use ecs_query::{Despawning, Eid, Error, Flag, Has, World};

use crate::probe::{Blue, Red, eid, holders, numbered};

#[test]
fn twelve_components_are_spawned_and_queried_together() {
    let mut world = World::new();
    world.spawn((1u8, 2u16, 3u32, 4u64, 5i8, 6i16, 7i32, 8i64, 9f32, 10f64, 'k', Red));
    type All<'a> = (
        &'a u8,
        &'a u16,
        &'a u32,
        &'a u64,
        &'a i8,
        &'a i16,
        &'a i32,
        &'a i64,
        &'a f32,
        &'a f64,
        &'a char,
        &'a Red,
    );
    let mut query = world.query::<All<'_>>();
    assert_eq!(query.single(), Ok((&1, &2, &3, &4, &5, &6, &7, &8, &9.0, &10.0, &'k', &Red)));
}

#[test]
fn types_that_the_world_has_never_seen_are_simply_absent() {
    let world = numbered(2);
    assert_eq!(world.query::<&Red>().count() + world.query::<&u32>().with::<u8>().count(), 0);
    assert_eq!(world.query::<()>().with_any::<(Red, u8)>().count(), 0);
    assert_eq!(world.query::<()>().with_any::<(Red, u32)>().without::<Blue>().count(), 2);
    assert_eq!(world.query::<(Option<&mut u8>, Has<Red>)>().first(), Some((None, false)));
    assert_eq!(world.query::<&u8>().single(), Err(Error::NoMatch));
    assert_eq!(world.query::<&u32>().single(), Err(Error::SeveralMatches));
}

#[test]
fn a_flag_makes_and_enlarges_its_tag_through_a_shared_world() {
    let mut world = World::new();
    for round in 1..=3 {
        world.spawn_batch(std::iter::repeat_n((), 5000)).unwrap();
        world.query::<(Flag<Red>, Flag<Blue>)>().get(eid(round * 5000)).unwrap().1.set();
    }
    (1..4000).for_each(|n| world.despawn(eid(n)).unwrap());
    world.compact();
    assert_eq!(
        (holders::<Blue>(&world), holders::<Red>(&world)),
        (vec![5000, 10_000, 15_000], vec![])
    );
    assert_eq!(world.remove::<Blue>(eid(5000)), Some(Blue));
}

#[test]
fn a_flag_takes_effect_at_once_while_the_query_filters_on_it() {
    let world = numbered(3000);
    let mut visits = 0;
    for (eid, red) in &mut world.query::<(Eid, Flag<Red>)>().without::<Red>() {
        red.set();
        assert!(red.get() && world.has::<Red>(eid));
        visits += 1;
    }
    world.query::<Flag<Red>>().with::<Red>().for_each(|red| {
        red.clear();
        visits += 1;
    });
    assert_eq!((visits, holders::<Red>(&world)), (6000, vec![]));
}

#[test]
fn despawning_entities_act_as_usual_until_update_and_can_be_spared() {
    let mut world = numbered(3);
    [1, 2].into_iter().for_each(|n| world.despawn_later(eid(n)).unwrap());
    world.compact();
    assert!(world.query::<&u32>().with::<Despawning>().iter().eq(&[1, 2]));
    world.remove::<Despawning>(eid(2));
    world.update();
    assert_eq!(holders::<u32>(&world), [2, 3]);
}

#[test]
fn a_world_shows_what_it_holds() {
    let mut world = numbered(2);
    let both = world.spawn_in(4, (1u32, 'c'));
    world.despawn(eid(1)).unwrap();
    world.insert_resource(0.5f32);
    assert_eq!(world.component_names(both), Ok(vec!["char", "u32"]));
    assert_eq!(
        format!("{world:?}"),
        r#"World { entities: 2, unloaded: 0, next_eid: 4, groups: 1, components: {"char": 1, "u32": 2}, resources: ["f32"] }"#
    );
    let memory = world.memory();
    assert!(memory.pools.iter().map(|pool| pool.0).eq(["char", "u32"]));
    assert!(memory.groups.iter().map(|group| group.0).eq([4]) && memory.total() > memory.column);
}

#[test]
fn a_query_does_not_find_an_eid_that_is_yet_to_be_handed_out() {
    let world = numbered(3);
    assert_eq!(world.query::<Eid>().get(Eid::new(4).unwrap()), None);
}

#[test]
fn worlds_queries_and_iterators_keep_their_auto_traits() {
    fn is_shared<T: Send + Sync>(_: &T) {}
    fn is_unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>(_: &T) {}
    let world = numbered(1);
    let mut query = world.query::<Eid>();
    is_shared(&(&world, &query));
    is_unwind_safe(&query.iter());
    assert_eq!(query.count(), 1);
}

/// How long it stays depends on the clock, so the tests of `query/share.rs` check that on a
/// simulated one. This is not in `parallel.rs`, since the rest of the pass may move to the global
/// pool, where ThreadSanitizer cannot follow it.
#[test]
#[cfg(feature = "rayon")]
fn a_parallel_pass_without_a_chunk_size_begins_on_the_calling_thread() {
    let (world, caller) = (numbered(1024), std::thread::current().id());
    world
        .query::<&u32>()
        .par_for_each(|&n| assert!(n > 1 || std::thread::current().id() == caller));
}

#[test]
fn an_unordered_pass_visits_each_match_once_in_an_order_that_compaction_does_not_change() {
    let mut world = numbered(5000);
    for n in 1..=5000 {
        (n % 2 == 0).then(|| world.insert(eid(n), (1u8,)).unwrap());
        (n % 3 == 0).then(|| world.insert(eid(n), (1u16,)).unwrap());
        (n % 50 == 0).then(|| world.insert(eid(n), (1u64,)).unwrap());
        (n % 5 == 0).then(|| world.insert(eid(n), (1i8,)).unwrap());
        (n % 7 == 0).then(|| world.despawn(eid(n)).unwrap());
    }
    let visit = |world: &World| {
        let mut order = Vec::new();
        let mut query = world.query::<(&u32, Option<&u8>, Has<u16>, Option<&u64>, Option<&i8>)>();
        query.for_each_unordered(|(&n, a, b, c, d)| {
            assert_eq!(
                [a.is_some(), b, c.is_some(), d.is_some()],
                [2, 3, 50, 5].map(|k| n % k == 0)
            );
            order.push(n);
        });
        order
    };
    let mut order = visit(&world);
    world.compact();
    assert_eq!(visit(&world), order);
    assert!(order.is_sorted_by_key(|n| [50, 3, 2].map(|k| n % k == 0)));
    order.sort();
    assert!(order.into_iter().eq((1..=5000).filter(|n| n % 7 != 0)));
}

#[test]
fn optional_values_are_right_at_every_density_in_pages_that_match_whole() {
    for step in [1, 2, 5, 20, 50, 700] {
        let mut world = numbered(2500);
        (1..=2500).step_by(step).for_each(|n| world.insert(eid(n), ([n; 3],)).unwrap());
        let expected = |n: u32| (n as usize - 1).is_multiple_of(step).then_some([n.into(); 3]);
        let mut query = world.query::<(&u32, Option<&[u64; 3]>, Has<[u64; 3]>)>();
        let visits = query.fold(0, |visits, (&n, value, has)| {
            assert_eq!((value.copied(), has), (expected(n), expected(n).is_some()));
            visits + 1
        });
        assert_eq!(visits, 2500);
    }
}

#[test]
fn few_matches_among_common_components_are_all_found_in_order() {
    let mut world = numbered(200_000);
    // Most pages have about ten matches, and a stretch in the middle has many.
    let is_match = |n: &u32| n.is_multiple_of(97) || (90_000..93_000).contains(n);
    for n in 1..=200_000 {
        (n % 2 == 0 || is_match(&n)).then(|| world.insert(eid(n.into()), (n as u16,)).unwrap());
        (n % 2 == 1 || is_match(&n)).then(|| world.insert(eid(n.into()), (n as i64,)).unwrap());
    }
    let mut found = Vec::new();
    world.query::<(&u32, &u16, Option<&i64>)>().with::<i64>().for_each(|(&n, &low, wide)| {
        assert_eq!((low, wide), (n as u16, Some(&n.into())));
        found.push(n);
    });
    assert!(found.into_iter().eq((1..=200_000).filter(is_match)));
}

#[test]
fn get_finds_exactly_the_live_eids_of_a_world_with_and_without_holes() {
    let mut world = World::with_first_eid(eid(100));
    world.spawn_batch((100..3100u32).map(|n| (n,))).unwrap();
    let check = |world: &World, is_live: fn(u64) -> bool| {
        let mut query = world.query::<&u32>();
        for n in (1..3200).chain([(1 << 32) + 100, u64::MAX - 1]) {
            assert_eq!(query.get(eid(n)).map(|&own| u64::from(own)), is_live(n).then_some(n));
        }
    };
    check(&world, |n| (100..3100).contains(&n));
    for (gone, is_live) in [
        (100, (|n| (101..3100).contains(&n)) as fn(u64) -> bool),
        (3099, |n| (101..3099).contains(&n)),
        (2000, |n| (101..3099).contains(&n) && n != 2000),
    ] {
        world.despawn(eid(gone)).unwrap();
        check(&world, is_live);
        world.compact();
        check(&world, is_live);
    }
}
