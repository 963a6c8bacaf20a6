//! An archive is refused, or gives a sound world, whatever its rows hold.
//!
//! Random bytes never pass a checksum. So the input patches the sheet, the snapshot and the cells of
//! a real archive, and every checksum is then made right. SQLite's own pages are left alone.
#![no_main]

use std::path::Path;
use std::sync::{Arc, LazyLock};

use ecs_query::{Archive, Eid, Registry, Relation};
use rusqlite::Connection;

struct Parent;

impl Relation for Parent {
    const DIES_WITH_TARGET: bool = true;
}

static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(|| {
    let mut registry = Registry::new();
    registry.saved::<u64>("number", 1).saved::<String>("name", 1).skip_unknown();
    registry.cloned::<u64>().cloned::<String>().saved_relation::<Parent>("parent");
    Arc::new(registry)
});

/// Applies those pairs of a position and a byte that are meant for this row.
fn patch(bytes: &mut Vec<u8>, row: u8, input: &[u8]) {
    for &[_, at, byte] in input.as_chunks().0.iter().filter(|patch| patch[0] % 16 == row) {
        match bytes.get_mut(usize::from(at)) {
            Some(own) => *own = byte,
            None => bytes.push(byte),
        }
    }
}

/// Makes the checksums of a snapshot or a cell right, as far as its records go.
fn reseal(file: &mut [u8]) {
    let (mut checksum, mut start, mut end) = (crc32fast::Hasher::new(), 0, 16);
    while end + 4 <= file.len() {
        checksum.update(&file[start..end]);
        file[end..end + 4].copy_from_slice(&checksum.clone().finalize().to_le_bytes());
        start = end + 4;
        let Some(len) = file.get(start + 1..).and_then(<[u8]>::first_chunk) else { return };
        end = start + 5 + u32::from_le_bytes(*len).min(1 << 20) as usize;
    }
}

fn checksum(numbers: &[i64], bytes: &[u8]) -> u32 {
    let numbers = numbers.iter().flat_map(|number| number.to_le_bytes());
    crc32fast::hash(&numbers.chain(bytes.iter().copied()).collect::<Vec<_>>())
}

fn forge(path: &Path, input: &[u8]) -> rusqlite::Result<()> {
    let sql = Connection::open(path)?;
    sql.execute_batch("PRAGMA synchronous = OFF; BEGIN")?;
    let (slot, saved_at, sheet, number, cells, mut members, mut snapshot): (i64, _, _, _, _, _, _) =
        sql.query_row(
            "SELECT slots.id, saved_at, sheet, number, cells, members, bytes FROM slots \
             JOIN slot_sheets ON slot_sheets.slot = slots.id JOIN sheets ON sheets.id = sheet \
             JOIN slot_pieces ON slot_pieces.slot = slots.id WHERE name = 'first'",
            [],
            |row| row.try_into(),
        )?;
    let near = i64::from(input.last().copied().unwrap_or(1));
    patch(&mut members, 0, input);
    let sum = checksum(&[sheet, number, cells, near], &members);
    let values = (sheet, near, sum, members);
    sql.execute("UPDATE sheets SET near = ?2, checksum = ?3, members = ?4 WHERE id = ?1", values)?;
    patch(&mut snapshot, 1, input);
    reseal(&mut snapshot);
    let sum = checksum(&[saved_at, sheet], &[b"first", &snapshot[..]].concat());
    sql.execute("UPDATE slots SET checksum = ?2 WHERE id = ?1", (slot, sum))?;
    sql.execute("UPDATE slot_pieces SET bytes = ?2 WHERE slot = ?1", (slot, snapshot))?;
    for id in 1..=3u8 {
        let query = "SELECT bytes FROM blobs WHERE id = ?1";
        let mut bytes = sql.query_row(query, [id], |row| row.get(0))?;
        patch(&mut bytes, id + 1, input);
        reseal(&mut bytes);
        let values = (id, checksum(&[], &bytes), bytes);
        sql.execute("UPDATE blobs SET checksum = ?2, bytes = ?3 WHERE id = ?1", values)?;
    }
    sql.execute_batch("COMMIT")
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.db");
    std::fs::write(&path, include_bytes!("../tests/fixtures/archive-v2.db")).unwrap();
    forge(&path, input).unwrap();
    let mut archive = Archive::open(&path, REGISTRY.clone()).unwrap();
    let mut world = match archive.load("first") {
        Ok(world) if world.unloaded_len() < 10_000 => world,
        Err(error) if input.is_empty() => panic!("{error}"),
        _ => return,
    };
    world.check_invariants();
    _ = world.despawn_unloaded(Eid::new(5).unwrap());
    for group in world.unloaded_groups() {
        let before = (world.len(), world.unloaded_len());
        if archive.reload(&mut world, [group]).is_err() {
            assert_eq!((world.len(), world.unloaded_len()), before);
        }
        world.check_invariants();
    }
    archive.evict(&mut world, 0..4).unwrap();
    archive.save(&world, "again").unwrap();
    let mut again = archive.load("again").unwrap();
    again.check_invariants();
    assert_eq!((again.len(), again.unloaded_len()), (world.len(), world.unloaded_len()));
});
