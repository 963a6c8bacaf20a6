//! The geometry of the wandering world. Nothing here depends on an engine.

use crate::data::{Mesh, Position, Velocity, advance};
use crate::plan::{Area, PER_CELL, Rng};

/// The top speed along each axis, in cells a frame. The mean is half of it, so over both axes a
/// mover crosses a border once in 100 frames.
const TOP_SPEED: f32 = 0.01;

/// A square of cells of width 1. Coordinates start at 1, so that a cast rounds them down even one
/// step outside.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    side: u32,
    /// One entity in so many is a mover.
    share: u32,
}

/// An entity to spawn.
#[derive(Clone, Copy)]
pub(super) struct Birth {
    pub(super) cell: u32,
    pub(super) position: Position,
    pub(super) mesh: Mesh,
    /// Only movers have one.
    pub(super) velocity: Option<Velocity>,
}

/// A mover's change of cell.
#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub(super) from: u32,
    pub(super) to: u32,
}

/// Both count from 1.
#[inline(always)]
fn column_and_row(&Position([x, y, _]): &Position) -> [i32; 2] {
    [x as i32, y as i32]
}

impl Grid {
    /// The square that comes nearest to [`PER_CELL`] entities a cell.
    pub(super) fn new(entities: usize, share: usize) -> Grid {
        Grid { side: ((entities / PER_CELL) as f64).sqrt().round() as u32, share: share as u32 }
    }

    /// How many cells there are.
    pub(super) fn cells(self) -> u32 {
        self.side * self.side
    }

    /// Cell ids count along rows.
    #[inline]
    fn cell_at(self, [column, row]: [i32; 2]) -> u32 {
        (row - 1) as u32 * self.side + (column - 1) as u32
    }

    /// The cell that holds a position.
    #[inline]
    pub(super) fn cell_of(self, position: &Position) -> u32 {
        self.cell_at(column_and_row(position))
    }

    /// Entities anywhere, of which its share are movers.
    pub(super) fn births(self, count: usize, rng: &mut Rng) -> Vec<Birth> {
        let birth = |_| {
            // A float holds these fractions exactly, so none rounds up to the far edge.
            let mut coordinate = || 1.0 + rng.below(self.side as usize * 1024) as f32 / 1024.0;
            let position = Position([coordinate(), coordinate(), coordinate()]);
            let mesh = Mesh(rng.bits() as u32);
            let velocity =
                (rng.below(self.share as usize) == 0).then(|| Velocity(rng.floats(TOP_SPEED)));
            Birth { cell: self.cell_of(&position), position, mesh, velocity }
        };
        (0..count).map(birth).collect()
    }

    /// Moves a mover for one frame. One that leaves the grid comes back on the other side.
    #[inline(always)]
    pub(super) fn walk(self, position: &mut Position, velocity: &Velocity) -> Option<Crossing> {
        let before = column_and_row(position);
        advance(position, velocity);
        (column_and_row(position) != before).then(|| self.cross(before, position))
    }

    /// Brings a mover that has left the grid back in, and names both cells.
    #[cold]
    fn cross(self, before: [i32; 2], position: &mut Position) -> Crossing {
        let end = (self.side + 1) as f32;
        for coordinate in &mut position.0[..2] {
            if *coordinate < 1.0 {
                *coordinate = end - TOP_SPEED;
            } else if *coordinate >= end {
                *coordinate = 1.0;
            }
        }
        Crossing { from: self.cell_at(before), to: self.cell_of(position) }
    }
}

/// A window of 3 by 3 cells on a random walk.
pub(super) struct Camera {
    corner: [u32; 2],
    side: u32,
}

impl Camera {
    /// Cells along each side.
    const WIDTH: u32 = 3;

    /// A camera anywhere that its window fits.
    pub(super) fn new(Grid { side, .. }: Grid, rng: &mut Rng) -> Camera {
        let places = (side - Self::WIDTH + 1) as usize;
        Camera { corner: std::array::from_fn(|_| rng.below(places) as u32), side }
    }

    /// Moves by one cell, turning back at an edge.
    pub(super) fn step(&mut self, rng: &mut Rng) {
        let at = &mut self.corner[rng.below(2)];
        let goes_up = *at == 0 || *at + Self::WIDTH < self.side && rng.coin();
        *at = if goes_up { *at + 1 } else { *at - 1 };
    }

    /// The cells that it sees.
    pub(super) fn area(&self) -> Area {
        Area::square(self.corner[0], self.corner[1], Self::WIDTH, self.side)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenth_move_and_each_crosses_once_in_a_hundred_frames() {
        let grid = Grid::new(10_000, 10);
        let mut movers = grid.births(10_000, &mut Rng::new("test", 0));
        movers.retain(|birth| birth.velocity.is_some());
        assert!((900..1100).contains(&movers.len()));
        let mut crossings = 0;
        for mover in &mut movers {
            for _ in 0..1000 {
                if let Some(crossing) = grid.walk(&mut mover.position, &mover.velocity.unwrap()) {
                    assert!(crossing.from == mover.cell && crossing.to < grid.cells());
                    mover.cell = crossing.to;
                    crossings += 1;
                }
            }
            assert_eq!(mover.cell, grid.cell_of(&mover.position));
        }
        assert!((9 * movers.len()..11 * movers.len()).contains(&crossings));
    }
}
