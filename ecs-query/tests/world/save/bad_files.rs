use ecs_query::{SaveError, World};
use serde::{Deserialize, Serialize};

use super::cell_files::cause;
use super::sample::{UNLOADED_V1, WORLD_V1};
use super::{Value, bytes, compact, described, registry, sample};

fn load(file: &[u8]) -> Result<World, SaveError> {
    World::load(file, &registry())
}

fn cell_refusal(cell: &[u8]) -> SaveError {
    cause(World::load_with_cells(WORLD_V1, [cell], &registry()).unwrap_err())
}

/// A file with right checksums, as `docs/formats.md` describes it.
pub(super) fn forge(version: u32, records: &[(u8, &[u8])]) -> Vec<u8> {
    forge_as((version, 1), records)
}

/// The same, of any contents.
pub(super) fn forge_as((version, contents): (u32, u32), records: &[(u8, &[u8])]) -> Vec<u8> {
    let header = [b"ECSWORLD".as_slice(), &version.to_le_bytes(), &contents.to_le_bytes()].concat();
    let frame = |&(kind, body): &(u8, &[u8])| {
        [&[kind], &(body.len() as u32).to_le_bytes()[..], body].concat()
    };
    let (mut file, mut checksum) = (Vec::new(), crc32fast::Hasher::new());
    for part in [header].into_iter().chain(records.iter().chain([&(0, &[][..])]).map(frame)) {
        checksum.update(&part);
        file.extend(part.into_iter().chain(checksum.clone().finalize().to_le_bytes()));
    }
    file
}

#[test]
fn a_file_cut_at_any_byte_or_with_any_bit_flipped_is_refused() {
    let whole = bytes(&sample());
    let damaged = |file: &[u8]| {
        let cuts = (1..file.len()).map(|len| (file[..len].to_vec(), true));
        let flips = (0..file.len() * 8).map(|bit| {
            let mut file = file.to_vec();
            file[bit / 8] ^= 1 << (bit % 8);
            (file, false)
        });
        cuts.chain(flips).collect::<Vec<_>>()
    };
    let is_named = |error, is_cut: bool| match error {
        SaveError::CutOff => true,
        SaveError::Damaged("a checksum is wrong") | SaveError::NotASave => !is_cut,
        _ => false,
    };
    for (file, is_cut) in damaged(&whole) {
        assert!(is_named(load(&file).unwrap_err(), is_cut));
    }
    for (file, is_cut) in damaged(UNLOADED_V1) {
        assert!(is_named(cell_refusal(&file), is_cut));
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    assert!(matches!(load(b""), Err(SaveError::Empty)));
    assert!(matches!(load(b"{}"), Err(SaveError::NotASave)));
    assert!(matches!(load(&forge(4, &[])), Err(SaveError::NewerFormat(4))));
    assert_eq!(
        load(UNLOADED_V1).unwrap_err().to_string(),
        "the file holds unloaded groups, not a whole world"
    );
    assert!(matches!(cell_refusal(WORLD_V1), SaveError::WrongKind { .. }));
}

#[test]
fn lies_behind_right_checksums_are_refused() {
    const BILLIONS: [u8; 5] = [0xff, 0xff, 0xff, 0xff, 0x0f];
    let two: (u8, &[u8]) = (1, &[3, 0, 0]);
    let number: (u8, &[u8]) = (3, b"\x06number\x01\x00\x02");
    let values: (u8, &[u8]) = (4, &[2, 7, 8]);
    assert!(load(&forge(1, &[two, number, values])).unwrap().query::<&u32>().iter().eq(&[7, 8]));

    let huge_set = [b"\x06number\x01\x00".as_slice(), &BILLIONS].concat();
    let wrapping_eids = [[0x7f, 1].as_slice(), &[0xff; 9], &[1]].concat();
    let lies: [&[(u8, &[u8])]; 15] = [
        &[],
        &[two, two],
        &[(1, &[0])],
        &[(1, &[2, 0, 0])],
        &[(1, &wrapping_eids)],
        &[two, (3, &huge_set)],
        &[two, number],
        &[two, number, (4, &BILLIONS)],
        &[two, number, (4, &[0])],
        &[two, number, values, values],
        &[two, number, values, number, values],
        &[two, (2, &[0, 1, 9]), number, values],
        &[two, (6, &[1, 2])],
        &[two, (6, &[1, 0]), (6, &[1, 1])],
        &[two, (9, &[])],
    ];
    for records in lies {
        assert!(matches!(load(&forge(1, records)), Err(SaveError::Damaged(_))), "{records:?}");
    }
    let huge_bag = [[1].as_slice(), &BILLIONS].concat();
    let file = forge(1, &[two, (3, b"\x03bag\x03\x00\x01"), (4, &huge_bag)]);
    assert!(matches!(load(&file), Err(SaveError::Value { .. })));
    let huge_record = [&forge(1, &[])[..21], &[0xff; 4]].concat();
    assert!(matches!(load(&huge_record), Err(SaveError::CutOff)));
}

#[test]
#[cfg_attr(miri, ignore = "millions of entities")]
fn more_entities_than_a_world_holds_are_refused() {
    let eids = [[0xff, 0xff, 0xff, 0x7f].as_slice(), &vec![0; World::MAX_ENTITIES + 1]].concat();
    assert!(load(&forge(1, &[(1, &eids)])).unwrap_err().to_string().contains("more entities"));
}

/// Loads one entity whose `T` has this encoding, shape and value.
fn load_forged<T: Value>(encoding: u8, shape: &[u8], value: &[u8]) -> Result<World, SaveError> {
    let mut buffer = [0; 10];
    let len = postcard::to_slice(&shape.len(), &mut buffer).unwrap();
    let heading = [b"\x05thing\x01".as_slice(), &[encoding], len, shape, &[0, 1]].concat();
    let file = forge(2, &[(1, &[2, 0]), (3, &heading), (4, &[&[1], value].concat())]);
    World::load(&file[..], &if encoding == 0 { compact::<T>() } else { described::<T>() })
}

#[test]
#[cfg_attr(miri, ignore = "megabytes")]
fn a_forged_shape_or_encoding_is_refused() {
    assert!(load_forged::<u8>(0, &[8], &[7]).unwrap().query::<&u8>().iter().eq(&[7]));
    let many_nodes = [[8].as_slice(), &[0, 8].repeat(5000)].concat();
    let long_name = [[18, 4, 1, 0x80, 0x80, 0x40].as_slice(), &[b'a'; 1 << 20], &[8]].concat();
    let lies: [(u8, &[u8]); 10] = [
        (2, &[]),
        (1, &[8]),
        (0, &[]),
        (0, &[18]),
        (0, &[18, 0, 19]),
        (0, &[18, 6, 8]),
        (0, &[18, 3, 0xff, 0xff, 0xff, 0xff, 0x0f]),
        (0, &[18, 4, 1, 1, 0xff, 8]),
        (0, &many_nodes),
        (0, &long_name),
    ];
    for (row, (encoding, shape)) in lies.into_iter().enumerate() {
        let outcome = load_forged::<u8>(encoding, shape, &[7]);
        assert!(matches!(outcome, Err(SaveError::Damaged(_))), "{row}: {outcome:?}");
    }
}

#[test]
fn a_shape_thousands_deep_is_compared_to_its_end() {
    values! { struct Chain(Option<Box<Chain>>); }
    let (mut shape, mut buffer) = (vec![18], [0; 10]);
    for next in (19..4000u32).chain([8]) {
        shape.extend(&*postcard::to_slice(&(0u8, next), &mut buffer).unwrap());
    }
    let error = load_forged::<Chain>(0, &shape, &[0]).unwrap_err();
    assert!(matches!(error, SaveError::ShapeChanged { was, .. } if was == "`u8`"));
}

#[test]
#[cfg_attr(miri, ignore = "megabytes")]
fn a_forged_self_describing_value_is_refused() {
    use serde_json::Value as Json;
    values! {
        struct Chain(Option<Box<Chain>>);
        struct Endless(Box<Endless>);
    }
    assert!(load_forged::<Json>(1, &[], &[20, 8, 7, 0]).is_ok());
    let long_name = [[22, 65].as_slice(), &[b'a'; 65]].concat();
    let lies: [&[u8]; 12] = [
        &[],
        &[0],
        &[25],
        &[1, 1],
        &[20, 1],
        &[21, 16, 0, 0],
        &[24, 0],
        &[16, 0xff, 0xff, 0xff, 0xff, 0x0f],
        &long_name,
        &[19; 1 << 20],
        &[20; 1 << 20],
        &[21, 16, 0].repeat(1 << 18),
    ];
    let outcomes = lies.map(|value| load_forged::<Json>(1, &[], value));
    let unconsumed = [load_forged::<Chain>(1, &[], &[1]), load_forged::<Endless>(1, &[], &[1])];
    for (row, outcome) in outcomes.into_iter().chain(unconsumed).enumerate() {
        assert!(matches!(outcome, Err(SaveError::Value { .. })), "{row}: {outcome:?}");
    }
}
