//! The loader refuses any bytes, or makes a sound world of them.
//!
//! Random bytes never pass a checksum, so the input is also read as records, each a kind, a length
//! byte and a payload, which are given right checksums.
#![no_main]

use ecs_query::{Eid, Registry, Relation, World};

#[derive(Default)]
struct Tag;

struct Parent;

impl Relation for Parent {}

fn frame(contents: u32, mut input: &[u8]) -> Vec<u8> {
    let (mut file, mut checksum) = (Vec::new(), crc32fast::Hasher::new());
    let mut put = |part: &[u8]| {
        checksum.update(part);
        file.extend(part.iter().chain(&checksum.clone().finalize().to_le_bytes()));
    };
    put(&[b"ECSWORLD".as_slice(), &1u32.to_le_bytes(), &contents.to_le_bytes()].concat());
    while let [kind, len, rest @ ..] = input {
        let (payload, after) = rest.split_at(rest.len().min((*len).into()));
        put(&[&[*kind], &(payload.len() as u32).to_le_bytes()[..], payload].concat());
        input = after;
    }
    put(&[0; 5]);
    file
}

fn save(world: &World, registry: &Registry) -> Vec<u8> {
    let mut bytes = Vec::new();
    world.save(&mut bytes, registry).unwrap();
    bytes
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut registry = Registry::new();
    registry.saved::<u32>("a", 1).migrated(0, |()| 7u32).saved::<Vec<String>>("b", 1);
    registry.saved::<Eid>("c", 1).tag::<Tag>("d").skip("e").saved_relation::<Parent>("f");
    drop(World::load(input, &registry));
    assert!(World::new().reload(&frame(2, input)[..], &registry).unwrap_or(0) == 0);
    let Ok(mut world) = World::load(&frame(1, input)[..], &registry) else { return };

    let saved = save(&world, &registry);
    assert_eq!(save(&World::load(&saved[..], &registry).unwrap(), &registry), saved);
    let (groups, len, mut part) = (world.groups().collect::<Vec<_>>(), world.len(), Vec::new());
    world.unload_groups(&groups, &mut part, &registry).unwrap();
    world.compact();
    world.reload(&part[..], &registry).unwrap();
    assert_eq!(world.query::<Eid>().iter().filter(|&eid| world.contains(eid)).count(), len);
    world.despawn_groups(&groups);
    world.release_unloaded(0..4);
    world.shrink_to_fit();
    if let Ok(eid) = world.try_spawn(()) {
        assert!(world.component_names(eid).unwrap().is_empty());
    }
});
