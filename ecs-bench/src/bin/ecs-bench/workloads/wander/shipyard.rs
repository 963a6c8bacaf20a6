//! shipyard, with a hand-kept list of each cell's handles.

use shipyard::{Delete, EntitiesViewMut, EntityId, IntoIter, View, ViewMut, World};

use super::game::Wanderer;
use super::grid::{Birth, Grid};
use crate::data::{Mesh, Position, Velocity, digest_visible};
use crate::engines::CellIndex;
use crate::plan::Area;

/// All that a spawn or a despawn changes.
type Storages<'a> =
    (EntitiesViewMut<'a>, ViewMut<'a, Position>, ViewMut<'a, Mesh>, ViewMut<'a, Velocity>);

/// The way `shipyard/index`.
pub(super) struct Shipyard {
    world: World,
    grid: Grid,
    index: CellIndex<EntityId>,
}

impl Wanderer for Shipyard {
    type Handle = EntityId;

    fn new(grid: Grid) -> Self {
        Shipyard { world: World::new(), grid, index: CellIndex::default() }
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<EntityId>) {
        let (mut entities, mut p, mut m, mut v) = self.world.borrow::<Storages>().unwrap();
        for &Birth { cell, position, mesh, velocity } in births {
            let entity = entities.add_entity((&mut p, &mut m), (position, mesh));
            if let Some(velocity) = velocity {
                entities.add_component(entity, &mut v, velocity);
            }
            self.index.members_mut(cell).push(entity);
            out.push(entity);
        }
    }

    /// Faster than `delete_entity`, which asks every storage.
    fn despawn(&mut self, handles: &[EntityId]) {
        let (mut entities, mut p, mut m, mut v) = self.world.borrow::<Storages>().unwrap();
        for &entity in handles {
            self.index.swap_remove(self.grid.cell_of(&p[entity]), entity);
            assert!(entities.delete_unchecked(entity) & p.delete(entity) & m.delete(entity));
            v.delete(entity);
        }
    }

    fn walk(&mut self) {
        let grid = self.grid;
        let (mut p, v) = self.world.borrow::<(ViewMut<Position>, View<Velocity>)>().unwrap();
        (&mut p, &v).iter().with_id().for_each(|(entity, (p, v))| {
            if let Some(crossing) = grid.walk(p, v) {
                self.index.regroup(entity, crossing.from, crossing.to);
            }
        });
    }

    fn draw(&mut self, _: usize, area: &Area) -> u64 {
        let (p, m) = self.world.borrow::<(View<Position>, View<Mesh>)>().unwrap();
        let members = area.cells().iter().flat_map(|&cell| self.index.members(cell));
        members.map(|&entity| digest_visible(&p[entity], &m[entity])).sum()
    }
}
