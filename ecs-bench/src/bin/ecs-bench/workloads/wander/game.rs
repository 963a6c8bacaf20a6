//! The frames of the wandering world, which are the same for every engine.

use std::hint::black_box;
use std::sync::LazyLock;

use ecs_bench::{chain, time};

use super::grid::{Birth, Camera, Grid};
use crate::plan::{Area, Rng};

/// Cameras, each of which draws in every frame.
pub(super) const VIEWS: usize = 100;
/// Entities that die in a frame, and that are born.
const CHURN: usize = 100;
/// Frames that a world lives through before any is timed. A mover crosses a border about once in
/// them, and a tenth as many entities as the world holds die and are born.
const AGEING_FRAMES: usize = 100;
/// Three times a last-level cache of 32 MB. A larger cache needs more, and a longer run.
const SWEPT_BYTES: usize = 96 << 20;

/// A library's side of the workload.
pub(super) trait Wanderer: 'static {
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
pub(super) struct Game<W: Wanderer> {
    pub(super) world: W,
    grid: Grid,
    pub(super) alive: Vec<W::Handle>,
    cameras: Vec<Camera>,
    period: usize,
    frame: usize,
    rng: Rng,
    pub(super) checksum: u64,
}

impl<W: Wanderer> Game<W> {
    /// A world in which each entity drew its cell, and that has then been lived in.
    pub(super) fn new(size: usize, period: usize, share: usize) -> Self {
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
    pub(super) fn play(&mut self, frames: usize, is_cold: bool) -> [f64; 3] {
        let (mut step, mut views) = (0.0, 0.0);
        for _ in 0..frames {
            step += self.step(CHURN, is_cold);
            views += self.draw(is_cold);
        }
        [views / VIEWS as f64, step, step + views].map(|ns| ns / frames as f64)
    }
}

#[cfg(test)]
mod tests {
    use ecs_bench::MIN_SIZE;

    use super::super::model::Model;
    use super::*;
    use crate::plan::REST;

    #[test]
    fn a_resting_camera_changes_cell_one_frame_in_sixteen() {
        let mut game = Game::<Model>::new(MIN_SIZE, REST, 10);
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
