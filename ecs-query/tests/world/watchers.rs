//! Readers of a type's changes, and reports of views.

use ecs_query::{Cause, Changed, Eid, Error, Flag, Has, Mut, Registry, View, Watcher, World};

use crate::probe::{Red, eid, numbered};

fn numbers(eids: &[Eid]) -> Vec<u64> {
    eids.iter().map(|eid| eid.get()).collect()
}

#[test]
fn watcher_sees_every_route_that_writes() {
    let mut world = numbered(3000);
    world.insert(eid(5), (Red,)).unwrap();
    let mut watcher = world.watch::<u32>();
    let routes: &[fn(&mut World)] = &[
        |w| _ = w.get_mut::<u32>(eid(5)),
        |w| w.insert(eid(5), (0u32,)).unwrap(),
        |w| _ = w.query::<&mut u32>().get(eid(5)),
        |w| w.query::<&mut u32>().with::<Red>().for_each(|_| {}),
        |w| w.query::<&mut u32>().with::<Red>().for_each_run(|_| {}),
        |w| _ = w.query::<&mut u32>().among([eid(5)]).iter().next(),
        |w| w.query::<(Option<&mut u32>, &Red)>().for_each(|_| {}),
        |w| w.query::<(Mut<u32>, Has<Red>)>().for_each(|(mut n, red)| _ = red.then(|| *n = 1)),
        |w| w.query::<()>().for_each_with(|(), others| _ = others.get_mut::<u32>(eid(5))),
        #[cfg(feature = "rayon")]
        |w| {
            w.query::<(Eid, Mut<u32>)>()
                .chunk_size(9)
                .par_for_each(|(e, mut n)| _ = (e == eid(5)).then(|| *n = 1))
        },
    ];
    for is_tracked in [false, true] {
        for route in routes {
            route(&mut world);
            assert_eq!(watcher.read(&world).changed(), [eid(5)]);
            assert!(!is_tracked || world.has::<Changed<u32>>(eid(5)));
            world.clear_changes::<u32>();
        }
        world.track::<u32>();
    }
}

#[test]
fn each_watcher_gets_the_net_result_at_its_own_pace() {
    let mut world = numbered(4);
    let [mut quick, mut slow] = [(); 2].map(|()| world.watch::<u32>());
    let (brief, lasting) = (world.spawn((0u32,)), world.spawn((0u32,)));
    world.remove::<u32>(eid(2));
    world.get_mut::<u32>(eid(3));
    assert_eq!(quick.read(&world).added(), [brief, lasting]);
    world.despawn(brief).unwrap();
    world.despawn(eid(3)).unwrap();
    [lasting, eid(2), eid(1)].into_iter().for_each(|eid| world.insert(eid, (9u32,)).unwrap());
    world.compact();

    let changes = slow.read(&world);
    assert_eq!(changes.removed(), [(eid(2), Cause::Removed), (eid(3), Cause::Despawned)]);
    assert_eq!((changes.added(), changes.changed()), (&[eid(2), lasting][..], &[eid(1)][..]));
    let changes = quick.read(&world);
    assert_eq!(changes.removed(), [(eid(3), Cause::Despawned), (brief, Cause::Despawned)]);
    assert_eq!((changes.added(), changes.changed()), (&[eid(2)][..], &[eid(1), lasting][..]));
}

#[test]
fn eid_that_names_a_stranger_after_a_rollback_is_removed_and_added() {
    let (mut world, mut registry) = (World::new(), Registry::new());
    let checkpoint = world.try_clone(registry.cloned::<u32>().tag::<Red>("red")).unwrap();
    let first = world.spawn((1u32, Red));
    let (mut values, mut tags) = (world.watch::<u32>(), world.watch::<Red>());
    world.restore(&checkpoint, &registry).unwrap();
    assert_eq!(world.spawn((2u32, Red)), first);
    for changes in [values.read(&world), tags.read(&world)] {
        assert_eq!(
            (changes.removed(), changes.added()),
            (&[(first, Cause::Restored)][..], &[first][..])
        );
        assert!(!changes.lost_history());
    }
}

#[test]
fn tag_is_watched_through_selections_flags_and_compaction() {
    let mut world = World::new();
    (0..4).for_each(|cell| _ = world.spawn_batch_in(cell, (0..2000).map(|_| ())));
    world.tag_groups::<Red>([1, 2]);
    let mut watcher = world.watch::<Red>();
    world.tag_groups::<Red>([2, 3]);
    let changes = watcher.read(&world);
    assert!(numbers(changes.added()).into_iter().eq(6001..=8000));
    assert!(changes.removed().iter().copied().eq((2001..=4000).map(|n| (eid(n), Cause::Removed))));

    // The cleared ones move to pages in which the tag has never had a bit.
    world.query::<Flag<Red>>().for_each(|red| red.clear());
    world.despawn_groups([0, 1]);
    world.compact();
    assert!(watcher.read(&world).removed().iter().map(|entry| entry.0.get()).eq(4001..=8000));
}

#[test]
fn new_watcher_and_one_from_another_world_begin_with_everybody() {
    let mut watcher = Watcher::<u32>::new();
    for (size, lost_history) in [(2, false), (3, true)] {
        let changes = watcher.read(&numbered(size));
        assert_eq!((changes.added().len(), changes.lost_history()), (size as usize, lost_history));
    }
}

#[test]
fn read_during_a_write_is_refused_and_misses_nothing() {
    let world = numbered(2);
    let mut watcher = world.watch::<u32>();
    world.query::<&mut u32>().for_each(|_| {
        assert_eq!(watcher.try_read(&world).err(), Some(Error::Borrowed("u32")));
    });
    assert_eq!(numbers(watcher.read(&world).changed()), [1, 2]);
}

/// Replaces every entity that has a `u32` with a new one, so far apart that no two share a run of a
/// history.
fn turn_over(world: &mut World, count: usize) {
    let old: Vec<Eid> = world.query::<Eid>().iter().collect();
    old.into_iter().for_each(|eid| world.despawn(eid).unwrap());
    for _ in 0..count {
        world.spawn((0u32,));
        world.spawn_batch_in(0, [(); 32]).unwrap();
    }
    world.despawn_groups([0]);
    world.compact();
    world.update();
}

#[test]
fn idle_watcher_costs_bounded_memory_and_a_dropped_one_none() {
    let mut world = World::new();
    let (mut idle, mut busy) = (world.watch::<u32>(), world.watch::<u32>());
    for round in 0..if cfg!(miri) { 4 } else { 600 } {
        turn_over(&mut world, 300);
        if round % 300 > 100 {
            assert_eq!(busy.read(&world).added().len(), 300);
        }
        assert!(world.memory().followers < 50_000);
    }
    let changes = idle.read(&world);
    assert_eq!(
        (changes.added().len(), changes.removed().len(), changes.lost_history()),
        (300, 0, false)
    );
    drop((idle, busy));
    world.update();
    assert_eq!(world.memory().followers, 0);
}

#[test]
#[cfg_attr(miri, ignore = "the limit is large")]
fn watchers_that_lag_behind_writes_lose_nothing() {
    let mut world = World::new();
    turn_over(&mut world, 20_000);
    let write_and_watch = |_| {
        world.query::<&mut u32>().for_each(|_| {});
        world.watch::<u32>()
    };
    let mut watchers: Vec<_> = (0..30).map(write_and_watch).collect();
    assert!(world.memory().followers < (1 << 20) + 64 * 20_000 + 50_000);
    assert!(watchers.pop().unwrap().read(&world).is_empty());
    assert!(watchers.iter_mut().all(|watcher| watcher.read(&world).changed().len() == 20_000));
}

#[test]
#[cfg_attr(miri, ignore = "the limit is large")]
fn watchers_that_lag_behind_many_turnovers_are_told_of_their_loss() {
    let mut world = World::new();
    let turn_and_watch = |_| {
        turn_over(&mut world, 10_000);
        assert!(world.memory().followers < (1 << 20) + 64 * 10_000 + 300_000);
        world.watch::<u32>()
    };
    let mut watchers: Vec<_> = (0..20).map(turn_and_watch).collect();
    for (at, lost_history, removed) in [(0, true, 0), (18, false, 10_000)] {
        let changes = watchers[at].read(&world);
        assert_eq!((changes.lost_history(), changes.removed().len()), (lost_history, removed));
        assert_eq!(changes.added().len(), 10_000);
        assert!(watchers[at].read(&world).is_empty());
    }
}

#[test]
fn watchers_on_many_threads_each_see_everything() {
    let world = numbered(5000);
    let mut watchers: Vec<_> = (0..4).map(|_| world.watch::<u32>()).collect();
    for _ in 0..5 {
        world.query::<&mut u32>().for_each(|n| *n += 1);
        std::thread::scope(|scope| {
            for watcher in &mut watchers {
                scope.spawn(|| {
                    assert_eq!(watcher.read(&world).changed().len(), 5000);
                    assert_eq!(world.find_all(&100u32).len(), 1);
                });
            }
        });
    }
}

#[test]
fn report_has_the_members_whose_item_is_another() {
    let mut world = World::new();
    world.spawn_batch_in(1, (0..7u32).map(|n| (n, 0u8, 0u16))).unwrap();
    let outsider = world.spawn((0u32,));
    let mut view = View::<(&u32, Option<&u8>, Has<u16>, Flag<Red>)>::new();
    view.set_groups([1]);
    assert_eq!(view.report(&world).changed(), []);

    [eid(1), outsider].into_iter().for_each(|eid| _ = world.get_mut::<u32>(eid));
    world.remove::<u8>(eid(2));
    world.remove::<u16>(eid(3));
    world.get_mut::<u16>(eid(4));
    world.insert(eid(5), (Red,)).unwrap();
    world.insert(eid(6), (0i8,)).unwrap();
    let newcomer = world.spawn_in(1, (0u32,));
    let report = view.report(&world);
    assert_eq!((numbers(report.changed()), report.entered()), (vec![1, 2, 3, 5], &[newcomer][..]));
    assert_eq!(view.report(&world).changed(), []);
}

#[test]
fn diff_alone_watches_nothing() {
    let (world, mut view) = (numbered(9), View::<&u32>::new());
    view.diff(&world);
    assert_eq!(world.memory().followers, 0);
}

#[test]
#[cfg_attr(miri, ignore = "it needs many values")]
fn values_that_came_and_went_leave_nothing_behind_for_idle_watchers() {
    let mut world = numbered(64_000);
    let (mut busy, mut idle) = (world.watch::<u8>(), Vec::new());
    for _ in 0..100 {
        idle.push(world.watch::<u8>());
        (1..=2000).for_each(|n| world.insert(eid(32 * n), (0u8,)).unwrap());
        assert_eq!(busy.read(&world).added().len(), 2000);
        world.remove_all::<u8>();
        assert_eq!(busy.read(&world).removed().len(), 2000);
    }
    assert!(world.memory().followers < 100_000, "{}", world.memory().followers);
    assert!(idle.iter_mut().all(|watcher| watcher.read(&world).is_empty()));
}
