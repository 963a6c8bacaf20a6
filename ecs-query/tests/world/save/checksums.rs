//! What a checksum depends on, and what it names.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasherDefault, DefaultHasher};

use ecs_query::{Archive, Checksum, Registry, SaveError, World};
use serde::{Deserialize, Serialize};

use super::{Value, compact, described, registry};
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
    assert_eq!(sum(&sample()).to_string(), "3a746100d6e40fa5");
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
    let changes: [(Change, &[&str]); 6] = [
        (|world| *world.get_mut::<u32>(eid(3)).unwrap() = 1, &["number"]),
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

#[test]
fn tracking_is_no_part_of_a_checksum() {
    let [plain, tracked] = [false, true].map(|is_tracked| {
        let mut world = World::new();
        if is_tracked {
            world.track::<u32>();
        }
        let eid = world.spawn((1u32,));
        *world.get_mut::<u32>(eid).unwrap() = 2;
        (sum(&world), world.checksum_of([eid], &registry()).unwrap())
    });
    assert_eq!(plain, tracked);
}

/// The checksums and the saved bytes of a world that has the value as a component and as a resource.
fn digest<T: Value>(value: &T, registry: &Registry) -> ([Checksum; 2], Vec<u8>) {
    let (mut world, mut file) = (World::new(), Vec::new());
    let eid = world.spawn((value.clone(),));
    world.insert_resource(value.clone());
    world.save(&mut file, registry).unwrap();
    assert_eq!(*World::load(&file[..], registry).unwrap().resource::<T>(), *value);
    ([world.checksum(registry).unwrap(), world.checksum_of([eid], registry).unwrap()], file)
}

#[test]
fn equal_hash_tables_have_equal_checksums() {
    values! {
        #[derive(Eq, Hash)]
        enum Key { Coin, Gem { size: u32 }, Rune(String) }
        #[serde(transparent)]
        struct Seen(HashSet<Key>);
        struct Bag {
            nested: Vec<Option<HashMap<u32, Box<Seen>>>>,
            steady: HashSet<u32, BuildHasherDefault<DefaultHasher>>,
            brown: hashbrown::HashMap<String, hashbrown::HashSet<u32>>,
        }
    }
    let bag = |order: &[u32]| {
        let keys =
            || order.iter().flat_map(|&size| [Key::Gem { size }, Key::Rune(size.to_string())]);
        let seen = || Box::new(Seen(keys().chain([Key::Coin]).collect()));
        Bag {
            nested: vec![Some(order.iter().map(|&n| (n, seen())).collect()), None],
            steady: order.iter().copied().collect(),
            brown: order.iter().map(|n| (n.to_string(), order.iter().copied().collect())).collect(),
        }
    };
    let up = Vec::from_iter((0..40).map(|n| n * 9));
    let down = Vec::from_iter(up.iter().copied().rev());
    for registry in [compact::<Bag>(), described::<Bag>()] {
        assert_eq!(digest(&bag(&up), &registry).0, digest(&bag(&down), &registry).0);
        assert_ne!(digest(&bag(&up), &registry).0, digest(&bag(&up[1..]), &registry).0);
    }
}

#[test]
fn hash_map_within_flatten_or_tag_has_a_steady_checksum() {
    values! {
        struct Flat { id: u8, #[serde(flatten)] rest: HashMap<String, Tagged> }
        #[serde(tag = "type")]
        enum Tagged { Stock(HashMap<String, u32>) }
    }
    let flat = || {
        let stock = || Tagged::Stock((0..20).map(|n| (n.to_string(), n)).collect());
        Flat { id: 1, rest: (0..20).map(|n| (n.to_string(), stock())).collect() }
    };
    assert_eq!(digest(&flat(), &described::<Flat>()).0, digest(&flat(), &described::<Flat>()).0);
}

#[test]
fn lists_in_another_order_have_another_checksum() {
    type Lists = HashMap<u8, (Vec<u8>, VecDeque<u8>)>;
    let lists = |list: [u8; 2], queue: [u8; 2]| Lists::from([(0, (list.into(), queue.into()))]);
    for registry in [compact::<Lists>(), described::<Lists>()] {
        let all = [lists([1, 2], [1, 2]), lists([2, 1], [1, 2]), lists([1, 2], [2, 1])];
        assert_eq!(HashSet::from(all.map(|own| digest(&own, &registry).0)).len(), 3);
    }
}
