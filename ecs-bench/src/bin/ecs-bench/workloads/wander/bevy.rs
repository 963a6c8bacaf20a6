//! bevy_ecs, with a hand-kept list of each cell's handles.

use bevy_ecs::prelude::{Entity, QueryState, World};

use super::game::Wanderer;
use super::grid::{Birth, Grid};
use crate::data::{Mesh, Position, Velocity, digest_visible};
use crate::engines::CellIndex;
use crate::plan::Area;

/// The way `bevy/index`.
pub(super) struct Bevy {
    world: World,
    grid: Grid,
    index: CellIndex<Entity>,
    visible: QueryState<(&'static Position, &'static Mesh)>,
    movers: QueryState<(Entity, &'static mut Position, &'static Velocity)>,
}

impl Wanderer for Bevy {
    type Handle = Entity;

    fn new(grid: Grid) -> Self {
        let mut world = World::new();
        let (visible, movers) = (world.query(), world.query());
        Bevy { world, grid, index: CellIndex::default(), visible, movers }
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<Entity>) {
        for &Birth { cell, position, mesh, velocity } in births {
            let entity = match velocity {
                Some(velocity) => self.world.spawn((position, mesh, velocity)).id(),
                None => self.world.spawn((position, mesh)).id(),
            };
            self.index.members_mut(cell).push(entity);
            out.push(entity);
        }
    }

    fn despawn(&mut self, handles: &[Entity]) {
        for &entity in handles {
            let doomed = self.world.entity_mut(entity);
            self.index.swap_remove(self.grid.cell_of(doomed.get().unwrap()), entity);
            doomed.despawn();
        }
    }

    fn walk(&mut self) {
        let grid = self.grid;
        for (entities, mut p, v) in self.movers.contiguous_iter_mut(&mut self.world).unwrap() {
            for ((p, v), entity) in p.bypass_change_detection().iter_mut().zip(v).zip(entities) {
                if let Some(crossing) = grid.walk(p, v) {
                    self.index.regroup(*entity, crossing.from, crossing.to);
                }
            }
        }
    }

    /// Without this the log of removed components grows for ever.
    fn end_frame(&mut self) {
        self.world.clear_trackers();
    }

    fn draw(&mut self, _: usize, area: &Area) -> u64 {
        let query = self.visible.query(&self.world);
        let mut sum = 0;
        for &cell in area.cells() {
            for (p, m) in query.iter_many(self.index.members(cell)).unwrapped() {
                sum += digest_visible(p, m);
            }
        }
        sum
    }
}
