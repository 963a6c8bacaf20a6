//! A square of cells, each one unit wide. A cell's number is its group id.

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) const PER_CELL: u32 = 100;
/// Cells along the edge of a chunk, which is what streams.
pub(crate) const CHUNK: u32 = 10;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Map {
    pub(crate) side: u32,
}

impl Map {
    pub(crate) fn holding(entities: u32) -> Map {
        Map { side: (entities / PER_CELL).isqrt() }
    }

    pub(crate) fn cells(self) -> Range<u32> {
        0..self.side * self.side
    }

    pub(crate) fn corner(self, cell: u32) -> [u32; 2] {
        [cell % self.side, cell / self.side]
    }

    pub(crate) fn cell_at(self, position: [f32; 2]) -> u32 {
        let [x, y] = position.map(|along| (along as u32).min(self.side - 1));
        y * self.side + x
    }

    /// The camera's cell, on an ellipse that takes it from edge to edge and back.
    pub(crate) fn camera(self, progress: f64) -> [u32; 2] {
        let (sin, cos) = (progress * std::f64::consts::TAU).sin_cos();
        [0.5 - 0.42 * cos, 0.5 + 0.2 * sin].map(|share| (share * f64::from(self.side)) as u32)
    }

    /// The cells of a rectangle that are on the map, ascending.
    fn within(self, [xs, ys]: [Range<u32>; 2]) -> Vec<u32> {
        let row = |y| (xs.start..xs.end.min(self.side)).map(move |x| y * self.side + x);
        (ys.start..ys.end.min(self.side)).flat_map(row).collect()
    }

    pub(crate) fn around(self, centre: [u32; 2], reach: u32) -> Vec<u32> {
        self.within(centre.map(|along| along.saturating_sub(reach)..along + reach + 1))
    }

    pub(crate) fn chunks(self) -> impl Iterator<Item = [u32; 2]> {
        let across = self.side.div_ceil(CHUNK);
        (0..across * across).map(move |chunk| [chunk % across, chunk / across])
    }

    pub(crate) fn cells_of(self, chunk: [u32; 2]) -> Vec<u32> {
        self.within(chunk.map(|along| along * CHUNK..(along + 1) * CHUNK))
    }

    /// Moves a body one step, turning it back at the edge of the map.
    pub(crate) fn step(self, position: &mut [f32; 2], velocity: &mut [f32; 2]) {
        for (along, speed) in position.iter_mut().zip(velocity) {
            if !(0.0..self.side as f32).contains(&(*along + *speed)) {
                *speed = -*speed;
            }
            *along += *speed;
        }
    }
}
