use std::io::ErrorKind;

use ecs_query::{Archive, ArchiveError, SaveError};
use rusqlite::Connection;

use crate::slots::{check_filled, fill};
use crate::{Place, cells, registry};

fn filled() -> Place {
    let place = Place::new();
    fill(&mut place.open());
    place
}

fn edit(place: &Place, sql: &str) {
    Connection::open(&place.path).unwrap().execute_batch(sql).unwrap();
}

/// Why the file is refused, which must leave its folder as it was.
fn refusal(place: &Place) -> ArchiveError {
    let before = place.contents();
    let error = Archive::open(&place.path, registry()).unwrap_err();
    assert!(place.contents() == before, "{error}");
    assert!(error.to_string().contains("game.db"), "{error}");
    error
}

#[test]
fn a_second_writer_is_refused_until_the_first_has_gone() {
    for place in [Place::new(), filled()] {
        let mut first = place.open();
        assert!(matches!(refusal(&place), ArchiveError::InUse(_)));
        first.save(&cells(1, 1), "mine").unwrap();
        first.flush().unwrap();
        assert!(matches!(refusal(&place), ArchiveError::InUse(_)));
        drop(first);
        assert_eq!(place.open().load("mine").unwrap().len(), 1);
    }
}

#[test]
fn a_file_of_another_kind_is_refused() {
    let mut snapshot = Vec::new();
    cells(1, 1000).save(&mut snapshot, &registry()).unwrap();
    for bytes in [&b"x"[..], b"{}\n", &[0; 8192], &snapshot] {
        let place = Place::new();
        std::fs::write(&place.path, bytes).unwrap();
        assert!(matches!(refusal(&place), ArchiveError::NotAnArchive(_)));
    }
    for sql in ["CREATE TABLE slots (a)", "PRAGMA journal_mode = WAL; PRAGMA application_id = 7"] {
        let place = Place::new();
        edit(&place, sql);
        assert!(matches!(refusal(&place), ArchiveError::NotAnArchive(_)));
    }
}

#[test]
fn a_path_that_can_hold_no_file_is_named() {
    let place = Place::new();
    let kind = |path: &std::path::Path| match Archive::open(path, registry()) {
        Err(ArchiveError::Io { source, path: named }) if named == path => source.kind(),
        other => panic!("{other:?}"),
    };
    assert_eq!(kind(place.folder.path()), ErrorKind::IsADirectory);
    assert_eq!(kind(&place.path.join("deeper")), ErrorKind::NotFound);
    assert_eq!(kind("".as_ref()), ErrorKind::InvalidInput);
}

#[test]
fn a_newer_archive_is_refused_even_with_a_log_left_by_a_crash() {
    let (place, crashed) = (filled(), Place::new());
    let newer = Connection::open(&place.path).unwrap();
    newer
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA user_version = 3; CREATE TABLE more (a)")
        .unwrap();
    for name in ["game.db", "game.db-wal"] {
        std::fs::copy(place.path.with_file_name(name), crashed.path.with_file_name(name)).unwrap();
    }
    drop(newer);
    for place in [place, crashed] {
        assert!(matches!(refusal(&place), ArchiveError::NewerFormat { version: 3, .. }));
    }
}

#[test]
fn an_archive_with_a_missing_or_altered_row_is_refused() {
    let edits = [
        "DELETE FROM blobs WHERE id = 1",
        "DELETE FROM cells WHERE id = 1",
        "DELETE FROM sheets",
        "DELETE FROM slot_sheets",
        "DELETE FROM slot_pieces",
        "UPDATE blobs SET bytes = substr(bytes, 2)",
        "UPDATE sheets SET near = 0",
        "UPDATE slots SET name = name || '!'",
        "UPDATE shapes SET version = 2",
        "DROP INDEX cells_by_blob",
        "CREATE TRIGGER hostile AFTER INSERT ON cells BEGIN DELETE FROM slots; END",
    ];
    for sql in edits {
        let place = filled();
        edit(&place, sql);
        assert!(matches!(refusal(&place), ArchiveError::Damaged { .. }), "{sql}");
    }
}

#[test]
fn an_archive_that_is_cut_or_has_a_byte_changed_is_refused_or_whole() {
    let (place, mut rng, mut refused) = (filled(), fastrand::Rng::with_seed(1), 0);
    let whole = std::fs::read(&place.path).unwrap();
    for len in [50, 100, 16_384, whole.len() / 2, whole.len() - 16_384, whole.len() - 1] {
        std::fs::write(&place.path, &whole[..len]).unwrap();
        assert!(matches!(refusal(&place), ArchiveError::Damaged { .. }), "{len}");
    }
    let used: Vec<usize> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
    for _ in 0..400 {
        let mut bytes = whole.clone();
        bytes[used[rng.usize(..used.len())]] ^= 1 << rng.u32(..8);
        std::fs::write(&place.path, &bytes).unwrap();
        // Some bytes are of no use, and a change to one of those does no harm.
        match Archive::open(&place.path, registry()) {
            Ok(mut archive) => check_filled(&mut archive).unwrap(),
            Err(_) => {
                refused += 1;
                drop(
                    Archive::open_unverified(&place.path, registry())
                        .map(|mut own| check_filled(&mut own)),
                );
                assert!(place.contents() == [(place.path.clone(), bytes)]);
            }
        }
    }
    assert!(refused > 200, "{refused}");
}

#[test]
fn what_is_left_of_a_damaged_archive_can_be_loaded() {
    let place = filled();
    edit(&place, "UPDATE blobs SET checksum = 0 WHERE first_eid = 4");
    let before = place.contents();
    let mut archive = Archive::open_unverified(&place.path, registry()).unwrap();
    let mut world = archive.load("first").unwrap();
    let refusal = archive.reload(&mut world, 0..3).unwrap_err();
    assert!(matches!(refusal, ArchiveError::Damaged { reason, .. } if reason.contains("group 1")));
    assert_eq!(archive.reload(&mut world, [0, 2]).unwrap(), 5);
    drop(world);
    archive.flush().unwrap();
    drop(archive);
    assert!(place.contents() == before);
}

#[test]
fn no_call_on_a_path_replaces_an_archive() {
    let (place, world) = (filled(), cells(2, 1));
    let before = place.contents();
    let refusal = world.save_to_path(&place.path, &registry()).unwrap_err();
    assert!(matches!(refusal, SaveError::IsArchive(_)) && place.contents() == before);
}
