//! Streaming and saving through an archive in a temporary folder.
//!
//! Times are those of the frame's thread unless they say otherwise. Between its calls that thread
//! waits for the archive's, off the clock and without sleeping, as a game would be drawing then.

use ecs_bench::{Sample, Sampler, Workload, time};
use ecs_query::{Archive, World};
use tempfile::TempDir;

use super::saving::{CYCLES, registry, sum, world};
use super::{K, M, Start, always, sized, upper_median};
use crate::data::{Mesh, Position, Velocity, digest_body};
use crate::heap;
use crate::plan::{Columns, Plan, Rng};

/// The size counts all entities, of which a tenth or 100K are loaded.
pub(super) fn slot() -> Workload {
    let ways: &[(_, Start)] = &[
        ("ecs/alone", |size| save_slot(size, None)),
        ("ecs/unload", |size| save_slot(size, Some(false))),
        ("ecs/evict", |size| save_slot(size, Some(true))),
    ];
    sized("slot", &[M, 10 * M], ways, |size| {
        always(digest(&bodies(CELL)) * loaded_cells(size) as u64)
    })
}

/// The size counts all entities that are ever spawned.
pub(super) fn explore() -> Workload {
    let ways: &[(_, Start)] = &[("ecs", explorer)];
    let model = |size| {
        let columns = (size / (COLUMN * CELL)) as u64;
        let visits = columns + (0..columns as u32).filter(|&own| is_return(own)).count() as u64;
        always(visits * COLUMN as u64 * digest(&bodies(CELL)))
    };
    // The size can pass the limit of a world, since most of the entities are evicted.
    Workload { max_size: 1_000 * M, on_request: true, ..sized("explore", &[40 * M], ways, model) }
}

/// Entities in a cell, and cells in a column of the explored strip.
pub(super) const CELL: usize = 100;
const COLUMN: usize = 40;
/// Columns that stay loaded behind the explorer. With a new one and a revisited one, that is 200K.
const KEPT: u32 = 48;

pub(super) struct Opened {
    pub(super) archive: Archive,
    folder: TempDir,
}

impl Opened {
    pub(super) fn new() -> Opened {
        let folder = tempfile::tempdir().unwrap();
        Opened { archive: Archive::open(folder.path().join("game"), registry()).unwrap(), folder }
    }
}

/// This is never inlined, so that a profile shows the waiting apart from the work.
#[inline(never)]
pub(super) fn wait_for(archive: &mut Archive) {
    while archive.is_busy() {
        std::thread::yield_now();
    }
    archive.poll().unwrap();
}

pub(super) fn send_away(
    archive: &mut Archive,
    world: &mut World,
    cells: &[u32],
    evicts: bool,
) -> usize {
    if evicts { archive.evict(world, cells) } else { archive.unload(world, cells) }.unwrap()
}

/// Prefetches and reloads some cells. Returns the time of both calls, and the number of entities.
pub(super) fn bring_back(archive: &mut Archive, world: &mut World, cells: &[u32]) -> (f64, usize) {
    let (asking, _) = time(|| archive.prefetch(world, cells).unwrap());
    wait_for(archive);
    let (reloading, count) = time(|| archive.reload(world, cells).unwrap());
    (asking + reloading, count)
}

/// The cycle of the `stream` workload.
pub(super) fn stream(plan: Plan, evicts: bool) -> Sampler<'static> {
    let (mut world, mut opened) = (world(&plan), Opened::new());
    let mut blocks = plan.blocks.into_iter().cycle();
    Box::new(move |_| {
        let (Opened { archive, .. }, mut ns) = (&mut opened, 0.0);
        for block in blocks.by_ref().take(CYCLES) {
            let cells = block.cells();
            let (leaving, count) = time(|| send_away(archive, &mut world, cells, evicts));
            wait_for(archive);
            if evicts {
                // Their places would still be there otherwise, as they seldom are in a game.
                world.compact();
            }
            let (returning, back) = bring_back(archive, &mut world, cells);
            assert!(count > 0 && back == count);
            ns += leaving + returning;
        }
        archive.flush().unwrap();
        Sample::of("ns/cycle", ns / CYCLES as f64, sum(&world))
    })
}

pub(super) fn bodies(count: usize) -> Columns {
    Rng::new("bodies", 0).columns(count)
}

pub(super) fn digest(bodies: &Columns) -> u64 {
    bodies.bodies().rows().map(|(p, v, m)| digest_body(&p, &v, &m)).sum()
}

pub(super) fn fill(world: &mut World, cells: &[u32], bodies: &Columns) {
    cells.iter().for_each(|&cell| _ = world.spawn_batch_in(cell, bodies.bodies().rows()).unwrap());
}

fn loaded_cells(size: usize) -> usize {
    (size / 10).min(100 * K) / CELL
}

/// Saves over one slot, each time after a column of cells has come back and left again. `evicts` is
/// `None` for a world of only the loaded.
fn save_slot(size: usize, evicts: Option<bool>) -> Sampler<'static> {
    let (mut world, mut opened, bodies) = (World::new(), Opened::new(), bodies(CELL));
    let all: Vec<u32> = (0..(size / CELL) as u32).collect();
    let (away, loaded) = all.split_at(all.len() - loaded_cells(size));
    let columns: Vec<_> =
        evicts.into_iter().flat_map(|_| away.chunks(COLUMN)).map(Vec::from).collect();
    for cells in &columns {
        fill(&mut world, cells, &bodies);
        send_away(&mut opened.archive, &mut world, cells, evicts == Some(true));
        world.update();
    }
    fill(&mut world, loaded, &bodies);
    let mut columns = columns.into_iter().cycle().step_by(7);
    Box::new(move |_| {
        let (Opened { archive, .. }, mut times) = (&mut opened, [0.0; 2]);
        for _ in 0..CYCLES {
            if let Some(cells) = columns.next() {
                archive.reload(&mut world, &cells).unwrap();
                send_away(archive, &mut world, &cells, evicts == Some(true));
            }
            world.update();
            archive.flush().unwrap();
            let (asking, ()) = time(|| archive.save(&world, "slot").unwrap());
            times[0] += asking;
            times[1] += asking + time(|| wait_for(archive)).0;
        }
        let totals = [("ns/save", times[0]), ("ns/save until it is on the disk", times[1])];
        Sample::per(CYCLES, &totals, sum(&archive.load("slot").unwrap()))
    })
}

/// Whether the frame that spawns this column also revisits one that was evicted.
fn is_return(column: u32) -> bool {
    column > KEPT && column.is_multiple_of(16)
}

fn cells_of(column: u32) -> Vec<u32> {
    (column * COLUMN as u32..).take(COLUMN).collect()
}

pub(super) fn visit(world: &World, cells: &[u32]) -> u64 {
    let mut bodies = world.query::<(&Position, &Velocity, &Mesh)>().in_groups(cells);
    bodies.fold(0, |sum, (p, v, m)| sum + digest_body(p, v, m))
}

/// Each frame spawns a column of cells, visits it, evicts the oldest and updates. Some frames also
/// go back to any earlier column. *Early* is the second twentieth of the frames, and *late* the last.
fn explorer(size: usize) -> Sampler<'static> {
    let (bodies, columns) = (bodies(CELL), (size / (COLUMN * CELL)) as u32);
    Box::new(move |round| {
        let (mut frames, mut returns) = (vec![0.0; columns as usize], vec![None; columns as usize]);
        let (mut rng, before, mut early_heap) =
            (Rng::new("returns", round.number), heap::live_bytes(), 0.0);
        let (mut world, mut opened, mut checksum) = (World::new(), Opened::new(), 0);
        let (archive, early) = (&mut opened.archive, columns / 10);
        for column in 0..columns {
            let (new, old) = (cells_of(column), column.checked_sub(KEPT).map_or(vec![], cells_of));
            frames[column as usize] = time(|| {
                fill(&mut world, &new, &bodies);
                checksum += visit(&world, &new);
                archive.evict(&mut world, &old).unwrap();
                world.update();
            })
            .0;
            if is_return(column) {
                let cells = cells_of(rng.below((column - KEPT) as usize) as u32);
                let (returning, _) = bring_back(archive, &mut world, &cells);
                assert!(world.len() <= 200 * K);
                checksum += visit(&world, &cells);
                let (leaving, _) = time(|| archive.evict(&mut world, &cells).unwrap());
                returns[column as usize] = Some(returning + leaving);
            }
            wait_for(archive);
            early_heap = if column == early { heap::live_bytes() - before } else { early_heap };
        }
        let late_heap = heap::live_bytes() - before;
        let (saving, ()) = time(|| archive.save(&world, "slot").unwrap());
        archive.flush().unwrap();
        let file = opened.folder.path().join("game").metadata().unwrap().len();
        let (n, groups) = (columns as usize, f64::from(columns - early) * COLUMN as f64);
        let [early, late] = [n / 20..n / 10, n - n / 20..n];
        let figures = vec![
            ("ns/early frame", upper_median(frames[early.clone()].iter().copied())),
            ("ns/late frame", upper_median(frames[late.clone()].iter().copied())),
            ("ns/worst frame", frames.iter().copied().fold(0.0, f64::max)),
            ("ns/early return", upper_median(returns[early].iter().flatten().copied())),
            ("ns/late return", upper_median(returns[late].iter().flatten().copied())),
            ("ns/last save", saving),
            ("bytes/early heap", early_heap),
            ("bytes/late heap", late_heap),
            ("bytes/group that it grew", (late_heap - early_heap) / groups),
            ("bytes/entity in the file", file as f64 / size as f64),
        ];
        Sample { figures, checksum }
    })
}
