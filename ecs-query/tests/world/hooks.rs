//! Code that runs when values come and go.

use std::sync::{Arc, Mutex};

use ecs_query::{Cause, Despawning, Eid, EntityBuilder, Error, Flag, Origin, Registry, World};

use crate::probe::{Red, Wide, alive, eid, explode, holders, numbered, wide, with_fuse};

#[derive(Clone, Default)]
struct Calls(Arc<Mutex<Vec<String>>>);

impl Calls {
    /// Notes each call of the three hooks of `u32`.
    fn of(world: &mut World) -> Calls {
        let calls = Calls::default();
        let [add, replace, remove] = [(); 3].map(|()| calls.clone());
        world.on_add(move |e, n: &mut u32, why, _| add.push(format!("{e} {why:?} {n}")));
        world.on_replace(move |e, old: &mut u32, new, _| replace.push(format!("{e} {old}>{new}")));
        world.on_remove(move |e, n: &mut u32, why, _| remove.push(format!("{e} {why:?} {n}")));
        calls
    }

    fn push(&self, call: String) {
        self.0.lock().unwrap().push(call);
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[test]
fn value_is_announced_once_from_the_first_hook_to_the_drop_of_the_world() {
    let mut world = numbered(2);
    let calls = Calls::of(&mut world);
    world.insert(eid(1), (7u32,)).unwrap();
    world.query::<&mut u32>().for_each(|n| *n += 1);
    assert_eq!(world.remove::<u32>(eid(2)), Some(3));
    assert_eq!(world.remove::<u32>(eid(2)), None);
    drop(world);
    assert_eq!(calls.take(), ["1 Present 1", "2 Present 2", "1 1>7", "2 Removed 3", "1 Dropped 8"]);
}

#[test]
fn import_despawns_in_one_world_and_adds_in_the_other() {
    let (mut from, mut to) = (numbered(1), numbered(0));
    let (leaving, coming) = (Calls::of(&mut from), Calls::of(&mut to));
    to.spawn(());
    to.import(&mut from, &Registry::new()).unwrap();
    assert_eq!(leaving.take(), ["1 Present 1", "1 Despawned 1"]);
    assert_eq!(coming.take(), ["2 Imported 1"]);
}

#[test]
fn hooks_see_a_value_before_an_import_rewrites_it_and_again_if_that_panics() {
    let (mut from, mut registry) = (numbered(1), Registry::new());
    let calls = Calls::of(&mut from);
    registry.linked(|_: &mut u32, _| explode());
    assert!(with_fuse(0, || World::new().import(&mut from, &registry)).is_none());
    from.check_invariants();
    World::new().import(&mut from, registry.linked(|n: &mut u32, _| *n = 9)).unwrap();
    assert_eq!(calls.take(), ["1 Present 1", "1 Despawned 1", "1 Present 1", "1 Despawned 1"]);
}

#[test]
fn world_that_a_hooks_command_swaps_out_goes_on_applying_commands() {
    let (mut world, (send, receive)) = (World::new(), std::sync::mpsc::channel());
    world.on_add(|eid, _: &mut u32, _, context| context.commands.insert(eid, (Red,)));
    world.on_add(move |_, _: &mut u8, _, context| {
        let send = send.clone();
        context.commands.run(move |world, _| send.send(std::mem::take(world)).unwrap());
    });
    world.spawn((0u8,));
    let mut old = receive.recv().unwrap();
    old.spawn((0u32,));
    assert_eq!(holders::<Red>(&old), [2]);
}

#[test]
fn refused_batch_is_seen_by_nobody() {
    let mut world = World::new();
    let (calls, mut watcher) = (Calls::of(&mut world), world.watch::<u32>());
    world.group_by(|n: &u32| *n);
    let bundle = |n: u32| {
        let mut builder = EntityBuilder::new();
        (0..1 + n / 1500).for_each(|_| _ = builder.add(n));
        builder
    };
    assert_eq!(world.spawn_batch((0..2000).map(bundle)), Err(Error::DuplicateComponent("u32")));
    world.check_invariants();
    assert!(calls.take().is_empty() && watcher.read(&world).is_empty());
    assert_eq!(world.groups().count(), 0);
}

#[test]
fn hook_sees_the_whole_entity_and_cannot_alias_its_value() {
    let mut world = World::new();
    let check = |eid: Eid, world: &World| {
        assert!(world.has::<Red>(eid) && world.is_in_group(eid, 4));
        assert_eq!(world.try_get::<u32>(eid).err(), Some(Error::Borrowed("u32")));
    };
    world.on_add(move |eid, n: &mut u32, _, context| {
        check(eid, context.world);
        *n += 1;
    });
    world.on_remove(move |eid, _: &mut u32, _, context| check(eid, context.world));
    let eid = world.spawn_in(4, (1u32, Red));
    assert_eq!(*world.get::<u32>(eid).unwrap(), 2);
    world.despawn_groups([4]);
}

#[test]
fn what_a_hook_writes_is_found_although_an_earlier_hook_searched() {
    let mut world = World::new();
    world.on_add(|_, _: &mut u8, _, context| context.world.build_index::<u32>());
    world.on_add(|_, n: &mut u32, _, _| *n = 77);
    let eid = world.spawn((0u32, 0u8));
    assert_eq!(world.find(&77u32), Some(eid));
}

#[test]
fn commands_of_hooks_chain_without_recursion() {
    let length = if cfg!(miri) { 50 } else { 100_000 };
    let mut world = numbered(length);
    world.on_remove(|this, _: &mut u32, _, context| context.commands.despawn(eid(this.get() + 1)));
    world.despawn(eid(1)).unwrap();
    assert!(world.is_empty());
    let errors: Vec<_> = world.take_skipped().iter().map(|skipped| skipped.error).collect();
    assert_eq!(errors, [Error::NoEntity(eid(u64::from(length) + 1))]);
    assert_eq!(world.take_skipped(), []);
}

#[test]
fn panicking_hook_stops_no_other_hook_and_no_command() {
    let mut world = World::new();
    world.on_add(|eid, _: &mut u32, _, context| {
        context.commands.run(|_, _| explode());
        context.commands.insert(eid, (Red,));
        explode();
    });
    let calls = Calls::of(&mut world);
    assert!(with_fuse(0, || world.spawn_batch([(1u32,), (2,)])).is_none());
    assert_eq!(calls.take(), ["1 Inserted 1", "2 Inserted 2"]);
    assert_eq!(holders::<Red>(&world), [1, 2]);
    world.check_invariants();
}

#[test]
fn value_whose_hook_and_destructor_both_panic_is_dropped_once() {
    let (mut world, before) = (World::new(), alive());
    let [one, _] = [1, 2].map(|n| world.spawn((wide(n),)));
    world.on_remove(|_, _: &mut Wide, _, _| explode());
    assert!(with_fuse(1, || world.remove::<Wide>(one)).is_none());
    assert_eq!(holders::<Wide>(&world), [2]);
    assert!(with_fuse(1, || drop(world)).is_none());
    assert_eq!(alive(), before);
}

#[test]
fn those_whom_a_hook_dooms_during_an_update_wait_for_the_next() {
    let mut world = numbered(3);
    world.on_remove(|this, _: &mut u32, cause, context| {
        assert!(cause == Cause::Dropped || context.world.has::<Despawning>(this));
        context.world.query::<Flag<Despawning>>().get(eid(2)).inspect(|doom| doom.set());
    });
    world.despawn_later(eid(1)).unwrap();
    world.update();
    assert_eq!(holders::<u32>(&world), [2, 3]);
    world.update();
    assert_eq!(holders::<u32>(&world), [3]);
}

#[test]
fn hooks_stay_through_a_restore_and_are_not_cloned() {
    let (mut world, mut registry) = (numbered(1), Registry::new());
    world.insert_resource(0u8);
    world.on_add(|_, _: &mut u32, origin, context| {
        *context.world.resource_mut::<u8>() += if origin == Origin::Restored { 10 } else { 1 };
    });
    let mut clone = world.try_clone(registry.cloned::<u32>().cloned::<u8>()).unwrap();
    clone.spawn((0u32,));
    world.restore(&clone, &registry).unwrap();
    assert_eq!((*clone.resource::<u8>(), *world.resource::<u8>()), (1, 21));

    world.remove_hooks::<u32>();
    world.spawn((0u32,));
    world.update();
    assert_eq!((*world.resource::<u8>(), world.memory().followers), (21, 0));
}

/// What some hooks have seen.
type Seen = std::sync::Arc<std::sync::Mutex<Vec<String>>>;

fn take_seen(seen: &Seen) -> Vec<String> {
    std::mem::take(&mut seen.lock().unwrap())
}

#[test]
fn without_on_replace_a_replacement_is_a_removal_and_an_addition() {
    use ecs_query::DynType;

    for is_dyn in [false, true] {
        let (mut world, seen, mut registry) = (World::new(), Seen::default(), Registry::new());
        let [add, remove] = [(); 2].map(|()| {
            let seen = seen.clone();
            move |value: u32, why: &dyn std::fmt::Debug| {
                seen.lock().unwrap().push(format!("{why:?} {value}"))
            }
        });
        if is_dyn {
            let of = DynType::of::<u32>();
            world.on_add_dyn(of, move |_, own, why, _| add(*own.downcast().unwrap(), &why));
            world.on_remove_dyn(of, move |_, own, why, _| remove(*own.downcast().unwrap(), &why));
        } else {
            world.on_add(move |_, own: &mut u32, why, _| add(*own, &why));
            world.on_remove(move |_, own: &mut u32, why, _| remove(*own, &why));
        }
        let barrel = world.spawn((1u32,));
        let start = world.checkpoint(registry.cloned::<u32>()).unwrap();
        world.insert(barrel, (2u32,)).unwrap();
        assert_eq!(take_seen(&seen), ["Inserted 1", "Replaced 1", "Replaced 2"]);
        world.rollback(&start, &registry).unwrap();
        assert_eq!(take_seen(&seen), ["RolledBack 2", "RolledBack 1"]);
    }
}

#[test]
fn children_go_before_their_parents_by_every_route() {
    use crate::relations::{ChildOf, Likes, link};

    let routes: [fn(&mut World, &ecs_query::Checkpoint); 5] = [
        |world, _| world.despawn(eid(2)).unwrap(),
        |world, _| _ = world.despawn_groups([7]),
        |world, _| world.clear(),
        |world, start| world.rollback(start, &Registry::new()).unwrap(),
        |world, _| *world = World::new(),
    ];
    for route in routes {
        let (mut world, seen) = (World::new(), Seen::default());
        let [first, second] = [(); 2].map(|()| seen.clone());
        world.on_remove(move |_, name: &mut &str, _, _| {
            first.lock().unwrap().push(name.to_string())
        });
        world
            .on_remove(move |_, name: &mut String, _, _| second.lock().unwrap().push(name.clone()));
        let start = world.checkpoint(&Registry::new()).unwrap();
        world.spawn_in(7, ("panel",));
        world.spawn_in(7, ("window",));
        world.spawn_in(7, (String::from("row"),));
        world.spawn_in(7, (String::from("button"),));
        link::<ChildOf>(&mut world, [(1, 2), (3, 1), (4, 3)]);
        link::<Likes>(&mut world, [(2, 3)]);
        route(&mut world, &start);
        assert_eq!(take_seen(&seen), ["button", "row", "panel", "window"]);
    }
}
