//! What checkpoints keep, and what they cost in clones and memory.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ecs_query::{Changed, Checkpoint, Eid, Error, Flag, Mut, Registry, World};

use crate::probe::{Probe, Red, Wide, alive, eid, holders, numbered, probe, wide, with_fuse};

const MANY: u32 = if cfg!(miri) { 2_100 } else { 50_000 };

thread_local! {
    static CLONES: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, PartialEq)]
struct Counted(u32);

impl Clone for Counted {
    fn clone(&self) -> Counted {
        CLONES.set(CLONES.get() + 1);
        Counted(self.0)
    }
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.cloned::<u32>().cloned::<Counted>().cloned::<Wide>().cloned::<Probe>();
    registry.tag::<Red>("red");
    registry
}

/// Takes a checkpoint, and says how many `Counted` values that cloned.
fn keep(world: &mut World) -> (Checkpoint, usize) {
    CLONES.set(0);
    (world.checkpoint(&registry()).unwrap(), CLONES.get())
}

fn counted() -> (World, Checkpoint) {
    let mut world = World::new();
    world.spawn_batch((1..=MANY).map(|n| (Counted(n),))).unwrap();
    let (first, clones) = keep(&mut world);
    assert_eq!(clones, MANY as usize);
    (world, first)
}

fn is_as_spawned(world: &World) -> bool {
    let mut all = world.query::<(Eid, &Counted)>();
    all.iter().map(|(eid, own)| (eid.get(), own.0)).eq((1..=MANY).map(|n| (n.into(), n)))
}

#[test]
fn checkpoint_clones_just_what_each_route_has_written() {
    type Write = fn(&mut World);
    let routes: [(usize, Write); 10] = [
        (0, |world| world.query::<&Counted>().for_each(|_| {})),
        (1, |world| world.get_mut::<Counted>(eid(7)).unwrap().0 = 0),
        (1, |world| world.insert(eid(7), (Counted(0),)).unwrap()),
        (1, |world| world.query::<&mut Counted>().get(eid(7)).unwrap().0 = 0),
        (MANY as usize, |world| world.query::<&mut Counted>().for_each(|own| own.0 = 0)),
        (MANY as usize, |world| {
            world.query::<Option<&mut Counted>>().for_each(|own| own.unwrap().0 = 0)
        }),
        (9, |world| {
            world.query::<Mut<Counted>>().for_each(|mut own| {
                if own.0 < 10 {
                    own.0 = 0;
                }
            })
        }),
        (1_100, |world| {
            for own in world.query::<&mut Counted>().iter().take(1_100) {
                own.0 = 0;
            }
        }),
        (MANY as usize, |world| {
            let mut query = world.query::<&mut Counted>();
            let mut rest = query.iter();
            rest.next().unwrap().0 = 0;
            rest.for_each(|own| own.0 = 0);
        }),
        (1, |world| {
            world.query::<Eid>().for_each_with(|own, others| {
                if own == eid(1) {
                    others.get_mut::<Counted>(eid(7)).unwrap().0 = 0;
                }
            })
        }),
    ];
    let (mut world, first) = counted();
    for (expected, write) in routes {
        write(&mut world);
        assert_eq!(keep(&mut world).1, expected);
        world.rollback(&first, &registry()).unwrap();
        assert!(is_as_spawned(&world));
    }
}

#[test]
fn loop_that_stops_early_keeps_the_record_of_earlier_writes() {
    let (mut world, first) = counted();
    for stride in [1, 3, 700] {
        world
            .query::<(Eid, Flag<Red>)>()
            .for_each(|(own, red)| red.set_to((own.get() - 1) % stride == 0));
        world.get_mut::<Counted>(eid(1 + 2 * stride)).unwrap().0 = 0;
        world.query::<&mut Counted>().with::<Red>().iter().next().unwrap().0 = 0;
        assert_eq!(keep(&mut world).1, 2);
        world.rollback(&first, &registry()).unwrap();
        assert!(is_as_spawned(&world));
    }
}

#[test]
fn compaction_adds_nothing_to_a_checkpoint_or_a_rollback() {
    let (mut world, first) = counted();
    (1..=100).for_each(|n| world.despawn(eid(n * 3)).unwrap());
    world.compact();
    assert_eq!(keep(&mut world).1, 0);
    let mut watcher = world.watch::<Counted>();
    world.rollback(&first, &registry()).unwrap();
    assert!(CLONES.get() <= 300 && is_as_spawned(&world));
    let changes = watcher.read(&world);
    assert_eq!(
        (changes.added().len(), changes.changed(), changes.removed()),
        (100, &[][..], &[][..])
    );
}

#[test]
fn the_recently_dead_come_back_without_moving_the_living() {
    let (mut world, first) = counted();
    let address = |world: &World| std::ptr::from_ref(&*world.get::<Counted>(eid(600)).unwrap());
    let (before, kill) = (address(&world), |world: &mut World| {
        (1..500).for_each(|n| world.despawn(eid(n)).unwrap());
    });
    kill(&mut world);
    (0..100).for_each(|_| world.update());
    assert_eq!(address(&world), before);
    world.rollback(&first, &registry()).unwrap();
    assert!(address(&world) == before && is_as_spawned(&world));

    // An old checkpoint does not keep the holes open for ever.
    kill(&mut world);
    (0..200).for_each(|_| world.update());
    assert_ne!(address(&world), before);
    world.rollback(&first, &registry()).unwrap();
    assert!(is_as_spawned(&world));
}

#[test]
fn any_checkpoint_can_be_gone_back_to_whichever_are_dropped() {
    let (mut world, registry, mut rng) = (numbered(50), registry(), fastrand::Rng::with_seed(1));
    let state = |world: &World| -> Vec<_> {
        world.query::<(Eid, &u32)>().iter().map(|(e, n)| (e, *n)).collect()
    };
    let mut kept = Vec::new();
    for round in 0..if cfg!(miri) { 60 } else { 3_000 } {
        let (target, _) = rng.choice(state(&world)).unwrap();
        match rng.u8(..3) {
            0 => *world.get_mut::<u32>(target).unwrap() = round,
            1 => _ = world.spawn((round,)),
            _ if world.len() > 1 => world.despawn(target).unwrap(),
            _ => {}
        }
        kept.push((world.checkpoint(&registry).unwrap(), state(&world)));
        if round % 40 == 39 {
            let (checkpoint, then) = &kept[rng.usize(..kept.len())];
            world.rollback(checkpoint, &registry).unwrap();
            assert_eq!(&state(&world), then);
        }
        kept.retain(|_| rng.u8(..100) > 0);
        world.update();
        world.check_invariants();
    }
}

#[test]
fn memory_follows_what_differs_however_long_an_old_checkpoint_is_kept() {
    let (mut world, first) = counted();
    let (one, mut last, mut bullet) = (world.memory().checkpoints, first.clone(), eid(1));
    for tick in 0..if cfg!(miri) { 20 } else { 5_000 } {
        world.get_mut::<Counted>(eid(2 + tick % 50)).unwrap().0 += 1;
        world.despawn(bullet).unwrap();
        bullet = world.spawn_in(tick as u32 % 3, (Counted(0), Red));
        last = keep(&mut world).0;
        world.update();
    }
    let grown = world.memory().checkpoints - one;
    assert!(grown < 100_000, "{grown}");
    world.rollback(&first, &registry()).unwrap();
    assert!(is_as_spawned(&world));

    drop((first, last));
    world.update();
    assert_eq!(world.memory().checkpoints, 0);
}

#[test]
fn memory_is_bounded_while_one_checkpoint_waits() {
    let (mut world, first) = counted();
    let mut sizes = Vec::new();
    for tick in 0..if cfg!(miri) { 20 } else { 40_000 } {
        world.add_to_group(eid(5), tick % 7).unwrap();
        world.remove_from_group(eid(5), (tick + 3) % 7).unwrap();
        world.remove::<Counted>(eid(6));
        world.insert(eid(6), (Counted(tick),)).unwrap();
        sizes.extend((tick % 10_000 == 9_999).then(|| world.memory().checkpoints));
    }
    assert!(sizes.windows(2).all(|pair| pair[1] <= pair[0]), "{sizes:?}");
    world.rollback(&first, &registry()).unwrap();
    assert!(is_as_spawned(&world) && world.groups().count() == 0);
}

#[test]
fn resource_is_cloned_only_after_it_was_lent_for_writing() {
    let mut world = World::new();
    world.insert_resource(Counted(1));
    let (first, clones) = keep(&mut world);
    assert_eq!((clones, world.resource::<Counted>().0), (1, 1));
    assert_eq!(keep(&mut world).1, 0);
    world.resource_mut::<Counted>().0 = 2;
    world.insert_resource(5u32);
    let (second, clones) = keep(&mut world);
    world.remove_resource::<Counted>();

    world.rollback(&first, &registry()).unwrap();
    assert_eq!((clones, world.resource::<Counted>().0, world.has_resource::<u32>()), (1, 1, false));
    assert_eq!(keep(&mut world).1, 0);
    world.rollback(&second, &registry()).unwrap();
    assert_eq!((world.resource::<Counted>().0, *world.resource::<u32>()), (2, 5));
}

#[test]
fn interior_mutability_is_undone_only_for_a_type_that_is_always_copied() {
    struct Hits(AtomicU32);
    impl Clone for Hits {
        fn clone(&self) -> Hits {
            Hits(self.0.load(Relaxed).into())
        }
    }
    for (is_always, expected) in [(false, [2, 2]), (true, [0, 1])] {
        let (mut world, mut registry) = (World::new(), Registry::new());
        if is_always {
            registry.always_copied::<Hits>()
        } else {
            registry.cloned::<Hits>()
        };
        let target = world.spawn((Hits(0.into()),));
        world.insert_resource(Hits(0.into()));
        let checkpoints = [(); 2].map(|()| {
            let checkpoint = world.checkpoint(&registry).unwrap();
            world.get::<Hits>(target).unwrap().0.fetch_add(1, Relaxed);
            world.resource::<Hits>().0.fetch_add(1, Relaxed);
            checkpoint
        });
        for (checkpoint, expected) in checkpoints.iter().zip(expected) {
            world.rollback(checkpoint, &registry).unwrap();
            assert_eq!(world.get::<Hits>(target).unwrap().0.load(Relaxed), expected);
            assert_eq!(world.resource::<Hits>().0.load(Relaxed), expected);
        }
    }
}

#[test]
fn marks_become_what_they_were_and_tracking_stays() {
    let (mut world, registry) = (numbered(3), registry());
    let untracked = world.checkpoint(&registry).unwrap();
    world.track::<u32>();
    world.get_mut::<u32>(eid(1));
    let tracked = world.checkpoint(&registry).unwrap();
    world.clear_changes::<u32>();
    world.get_mut::<u32>(eid(2));
    for (checkpoint, then, later) in
        [(&untracked, vec![], vec![3]), (&tracked, vec![1], vec![1, 3])]
    {
        world.rollback(checkpoint, &registry).unwrap();
        assert_eq!(holders::<Changed<u32>>(&world), then);
        world.get_mut::<u32>(eid(3));
        assert_eq!(holders::<Changed<u32>>(&world), later);
    }
}

#[test]
fn unregistered_type_is_refused_by_a_checkpoint_and_removed_by_a_rollback() {
    let (mut world, registry) = (numbered(3), registry());
    let checkpoint = world.checkpoint(&registry).unwrap();
    world.insert(eid(2), (1u8, 0u32)).unwrap();
    assert_eq!(world.checkpoint(&registry).unwrap_err(), Error::NotCloneable("u8"));
    world.rollback(&checkpoint, &registry).unwrap();
    assert!(holders::<u8>(&world).is_empty() && world.query::<&u32>().iter().eq(&[1, 2, 3]));
}

#[test]
fn checkpoint_of_another_world_or_under_other_rules_is_refused() {
    let (mut world, mut registry) = (numbered(3), registry());
    let checkpoint = world.checkpoint(&registry).unwrap();
    let mut clone = world.try_clone(&registry).unwrap();
    assert_eq!(clone.rollback(&checkpoint, &registry), Err(Error::OtherWorld));
    let _own = clone.checkpoint(&registry).unwrap();
    assert_eq!(clone.rollback(&checkpoint, &registry), Err(Error::OtherWorld));

    registry.not_rolled_back::<u32>();
    assert_eq!(world.rollback(&checkpoint, &registry), Err(Error::RuleChanged("u32")));
    drop(checkpoint);
    world.update();
    let checkpoint = world.checkpoint(&registry).unwrap();
    assert_eq!(world.rollback(&checkpoint, &self::registry()), Err(Error::RuleChanged("u32")));
}

#[test]
fn panic_at_any_step_leaves_all_or_nothing_and_drops_each_value_once() {
    let state = |world: &World| -> Vec<_> {
        let mut all = world.query::<(Eid, &u32, Option<&Wide>)>();
        all.iter().map(|(eid, n, own)| (eid, *n, own.map(|own| own.0))).collect()
    };
    let change = |world: &mut World, round: u32| {
        world.query::<(Eid, Mut<u32>, Mut<Wide>)>().for_each(|(eid, mut n, mut own)| {
            if eid.get() % 3 == 0 {
                (*n, own.0) = (round, round);
            }
        });
        world.despawn(eid(round.into())).unwrap();
        world.spawn((round, wide(round), probe()));
        world.insert_resource(wide(round));
    };
    for fuse in (1..).step_by(if cfg!(miri) { 20 } else { 1 }) {
        let (mut world, registry) = (World::new(), registry());
        world.spawn_batch((0..100u32).map(|n| (n, wide(n), probe()))).unwrap();
        let (first, then) = (world.checkpoint(&registry).unwrap(), state(&world));
        change(&mut world, 1);
        let second = with_fuse(fuse, || world.checkpoint(&registry).unwrap())
            .map(|own| (own, state(&world)));
        change(&mut world, 2);
        let now = state(&world);
        let is_done = with_fuse(fuse, || world.rollback(&first, &registry).unwrap()).is_some();
        world.check_invariants();
        assert!(state(&world) == then || !is_done && state(&world) == now);
        for (checkpoint, then) in second.into_iter().chain([(first, then)]) {
            world.rollback(&checkpoint, &registry).unwrap();
            assert_eq!(state(&world), then);
        }
        with_fuse(fuse, || drop(world));
        assert_eq!(alive(), 0);
        if is_done {
            return assert!(fuse > 30);
        }
    }
}

#[test]
fn resource_under_another_rule_is_refused_and_kept() {
    let (mut world, mut leaving) = (World::new(), registry());
    leaving.not_rolled_back::<u32>();
    world.insert_resource(7u32);
    let checkpoint = world.checkpoint(&leaving).unwrap();
    assert_eq!(world.rollback(&checkpoint, &registry()), Err(Error::RuleChanged("u32")));
    assert_eq!(world.checkpoint(&registry()).unwrap_err(), Error::RuleChanged("u32"));
    assert_eq!(*world.resource::<u32>(), 7);
}

#[test]
fn long_history_is_walked_both_ways_and_dropped_from_either_end() {
    let count = if cfg!(miri) { 40 } else { 2_000 };
    for is_newest_first in [false, true] {
        let (mut world, registry) = (numbered(count), registry());
        let mut kept = std::collections::VecDeque::new();
        for n in 1..=count {
            kept.push_back(world.checkpoint(&registry).unwrap());
            *world.get_mut::<u32>(eid(n.into())).unwrap() = 0;
        }
        let zeros = |world: &World| world.query::<&u32>().iter().filter(|&&n| n == 0).count();
        for at in [0, kept.len() - 1, kept.len() / 3, 1, kept.len() - 1] {
            world.rollback(&kept[at], &registry).unwrap();
            assert_eq!(zeros(&world), at);
        }
        let (ends, before) = ([kept.pop_front(), kept.pop_back()], world.memory().checkpoints);
        while if is_newest_first { kept.pop_back() } else { kept.pop_front() }.is_some() {
            world.update();
        }
        assert!(cfg!(miri) || world.memory().checkpoints < before / 20);
        for (end, expected) in ends.into_iter().flatten().zip([0, count as usize - 1]) {
            world.rollback(&end, &registry).unwrap();
            assert_eq!(zeros(&world), expected);
        }
    }
}

#[test]
fn shrinking_frees_all_that_only_a_dropped_checkpoint_had() {
    let (mut world, _first) = counted();
    world.query::<&mut Counted>().for_each(|own| own.0 = 0);
    world.insert(eid(1), (probe(),)).unwrap();
    let second = keep(&mut world).0;
    world.remove::<Probe>(eid(1));
    let _third = keep(&mut world).0;
    drop(second);
    assert_eq!(alive(), 1);
    world.shrink_to_fit();
    assert_eq!(alive(), 0);
}

#[test]
fn writes_through_mut_are_undone_even_if_they_follow_the_pass_or_it_panics() {
    let mut world = numbered(MANY);
    let first = world.checkpoint(&registry()).unwrap();
    let mut query = world.query_mut::<Mut<u32>>();
    let items: Vec<_> = query.iter().collect();
    items.into_iter().step_by(61).for_each(|mut n| *n = 0);
    drop(query);
    // The flags of the first query are too few for the second.
    world.spawn_batch((0..MANY).map(|_| (0u32,))).unwrap();
    let write_until_it_panics = |mut n: Mut<u32>| *n = 1 / u32::from(*n != MANY / 2 + 2);
    let pass = || world.query::<Mut<u32>>().for_each(write_until_it_panics);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(pass)).is_err());
    world.rollback(&first, &registry()).unwrap();
    assert!(world.query::<&u32>().iter().copied().eq(1..=MANY));
}

#[test]
fn writes_through_mut_are_undone_and_redone_even_if_their_query_is_leaked() {
    let mut world = numbered(10);
    let first = world.checkpoint(&registry()).unwrap();
    let mut query = world.query_mut::<Mut<u32>>();
    query.for_each(|mut n| *n = 0);
    crate::leaks::leak(query);
    let second = world.checkpoint(&registry()).unwrap();
    for (checkpoint, value) in [(&first, 7), (&second, 0)] {
        world.rollback(checkpoint, &registry()).unwrap();
        assert_eq!(world.get_mut::<u32>(eid(7)).copied(), Some(value));
    }
}

#[test]
fn writing_a_rare_type_through_mut_takes_no_memory_for_the_other_entities() {
    let mut world = numbered(MANY);
    world.insert(eid(7), (Counted(1),)).unwrap();
    let (first, _) = keep(&mut world);
    let before = world.memory().tables;
    world.query::<Mut<Counted>>().for_each(|mut own| own.0 = 2);
    assert_eq!(world.memory().tables, before);
    world.rollback(&first, &registry()).unwrap();
    assert_eq!(world.get_mut::<Counted>(eid(7)), Some(&mut Counted(1)));
}
