//! hecs, with a hand-kept list of each cell's handles.

use hecs::{Entity, PreparedQuery, World};

use super::game::Wanderer;
use super::grid::{Birth, Grid};
use crate::data::{Mesh, Position, Velocity, digest_visible};
use crate::engines::CellIndex;
use crate::plan::Area;

/// The way `hecs/index`.
pub(super) struct Hecs {
    world: World,
    grid: Grid,
    index: CellIndex<Entity>,
    visible: PreparedQuery<(&'static Position, &'static Mesh)>,
    movers: PreparedQuery<(Entity, &'static mut Position, &'static Velocity)>,
}

impl Wanderer for Hecs {
    type Handle = Entity;

    fn new(grid: Grid) -> Self {
        let (visible, movers) = (PreparedQuery::new(), PreparedQuery::new());
        Hecs { world: World::new(), grid, index: CellIndex::default(), visible, movers }
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<Entity>) {
        for &Birth { cell, position, mesh, velocity } in births {
            let entity = match velocity {
                Some(velocity) => self.world.spawn((position, mesh, velocity)),
                None => self.world.spawn((position, mesh)),
            };
            self.index.members_mut(cell).push(entity);
            out.push(entity);
        }
    }

    fn despawn(&mut self, handles: &[Entity]) {
        for &entity in handles {
            let cell = self.grid.cell_of(self.world.query_one_mut::<&Position>(entity).unwrap());
            self.index.swap_remove(cell, entity);
            self.world.despawn(entity).unwrap();
        }
    }

    fn walk(&mut self) {
        let grid = self.grid;
        self.movers.query_mut(&mut self.world).for_each(|(entity, p, v)| {
            if let Some(crossing) = grid.walk(p, v) {
                self.index.regroup(entity, crossing.from, crossing.to);
            }
        });
    }

    fn draw(&mut self, _: usize, area: &Area) -> u64 {
        let view = self.visible.view_mut(&mut self.world);
        let mut sum = 0;
        for &cell in area.cells() {
            for &entity in self.index.members(cell) {
                let (p, m) = view.get(entity).unwrap();
                sum += digest_visible(p, m);
            }
        }
        sum
    }
}
