//! The basic workloads and their seeded inputs. Nothing here depends on an engine.

use ecs_bench::MIN_SIZE;

use crate::data::{Bodies, Health, Light, Mesh, Mixed, Position, Velocity};

pub(crate) const K: usize = 1_000;
pub(crate) const M: usize = 1_000_000;

pub(crate) const PER_CELL: usize = 100;
pub(crate) const CHURN_FRAMES: usize = 1_000;
pub(crate) const CHURN_PER_FRAME: usize = 1_000;
pub(crate) const CHURN_LIFETIME: usize = 30;
/// Frames for which a resting camera stays in a cell.
pub(crate) const REST: usize = 16;

macro_rules! workload_ids {
    ($($(#[$doc:meta])* $id:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum WorkloadId { $($(#[$doc])* $id),* }

        /// Each basic workload, with its name.
        pub(crate) const BASIC_WORKLOADS: &[(WorkloadId, &str)] = &[$(($id, $name)),*];
    };
}

workload_ids! {
    SelectStreamed = "select_streamed",
    SelectScattered = "select_scattered",
    /// `select_scattered` with a camera that changes cell one frame in [`REST`].
    SelectResting = "select_resting",
    IterateFresh = "iterate_fresh",
    IterateAged = "iterate_aged",
    IterateCells = "iterate_cells",
    IterateMixed = "iterate_mixed",
    IterateSparse = "iterate_sparse",
    Spawn = "spawn",
    /// `spawn`, where each entity draws its cell.
    SpawnScattered = "spawn_scattered",
    SpawnBatch = "spawn_batch",
    Lookup = "lookup",
    ToggleTag = "toggle_tag",
    AddRemove = "add_remove",
    ChurnYoung = "churn_young",
    ChurnRandom = "churn_random",
    Unload = "unload",
    Memory = "memory",
    MemoryScattered = "memory_scattered",
    Parallel1 = "parallel_1",
    Parallel2 = "parallel_2",
    /// `select_streamed` without ageing, so that it fits 16M entities.
    FrameBySize = "frame_by_size",
}

use WorkloadId::*;

impl WorkloadId {
    /// Live entity counts of the default run.
    pub(crate) fn sizes(self) -> &'static [usize] {
        match self {
            SelectStreamed | SelectScattered | SelectResting => &[100 * K, M],
            IterateFresh | IterateAged => &[10 * K, M],
            // Ageing to 1M spawns just over 2^20 entities, the worst case for
            // arrays that double. Ageing to 900K stays just under it.
            Memory | MemoryScattered => &[900 * K, M],
            FrameBySize => &[10 * K, 100 * K, M, 4 * M, 16 * M],
            _ => &[M],
        }
    }

    pub(crate) fn is_select(self) -> bool {
        matches!(self, SelectStreamed | SelectScattered | SelectResting | FrameBySize)
    }

    /// Whether each entity drew its cell.
    pub(crate) fn is_scattered(self) -> bool {
        matches!(
            self,
            SelectScattered | SelectResting | IterateCells | SpawnScattered | MemoryScattered
        )
    }

    /// Whether the `for` ways run it.
    pub(crate) fn is_plain_loop(self) -> bool {
        matches!(self, IterateFresh | IterateAged | IterateMixed)
    }

    pub(crate) fn has_cells(self) -> bool {
        self.is_select() || self.is_scattered() || matches!(self, Spawn | Unload | Memory)
    }

    pub(crate) fn is_aged(self) -> bool {
        self.has_cells() && !matches!(self, Spawn | SpawnScattered | FrameBySize)
            || matches!(self, IterateAged | Lookup)
    }

    pub(crate) fn threads(self) -> usize {
        if self == Parallel2 { 2 } else { 1 }
    }
}

/// A rectangle of cells. Cell ids count along rows: `y * side + x`.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "peers"), allow(dead_code, reason = "only peers scan"))]
pub(crate) struct Area {
    cells: Vec<u32>,
    first: u32,
    span: u32,
    width: u32,
    side: u32,
}

impl Area {
    pub(crate) fn square(x: u32, y: u32, width: u32, side: u32) -> Area {
        assert!(x + width <= side && y + width <= side);
        let first = y * side + x;
        let cells = (0..width * width).map(|i| first + i / width * side + i % width).collect();
        Area { cells, first, span: (width - 1) * side + width, width, side }
    }

    /// The cell ids, ascending.
    #[inline]
    pub(crate) fn cells(&self) -> &[u32] {
        &self.cells
    }

    /// A membership test for scans; most cells cost it one comparison.
    #[inline]
    #[cfg_attr(not(feature = "peers"), allow(dead_code, reason = "only peers scan"))]
    pub(crate) fn test(&self) -> impl Fn(u32) -> bool + Copy + use<> {
        let Area { first, span, width, side, .. } = *self;
        move |cell| {
            let offset = cell.wrapping_sub(first);
            offset < span && offset % side < width
        }
    }
}

/// The SplitMix64 generator.
pub(crate) struct Rng(u64);

impl Rng {
    /// Each (purpose, round) gives its own sequence.
    pub(crate) fn new(purpose: &str, round: usize) -> Rng {
        let mut rng = Rng(round as u64);
        for byte in purpose.bytes() {
            rng.0 = rng.bits() ^ u64::from(byte);
        }
        rng
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    pub(crate) fn coin(&mut self) -> bool {
        self.bits() >> 63 == 1
    }

    /// Uniform in `-reach..reach`.
    pub(crate) fn floats<const N: usize>(&mut self, reach: f32) -> [f32; N] {
        std::array::from_fn(|_| ((self.bits() >> 40) as f32 / (1 << 23) as f32 - 1.0) * reach)
    }

    /// Moves `count` distinct random items to the front and returns them.
    pub(crate) fn draw<'a, T>(&mut self, pool: &'a mut [T], count: usize) -> &'a [T] {
        for i in 0..count {
            pool.swap(i, i + self.below(pool.len() - i));
        }
        &pool[..count]
    }

    pub(crate) fn columns(&mut self, count: usize) -> Columns {
        Columns {
            position: (0..count).map(|_| Position(self.floats(1000.0))).collect(),
            velocity: (0..count).map(|_| Velocity(self.floats(1.0))).collect(),
            mesh: (0..count).map(|_| Mesh(self.bits() as u32)).collect(),
        }
    }

    pub(crate) fn health(&mut self, count: usize) -> Vec<Health> {
        (0..count).map(|_| Health(self.floats::<1>(100.0)[0])).collect()
    }
}

/// The owned form of [`Bodies`].
#[derive(Default)]
pub(crate) struct Columns {
    pub(crate) position: Vec<Position>,
    pub(crate) velocity: Vec<Velocity>,
    pub(crate) mesh: Vec<Mesh>,
}

impl Columns {
    pub(crate) fn bodies(&self) -> Bodies<'_> {
        Bodies { position: &self.position, velocity: &self.velocity, mesh: &self.mesh }
    }
}

/// The starting world of one workload at one size. Entities are named by their
/// place in spawn order. Fields that a workload does not use are empty.
pub(crate) struct Plan {
    pub(crate) workload: WorkloadId,
    /// Live entities once the world is built.
    pub(crate) size: usize,
    /// The grid is `side * side` cells.
    pub(crate) side: u32,
    pub(crate) columns: Columns,
    pub(crate) cells: Vec<u32>,
    pub(crate) mixed: Vec<Mixed>,
    /// Removed by ageing, in the order of removal.
    pub(crate) victims: Vec<u32>,
    /// Given a `Light` or a `Health` in advance, ascending.
    pub(crate) holders: Vec<u32>,
    pub(crate) lights: Vec<Light>,
    /// Alive and not a holder, ascending: what random targets are drawn from.
    pub(crate) pool: Vec<u32>,
    /// The 3x3 window at each of the camera's 256 frames.
    pub(crate) path: Vec<Area>,
    /// Disjoint 10x10 blocks, shuffled.
    pub(crate) blocks: Vec<Area>,
}

impl Plan {
    pub(crate) fn new(workload: WorkloadId, size: usize) -> Plan {
        assert!(size >= MIN_SIZE, "size must be at least {MIN_SIZE}");
        let total = if workload.is_aged() { size * 10 / 9 } else { size };
        let mut plan = Plan {
            workload,
            size,
            side: 0,
            columns: Rng::new("bodies", 0).columns(total),
            cells: Vec::new(),
            mixed: Vec::new(),
            victims: Vec::new(),
            holders: Vec::new(),
            lights: Vec::new(),
            pool: (0..total as u32).collect(),
            path: Vec::new(),
            blocks: Vec::new(),
        };
        plan.victims = plan.take_from_pool("victims", total - size);
        if workload.has_cells() {
            plan.lay_out_cells(total);
        }
        let mut rng = Rng::new("optional", 0);
        match workload {
            IterateMixed => {
                let mix = |(position, velocity, _)| Mixed {
                    position,
                    velocity: rng.coin().then_some(velocity),
                    extras: std::array::from_fn(|i| rng.coin().then_some(i as u32)),
                };
                plan.mixed = plan.columns.bodies().rows().map(mix).collect();
            }
            IterateSparse => {
                plan.holders = plan.take_from_pool("holders", size / 1000);
                plan.lights = plan.holders.iter().map(|_| Light(rng.floats(1.0))).collect();
            }
            AddRemove => plan.holders = plan.take_from_pool("holders", size / 2),
            _ => {}
        }
        plan.holders.sort_unstable();
        plan
    }

    /// How many entities each cell has once the world is built.
    pub(crate) fn populations(&self) -> Vec<usize> {
        let mut counts = vec![0; (self.side * self.side) as usize];
        self.pool.iter().for_each(|&place| counts[self.cells[place as usize] as usize] += 1);
        counts
    }

    fn take_from_pool(&mut self, purpose: &str, count: usize) -> Vec<u32> {
        Rng::new(purpose, 0).draw(&mut self.pool, count);
        let taken = self.pool.drain(..count).collect();
        self.pool.sort_unstable();
        taken
    }

    fn lay_out_cells(&mut self, total: usize) {
        let side = (((self.size / PER_CELL) as f64).sqrt().round() as u32).max(PATH_EXTENT);
        let count = (side * side) as usize;
        let scattered = self.workload.is_scattered();
        let mut rng = Rng::new("cells", 0);
        let cell_of = |i| if scattered { rng.below(count) } else { i * count / total } as u32;
        self.side = side;
        self.cells = (0..total).map(cell_of).collect();
        self.path =
            if self.workload == SelectResting { resting_path(side) } else { camera_path(side) };

        let across = side / 10;
        let block = |i| Area::square(i % across * 10, i / across * 10, 10, side);
        self.blocks = (0..across * across).map(block).collect();
        Rng::new("blocks", 0).draw(&mut self.blocks, (across * across) as usize);
    }
}

/// Cells that the camera's windows cover along each axis.
const PATH_EXTENT: u32 = 31;

/// A comb-shaped loop through an 8x8 lattice whose points are four cells apart.
/// It has the same shape on every grid, and its lanes do not overlap.
fn camera_path(side: u32) -> Vec<Area> {
    let mut points: Vec<(i32, i32)> = Vec::new();
    for y in 0..8 {
        points.extend((1..8).map(|x| (if y % 2 == 0 { x } else { 8 - x }, y)));
    }
    points.extend((0..8).rev().map(|y| (0, y)));
    loop_through(&points, side)
}

/// A loop around one square of that lattice, which rests at each of its 16 steps. A lap then has
/// as many frames as one of [`camera_path`], which the ways that scan can afford.
fn resting_path(side: u32) -> Vec<Area> {
    let steps = loop_through(&[(3, 3), (4, 3), (4, 4), (3, 4)], side);
    steps.into_iter().flat_map(|area| std::iter::repeat_n(area, REST)).collect()
}

/// The window at each cell on the way through neighbouring points of the lattice, and home.
fn loop_through(points: &[(i32, i32)], side: u32) -> Vec<Area> {
    let margin = (side - PATH_EXTENT) / 2;
    let mut path = Vec::new();
    for (&(x, y), &(to_x, to_y)) in points.iter().zip(points.iter().cycle().skip(1)) {
        for step in 0..4 {
            let (x, y) = (4 * x + step * (to_x - x), 4 * y + step * (to_y - y));
            path.push(Area::square(margin + x as u32, margin + y as u32, 3, side));
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn camera_moves_one_cell_and_comes_home() {
        for side in [31, 32, 100, 316] {
            let path = camera_path(side);
            assert_eq!(path.len(), 256);
            for (a, b) in path.iter().zip(path.iter().cycle().skip(1)) {
                assert!([1, side].contains(&a.first.abs_diff(b.first)));
            }
        }
    }

    #[test]
    fn resting_camera_moves_one_cell_one_frame_in_sixteen() {
        let path = resting_path(100);
        assert_eq!(path.len(), 256);
        for (frame, area) in path.iter().enumerate() {
            let moved = area.first.abs_diff(path[(frame + 1) % path.len()].first);
            assert!(if frame % 16 == 15 { moved == 1 || moved == 100 } else { moved == 0 });
        }
    }

    #[test]
    fn membership_test_matches_cell_list() {
        let plan = Plan::new(Unload, 100 * K);
        for area in plan.path.iter().chain(&plan.blocks) {
            let inside = area.test();
            let found: Vec<u32> = (0..plan.side * plan.side).filter(|&c| inside(c)).collect();
            assert_eq!(found, area.cells());
        }
    }

    #[test]
    fn ageing_leaves_the_stated_size() {
        let plan = Plan::new(SelectStreamed, 100 * K);
        assert_eq!((plan.pool.len(), plan.victims.len()), (100_000, 11_111));
    }
}
