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
    /// Each draws its cell.
    pub(crate) fn first_bodies(self) -> impl Iterator<Item = Body> {
        let (mut rng, cells) = (self.rng(0), self.map.cells());
        (0..cells.end * PER_CELL).map(move |_| self.body(rng.u32(cells.clone()), &mut rng))
    }

    pub(crate) fn frame(self, number: u64) -> Frame {
        let camera = self.map.camera(number as f64 / f64::from(self.lap));
        let (visible, active) = (self.map.around(camera, 1), self.map.around(camera, 4));
        let cell = active[(number * 7 % active.len() as u64) as usize];
        let mut rng = self.rng(!number);
        let bodies = (0..PER_CELL).map(|_| self.body(cell, &mut rng)).collect();
        Frame { camera, visible, active, refill: (cell, bodies) }
    }

    /// Each `draw` gives other numbers.
    fn rng(self, draw: u64) -> Rng {
        Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ draw)
    }

    /// One in ten is a creature.
    fn body(self, cell: u32, rng: &mut Rng) -> Body {
        let position = self.map.corner(cell).map(|edge| edge as f32 + rng.f32() * 0.99);
        let velocity = (rng.u8(..10) == 0).then(|| [(); 2].map(|()| (rng.f32() - 0.5) * 0.02));
        (Position(position), velocity.map(Velocity), Mesh(rng.u32(..64)))
    }
}
