use ecs_query::{Bundle, EntityBuilder, Error, World};

use crate::probe::{Red, alive, eid, holders, numbered, wide};

#[test]
fn a_repeated_type_is_refused_at_every_entry() {
    let mut world = numbered(1);
    let built = || EntityBuilder::new().add(wide(1)).build();
    let outcomes = [
        world.try_spawn((wide(1), 5u8, wide(2))).map(drop),
        world.try_spawn_in(1, (wide(1),).and((wide(2),))).map(drop),
        world.try_spawn(built().add(wide(2)).build()).map(drop),
        world.insert(eid(1), (7u32, Red, Red)),
        world.spawn_batch([(wide(1), wide(2))]).map(drop),
        world
            .spawn_batch_in(1, [EntityBuilder::new(), built()].map(|b| b.and((wide(3),))))
            .map(drop),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::DuplicateComponent(_)))));
    assert!(world.query::<&u32>().iter().eq(&[1]));
    assert_eq!((world.len(), alive(), world.spawn(())), (1, 0, eid(2)));
    assert!(world.groups().next().is_none() && world.contains(eid(1)));
}

#[test]
fn a_batch_spawns_what_it_really_yields() {
    struct Lying(std::ops::Range<u32>, usize);
    impl Iterator for Lying {
        type Item = (u32, Red);
        fn next(&mut self) -> Option<(u32, Red)> {
            self.0.next().map(|n| (n, Red))
        }
        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.1, Some(self.1))
        }
    }
    for (real, claimed) in [(3000, 0), (3000, 5), (5, 3000), (0, 9), (1024, 1_000_000)] {
        let mut world = World::new();
        assert_eq!(world.spawn_batch(Lying(0..real, claimed)).unwrap().len(), real as usize);
        world.spawn(());
        assert!(world.query::<&u32>().iter().copied().eq(0..real));
        assert_eq!(holders::<Red>(&world).len(), real as usize);
    }
}

#[test]
fn eid_is_not_reused_after_clear_or_compaction() {
    let mut world = numbered(5);
    world.despawn(eid(5)).unwrap();
    world.compact();
    assert_eq!(world.spawn_in(1, (Red,)), eid(6));
    world.clear();
    let new = world.spawn(());
    assert_eq!((new, world.len(), world.members(1).count()), (eid(7), 1, 0));
    for stale in [1, 6, 8, 1 << 40, u64::MAX].map(eid) {
        assert!(!world.contains(stale) && world.get::<u32>(stale).is_none());
        assert_eq!(world.insert(stale, (Red,)), Err(Error::NoEntity(stale)));
        assert_eq!(world.add_to_group(stale, 1), Err(Error::NoEntity(stale)));
    }
}
