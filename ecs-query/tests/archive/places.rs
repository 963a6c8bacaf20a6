//! The one file, when others copy, move, replace or open it.

use std::fs;
use std::io::ErrorKind;

use ecs_query::{Archive, ArchiveError};

use crate::{Place, all_numbers, cells, finish, registry};

pub(crate) fn kind(error: ArchiveError) -> ErrorKind {
    match error {
        ArchiveError::Io { source, .. } => source.kind(),
        ArchiveError::NotSaved { source, .. } => kind(*source),
        other => panic!("{other:?}"),
    }
}

/// Finishes a save of so many entities, all of them unloaded.
fn save(archive: &mut Archive, count: u64) {
    let mut world = cells(1, count);
    archive.unload(&mut world, [0]).unwrap();
    archive.save(&world, "game").unwrap();
    finish(archive);
}

fn saved(place: &Place) -> usize {
    let mut archive = place.open();
    let world = archive.load("game").unwrap();
    all_numbers(&mut archive, world).len()
}

#[test]
fn a_copy_of_the_file_alone_has_each_save_that_has_finished() {
    let place = Place::new();
    let mut archive = place.open();
    for count in [1, 50_000, 3] {
        save(&mut archive, count);
        assert_eq!(saved(&place.copy()), count as usize);
    }
    drop(archive);
    assert_eq!(place.contents().len(), 1);
}

#[test]
fn a_backup_that_is_put_in_place_is_restored_whatever_lies_beside_it() {
    let (place, backup) = (Place::new(), Place::new());
    let mut archive = place.open();
    save(&mut archive, 1);
    archive.backup(&backup.path);
    save(&mut archive, 2);
    drop(archive);
    assert_eq!(backup.contents().len(), 1);

    // The journal of a transaction that is under way, as a crash leaves it.
    let other = rusqlite::Connection::open(&place.path).unwrap();
    other.execute_batch("PRAGMA synchronous = OFF; BEGIN; DELETE FROM slots").unwrap();
    let journal = fs::read(place.beside("-journal")).unwrap();
    drop(other);
    fs::write(place.beside("-journal"), journal).unwrap();
    fs::write(place.beside("-lock"), "").unwrap();
    fs::rename(&backup.path, &place.path).unwrap();
    assert_eq!((saved(&place), place.contents().len()), (1, 1));
}

#[test]
fn a_backup_that_fails_is_reported_and_replaces_no_open_archive() {
    let place = Place::new();
    let mut archive = place.open();
    save(&mut archive, 1);
    for path in [place.path.join("no folder"), place.path.clone()] {
        archive.backup(&path);
        assert!(
            matches!(archive.flush(), Err(ArchiveError::NotBackedUp { path: own, .. }) if own == path)
        );
    }
    save(&mut archive, 2);
}

#[test]
fn a_file_that_is_written_over_while_it_is_open_is_neither_read_nor_written() {
    // Both have had as many transactions, and are as long.
    let [place, other] = [(); 2].map(|()| Place::new());
    let (mut archive, mut world) = (place.open(), cells(1, 2));
    archive.unload(&mut world, [0]).unwrap();
    archive.save(&world, "game").unwrap();
    finish(&mut archive);
    let mut second = other.open();
    save(&mut second, 3);
    let bytes = fs::read(&other.path).unwrap();
    assert_eq!(bytes.len() as u64, place.len());
    fs::write(&place.path, &bytes).unwrap();

    assert_eq!(kind(archive.reload(&mut world, [0]).unwrap_err()), ErrorKind::InvalidData);
    archive.save(&world, "game").unwrap();
    assert_eq!([(); 2].map(|()| kind(archive.flush().unwrap_err())), [ErrorKind::InvalidData; 2]);
    drop(archive);
    assert!(fs::read(&place.path).unwrap() == bytes && saved(&place) == 3);
}

#[cfg(unix)]
#[test]
fn a_save_to_a_file_that_has_been_replaced_or_deleted_fails_and_a_backup_has_the_last() {
    let mishaps: [fn(&Place); 2] = [
        |place| fs::remove_file(&place.path).unwrap(),
        |place| fs::rename(&place.copy().path, &place.path).unwrap(),
    ];
    for mishap in mishaps {
        let (place, backup) = (Place::new(), Place::new());
        let mut archive = place.open();
        save(&mut archive, 2);
        mishap(&place);
        archive.save(&cells(1, 3), "game").unwrap();
        assert_eq!([(); 2].map(|()| kind(archive.flush().unwrap_err())), [ErrorKind::NotFound; 2]);
        archive.backup(&backup.path);
        finish(&mut archive);
        assert_eq!(saved(&backup), 2);
    }
}

#[cfg(unix)]
#[test]
fn the_files_beside_an_open_archive_may_be_deleted() {
    let place = Place::new();
    let mut archive = place.open();
    save(&mut archive, 1);
    ["-journal", "-lock"].into_iter().for_each(|own| fs::remove_file(place.beside(own)).unwrap());
    save(&mut archive, 2);
    assert_eq!(saved(&place.copy()), 2);
}

#[test]
fn a_path_may_be_longer_than_260_characters() {
    let place = Place::new();
    let path = place.folder.path().join("d".repeat(200)).join("f".repeat(200));
    fs::create_dir(path.parent().unwrap()).unwrap();
    save(&mut Archive::open(&path, registry()).unwrap(), 2);
    assert_eq!(Archive::open(&path, registry()).unwrap().load("game").unwrap().unloaded_len(), 2);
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

#[test]
fn a_damaged_file_replaces_no_backup() {
    use std::io::{Seek, SeekFrom, Write};

    let (place, backup, mut world) = (Place::new(), Place::new(), cells(1, 50_000));
    let mut archive = place.open();
    archive.unload(&mut world, [0]).unwrap();
    archive.save(&world, "slot").unwrap();
    archive.backup(&backup.path);
    archive.flush().unwrap();
    let good = fs::read(&backup.path).unwrap();

    let mut file = fs::File::options().write(true).open(&place.path).unwrap();
    file.seek(SeekFrom::End(-30_000)).and_then(|_| file.write_all(b"decay")).unwrap();
    archive.backup(&backup.path);
    assert!(matches!(archive.flush(), Err(ArchiveError::NotBackedUp { .. })));
    assert!(fs::read(&backup.path).unwrap() == good && archive.to_bytes().is_err());
}
