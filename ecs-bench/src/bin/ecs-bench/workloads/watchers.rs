//! What reading changes costs, and what many readers cost a writer.

use ecs_bench::{Sample, Sampler, Workload, chain, time};
use ecs_query::{Eid, Watcher, World};

use super::{M, Start, sized};
use crate::data::{Position, Velocity, advance, digest_position};
use crate::plan::Rng;

/// A frame writes 100 positions, and then a reader finds them and reads them.
pub(super) fn read() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs", ours),
        #[cfg(feature = "bevy")]
        ("bevy", bevy::changed),
        #[cfg(feature = "bevy")]
        ("bevy/ticks", bevy::ticks),
        #[cfg(feature = "bevy")]
        ("bevy/observer", bevy::observer),
        #[cfg(feature = "flecs")]
        ("flecs/observer", flecs),
    ];
    sized("watchers_read", &[M], ways, |size| {
        let read =
            |written: &mut Vec<Position>| written.drain(..).map(|p| digest_position(&p)).sum();
        frames(Vec::new(), (0..size).collect(), |all, _, p| all.push(p), read)
    })
}

/// A pass writes every position. Every watcher reads between passes, which is timed apart.
pub(super) fn pass() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/unwatched", |size| passes(size, 0)),
        ("ecs", |size| passes(size, 1)),
        ("ecs/100", |size| passes(size, 100)),
        #[cfg(feature = "bevy")]
        ("bevy", bevy::passes),
    ];
    sized("watchers_pass", &[M], ways, |size| {
        let mut position = Position::default();
        Box::new(move |_| {
            (0..PASSES).for_each(|_| advance(&mut position, &STEP));
            Sample { figures: Vec::new(), checksum: digest_position(&position) * size as u64 }
        })
    })
}

const FRAMES: usize = 200;
const WRITES: usize = 100;
const PASSES: usize = 4;
const STEP: Velocity = Velocity([1.0, 2.0, 3.0]);

fn frames<W: 'static, H: Copy + 'static>(
    mut world: W,
    mut handles: Vec<H>,
    write: impl Fn(&mut W, H, Position) + 'static,
    mut read: impl FnMut(&mut W) -> u64 + 'static,
) -> Sampler<'static> {
    Box::new(move |round| {
        let (mut rng, mut writing, mut reading, mut checksum) =
            (Rng::new("watch", round.number), 0.0, 0.0, 0);
        for _ in 0..FRAMES {
            let targets = rng.draw(&mut handles, WRITES).iter();
            let writes: Vec<_> = targets.map(|&at| (at, Position(rng.floats(1.0)))).collect();
            writing +=
                time(|| writes.iter().for_each(|&(at, value)| write(&mut world, at, value))).0;
            let (ns, sum) = time(|| read(&mut world));
            (reading, checksum) = (reading + ns, chain(checksum, sum));
        }
        Sample::per(FRAMES, &[("ns/read", reading), ("ns/frame", writing + reading)], checksum)
    })
}

fn ours(size: usize) -> Sampler<'static> {
    let mut world = World::new();
    let eids: Vec<Eid> = (0..size).map(|_| world.spawn((Position::default(),))).collect();
    let mut watcher = world.watch::<Position>();
    let read = move |world: &mut World| {
        let (changed, mut positions) = (watcher.read(world).changed(), world.query::<&Position>());
        changed.iter().map(|&eid| positions.get(eid).map_or(0, digest_position)).sum()
    };
    frames(world, eids, |world, eid, value| *world.get_mut(eid).unwrap() = value, read)
}

fn passes(size: usize, watchers: usize) -> Sampler<'static> {
    let mut world = World::new();
    world.spawn_batch((0..size).map(|_| (Position::default(), STEP))).unwrap();
    let mut watchers: Vec<Watcher<Position>> = (0..watchers).map(|_| world.watch()).collect();
    Box::new(move |_| {
        let pass = || world.query::<(&mut Position, &Velocity)>().for_each(|(p, v)| advance(p, v));
        let (mut passing, mut reading) = (0.0, 0.0);
        for _ in 0..PASSES {
            passing += time(pass).0;
            for watcher in &mut watchers {
                let (ns, count) = time(|| watcher.read(&world).changed().len());
                assert_eq!(count, size);
                reading += ns;
            }
            // The reads have pushed the components out of the caches, and more so the more they
            // were.
            std::hint::black_box(world.query::<(&Position, &Velocity)>().fold(0, warm));
        }
        let checksum = world.query::<&Position>().iter().map(digest_position).sum();
        pass_sample(passing, reading, checksum)
    })
}

fn pass_sample(passing: f64, reading: f64, checksum: u64) -> Sample {
    let totals = [("ns/pass", passing), ("ns/pass and all reads", passing + reading)];
    Sample::per(PASSES, &totals, checksum)
}

fn warm(sum: u32, (position, velocity): (&Position, &Velocity)) -> u32 {
    sum ^ position.0[0].to_bits() ^ velocity.0[0].to_bits()
}

#[cfg(feature = "bevy")]
mod bevy {
    use bevy_ecs::change_detection::Tick;
    use bevy_ecs::prelude::*;
    use ecs_bench::{Sampler, time};

    use super::{PASSES, STEP, frames, pass_sample, warm};
    use crate::data::{Position, Velocity, advance, digest_position};

    fn filled(size: usize) -> (World, Vec<Entity>) {
        let mut world = World::new();
        let entities = world.spawn_batch((0..size).map(|_| Position::default())).collect();
        world.clear_trackers();
        (world, entities)
    }

    pub(super) fn changed(size: usize) -> Sampler<'static> {
        let (mut world, entities) = filled(size);
        let mut changed = world.query_filtered::<&Position, Changed<Position>>();
        let read = move |world: &mut World| {
            let sum = changed.iter(world).map(digest_position).sum();
            world.clear_trackers();
            sum
        };
        frames(world, entities, |world, at, value| *world.get_mut(at).unwrap() = value, read)
    }

    /// Scans the stamps as slices, in blocks that the compiler can compare side by side.
    pub(super) fn ticks(size: usize) -> Sampler<'static> {
        const BLOCK: usize = 64;
        let (mut world, entities) = filled(size);
        let mut stamped = world.query::<Ref<Position>>();
        let read = move |world: &mut World| {
            let mut sum = 0;
            for table in stamped.contiguous_iter(world).unwrap() {
                let (last, this) = (table.last_run_tick(), table.this_run_tick());
                // The test of `Tick::is_newer_than`, without its clamp for ticks that are years
                // old.
                let age = |tick: Tick| this.get().wrapping_sub(tick.get());
                let is_new = |&tick: &Tick| age(tick) < age(last);
                let blocks = table.changed_ticks_slice().chunks(BLOCK);
                for (ticks, values) in blocks.zip(table.into_inner().chunks(BLOCK)) {
                    if ticks.iter().fold(false, |any, tick| any | is_new(tick)) {
                        let new = ticks.iter().zip(values).filter(|pair| is_new(pair.0));
                        sum += new.map(|pair| digest_position(pair.1)).sum::<u64>();
                    }
                }
            }
            world.clear_trackers();
            sum
        };
        frames(world, entities, |world, at, value| *world.get_mut(at).unwrap() = value, read)
    }

    #[derive(Default, Resource)]
    struct Written(Vec<Entity>);

    /// An observer keeps a list for one reader. It sees only inserts, and no write in place.
    pub(super) fn observer(size: usize) -> Sampler<'static> {
        let (mut world, entities) = filled(size);
        world.init_resource::<Written>();
        world.add_observer(|on: On<Insert<Position>>, mut written: ResMut<Written>| {
            written.0.push(on.entity);
        });
        let mut positions = world.query::<&Position>();
        let read = move |world: &mut World| {
            let written = positions.iter_many(world, &world.resource::<Written>().0);
            let sum = written.unwrapped().map(digest_position).sum();
            world.resource_mut::<Written>().0.clear();
            sum
        };
        frames(world, entities, |world, at, value| _ = world.entity_mut(at).insert(value), read)
    }

    /// It stamps each value that it writes, for any number of readers. One lists who changed.
    pub(super) fn passes(size: usize) -> Sampler<'static> {
        let mut world = World::new();
        world.spawn_batch((0..size).map(|_| (Position::default(), STEP))).for_each(drop);
        let mut moving = world.query::<(&mut Position, &Velocity)>();
        let mut changed = world.query_filtered::<Entity, Changed<Position>>();
        let mut listed = Vec::new();
        Box::new(move |_| {
            let (mut passing, mut reading) = (0.0, 0.0);
            for _ in 0..PASSES {
                let pass = || {
                    for (mut p, v) in moving.contiguous_iter_mut(&mut world).unwrap() {
                        p.iter_mut().zip(v).for_each(|(p, v)| advance(p, v));
                    }
                };
                passing += time(pass).0;
                listed.clear();
                reading += time(|| listed.extend(changed.iter(&world))).0;
                assert_eq!(listed.len(), size);
                world.clear_trackers();
                std::hint::black_box(moving.iter(&world).fold(0, warm));
            }
            let checksum = moving.iter(&world).map(|(p, _)| digest_position(p)).sum();
            pass_sample(passing, reading, checksum)
        })
    }
}

/// flecs tracks changes by table, so an observer keeps a list for one reader. It sees only `set`.
#[cfg(feature = "flecs")]
fn flecs(size: usize) -> Sampler<'static> {
    use std::cell::RefCell;
    use std::rc::Rc;

    use flecs_ecs::prelude::{World, *};

    let world = World::new();
    world.component::<Position>();
    let entities = world.entity_bulk(size as u32).set(&vec![Position::default(); size]).build();
    let written = Rc::new(RefCell::new(Vec::new()));
    let list = written.clone();
    let observer = &mut world.observer::<flecs::OnSet, &Position>();
    observer.each_entity(move |entity, _| list.borrow_mut().push(entity.id()));
    let read = move |world: &mut World| {
        let digest = |entity| world.entity_from_id(entity).get::<&Position>(digest_position);
        written.borrow_mut().drain(..).map(digest).sum()
    };
    frames(world, entities, |world, at, value| _ = world.entity_from_id(at).set(value), read)
}
