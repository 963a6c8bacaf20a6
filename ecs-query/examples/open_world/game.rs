//! The part that uses the library.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ecs_query::{Eid, Error, Registry, SaveError, View, World};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::map::{CHUNK, Map, PER_CELL};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position(pub(crate) [f32; 2]);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Velocity(pub(crate) [f32; 2]);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mesh(u32);

pub(crate) type Body = (Position, Velocity, Mesh);
pub(crate) type Drawn = (Eid, Position, Mesh);

pub(crate) struct Game {
    pub(crate) world: World,
    pub(crate) map: Map,
    pub(crate) on_disk: BTreeSet<[u32; 2]>,
    pub(crate) unloads: usize,
    pub(crate) reloads: usize,
    registry: Registry,
    camera: View<(Eid, &'static Position, &'static Mesh)>,
    folder: PathBuf,
    rng: Rng,
}

impl Game {
    pub(crate) fn new(map: Map, seed: u64, folder: &Path) -> Game {
        let mut registry = Registry::new();
        registry.saved::<Position>("position", 1).saved::<Velocity>("velocity", 1);
        registry.saved::<Mesh>("mesh", 1);
        let (mut world, (on_disk, camera)) = (World::new(), Default::default());
        world.group_by(move |position: &Position| map.cell_at(position.0));
        let (folder, rng) = (folder.to_owned(), Rng::with_seed(seed));
        Game { world, map, on_disk, unloads: 0, reloads: 0, registry, camera, folder, rng }
    }

    /// Replaces all that is in a cell with new entities, and returns those.
    pub(crate) fn refill(&mut self, cell: u32) -> Result<Vec<(Eid, Body)>, Error> {
        let body = |_| {
            let position = self.map.corner(cell).map(|edge| edge as f32 + self.rng.f32() * 0.99);
            let velocity = [(); 2].map(|()| (self.rng.f32() - 0.5) * 0.02);
            (Position(position), Velocity(velocity), Mesh(self.rng.u32(..64)))
        };
        let bodies: Vec<Body> = (0..PER_CELL).map(body).collect();
        self.world.despawn_groups([cell]);
        let eids = self.world.spawn_batch(bodies.iter().copied())?;
        Ok(eids.zip(bodies).collect())
    }

    /// Moves the entities of some cells. The update regroups those that have crossed into another.
    pub(crate) fn advance(&mut self, cells: &[u32]) {
        let map = self.map;
        let mut bodies = self.world.query::<(&mut Position, &mut Velocity)>().in_groups(cells);
        bodies.par_for_each(|(position, velocity)| map.step(&mut position.0, &mut velocity.0));
        drop(bodies);
        self.world.update();
    }

    pub(crate) fn draw(&mut self, cells: &[u32], list: &mut Vec<Drawn>) {
        list.clear();
        self.camera.set_groups(cells);
        let mut visible = self.camera.on(&self.world);
        visible.for_each(|(eid, &position, &mesh)| list.push((eid, position, mesh)));
    }

    /// Brings back every chunk next to the camera, and sends one far chunk to disk.
    pub(crate) fn stream(&mut self, camera: [u32; 2]) -> Result<(), SaveError> {
        let distance =
            |[x, y]: [u32; 2]| x.abs_diff(camera[0] / CHUNK).max(y.abs_diff(camera[1] / CHUNK));
        let path = |[x, y]: [u32; 2]| self.folder.join(format!("{x}-{y}.ecs"));
        for chunk in self.on_disk.extract_if(.., |&chunk| distance(chunk) <= 1) {
            self.world.reload_from_path(path(chunk), &self.registry)?;
            self.reloads += 1;
        }
        let is_far = |&chunk: &[u32; 2]| distance(chunk) > 2 && !self.on_disk.contains(&chunk);
        if let Some(chunk) = self.map.chunks().find(is_far) {
            self.world.unload_groups_to_path(
                self.map.cells_of(chunk),
                path(chunk),
                &self.registry,
            )?;
            self.on_disk.insert(chunk);
            self.unloads += 1;
        }
        Ok(())
    }
}
