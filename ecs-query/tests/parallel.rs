//! Passes on several threads. ThreadSanitizer runs this file, and can follow only the threads of
//! `on_threads`.

#[path = "shared/pool.rs"]
mod pool;
#[path = "shared/probe.rs"]
mod probe;

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use ecs_query::{
    Changed, Commands, Definition, DynType, Eid, Flag, Kept, Mut, Query, Registry, Scalar, World,
};
use rayon::prelude::*;

use crate::pool::on_threads;
use crate::probe::{Blue, Red, eid, explode, holders, numbered, with_fuse};

const MANY: u32 = if cfg!(miri) { 2100 } else { 60_000 };

#[test]
fn tiny_sets_are_visited_once_with_any_chunk_size() {
    for count in 0..4 {
        for size in [0, 1, 2, usize::MAX] {
            let world = numbered(count);
            let mut query = world.query::<(&mut u32, Option<&Red>)>().chunk_size(size);
            let values: Vec<u32> = on_threads(2, || {
                query.par_for_each(|(value, _)| *value += 10);
                query.par_iter().map(|(value, _)| *value).collect()
            });
            assert!(values.into_iter().eq(11..11 + count));
        }
    }
}

#[test]
fn a_fold_depends_neither_on_threads_nor_on_compaction() {
    let mut world = numbered(MANY);
    (1..MANY.into()).step_by(7).for_each(|n| world.despawn(eid(n)).unwrap());
    let sum = |world: &World, threads| {
        let add = |sum, &n: &u32| sum + 1.0 / n as f32;
        on_threads(threads, || world.query::<&u32>().par_fold(|| 0f32, add, |a, b| a + b).to_bits())
    };
    let values: Vec<f32> = world.query::<&u32>().iter().map(|&n| 1.0 / n as f32).collect();
    let expected =
        values.chunks(1024).map(|chunk| chunk.iter().sum::<f32>()).sum::<f32>().to_bits();
    assert_eq!([1, 2, 5].map(|threads| sum(&world, threads)), [expected; 3]);
    world.compact();
    assert_eq!(sum(&world, 3), expected);
}

#[test]
fn chunks_really_run_on_several_threads() {
    let (world, both) = (numbered(2), Barrier::new(2));
    on_threads(2, || world.query::<&u32>().chunk_size(1).par_for_each(|_| _ = both.wait()));
}

#[test]
fn a_single_chunk_stays_on_the_calling_thread() {
    let (world, caller, visits) =
        (numbered(1024), std::thread::current().id(), AtomicUsize::new(0));
    let visit = || {
        assert_eq!(std::thread::current().id(), caller);
        visits.fetch_add(1, SeqCst);
    };
    world.query::<&u32>().chunk_size(1024).par_for_each(|_| visit());
    world.query::<&u32>().par_fold(|| (), |(), _| visit(), |(), ()| ());
    world.query::<&u32>().par_record(&mut Commands::new(), |_, _| visit());
    world.query::<&u32>().par_iter().for_each(|_| visit());
    assert_eq!(visits.into_inner(), 4 * 1024);
}

#[test]
fn neighbouring_chunks_write_each_value_once_from_different_threads() {
    let (world, all) = (numbered(20), Barrier::new(4));
    // Each thread holds the first value of its chunk until all four do.
    let write = |n: &mut u32| {
        if *n % 5 == 1 && *n < 100 {
            all.wait();
        }
        *n += 100;
    };
    on_threads(4, || world.query::<&mut u32>().chunk_size(5).par_for_each(write));
    assert!(world.query::<&u32>().iter().copied().eq(101..=120));
}

#[test]
fn flags_and_changes_are_exact_when_threads_share_a_word() {
    let mut world = numbered(MANY);
    world.track::<u32>();
    world.query::<()>().set_tag::<Red>();
    on_threads(4, || {
        let query = world.query::<(&mut u32, Flag<Red>, Flag<Blue>)>().with::<Red>();
        query.chunk_size(5).par_for_each(|(n, red, blue)| {
            red.set_to(*n % 1000 == 0);
            blue.set_to(*n % 3 == 0);
        });
    });
    let multiples = |of: u64| (of..=MANY.into()).step_by(of as usize).collect::<Vec<_>>();
    assert_eq!(holders::<Red>(&world), multiples(1000));
    assert_eq!(holders::<Blue>(&world), multiples(3));
    assert_eq!(holders::<Changed<u32>>(&world), multiples(1));
}

#[test]
fn writes_from_several_threads_are_watched_and_undone() {
    fn writing(world: &World, size: usize) -> Query<'_, &mut u32> {
        world.query().chunk_size(size)
    }
    let routes: [fn(&World, usize); 4] = [
        |world, size| writing(world, size).par_for_each(|n| *n = 0),
        |world, size| writing(world, size).par_iter().for_each(|n| *n += 1),
        |world, size| assert!(writing(world, size).par_iter().all(|n| std::mem::take(n) > 0)),
        |world, size| world.query::<Mut<u32>>().chunk_size(size).par_for_each(|mut n| *n = 0),
    ];
    let (mut world, mut registry) = (numbered(MANY), Registry::new());
    registry.cloned::<u32>();
    let first = world.checkpoint(&registry).unwrap();
    // An iterator records in another way where only checkpoints need to know.
    for is_watched in [false, true] {
        let mut watcher = is_watched.then(|| world.watch::<u32>());
        for size in [1, 37, 1_000] {
            for write in routes {
                on_threads(4, || write(&world, size));
                if let Some(watcher) = &mut watcher {
                    assert_eq!(watcher.read(&world).changed().len(), MANY as usize);
                }
                world.rollback(&first, &registry).unwrap();
                assert!(world.query::<&u32>().iter().copied().eq(1..=MANY));
                if let Some(watcher) = &mut watcher {
                    assert_eq!(watcher.read(&world).changed().len(), MANY as usize);
                }
            }
        }
    }
}

#[test]
fn recorded_commands_do_not_depend_on_threads() {
    for threads in [1, 4] {
        let (mut world, mut commands) = (numbered(MANY), Commands::new());
        on_threads(threads, || {
            world.query::<Eid>().chunk_size(100).par_record(&mut commands, |eid, commands| {
                let new = commands.spawn(());
                commands.insert(new, (eid,));
            });
        });
        assert!(commands.apply(&mut world).skipped().is_empty());
        assert!(world.query::<&Eid>().iter().map(|link| link.get()).eq(1..=MANY.into()));
    }
}

#[test]
fn systems_with_disjoint_borrows_run_together() {
    let mut world = World::new();
    world.spawn_batch((0..MANY).map(|n| (n, 0u64, 0i64))).unwrap();
    on_threads(2, || {
        rayon::join(
            || {
                world.query::<(&u32, &mut u64, Flag<Red>)>().for_each(|(n, out, red)| {
                    *out = (*n).into();
                    red.set();
                })
            },
            || {
                world.query::<(&u32, &mut i64, Flag<Blue>)>().for_each(|(n, out, blue)| {
                    *out = (*n).into();
                    blue.set();
                })
            },
        )
    });
    world.update();
    let mut query = world.query::<(&u64, &i64)>().with::<Red>().with::<Blue>();
    assert!(query.iter().map(|(&a, &b)| (a, b as u64)).eq((0..MANY.into()).map(|n| (n, n))));
}

#[test]
fn a_parallel_closure_that_panics_releases_its_borrows() {
    let world = numbered(MANY);
    let pass = || {
        world.query::<&mut u32>().chunk_size(64).par_for_each(|n| {
            if *n == 2000 {
                explode()
            }
        })
    };
    assert_eq!(with_fuse(0, || on_threads(2, pass)), None);
    assert_eq!(world.query::<&mut u32>().iter().count(), world.len());
}

#[test]
fn a_parallel_pass_visits_all_that_it_marks_although_it_filters_on_the_mark() {
    let mut world = numbered(MANY);
    world.track::<u32>();
    world.get_mut::<u32>(eid(1));
    on_threads(2, || {
        let mut unchanged = world.query::<&mut u32>().without::<Changed<u32>>().chunk_size(100);
        unchanged.par_for_each(|n| {
            assert!(world.has::<Changed<u32>>(eid(MANY.into())));
            *n = 0;
        });
    });
    assert_eq!(world.query::<&u32>().iter().sum::<u32>(), 1);
}

#[test]
fn a_few_heavy_items_are_shared_out_without_a_chunk_size() {
    let (world, both) = (numbered(4), Barrier::new(2));
    // The last two items can only end if they run at the same time.
    on_threads(2, || {
        world.query::<&mut u32>().par_for_each(|n| {
            if *n > 2 {
                both.wait();
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
            *n += 10;
        });
    });
    assert!(world.query::<&u32>().iter().copied().eq(11..=14));
}

#[test]
fn each_item_is_visited_once_wherever_the_heavy_ones_begin() {
    let (mut world, mut kept) = (numbered(MANY), Kept::<(&u32, &mut u64)>::new());
    (1..=MANY.into()).step_by(3).for_each(|n| world.insert(eid(n), (0u64,)).unwrap());
    let stretches = [0..0, 0..30, 20..900, MANY / 2..MANY / 2 + 30];
    for heavy in &stretches {
        let visit = |(n, visits): (&u32, &mut u64)| {
            if heavy.contains(n) {
                std::thread::sleep(std::time::Duration::from_micros(20));
            }
            *visits += 1;
        };
        on_threads(3, || {
            world.query::<(&u32, &mut u64)>().par_for_each(visit);
            kept.on(&world).par_for_each(visit);
        });
    }
    assert!(world.query::<&u64>().iter().all(|&visits| visits == 2 * stretches.len() as u64));
}

#[test]
#[cfg_attr(miri, ignore)]
fn heavy_items_among_light_ones_are_shared_out() {
    let shapes: [fn(u32) -> bool; 2] = [|n| n % 11 == 7, |n| n > 280];
    for is_heavy in shapes {
        let (world, shared) = (numbered(500), AtomicBool::new(false));
        let busy = AtomicUsize::new(0);
        on_threads(2, || {
            world.query::<&u32>().par_for_each(|&n| {
                if is_heavy(n) && !shared.fetch_or(busy.fetch_add(1, SeqCst) > 0, SeqCst) {
                    std::thread::sleep(std::time::Duration::from_millis(4));
                    busy.fetch_sub(1, SeqCst);
                }
            });
        });
        assert!(shared.into_inner(), "no two heavy items ran at once");
    }
}

#[test]
fn a_pattern_writes_values_and_tags_on_several_threads() {
    let (mut world, mut registry) = (numbered(MANY), Registry::new());
    let vector = Definition::record([("x", Scalar::F32), ("y", Scalar::F32)]);
    let position = registry.cloned::<u32>().define("position", vector).unwrap();
    let frozen = registry.define("frozen", Definition::tag()).unwrap();
    (1..MANY.into())
        .step_by(3)
        .for_each(|n| world.insert(eid(n), position.zeroed().unwrap()).unwrap());
    world.track_dyn(position);
    let checkpoint = world.checkpoint(&registry).unwrap();
    let pattern = registry.pattern("position?update frozen?out").unwrap();
    let x = pattern.field::<f32>("position.x").unwrap();
    on_threads(3, || {
        world.query::<&mut u32>().chunk_size(100).join(&pattern).par_for_each(|n, row| {
            *n += 1;
            let is_placed = row.get_mut(x).map(|x| *x += *n as f32).is_some();
            row.set_tag(frozen, is_placed);
        });
        world
            .query_dyn(&pattern)
            .par_for_each(|row| row.get_mut(x).into_iter().for_each(|x| *x += 1.0));
    });
    let mut query = world.query::<(Eid, &u32)>().with_dyn(frozen).join(&pattern);
    query.for_each(|(eid, &n), row| {
        assert_eq!((n, row.get(x)), (eid.get() as u32 + 1, Some(&(n as f32 + 1.0))))
    });
    assert_eq!(query.count(), (MANY as usize - 1).div_ceil(3));
    drop(query);
    world.rollback(&checkpoint, &registry).unwrap();
    world
        .query_dyn(&pattern)
        .for_each(|row| assert!(!row.has_dyn(frozen) && row.get(x).is_none_or(|x| *x == 0.0)));
}

#[test]
fn two_threads_that_write_a_split_type_lose_no_write_for_the_checkpoint() {
    let (mut world, mut registry) = (numbered(MANY), Registry::new());
    world.query::<(&u32, Flag<Red>)>().for_each(|(value, red)| red.set_to(value % 2 == 0));
    registry.cloned::<u32>().tag::<Red>("red");
    let (mut reds, mut others) =
        (Kept::<&mut u32>::new().with::<Red>(), Kept::<Mut<u32>>::new().without::<Red>());
    let before = world.checkpoint(&registry).unwrap();
    for _ in 0..5 {
        let split = world.split([DynType::of::<u32>()]).unwrap();
        let (mut reds, mut others) =
            (split.open(&mut reds).unwrap(), split.open(&mut others).unwrap());
        let both = Barrier::new(2);
        on_threads(2, || {
            rayon::join(
                || (both.wait(), reds.iter().for_each(|value| *value = 0)),
                || (both.wait(), others.for_each(|mut value| *value = 0)),
            )
        });
        drop((reds, others));
        drop(split);
        world.rollback(&before, &registry).unwrap();
        assert!(world.query::<&u32>().iter().copied().eq(1..=MANY));
    }
}

#[test]
fn threads_read_one_query_at_once() {
    let world = numbered(MANY);
    let values = world.query::<&u32>();
    let sum = |_| (1..=100).map(|n| values.read(eid(n)).unwrap()).sum::<u32>();
    assert_eq!(on_threads(2, || (0..8).into_par_iter().map(sum).sum::<u32>()), 8 * 5050);
}
