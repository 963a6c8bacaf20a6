//! What happens in each frame. It depends on nothing else, so the mirror can replay a saved game.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::game::{Body, Mesh, Position, Velocity};
use crate::map::{Map, PER_CELL};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Script {
    pub(crate) map: Map,
    pub(crate) seed: u64,
    /// Frames in which the camera goes out and comes back.
    pub(crate) lap: u32,
}

pub(crate) struct Frame {
    pub(crate) camera: [u32; 2],
    pub(crate) visible: Vec<u32>,
    pub(crate) active: Vec<u32>,
    /// A cell that is cleared, and what it is filled with.
    pub(crate) refill: (u32, Vec<Body>),
}

impl Script {
    pub(crate) fn first_bodies(self, cell: u32) -> Vec<Body> {
        self.bodies(cell, cell.into())
    }

    pub(crate) fn frame(self, number: u64) -> Frame {
        let camera = self.map.camera(number as f64 / f64::from(self.lap));
        let (visible, active) = (self.map.around(camera, 1), self.map.around(camera, 4));
        let cell = active[(number * 7 % active.len() as u64) as usize];
        Frame { camera, visible, active, refill: (cell, self.bodies(cell, !number)) }
    }

    /// Each `draw` gives others.
    fn bodies(self, cell: u32, draw: u64) -> Vec<Body> {
        let mut rng = Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ draw);
        let body = |_| {
            let position = self.map.corner(cell).map(|edge| edge as f32 + rng.f32() * 0.99);
            let velocity = [(); 2].map(|()| (rng.f32() - 0.5) * 0.02);
            (Position(position), Velocity(velocity), Mesh(rng.u32(..64)))
        };
        (0..PER_CELL).map(body).collect()
    }
}
