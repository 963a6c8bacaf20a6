#[macro_use]
#[path = "../../shared/sample.rs"]
mod sample;

mod bad_files;
mod cell_files;
mod checksums;
mod clusters;
#[cfg(not(miri))]
mod files;
mod links;
mod prefabs;
mod self_describing;
mod shapes;
mod snapshots;
mod values;

use std::fmt::Debug;
use std::sync::Arc;

use ecs_query::{Archive, ArchiveError, Component, Registry, SaveError, World};
use serde::Serialize;
use serde::de::DeserializeOwned;

use sample::{Item, bytes, clustered_sample, registry, sample};

trait Value: Component + Clone + Debug + PartialEq + Serialize + DeserializeOwned {}

impl<T: Component + Clone + Debug + PartialEq + Serialize + DeserializeOwned> Value for T {}

fn compact<T: Component + Serialize + DeserializeOwned>() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<T>("thing", 1);
    registry
}

fn described<T: Component + Serialize + DeserializeOwned>() -> Registry {
    let mut registry = Registry::new();
    registry.saved_self_describing::<T>("thing", 1);
    registry
}

/// Unloads group 1 to a new archive in memory, and waits for that.
fn unload(world: &mut World, registry: impl Into<Arc<Registry>>) -> Result<Archive, ArchiveError> {
    let mut archive = Archive::in_memory(registry)?;
    archive.unload(world, [1])?;
    archive.flush().map(|()| archive)
}

/// What `value` becomes, or the error. That is the same in a snapshot, a cell and a resource.
#[track_caller]
fn carry<Old: Value, New: Value>(
    value: Old,
    from: &Registry,
    to: &Registry,
) -> Result<New, SaveError> {
    let (mut world, mut other) = (World::new(), World::new());
    let [mut whole, mut resource] = [const { Vec::new() }; 2];
    let eid = world.spawn_in(1, (value.clone(),));
    other.insert_resource(value);
    world.save(&mut whole, from).unwrap();
    other.save(&mut resource, from).unwrap();
    let (snapshot, cells) = cell_files::split(&world, &[1], from);

    let component = |world: World| New::clone(&world.get::<New>(eid).unwrap());
    let loaded = World::load(&whole[..], to).map(component);
    let reloaded = World::load_with_cells(&snapshot[..], [&cells[0][..]], to).map(component);
    let reloaded = reloaded.map_err(cell_files::cause);
    let held = World::load(&resource[..], to).map(|world| New::clone(&world.resource::<New>()));
    for outcome in [reloaded, held] {
        let [outcome, loaded] =
            [&outcome, &loaded].map(|it| it.as_ref().map_err(|e| e.to_string()));
        assert_eq!(outcome, loaded);
    }
    loaded
}

/// Fails once it has taken this many bytes.
struct FullDisk(usize);

impl std::io::Write for FullDisk {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(std::io::ErrorKind::StorageFull)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        if self.0 == 0 { Err(std::io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}
