//! A writer replaces its file whole, or not at all.

use std::fs;
use std::path::Path;

use ecs_lua::mlua::{Lua, Result};

const OLD: &[u8] = b"the last save";
/// The section of the eids of a world of one entity.
const NEW: [u8; 8] = 1u64.to_ne_bytes();

/// Runs a script that has a world `w` of one entity, and the `path`.
fn run(path: &Path, script: &str) -> Result<()> {
    let lua = Lua::new();
    ecs_lua::preload(&lua).unwrap();
    let script =
        format!("local ecs, path = require 'ecs', ...; local w = ecs.world(); w:new(); {script}");
    lua.load(script).call(path.to_str().unwrap())
}

const SAVE: &str = "local writer = ecs.writer(path); writer:write(w, -1); writer:close()";

/// What the file has, which must be alone in its folder.
fn only_file(path: &Path) -> Vec<u8> {
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    fs::read(path).unwrap()
}

#[test]
fn old_file_stays_until_the_writer_is_closed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.save");
    run(&path, "ecs.writer(path):write(w, -1)").unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    fs::write(&path, OLD).unwrap();
    run(&path, "ecs.writer(path):write(w, 'typo')").unwrap_err();
    run(&path, "ecs.writer(path):write(w, -1); collectgarbage()").unwrap();
    assert_eq!(only_file(&path), OLD);
    run(&path, SAVE).unwrap();
    assert_eq!(only_file(&path), NEW);
}

#[test]
fn full_disk_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.save");
    fs::write(&path, OLD).unwrap();
    let fill = "local open = io.open
        io.open = function(...)
          local file = assert(open(...))
          return { write = function() file:write 'half'; return nil, 'no space' end, close = function() return file:close() end }
        end";
    let error = run(&path, &format!("{fill}; {SAVE}")).unwrap_err().to_string();
    assert!(error.contains("game.save: no space"), "{error}");
    assert_eq!(only_file(&path), OLD);
}

#[test]
fn next_save_clears_up_after_one_that_was_killed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.save");
    fs::write(folder.path().join("game.save.ecs-new"), "half of a longer save").unwrap();
    run(&path, SAVE).unwrap();
    assert_eq!(only_file(&path), NEW);
}

#[test]
fn game_that_replaces_io_decides_where_a_file_goes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.save");
    fs::write(&path, OLD).unwrap();
    run(&path, &format!("io.open = function() return nil, 'denied' end; {SAVE}")).unwrap_err();
    let redirect = "local open, remove = io.open, os.remove
        io.open = function(name, mode) return open(name .. '.mod', mode) end
        os.remove = function(name) return remove(name .. '.mod') end";
    run(&path, &format!("{redirect}; {SAVE}")).unwrap();
    assert_eq!(fs::read(folder.path().join("game.save.mod")).unwrap(), NEW);
    assert_eq!(
        (fs::read(&path).unwrap(), fs::read_dir(folder.path()).unwrap().count()),
        (OLD.to_vec(), 2)
    );
}

#[cfg(unix)]
#[test]
fn link_and_permissions_outlast_a_save() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [path, link] = ["game.save", "link"].map(|name| folder.path().join(name));
    fs::write(&path, OLD).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("game.save", &link).unwrap();
    run(&link, SAVE).unwrap();
    assert!(link.is_symlink() && fs::read(&path).unwrap() == NEW);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(windows)]
#[test]
fn descriptor_is_refused_where_no_path_leads_to_one() {
    let error = run(Path::new(""), "ecs.writer(1)").unwrap_err().to_string();
    assert!(error.contains("no path for the descriptor 1"), "{error}");
}
