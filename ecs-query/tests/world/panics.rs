use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ecs_query::{Bundle, Commands, Eid, EntityBuilder, Registry, World};

use crate::probe::{Wide, alive, eid, explode, holders, probe, wide, with_fuse};

/// Entities 1 to 5 are in group 1, and 6 is not. Each has a `Wide` with its number.
fn six() -> World {
    let mut world = World::new();
    world.spawn_batch_in(1, (1..=5).map(|n| (wide(n),))).unwrap();
    world.spawn((wide(6),));
    world
}

fn five() -> impl Iterator<Item = Eid> {
    (1..=5).map(eid)
}

#[test]
fn the_third_of_five_destructors_panicking_drops_nothing_twice() {
    type Case = (fn(&mut World), &'static [u64]);
    let cases: [Case; 8] = [
        (
            |w| five().for_each(|e| w.insert(e, (wide(e.get() as u32),)).unwrap()),
            &[1, 2, 3, 4, 5, 6],
        ),
        (|w| five().for_each(|e| drop(w.remove::<Wide>(e))), &[4, 5, 6]),
        (|w| five().for_each(|e| w.despawn(e).unwrap()), &[4, 5, 6]),
        (|w| _ = w.despawn_groups([1]), &[6]),
        (|w| w.remove_all::<Wide>(), &[]),
        (World::clear, &[]),
        (
            |w| {
                w.despawn_groups_later([1]);
                w.update();
            },
            &[6],
        ),
        (
            |w| {
                let mut commands = Commands::new();
                five().for_each(|e| commands.despawn(e));
                commands.spawn((wide(7),));
                commands.apply(w);
            },
            &[4, 5, 6],
        ),
    ];
    for (change, survivors) in cases {
        let mut world = six();
        assert_eq!(with_fuse(3, || change(&mut world)), None);
        world.compact();
        assert_eq!((&holders::<Wide>(&world)[..], alive()), (survivors, survivors.len()));
        assert!(world.query::<(Eid, &Wide)>().iter().all(|(eid, w)| eid.get() == u64::from(w.0)));
    }
    assert_eq!((with_fuse(3, || drop(six())), alive()), (None, 0));
}

#[test]
fn a_panic_in_one_component_still_stores_and_drops_the_others() {
    let mut world = World::new();
    let eid = world.spawn((wide(1), probe(), 1u32));
    assert_eq!(with_fuse(1, || world.insert(eid, (wide(2), probe(), 2u32))), None);
    assert_eq!((*world.get::<u32>(eid).unwrap(), alive()), (2, 2));
    assert_eq!(with_fuse(1, || world.despawn(eid)), None);
    assert_eq!((world.len(), alive()), (0, 0));
}

#[test]
fn a_batch_that_panics_leaves_whole_entities() {
    let mut world = World::new();
    let bundles = (0..3000).map(|n| if n == 1500 { explode() } else { (wide(n), n) });
    assert_eq!(with_fuse(0, || world.spawn_batch_in(1, bundles)), None);
    assert_eq!([world.len(), alive(), world.count_members(1)], [1500; 3]);
    assert_eq!(world.query::<(&Wide, &u32)>().iter().filter(|(w, n)| w.0 == **n).count(), 1500);
    let next = world.spawn(());
    assert!(next == eid(1501) && world.component_names(next).unwrap().is_empty());
}

#[test]
fn a_closure_that_panics_releases_its_borrows() {
    let world = six();
    assert_eq!(
        with_fuse(0, || world.query::<&mut Wide>().in_groups([1]).for_each(|_| explode())),
        None
    );
    assert_eq!(world.query::<&mut Wide>().in_groups([2]).count(), 0);
}

#[test]
fn a_clone_that_panics_leaks_nothing_and_spares_the_source() {
    let (source, mut target, mut registry) = (six(), World::new(), Registry::new());
    registry.cloned::<Wide>();
    assert!(with_fuse(3, || source.try_clone(&registry)).is_none());
    assert!(with_fuse(3, || source.extract(five(), &registry)).is_none());
    assert!(with_fuse(3, || target.stamp(&source, &registry)).is_none());
    assert!(with_fuse(3, || target.restore(&source, &registry)).is_none());
    assert_eq!((alive(), target.len(), source.query::<&mut Wide>().count()), (6, 0, 6));
}

#[test]
fn every_destructor_panicking_with_a_payload_that_panics_drops_nothing_twice() {
    thread_local!(static DROPS: Cell<u32> = const { Cell::new(0) });
    /// All but the first panic when they are dropped.
    struct Payload(u32);
    impl Drop for Payload {
        fn drop(&mut self) {
            if self.0 > 0 {
                resume_unwind(Box::new(Payload(self.0 / 2)));
            }
        }
    }
    #[derive(Clone)]
    struct Bomb<const KIND: u8>(bool);
    impl<const KIND: u8> Drop for Bomb<KIND> {
        fn drop(&mut self) {
            if self.0 {
                resume_unwind(Box::new(Payload(DROPS.replace(DROPS.get() + 1))));
            }
        }
    }
    let changes: [fn(&mut World); 9] = [
        |w| _ = w.despawn_groups([1]),
        |w| _ = w.despawn(eid(1)),
        |w| _ = w.insert(eid(1), (Bomb::<0>(false), Bomb::<1>(false))),
        |w| {
            _ = w.insert(
                eid(1),
                EntityBuilder::new().add(Bomb::<0>(false)).build().and((Bomb::<1>(false),)),
            )
        },
        |w| w.remove_all::<Bomb<0>>(),
        |w| _ = w.restore(&World::new(), &Registry::new()),
        |w| drop(std::mem::take(w)),
        World::clear,
        |w| {
            w.despawn_groups_later([1]);
            w.update();
        },
    ];
    for change in changes {
        let mut world = World::new();
        DROPS.set(0);
        world.spawn_batch_in(1, (0..3).map(|_| (Bomb::<0>(true), Bomb::<1>(true)))).unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| change(&mut world))).is_err());
        world.check_invariants();
        let dropped = DROPS.replace(0);
        _ = catch_unwind(AssertUnwindSafe(|| drop(world)));
        assert_eq!(dropped + DROPS.get(), 6);
    }
}

#[test]
fn a_batch_that_is_refused_half_way_leaves_no_slot_behind() {
    let mut world = six();
    let bundles = (0..2000).map(|n| {
        let mut builder = EntityBuilder::new();
        if n == 1500 {
            builder.add(wide(n));
        }
        builder.add(n);
        (wide(n), probe()).and(builder)
    });
    assert!(world.spawn_batch(bundles).is_err());
    world.check_invariants();
    assert_eq!((world.len(), alive()), (6, 6));
}
