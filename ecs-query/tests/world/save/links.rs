//! Relations and followed groups, through saving and streaming.

use ecs_query::{Archive, Eid, Error, Link, Registry, SaveError, World};
use serde::{Deserialize, Serialize};

use super::{Value, compact};
use crate::probe::{eid, holders, numbered};
use crate::relations::{ChainedTo, ChildOf, Likes, link};

const LINKS_V1: &[u8] = include_bytes!("../../fixtures/links-v1.ecs");

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry
        .saved::<u32>("number", 1)
        .saved_relation::<ChildOf>("parent")
        .saved_relation::<Likes>("likes");
    registry
}

fn save(world: &World, registry: &Registry) -> Vec<u8> {
    let mut bytes = Vec::new();
    world.save(&mut bytes, registry).unwrap();
    bytes
}

fn unload(world: &mut World, numbers: &[u64]) -> Archive {
    numbers.iter().for_each(|&n| _ = world.add_to_group(eid(n), 1));
    super::unload(world, registry()).unwrap()
}

/// It has links, and an entity that is due to change groups.
fn sample() -> World {
    let mut world = numbered(4);
    link::<ChildOf>(&mut world, [(1, 3), (2, 3)]);
    link::<Likes>(&mut world, [(4, 1)]);
    world.group_by(|n: &u32| *n / 3);
    world.insert(eid(2), (9u32,)).unwrap();
    world
}

#[test]
fn relation_takes_over_from_a_component_that_held_just_an_eid() {
    values! {
        struct Named { target: Eid }
        struct Newtype(Eid);
        struct Narrow { target: u32 }
    }
    fn target_of(value: impl Value) -> Result<Option<Eid>, SaveError> {
        fn registry_for<T: Value>(_: &T) -> Registry {
            compact::<T>()
        }
        let (mut world, old) = (World::new(), registry_for(&value));
        let [_, source] = [world.spawn(()), world.spawn((value,))];
        let file = save(&world, &old);
        let world = World::load(&file[..], Registry::new().saved_relation::<Likes>("thing"))?;
        Ok(world.target::<Likes>(source))
    }
    assert_eq!(target_of(Named { target: eid(1) }).unwrap(), Some(eid(1)));
    assert_eq!(target_of(Newtype(eid(1))).unwrap(), Some(eid(1)));
    assert!(matches!(target_of(Narrow { target: 1 }), Err(SaveError::ShapeChanged { .. })));
}

#[test]
fn relation_must_be_registered_or_left_out_and_placements_go_with_their_type() {
    let mut registry = Registry::new();
    let refusal = sample().save(Vec::new(), registry.not_saved::<u32>()).unwrap_err();
    assert!(refusal.to_string().contains("Link<world::relations::ChildOf>"), "{refusal}");
    registry.not_saved::<Link<ChildOf>>().not_saved::<Link<Likes>>();
    let skipped =
        World::load(LINKS_V1, Registry::new().skip("number").skip("parent").skip("likes"));
    assert_eq!(save(&sample(), &registry), save(&skipped.unwrap(), &registry));
}

#[test]
fn type_that_is_not_saved_takes_its_memberships_along() {
    let (mut world, mut registry) = (World::new(), Registry::new());
    world.group_by(|n: &u32| *n);
    let [placed, listed] = [world.spawn_in(5, (1u32,)), world.spawn_in(1, ())];
    world.spawn((2u32,));
    let loaded = World::load(&save(&world, registry.not_saved::<u32>())[..], &registry).unwrap();
    assert!(loaded.groups().eq([1, 5]) && loaded.members(1).eq([listed]));

    let mut archive = Archive::in_memory(registry).unwrap();
    archive.unload(&mut world, [5]).unwrap();
    archive.reload(&mut world, [5]).unwrap();
    assert!(world.members(5).eq([placed]) && world.members(1).eq([listed]));
    world.check_invariants();
}

#[test]
fn source_gets_its_due_when_it_comes_back_to_a_dead_target() {
    let mut world = numbered(5);
    link::<ChildOf>(&mut world, [(2, 1), (4, 2)]);
    link::<Likes>(&mut world, [(3, 1), (5, 2)]);
    let mut archive = unload(&mut world, &[2, 3]);
    assert_eq!(world.sources::<ChildOf>(eid(1)).len(), 0);
    assert!(world.ancestors::<ChildOf>(eid(4)).eq([eid(2)]));
    world.despawn(eid(1)).unwrap();
    world.compact();
    assert_eq!(holders::<u32>(&world), [4, 5]);

    archive.save(&world, "slot").unwrap();
    let mut world = archive.load("slot").unwrap();
    assert_eq!(archive.reload(&mut world, [1]).unwrap(), 2);
    assert_eq!((holders::<u32>(&world), holders::<Link<Likes>>(&world)), (vec![3, 5], vec![]));
}

#[test]
fn released_target_takes_its_sources_along() {
    let mut world = numbered(3);
    link::<ChildOf>(&mut world, [(2, 1)]);
    link::<Likes>(&mut world, [(3, 1)]);
    unload(&mut world, &[1]);
    assert_eq!(world.release_unloaded([1]), 1);
    assert_eq!((holders::<u32>(&world), holders::<Link<Likes>>(&world)), (vec![3], vec![]));
}

#[test]
fn link_that_would_close_a_loop_does_not_come_back() {
    let mut world = numbered(3);
    link::<ChildOf>(&mut world, [(3, 2), (2, 1)]);
    let mut archive = unload(&mut world, &[2]);
    link::<ChildOf>(&mut world, [(1, 3)]);
    archive.reload(&mut world, [1]).unwrap();
    assert!(matches!(world.cut_links(), [cut] if (cut.source, cut.target) == (eid(2), eid(1))));
    assert!(world.ancestors::<ChildOf>(eid(1)).eq([3, 2].map(eid)));
    world.check_invariants();
}

#[test]
fn snapshot_with_a_loop_is_refused_unless_its_relation_allows_that() {
    let mut world = World::new();
    [2, 1, 99].into_iter().for_each(|n| _ = world.spawn((eid(n),)));
    let file = save(&world, Registry::new().saved::<Eid>("parent", 1));
    let refusal = World::load(&file[..], &registry());
    assert!(matches!(refusal, Err(SaveError::World(Error::Loop { .. }))), "{refusal:?}");
    let world =
        World::load(&file[..], Registry::new().saved_relation::<ChainedTo>("parent")).unwrap();
    assert_eq!((world.len(), world.target::<ChainedTo>(eid(1))), (2, Some(eid(2))));
}

#[test]
fn a_reload_cuts_a_loop_of_any_length_and_nothing_else() {
    for len in [3, 40, 3000] {
        let mut world = numbered(len as u32 + 2);
        link::<ChildOf>(&mut world, (1..len).map(|n| (n, n + 1)));
        link::<ChildOf>(&mut world, [(len + 1, 1), (len + 2, len)]);
        let mut archive = unload(&mut world, &[len / 2, len + 1, len + 2]);
        archive.reload(&mut world, [1]).unwrap();
        assert_eq!(world.cut_links(), []);

        world.remove_from_group(eid(len / 2), 1).unwrap();
        world.add_to_group(eid(2), 1).unwrap();
        archive.unload(&mut world, [1]).unwrap();
        link::<ChildOf>(&mut world, [(len, 1)]);
        archive.reload(&mut world, [1]).unwrap();
        assert!(world.cut_links().iter().map(|cut| cut.source).eq([eid(2)]));
        world.check_invariants();
    }
}
