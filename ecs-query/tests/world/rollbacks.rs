//! What follows a rollback, and what it leaves alone.

use std::sync::{Arc, Mutex};

use ecs_query::{Cause, Changed, Eid, Kept, Link, Origin, Registry, Relation, View, World};

use crate::probe::{Red, eid, holders, numbered};

struct Sprite(u32);

struct ChildOf;
impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.cloned::<u32>().tag::<Red>("red").not_rolled_back::<Sprite>();
    registry
}

fn numbers(eids: &[Eid]) -> Vec<u64> {
    eids.iter().map(|eid| eid.get()).collect()
}

/// Gives a world hooks for `u32`, and returns what takes their reports.
fn spy(world: &mut World) -> impl Fn() -> Vec<String> + use<> {
    let events = Arc::new(Mutex::new(Vec::new()));
    let [add, replace, remove] = [(); 3].map(|()| events.clone());
    world.on_add(move |eid, new: &mut u32, origin, _| {
        add.lock()
            .unwrap()
            .extend((origin == Origin::RolledBack).then(|| format!("{eid}: +{new}")));
    });
    world.on_replace(move |eid, old: &mut u32, new, _| {
        replace.lock().unwrap().push(format!("{eid}: {old} to {new}"));
    });
    world.on_remove(move |eid, old: &mut u32, cause, _| {
        remove
            .lock()
            .unwrap()
            .extend((cause == Cause::RolledBack).then(|| format!("{eid}: -{old}")));
    });
    move || std::mem::take(&mut events.lock().unwrap())
}

#[test]
fn hooks_watchers_and_indexes_see_just_what_is_undone() {
    let (mut world, registry) = (numbered(6), registry());
    let events = spy(&mut world);
    let checkpoint = world.checkpoint(&registry).unwrap();
    *world.get_mut::<u32>(eid(1)).unwrap() = 10;
    world.despawn(eid(2)).unwrap();
    world.remove::<u32>(eid(3));
    world.remove::<u32>(eid(4));
    world.insert(eid(4), (40u32,)).unwrap();
    let [_, brief] = [70u32, 80].map(|n| world.spawn((n,)));
    world.despawn(brief).unwrap();
    assert_eq!(world.find(&10u32), Some(eid(1)));
    let mut watcher = world.watch::<u32>();

    world.rollback(&checkpoint, &registry).unwrap();
    assert_eq!(events(), ["4: -40", "7: -70", "2: +2", "3: +3", "4: +4", "1: 10 to 1"]);
    let changes = watcher.read(&world);
    assert_eq!(changes.removed(), [4, 7].map(|n| (eid(n), Cause::RolledBack)));
    assert_eq!((numbers(changes.added()), numbers(changes.changed())), (vec![2, 3, 4], vec![1]));
    assert_eq!([10u32, 1, 2, 70].map(|n| world.find(&n)), [None, Some(eid(1)), Some(eid(2)), None]);

    world.rollback(&checkpoint, &registry).unwrap();
    assert!(events().is_empty() && watcher.read(&world).is_empty());
}

#[test]
fn going_forward_again_redoes_nothing_of_later_checkpoints() {
    let (mut world, registry) = (numbered(3), registry());
    let events = spy(&mut world);
    let first = world.checkpoint(&registry).unwrap();
    *world.get_mut::<u32>(eid(1)).unwrap() = 10;
    let second = world.checkpoint(&registry).unwrap();
    *world.get_mut::<u32>(eid(2)).unwrap() = 20;
    world.despawn(eid(3)).unwrap();
    let _third = world.checkpoint(&registry).unwrap();
    world.rollback(&first, &registry).unwrap();
    events();
    world.rollback(&second, &registry).unwrap();
    assert_eq!(events(), ["1: 1 to 10"]);
}

#[test]
fn what_a_hook_wrote_in_a_rollback_is_in_the_next_checkpoint() {
    let (mut world, registry) = (numbered(1), registry());
    world.on_add(|_, own: &mut u32, _, _| *own += 100);
    let first = world.checkpoint(&registry).unwrap();
    world.despawn(eid(1)).unwrap();
    world.rollback(&first, &registry).unwrap();
    let second = world.checkpoint(&registry).unwrap();
    for (checkpoint, expected) in [(&first, 101), (&second, 201)] {
        *world.get_mut::<u32>(eid(1)).unwrap() = 0;
        world.rollback(checkpoint, &registry).unwrap();
        assert_eq!(*world.get::<u32>(eid(1)).unwrap(), expected);
    }
}

#[test]
fn eid_that_is_handed_out_again_leaves_and_enters() {
    let (mut world, registry) = (World::new(), registry());
    let old = world.spawn_in(1, (1u32,));
    let (mut view, mut bare) = (View::<&u32>::new(), Kept::<Eid>::new());
    view.set_groups([1]);
    let checkpoint = world.checkpoint(&registry).unwrap();
    let first = world.spawn_in(1, (2u32, Red));
    let with_first = world.checkpoint(&registry).unwrap();
    let (mut values, mut tags) = (world.watch::<u32>(), world.watch::<Red>());
    assert_eq!(
        (view.report(&world).entered(), bare.diff(&world).entered()),
        (&[old, first][..], &[old, first][..])
    );

    // It is replaced by a replay, then by a leap between two histories, and then after its own
    // death.
    for round in 0..3 {
        if round == 2 {
            world.despawn(first).unwrap();
        }
        if round == 1 {
            world.rollback(&with_first, &registry).unwrap();
        } else {
            world.rollback(&checkpoint, &registry).unwrap();
            assert_eq!(world.spawn_in(1, (3u32, Red)), first);
        }
        let (report, diff, just) = (view.report(&world), bare.diff(&world), &[first][..]);
        assert_eq!([report.left(), report.entered(), report.changed()], [just, just, &[]]);
        assert_eq!([diff.left(), diff.entered()], [just, just]);
        for changes in [values.read(&world), tags.read(&world)] {
            assert_eq!((changes.removed()[0].0, changes.added()), (first, just));
        }
    }
}

#[test]
fn kept_query_that_rests_through_many_rollbacks_misses_no_new_entity() {
    let (mut world, registry, mut kept) = (numbered(3), registry(), Kept::<Eid>::new());
    let mut checkpoint = world.checkpoint(&registry).unwrap();
    let first = world.spawn(());
    kept.diff(&world);
    for _ in 0..if cfg!(miri) { 5 } else { 1_000 } {
        world.rollback(&checkpoint, &registry).unwrap();
        world.spawn(());
        checkpoint = world.checkpoint(&registry).unwrap();
        world.spawn(());
    }
    assert_eq!(kept.diff(&world).left(), [first]);
}

#[test]
fn entity_that_dies_and_comes_back_stays_in_a_view() {
    let (mut world, registry, mut view) = (World::new(), registry(), View::<&u32>::new());
    let [_, deer] = [1u32, 2].map(|n| world.spawn_in(1, (n,)));
    view.set_groups([1]);
    view.report(&world);
    let checkpoint = world.checkpoint(&registry).unwrap();
    world.despawn(deer).unwrap();
    world.shrink_to_fit();
    world.rollback(&checkpoint, &registry).unwrap();
    let report = view.report(&world);
    assert_eq!([report.left(), report.entered(), report.changed()], [&[][..], &[], &[deer]]);
}

#[test]
fn survivor_keeps_what_is_left_alone_and_nobody_else_gets_it() {
    let (mut world, registry) = (numbered(3), registry());
    world.track::<Sprite>();
    (1..=2).for_each(|n| world.insert(eid(n), (Sprite(0),)).unwrap());
    world.insert_resource(Sprite(0));
    let before = world.checkpoint(&registry).unwrap();
    world.spawn((4u32,));
    let with_another = world.checkpoint(&registry).unwrap();
    world.rollback(&before, &registry).unwrap();

    world.clear_changes::<Sprite>();
    world.despawn(eid(2)).unwrap();
    world.insert(eid(3), (Sprite(3),)).unwrap();
    world.spawn((Sprite(4),));
    world.resource_mut::<Sprite>().0 = 9;
    let mut watcher = world.watch::<Sprite>();
    world.rollback(&with_another, &registry).unwrap();
    assert_eq!((holders::<u32>(&world), holders::<Sprite>(&world)), (vec![1, 2, 3, 4], vec![1, 3]));
    assert_eq!((holders::<Changed<Sprite>>(&world), world.resource::<Sprite>().0), (vec![3], 9));
    assert_eq!(watcher.read(&world).removed(), [(eid(4), Cause::RolledBack)]);
}

#[test]
fn being_left_alone_changes_nothing_for_a_restore() {
    let (mut world, mut registry) = (numbered(1), Registry::new());
    registry.cloned::<u32>().not_rolled_back::<u32>().not_cloned::<Sprite>();
    let (clone, checkpoint) =
        (world.try_clone(&registry).unwrap(), world.checkpoint(&registry).unwrap());
    world.insert(eid(1), (5u32, Sprite(1))).unwrap();
    world.rollback(&checkpoint, &registry).unwrap();
    assert_eq!((*world.get::<u32>(eid(1)).unwrap(), world.has::<Sprite>(eid(1))), (5, true));
    world.restore(&clone, &registry).unwrap();
    assert_eq!((*world.get::<u32>(eid(1)).unwrap(), world.has::<Sprite>(eid(1))), (1, false));
}

#[test]
fn links_come_back_with_their_sources_and_targets() {
    let (mut world, registry) = (numbered(4), registry());
    [(2, 1), (3, 1)]
        .into_iter()
        .for_each(|(s, t)| _ = world.relate::<ChildOf>(eid(s), eid(t)).unwrap());
    let checkpoint = world.checkpoint(&registry).unwrap();
    let newer = world.spawn(());
    [3, 4].into_iter().for_each(|s| _ = world.relate::<ChildOf>(eid(s), newer).unwrap());
    world.despawn(eid(1)).unwrap();
    world.rollback(&checkpoint, &registry).unwrap();
    assert!(world.sources::<ChildOf>(eid(1)).eq([eid(2), eid(3)]) && world.len() == 4);
    assert_eq!((world.spawn(()), world.sources::<ChildOf>(newer).len()), (newer, 0));
    world.check_invariants();
}

#[test]
fn link_that_is_left_alone_goes_only_with_its_target() {
    let (mut world, mut registry) = (numbered(4), registry());
    registry.not_rolled_back::<Link<ChildOf>>();
    let first = world.checkpoint(&registry).unwrap();
    world.despawn(eid(4)).unwrap();
    let without_4 = world.checkpoint(&registry).unwrap();
    world.rollback(&first, &registry).unwrap();
    let newer = world.spawn(());
    for (source, target) in [(1, eid(2)), (2, newer), (3, eid(4))] {
        world.relate::<ChildOf>(eid(source), target).unwrap();
    }
    world.rollback(&without_4, &registry).unwrap();
    assert_eq!((holders::<Link<ChildOf>>(&world), world.len()), (vec![1], 3));
    world.check_invariants();
}

#[test]
fn entity_that_was_due_to_move_is_due_again() {
    let (mut world, registry) = (numbered(1), registry());
    world.group_by(|&own: &u32| own);
    *world.get_mut::<u32>(eid(1)).unwrap() = 5;
    let checkpoint = world.checkpoint(&registry).unwrap();
    for stops in [false, true] {
        world.update();
        assert!(world.groups().eq([5]));
        if stops {
            world.stop_grouping::<u32>();
        }
        world.rollback(&checkpoint, &registry).unwrap();
        assert!(world.groups().eq([1]));
    }
    world.update();
    assert!(world.groups().eq([5]));
}

#[test]
fn groups_that_follow_what_is_left_alone_stay_with_it() {
    let (mut world, registry) = (numbered(3), registry());
    world.group_by(|sprite: &Sprite| sprite.0);
    (1..=2).for_each(|n| world.insert(eid(n), (Sprite(1),)).unwrap());
    let checkpoint = world.checkpoint(&registry).unwrap();
    world.despawn(eid(2)).unwrap();
    [1, 3].into_iter().for_each(|n| world.insert(eid(n), (Sprite(2),)).unwrap());
    world.update();
    world.rollback(&checkpoint, &registry).unwrap();
    assert!(world.groups().eq([2]) && world.members(2).eq([eid(1), eid(3)]));
}

#[test]
fn counter_goes_back_and_forth_across_thin_and_distant_eids() {
    for first in [1, 1_020, u64::MAX - 9_000] {
        let (mut world, registry) = (World::with_first_eid(eid(first)), registry());
        let mut kept = Vec::new();
        for count in [0, 3, 1_100, 10, 2_500] {
            let spawned = world.spawn_batch((0..count).map(|n: u32| (n,))).unwrap();
            spawned.filter(|own| own.get() % 200 != 0).for_each(|own| world.despawn(own).unwrap());
            world.compact();
            kept.push((
                world.checkpoint(&registry).unwrap(),
                holders::<u32>(&world),
                world.spawn(()),
            ));
        }
        for at in [3, 1, 4, 2, 0, 3] {
            let (checkpoint, then, next) = &kept[at];
            world.rollback(checkpoint, &registry).unwrap();
            assert_eq!((&holders::<u32>(&world), world.spawn(())), (then, *next));
            world.spawn_batch((0..1_500).map(|_| ())).unwrap();
            world.check_invariants();
        }
    }
}

#[test]
fn hook_may_be_the_first_to_name_a_type() {
    let (mut world, registry) = (numbered(1), registry());
    world.on_remove(|_, _: &mut u32, _, context| context.world.query::<&u8>().add_tag::<Red>());
    let checkpoint = world.checkpoint(&registry).unwrap();
    world.spawn((2u32,));
    world.rollback(&checkpoint, &registry).unwrap();
    assert_eq!(holders::<u32>(&world), [1]);
    world.check_invariants();
}

#[test]
fn first_entity_that_was_placed_since_is_placed_again() {
    let group = |world: &mut World| world.group_by(|&own: &u32| (own > 1).then_some(own));
    for is_early in [false, true] {
        let (mut world, registry) = (numbered(1), registry());
        is_early.then(|| group(&mut world));
        *world.get_mut::<u32>(eid(1)).unwrap() = 5;
        let checkpoint = world.checkpoint(&registry).unwrap();
        (!is_early).then(|| group(&mut world));
        world.update();
        world.rollback(&checkpoint, &registry).unwrap();
        assert_eq!(world.groups().count(), 0);
        world.update();
        assert!(world.members(5).eq([eid(1)]));
    }

    let (mut world, registry) = (numbered(1), registry());
    world.group_by(|sprite: &Sprite| sprite.0);
    let checkpoint = world.checkpoint(&registry).unwrap();
    world.insert(eid(1), (Sprite(5),)).unwrap();
    world.update();
    world.rollback(&checkpoint, &registry).unwrap();
    assert!(world.members(5).eq([eid(1)]));
}

#[test]
fn registering_the_librarys_own_tags_loses_nothing() {
    let (mut world, mut registry) = (World::new(), registry());
    registry.not_cloned::<ecs_query::Despawning>().not_rolled_back::<Changed<u32>>();
    let only = world.spawn(());
    world.clear_changes::<u32>(); // It makes the store of the tag.
    let checkpoint = world.checkpoint(&registry).unwrap();
    world.track::<u32>();
    world.despawn(only).unwrap();
    world.rollback(&checkpoint, &registry).unwrap();
    assert!(world.contains(only));
}
