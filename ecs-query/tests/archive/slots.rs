use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use ecs_query::{Archive, ArchiveError, Definition, Eid, Registry, SaveError, Status, World};

use crate::{ChildOf, Place, Red, all_numbers, cells, eid, numbers, registry};

fn names(archive: &mut Archive) -> Vec<String> {
    archive.slots().unwrap().into_iter().map(|slot| slot.name).collect()
}

/// Visits some groups, and adds to the numbers there.
fn play(archive: &mut Archive, world: &mut World, groups: std::ops::Range<u32>, gain: u64) {
    archive.reload(world, groups.clone()).unwrap();
    world.query::<&mut u64>().in_groups(groups.clone()).for_each(|number| *number += gain);
    archive.evict(world, groups).unwrap();
}

#[test]
fn a_slot_stays_whole_whatever_is_played_saved_or_restored() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(4, 2));
    archive.unload(&mut world, [0, 1]).unwrap();
    archive.save(&world, "first").unwrap();
    play(&mut archive, &mut world, 0..3, 100);
    let checkpoint = world.try_clone(archive.registry()).unwrap();
    play(&mut archive, &mut world, 0..4, 1000);
    archive.save(&world, "second").unwrap();
    world.release_unloaded(0..4);
    archive.flush().unwrap();
    world.restore(&checkpoint, archive.registry()).unwrap();
    drop(checkpoint);
    archive.flush().unwrap();
    assert_eq!(all_numbers(&mut archive, world), [101, 102, 103, 104, 105, 106, 7, 8]);

    drop(archive);
    let mut archive = place.open();
    let [first, second] = ["first", "second"].map(|name| archive.load(name).unwrap());
    archive.delete("first").unwrap();
    archive.flush().unwrap();
    assert_eq!(numbers(&first), [5, 6, 7, 8]);
    assert_eq!(all_numbers(&mut archive, first), Vec::from_iter(1..=8));
    assert_eq!(all_numbers(&mut archive, second), [1101, 1102, 1103, 1104, 1105, 1106, 1007, 1008]);
    assert!(matches!(archive.load("first"), Err(ArchiveError::NoSlot(name)) if name == "first"));
}

#[test]
fn slots_share_what_did_not_change_and_the_rest_is_reclaimed() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(100, 10_000));
    let mut save = |archive: &mut Archive, name: &str, groups, gain| {
        play(archive, &mut world, groups, gain);
        archive.save(&world, name).unwrap();
        archive.flush().unwrap();
        place.len()
    };
    let one = save(&mut archive, "0", 0..100, 0);
    assert!(one > 2_000_000);
    // A visit that changes nothing gives the same bytes again.
    assert!(save(&mut archive, "1", 0..100, 0) < one + one / 20);
    assert!(save(&mut archive, "2", 0..100, 1) > one + one * 9 / 10);
    (0..5).for_each(|_| assert!(save(&mut archive, "2", 0..100, 1) < 2 * one + one / 10));
    archive.delete("0").unwrap();
    archive.delete("1").unwrap();
    archive.flush().unwrap();
    assert!(place.len() < one + one / 10);

    archive.delete("2").unwrap();
    drop(archive);
    assert!(place.len() < one / 10 && place.contents().len() == 1);
}

#[test]
fn a_slot_name_stays_text() {
    let place = Place::new();
    let (mut archive, began) = (place.open(), SystemTime::now());
    let long = "é".repeat(50_000);
    let mut all = [
        "",
        "'; DROP TABLE slots; --",
        "../x",
        "%",
        "a\0b",
        "a\0c",
        "A",
        "a",
        "01",
        "1",
        "存档",
        &long,
    ];
    for (count, name) in all.iter().enumerate() {
        archive.save(&cells(1, count as u64), name).unwrap();
    }
    drop(archive);
    let mut archive = place.open();
    for (count, name) in all.iter().enumerate() {
        assert_eq!(archive.load(name).unwrap().len(), count);
    }
    assert!(archive.slots().unwrap().iter().all(|slot| slot.saved_at >= began));
    archive.delete("%").unwrap();
    all.sort();
    assert!(names(&mut archive).iter().eq(all.iter().filter(|&&name| name != "%")));
}

#[test]
fn a_slot_has_the_moment_of_the_call_whether_or_not_its_types_can_be_cloned() {
    let (place, mut registry) = (Place::new(), registry());
    registry.saved::<u8>("plain", 1).not_saved::<char>();
    let mut archive = Archive::open(&place.path, registry).unwrap();
    for is_cloneable in [true, false] {
        let mut world = cells(1, 1000);
        world.insert(eid(1), ('c',)).unwrap();
        if !is_cloneable {
            world.insert_resource(7u8);
        }
        archive.save(&world, "slot").unwrap();
        world.clear();
        let loaded = archive.load("slot").unwrap();
        assert_eq!((loaded.len(), loaded.has_resource::<u8>()), (1000, !is_cloneable));
        assert!(!loaded.has::<char>(eid(1)) && !archive.is_busy());
    }
}

#[test]
fn a_slot_has_a_shared_value_as_it_was_at_the_call_loaded_or_not() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Purse(Arc<Mutex<u32>>);
    let (place, mut registry) = (Place::new(), registry());
    registry.saved::<Purse>("purse", 1).cloned::<Purse>();
    let mut archive = Archive::open(&place.path, registry).unwrap();
    // The numbers are encoded first, and take a while.
    let (mut world, purse) = (cells(2, 200_000), Purse(Arc::new(Mutex::new(1))));
    [0, 1].into_iter().for_each(|group| _ = world.spawn_in(group, (purse.clone(),)));
    world.insert_resource(purse.clone());
    archive.unload(&mut world, [0]).unwrap();
    archive.save(&world, "slot").unwrap();
    *purse.0.lock().unwrap() = 2;

    let mut loaded = archive.load("slot").unwrap();
    archive.reload(&mut loaded, [0]).unwrap();
    let gold = |purse: &Purse| *purse.0.lock().unwrap();
    assert!(loaded.query::<&Purse>().iter().map(gold).eq([1, 1]) && gold(&loaded.resource()) == 1);
}

#[test]
fn a_changed_type_is_refused_before_it_can_add_to_the_archive() {
    let open = |place: &Place, register: fn(&mut Registry) -> &mut Registry| {
        let mut registry = Registry::new();
        register(&mut registry);
        Archive::open_unverified(&place.path, registry)
    };
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(1, 2));
    archive.evict(&mut world, [0]).unwrap();
    archive.save(&world, "slot").unwrap();
    drop(archive);
    let refusal = open(&place, |registry| registry.saved::<i64>("number", 1)).unwrap_err();
    assert!(refusal.to_string().contains("was `u64` and is `i64`"), "{refusal}");

    // The name was registered, but no value of it was written.
    let mut archive = open(&place, |registry| {
        registry.saved::<i64>("number", 2).migrated(1, |old: u64| old as i64).saved::<u8>("name", 1)
    })
    .unwrap();
    let mut world = archive.load("slot").unwrap();
    archive.reload(&mut world, [0]).unwrap();
    assert!(world.query::<&i64>().iter().eq(&[1, 2]));
}

/// Fills an archive with something of everything. The fixture is what this wrote in format 2.
pub(crate) fn fill(archive: &mut Archive) {
    let mut world = cells(4, 3);
    world.insert(eid(2), (String::from("Zweihänder"), Red)).unwrap();
    world.insert_resource(String::from("dusk"));
    [2, 5, 11].into_iter().for_each(|n| _ = world.add_to_group(eid(n), u32::MAX).unwrap());
    world.relate::<ChildOf>(eid(2), eid(11)).unwrap();
    world.relate::<ChildOf>(eid(12), eid(4)).unwrap();
    archive.unload(&mut world, [0]).unwrap();
    archive.evict(&mut world, [1, 2]).unwrap();
    world.despawn_unloaded(eid(8)).unwrap();
    archive.save(&world, "first").unwrap();
    play(archive, &mut world, 2..3, 100);
    archive.save(&world, "第二").unwrap();
    archive.flush().unwrap();
}

pub(crate) fn check_filled(archive: &mut Archive) -> Result<(), ArchiveError> {
    for (name, gain) in [("first", 0), ("第二", 100)] {
        let mut world = archive.load(name)?;
        assert_eq!((numbers(&world), world.unloaded_len()), (vec![10, 11, 12], 8));
        assert_eq!([4, 8].map(|n| world.status(eid(n))), [Status::Unloaded, Status::Gone]);
        assert!(world.unloaded_groups().eq([0, 1, 2, u32::MAX]));
        assert!(world.sources::<ChildOf>(eid(4)).eq([eid(12)]));
        archive.reload(&mut world, 0..3)?;
        assert_eq!(numbers(&world), [1, 2, 3, 4, 5, 6, 7 + gain, 9 + gain, 10, 11, 12]);
        assert!(world.members(u32::MAX).map(Eid::get).eq([2, 5, 11]));
        assert!(world.query::<&String>().with::<Red>().iter().eq(["Zweihänder"]));
        assert_eq!(world.target::<ChildOf>(eid(2)), Some(eid(11)));
        assert_eq!(*world.resource::<String>(), "dusk");
        assert_eq!(world.spawn(()), eid(13));
    }
    Ok(())
}

#[test]
fn a_format_2_archive_opens_whole_and_takes_more() {
    let place = Place::new();
    std::fs::write(&place.path, include_bytes!("../fixtures/archive-v2.db")).unwrap();
    let mut archive = place.open();
    assert_eq!(names(&mut archive), ["first", "第二"]);
    let mut world = archive.load("first").unwrap();
    play(&mut archive, &mut world, 0..4, 1);
    archive.save(&world, "third").unwrap();
    drop(archive);
    check_filled(&mut place.open()).unwrap();
}

#[test]
fn a_registry_can_be_replaced_while_groups_are_unloaded_and_prefetched() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(2, 1));
    archive.unload(&mut world, [0]).unwrap();
    archive.prefetch(&world, [0]).unwrap();
    let mut changed = Registry::new();
    changed.saved::<i8>("number", 1);
    let refusal = archive.set_registry(changed).unwrap_err();
    assert!(matches!(refusal, ArchiveError::Save(SaveError::ShapeChanged { .. })), "{refusal}");

    let mut modded = Registry::new();
    modded.saved::<u64>("number", 2).migrated(1, |old: u64| old + 100);
    let cursed = modded.define("cursed", Definition::tag()).unwrap();
    archive.set_registry(modded).unwrap();
    world.insert(eid(2), cursed.zeroed().unwrap()).unwrap();
    archive.unload(&mut world, [1]).unwrap();
    archive.save(&world, "modded").unwrap();
    archive.reload(&mut world, [0, 1]).unwrap();
    assert!(numbers(&world) == [101, 2] && world.has_dyn(eid(2), cursed));

    drop(archive);
    let mut changed = Registry::new();
    changed.saved::<i8>("number", 2);
    let refusal = Archive::open(&place.path, changed).unwrap_err();
    assert!(matches!(refusal, ArchiveError::Save(SaveError::ShapeChanged { .. })), "{refusal}");
}
