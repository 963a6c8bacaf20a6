//! Groups and indexes that follow a component.

use std::hash::{Hash, Hasher};

use ecs_query::{Error, Registry, World};

use crate::probe::{eid, numbered};

fn groups_of(world: &World, number: u64) -> Vec<u32> {
    world.groups().filter(|&group| world.is_in_group(eid(number), group)).collect()
}

#[test]
fn entity_joins_at_once_moves_at_the_update_and_leaves_with_its_value() {
    let mut world = World::new();
    world.group_by(|n: &u32| *n / 10);
    world.group_by(|model: &u8| (*model > 0).then_some(100 + u32::from(*model)));
    let unit = world.spawn_in(1, (15u32, 1u8));
    world.add_to_group(unit, 50).unwrap();
    world.insert(unit, (25u32, 0u8)).unwrap();
    assert_eq!(groups_of(&world, 1), [1, 50, 101]);
    world.update();
    assert_eq!(groups_of(&world, 1), [2, 50]);
    world.remove::<u32>(unit);
    assert_eq!(groups_of(&world, 1), [50]);
}

#[test]
fn update_asks_only_about_those_that_changed() {
    static CALLS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let order = std::sync::atomic::Ordering::Relaxed;
    let mut world = numbered(3000);
    world.group_by(move |n: &u32| {
        CALLS.fetch_add(1, order);
        *n / 100
    });
    assert_eq!(CALLS.swap(0, order), 3000);
    [5, 5, 2000].into_iter().for_each(|n| _ = world.get_mut::<u32>(eid(n)));
    (0..3).for_each(|_| world.update());
    assert_eq!(CALLS.load(order), 2);
}

#[test]
fn new_function_moves_everybody_and_stopping_moves_nobody() {
    let mut world = numbered(1);
    world.group_by(|_: &u32| 1);
    world.group_by(|n: &u32| *n + 1);
    assert_eq!(groups_of(&world, 1), [2]);
    world.stop_grouping::<u32>();
    world.insert(eid(1), (7u32,)).unwrap();
    world.update();
    assert_eq!((groups_of(&world, 1), world.memory().followers), (vec![2], 0));
}

#[test]
fn clone_makes_the_move_that_was_due() {
    let (mut world, mut registry) = (numbered(1), Registry::new());
    world.group_by(|n: &u32| *n);
    world.insert(eid(1), (7u32,)).unwrap();
    let mut clone = world.try_clone(registry.cloned::<u32>()).unwrap();
    clone.update();
    assert_eq!(groups_of(&clone, 1), [7]);
}

#[test]
fn restore_brings_back_the_groups_as_they_were() {
    let (mut world, mut registry) = (numbered(1), Registry::new());
    world.group_by(|n: &u32| (*n > 1).then_some(*n));
    world.insert(eid(1), (7u32,)).unwrap();
    let checkpoint = world.try_clone(registry.cloned::<u32>()).unwrap();
    world.update();
    world.restore(&checkpoint, &registry).unwrap();
    assert!(groups_of(&world, 1).is_empty());
    world.update();
    assert_eq!(groups_of(&world, 1), [7]);
}

#[test]
fn stamp_joins_the_group_that_its_new_world_chooses() {
    let (mut prefab, mut world) = (numbered(1), World::new());
    prefab.group_by(|_: &u32| 1);
    world.group_by(|_: &u32| 2);
    world.stamp(&prefab, Registry::new().cloned::<u32>()).unwrap();
    assert_eq!(groups_of(&world, 1), [2]);
    assert_eq!(world.component_names(eid(1)), Ok(vec!["u32"]));
}

#[test]
fn type_that_is_not_cloned_takes_its_memberships_along() {
    let (mut world, mut registry) = (World::new(), Registry::new());
    world.group_by(|n: &u32| *n);
    world.spawn_in(5, (1u32,));
    let mut clone = world.try_clone(registry.not_cloned::<u32>()).unwrap();
    clone.stamp(&world, &registry).unwrap();
    assert_eq!([1, 2].map(|n| groups_of(&clone, n)), [[5], [5]]);
    assert_eq!(groups_of(&world.try_clone(registry.cloned::<u32>()).unwrap(), 1), [1, 5]);
}

#[derive(PartialEq, Eq)]
struct Clashing(u32);

impl Hash for Clashing {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[test]
fn values_with_one_hash_are_told_apart() {
    let mut world = World::new();
    world.spawn_batch([1, 2, 1, 3].map(|n| (Clashing(n),))).unwrap();
    assert_eq!(world.find_all(&Clashing(1)), [1, 3].map(eid));
    assert_eq!(world.find_unique(&Clashing(3)), Ok(eid(4)));
    let name = std::any::type_name::<Clashing>();
    assert_eq!(world.find_unique(&Clashing(1)), Err(Error::SharedValue(name)));
    assert_eq!(world.find_unique(&Clashing(9)), Err(Error::NoValue(name)));
}

#[test]
fn search_during_a_write_is_refused_and_an_index_can_be_freed() {
    let mut world = numbered(2);
    world.build_index::<u32>();
    world.query::<&mut u32>().for_each(|n| {
        *n += 10;
        assert_eq!(world.find_unique(&11u32), Err(Error::Borrowed("u32")));
    });
    assert_eq!(world.find(&12u32), Some(eid(2)));
    world.remove_index::<u32>();
    world.update();
    assert_eq!(world.memory().followers, 0);
}

#[test]
fn index_is_freed_when_its_entities_are_gone_although_nobody_searches() {
    let mut world = numbered(3000);
    world.build_index::<u32>();
    (2..=3000).for_each(|n| world.despawn(eid(n)).unwrap());
    world.update();
    assert_eq!(world.memory().followers, 0);
    assert_eq!(world.find(&1u32), Some(eid(1)));
}
