//! Snapshots and unloaded groups.

use std::collections::BTreeMap;
use std::ffi::CString;

use ecs_query::{Added, Changed, Despawning, Eid, Registry, SaveError, World};
use serde::{Deserialize, Serialize};

use crate::probe::{Red, eid, holders};
use crate::sample::{Item, UNLOADED_V1, WORLD_V1, bag, bytes, registry, sample};

const WORLD_V2: &[u8] = include_bytes!("../fixtures/world-v2.ecs");
const UNLOADED_V2: &[u8] = include_bytes!("../fixtures/unloaded-v2.ecs");
const ENCODINGS_V2: &[u8] = include_bytes!("../fixtures/encodings-v2.ecs");

#[track_caller]
fn assert_opens_whole(whole: &[u8], cell: &[u8], registry: &Registry) {
    let mut world = World::load(whole, registry).unwrap();
    assert!(world.query::<&u32>().iter().eq(&[0, 10, 3, 4, 5, 7]));
    assert_eq!(holders::<Changed<u32>>(&world), [1001, 1007]);
    assert_eq!(
        (holders::<Added<u32>>(&world), holders::<Despawning>(&world)),
        (vec![1007], vec![1004])
    );
    assert_eq!(*world.resource::<Vec<Item>>(), bag());
    assert!(world.members(1).map(Eid::get).eq([1000, 1001, 1003, 1004, 1005]));

    assert_eq!(world.reload(cell, registry).unwrap(), 1);
    assert_eq!(*world.get::<Vec<Item>>(eid(1006)).unwrap(), bag());
    assert!(world.query::<&Eid>().with::<Red>().iter().eq(&[eid(1006), eid(1001)]));
    assert!(world.groups().eq([1, 2, u32::MAX]));
    assert_eq!(world.spawn(()), eid(1009));
}

#[test]
fn version_1_files_open_whole() {
    assert_opens_whole(WORLD_V1, UNLOADED_V1, &registry());
}

#[test]
fn version_2_files_open_whole() {
    assert_opens_whole(WORLD_V2, UNLOADED_V2, &registry());
}

#[test]
fn version_2_is_what_is_written() {
    let (world, part) = sample();
    assert_eq!((&bytes(&world)[..], &part[..]), (WORLD_V2, UNLOADED_V2));
}

#[test]
fn a_version_1_snapshot_that_is_saved_again_still_reloads_its_version_1_cell() {
    let again = bytes(&World::load(WORLD_V1, &registry()).unwrap());
    assert_eq!(again[8..12], 2u32.to_le_bytes());
    assert_opens_whole(&again, UNLOADED_V1, &registry());
    let outcome = World::load(&again[..], &registry()).unwrap().reload(UNLOADED_V2, &registry());
    assert!(matches!(outcome, Err(SaveError::Outdated(_))));
}

#[test]
fn compact_files_of_both_versions_open_once_their_types_are_self_describing() {
    let mut registry = Registry::new();
    registry.saved_self_describing::<u32>("number", 1).saved_self_describing::<Eid>("link", 1);
    registry.saved_self_describing::<Vec<Item>>("bag", 3).tag::<Red>("red");
    assert_opens_whole(WORLD_V1, UNLOADED_V1, &registry);
    assert_opens_whole(WORLD_V2, UNLOADED_V2, &registry);
}

values! {
    enum Every {
        Unit,
        Signed(i8, i16, i32, i64, i128),
        Unsigned(u8, u16, u32, u64, u128),
        Others { yes: bool, floats: (f32, f64), letter: char, text: String, bytes: CString },
        Holder(BTreeMap<u8, Vec<Option<Every>>>),
    }
    struct Described {
        every: Vec<Every>,
        #[serde(skip_deserializing)]
        unread: (),
    }
}

#[test]
fn every_kind_of_shape_and_of_self_describing_value_has_the_bytes_of_version_2() {
    let (text, bytes) = ("ü".to_owned(), c"raw".to_owned());
    let every = vec![
        Every::Unit,
        Every::Signed(-1, -2, -3, i64::MIN, i128::MIN),
        Every::Unsigned(1, 2, 3, u64::MAX, u128::MAX),
        Every::Others { yes: true, floats: (0.5, -0.25), letter: 'ß', text, bytes },
        Every::Holder([(7, vec![None, Some(Every::Unit)])].into()),
    ];
    let described = Described { every: every.clone(), unread: () };
    let (mut world, mut registry, mut file) = (World::new(), Registry::new(), Vec::new());
    registry.saved::<Vec<Every>>("compact", 1).saved_self_describing::<Described>("described", 1);
    let eid = world.spawn((every.clone(), described.clone()));
    world.insert_resource(described.clone());
    world.save(&mut file, &registry).unwrap();
    assert_eq!(file, ENCODINGS_V2);

    let world = World::load(ENCODINGS_V2, &registry).unwrap();
    assert_eq!(*world.get::<Vec<Every>>(eid).unwrap(), every);
    assert_eq!(*world.get::<Described>(eid).unwrap(), described);
    assert_eq!(*world.resource::<Described>(), described);
}

#[test]
fn the_examples_of_the_specification_are_what_is_written() {
    values! {
        struct List { n: u8, to: Option<Box<List>> }
        struct Point { x: u8 }
    }
    let (mut world, mut registry, mut file) = (World::new(), Registry::new(), Vec::new());
    registry.saved::<List>("list", 1).saved_self_describing::<[Point; 2]>("points", 1);
    world.spawn((List { n: 0, to: None }, [Point { x: 1 }, Point { x: 2 }]));
    world.save(&mut file, &registry).unwrap();
    for example in [
        b"\x12\x04\x02\x01n\x08\x02to\x13\x00\x12".as_slice(),
        b"\x14\x15\x16\x01x\x08\x01\x00\x15\x18\x00\x08\x02\x00\x00",
    ] {
        assert!(file.windows(example.len()).any(|bytes| bytes == example), "{example:x?}");
    }
}
