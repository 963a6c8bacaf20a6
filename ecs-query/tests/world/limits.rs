use ecs_query::{Eid, Error, World};

use crate::probe::{Red, alive, eid, holders, wide};

#[test]
#[cfg_attr(miri, ignore = "millions of entities")]
fn a_full_world_refuses_clearly_and_despawning_makes_room() {
    let mut world = World::new();
    world.spawn_batch((1..=World::MAX_ENTITIES as u32).map(|n| (n,))).unwrap();
    assert_eq!(world.try_spawn_in(1, (wide(0),)), Err(Error::Full));
    assert_eq!(world.spawn_batch([()]), Err(Error::Full));
    assert_eq!((world.len(), alive(), world.groups().count()), (16_777_215, 0, 0));

    world.insert(eid(16_777_215), (Red,)).unwrap();
    [1, 9_000_000].into_iter().for_each(|n| world.despawn(eid(n)).unwrap());
    let unhinted = (0..3).filter(|_| true).map(|n| (wide(n),));
    assert_eq!(world.spawn_batch_in(1, unhinted), Err(Error::Full));
    assert_eq!((world.len(), alive(), world.groups().count()), (16_777_213, 0, 0));

    assert_eq!(world.spawn((16_777_216u32,)), eid(16_777_216));
    assert_eq!(world.spawn((16_777_217u32,)), eid(16_777_217));
    assert_eq!(world.try_spawn(()), Err(Error::Full));
    let is_right = |&(eid, &n): &(Eid, &u32)| eid.get() == u64::from(n);
    assert_eq!(world.query::<(Eid, &u32)>().iter().filter(is_right).count(), World::MAX_ENTITIES);
    assert_eq!(holders::<Red>(&world), [16_777_215]);
}

#[test]
#[cfg_attr(miri, ignore = "millions of entities")]
fn updates_keep_a_crowded_world_from_filling_its_index_space() {
    let mut world = World::new();
    let mut old = world.spawn_batch(std::iter::repeat_n((), 15_000_000)).unwrap().step_by(3);
    for _ in 0..400 {
        old.by_ref().take(10_000).for_each(|eid| world.despawn(eid).unwrap());
        let had_gaps = world.census::<u32>().1 > 0;
        world.spawn_batch(std::iter::repeat_n((), 10_000)).unwrap();
        assert!(!had_gaps || world.census::<u32>().1 > 0, "a spawn had to compact the world");
        world.update();
    }
}

#[test]
fn eids_run_out_with_a_refusal_and_never_wrap() {
    let mut world = World::with_first_eid(eid(u64::MAX - 3));
    assert_eq!(world.spawn_batch([(); 4]), Err(Error::OutOfEids));
    assert_eq!(world.spawn_batch([(); 4].into_iter().filter(|()| true)), Err(Error::OutOfEids));
    assert_eq!(world.spawn_batch_in(1, [(); 3]).unwrap().last(), Some(Eid::MAX));
    world.tag_groups::<Red>([1]);
    assert_eq!(holders::<Red>(&world), [u64::MAX - 3, u64::MAX - 2, u64::MAX - 1]);
    world.clear();
    assert_eq!(world.try_spawn(()), Err(Error::OutOfEids));
}

#[test]
#[cfg_attr(miri, ignore = "millions of entities")]
fn shrinking_leaves_little_more_than_a_small_world_needs() {
    let build = |count: u32| {
        let mut world = World::new();
        (0..count).for_each(|n| _ = world.spawn_in(n / 100, (n, [n; 3], Red)));
        assert_eq!(world.query::<&u32>().in_groups([count / 200]).count(), count.min(100) as usize);
        let doomed = (0..count).filter(|n| n % (count / 10) != 0);
        doomed.for_each(|n| world.despawn(eid(u64::from(n) + 1)).unwrap());
        world.shrink_to_fit();
        assert_eq!(world.len(), 10);
        world.memory().total()
    };
    let (shrunk, small) = (build(1_000_000), build(10));
    assert!(shrunk < small + 12_000, "{shrunk} against {small}");
}

#[test]
#[cfg_attr(miri, ignore = "millions of entities")]
fn memory_does_not_grow_with_the_entities_that_have_come_and_gone() {
    let mut world = World::new();
    let mut run = |frames: u32| {
        for _ in 0..frames {
            let brief = world.spawn_batch_in(1, (0..2000u32).map(|n| (n, Red))).unwrap();
            brief.for_each(|eid| world.despawn(eid).unwrap());
            world.update();
        }
        world.memory().total()
    };
    let (early, late) = (run(100), run(2000));
    assert!(late < early * 2, "{early} grew to {late}");
}
