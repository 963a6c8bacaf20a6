//! Snapshots and cells.

use std::collections::BTreeMap;
use std::ffi::CString;

use ecs_query::{Added, Changed, Despawning, Eid, Registry, SaveError, World};
use serde::{Deserialize, Serialize};

use crate::probe::{Red, eid, holders};
use crate::sample::{Item, UNLOADED_V1, WORLD_V1, bag, bytes, records, registry, sample};

const WORLD_V2: &[u8] = include_bytes!("../fixtures/world-v2.ecs");
const UNLOADED_V2: &[u8] = include_bytes!("../fixtures/unloaded-v2.ecs");
const ENCODINGS_V2: &[u8] = include_bytes!("../fixtures/encodings-v2.ecs");

#[track_caller]
fn assert_opens_whole(whole: &[u8], cell: &[u8], registry: &Registry) {
    let mut world = World::load_with_cells(whole, [cell], registry).unwrap();
    assert!(world.query::<&u32>().iter().eq(&[0, 10, 3, 4, 5, 7]));
    assert_eq!(holders::<Changed<u32>>(&world), [1001, 1007]);
    assert_eq!(
        (holders::<Added<u32>>(&world), holders::<Despawning>(&world)),
        (vec![1007], vec![1004])
    );
    assert_eq!(*world.resource::<Vec<Item>>(), bag());
    assert!(world.members(1).map(Eid::get).eq([1000, 1001, 1003, 1004, 1005]));

    assert_eq!((world.len(), world.unloaded_len()), (7, 0));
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
    let file = bytes(&sample());
    assert_eq!((&file[..20], records(&file)), (&WORLD_V2[..20], records(WORLD_V2)));
}

#[test]
#[cfg(feature = "archive")]
fn version_2_is_what_an_archive_writes_for_a_cell() {
    let mut world = World::load_with_cells(WORLD_V2, [UNLOADED_V2], &registry()).unwrap();
    let mut archive = ecs_query::Archive::in_memory(registry()).unwrap();
    archive.unload(&mut world, [2]).unwrap();
    archive.save(&world, "slot").unwrap();
    assert!(archive.to_bytes().unwrap().windows(UNLOADED_V2.len()).any(|own| own == UNLOADED_V2));
}

#[test]
#[cfg(feature = "archive")]
fn the_bytes_of_a_version_2_archive_open_whole() {
    struct ChildOf;
    impl ecs_query::Relation for ChildOf {}
    let mut registry = Registry::new();
    registry.saved::<u64>("number", 1).saved::<String>("name", 1).tag::<Red>("red");
    registry.saved_relation::<ChildOf>("parent");
    let file = include_bytes!("../fixtures/archive-v2.db");
    let mut archive = ecs_query::Archive::from_bytes(file, registry).unwrap();
    let mut world = archive.load("第二").unwrap();
    archive.reload(&mut world, 0..3).unwrap();
    assert!(world.query::<&u64>().iter().eq(&[1, 2, 3, 4, 5, 6, 107, 109, 10, 11, 12]));
    assert_eq!(world.target::<ChildOf>(eid(2)), Some(eid(11)));

    ["b", "a"].into_iter().for_each(|name| archive.save(&world, name).unwrap());
    let times: Vec<_> = archive.slots().unwrap().iter().map(|slot| slot.saved_at).collect();
    assert!(times[0] > times[1], "slots tell which is the later on every target");
}

#[test]
fn a_snapshot_takes_only_the_cell_file_that_it_was_saved_with() {
    let refusals = [
        World::load(WORLD_V1, &registry()),
        World::load_with_cells(WORLD_V1, [UNLOADED_V2], &registry()),
    ];
    for refusal in refusals.map(Result::unwrap_err) {
        assert!(
            matches!(refusal, SaveError::MissingCells { first, count: 1 } if first == eid(1006))
        );
    }
    let cells = [UNLOADED_V2, UNLOADED_V1, UNLOADED_V1];
    assert_eq!(World::load_with_cells(WORLD_V1, cells, &registry()).unwrap().len(), 7);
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
