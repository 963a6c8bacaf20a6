//! Groups that follow a component, for entities that are loaded and not.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ecs_query::{Archive, ArchiveError, Error, Registry, SaveError, Status, World};

use crate::{all_numbers, eid, registry};

/// The numbers up to `count`, in the groups of their tens.
fn tens(count: u64) -> (Archive, World) {
    let mut world = World::new();
    world.group_by(|&n: &u64| n as u32 / 10);
    world.spawn_batch((1..=count).map(|n| (n,))).unwrap();
    (Archive::in_memory(registry()).unwrap(), world)
}

#[test]
fn a_group_leaves_with_those_whom_their_values_put_in_it_now() {
    let (mut archive, mut world) = tens(19);
    *world.get_mut::<u64>(eid(1)).unwrap() = 95;
    *world.get_mut::<u64>(eid(11)).unwrap() = 5;
    assert_eq!(archive.unload(&mut world, [0]).unwrap(), 9);
    assert_eq!([1, 11].map(|n| world.status(eid(n))), [Status::Live, Status::Unloaded]);
}

#[test]
fn a_loaded_slot_plays_on_as_the_saved_world_does() {
    let (mut archive, mut saved) = tens(19);
    *saved.get_mut::<u64>(eid(9)).unwrap() = 15; // It changes cell at the next update.
    archive.save(&saved, "slot").unwrap();
    let mut loaded = archive.load("slot").unwrap();
    let refusal = archive.unload(&mut loaded, [0]).unwrap_err();
    assert!(matches!(refusal, ArchiveError::Save(SaveError::World(Error::NoGroupFunction("u64")))));
    loaded.group_by(|&n: &u64| n as u32 / 10);
    for world in [&mut saved, &mut loaded] {
        world.query::<&mut u64>().in_groups([0]).for_each(|n| *n += 1);
        world.update();
    }
    assert_eq!(loaded.checksum(&registry()).unwrap(), saved.checksum(&registry()).unwrap());
}

#[test]
fn a_reload_finds_the_unloaded_under_a_new_function() {
    for is_loaded in [false, true] {
        let (mut archive, mut world) = tens(2000);
        archive.unload(&mut world, 0..100).unwrap();
        archive.evict(&mut world, 100..190).unwrap();
        if is_loaded {
            archive.save(&world, "slot").unwrap();
            world = archive.load("slot").unwrap();
        }
        world.group_by(|&n: &u64| n as u32 / 500);
        assert_eq!(archive.reload(&mut world, [1, 2]).unwrap(), 1000);
        world.update();
        world.check_invariants();
        assert!(world.groups().eq(1..=4) && world.unloaded_groups().eq([0, 3]));
        assert_eq!(all_numbers(&mut archive, world), Vec::from_iter(1..=2000));
    }
}

#[test]
fn regrouping_moves_a_lone_entity_and_leaves_one_without_a_group_loaded() {
    let (mut archive, mut world) = tens(200_000);
    world.add_to_group(eid(15), u32::MAX).unwrap();
    archive.evict(&mut world, 0..=20_000).unwrap();
    let start = world.checkpoint(&registry()).unwrap();
    world.group_by(|&n: &u64| match n {
        15 | 16 => None,
        150_011 => Some(3),
        _ => Some(n as u32 / 10),
    });
    for _ in 0..2 {
        archive.regroup(&mut world).unwrap();
        world.check_invariants();
        assert!(world.len() == 1 && world.contains(eid(16)));
        let counts =
            [1, 3, 15_001, u32::MAX].map(|group| archive.reload(&mut world, [group]).unwrap());
        assert_eq!(counts, [8, 11, 9, 1]);
        world.rollback(&start, &registry()).unwrap();
    }
}

#[test]
fn skipping_a_followed_type_ends_its_memberships_loaded_or_not() {
    let (mut archive, mut world) = tens(19);
    [1, 11].into_iter().for_each(|n| _ = world.add_to_group(eid(n), 77).unwrap());
    archive.evict(&mut world, [0]).unwrap();
    archive.save(&world, "slot").unwrap();

    let mut next = Registry::new();
    next.saved::<u8>("transform", 1).skip("number");
    archive.set_registry(next).unwrap();
    let mut world = archive.load("slot").unwrap();
    world.group_by(|&at: &u8| u32::from(at));
    assert_eq!(archive.reload(&mut world, [0]).unwrap(), 9);
    world.insert(eid(1), (2u8,)).unwrap();
    assert!(world.groups().eq([2, 77]) && world.count_members(77) == 2);
}

#[test]
fn stop_grouping_treats_the_unloaded_as_it_does_the_live() {
    let ((mut archive, mut world), (_, mut resident)) = (tens(19), tens(19));
    archive.unload(&mut world, [0]).unwrap();
    [&mut world, &mut resident].into_iter().for_each(World::stop_grouping::<u64>);
    archive.reload(&mut world, [0]).unwrap();
    assert_eq!(world.checksum(&registry()).unwrap(), resident.checksum(&registry()).unwrap());
}

#[test]
fn a_reload_finds_the_one_cell_of_many_that_a_new_function_moves() {
    let (mut archive, mut world) = tens(5000);
    archive.evict(&mut world, 0..=500).unwrap();
    world.group_by(|&n: &u64| if n == 55 { 1000 } else { n as u32 / 10 });
    assert_eq!(archive.reload(&mut world, [1000]).unwrap(), 1);
}

#[test]
fn a_release_despawns_nobody_whom_a_new_function_puts_elsewhere() {
    let (mut archive, mut world) = tens(99);
    archive.unload(&mut world, 0..10).unwrap();
    archive.save(&world, "slot").unwrap();
    let mut world = archive.load("slot").unwrap();
    world.group_by(|&n: &u64| n as u32 / 25);
    let release = std::panic::AssertUnwindSafe(|| world.release_unloaded([3]));
    let refusal = std::panic::catch_unwind(release).unwrap_err();
    assert!(refusal.downcast_ref::<&str>().unwrap().contains("`Archive::regroup`"));
    assert_eq!((world.unloaded_len(), world.release_unloaded([0])), (99, 9));
    archive.regroup(&mut world).unwrap();
    assert_eq!(world.release_unloaded([3]), 25);
}

#[test]
fn a_function_that_changes_in_play_finds_one_entity_among_any_number_of_cells() {
    let changed = |&n: &u64| if n == 15_015 { 5000 } else { n as u32 / 10 };
    let (mut archive, mut host) = tens(30_000);
    archive.evict(&mut host, 0..=3000).unwrap();
    archive.save(&host, "older").unwrap();
    host.group_by(changed);
    archive.save(&host, "slot").unwrap();
    let mut guest = World::new();
    guest.group_by(changed);
    guest.restore_from(archive.load("slot").unwrap(), &registry());
    for world in [&mut host, &mut guest] {
        assert_eq!(archive.reload(world, [5000]).unwrap(), 1);
        world.check_invariants();
    }
    assert_eq!(host.checksum(&registry()).unwrap(), guest.checksum(&registry()).unwrap());
    host.restore_from(archive.load("older").unwrap(), &registry());
    assert_eq!(archive.reload(&mut host, [5000]).unwrap(), 1);
}

#[test]
fn a_restore_notices_another_function_beside_a_newer_one_that_is_the_same() {
    let (mut archive, mut source) = tens(19);
    let mut target = World::new();
    target.group_by(|&n: &u64| n as u32 / 5);
    source.group_by(|_: &String| None);
    archive.evict(&mut source, [0, 1]).unwrap();
    target.restore(&source, &registry()).unwrap();
    assert_eq!(archive.reload(&mut target, [3]).unwrap(), 5);
}

#[test]
fn a_function_that_is_given_again_is_not_tried_on_the_whole_archive() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let set_up = |world: &mut World| {
        world.group_by(|&n: &u64| {
            CALLS.fetch_add(1, Relaxed);
            n as u32 / 10
        });
        world.group_by(|_: &std::time::Instant| None); // No cell can have a type that is not saved.
    };
    let (mut archive, mut saved) = tens(100_000);
    archive.evict(&mut saved, 0..=10_000).unwrap();
    archive.save(&saved, "slot").unwrap();
    let (mut loaded, mut restored) = (archive.load("slot").unwrap(), World::new());
    set_up(&mut loaded);
    set_up(&mut restored);
    restored.restore_from(archive.load("slot").unwrap(), &registry());
    let (mut both, mut twin) = (World::new(), archive.load("slot").unwrap());
    set_up(&mut both);
    set_up(&mut twin);
    both.restore_from(twin, &registry());
    for world in [&mut loaded, &mut restored, &mut both] {
        archive.reload(world, [7]).unwrap();
        assert!((10..11_000).contains(&CALLS.swap(0, Relaxed)));
    }
}

#[test]
fn an_entity_leaves_with_the_group_that_its_hook_moves_it_to() {
    let set_up = || {
        let mut world = World::new();
        world.group_by(|&n: &u64| (n < 100).then_some(n as u32 / 10));
        world.on_remove(|_, n: &mut u64, _, _| *n = [*n, 20, 500][*n as usize % 10 % 3]);
        world
    };
    let (mut archive, mut host) = (Archive::in_memory(registry()).unwrap(), set_up());
    host.spawn_batch([(10u64,), (11,), (50,), (62,)]).unwrap();
    assert_eq!(archive.unload(&mut host, [1, 5]).unwrap(), 3);
    assert!(host.unloaded_groups().eq([1, 2, 5]));
    archive.unload(&mut host, [6]).unwrap();
    archive.save(&host, "slot").unwrap();
    let mut guest = set_up();
    guest.restore_from(archive.load("slot").unwrap(), &registry());
    for world in [&mut host, &mut guest] {
        archive.reload(world, [2]).unwrap();
        world.check_invariants();
        assert_eq!(crate::numbers(world), [20, 500]); // The second is in no group, and so is loaded.
    }
    assert_eq!(host.checksum(&registry()).unwrap(), guest.checksum(&registry()).unwrap());
}

#[test]
fn a_world_that_took_in_grouped_entities_loads_without_their_function() {
    let (mut archive, town) = tens(19);
    let mut saved = World::new();
    saved.stamp(&town, &registry()).unwrap();
    saved.remove_from_group(eid(1), 0).unwrap();
    archive.save(&saved, "slot").unwrap();
    let mut loaded = archive.load("slot").unwrap();
    for world in [&mut saved, &mut loaded] {
        world.update();
        world.group_by(|&n: &u64| n as u32 / 15);
        assert_eq!([0, 1].map(|group| world.count_members(group)), [14, 5]);
    }
    assert_eq!(loaded.checksum(&registry()).unwrap(), saved.checksum(&registry()).unwrap());
}

/// A position whose `Deserialize` counts its calls, and fails for the values in `UNREADABLE`.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "u32", into = "u32")]
struct Flaky(u32);

thread_local! {
    static UNREADABLE: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    static READS: Cell<usize> = const { Cell::new(0) };
}

impl From<Flaky> for u32 {
    fn from(flaky: Flaky) -> u32 {
        flaky.0
    }
}

impl TryFrom<u32> for Flaky {
    type Error = &'static str;

    fn try_from(value: u32) -> Result<Flaky, &'static str> {
        READS.set(READS.get() + 1);
        let (start, end) = UNREADABLE.get();
        if (start..end).contains(&value) { Err("not now") } else { Ok(Flaky(value)) }
    }
}

/// The positions below `count`, evicted in the groups of their tens. The archive has no thread.
fn flaky_tens(count: u32, is_loaded: bool) -> (Archive, World) {
    let (mut registry, mut world) = (Registry::new(), World::new());
    registry.saved::<Flaky>("flaky", 1);
    let mut archive = Archive::in_memory(registry).unwrap();
    world.group_by(|at: &Flaky| at.0 / 10);
    world.spawn_batch((0..count).map(|n| (Flaky(n),))).unwrap();
    archive.evict(&mut world, 0..count / 10).unwrap();
    if is_loaded {
        archive.save(&world, "slot").unwrap();
        world = archive.load("slot").unwrap();
    }
    (archive, world)
}

#[test]
fn a_chunk_that_could_not_be_read_is_regrouped_once_it_can_be() {
    for (is_loaded, others_move) in [(false, false), (false, true), (true, false), (true, true)] {
        let (mut archive, mut world) = flaky_tens(100, is_loaded);
        world.group_by(move |at: &Flaky| match at.0 {
            55 => 1000,
            15 if others_move => 2000,
            other => other / 10,
        });
        UNREADABLE.set((55, 56));
        assert_eq!(archive.reload(&mut world, [1000]).unwrap(), 0);
        READS.set(0);
        assert_eq!(archive.reload(&mut world, [1000]).unwrap(), 0);
        assert_eq!(world.release_unloaded([9]), 10);
        assert!(READS.get() <= 10, "healthy chunks were read again");

        UNREADABLE.set((0, 0));
        assert_eq!(archive.reload(&mut world, [1000]).unwrap(), 1);
        READS.set(0);
        assert_eq!((archive.reload(&mut world, [1000]).unwrap(), READS.get()), (0, 0));
        world.check_invariants();
    }
}

#[test]
fn a_sample_of_which_nothing_could_be_read_is_taken_again() {
    let (mut archive, mut world) = flaky_tens(11_000, true);
    world.group_by(|at: &Flaky| 5000 + at.0 / 20);
    UNREADABLE.set((0, u32::MAX));
    assert_eq!(archive.reload(&mut world, [5000]).unwrap(), 0);
    UNREADABLE.set((0, 0));
    assert_eq!(archive.reload(&mut world, [5000]).unwrap(), 20);
}
