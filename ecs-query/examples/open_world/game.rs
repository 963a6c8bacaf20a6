//! The part that uses the library.

use std::collections::BTreeSet;
use std::path::Path;

use ecs_query::{Archive, ArchiveError, Bundle, Eid, Registry, View, World};
use serde::{Deserialize, Serialize};

use crate::map::{CHUNK, Map};
use crate::script::Script;

const SLOT: &str = "autosave";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position(pub(crate) [f32; 2]);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Velocity(pub(crate) [f32; 2]);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mesh(pub(crate) u32);

/// Scenery has no velocity.
pub(crate) type Body = (Position, Option<Velocity>, Mesh);
pub(crate) type Drawn = (Eid, Position, Mesh);

/// A resource, so that each save has it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) script: Script,
    pub(crate) frames: u64,
}

pub(crate) struct Game {
    pub(crate) world: World,
    pub(crate) archive: Archive,
    pub(crate) map: Map,
    pub(crate) on_disk: BTreeSet<[u32; 2]>,
    pub(crate) unloads: usize,
    pub(crate) reloads: usize,
    camera: View<(Eid, &'static Position, &'static Mesh)>,
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<Position>("position", 1).saved::<Velocity>("velocity", 1);
    registry.saved::<Mesh>("mesh", 1).saved::<Progress>("progress", 2);
    // With these, a save is encoded off the frame's thread.
    registry.cloned::<Position>().cloned::<Velocity>().cloned::<Mesh>().cloned::<Progress>();
    registry
}

fn spawn(world: &mut World, (position, velocity, mesh): Body) {
    world.spawn((position, mesh).and_maybe(velocity.map(|velocity| (velocity,))));
}

impl Game {
    /// The game that the archive at `path` has, or else a new one that follows `script`.
    pub(crate) fn open(path: &Path, script: Script) -> Result<Game, ArchiveError> {
        let mut archive = Archive::open(path, registry())?;
        let (mut world, is_new) = match archive.load(SLOT) {
            Err(ArchiveError::NoSlot(_)) => (World::new(), true),
            loaded => (loaded?, false),
        };
        if is_new {
            world.insert_resource(Progress { script, frames: 0 });
        }
        let map = world.try_resource::<Progress>()?.script.map;
        // Entities are born anywhere. With these, creatures lie together all the same, and so does
        // the scenery of each cell.
        world.cluster::<Velocity>();
        world.cluster_in_groups::<Mesh>();
        world.group_by(move |position: &Position| map.cell_at(position.0));
        if is_new {
            script.first_bodies().for_each(|body| spawn(&mut world, body));
        }
        let chunk_of = |cell| map.corner(cell).map(|along| along / CHUNK);
        let on_disk = world.unloaded_groups().map(chunk_of).collect();
        Ok(Game { world, archive, map, on_disk, unloads: 0, reloads: 0, camera: View::new() })
    }

    pub(crate) fn progress(&self) -> Progress {
        *self.world.resource()
    }

    /// Replaces all that is in a cell with new entities.
    pub(crate) fn refill(&mut self, cell: u32, bodies: Vec<Body>) {
        self.world.despawn_groups([cell]);
        bodies.into_iter().for_each(|body| spawn(&mut self.world, body));
    }

    /// Moves the creatures of some cells. The update regroups those that have crossed into another.
    pub(crate) fn advance(&mut self, cells: &[u32]) {
        let map = self.map;
        let mut bodies = self.world.query::<(&mut Position, &mut Velocity)>().in_groups(cells);
        bodies.par_for_each(|(position, velocity)| map.step(&mut position.0, &mut velocity.0));
        drop(bodies);
        self.world.resource_mut::<Progress>().frames += 1;
        self.world.update();
    }

    pub(crate) fn draw(&mut self, cells: &[u32], list: &mut Vec<Drawn>) {
        list.clear();
        self.camera.set_groups(cells);
        let mut visible = self.camera.on(&self.world);
        visible.for_each(|(eid, &position, &mesh)| list.push((eid, position, mesh)));
    }

    /// Brings back every chunk next to the camera, asks for those beyond, and sends a far one away.
    pub(crate) fn stream(&mut self, camera: [u32; 2]) -> Result<(), ArchiveError> {
        let Game { world, archive, map, on_disk, .. } = self;
        archive.poll()?;
        let distance =
            |[x, y]: [u32; 2]| x.abs_diff(camera[0] / CHUNK).max(y.abs_diff(camera[1] / CHUNK));
        let near: Vec<_> = on_disk.extract_if(.., |&chunk| distance(chunk) <= 1).collect();
        archive.reload(world, near.iter().flat_map(|&chunk| map.cells_of(chunk)))?;
        self.reloads += near.len();
        let next = on_disk.iter().filter(|&&chunk| distance(chunk) == 2);
        archive.prefetch(world, next.flat_map(|&chunk| map.cells_of(chunk)))?;

        let is_far = |&chunk: &[u32; 2]| distance(chunk) > 2 && !on_disk.contains(&chunk);
        if let Some(chunk) = map.chunks().find(is_far) {
            match distance(chunk) {
                ..=5 => archive.unload(world, map.cells_of(chunk))?,
                _ => archive.evict(world, map.cells_of(chunk))?,
            };
            on_disk.insert(chunk);
            self.unloads += 1;
        }
        Ok(())
    }

    /// Begins a save, which the archive's thread finishes.
    pub(crate) fn save(&mut self) -> Result<(), ArchiveError> {
        self.archive.save(&self.world, SLOT)
    }
}
