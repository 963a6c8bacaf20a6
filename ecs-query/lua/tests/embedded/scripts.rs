//! The scripts that `cargo xtask lua check` also runs in a stock interpreter.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::fs;
use std::path::{Path, PathBuf};

use ecs_lua::mlua::{Error, Function, LightUserData, Lua, LuaOptions, StdLib, Table};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn preloaded() -> Lua {
    let lua = Lua::new();
    ecs_lua::preload(&lua).unwrap();
    lua
}

/// A state that opens the module as one does that loads the shared library.
fn as_library() -> Lua {
    // SAFETY: the scripts use the `debug` library only to read an upvalue.
    let lua = unsafe { Lua::unsafe_new() };
    for (name, open) in
        [("ecs", ecs_lua::luaopen_ecs as _), ("ecs.core", ecs_lua::luaopen_ecs_core as _)]
    {
        // SAFETY: it is a C function for Lua 5.4.
        lua.preload_module(name, unsafe { lua.create_c_function(open) }.unwrap()).unwrap();
    }
    lua
}

/// Runs a script, and returns what it prints.
fn run(lua: &Lua, script: &Path) -> String {
    let prepare = "local lines = {}
        arg, print = { [0] = ... }, function(line) lines[#lines + 1] = line .. '\\n' end
        return lines";
    let lines: Table = lua.load(prepare).call(script.to_str().unwrap()).unwrap();
    lua.load(script).exec().unwrap_or_else(|error| panic!("{error}"));
    lines.sequence_values::<String>().map(Result::unwrap).collect()
}

macro_rules! conformance {
    ($($name:ident)*) => {
        mod print_what_luaecs_does {
            use super::*;
            $(#[test]
            fn $name() {
                let script = path(concat!("conformance/", stringify!($name), ".lua"));
                assert_eq!(run(&preloaded(), &script), fs::read_to_string(script.with_extension("out")).unwrap());
            })*
        }
    };
}

conformance!(debug entities groups patterns persistence templates types writeback);

#[test]
fn bugs_of_luaecs_are_not_matched() {
    run(&as_library(), &path("scripts/luaecs_bugs.lua"));
}

#[test]
fn edges_and_limits_hold() {
    run(&as_library(), &path("scripts/edges.lua"));
}

#[test]
fn hostile_scripts_do_no_harm() {
    run(&as_library(), &path("scripts/hostile.lua"));
}

#[test]
fn random_calls_agree_with_a_plain_model() {
    run(&as_library(), &path("scripts/random_calls.lua"));
}

unsafe extern "C" {
    fn strdup(text: *const c_char) -> *mut c_void;
}

const MARSHALS_A_POINTER: &str = "
    local w, make = require('ecs').world(), ...
    w:register { name = 'n', type = 'int', marshal = function() return make(), 4 end }
    local template = w:template { n = 0 }
    w:template_instance(w:new(), template)
    return string.pack('=i4', w:access(1, 'n'))";

/// The leak check of `cargo xtask sanitize` sees that it is freed.
#[test]
fn memory_from_malloc_is_taken_by_the_library_alone() {
    let lua = as_library();
    // SAFETY: it is a C string.
    let make = lua.create_function(|_, ()| Ok(LightUserData(unsafe { strdup(c"abcd".as_ptr()) })));
    assert_eq!(lua.load(MARSHALS_A_POINTER).call::<String>(make.unwrap()).unwrap(), "abcd");

    let lua = preloaded();
    let make = lua.create_function(|_, ()| Ok(LightUserData(8 as _))).unwrap();
    let error = lua.load(MARSHALS_A_POINTER).call::<String>(make).unwrap_err();
    assert!(error.to_string().contains("a script in a Rust game may not"), "{error}");
}

#[cfg(target_os = "linux")]
#[test]
fn files_may_be_descriptors() {
    use std::os::fd::AsRawFd;

    let file = tempfile::tempfile().unwrap();
    let script = "local ecs, fd = require 'ecs', ...
        local w, copy, writer = ecs.world(), ecs.world(), ecs.writer(fd)
        w:new(); w:new(); writer:write(w, -1)
        copy:read_component(ecs.reader(fd), 'eid', 0, nil, writer:close()[1].n)
        return copy:dumpid 'eid'";
    assert_eq!(preloaded().load(script).call::<Vec<i64>>(file.as_raw_fd()).unwrap(), [1, 2]);
    assert_eq!(file.metadata().unwrap().len(), 16);
}

#[test]
fn sandbox_without_io_has_no_files() {
    let libraries = StdLib::STRING | StdLib::TABLE | StdLib::PACKAGE;
    let lua = Lua::new_with(libraries, LuaOptions::new()).unwrap();
    ecs_lua::preload(&lua).unwrap();
    let script = "load, pairs, string, table = nil
        local ecs = require 'ecs'
        local w = ecs.world()
        w:register { name = 'pos', 'x:int' }
        w:template_instance(w:new(), w:template { pos = { x = 1 } })
        for e in w:select 'pos:update' do w:accessor(1)() end
        ecs.writer 'file'";
    let error = lua.load(script).exec().unwrap_err();
    assert!(error.to_string().contains("no `io` library"), "{error}");

    let without_load = Lua::new();
    without_load.globals().raw_remove("load").unwrap();
    for bare in [Lua::new_with(StdLib::NONE, LuaOptions::new()).unwrap(), without_load] {
        let error = ecs_lua::preload(&bare).unwrap_err();
        assert!(error.to_string().contains("`string` and `table`"), "{error}");
    }
}

#[test]
fn running_out_of_memory_anywhere_leaves_a_usable_world() {
    let script = "local w = require('ecs').world()
        w:register { name = 'pos', 'x:int' }
        w:register { name = 'note', type = 'lua' }
        return function()
          for i = 1, 70 do w:new { pos = { x = i }, note = 'n' } end
          for e in w:select 'pos note:in' do assert(e.note) end
          assert(w:count 'note' == w:count 'eid')
          for e in w:select 'pos:update note:update' do e.note = { e.note }; w:remove(e) end
          assert(#w:dumpid 'pos' >= 70 and #w:template { pos = { x = 1 } } > 0)
          pcall(w.access, w, 0, 'pos')
          w:update()
          assert(w:count 'eid' == 0)
        end";
    let (mut spare, mut failures) = (0, 0);
    loop {
        let lua = preloaded();
        let work: Function = lua.load(script).eval().unwrap();
        lua.gc_collect().unwrap();
        lua.set_memory_limit(lua.used_memory() + spare).unwrap();
        match work.call::<()>(()) {
            Ok(()) => break,
            Err(Error::MemoryError(_)) => failures += 1,
            // `load` returns that error, which is then raised again.
            Err(error) => assert!(error.to_string().contains("not enough memory"), "{error}"),
        }
        lua.set_memory_limit(0).unwrap();
        work.call::<()>(()).unwrap_or_else(|error| panic!("after {spare} bytes: {error}"));
        spare += 48;
    }
    assert!(failures > 100, "{failures}");
}
