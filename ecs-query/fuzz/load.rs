//! The loader refuses any bytes, or makes a sound world of them.
//!
//! Random bytes never pass a checksum, so the input is also read as records, each a kind, a length
//! byte and a payload, which are given right checksums, in each format. Few of those get as far as
//! a shape, a value or a cluster's blocks, so it is also put in the place of each.
#![no_main]

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ecs_query::{Eid, Registry, Relation, SaveError, World};
use serde::{Deserialize, Serialize};

#[derive(Default)]
struct Tag;

struct Parent;

impl Relation for Parent {}

/// It has every form of shape, and its compact values cannot nest.
#[derive(Serialize, Deserialize)]
enum Item {
    A,
    B(i8, Option<char>),
    C { a: Vec<u16>, b: BTreeMap<u8, f32> },
}

#[derive(Serialize, Deserialize)]
enum Tree {
    A(Item),
    B(Vec<Tree>),
    C(Option<Box<Tree>>, i128, f64),
    D(Tagged),
    E(Untagged),
    F {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        a: Option<u8>,
        #[serde(flatten)]
        rest: BTreeMap<String, bool>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "t")]
enum Tagged {
    A,
    B { a: Box<Tree> },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u64),
    List(Vec<String>),
}

/// It learns its shapes once, for all inputs.
static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::new();
    registry.saved::<u32>("a", 1).migrated(0, |()| 7u32).saved::<Vec<String>>("b", 1);
    registry.saved::<Eid>("c", 1).tag::<Tag>("d").skip("e").saved_relation::<Parent>("f");
    registry.saved::<Item>("g", 1).saved_self_describing::<Option<Item>>("h", 1);
    registry
});

/// `Tree` is kept from the other inputs, since deep compact values may exhaust the stack.
static TREES: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::new();
    registry.saved_self_describing::<Tree>("t", 1);
    registry
});

fn frame(format: u32, contents: u32, records: &[(u8, &[u8])]) -> Vec<u8> {
    let (mut file, mut checksum) = (Vec::new(), crc32fast::Hasher::new());
    let mut put = |part: &[u8]| {
        checksum.update(part);
        file.extend(part.iter().chain(&checksum.clone().finalize().to_le_bytes()));
    };
    put(&[b"ECSWORLD".as_slice(), &format.to_le_bytes(), &contents.to_le_bytes()].concat());
    for (kind, payload) in records {
        put(&[&[*kind], &(payload.len() as u32).to_le_bytes()[..], payload].concat());
    }
    put(&[0; 5]);
    file
}

fn records(mut input: &[u8]) -> Vec<(u8, &[u8])> {
    let mut records = Vec::new();
    while let [kind, len, rest @ ..] = input {
        let (payload, after) = rest.split_at(rest.len().min((*len).into()));
        records.push((*kind, payload));
        input = after;
    }
    records
}

/// A snapshot of one entity that has version 1 of one type.
fn single(name: u8, encoding: u8, shape: &[u8], value: &[u8]) -> Vec<u8> {
    let shape = &shape[..shape.len().min(0x3fff)];
    let len = [shape.len() as u8 | 0x80, (shape.len() >> 7) as u8];
    let heading = [&[1, name, 1, encoding][..], &len, shape, &[0, 1]].concat();
    frame(2, 1, &[(1, &[2, 0]), (3, &heading), (4, &[&[1], value].concat())])
}

/// A snapshot of three entities with two clusters, of which one goes by groups.
fn clustered(blocks: &[u8]) -> Vec<u8> {
    let clusters = [b"\x02\x00\x01d\x01\x01a", blocks].concat();
    let (entities, heading) = ([0x80, 0x20, 0, 7, 90], [1, b'a', 1, 0, 1, 10, 0, 3]);
    frame(3, 1, &[(8, &clusters), (1, &entities), (3, &heading), (4, &[3, 1, 2, 3])])
}

fn save(world: &World, registry: &Registry) -> Vec<u8> {
    let mut bytes = Vec::new();
    world.save(&mut bytes, registry).unwrap();
    bytes
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    drop(World::load(input, &REGISTRY));
    let records = records(input);
    for format in [1, 2, 3] {
        let [snapshot, cell] = [1, 2].map(|contents| frame(format, contents, &records));
        if let Ok((mut world, _)) = World::salvage_with_cells(&snapshot[..], [&cell[..]], &REGISTRY)
        {
            world.check_invariants();
        }
        check(&frame(format, 1, &records), &REGISTRY);
    }
    check(&clustered(input), &REGISTRY);
    check(&single(b'g', 0, input, &[0]), &REGISTRY);
    check(&single(b'f', 0, input, &[9]), &REGISTRY);
    check(&single(b'g', 0, &[0], input), &REGISTRY);
    check(&single(b'h', 1, &[], input), &REGISTRY);
    check(&single(b't', 1, &[], input), &TREES);
});

fn check(file: &[u8], registry: &Registry) {
    let Ok(mut world) = World::load(file, registry) else { return };
    // A value is written with each `Some` and default that it was read without, which may be
    // deeper.
    if let Err(SaveError::Value { reason, .. }) = world.save(std::io::sink(), registry) {
        return assert!(reason.contains("nests more than"), "{reason}");
    }

    let saved = save(&world, registry);
    assert_eq!(save(&World::load(&saved[..], registry).unwrap(), registry), saved);
    let (groups, len) = (world.groups().collect::<Vec<_>>(), world.len());
    world.compact();
    assert_eq!(world.query::<Eid>().iter().filter(|&eid| world.contains(eid)).count(), len);
    world.despawn_groups(&groups);
    world.shrink_to_fit();
    if let Ok(eid) = world.try_spawn(()) {
        assert!(world.component_names(eid).unwrap().is_empty());
    }
    for group in 0..4 {
        let spawned = [world.try_spawn_in(group, (group,)), world.try_spawn((Tag,))];
        for eid in spawned.into_iter().flatten() {
            assert_eq!(world.component_names(eid).unwrap().len(), 1);
        }
    }
    world.check_invariants();
}
