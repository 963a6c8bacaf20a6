//! What a checksum depends on, and what it names.

use ecs_query::{Archive, Checksum, SaveError, World};

use super::registry;
use crate::probe::{Red, eid};

fn sample() -> World {
    let mut world = World::new();
    world.spawn_batch_in(7, [5u32, 6, 300].map(|n| (n,))).unwrap();
    world.spawn_in(9, (1u32,));
    Archive::in_memory(registry()).unwrap().unload(&mut world, [9]).unwrap();
    world.despawn(eid(2)).unwrap();
    world.track::<u32>();
    world.insert(eid(3), (300u32, Red)).unwrap();
    world.insert_resource(8u32);
    world
}

fn sum(world: &World) -> Checksum {
    world.checksum(&registry()).unwrap()
}

/// The number was worked out from `docs/formats.md`, with another implementation of XXH64.
#[test]
fn checksum_is_as_specified() {
    assert_eq!(sum(&sample()).to_string(), "f8499b3c43c015fb");
}

#[test]
fn checksum_outlasts_compaction_a_save_and_serde() {
    let (mut world, expected) = (sample(), sum(&sample()));
    world.shrink_to_fit();
    assert_eq!(sum(&world), expected);
    world.release_unloaded([9]);
    assert_eq!(sum(&World::load(&super::bytes(&world)[..], &registry()).unwrap()), sum(&world));
    let text = serde_json::to_string(&expected).unwrap();
    assert_eq!(serde_json::from_str::<Checksum>(&text).unwrap(), expected);
}

#[test]
fn each_difference_is_named() {
    type Change = fn(&mut World);
    let changes: [(Change, &[&str]); 7] = [
        (|world| *world.get_mut::<u32>(eid(3)).unwrap() = 1, &["number"]),
        (|world| _ = world.get_mut::<u32>(eid(1)), &["ecs_query::Changes<number>"]),
        (|world| _ = world.remove::<Red>(eid(3)), &["red"]),
        (|world| _ = world.add_to_group(eid(1), 8), &["ecs_query::Groups"]),
        (|world| _ = world.insert_resource(9u32), &["ecs_query::Resource<number>"]),
        (|world| _ = world.spawn(()), &["ecs_query::Entities", "ecs_query::NextEid"]),
        (|world| _ = world.release_unloaded([9]), &["ecs_query::Groups", "ecs_query::Unloaded"]),
    ];
    for (change, names) in changes {
        let (mut world, before) = (sample(), sum(&sample()));
        change(&mut world);
        assert_eq!(sum(&world).differences(&before), names);
        assert_ne!(sum(&world).value(), before.value());
    }
}

#[test]
fn type_that_is_not_registered_is_refused_and_one_that_is_not_saved_does_not_count() {
    let mut world = sample();
    world.insert(eid(1), (1u8,)).unwrap();
    assert!(matches!(world.checksum(&registry()), Err(SaveError::Unregistered("u8"))));
    assert_eq!(world.checksum(registry().not_saved::<u8>()).unwrap(), sum(&sample()));
}
