//! The file and its log, when others move, replace or open them.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use ecs_query::{Archive, ArchiveError, SaveError, World};

use crate::{Place, cells, registry};

fn log_of(place: &Place) -> PathBuf {
    place.path.with_extension("db-wal")
}

fn kind(error: ArchiveError) -> ErrorKind {
    match error {
        ArchiveError::Io { source, .. } => source.kind(),
        ArchiveError::NotSaved { source, .. } => kind(*source),
        other => panic!("{other:?}"),
    }
}

/// An archive whose slot "game" has one entity in the file, and two in the log.
fn with_log(place: &Place) -> Archive {
    let mut archive = place.open();
    archive.save(&cells(1, 1), "game").unwrap();
    archive.flush().unwrap();
    archive.save(&cells(1, 2), "game").unwrap();
    archive.slots().unwrap();
    archive
}

fn crashed() -> Place {
    let (place, crashed) = (Place::new(), Place::new());
    let _archive = with_log(&place);
    place.copy_to(&crashed);
    crashed
}

#[cfg(unix)]
#[test]
fn a_save_to_a_file_that_has_been_moved_replaced_or_deleted_fails_and_keeps_the_last() {
    let mishaps: [fn(&Place); 3] = [
        |place| fs::remove_file(&place.path).unwrap(),
        |place| fs::remove_file(log_of(place)).unwrap(),
        |place| {
            fs::copy(&place.path, place.path.with_extension("new")).unwrap();
            fs::rename(place.path.with_extension("new"), &place.path).unwrap();
        },
    ];
    for mishap in mishaps {
        let place = Place::new();
        let (mut archive, moved) = (with_log(&place), place.path.with_file_name("moved.db"));
        fs::hard_link(&place.path, &moved).unwrap();
        mishap(&place);
        archive.save(&cells(1, 3), "game").unwrap();
        assert_eq!([(); 2].map(|()| kind(archive.flush().unwrap_err())), [ErrorKind::NotFound; 2]);
        drop(archive);
        assert_eq!(Archive::open(moved, registry()).unwrap().load("game").unwrap().len(), 2);
    }
}

#[cfg(unix)]
#[test]
fn a_copy_of_a_file_that_is_deleted_while_open_gets_the_last_save_from_the_log() {
    let place = Place::new();
    let (mut archive, copy) = (with_log(&place), place.path.with_extension("copy"));
    fs::copy(&place.path, &copy).unwrap();
    fs::rename(copy, &place.path).unwrap();
    assert_eq!(kind(archive.flush().unwrap_err()), ErrorKind::NotFound);
    drop(archive);
    assert_eq!(place.open().load("game").unwrap().len(), 2);
}

#[test]
fn a_log_is_neither_deleted_nor_replaced_while_its_file_is_away() {
    let place = crashed();
    let away = place.path.with_extension("away");
    fs::rename(&place.path, &away).unwrap();
    let before = place.contents();
    let refusal = Archive::open(&place.path, registry()).unwrap_err();
    assert_eq!(kind(refusal), ErrorKind::AlreadyExists);
    let refusal = World::new().save_to_path(log_of(&place), &registry()).unwrap_err();
    assert!(matches!(refusal, SaveError::IsArchive(_)) && place.contents() == before);
    fs::rename(away, &place.path).unwrap();
    assert_eq!(place.open().load("game").unwrap().len(), 2);
}

#[test]
fn the_log_of_another_file_is_named_and_does_not_reach_this_one() {
    let (place, other) = (crashed(), Place::new());
    let mut archive = other.open();
    ["a", "b"].into_iter().for_each(|name| archive.save(&cells(1, 9), name).unwrap());
    drop(archive);
    fs::copy(&other.path, &place.path).unwrap();
    let before = place.contents();
    let refusal = Archive::open(&place.path, registry()).unwrap_err();
    assert!(refusal.to_string().contains("game.db-wal away"), "{refusal}");
    drop(Archive::open_unverified(&place.path, registry()).unwrap());
    assert!(place.contents() == before);
}

#[test]
fn a_database_that_has_had_tables_becomes_an_archive_that_shrinks() {
    let place = Place::new();
    let used = "CREATE TABLE gone (a); DROP TABLE gone";
    rusqlite::Connection::open(&place.path).unwrap().execute_batch(used).unwrap();
    let mut archive = place.open();
    archive.save(&cells(1, 500_000), "large").unwrap();
    archive.flush().unwrap();
    let full = place.len();
    archive.delete("large").unwrap();
    archive.flush().unwrap();
    assert!(place.len() < full / 4);
}

#[cfg(unix)]
#[test]
fn a_path_that_is_too_long_for_sqlite_is_named() {
    let place = Place::new();
    let folder = place.folder.path().canonicalize().unwrap().join("d".repeat(250));
    fs::create_dir(&folder).unwrap();
    let open = |len: usize| {
        Archive::open(folder.join("f".repeat(len - 1 - folder.as_os_str().len())), registry())
    };
    assert!(open(504).is_ok());
    assert_eq!(kind(open(505).unwrap_err()), ErrorKind::InvalidFilename);
}
