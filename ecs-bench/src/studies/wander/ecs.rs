//! This library. The way `VIEW` keeps a view for each camera, and the movers' query. The plain way
//! keeps nothing, and draws with `in_groups`.

use ecs_query::{Eid, Kept, View, World};

use super::grid::{Birth, Crossing, Grid};
use super::{VIEWS, Wanderer};
use crate::data::{Mesh, Position, Velocity, digest_visible};
use crate::engines::VIEW;
use crate::plan::Area;

/// What a camera reads.
type Drawn = (&'static Position, &'static Mesh);

/// The rows `ecs` and `ecs/view`. A cell is a group.
pub(super) struct Ecs<const WAY: u8> {
    world: World,
    grid: Grid,
    views: Vec<View<Drawn>>,
    movers: Kept<(Eid, &'static mut Position, &'static Velocity)>,
    crossings: Vec<(Eid, Crossing)>,
}

impl<const WAY: u8> Wanderer for Ecs<WAY> {
    type Handle = Eid;

    fn new(grid: Grid) -> Self {
        let views = (0..if WAY == VIEW { VIEWS } else { 0 }).map(|_| View::new()).collect();
        Ecs { world: World::new(), grid, views, movers: Kept::new(), crossings: Vec::new() }
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<Eid>) {
        out.extend(births.iter().map(|&Birth { cell, position, mesh, velocity }| match velocity {
            Some(velocity) => self.world.spawn_in(cell, (position, mesh, velocity)),
            None => self.world.spawn_in(cell, (position, mesh)),
        }));
    }

    fn despawn(&mut self, handles: &[Eid]) {
        handles.iter().for_each(|&eid| self.world.despawn(eid).unwrap());
    }

    fn walk(&mut self) {
        let grid = self.grid;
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
        let mut visible = if WAY == VIEW {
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
