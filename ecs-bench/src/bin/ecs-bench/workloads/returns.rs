//! Entities that arrive below newer ones: from an archive, by adoption and by a rollback. Each time
//! includes the next `update`. A way whose name ends in `compacted` calls `compact` before each
//! arrival, off the clock, so that the world has no hole at all.

use std::collections::VecDeque;

use ecs_bench::{Sample, Sampler, Workload, time};
use ecs_query::{Eid, World};

use super::archive::{CELL, Opened, bodies, bring_back, digest, fill, send_away, wait_for};
use super::saving::{registry, sum};
use super::{K, M, Start, always, sized};
use crate::plan::Rng;

const SIZES: &[usize] = &[100 * K, M];
/// Arrivals in a sample.
const CYCLES: usize = 16;

pub(super) fn all() -> [Workload; 7] {
    let adoptions: &[(_, Start)] = &[
        ("ecs/aged", |size| adopt(size, Holes::Aged)),
        ("ecs/compacted_once", |size| adopt(size, Holes::CompactedOnce)),
        ("ecs/compacted", |size| adopt(size, Holes::Compacted)),
    ];
    let rollbacks: &[(_, Start)] = &[
        ("ecs/cell", |size| revive(size, false, false)),
        ("ecs/cell_compacted", |size| revive(size, false, true)),
        ("ecs/scattered", |size| revive(size, true, false)),
        ("ecs/scattered_compacted", |size| revive(size, true, true)),
    ];
    [
        returns::<1, false>("return_cell"),
        returns::<1, true>("return_scattered"),
        returns::<40, false>("return_column"),
        returns::<40, true>("return_column_scattered"),
        sized("adopt", SIZES, adoptions, model),
        sized("adopt_replica", &[M], &[("ecs", replica)], |_| model(REPLICA)),
        sized("revive", SIZES, rollbacks, model),
    ]
}

fn model(size: usize) -> Sampler<'static> {
    always(digest(&bodies(CELL)) * (size / CELL) as u64)
}

/// A world of whole cells. The members of a cell are spawned together, or each at a random time.
fn world_of(size: usize, is_scattered: bool) -> World {
    let (mut world, bodies) = (World::new(), bodies(CELL));
    let mut cells: Vec<u32> = (0..(size / CELL) as u32).collect();
    if is_scattered {
        let (mut rng, count) = (Rng::new("cells", 0), cells.len());
        for body in bodies.bodies().rows() {
            rng.draw(&mut cells, count).iter().for_each(|&cell| _ = world.spawn_in(cell, body));
        }
    } else {
        fill(&mut world, &cells, &bodies);
    }
    world
}

/// What happens between the leaving of some cells and their return.
#[derive(Clone, Copy, PartialEq)]
enum Absence {
    /// A few updates.
    Short,
    /// One part in so many of the world leaves, and as much returns. A world holds the indexes of a
    /// quarter, and not those of a half.
    Long(usize),
    Compacted,
}

/// `CELLS` random cells return at a time.
fn returns<const CELLS: usize, const SCATTERED: bool>(name: &'static str) -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/unload", |size| stream(size, CELLS, SCATTERED, false, Absence::Short)),
        ("ecs/evict", |size| stream(size, CELLS, SCATTERED, true, Absence::Short)),
        ("ecs/unload_quarter", |size| stream(size, CELLS, SCATTERED, false, Absence::Long(4))),
        ("ecs/evict_quarter", |size| stream(size, CELLS, SCATTERED, true, Absence::Long(4))),
        ("ecs/unload_half", |size| stream(size, CELLS, SCATTERED, false, Absence::Long(2))),
        ("ecs/evict_half", |size| stream(size, CELLS, SCATTERED, true, Absence::Long(2))),
        ("ecs/evict_compacted", |size| stream(size, CELLS, SCATTERED, true, Absence::Compacted)),
    ];
    sized(name, SIZES, ways, model)
}

fn stream(
    size: usize,
    cells: usize,
    is_scattered: bool,
    evicts: bool,
    absence: Absence,
) -> Sampler<'static> {
    let (mut world, mut opened) = (world_of(size, is_scattered), Opened::new());
    let mut all: Vec<u32> = (0..(size / CELL) as u32).collect();
    Rng::new("leaving", 0).draw(&mut all, size / CELL);
    let mut present: VecDeque<_> = all.chunks(cells).map(Vec::from).collect();
    let mut away = VecDeque::new();
    let staying_away = if let Absence::Long(parts) = absence { present.len() / parts } else { 0 };
    let cell_digest = digest(&bodies(CELL));
    Box::new(move |_| {
        let (Opened { archive, .. }, mut ns) = (&mut opened, 0.0);
        for _ in 0..CYCLES {
            while away.len() <= staying_away {
                let leaving = present.pop_front().unwrap();
                send_away(archive, &mut world, &leaving, evicts);
                away.push_back(leaving);
                (0..4).for_each(|_| world.update());
            }
            if absence == Absence::Compacted {
                world.compact();
            }
            wait_for(archive);
            let returning = away.pop_front().unwrap();
            ns += bring_back(archive, &mut world, &returning).0 + time(|| world.update()).0;
            present.push_back(returning);
        }
        let absent = cell_digest * (world.unloaded_len() / CELL) as u64;
        Sample::of("ns/return", ns / CYCLES as f64, sum(&world) + absent)
    })
}

/// What has closed the holes of a world.
#[derive(Clone, Copy, PartialEq)]
enum Holes {
    /// Updates, which leave some.
    Aged,
    /// One `compact`, before the first adoption.
    CompactedOnce,
    Compacted,
}

/// Eight random eids are adopted at a time. They are those of entities that died so long ago that
/// compaction has closed their indexes.
fn adopt(size: usize, holes: Holes) -> Sampler<'static> {
    let (mut world, bodies, mut gone) = (World::new(), bodies(CELL), Vec::new());
    for _ in 0..size / CELL {
        world.spawn_batch(bodies.bodies().rows()).unwrap();
        gone.extend(world.spawn_batch([(); 4]).unwrap());
    }
    gone.iter().for_each(|&eid| world.despawn(eid).unwrap());
    match holes {
        Holes::Aged => (0..5000).for_each(|_| world.update()),
        _ => world.compact(),
    }
    let (mut rng, body) = (Rng::new("adopted", 0), bodies.bodies().rows().next().unwrap());
    Box::new(move |_| {
        let (eids, mut ns) = (rng.draw(&mut gone, 8 * CYCLES), 0.0);
        for batch in eids.chunks(8) {
            if holes == Holes::Compacted {
                world.compact();
            }
            ns += time(|| world.adopt_batch(batch.iter().map(|&eid| (eid, body))).unwrap()).0;
            ns += time(|| world.update()).0;
        }
        eids.iter().for_each(|&eid| world.despawn(eid).unwrap());
        Sample::of("ns/8 eids", ns / CYCLES as f64, sum(&world))
    })
}

/// The entities in a client's copy of what is near its player.
const REPLICA: usize = 900;

/// A small world mirrors random entities of a server that has `size`. In each tick, 30 of them give
/// way to others.
fn replica(size: usize) -> Sampler<'static> {
    const TICKS: usize = 200;
    let (mut world, mut rng) = (World::with_first_eid(Eid::MAX), Rng::new("mirrored", 0));
    let rows: Vec<_> = bodies(CELL).bodies().rows().collect();
    let mut all: Vec<_> = (1..=size as u64).filter_map(Eid::new).collect();
    rng.draw(&mut all, size);
    let mut mirrored: VecDeque<_> = all.drain(..REPLICA).zip(rows.into_iter().cycle()).collect();
    let mut others = VecDeque::from(all);
    world.adopt_batch(mirrored.iter().copied()).unwrap();
    Box::new(move |_| {
        let tick = |_| {
            for _ in 0..30 {
                let (eid, body) = mirrored.pop_front().unwrap();
                world.despawn(eid).unwrap();
                others.push_back(eid);
                mirrored.push_back((others.pop_front().unwrap(), body));
            }
            world.adopt_batch(mirrored.range(REPLICA - 30..).copied()).unwrap();
            world.update();
        };
        let (ns, ()) = time(|| (0..TICKS).for_each(tick));
        Sample::of("ns/tick", ns / TICKS as f64, sum(&world))
    })
}

/// A rollback brings back a cell that was despawned 200 updates ago, which is longer than a world
/// holds the indexes of the dead.
fn revive(size: usize, is_scattered: bool, is_compacted: bool) -> Sampler<'static> {
    let (mut world, registry) = (world_of(size, is_scattered), registry());
    let (checkpoint, mut rng) = (world.checkpoint(&registry).unwrap(), Rng::new("revived", 0));
    Box::new(move |_| {
        let mut ns = 0.0;
        for _ in 0..CYCLES {
            assert_eq!(world.despawn_groups([rng.below(size / CELL) as u32]), CELL);
            (0..200).for_each(|_| world.update());
            if is_compacted {
                world.compact();
            }
            ns += time(|| world.rollback(&checkpoint, &registry).unwrap()).0;
            ns += time(|| world.update()).0;
        }
        Sample::of("ns/rollback", ns / CYCLES as f64, sum(&world))
    })
}
