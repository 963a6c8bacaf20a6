//! Relations and followed groups.

use ecs_query::{Registry, Relation, World};

use crate::probe::{eid, holders, numbered};

const LINKS_V1: &[u8] = include_bytes!("../fixtures/links-v1.ecs");
const LINKS_V2: &[u8] = include_bytes!("../fixtures/links-v2.ecs");

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

struct Likes;

impl Relation for Likes {}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<u32>("number", 1);
    registry.saved_relation::<ChildOf>("parent").saved_relation::<Likes>("likes");
    registry
}

#[test]
fn links_and_placements_are_written_as_in_format_2() {
    let (mut world, mut file) = (numbered(4), Vec::new());
    world.relate::<ChildOf>(eid(1), eid(3)).unwrap();
    world.relate::<ChildOf>(eid(2), eid(3)).unwrap();
    world.relate::<Likes>(eid(4), eid(1)).unwrap();
    world.group_by(|n: &u32| *n / 3);
    // It is now due to change groups.
    world.insert(eid(2), (9u32,)).unwrap();
    world.save(&mut file, &registry()).unwrap();
    assert_eq!(file, LINKS_V2);
}

#[test]
fn links_and_placements_of_both_formats_load() {
    for file in [LINKS_V1, LINKS_V2] {
        let mut world = World::load(file, &registry()).unwrap();
        assert!(world.sources::<ChildOf>(eid(3)).eq([1, 2].map(eid)));
        assert!(world.members(0).eq([1, 2].map(eid)));
        world.group_by(|n: &u32| *n / 3);
        assert!(world.members(0).eq([1, 2].map(eid)));
        world.update();
        assert!(world.members(0).eq([eid(1)]) && world.members(3).eq([eid(2)]));
        world.despawn(eid(3)).unwrap();
        assert_eq!((holders::<u32>(&world), world.target::<Likes>(eid(4))), (vec![4], None));
    }
}
