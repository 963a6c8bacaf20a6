//! Saved values that rollbacks leave alone, in entities that go to the archive and come back.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ecs_query::{Archive, Error, Link, Registry, Relation, Status, World};

use crate::{ChildOf, Place, cells, eid, numbers, registry};

#[test]
fn a_value_that_rollbacks_leave_alone_outlasts_the_rollback_of_its_unloading() {
    let mut rules = registry();
    rules.not_rolled_back::<String>().not_rolled_back::<Link<ChildOf>>();
    for evicts in [false, true] {
        let place = Place::new();
        let (mut archive, mut world) = (place.open(), cells(2, 2));
        let start = world.checkpoint(&rules).unwrap();
        world.insert(eid(1), (9u64, String::from("kept"))).unwrap();
        let newcomer = world.spawn(());
        world.relate::<ChildOf>(eid(1), eid(3)).unwrap();
        world.relate::<ChildOf>(eid(2), newcomer).unwrap();
        if evicts { archive.evict(&mut world, [0]) } else { archive.unload(&mut world, [0]) }
            .unwrap();
        archive.flush().unwrap();
        world.rollback(&start, &rules).unwrap();
        world.check_invariants();
        assert_eq!(
            (numbers(&world), &**world.get::<String>(eid(1)).unwrap()),
            (vec![1, 2, 3, 4], "kept")
        );
        assert_eq!([1, 2].map(|n| world.target::<ChildOf>(eid(n))), [Some(eid(3)), None]);

        archive.unload(&mut world, [0]).unwrap();
        archive.set_registry(Registry::new()).unwrap();
        assert_eq!(
            (world.rollback(&start, &rules), world.len()),
            (Err(Error::Unreadable(eid(1))), 2)
        );
    }
}

#[test]
fn a_value_that_rollbacks_leave_alone_outlasts_the_rollback_of_its_reloading() {
    let mut rules = registry();
    rules.not_rolled_back::<String>().not_rolled_back::<Link<ChildOf>>();
    for (evicts, leaves_again) in [(false, false), (false, true), (true, false), (true, true)] {
        let place = Place::new();
        let (mut archive, mut world) = (place.open(), cells(2, 3));
        (1..=3).for_each(|n| world.insert(eid(n), (String::from("old"),)).unwrap());
        world.add_to_group(eid(1), 9).unwrap();
        world.add_to_group(eid(2), 9).unwrap();
        if evicts { archive.evict(&mut world, [0]) } else { archive.unload(&mut world, [0]) }
            .unwrap();
        archive.save(&world, "before").unwrap();
        let start = world.checkpoint(&rules).unwrap();
        archive.reload(&mut world, [9]).unwrap();
        world.insert(eid(1), (9u64, String::from("new"))).unwrap();
        world.remove::<String>(eid(2)).unwrap();
        let newcomer = world.spawn(());
        world.relate::<ChildOf>(eid(1), eid(4)).unwrap();
        world.relate::<ChildOf>(eid(2), newcomer).unwrap();
        if leaves_again {
            archive.evict(&mut world, [0]).unwrap();
        }
        for _ in 0..2 {
            world.rollback(&start, &rules).unwrap();
            world.check_invariants();
            world.spawn(());
        }
        archive.save(&world, "after").unwrap();

        let mut texts = |world: &mut World| {
            assert_eq!(archive.reload(world, [0]).unwrap(), 3);
            [1, 2, 3].map(|n| world.get::<String>(eid(n)).map_or("-".into(), |own| own.clone()))
        };
        assert_eq!(texts(&mut world), ["new", "-", "old"]);
        assert_eq!(numbers(&world), [1, 2, 3, 4, 5, 6]);
        assert_eq!([1, 2].map(|n| world.target::<ChildOf>(eid(n))), [Some(eid(4)), None]);
        for (slot, text) in [("before", "old"), ("after", "new")] {
            let mut loaded = archive.load(slot).unwrap();
            archive.reload(&mut loaded, [9]).unwrap();
            assert_eq!(*loaded.get::<String>(eid(1)).unwrap(), text);
        }
    }
}

#[test]
fn no_number_of_rollbacks_saves_one_who_dies_with_a_target() {
    struct CarriedBy;
    impl Relation for CarriedBy {
        const DIES_WITH_TARGET: bool = true;
    }
    let rules = || {
        let mut rules = registry();
        rules.saved_relation::<CarriedBy>("carried_by").not_rolled_back::<Link<CarriedBy>>();
        rules
    };
    let (mut archive, mut world) = (Archive::in_memory(rules()).unwrap(), cells(2, 2));
    world.relate::<CarriedBy>(eid(1), eid(3)).unwrap();
    world.add_to_group(eid(2), 9).unwrap();
    let start = world.checkpoint(&rules()).unwrap();
    archive.unload(&mut world, [0]).unwrap();
    world.despawn(eid(3)).unwrap();
    let doomed = world.checkpoint(&rules()).unwrap();
    archive.reload(&mut world, [9]).unwrap();
    for checkpoint in [&doomed, &doomed, &start, &doomed] {
        world.rollback(checkpoint, &rules()).unwrap();
    }
    archive.reload(&mut world, [0]).unwrap();
    assert_eq!(numbers(&world), [2, 4]);
}

#[test]
fn rolling_back_again_writes_no_cell_again() {
    let mut rules = registry();
    rules.not_rolled_back::<String>();
    let (mut archive, mut world) = (Archive::in_memory(registry()).unwrap(), cells(1, 100));
    archive.unload(&mut world, [0]).unwrap();
    let start = world.checkpoint(&rules).unwrap();
    archive.reload(&mut world, [0]).unwrap();
    world.insert(eid(1), (String::from("new"),)).unwrap();
    world.rollback(&start, &rules).unwrap();
    archive.flush().unwrap();
    world.rollback(&start, &rules).unwrap();
    world.check_invariants();
    assert_eq!(archive.memory(), 0, "a new cell waits to be written");
    archive.reload(&mut world, [0]).unwrap();
    assert_eq!(*world.get::<String>(eid(1)).unwrap(), "new");
}

#[test]
fn groups_follow_a_value_that_is_left_alone_at_the_cost_of_its_cell() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let set_up = || {
        let mut world = World::new();
        world.group_by(|&n: &u64| {
            CALLS.fetch_add(1, Relaxed);
            n as u32 / 10
        });
        world
    };
    let mut rules = registry();
    rules.not_rolled_back::<u64>();
    let (mut archive, mut host, mut guest) =
        (Archive::in_memory(registry()).unwrap(), set_up(), set_up());
    host.spawn_batch((1..=30_000u64).map(|n| (n,))).unwrap();
    archive.evict(&mut host, 0..=3000).unwrap();
    let start = host.checkpoint(&rules).unwrap();
    archive.reload(&mut host, [1]).unwrap();
    host.remove::<u64>(eid(11)).unwrap();
    *host.get_mut::<u64>(eid(12)).unwrap() = 50_000;
    (0..2).for_each(|_| host.rollback(&start, &rules).unwrap());
    archive.save(&host, "slot").unwrap();
    guest.restore_from(archive.load("slot").unwrap(), &rules);
    for (world, most) in [(&mut host, 100), (&mut guest, 11_000)] {
        CALLS.store(0, Relaxed);
        assert_eq!(archive.reload(world, [5000]).unwrap(), 1);
        assert!(CALLS.load(Relaxed) < most);
        assert_eq!((world.status(eid(11)), world.groups_of(eid(11))), (Status::Live, Ok(vec![])));
        world.check_invariants();
    }
    assert_eq!(host.checksum(&rules).unwrap(), guest.checksum(&rules).unwrap());
}

#[test]
fn memberships_that_followed_a_skipped_type_end_after_a_rollback_too() {
    let (mut archive, mut old) = (Archive::in_memory(registry()).unwrap(), World::new());
    old.group_by(|&n: &u64| n as u32 / 10);
    old.spawn_batch((1..=19u64).map(|n| (n, n.to_string()))).unwrap();
    old.add_to_group(eid(1), 77).unwrap();
    archive.evict(&mut old, [0, 1]).unwrap();
    archive.save(&old, "old").unwrap();

    let mut rules = Registry::new();
    rules.saved::<String>("name", 1).not_rolled_back::<String>();
    rules.saved_relation::<ChildOf>("parent").skip("number");
    archive.set_registry(rules).unwrap();
    let rules = archive.registry().clone();
    let mut world = archive.load("old").unwrap();
    // The second round rewrites the chunks that the first has written.
    for _ in 0..2 {
        let start = world.checkpoint(&rules).unwrap();
        assert_eq!(archive.reload(&mut world, [0, 1]).unwrap(), 19);
        world.insert(eid(2), (String::from("new"),)).unwrap();
        world.rollback(&start, &rules).unwrap();
    }
    archive.save(&world, "new").unwrap();
    for mut world in [archive.load("new").unwrap(), world] {
        assert_eq!(archive.reload(&mut world, [77]).unwrap(), 1);
        assert_eq!(archive.reload(&mut world, [0, 1]).unwrap(), 18);
        assert_eq!(Vec::from_iter(world.groups()), [77]);
        assert_eq!(*world.get::<String>(eid(2)).unwrap(), "new");
        world.check_invariants();
    }
}
