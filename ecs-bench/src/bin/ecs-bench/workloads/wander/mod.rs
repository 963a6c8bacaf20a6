//! A scattered world that is lived in: some or all of the entities wander from cell to cell, some
//! die and are born, and 100 cameras each draw the 3 by 3 cells around them.

#[cfg(feature = "bevy")]
mod bevy;
mod ecs;
#[cfg(feature = "flecs")]
mod flecs;
#[cfg(feature = "flecs")]
mod flecs_raw;
mod grid;
#[cfg(feature = "hecs")]
mod hecs;
mod model;
#[cfg(feature = "shipyard")]
mod shipyard;

use std::hint::black_box;
use std::sync::LazyLock;

use super::{K, M, Study, checksums};
use crate::data::{Mesh, Position, Velocity};
use crate::engines::{CLUSTERED, CLUSTERED_DIRECT, PLAIN, VIEW};
use crate::heap;
use crate::plan::{Area, REST, Rng};
use crate::trial::{Sample, Trial, chain, time};
use grid::{Birth, Camera, Grid};

/// Every camera changes cell in every frame.
pub(super) const MOVING: Study = study::<1, 10>("wander_moving");
/// A camera changes cell one frame in [`REST`].
pub(super) const RESTING: Study = study::<REST, 10>("wander_resting");
/// As [`MOVING`], and every entity wanders.
pub(super) const ALL_MOVE: Study = study::<1, 1>("wander_all");

/// Each camera changes cell one frame in `PERIOD`, and one entity in `SHARE` wanders.
const fn study<const PERIOD: usize, const SHARE: usize>(name: &'static str) -> Study {
    Study {
        name,
        sizes: &[100 * K, M],
        rows: &[
            ("ecs", start::<ecs::Ecs<PLAIN>, PERIOD, SHARE>),
            ("ecs/view", start::<ecs::Ecs<VIEW>, PERIOD, SHARE>),
            ("ecs/clustered", start::<ecs::Ecs<CLUSTERED>, PERIOD, SHARE>),
            ("ecs/clustered-direct", start::<ecs::Ecs<CLUSTERED_DIRECT>, PERIOD, SHARE>),
            #[cfg(feature = "hecs")]
            ("hecs/index", start::<hecs::Hecs, PERIOD, SHARE>),
            #[cfg(feature = "bevy")]
            ("bevy/index", start::<bevy::Bevy, PERIOD, SHARE>),
            #[cfg(feature = "shipyard")]
            ("shipyard/index", start::<shipyard::Shipyard, PERIOD, SHARE>),
            #[cfg(feature = "flecs")]
            ("flecs", start::<flecs::Flecs, PERIOD, SHARE>),
            #[cfg(feature = "flecs")]
            ("flecs/raw", start::<flecs_raw::FlecsRaw, PERIOD, SHARE>),
        ],
        expected: |size| checksums(start::<model::Model, PERIOD, SHARE>(size)),
    }
}

/// Cameras, each of which draws in every frame.
const VIEWS: usize = 100;
/// Entities that die in a frame, and that are born.
const CHURN: usize = 100;
/// Frames that a world lives through before any is timed. A mover crosses a border about once in
/// them, and a tenth as many entities as the world holds die and are born.
const AGEING_FRAMES: usize = 100;
/// Frames off the clock, after the other engines have had the caches.
const SETTLING_FRAMES: usize = 4;
/// Warm frames in a repeat.
const WARM_FRAMES: usize = 32;
/// Cold frames in a repeat. They are fewer, because a sweep takes longer than a frame.
const COLD_FRAMES: usize = 8;
/// Three times a last-level cache of 32 MB. A larger cache needs more, and a longer run.
const SWEPT_BYTES: usize = 96 << 20;

/// A library's side of the study.
trait Wanderer: 'static {
    /// What names an entity.
    type Handle: Copy;

    /// Whether its times are reported. The model's are not, so it needs no sweeps.
    const IS_MEASURED: bool = true;

    /// An empty world.
    fn new(grid: Grid) -> Self;

    /// Spawns each entity in its cell, and appends its handle.
    fn spawn(&mut self, births: &[Birth], out: &mut Vec<Self::Handle>);

    /// An engine that needs the cell of an entity works it out from the position.
    fn despawn(&mut self, handles: &[Self::Handle]);

    /// Applies [`Grid::walk`] to every mover, and regroups those that cross.
    fn walk(&mut self);

    /// The upkeep that a game must do once a frame.
    fn end_frame(&mut self) {}

    /// Sums `digest_visible` over the area, for the camera with this number.
    fn draw(&mut self, camera: usize, area: &Area) -> u64;

    /// The heap that is kept for all cameras together.
    fn view_bytes(&self) -> usize {
        0
    }
}

/// Evicts the world from the caches, as the rest of a game's frame would.
fn sweep() {
    // Zeros would all be read from one shared page.
    static BUFFER: LazyLock<Vec<u8>> = LazyLock::new(|| vec![1; SWEPT_BYTES]);
    black_box(black_box(&*BUFFER).iter().step_by(64).fold(0, |sum, byte| sum ^ byte));
}

/// A world and its cameras. Every engine is given the same random numbers.
struct Game<W: Wanderer> {
    world: W,
    grid: Grid,
    alive: Vec<W::Handle>,
    cameras: Vec<Camera>,
    period: usize,
    frame: usize,
    rng: Rng,
    checksum: u64,
}

impl<W: Wanderer> Game<W> {
    /// A world in which each entity drew its cell, and that has then been lived in.
    fn new(size: usize, period: usize, share: usize) -> Self {
        let (grid, mut rng) = (Grid::new(size, share), Rng::new("wander", 0));
        let (mut world, mut alive) = (W::new(grid), Vec::new());
        world.spawn(&grid.births(size, &mut rng), &mut alive);
        world.end_frame();
        let cameras = (0..VIEWS).map(|_| Camera::new(grid, &mut rng)).collect();
        let mut game = Game { world, grid, alive, cameras, period, frame: 0, rng, checksum: 0 };
        for _ in 0..AGEING_FRAMES {
            game.step(size / 10 / AGEING_FRAMES, false);
        }
        game
    }

    /// Moves the movers, replaces `churn` random entities, and gives the nanoseconds of that.
    fn step(&mut self, churn: usize, is_cold: bool) -> f64 {
        let Game { world, alive, rng, .. } = self;
        let births = self.grid.births(churn, rng);
        let doomed: Vec<_> =
            (0..churn).map(|_| alive.swap_remove(rng.below(alive.len()))).collect();
        if is_cold {
            sweep();
        }
        let (ns, ()) = time(|| {
            world.walk();
            world.despawn(&doomed);
            world.spawn(&births, alive);
            world.end_frame();
        });
        ns
    }

    /// Moves the cameras whose turn it is, draws all views, and gives the nanoseconds of drawing.
    fn draw(&mut self, is_cold: bool) -> f64 {
        self.frame += 1;
        for (number, camera) in self.cameras.iter_mut().enumerate() {
            // Their turns are staggered, so that every frame is like the next.
            if (self.frame + number).is_multiple_of(self.period) {
                camera.step(&mut self.rng);
            }
        }
        let areas: Vec<_> = self.cameras.iter().map(Camera::area).collect();
        if is_cold {
            sweep();
        }
        let draw_one = |sum, (camera, area)| chain(sum, self.world.draw(camera, area));
        let (ns, seen) = time(|| areas.iter().enumerate().fold(0, draw_one));
        self.checksum = chain(self.checksum, seen);
        ns
    }

    /// The mean nanoseconds of one view, of a step and of a whole frame.
    fn play(&mut self, frames: usize, is_cold: bool) -> [f64; 3] {
        let (mut step, mut views) = (0.0, 0.0);
        for _ in 0..frames {
            step += self.step(CHURN, is_cold);
            views += self.draw(is_cold);
        }
        [views / VIEWS as f64, step, step + views].map(|ns| ns / frames as f64)
    }
}

/// Builds a game. Each repeat plays on from the last.
fn start<W: Wanderer, const PERIOD: usize, const SHARE: usize>(size: usize) -> Trial<'static> {
    let live_bytes = || heap::live_bytes().map_or(f64::NAN, |bytes| bytes as f64);
    let before = live_bytes();
    let mut game = Game::<W>::new(size, PERIOD, SHARE);
    let handles = game.alive.capacity() * size_of::<W::Handle>();
    let values = size * size_of::<(Position, Mesh)>() + size / SHARE * size_of::<Velocity>();
    let bookkeeping = (live_bytes() - before - (handles + values) as f64) / size as f64;
    Box::new(move |_| {
        game.play(SETTLING_FRAMES, false);
        let warm = game.play(WARM_FRAMES, false);
        let cold = game.play(COLD_FRAMES, W::IS_MEASURED);
        let figures = vec![
            ("ns/view, warm", warm[0]),
            ("ns/step, warm", warm[1]),
            ("ns/frame, warm", warm[2]),
            ("ns/view, cold", cold[0]),
            ("ns/step, cold", cold[1]),
            ("ns/frame, cold", cold[2]),
            ("bytes/view", game.world.view_bytes() as f64 / VIEWS as f64),
            ("bytes/entity", bookkeeping),
        ];
        Sample { figures, checksum: game.checksum }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::MIN_SIZE;

    #[test]
    fn every_engine_draws_what_the_model_does() {
        for study in [MOVING, RESTING, ALL_MOVE] {
            let expected = (study.expected)(MIN_SIZE)(0);
            for (engine, start) in study.rows {
                assert_eq!(start(MIN_SIZE)(0).checksum, expected, "{engine} on {}", study.name);
            }
        }
    }

    #[test]
    fn a_resting_camera_changes_cell_one_frame_in_sixteen() {
        let mut game = Game::<model::Model>::new(MIN_SIZE, REST, 10);
        let corners = |cameras: &[Camera]| -> Vec<u32> {
            cameras.iter().map(|camera| camera.area().cells()[0]).collect()
        };
        let mut changes = [0; VIEWS];
        for _ in 0..2 * REST {
            let before = corners(&game.cameras);
            game.draw(false);
            for (camera, after) in corners(&game.cameras).into_iter().enumerate() {
                changes[camera] += usize::from(after != before[camera]);
            }
        }
        assert_eq!(changes, [2; VIEWS]);
    }
}
