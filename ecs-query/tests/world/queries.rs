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
