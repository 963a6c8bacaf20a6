//! The behaviour of an archive, through its public API. The model test plays with one too.
#![cfg(not(miri))]

mod bad_files;
mod clusters;
mod crashes;
mod failures;
mod grouping;
mod held;
mod in_memory;
mod left_alone;
mod memory;
mod old_logs;
mod places;
mod slots;
mod streaming;

use std::path::PathBuf;

use ecs_query::{Archive, Eid, Registry, Relation, World};
use tempfile::TempDir;

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

#[derive(Default)]
struct Red;

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<u64>("number", 1).saved::<String>("name", 1).tag::<Red>("red");
    registry.cloned::<u64>().cloned::<String>().saved_relation::<ChildOf>("parent");
    registry
}

/// A path in a folder that is removed with it.
struct Place {
    path: PathBuf,
    folder: TempDir,
}

impl Place {
    fn new() -> Place {
        let folder = tempfile::tempdir().unwrap();
        Place { path: folder.path().join("game.db"), folder }
    }

    fn open(&self) -> Archive {
        Archive::open(&self.path, registry()).unwrap()
    }

    fn len(&self) -> u64 {
        self.path.metadata().unwrap().len()
    }

    /// A copy of the file alone.
    fn copy(&self) -> Place {
        let other = Place::new();
        std::fs::write(&other.path, std::fs::read(&self.path).unwrap()).unwrap();
        other
    }

    /// The file whose name is that of the archive and then `suffix`.
    fn beside(&self, suffix: &str) -> PathBuf {
        self.path.with_file_name(format!("game.db{suffix}"))
    }

    /// The names and contents of all files in the folder.
    fn contents(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = self.folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut all: Vec<_> =
            paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect();
        all.sort();
        all
    }
}

/// Waits until every save has finished, and no longer.
fn finish(archive: &mut Archive) {
    while archive.is_busy() {
        std::thread::yield_now();
    }
    archive.poll().unwrap();
}

fn eid(number: u64) -> Eid {
    Eid::new(number).unwrap()
}

/// So many groups of so many entities, each with its eid as a `u64`.
fn cells(groups: u32, each: u64) -> World {
    let mut world = World::new();
    for group in 0..groups {
        let first = u64::from(group) * each + 1;
        world.spawn_batch_in(group, (first..first + each).map(|number| (number,))).unwrap();
    }
    world
}

fn numbers(world: &World) -> Vec<u64> {
    world.query::<&u64>().iter().copied().collect()
}

/// The numbers of a world once everybody is back.
fn all_numbers(archive: &mut Archive, mut world: World) -> Vec<u64> {
    let groups = world.unloaded_groups();
    archive.reload(&mut world, groups).unwrap();
    assert_eq!(world.unloaded_len(), 0);
    world.check_invariants();
    numbers(&world)
}
