//! Archives without a file, and without a thread.

use ecs_query::{Archive, ArchiveError};

use crate::slots::{check_filled, fill};
use crate::{Place, all_numbers, cells, registry};

#[test]
fn the_bytes_of_an_archive_open_as_a_file_and_those_of_a_file_in_memory() {
    let (place, mut archive) = (Place::new(), Archive::in_memory(registry()).unwrap());
    fill(&mut archive);
    std::fs::write(&place.path, archive.to_bytes().unwrap()).unwrap();
    let mut archive = place.open();
    check_filled(&mut archive).unwrap();
    archive.save(&cells(1, 100_000), "more").unwrap();
    let bytes = archive.to_bytes().unwrap();
    assert!(bytes == std::fs::read(&place.path).unwrap());

    let mut archive = Archive::from_bytes(&bytes, registry()).unwrap();
    check_filled(&mut archive).unwrap();
    archive.delete("more").unwrap();
    archive.flush().unwrap();
    assert!(archive.to_bytes().unwrap().len() < bytes.len() - 200_000);
}

#[test]
fn bytes_that_are_no_whole_archive_are_refused() {
    let mut archive = Archive::in_memory(registry()).unwrap();
    fill(&mut archive);
    let whole = archive.to_bytes().unwrap();
    for bytes in [&b""[..], b"x", &[7; 5000]] {
        let refusal = Archive::from_bytes(bytes, registry()).unwrap_err();
        assert!(matches!(refusal, ArchiveError::NotAnArchive(_)), "{refusal}");
    }
    for len in [50, 16_384, whole.len() - 16_384, whole.len() - 1] {
        let refusal = Archive::from_bytes(&whole[..len], registry()).unwrap_err();
        assert!(matches!(refusal, ArchiveError::Damaged { .. }), "{len}: {refusal}");
    }
}

#[test]
fn the_thread_can_end_and_start_at_any_moment() {
    let place = Place::new();
    for mut archive in [place.open(), Archive::in_memory(registry()).unwrap()] {
        let mut world = cells(4, 1000);
        for (group, is_wanted) in (0..).zip([true, false, false, true]) {
            archive.use_thread(is_wanted).unwrap();
            archive.unload(&mut world, [group]).unwrap();
            archive.save(&world, "slot").unwrap();
            assert!(archive.prefetch(&world, [group]).unwrap() && !archive.is_busy() || is_wanted);
        }
        let world = archive.load("slot").unwrap();
        assert_eq!(all_numbers(&mut archive, world), Vec::from_iter(1..=4000));
    }
}
