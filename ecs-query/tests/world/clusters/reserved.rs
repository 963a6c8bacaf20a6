//! An eid that is reserved names nobody, and then an entity below older ones.

use ecs_query::{Eid, Error, Kept, Relation, Status, World};

use super::{clustered, everybody};
use crate::probe::{Blue, Red, eid, holders};

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

/// It has the entities 1 and 1025, and those between are reserved for red ones.
fn gapped() -> World {
    let mut world = clustered();
    world.spawn((Red,));
    world.spawn((0u8,));
    world
}

#[test]
fn no_lookup_or_query_finds_a_reserved_eid() {
    let mut world = gapped();
    for reserved in [2, 64, 1024].map(eid) {
        assert_eq!((world.contains(reserved), world.status(reserved)), (false, Status::Gone));
        assert!(!world.has::<Red>(reserved) && world.get::<u8>(reserved).is_none());
        assert!(world.query::<Eid>().get(reserved).is_none());
        assert!(world.query::<Option<&u8>>().without::<Red>().get(reserved).is_none());
        assert_eq!(world.query::<Eid>().among([reserved]).count(), 0);
    }
    assert_eq!(
        (world.len(), world.query::<()>().count(), everybody(&world)),
        (2, 2, vec![1, 1025])
    );
    assert!(world.query::<Eid>().without::<Red>().iter().eq([eid(1025)]));
    world.query::<Eid>().set_tag::<Blue>();
    world.spawn((Red,));
    assert_eq!(holders::<Blue>(&world), [1, 1025]);
}

#[test]
fn no_call_changes_a_reserved_eid() {
    let (mut world, reserved) = (gapped(), eid(2));
    let refusal = Some(Error::NoEntity(reserved));
    assert_eq!(world.insert(reserved, (1u8,)).err(), refusal);
    assert_eq!(world.add_to_group(reserved, 1).err(), refusal);
    assert_eq!(world.despawn(reserved).err(), refusal);
    assert_eq!(world.despawn_later(reserved).err(), refusal);
    assert_eq!(world.relate::<ChildOf>(reserved, eid(1)).err(), refusal);
    assert_eq!(world.relate::<ChildOf>(eid(1), reserved).err(), refusal);
    world.update();
    assert_eq!(world.spawn((Red,)), reserved);
    assert_eq!((world.types_of(reserved).unwrap().len(), world.groups().count()), (1, 0));
}

#[test]
fn a_reserved_eid_can_be_adopted_only_once_its_block_is_given_up() {
    let (mut world, mut other) = (clustered(), World::with_first_eid(eid(2)));
    world.spawn_in(1, (0u32,));
    other.spawn((7u8,));
    assert_eq!(world.adopt_batch([(eid(8), ())]), Err(Error::EidTooNew(eid(8))));
    assert_eq!(world.adopt(&mut other), Err(Error::EidTooNew(eid(2))));
    world.despawn_groups([1]);
    assert_eq!((world.adopt_batch([(eid(8), ())]), world.adopt(&mut other)), (Ok(()), Ok(1)));
    assert_eq!(world.spawn_in(1, (0u32,)), eid(9));
    assert_eq!(everybody(&world), [2, 8, 9]);
    world.check_invariants();
}

#[test]
fn blocks_stay_open_when_an_adoption_moves_them() {
    let mut world = World::with_first_eid(eid(5000));
    world.cluster::<u32>();
    world.spawn((1u32,));
    world.spawn((0u8,));
    world.adopt_batch((1..=100).map(|n| (eid(n * 3), (0u32,)))).unwrap();
    assert_eq!(world.spawn((2u32,)), eid(5001));
    assert!(world.query::<&u32>().iter().skip(99).eq(&[0, 1, 2]));
    world.check_invariants();
}

#[test]
fn adopting_a_clustered_world_takes_its_entities_and_leaves_its_blocks() {
    let (mut source, mut world) = (gapped(), World::with_first_eid(eid(5000)));
    assert_eq!(world.adopt(&mut source), Ok(2));
    assert_eq!((everybody(&world), holders::<u8>(&world)), (vec![1, 1025], vec![1025]));
    assert_eq!([source.spawn((Red,)), world.spawn((Red,))], [eid(2), eid(5000)]);
    source.check_invariants();
    world.check_invariants();
}

#[test]
fn a_kept_query_and_a_group_gain_an_entity_below_their_last() {
    let (mut world, mut kept) = (gapped(), Kept::<Eid>::new());
    world.add_to_group(eid(1025), 1).unwrap();
    assert_eq!(kept.on(&world).count(), 2);
    world.spawn_in(1, (Red,));
    assert!(kept.on(&world).iter().eq([1, 2, 1025].map(eid)));
    assert!(world.members(1).eq([2, 1025].map(eid)));
}

#[test]
fn a_child_below_its_parent_comes_after_it_and_dies_with_it() {
    let mut world = gapped();
    let parent = eid(1025);
    let [child, grandchild] = [(); 2].map(|()| world.spawn((Red, 0u8)));
    let sibling = world.spawn((0u8,));
    for (source, target) in [(sibling, parent), (child, parent), (grandchild, child)] {
        world.relate::<ChildOf>(source, target).unwrap();
    }
    world.query::<&mut u8>().for_each_parents_first::<ChildOf, u8>(|depth, above| {
        *depth = above.map_or(1, |above| above + 1);
    });
    let depths = [parent, child, grandchild, sibling].map(|eid| *world.get::<u8>(eid).unwrap());
    assert_eq!(depths, [1, 2, 3, 2]);
    assert!(world.descendants::<ChildOf>(parent).eq([child, grandchild, sibling]));
    world.despawn(parent).unwrap();
    assert_eq!(everybody(&world), [1]);
    world.check_invariants();
}

#[test]
fn a_tag_passes_to_children_below_their_parents() {
    let mut world = gapped();
    let child = world.spawn((Red, eid(1025)));
    let grandchild = world.spawn((child,));
    world.spawn((Red, grandchild));
    world.spawn((Red, eid(900)));
    world.insert(eid(1025), (Blue,)).unwrap();
    world.propagate::<Blue, Eid>(|&parent| Some(parent));
    assert_eq!(holders::<Blue>(&world), [2, 3, 1025, 1026]);
}
