//! This library, in four ways.
//!
//! | Way | Clusters | Changes of cell | Cameras |
//! |---|---|---|---|
//! | `ecs` | none | `move_to_group` | `in_groups` |
//! | `ecs/view` | none | `move_to_group`, from a kept query | views |
//! | `ecs/clustered`, as the manual says | two | `group_by` | views |
//! | `ecs/clustered-direct` | two | `group_by` | `in_groups` |

use ecs_query::{Eid, Kept, View, World};

use super::game::{VIEWS, Wanderer};
use super::grid::{Birth, Crossing, Grid};
use crate::data::{Mesh, Position, Velocity, digest_visible};
use crate::engines::{CLUSTERED, CLUSTERED_DIRECT, VIEW};
use crate::plan::Area;

/// What a camera reads.
type Drawn = (&'static Position, &'static Mesh);

/// A cell is a group.
pub(super) struct Ecs<const WAY: u8> {
    world: World,
    grid: Grid,
    views: Vec<View<Drawn>>,
    movers: Kept<(Eid, &'static mut Position, &'static Velocity)>,
    crossings: Vec<(Eid, Crossing)>,
}

impl<const WAY: u8> Ecs<WAY> {
    const IS_CLUSTERED: bool = matches!(WAY, CLUSTERED | CLUSTERED_DIRECT);
    const HAS_VIEWS: bool = matches!(WAY, VIEW | CLUSTERED);
}

impl<const WAY: u8> Wanderer for Ecs<WAY> {
    type Handle = Eid;

    fn new(grid: Grid) -> Self {
        let mut world = World::new();
        if Self::IS_CLUSTERED {
            world.cluster::<Velocity>();
            world.cluster_in_groups::<Mesh>();
            world.group_by(move |position: &Position| grid.cell_of(position));
        }
        let views = (0..if Self::HAS_VIEWS { VIEWS } else { 0 }).map(|_| View::new()).collect();
        Ecs { world, grid, views, movers: Kept::new(), crossings: Vec::new() }
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<Eid>) {
        out.extend(births.iter().map(|&Birth { cell, position, mesh, velocity }| match velocity {
            Some(velocity) if Self::IS_CLUSTERED => self.world.spawn((position, mesh, velocity)),
            None if Self::IS_CLUSTERED => self.world.spawn((position, mesh)),
            Some(velocity) => self.world.spawn_in(cell, (position, mesh, velocity)),
            None => self.world.spawn_in(cell, (position, mesh)),
        }));
    }

    fn despawn(&mut self, handles: &[Eid]) {
        handles.iter().for_each(|&eid| self.world.despawn(eid).unwrap());
    }

    fn walk(&mut self) {
        let grid = self.grid;
        if Self::IS_CLUSTERED {
            let mut movers = self.world.query::<(&mut Position, &Velocity)>();
            return movers.for_each(|(p, v)| _ = grid.walk(p, v));
        }
        let mut movers = if WAY == VIEW { self.movers.on(&self.world) } else { self.world.query() };
        movers.for_each(|(eid, p, v)| {
            if let Some(crossing) = grid.walk(p, v) {
                self.crossings.push((eid, crossing));
            }
        });
        drop(movers);
        for (eid, Crossing { from, to }) in self.crossings.drain(..) {
            self.world.move_to_group(eid, from, to).unwrap();
        }
    }

    fn end_frame(&mut self) {
        self.world.update();
    }

    fn draw(&mut self, camera: usize, area: &Area) -> u64 {
        let mut visible = if Self::HAS_VIEWS {
            self.views[camera].set_groups(area.cells());
            self.views[camera].on(&self.world)
        } else {
            self.world.query().in_groups(area.cells())
        };
        visible.fold(0, |sum, (p, m)| sum + digest_visible(p, m))
    }

    fn view_bytes(&self) -> usize {
        self.views.iter().map(|view| view.heap_bytes()).sum()
    }
}
