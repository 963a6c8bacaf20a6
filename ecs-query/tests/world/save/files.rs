//! Replacing files.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ecs_query::{SaveError, World};
use tempfile::TempDir;

use super::registry;

fn folder_and_world() -> (TempDir, World) {
    let mut world = World::new();
    world.spawn((2u32,));
    (tempfile::tempdir().unwrap(), world)
}

fn names_in(folder: &Path) -> Vec<std::ffi::OsString> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

#[test]
fn the_next_save_clears_up_after_one_that_was_killed() {
    #[derive(serde::Deserialize)]
    struct Kill(#[expect(dead_code, reason = "a tag has no serde code")] u8);
    impl serde::Serialize for Kill {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            std::process::exit(9)
        }
    }
    if let Some(path) = std::env::var_os("ECS_TEST_KILLED_SAVE") {
        let mut world = World::new();
        world.spawn((Kill(0),));
        world.save_to_path(path, registry().saved::<Kill>("kill", 1)).unwrap();
    }
    let (folder, world) = folder_and_world();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child
        .arg("the_next_save_clears_up")
        .env("ECS_TEST_KILLED_SAVE", folder.path().join("old.save"));
    assert_eq!(
        (child.output().unwrap().status.code(), names_in(folder.path()).len()),
        (Some(9), 1)
    );
    world.save_to_path(folder.path().join("game.save"), &registry()).unwrap();
    assert_eq!(names_in(folder.path()), ["game.save"]);
}

#[test]
fn saves_to_one_folder_at_once_leave_each_other_alone() {
    let (folder, world) = folder_and_world();
    std::thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let (path, world) = (folder.path().join(name), &world);
            scope.spawn(move || {
                (0..30).for_each(|_| world.save_to_path(&path, &registry()).unwrap())
            });
        }
    });
    assert_eq!(names_in(folder.path()).len(), 3);
}

#[test]
fn a_failure_leaves_nothing_behind() {
    let (folder, mut world) = folder_and_world();
    let slot = folder.path().join("slot");
    fs::create_dir(&slot).unwrap();
    assert!(world.save_to_path(&slot, &registry()).is_err());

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
    assert_eq!(names_in(folder.path()).len(), 2);
}

#[test]
fn an_error_has_the_path_and_the_code_of_the_os() {
    let (folder, world) = folder_and_world();
    let path = folder.path().join("absent/file");
    let code = fs::File::open(&path).unwrap_err().raw_os_error();
    let saving = world.save_to_path(&path, &registry());
    let loading = World::load_from_path(&path, &registry()).map(drop);
    for outcome in [saving, loading] {
        let error = outcome.unwrap_err();
        let original = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert!(code.is_some() && original.unwrap().raw_os_error() == code);
        assert!(error.to_string().contains("absent"));
        assert!(matches!(error, SaveError::Io(error) if error.kind() == io::ErrorKind::NotFound));
    }
}

#[test]
fn a_name_may_be_as_long_as_the_file_system_allows() {
    let (folder, world) = folder_and_world();
    let path = folder.path().join("d".repeat(255)).join("n".repeat(255));
    fs::create_dir(path.parent().unwrap()).unwrap();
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
        let (folder, world) = folder_and_world();
        let [outer, inner, target] = ["outer", "in/inner", "target"].map(|n| folder.path().join(n));
        fs::create_dir(folder.path().join("in")).unwrap();
        symlink(&inner, &outer).unwrap();
        symlink("../target", &inner).unwrap();

        world.save_to_path(&outer, &registry()).unwrap();
        fs::write(folder.path().join("usual"), "").unwrap();
        assert_eq!(mode(&target), mode(&folder.path().join("usual")));
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        world.save_to_path(&outer, &registry()).unwrap();
        assert!(outer.is_symlink() && inner.is_symlink() && mode(&target) == 0o640);
        assert_eq!(World::load_from_path(&target, &registry()).unwrap().len(), 1);
    }

    #[test]
    fn a_loop_of_links_and_a_socket_are_refused_and_stay() {
        let (folder, world) = folder_and_world();
        let [link, socket] = ["loop", "socket"].map(|name| folder.path().join(name));
        symlink("loop", &link).unwrap();
        let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        assert!([&link, &socket].iter().all(|path| world.save_to_path(path, &registry()).is_err()));
        assert!(link.is_symlink() && fs::metadata(&socket).unwrap().file_type().is_socket());
    }
}
