//! The plainest correct engine, which supplies the expected checksums.

use super::game::Wanderer;
use super::grid::{Birth, Grid};
use crate::data::digest_visible;
use crate::plan::Area;

/// It keeps no lists of members. Each frame ends by summing every cell afresh from the positions.
pub(super) struct Model {
    grid: Grid,
    entities: Vec<Option<Birth>>,
    sums: Vec<u64>,
}

impl Wanderer for Model {
    type Handle = usize;
    const IS_MEASURED: bool = false;

    fn new(grid: Grid) -> Self {
        Model { grid, entities: Vec::new(), sums: vec![0; grid.cells() as usize] }
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<usize>) {
        for &birth in births {
            out.push(self.entities.len());
            self.entities.push(Some(birth));
        }
    }

    fn despawn(&mut self, handles: &[usize]) {
        for &handle in handles {
            self.entities[handle].take().expect("the game removes an entity twice");
        }
    }

    fn walk(&mut self) {
        for entity in self.entities.iter_mut().flatten() {
            if let Some(velocity) = &entity.velocity {
                self.grid.walk(&mut entity.position, velocity);
            }
        }
    }

    fn end_frame(&mut self) {
        self.sums.fill(0);
        for Birth { position, mesh, .. } in self.entities.iter().flatten() {
            self.sums[self.grid.cell_of(position) as usize] += digest_visible(position, mesh);
        }
    }

    fn draw(&mut self, _: usize, area: &Area) -> u64 {
        area.cells().iter().map(|&cell| self.sums[cell as usize]).sum()
    }
}
