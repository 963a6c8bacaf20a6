//! Hooks, followed groups and tracking belong to the program, and are no part of the game.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ecs_query::{Changed, Eid, Error, Registry, World};

use crate::probe::{eid, holders, numbered};

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.cloned::<u32>();
    #[cfg(feature = "serde")]
    registry.saved::<u32>("number", 1).saved::<u8>("level", 1).not_saved::<char>();
    registry
}

fn set_up(world: &mut World) {
    world.track::<u32>();
    world.group_by(|&n: &u32| (n < 100).then_some(n / 10));
    world.on_add(|_, _: &mut u32, _, _| {}); // It might play a sound.
}

fn refusal(call: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(call)).unwrap_err().downcast().unwrap()
}

fn cells(world: &World) -> Vec<Vec<u32>> {
    world.query::<Eid>().iter().map(|eid| world.groups_of(eid).unwrap()).collect()
}

#[test]
fn no_rollback_or_restore_takes_set_up_away_or_replaces_it() {
    let (mut world, registry) = (numbered(2), registry());
    world.group_by(|_: &u32| 77);
    let (clone, start) =
        (world.try_clone(&registry).unwrap(), world.checkpoint(&registry).unwrap());
    set_up(&mut world);
    for is_rollback in [true, false] {
        if is_rollback {
            world.rollback(&start, &registry)
        } else {
            world.restore(&clone, &registry)
        }
        .unwrap();
        *world.get_mut::<u32>(eid(2)).unwrap() = 25;
        world.update();
        assert_eq!(
            (holders::<Changed<u32>>(&world), cells(&world)),
            (vec![2], vec![vec![0], vec![2]])
        );
    }
}

#[test]
fn setting_up_again_moves_nobody_early_and_marks_nothing() {
    let mut world = numbered(2);
    set_up(&mut world);
    *world.get_mut::<u32>(eid(2)).unwrap() = 25;
    set_up(&mut world);
    assert_eq!((holders::<Changed<u32>>(&world), cells(&world)), (vec![2], vec![vec![0], vec![0]]));
}

#[test]
fn nobody_leaves_a_followed_group_by_hand() {
    let mut world = numbered(1);
    set_up(&mut world);
    let refusal = Error::FollowedGroup { eid: eid(1), group: 0 };
    assert_eq!(world.move_to_group(eid(1), 0, 5), Err(refusal));
    assert_eq!(world.remove_from_group(eid(1), 0), Err(refusal));
    assert_eq!(cells(&world), [[0]]);
}

#[test]
fn an_entity_stays_in_a_group_while_any_followed_type_has_it_there() {
    let mut world = numbered(1);
    set_up(&mut world);
    world.group_by(|&level: &u8| u32::from(level));
    world.insert(eid(1), (0u8,)).unwrap();
    world.remove::<u32>(eid(1));
    assert_eq!(cells(&world), [[0]]);
    world.remove::<u8>(eid(1));
    assert_eq!(world.groups().count(), 0);
}

#[test]
fn nobody_dies_with_a_cell_that_he_has_left() {
    let ways: [fn(&mut World); 2] =
        [|world| _ = world.despawn_groups([0]), |world| world.despawn_groups_later([0])];
    for despawn in ways {
        let mut world = numbered(2);
        set_up(&mut world);
        *world.get_mut::<u32>(eid(2)).unwrap() = 95;
        despawn(&mut world);
        world.update();
        assert_eq!(holders::<u32>(&world), [2]);
    }
}

#[test]
fn asking_for_the_marks_of_a_type_that_is_not_tracked_panics_with_the_fix() {
    use ecs_query::{Added, Definition, DynType, Has, Kept};

    let (mut world, mut registry) = (numbered(1), Registry::new());
    let mana = registry.named::<u32>("number").define("mana", Definition::bytes(1)).unwrap();
    let patterns = ["Changed<number>", "Added<mana>"].map(|text| registry.pattern(text).unwrap());
    let calls: [&dyn Fn(&World); 9] = [
        &|world| _ = world.query::<&u32>().with::<Changed<u32>>(),
        &|world| _ = world.query::<Eid>().without::<Added<u32>>(),
        &|world| _ = world.query::<Eid>().with_any::<(u8, Changed<u32>)>(),
        &|world| _ = world.query::<Has<Changed<u32>>>(),
        &|world| _ = world.has::<Changed<u32>>(eid(1)),
        &|world| _ = Kept::<Eid>::new().with::<Changed<u32>>().on(world),
        &|world| _ = world.has_dyn(eid(1), DynType::of::<u32>().changed().unwrap()),
        &|world| _ = world.query_dyn(&patterns[0]),
        &|world| _ = world.query_dyn(&patterns[1]),
    ];
    world.clear_changes::<u32>();
    calls.iter().for_each(|call| assert!(refusal(|| call(&world)).contains("call `track::<")));
    world.track::<u32>();
    world.track_dyn(mana);
    calls.iter().for_each(|call| call(&world));
}

#[cfg(feature = "serde")]
mod loaded {
    use ecs_query::{Cause, Watcher};

    use super::*;

    fn copy_of(world: &World) -> World {
        let mut bytes = Vec::new();
        world.save(&mut bytes, &registry()).unwrap();
        World::load(&bytes[..], &registry()).unwrap()
    }

    #[test]
    fn a_guest_who_joins_in_the_middle_of_a_frame_stays_equal_to_the_host() {
        let mut host = numbered(3);
        host.insert(eid(3), (500u32,)).unwrap();
        set_up(&mut host);
        // One leaves its cell, and one that was in none enters one.
        [(1, 15u32), (3, 5)].into_iter().for_each(|(n, to)| host.insert(eid(n), (to,)).unwrap());
        let (mut early, mut late) = (numbered(9), copy_of(&host));
        set_up(&mut early);
        early.restore_from(copy_of(&host), &registry());
        set_up(&mut late);
        let mut all = [host, early, late];
        for _ in 0..2 {
            let state = |world: &World| {
                (world.checksum(&registry()).unwrap(), holders::<Changed<u32>>(world), cells(world))
            };
            assert!(all.iter().all(|world| state(world) == state(&all[0])));
            for world in &mut all {
                world.query::<&mut u32>().in_groups([0]).for_each(|n| *n += 10);
                world.update();
            }
        }
    }

    #[test]
    fn a_loaded_world_refuses_to_go_on_without_its_function() {
        let calls: [fn(&mut World); 3] = [
            World::update,
            |world| _ = world.spawn((5u32,)),
            |world| _ = world.despawn_groups([0]),
        ];
        let mut saved = numbered(1);
        set_up(&mut saved);
        for call in calls {
            let mut world = copy_of(&saved);
            assert!(refusal(|| call(&mut world)).contains("call `group_by` again"));
            set_up(&mut world);
            world.update();
            assert!(world.contains(eid(1)) && cells(&world).iter().all(|own| *own == [0]));
        }
        saved.clear();
        assert!(
            refusal(|| _ = copy_of(&saved).spawn((5u32,))).contains("put in groups by their `u32`")
        );
        let mut world = copy_of(&saved);
        world.stop_grouping::<u32>();
        world.spawn((5u32,));
        world.update();
    }

    #[test]
    fn a_load_into_a_world_keeps_its_followers_and_its_resources_that_are_not_saved() {
        let (mut world, mut saved) = (numbered(3), numbered(2));
        saved.insert_resource(7u32);
        world.insert_resource(1u8);
        world.insert_resource('p');
        let mut watcher = Watcher::<u32>::new();
        assert_eq!((watcher.read(&world).added().len(), world.find(&3u32)), (3, Some(eid(3))));

        world.restore_from(copy_of(&saved), &registry());
        world.check_invariants();
        let changes = watcher.read(&world);
        assert_eq!(changes.removed(), [1, 2, 3].map(|n| (eid(n), Cause::Restored)));
        assert_eq!((changes.added(), world.find(&3u32)), (&[eid(1), eid(2)][..], None));
        assert_eq!((*world.resource::<u32>(), *world.resource::<char>()), (7, 'p'));
        assert!(!world.has_resource::<u8>() && world.spawn(()) == eid(3));
    }
}

#[test]
fn the_commands_of_what_a_restore_removes_do_not_reach_what_it_brings() {
    let set_up = || {
        let mut world = World::new();
        world.on_remove(|_, part: &mut Eid, _, context| context.commands.despawn(*part));
        world.spawn((eid(2),));
        world
    };
    let mut world = set_up();
    world.restore(&numbered(3), &registry()).unwrap();
    assert_eq!(world.len(), 3);
    #[cfg(feature = "serde")]
    {
        let mut world = set_up();
        world.insert_resource("what hooks keep in step");
        world.restore_from(numbered(3), &registry());
        assert_eq!((world.len(), *world.resource::<&str>()), (3, "what hooks keep in step"));
    }
}
