//! The same game by brute force: one vector, scanned whole for every question.

use ecs_query::Eid;

use crate::game::{Body, Drawn, Progress};
use crate::map::Map;
use crate::script::Frame;

/// The cell of an entity that is gone.
const GONE: u32 = u32::MAX;

/// An entity's eid is its position, counted from 1.
pub(crate) struct Mirror {
    map: Map,
    bodies: Vec<Body>,
    cells: Vec<u32>,
}

impl Mirror {
    /// Plays a game from its start, and so owes nothing to the archive.
    pub(crate) fn replay(Progress { script, frames }: Progress) -> Mirror {
        let mut mirror = Mirror { map: script.map, bodies: Vec::new(), cells: Vec::new() };
        script.map.cells().for_each(|cell| mirror.fill(cell, &script.first_bodies(cell)));
        (0..frames).for_each(|number| mirror.play(&script.frame(number)));
        mirror
    }

    /// The positions of the entities in these cells, which ascend.
    fn scan(&self, cells: &[u32]) -> Vec<usize> {
        let span = cells[0]..=cells[cells.len() - 1];
        let is_in = |cell: &u32| span.contains(cell) && cells.binary_search(cell).is_ok();
        self.cells.iter().enumerate().filter(|entry| is_in(entry.1)).map(|entry| entry.0).collect()
    }

    fn fill(&mut self, cell: u32, bodies: &[Body]) {
        self.bodies.extend(bodies);
        self.cells.resize(self.bodies.len(), cell);
    }

    pub(crate) fn play(&mut self, Frame { active, refill: (cell, bodies), .. }: &Frame) {
        for at in self.scan(active) {
            let (position, velocity, _) = &mut self.bodies[at];
            self.map.step(&mut position.0, &mut velocity.0);
            self.cells[at] = self.map.cell_at(position.0);
        }
        self.scan(&[*cell]).into_iter().for_each(|at| self.cells[at] = GONE);
        self.fill(*cell, bodies);
    }

    pub(crate) fn draw(&self, cells: &[u32]) -> Vec<Drawn> {
        let drawn =
            |at: usize| Some((Eid::new(at as u64 + 1)?, self.bodies[at].0, self.bodies[at].2));
        self.scan(cells).into_iter().filter_map(drawn).collect()
    }
}
