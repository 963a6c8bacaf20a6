//! Taking several components, optional parts, builders, clones of one entity, orders and pairs.

use std::sync::{Arc, Mutex};

use ecs_query::{
    Bundle, Changed, Despawning, DynType, DynValue, Eid, EntityBuilder, Error, Flag, Link,
};
use ecs_query::{Ref, RefMut, Registry, Relation, World};

use crate::probe::{Probe, Red, Wide, alive, eid, holders, numbered, probe, wide, with_fuse};

struct ChildOf;
impl Relation for ChildOf {}

#[test]
fn take_gives_all_or_nothing() {
    let mut world = World::new();
    let [orc, cave] = [world.spawn((7u32, wide(3), Red)), world.spawn(())];
    world.relate::<ChildOf>(orc, cave).unwrap();
    assert_eq!(world.take::<(u32, char)>(orc), Err(Error::NoComponent { eid: orc, name: "char" }));
    assert_eq!(world.take::<(u32, Red, u32)>(orc), Err(Error::DuplicateComponent("u32")));
    assert!(matches!(world.take::<(u32, Link<ChildOf>)>(orc), Err(Error::ReadOnly(_))));
    assert_eq!(world.take::<(u32,)>(eid(9)), Err(Error::NoEntity(eid(9))));

    assert_eq!(world.take::<(Red, Wide, u32)>(orc), Ok((Red, wide(3), 7)));
    assert_eq!(world.types_of(orc), Ok(vec![DynType::of_relation::<ChildOf>()]));
    assert_eq!(alive(), 0);
    world.check_invariants();
}

#[test]
fn hooks_and_watchers_see_a_take_and_the_whole_entity() {
    let (mut world, seen) = (World::new(), Arc::new(Mutex::new(Vec::new())));
    let orc = world.spawn((7u32, 1.5f32));
    let (log, mut watcher) = (seen.clone(), world.watch::<u32>());
    world.group_by(|&cell: &u32| cell);
    world.on_remove(move |eid, _: &mut f32, _, context| {
        log.lock().unwrap().push(*context.world.get::<u32>(eid).unwrap());
        context.commands.despawn(eid);
    });
    assert_eq!(world.take::<(u32, f32)>(orc), Ok((7, 1.5)));
    assert_eq!((&seen.lock().unwrap()[..], world.len(), world.count_members(7)), (&[7][..], 0, 0));
    assert_eq!(watcher.read(&world).removed().len(), 1);
    world.check_invariants();
}

#[test]
fn take_finishes_although_a_tag_goes_meanwhile() {
    let mut world = World::new();
    world.track::<u32>();
    world.on_remove(|eid, _: &mut u32, _, context| {
        context.world.query::<Flag<Red>>().get(eid).unwrap().clear()
    });
    let (orc, _watcher) = (world.spawn((7u32, Red, wide(3))), world.watch::<Wide>());
    let (number, _, Red, last) = world.take::<(u32, Changed<u32>, Red, Wide)>(orc).unwrap();
    assert_eq!((number, last.0, world.types_of(orc).unwrap().len()), (7, 3, 0));
    world.check_invariants();
}

#[test]
fn an_optional_part_is_there_or_not_in_spawns_inserts_and_batches() {
    let mut world = World::new();
    let bundle = |n: u32| (n,).and_maybe(n.is_multiple_of(3).then(|| (wide(n), Red)));
    world.spawn_batch((1..=3000).map(bundle)).unwrap();
    assert!(holders::<Wide>(&world).into_iter().eq((3..=3000).step_by(3)));
    assert!(world.query::<(&u32, &Wide, &Red)>().iter().all(|(n, wide, _)| *n == wide.0));

    world.insert(eid(3), ().and_maybe(None::<(Wide,)>)).unwrap();
    assert!(world.has::<Wide>(eid(3)));
    let clashing = (0..50u32).map(|n| (n, probe()).and_maybe((n == 40).then_some((0u32,))));
    assert_eq!(world.spawn_batch(clashing), Err(Error::DuplicateComponent("u32")));
    assert_eq!((world.len(), alive()), (3000, 1000));
    world.check_invariants();
}

#[test]
fn a_builder_reads_replaces_and_removes_however_a_value_was_added() {
    let mut builder = EntityBuilder::new();
    builder.add(wide(1)).add_dyn(DynValue::of(String::from("a")));
    assert_eq!((builder.replace(wide(2)), builder.replace(5u32)), (Some(wide(1)), None));
    builder.get_mut::<String>().unwrap().push('b');
    *builder.get_dyn_mut(DynType::of::<u32>()).unwrap().downcast_mut::<u32>().unwrap() += 1;
    assert_eq!((builder.get::<String>().unwrap().as_str(), builder.get::<char>()), ("ab", None));
    assert_eq!(builder.get_dyn(DynType::of::<u32>()).unwrap().downcast(), Some(&6u32));
    let old = builder.replace_dyn(DynValue::of(wide(3))).unwrap();
    assert_eq!(old.into_inner::<Wide>().unwrap(), wide(2));
    assert_eq!(builder.remove::<String>().as_deref(), Some("ab"));

    let mut world = World::new();
    let eid = world.spawn(builder.build());
    assert_eq!(world.take::<(u32, Wide)>(eid), Ok((6, wide(3))));
    assert_eq!((world.types_of(eid).unwrap().len(), alive()), (0, 0));
}

#[test]
fn a_clone_has_the_components_links_and_groups_but_is_not_doomed() {
    let (mut world, mut registry) = (World::new(), Registry::new());
    world.group_by(|&cell: &u32| cell);
    let [cave, orc] = [world.spawn(()), world.spawn_in(7, (20u32, wide(3), Red, 'x', Despawning))];
    world.relate::<ChildOf>(orc, cave).unwrap();
    registry.cloned::<u32>().cloned::<Wide>().tag::<Red>("red");
    assert_eq!(world.clone_entity(orc, &registry), Err(Error::NotCloneable("char")));
    registry.not_cloned::<char>();
    assert_eq!(with_fuse(1, || world.clone_entity(orc, &registry)), None);
    assert_eq!((world.len(), alive()), (2, 1));

    // It is due to leave its cell, which its clone must not stay in.
    *world.get_mut::<u32>(orc).unwrap() = 21;
    let twin = world.clone_entity(orc, &registry).unwrap();
    let other = world.clone_entity_in([8, 9], orc, &registry).unwrap();
    world.update();
    assert_eq!(
        [twin, other].map(|eid| world.groups_of(eid).unwrap()),
        [vec![7, 21], vec![8, 9, 21]]
    );
    assert!(world.sources::<ChildOf>(cave).eq([twin, other]));
    assert!(world.has::<Red>(twin) && !world.has::<char>(twin) && !world.has::<Probe>(twin));
    assert_eq!(
        (world.get::<Wide>(twin).unwrap().0, world.groups_of(orc)),
        (3, Err(Error::NoEntity(orc)))
    );
    world.check_invariants();
}

#[test]
fn sorting_keeps_equal_matches_in_creation_order() {
    let world = numbered(3000);
    let mut query = world.query::<&mut u32>();
    let expected = || (0..3).flat_map(|rest| (1..=3000).filter(move |n| n % 3 == rest));
    assert!(query.sorted_by_key(|n| **n % 3).map(|n| *n).eq(expected()));
    assert!(query.sorted_by(|a, b| (**a % 3).cmp(&(**b % 3))).map(|n| *n).eq(expected()));
}

#[test]
fn each_pair_comes_once_and_a_lone_match_is_not_marked() {
    let mut world = numbered(5);
    world.track::<u32>();
    world.despawn(eid(2)).unwrap();
    world.query::<&mut u32>().among([eid(1)]).for_each_pair(|_, _| panic!("it has no pair"));
    assert!(holders::<Changed<u32>>(&world).is_empty());

    let mut pairs = Vec::new();
    let mut query = world.query::<(Eid, &mut u32)>().among([1, 3, 5].map(eid));
    query.for_each_pair(|(a, x), (b, y)| {
        pairs.push([a.get(), b.get()]);
        std::mem::swap(x, y);
    });
    drop(query);
    assert_eq!(pairs, [[1, 3], [1, 5], [3, 5]]);
    assert!(world.query::<&u32>().iter().eq(&[5, 3, 4, 1]));
    assert_eq!(holders::<Changed<u32>>(&world), [1, 3, 5]);
}

#[test]
fn a_mapped_reference_keeps_its_borrow() {
    let mut world = World::new();
    let eid = world.spawn((vec![1u8, 2],));
    world.insert_resource((1u8, String::new()));
    let tail = Ref::map(world.get::<Vec<u8>>(eid).unwrap(), |all| &all[1..]);
    assert!(*tail == [2] && world.try_query::<&mut Vec<u8>>().is_err());
    assert!(Ref::filter_map(tail, |tail| tail.get(1)).is_none());
    assert!(world.try_query::<&mut Vec<u8>>().is_ok());

    let mut text = RefMut::map(world.resource_mut::<(u8, String)>(), |both| &mut both.1);
    text.push('a');
    assert!(world.try_resource::<(u8, String)>().is_err());
    assert_eq!(RefMut::filter_map(text, |text| text.get_mut(..1)).as_deref(), Some("a"));
}
