//! flecs. A cell is the target of a relationship, so it has a table of movers and one of the rest.

use flecs_ecs::prelude::*;

use super::game::Wanderer;
use super::grid::{Birth, Grid};
use crate::data::{Mesh, Position, Velocity, digest_visible};
use crate::engines::flecs::InCell;
use crate::plan::Area;

/// The way `flecs`. The queries must be dropped before `world`.
pub(super) struct Flecs {
    visible: Query<(&'static Position, &'static Mesh)>,
    movers: Query<(&'static mut Position, &'static Velocity)>,
    grid: Grid,
    targets: Vec<Entity>,
    crossings: Vec<(Entity, u32)>,
    world: World,
}

impl Flecs {
    /// The id that the members of a cell have.
    #[inline]
    fn pair(&self, cell: u32) -> (Id, Entity) {
        (self.world.id_from(InCell::id()), self.targets[cell as usize])
    }

    /// A bulk of one beats chained `set` calls, which each move the entity.
    fn spawn_one(&self, birth: &Birth) -> Entity {
        let (p, m) = ([birth.position], [birth.mesh]);
        let mut bulk = self.world.entity_bulk(1);
        let mut bulk = bulk.set(&p).set(&m);
        if birth.velocity.is_some() {
            bulk = bulk.set(birth.velocity.as_slice());
        }
        bulk.add_id(self.pair(birth.cell)).build()[0]
    }
}

impl Wanderer for Flecs {
    type Handle = Entity;

    fn new(grid: Grid) -> Self {
        let world = World::new();
        world.component::<Position>();
        world.component::<Velocity>();
        world.component::<Mesh>();
        // A new target then replaces the old one, in a single move.
        world.component::<InCell>().add_trait::<flecs::Exclusive>();
        // As in `engines::flecs`, the tables are made first and by descending target, since any
        // other order makes the query's list of groups quadratic to build.
        let mut targets: Vec<_> = (0..grid.cells()).map(|_| world.entity().id()).collect();
        targets.reverse();
        let engine = Flecs {
            visible: world.query().group_by(InCell::id()).set_cached().build(),
            movers: world.query().set_cached().build(),
            grid,
            targets,
            crossings: Vec::new(),
            world,
        };
        for cell in 0..grid.cells() {
            for velocity in [None, Some(Velocity::default())] {
                let birth = Birth { cell, position: Position::default(), mesh: Mesh(0), velocity };
                engine.world.entity_from_id(engine.spawn_one(&birth)).destruct();
            }
        }
        engine
    }

    fn spawn(&mut self, births: &[Birth], out: &mut Vec<Entity>) {
        out.extend(births.iter().map(|birth| self.spawn_one(birth)));
    }

    fn despawn(&mut self, handles: &[Entity]) {
        handles.iter().for_each(|&entity| self.world.entity_from_id(entity).destruct());
    }

    fn walk(&mut self) {
        let grid = self.grid;
        self.movers.each_entity(|entity, (p, v)| {
            if let Some(crossing) = grid.walk(p, v) {
                self.crossings.push((entity.id(), crossing.to));
            }
        });
        for &(entity, cell) in &self.crossings {
            self.world.entity_from_id(entity).add(self.pair(cell));
        }
        self.crossings.clear();
    }

    fn draw(&mut self, _: usize, area: &Area) -> u64 {
        let mut sum = 0;
        for &cell in area.cells() {
            let members = self.visible.set_group(self.targets[cell as usize]);
            members.each(|(p, m)| sum += digest_visible(p, m));
        }
        sum
    }
}
