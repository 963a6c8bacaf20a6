use ecs_query::{Eid, Error, Registry, World};

use crate::probe::{Red, eid, holders, numbered};

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.cloned::<u32>().cloned::<Eid>().tag::<Red>("red");
    registry.linked(|link: &mut Eid, map| _ = map.rewrite(link));
    registry
}

#[test]
fn restoring_rewinds_eids_and_resources() {
    let (mut world, mut registry) = (numbered(2), registry());
    registry.not_cloned::<String>();
    world.insert_resource(5u32);
    let checkpoint = world.try_clone(&registry).unwrap();
    let later = world.spawn_in(1, (Red, String::new()));
    *world.resource_mut::<u32>() = 6;
    world.insert_resource(Red);
    world.insert_resource(String::from("window"));

    world.restore(&checkpoint, &registry).unwrap();
    assert!(!world.contains(later) && !world.has_resource::<Red>());
    assert_eq!((*world.resource::<u32>(), &**world.resource::<String>()), (5, "window"));
    assert_eq!(world.spawn(()), later);
    assert!(world.component_names(later).unwrap().is_empty() && world.groups().next().is_none());
}

#[test]
fn a_type_that_cannot_be_cloned_is_named_and_nothing_changes() {
    let (mut source, mut target) = (numbered(1), numbered(5));
    let odd = source.spawn((1u8,));
    assert_eq!(target.restore(&source, &registry()), Err(Error::NotCloneable("u8")));
    assert_eq!(target.stamp(&source, &registry()), Err(Error::NotCloneable("u8")));
    assert_eq!(source.extract([odd], &registry()).err(), Some(Error::NotCloneable("u8")));
    assert_eq!(source.extract([eid(1)], &registry()).unwrap().len(), 1);
    source.despawn(odd).unwrap();
    let writer = source.query::<&mut u32>();
    assert_eq!(target.restore(&source, &registry()), Err(Error::Borrowed("u32")));
    drop(writer);
    assert_eq!((target.len(), source.try_clone(&registry()).unwrap().len()), (5, 1));
}

#[test]
fn stamping_rewrites_inner_links_and_keeps_outer_ones() {
    let mut world = numbered(1);
    let root = world.spawn((eid(1), Red));
    let child = world.spawn((root,));
    let mut prefab = world.extract([child, root, child], &registry()).unwrap();
    prefab.add_to_group(child, 9).unwrap();
    for first in [4, 6] {
        let map = world.stamp(&prefab, &registry()).unwrap();
        assert!(map.iter().eq([(root, eid(first)), (child, eid(first + 1))]));
    }
    assert!(world.query::<&Eid>().iter().map(|link| link.get()).eq([1, 2, 1, 4, 1, 6]));
    assert!(holders::<Red>(&world) == [2, 4, 6] && world.members(9).eq([eid(5), eid(7)]));
}

#[test]
fn an_import_that_does_not_fit_leaves_both_worlds_alone() {
    let (mut source, mut target) = (numbered(2), World::with_first_eid(Eid::MAX));
    assert_eq!(target.import(&mut source, &registry()), Err(Error::OutOfEids));
    assert_eq!((source.len(), target.len()), (2, 0));
}
