use std::sync::Mutex;
use std::thread::{ThreadId, current};
use std::time::Duration;

use ecs_query::{Archive, ArchiveError, Eid, Error, Link, SaveError, Status, View, World};
use serde::{Deserialize, Serialize};

use crate::{ChildOf, Place, Red, all_numbers, cells, eid, numbers, registry};

#[test]
fn a_reload_brings_back_exactly_the_members_of_its_groups() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(3, 4));
    [2, 7, 11].into_iter().for_each(|n| _ = world.add_to_group(eid(n), 9).unwrap());
    assert_eq!(archive.evict(&mut world, [0, 1, 1, 77]).unwrap(), 8);
    assert!(world.unloaded_groups().eq([0, 1, 9]) && world.members(9).eq([eid(11)]));

    assert_eq!(archive.reload(&mut world, [9]).unwrap(), 2);
    assert_eq!(numbers(&world), [2, 7, 9, 10, 11, 12]);
    assert!(world.members(0).eq([eid(2)]) && world.unloaded_groups().eq([0, 1]));
    assert_eq!(archive.reload(&mut world, [9, 77]).unwrap(), 0);
    assert_eq!(all_numbers(&mut archive, world), Vec::from_iter(1..=12));
}

#[test]
fn evicted_entities_keep_their_eids_order_and_links() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(4, 3000));
    let [far, near, lost, item] = [5, 9001, 7, 9002].map(eid);
    for (source, target) in [(near, far), (eid(6), near), (item, lost), (eid(3001), eid(8))] {
        world.relate::<ChildOf>(source, target).unwrap();
    }
    let mut view = View::<Eid>::new();
    view.set_groups([0, 3]);
    archive.evict(&mut world, [0, 1]).unwrap();
    world.compact();
    assert_eq!(view.on(&world).count(), 3000);
    assert_eq!((world.status(far), world.target::<ChildOf>(near)), (Status::Unloaded, Some(far)));
    assert!(world.sources::<ChildOf>(far).eq([near]));

    world.despawn_unloaded(lost).unwrap();
    assert_eq!([lost, item].map(|eid| world.status(eid)), [Status::Gone; 2]);
    archive.reload(&mut world, [1]).unwrap();
    archive.reload(&mut world, [0]).unwrap();
    world.check_invariants();
    assert_eq!(numbers(&world), Vec::from_iter((1..=12_000).filter(|n| ![7, 9002].contains(n))));
    assert!(world.query::<(Eid, &u64)>().iter().all(|(eid, &number)| eid.get() == number));
    assert!(world.descendants::<ChildOf>(far).eq([near, eid(6)]));
    assert!(world.sources::<ChildOf>(eid(8)).eq([eid(3001)]));
    assert_eq!(view.on(&world).count(), 5998);
}

#[test]
fn a_world_outgrows_24_bits_in_a_few_bytes_a_group() {
    const EACH: usize = 4000;
    let place = Place::new();
    let (mut archive, mut world, mut early) = (place.open(), World::new(), 0);
    for group in 0..4400 {
        world.spawn_batch_in(group, [(); EACH]).unwrap();
        archive.evict(&mut world, group.checked_sub(2)).unwrap();
        world.update();
        early = if group == 400 { world.memory().total() } else { early };
    }
    assert!(world.unloaded_len() > World::MAX_ENTITIES);
    assert!(world.memory().total() < early + 16 * 4000, "{early}, {}", world.memory().total());
    archive.save(&world, "far").unwrap();
    let mut world = archive.load("far").unwrap();

    let refusal = archive.reload(&mut world, 0..4400).unwrap_err();
    assert!(matches!(refusal, ArchiveError::Save(SaveError::World(Error::Full))));
    assert_eq!(archive.reload(&mut world, [1]).unwrap(), EACH);
    assert!(world.query::<Eid>().iter().take(EACH).eq((4001..=8000).map(eid)));
}

#[test]
fn a_group_that_nobody_reads_keeps_its_evicted_members_out_of_the_way() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), World::new());
    for group in 1..=1200 {
        for eid in world.spawn_batch_in(group, [(); 1000]).unwrap() {
            world.add_to_group(eid, 0).unwrap();
        }
        archive.evict(&mut world, [group]).unwrap();
        world.update();
    }
    assert!(world.memory().total() < 600_000, "{:?}", world.memory().total());
    archive.reload(&mut world, [3, 1200]).unwrap();
    assert_eq!(world.count_members(0), 2000);
}

#[test]
fn an_eid_that_is_adopted_and_unloaded_again_comes_from_its_new_cell() {
    let place = Place::new();
    let (mut archive, mut world) = (place.open(), cells(1, 3));
    archive.evict(&mut world, [0]).unwrap();
    archive.prefetch(&world, [0]).unwrap();
    assert_eq!(world.adopt_batch([(eid(2), (0u64,))]), Err(Error::EidInUse(eid(2))));
    world.despawn_unloaded(eid(2)).unwrap();
    world.adopt_batch([(eid(2), (22u64,))]).unwrap();
    world.add_to_group(eid(2), 5).unwrap();
    archive.evict(&mut world, [5]).unwrap();
    assert_eq!(archive.reload(&mut world, [0]).unwrap(), 2);
    assert_eq!(all_numbers(&mut archive, world), [1, 22, 3]);
}

#[test]
fn serde_code_runs_on_the_thread_of_the_archive() {
    static THREADS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(from = "u8", into = "u8")]
    struct Spy;
    impl From<u8> for Spy {
        fn from(_: u8) -> Spy {
            THREADS.lock().unwrap().push(current().id());
            Spy
        }
    }
    impl From<Spy> for u8 {
        fn from(_: Spy) -> u8 {
            THREADS.lock().unwrap().push(current().id());
            0
        }
    }
    let (place, mut registry, mut world) = (Place::new(), registry(), World::new());
    registry.saved::<Spy>("spy", 1).cloned::<Spy>();
    let mut archive = Archive::open(&place.path, registry).unwrap();
    world.spawn_batch_in(1, [(Spy,), (Spy,)]).unwrap();
    world.insert_resource(Spy);
    archive.save(&world, "slot").unwrap();
    let mut world = archive.load("slot").unwrap();
    archive.unload(&mut world, [1]).unwrap();
    while !archive.prefetch(&world, [1]).unwrap() {
        std::thread::yield_now();
    }
    let calls = THREADS.lock().unwrap().len();
    assert_eq!(archive.reload(&mut world, [1]).unwrap(), 2);
    let threads = THREADS.lock().unwrap();
    assert!(calls > 0 && threads.len() == calls && !threads.contains(&current().id()));
}

#[test]
fn what_is_prefetched_is_kept_while_it_is_asked_for() {
    static DROPPED: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    #[derive(Serialize, Deserialize)]
    struct Member(u32);
    impl Drop for Member {
        fn drop(&mut self) {
            DROPPED.lock().unwrap().push(self.0);
        }
    }
    for asked in [0, 4] {
        let (place, mut registry, mut world) = (Place::new(), registry(), cells(6, 100_000));
        registry.saved::<Member>("member", 1);
        let mut archive = Archive::open(&place.path, registry).unwrap();
        for group in 0..5 {
            world.insert(eid(u64::from(group) * 100_000 + 1), (Member(group),)).unwrap();
        }
        archive.unload(&mut world, 0..6).unwrap();
        archive.flush().unwrap();
        DROPPED.lock().unwrap().clear();
        for group in 0..5 {
            while !archive.prefetch(&world, [asked.min(group), group]).unwrap() {
                std::thread::yield_now();
            }
        }
        std::thread::sleep(Duration::from_millis(2100));
        archive.prefetch(&world, [asked, 5]).unwrap();
        archive.flush().unwrap();
        let dropped = DROPPED.lock().unwrap().clone();
        assert!(!dropped.is_empty() && !dropped.contains(&asked), "{dropped:?}");
        // The oldest fetch goes first, unless it is in use.
        assert!(asked == 0 || dropped[0] == 0, "{dropped:?}");
        assert_eq!(all_numbers(&mut archive, world), Vec::from_iter(1..=600_000));
    }
}

#[test]
fn an_unload_does_not_wait_for_a_large_save() {
    static GATE: Mutex<()> = Mutex::new(());
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(into = "()")]
    struct Slow;
    impl From<Slow> for () {
        fn from(_: Slow) {
            drop(GATE.lock());
        }
    }
    let (place, mut registry, mut world) = (Place::new(), registry(), cells(3, 100_000));
    registry.saved::<Slow>("slow", 1).cloned::<Slow>();
    let (mut archive, closed) = (Archive::open(&place.path, registry).unwrap(), GATE.lock());
    world.insert_resource(Slow);
    archive.save(&world, "slot").unwrap();
    assert_eq!(archive.unload(&mut world, [0]).unwrap(), 100_000);
    assert!(archive.is_busy());
    drop(closed);
    assert_eq!(archive.load("slot").unwrap().len(), 300_000);
}

#[test]
fn an_unload_that_could_not_be_undone_is_refused() {
    let (place, mut registry, mut world) = (Place::new(), registry(), cells(1, 2));
    registry.not_saved::<u32>();
    let mut archive = Archive::open(&place.path, registry).unwrap();
    world.group_by(|&group: &u32| group);
    world.insert(eid(1), (8u32, Red, 'c')).unwrap();
    let refusal = archive.unload(&mut world, [0]).unwrap_err();
    assert!(matches!(refusal, ArchiveError::Save(SaveError::Unregistered("char"))));
    world.remove::<char>(eid(1));
    assert!(matches!(archive.unload(&mut world, [8]), Err(ArchiveError::UnsavedGroup(8))));

    assert_eq!(archive.unload(&mut world, [0]).unwrap(), 2);
    archive.reload(&mut world, [0]).unwrap();
    assert!(world.has::<Red>(eid(1)) && !world.has::<u32>(eid(1)) && world.groups().eq([0]));
}

#[test]
fn a_world_belongs_to_one_archive_while_it_has_entities_there() {
    let (place, other) = (Place::new(), Place::new());
    let (mut archive, mut second, mut world) = (place.open(), other.open(), cells(2, 2));
    archive.unload(&mut world, [0]).unwrap();
    assert!(matches!(second.unload(&mut world, [1]), Err(ArchiveError::OtherArchive)));
    assert!(matches!(second.reload(&mut world, [0]), Err(ArchiveError::OtherArchive)));
    assert!(matches!(second.save(&world, "slot"), Err(ArchiveError::OtherArchive)));
    assert!(matches!(world.save(Vec::new(), &registry()), Err(SaveError::InArchive)));

    archive.reload(&mut world, [0]).unwrap();
    world.save(Vec::new(), &registry()).unwrap();
    assert_eq!(second.unload(&mut world, [0, 1]).unwrap(), 4);
    drop(second);
    assert!(matches!(other.open().reload(&mut world, [0]), Err(ArchiveError::OtherArchive)));
}

#[test]
fn checkpoint_keeps_its_cells_and_the_checksum_does_not_say_where_they_are() {
    let (place, registry) = (Place::new(), registry());
    let (mut archive, mut world) = (place.open(), World::new());
    let chest = world.spawn_in(7, (50u64,));
    world.add_to_group(chest, 8).unwrap();
    let mut near = world.try_clone(&registry).unwrap();
    archive.unload(&mut near, [8]).unwrap();
    archive.evict(&mut world, [7]).unwrap();
    let checkpoint = world.checkpoint(&registry).unwrap();

    for gold in [1, 2] {
        assert_eq!(world.checksum(&registry).unwrap(), near.checksum(&registry).unwrap());
        archive.reload(&mut world, [7]).unwrap();
        assert_eq!(std::mem::replace(world.get_mut::<u64>(chest).unwrap(), gold), 50);
        archive.unload(&mut world, [7]).unwrap();
        archive.flush().unwrap();
        world.rollback(&checkpoint, &registry).unwrap();
    }
}

#[test]
fn overlapping_groups_return_intact_after_compaction_and_a_save() {
    let [mut world, mut resident] = [(); 2].map(|()| {
        let mut world = World::new();
        (1..=9000u64).for_each(|n| _ = world.spawn_in(n as u32 % 3, (n, Red)));
        (2..=9000).step_by(2).for_each(|n| _ = world.add_to_group(eid(n), 10).unwrap());
        world
    });
    let mut archive = Archive::in_memory(registry()).unwrap();
    assert_eq!([1, 10].map(|group| archive.unload(&mut world, [group]).unwrap()), [3000, 3000]);
    for world in [&mut world, &mut resident] {
        (3..6000).step_by(6).for_each(|n| world.despawn(eid(n)).unwrap());
        world.spawn_in(1, (0u64,));
        world.shrink_to_fit();
    }
    archive.save(&world, "slot").unwrap();
    let mut world = archive.load("slot").unwrap();
    assert_eq!([10, 1].map(|group| archive.reload(&mut world, [group]).unwrap()), [4500, 1500]);
    assert_eq!(world.checksum(&registry()).unwrap(), resident.checksum(&registry()).unwrap());
}

#[test]
fn a_pass_leaves_the_child_of_an_unloaded_parent_as_it_is() {
    let (mut archive, mut world) = (Archive::in_memory(registry()).unwrap(), cells(3, 1));
    // Both ways of ordering a pass: by eids, and with targets first.
    for chain in [[1, 2, 3], [3, 2, 1]].map(|chain| chain.map(eid)) {
        world.remove_all::<Link<ChildOf>>();
        chain.windows(2).for_each(|pair| _ = world.relate::<ChildOf>(pair[1], pair[0]).unwrap());
        let place = |world: &World| {
            let mut all = world.query::<&mut u64>();
            all.for_each_parents_first::<ChildOf, u64>(|own, above| {
                *own = above.unwrap_or(&0) + 10
            });
            all.for_each_parents_first_with::<ChildOf>(|own, parent, others| {
                *own =
                    parent.and_then(|eid| others.get::<u64>(eid).ok()).map_or(0, |own| *own) + 10;
            });
        };
        place(&world);
        let root = [chain[0].get() as u32 - 1];
        archive.unload(&mut world, root).unwrap();
        place(&world);
        archive.reload(&mut world, root).unwrap();
        assert_eq!(chain.map(|eid| *world.get::<u64>(eid).unwrap()), [10, 20, 30]);
    }
}

#[test]
fn a_world_is_not_emptied_while_its_unloaded_entities_may_link_to_the_others() {
    let (mut archive, mut source) = (Archive::in_memory(registry()).unwrap(), cells(2, 1));
    source.relate::<ChildOf>(eid(2), eid(1)).unwrap();
    archive.unload(&mut source, [1]).unwrap();
    archive.save(&source, "slot").unwrap();
    for mut source in [archive.load("slot").unwrap(), source] {
        let mut world = World::with_first_eid(eid(9));
        assert_eq!(world.import(&mut source, &registry()), Err(Error::HasUnloaded));
        assert_eq!(world.adopt(&mut source), Err(Error::HasUnloaded));
        assert_eq!(all_numbers(&mut archive, source), [1, 2]);
    }
}
