//! User code that fails on the archive's thread.

use ecs_query::{Archive, ArchiveError, Registry, SaveError, World};
use serde::{Deserialize, Serialize};

use crate::{Place, all_numbers, cells, eid, registry};

#[derive(Clone, Debug, PartialEq, Deserialize)]
enum Mood {
    Calm,
    Refusing,
    Panicking,
}

impl Serialize for Mood {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Mood::Calm => out.serialize_unit_variant("Mood", 0, "Calm"),
            Mood::Refusing => Err(serde::ser::Error::custom("not today")),
            Mood::Panicking => std::panic::resume_unwind(Box::new("not today")),
        }
    }
}

fn moody(place: &Place, is_cloned: bool) -> Archive {
    let mut registry = registry();
    registry.saved::<Mood>("mood", 1);
    if is_cloned {
        registry.cloned::<Mood>();
    }
    Archive::open(&place.path, registry).unwrap()
}

#[test]
fn a_group_that_cannot_be_encoded_is_reported_and_can_be_reloaded() {
    for (mood, is_cloned) in [(Mood::Refusing, false), (Mood::Panicking, true)] {
        let place = Place::new();
        let (mut archive, mut world) = (moody(&place, is_cloned), cells(3, 2));
        archive.save(&world, "slot").unwrap();
        world.insert(eid(3), (mood.clone(),)).unwrap();
        assert_eq!(archive.evict(&mut world, 0..3).unwrap(), 6);
        let checkpoint = world.try_clone(archive.registry()).unwrap();
        for _ in 0..2 {
            let failure = archive.flush().unwrap_err();
            assert!(matches!(failure, ArchiveError::NotStored { group: 1, .. }));
            assert!(failure.to_string().contains("not today"), "{failure}");
        }
        archive.save(&world, "slot").unwrap();
        assert!(
            matches!(archive.load("slot"), Err(ArchiveError::NotSaved { slot, .. }) if slot == "slot")
        );
        assert_eq!(archive.load("slot").unwrap().len(), 6);
        archive.poll().unwrap();

        archive.prefetch(&world, [0, 1]).unwrap();
        assert_eq!(archive.reload(&mut world, [1]).unwrap(), 2);
        assert_eq!(std::mem::replace(world.get_mut::<Mood>(eid(3)).unwrap(), Mood::Calm), mood);
        archive.unload(&mut world, [1]).unwrap();
        archive.save(&world, "slot").unwrap();

        world.restore(&checkpoint, archive.registry()).unwrap();
        match archive.reload(&mut world, [1]) {
            Ok(count) => assert!(is_cloned && count == 2),
            Err(error) => assert!(!is_cloned && matches!(error, ArchiveError::Taken(_))),
        }
        drop((world, checkpoint));
        archive.flush().unwrap();
        let world = archive.load("slot").unwrap();
        assert_eq!(all_numbers(&mut archive, world), [1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn a_save_that_fails_leaves_the_old_slot() {
    let place = Place::new();
    let (mut archive, mut world) = (moody(&place, true), cells(1, 2));
    archive.save(&world, "slot").unwrap();
    world.spawn((Mood::Refusing,));
    archive.save(&world, "slot").unwrap();
    assert!(archive.flush().unwrap_err().to_string().contains("not today"));
    world.insert_resource('c');
    let refusal = archive.save(&world, "slot").unwrap_err();
    assert!(matches!(refusal, ArchiveError::Save(SaveError::Unregistered("char"))));
    assert_eq!(archive.load("slot").unwrap().len(), 2);
}

/// An archive whose last save of "slot" is about to fail.
fn with_failing_save(place: &Place) -> Archive {
    let (mut archive, mut world) = (moody(place, true), cells(1, 2));
    ["other", "slot"].into_iter().for_each(|name| archive.save(&world, name).unwrap());
    world.spawn((Mood::Refusing,));
    archive.save(&world, "slot").unwrap();
    archive
}

#[test]
fn a_failed_save_is_reported_by_the_next_call_that_depends_on_it() {
    let calls: [fn(Archive) -> Result<(), ArchiveError>; 5] = [
        |mut archive| archive.load("other").and_then(|_| archive.load("slot")).map(drop),
        |mut archive| archive.slots().map(drop),
        |mut archive| archive.to_bytes().map(drop),
        |mut archive| archive.flush(),
        Archive::close,
    ];
    for call in calls {
        let outcome = call(with_failing_save(&Place::new()));
        assert!(matches!(outcome, Err(ArchiveError::NotSaved { slot, .. }) if slot == "slot"));
    }
    let place = Place::new();
    let mut archive = with_failing_save(&place);
    archive.save(&cells(1, 5), "slot").unwrap();
    assert_eq!(archive.load("slot").unwrap().len(), 5);
    assert!(matches!(archive.poll(), Err(ArchiveError::NotSaved { .. })));
}

#[test]
fn an_archive_that_is_dropped_prints_a_failure_that_nobody_has_heard() {
    if std::env::var_os("ECS_TEST_CHILD").is_some() {
        return drop(with_failing_save(&Place::new()));
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        child.arg("an_archive_that_is_dropped").env("ECS_TEST_CHILD", "1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains(r#"the slot "slot" was not saved"#));
}

#[test]
fn a_load_refuses_a_slot_whose_cells_have_a_type_that_the_registry_cannot_read() {
    let writers: [fn(&mut Registry) -> &mut Registry; 2] =
        [|own| own.saved::<Mood>("mood", 1), |own| own.saved_self_describing::<Mood>("mood", 1)];
    for (write, is_old) in writers.into_iter().flat_map(|own| [(own, false), (own, true)]) {
        let (place, mut first, mut world) = (Place::new(), registry(), cells(3, 2));
        write(&mut first);
        let mut archive = Archive::open(&place.path, first).unwrap();
        archive.unload(&mut world, [0]).unwrap();
        archive.save(&world, "calm").unwrap();
        world.insert(eid(5), (Mood::Calm,)).unwrap();
        archive.unload(&mut world, [1, 2]).unwrap();
        archive.save(&world, "moody").unwrap();
        drop(archive);
        if is_old {
            let as_released = "DELETE FROM shapes WHERE shape = x'00'; PRAGMA journal_mode = WAL";
            rusqlite::Connection::open(&place.path).unwrap().execute_batch(as_released).unwrap();
        }
        for open in [Archive::open_unverified, Archive::open] {
            let mut unmigrated = registry();
            unmigrated.saved::<u8>("mood", 2);
            for (registry, words) in
                [(registry(), "neither registered"), (unmigrated, "no migration")]
            {
                let mut archive = open(place.path.clone(), registry).unwrap();
                let refusal = archive.load("moody").unwrap_err();
                assert!(matches!(refusal, ArchiveError::NotDecoded { group: 2, .. }), "{refusal}");
                assert!(refusal.to_string().contains(words) && archive.load("calm").is_ok());
            }
        }
    }
}

#[test]
fn a_cell_that_cannot_be_decoded_stays_unloaded_and_spoils_no_other() {
    let place = Place::new();
    let (mut archive, mut world) = (moody(&place, false), cells(2, 2));
    world.insert(eid(1), (Mood::Calm,)).unwrap();
    archive.unload(&mut world, [0, 1]).unwrap();
    archive.save(&world, "slot").unwrap();
    drop(archive);

    let mut panicking = registry();
    panicking.saved::<u8>("mood", 2);
    panicking.migrated(1, |_: Mood| -> u8 { std::panic::resume_unwind(Box::new("no way")) });
    let attempt = |registry: Registry| {
        let mut archive = Archive::open(&place.path, registry).unwrap();
        let mut world: World = archive.load("slot").unwrap();
        archive.prefetch(&world, [0, 1]).unwrap();
        let error = archive.reload(&mut world, [0, 1]).unwrap_err();
        assert_eq!((world.len(), archive.reload(&mut world, [1]).unwrap()), (0, 2));
        archive.save(&world, "slot too").unwrap();
        error
    };
    let ArchiveError::NotDecoded { group: 0, source } = attempt(panicking) else { panic!() };
    assert!(matches!(*source, ArchiveError::Panicked(text) if text == "no way"));
    let mut archive = moody(&place, false);
    let world = archive.load("slot too").unwrap();
    assert_eq!(all_numbers(&mut archive, world), [1, 2, 3, 4]);
}

#[test]
fn a_failure_between_poll_and_is_busy_is_not_taken_for_the_end() {
    let (mut registry, mut world) = (Registry::new(), World::new());
    registry.saved::<Mood>("mood", 1).cloned::<Mood>();
    world.spawn((Mood::Refusing,));
    let mut archive = Archive::in_memory(registry).unwrap();
    archive.poll().unwrap();
    archive.save(&world, "slot").unwrap();
    archive.use_thread(false).unwrap();
    assert_eq!([archive.is_busy(), archive.is_busy()], [true, false]);
    assert!(matches!(archive.poll(), Err(ArchiveError::NotSaved { .. })));
}
