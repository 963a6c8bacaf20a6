//! Replacing files, and never one that is still needed.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ecs_query::{SaveError, World};
use tempfile::TempDir;

use super::registry;

/// A world that waits for the file at the path, and has a group 8 to unload.
fn waiting() -> (TempDir, PathBuf, World) {
    let (folder, mut world) = (tempfile::tempdir().unwrap(), World::new());
    let path = folder.path().join("cell");
    world.spawn_in(7, (1u32,));
    world.spawn_in(8, (2u32,));
    world.unload_groups_to_path([7], &path, &registry()).unwrap();
    (folder, path, world)
}

/// Every call that writes to a path.
fn write_to(world: &mut World, path: &Path) -> [Result<(), SaveError>; 2] {
    let saved = world.save_to_path(path, &registry());
    [saved, world.unload_groups_to_path([8], path, &registry()).map(drop)]
}

#[test]
fn a_needed_file_is_not_replaced_however_it_is_damaged() {
    let (_folder, path, mut world) = waiting();
    let whole = fs::read(&path).unwrap();
    let cuts = (1..=whole.len()).map(|len| whole[..len].to_vec());
    let flips = (0..whole.len()).map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 3;
        bytes
    });
    let grown = [[&whole, &b"\n"[..]].concat(), [&b"\xef\xbb\xbf"[..], &whole].concat()];
    for bytes in cuts.chain(flips).chain(grown) {
        fs::write(&path, &bytes).unwrap();
        for outcome in write_to(&mut world, &path) {
            assert!(matches!(outcome, Err(SaveError::StillNeeded(_))), "{bytes:?}");
        }
        assert_eq!((fs::read(&path).unwrap(), world.len()), (bytes, 1));
    }
}

#[test]
fn a_file_that_is_plainly_not_needed_is_replaced() {
    let (folder, path, mut world) = waiting();
    let outdated = fs::read(&path).unwrap();
    world.reload_from_path(&path, &registry()).unwrap();
    world.query::<&mut u32>().for_each(|number| *number += 1);
    world.unload_groups_to_path([7], &path, &registry()).unwrap();
    let snapshot = super::bytes(&world);
    let [cut_snapshot, strangers] = [snapshot[..30].to_vec(), super::sample().1];

    let other = folder.path().join("other");
    for bytes in [vec![], b"old".to_vec(), vec![9; 99], outdated, snapshot, cut_snapshot, strangers]
    {
        fs::write(&other, &bytes).unwrap();
        world.save_to_path(&other, &registry()).unwrap();
        assert_eq!(World::load_from_path(&other, &registry()).unwrap().unloaded_len(), 1);
    }
}

#[test]
fn a_failure_leaves_nothing_behind() {
    let (folder, _, mut world) = waiting();
    let slot = folder.path().join("slot");
    fs::create_dir(&slot).unwrap();
    assert!(write_to(&mut world, &slot).iter().all(Result::is_err));

    /// Makes the rename fail, by putting a folder in the way while the file is being written.
    #[derive(serde::Deserialize)]
    struct Meddler(PathBuf);
    impl serde::Serialize for Meddler {
        fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            fs::create_dir_all(&self.0).unwrap();
            self.0.serialize(out)
        }
    }
    let late = folder.path().join("late");
    world.spawn((Meddler(late.clone()),));
    let outcome = world.save_to_path(&late, registry().saved::<Meddler>("meddler", 1));
    assert!(matches!(outcome, Err(SaveError::Io(_))));
    assert_eq!((fs::read_dir(folder.path()).unwrap().count(), world.unloaded_len()), (3, 1));
}

#[test]
fn an_error_has_the_path_and_the_code_of_the_os() {
    let (folder, _, mut world) = waiting();
    let path = folder.path().join("absent/file");
    let code = fs::File::open(&path).unwrap_err().raw_os_error();
    let [saving, unloading] = write_to(&mut world, &path);
    let loading = World::load_from_path(&path, &registry()).map(drop);
    for outcome in
        [saving, unloading, loading, world.reload_from_path(&path, &registry()).map(drop)]
    {
        let error = outcome.unwrap_err();
        let original = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert!(code.is_some() && original.unwrap().raw_os_error() == code);
        assert!(error.to_string().contains("absent"));
        assert!(matches!(error, SaveError::Io(error) if error.kind() == io::ErrorKind::NotFound));
    }
}

#[test]
fn a_name_may_be_as_long_as_the_file_system_allows() {
    let (folder, _, world) = waiting();
    let path = folder.path().join("n".repeat(if cfg!(unix) { 255 } else { 100 }));
    world.save_to_path(&path, &registry()).unwrap();
    assert_eq!(World::load_from_path(&path, &registry()).unwrap().len(), 1);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn a_link_is_followed_and_its_target_keeps_its_mode() {
        let (folder, _, mut world) = waiting();
        let [outer, inner, target] = ["outer", "in/inner", "target"].map(|n| folder.path().join(n));
        fs::create_dir(folder.path().join("in")).unwrap();
        symlink(&inner, &outer).unwrap();
        symlink("../target", &inner).unwrap();

        world.save_to_path(&outer, &registry()).unwrap();
        fs::write(folder.path().join("usual"), "").unwrap();
        assert_eq!(mode(&target), mode(&folder.path().join("usual")));
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        assert!(write_to(&mut world, &outer).iter().all(Result::is_ok));
        assert!(outer.is_symlink() && inner.is_symlink() && mode(&target) == 0o640);
        assert_eq!(world.reload_from_path(&target, &registry()).unwrap(), 1);
    }

    #[test]
    fn a_needed_file_is_not_replaced_through_a_link() {
        let (folder, path, mut world) = waiting();
        symlink(&path, folder.path().join("link")).unwrap();
        let outcomes = write_to(&mut world, &folder.path().join("link"));
        assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(SaveError::StillNeeded(_)))));
    }

    #[test]
    fn a_loop_of_links_and_a_socket_are_refused_and_stay() {
        let (folder, _, mut world) = waiting();
        let [link, socket] = ["loop", "socket"].map(|name| folder.path().join(name));
        symlink("loop", &link).unwrap();
        let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        assert!(
            [&link, &socket].iter().flat_map(|path| write_to(&mut world, path)).all(|o| o.is_err())
        );
        assert!(link.is_symlink() && fs::metadata(&socket).unwrap().file_type().is_socket());
    }
}

#[test]
fn a_file_that_a_checkpoint_waits_for_is_not_replaced() {
    let ((_folder, path, mut world), mut registry) = (waiting(), registry());
    registry.cloned::<u32>();
    let checkpoint = world.checkpoint(&registry).unwrap();
    world.reload_from_path(&path, &registry).unwrap();
    for refusal in write_to(&mut world, &path) {
        assert!(matches!(refusal, Err(SaveError::StillNeeded(_))));
    }
    world.rollback(&checkpoint, &registry).unwrap();
    assert_eq!(world.reload_from_path(&path, &registry).unwrap(), 1);

    drop(checkpoint);
    assert_eq!(world.unload_groups_to_path([7], &path, &registry).unwrap(), 1);
}
