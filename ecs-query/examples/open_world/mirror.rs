//! The same game by brute force: one vector, scanned whole for every question.

use ecs_query::Eid;

use crate::game::{Body, Drawn};
use crate::map::Map;

/// The cell of an entity that is gone.
const GONE: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Mirror {
    entities: Vec<(Eid, Body)>,
    cells: Vec<u32>,
    filled: u32,
}

impl Mirror {
    /// The positions of the entities in these cells, which ascend.
    fn scan(&self, cells: &[u32]) -> Vec<usize> {
        let span = cells[0]..=cells[cells.len() - 1];
        let is_in = |cell: &u32| span.contains(cell) && cells.binary_search(cell).is_ok();
        self.cells.iter().enumerate().filter(|entry| is_in(entry.1)).map(|entry| entry.0).collect()
    }

    pub(crate) fn refill(&mut self, cell: u32, entities: Vec<(Eid, Body)>) {
        if cell < self.filled {
            self.scan(&[cell]).into_iter().for_each(|at| self.cells[at] = GONE);
        }
        self.filled = self.filled.max(cell + 1);
        self.entities.extend(entities);
        self.cells.resize(self.entities.len(), cell);
    }

    pub(crate) fn advance(&mut self, map: Map, cells: &[u32]) {
        for at in self.scan(cells) {
            let (position, velocity, _) = &mut self.entities[at].1;
            map.step(&mut position.0, &mut velocity.0);
            self.cells[at] = map.cell_at(position.0);
        }
    }

    pub(crate) fn draw(&self, cells: &[u32]) -> Vec<Drawn> {
        let entities = self.scan(cells).into_iter().map(|at| self.entities[at]);
        entities.map(|(eid, (position, _, mesh))| (eid, position, mesh)).collect()
    }
}
