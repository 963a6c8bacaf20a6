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
        assert_eq!(archive.load("slot").unwrap().len(), 6);
        assert!(
            matches!(archive.poll(), Err(ArchiveError::NotSaved { slot, .. }) if slot == "slot")
        );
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
    assert!(matches!(attempt(registry()), ArchiveError::Save(SaveError::UnknownType(_))));
    assert!(matches!(attempt(panicking), ArchiveError::Panicked(text) if text == "no way"));
    let mut archive = moody(&place, false);
    let world = archive.load("slot too").unwrap();
    assert_eq!(all_numbers(&mut archive, world), [1, 2, 3, 4]);
}
