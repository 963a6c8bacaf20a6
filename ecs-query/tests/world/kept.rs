use ecs_query::{Changed, Eid, Error, Flag, Kept, Registry, View, World};

use crate::probe::{Red, eid, explode, holders, numbered, with_fuse};

const MANY: u32 = if cfg!(miri) { 2100 } else { 40_000 };

/// Every entity has its number, and every `stride`th has it as a `u64` too.
fn mixed(stride: usize) -> World {
    let mut world = numbered(MANY);
    (1..=u64::from(MANY)).step_by(stride).for_each(|n| world.insert(eid(n), (n,)).unwrap());
    world
}

fn assert_agrees(kept: &mut Kept<(Eid, &u32, &u64)>, world: &World) {
    assert!(kept.on(world).iter().eq(&mut world.query::<(Eid, &u32, &u64)>()));
}

#[test]
fn a_kept_query_follows_values_that_move_without_any_match_changing() {
    for stride in [1, 2, 9, 27, 400] {
        let (mut world, mut kept) = (mixed(stride), Kept::new());
        world.remove::<u32>(eid(2));
        assert_agrees(&mut kept, &world);
        world.insert(eid(2), (0u64,)).unwrap();
        assert_agrees(&mut kept, &world);
        world.remove::<u64>(eid(2));
        assert_agrees(&mut kept, &world);
        world.shrink_to_fit();
        assert_agrees(&mut kept, &world);
    }
}

#[test]
fn a_kept_query_tells_apart_worlds_with_the_same_history() {
    let ([first, second], mut kept) = ([mixed(3), mixed(3)], Kept::new());
    second.query::<&mut u64>().for_each(|n| *n += 1);
    for world in [&first, &second, &first] {
        assert_agrees(&mut kept, world);
    }
    drop(first);
    assert_agrees(&mut kept, &mixed(3));
}

#[test]
fn a_kept_query_notices_a_restore_to_a_world_with_the_same_versions() {
    let (mut registry, mut kept) = (Registry::new(), Kept::new());
    registry.cloned::<u32>().cloned::<u64>();
    let mut world = mixed(3);
    let mut other = world.try_clone(&registry).unwrap();
    world.remove::<u64>(eid(1));
    other.remove::<u64>(eid(4));
    assert_agrees(&mut kept, &world);
    world.restore(&other, &registry).unwrap();
    assert_agrees(&mut kept, &world);
}

#[test]
fn an_open_kept_query_sees_a_tag_that_changes_between_its_passes() {
    let (world, mut kept) = (numbered(10), Kept::<&u32>::new().with::<Red>());
    let mut query = kept.on(&world);
    assert_eq!(query.count(), 0);
    world.query::<(&u32, Flag<Red>)>().for_each(|(&n, red)| red.set_to(n > 8));
    assert!(query.iter().eq(&[9, 10]));
}

#[test]
fn a_kept_query_may_clear_the_tag_that_it_filters_on() {
    let (world, mut kept) = (numbered(MANY), Kept::<(&u32, Flag<Red>)>::new().with::<Red>());
    world.query::<()>().set_tag::<Red>();
    for step in [2, 3] {
        kept.on(&world).for_each(|(&n, red)| red.set_to(n % step == 0));
    }
    assert!(holders::<Red>(&world).into_iter().eq((6..=MANY.into()).step_by(6)));
}

#[test]
fn a_kept_pass_marks_what_it_writes_and_a_diff_marks_nothing() {
    let (mut world, mut kept) = (mixed(5), Kept::<&mut u32>::new().with::<u64>());
    world.track::<u32>();
    assert_eq!(kept.diff(&world).entered().len(), MANY as usize / 5);
    assert!(holders::<Changed<u32>>(&world).is_empty());
    kept.on(&world).for_each(|n| *n += 1);
    assert_eq!(holders::<Changed<u32>>(&world), holders::<u64>(&world));
}

#[test]
fn a_kept_query_borrows_only_while_it_is_open() {
    let (world, mut kept) = (numbered(3), Kept::<&mut u32>::new());
    let reader = world.query::<&u32>();
    assert_eq!(kept.try_on(&world).err(), Some(Error::Borrowed("u32")));
    drop(reader);
    assert_eq!(with_fuse(0, || kept.on(&world).for_each(|_| explode())), None);
    assert_eq!(world.query::<&u32>().count(), 3);
    assert_eq!(kept.on(&world).count(), 3);
    assert!(matches!(Kept::<(&mut u32, &u32)>::new().try_on(&world), Err(Error::Aliased(_))));
}

#[test]
fn a_diff_leaves_out_who_came_and_went_in_between() {
    let (mut world, mut kept) = (numbered(3), Kept::<&u32>::new());
    assert_eq!(kept.diff(&world).entered(), [1, 2, 3].map(eid));
    let [passing, staying] = [4u32, 5].map(|n| world.spawn((n,)));
    assert_eq!(kept.on(&world).count(), 5);
    [eid(2), passing].into_iter().for_each(|eid| world.despawn(eid).unwrap());
    world.compact();
    let diff = kept.diff(&world);
    assert_eq!((diff.entered(), diff.left()), (&[staying][..], &[eid(2)][..]));
    let diff = kept.diff(&world);
    assert!(diff.entered().is_empty() && diff.left().is_empty());
}

#[test]
fn a_kept_query_takes_a_few_bytes_a_match_and_gives_them_back() {
    let (mut world, mut kept) = (mixed(8), Kept::<(&u32, &u64)>::new());
    let matches = kept.on(&world).count();
    assert!(kept.heap_bytes() < matches * 8, "{} bytes", kept.heap_bytes());
    world.remove_all::<u64>();
    assert_eq!(kept.on(&world).count(), 0);
    assert!(kept.heap_bytes() < 1000);
}

#[test]
fn kept_queries_and_views_can_be_sent_and_shared() {
    fn is_shared<T: Send + Sync + Default + 'static>() {}
    is_shared::<(Kept<&mut u32>, View<&mut u32>)>();
}
