//! Archives of release 0.1, which a crash has left with their latest saves in a log.

use std::fs;
use std::io::ErrorKind;

use ecs_query::{Archive, SaveError, World};
use rusqlite::Connection;

use crate::places::kind;
use crate::slots::check_filled;
use crate::{Place, cells, registry};

/// The fixture, whose file has no slots. Its log has them.
fn crashed() -> Place {
    let (place, crashed) = (Place::new(), Place::new());
    fs::write(&place.path, include_bytes!("../fixtures/archive-v2.db")).unwrap();
    let sql = Connection::open(&place.path).unwrap();
    sql.execute_batch(
        "CREATE TEMP TABLE kept AS SELECT * FROM slots; DELETE FROM slots; \
         PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO slots SELECT * FROM kept",
    )
    .unwrap();
    for suffix in ["", "-wal"] {
        fs::write(crashed.beside(suffix), fs::read(place.beside(suffix)).unwrap()).unwrap();
    }
    assert_eq!(crashed.copy().open().slots().unwrap(), []);
    crashed
}

#[test]
fn opening_takes_the_log_into_the_file() {
    let place = crashed();
    let mut archive = place.open();
    check_filled(&mut archive).unwrap();
    check_filled(&mut place.copy().open()).unwrap();
    assert!(!place.beside("-wal").exists());
}

#[test]
fn an_unverified_archive_takes_its_log_in_with_the_first_write() {
    let place = crashed();
    let before = place.contents();
    check_filled(&mut Archive::open_unverified(&place.path, registry()).unwrap()).unwrap();
    assert!(place.contents() == before);
    Archive::open_unverified(&place.path, registry()).unwrap().save(&cells(1, 1), "more").unwrap();
    assert_eq!((place.contents().len(), place.open().slots().unwrap().len()), (1, 3));
}

#[test]
fn a_log_is_neither_deleted_nor_replaced_while_its_file_is_away() {
    let place = crashed();
    let away = place.beside(".away");
    fs::rename(&place.path, &away).unwrap();
    let before = place.contents();
    let refusal = Archive::open(&place.path, registry()).unwrap_err();
    assert_eq!(kind(refusal), ErrorKind::AlreadyExists);
    let refusal = World::new().save_to_path(place.beside("-wal"), &registry()).unwrap_err();
    assert!(matches!(refusal, SaveError::IsArchive(_)) && place.contents() == before);
    fs::rename(away, &place.path).unwrap();
    check_filled(&mut place.open()).unwrap();
}

#[test]
fn a_log_is_set_aside_once_a_file_of_today_has_taken_the_place_of_its_own() {
    let (place, other) = (crashed(), Place::new());
    other.open().save(&cells(1, 9), "backup").unwrap();
    let log = fs::read(place.beside("-wal")).unwrap();
    fs::copy(&other.path, &place.path).unwrap();
    assert!(place.open().slots().unwrap().iter().map(|slot| &slot.name).eq(["backup"]));
    assert!(fs::read(place.beside("-wal.1.old")).unwrap() == log && place.contents().len() == 2);
}

#[test]
fn the_log_of_another_old_file_is_named_and_does_not_reach_this_one() {
    let (place, other) = (crashed(), Place::new());
    other.open().save(&cells(1, 9), "backup").unwrap();
    Connection::open(&other.path).unwrap().execute_batch("PRAGMA journal_mode = WAL").unwrap();
    fs::copy(&other.path, &place.path).unwrap();
    let before = place.contents();
    let refusal = Archive::open(&place.path, registry()).unwrap_err();
    assert!(refusal.to_string().contains("game.db-wal away"), "{refusal}");
    drop(Archive::open_unverified(&place.path, registry()).unwrap());
    assert!(place.contents() == before);
}
