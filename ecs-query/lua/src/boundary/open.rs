//! Loading the glue into a Lua state.

use std::ffi::{CStr, c_int};
use std::ptr;

use mlua::ffi::{self, lua_CFunction, lua_State};
use mlua::{Function, Lua, Table};

use super::bridge::{push_primitives, raise};
use super::pointers;
use crate::state::{SharedWorld, WorldOwner};

macro_rules! glue {
    ($($name:literal)*) => {
        [$((concat!("=ecs/", $name, ".lua\0"), include_str!(concat!("../glue/", $name, ".lua")))),*]
    };
}

/// The glue's files. Each is run with one shared table, which is kept in Lua's registry under the
/// address of this list.
static GLUE: [(&str, &str); 9] = glue! {
    "worlds" "generate" "types" "entities" "patterns" "bulk" "templates" "accessors" "files"
};

/// Lua's `LUAL_NUMSIZES`, by which a Lua with other integer or float types refuses the module.
const NUMBER_SIZES: usize = 16 * size_of::<ffi::lua_Integer>() + size_of::<ffi::lua_Number>();

const HELPERS: [(&CStr, lua_CFunction); 4] = [
    (c"fail", fail),
    (c"userdata", userdata),
    (c"primitives", primitives),
    (c"address", pointers::address),
];

/// `fail(message)`: raises the message at the user's line.
unsafe extern "C-unwind" fn fail(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called it, and it owns nothing.
    unsafe {
        ffi::luaL_checkstring(state, 1);
        ffi::lua_settop(state, 1);
        raise(state)
    }
}

/// `userdata(metatable)`: returns an empty userdata with that metatable.
unsafe extern "C-unwind" fn userdata(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called it, and it owns nothing.
    unsafe {
        ffi::luaL_checktype(state, 1, ffi::LUA_TTABLE);
        ffi::lua_newuserdatauv(state, 0, 0);
        ffi::lua_pushvalue(state, 1);
        ffi::lua_setmetatable(state, -2);
    }
    1
}

/// `primitives()`: returns the primitives of a new world.
unsafe extern "C-unwind" fn primitives(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called it, and it owns nothing. Making an empty world does not panic.
    unsafe { push_primitives(state, WorldOwner::alone) };
    1
}

/// Pushes the glue's table, and loads the glue if necessary. Returns whether it had to.
///
/// # Safety
/// It may raise a Lua error, and needs 4 free stack slots.
unsafe fn push_glue(state: *mut lua_State) -> bool {
    let key = ptr::from_ref(&GLUE).cast();
    // SAFETY: the contract provides the stack slots and allows raising. Each name ends in a zero
    // byte.
    unsafe {
        if ffi::lua_rawgetp(state, ffi::LUA_REGISTRYINDEX, key) == ffi::LUA_TTABLE {
            return false;
        }
        ffi::lua_pop(state, 1);
        ffi::lua_newtable(state);
        for (name, function) in HELPERS {
            ffi::lua_pushcfunction(state, function);
            ffi::lua_setfield(state, -2, name.as_ptr());
        }
        ffi::lua_pushlightuserdata(state, ptr::null_mut());
        ffi::lua_setfield(state, -2, c"NULL".as_ptr());
        for (name, source) in GLUE {
            let (text, len, name) = (source.as_ptr().cast(), source.len(), name.as_ptr().cast());
            if ffi::luaL_loadbufferx(state, text, len, name, c"t".as_ptr()) != ffi::LUA_OK {
                ffi::lua_error(state);
            }
            ffi::lua_pushvalue(state, -2);
            ffi::lua_call(state, 1, 0);
        }
        ffi::lua_pushvalue(state, -1);
        ffi::lua_rawsetp(state, ffi::LUA_REGISTRYINDEX, key);
    }
    true
}

/// Opens the module for a program that can load C code, and so may have memory from `malloc`.
///
/// # Safety
/// Lua must have just called the calling function, which must own nothing.
unsafe fn open(state: *mut lua_State, loader: &CStr) -> c_int {
    // SAFETY: by the contract, the stack has the free slots of a new C function, and an error skips
    // no destructor.
    unsafe {
        ffi::luaL_checkversion_(state, 504.0, NUMBER_SIZES);
        pointers::start_recording();
        // If a game loaded the glue earlier, it may have handed out addresses before they were
        // recorded, and so gets no `take_bytes`.
        if push_glue(state) {
            ffi::lua_pushcfunction(state, pointers::take_bytes);
            ffi::lua_setfield(state, -2, c"take_bytes".as_ptr());
        }
        ffi::lua_getfield(state, -1, loader.as_ptr());
        ffi::lua_call(state, 0, 1);
    }
    1
}

/// What `require "ecs"` calls in the shared library.
///
/// # Safety
/// Only Lua 5.4 may call this. A script's `marshal` must not return a pointer that it got from
/// other code, unless the pointer is from `malloc`. Another copy of this crate counts as other
/// code.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn luaopen_ecs(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called it.
    unsafe { open(state, c"open") }
}

/// What `require "ecs.core"` calls in the shared library.
///
/// # Safety
/// As for [`luaopen_ecs`].
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn luaopen_ecs_core(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called it.
    unsafe { open(state, c"open_core") }
}

fn glue(lua: &Lua) -> mlua::Result<Table> {
    // SAFETY: the closure owns nothing and does not unwind, and it runs as a C function does.
    unsafe { lua.exec_raw((), |state| _ = push_glue(state)) }
}

/// One of the glue's functions.
pub(crate) fn glue_function(lua: &Lua, name: &str) -> mlua::Result<Function> {
    glue(lua)?.raw_get(name)
}

/// The primitives of a world that Rust also holds.
pub(crate) fn primitives_of(lua: &Lua, shared: &SharedWorld) -> mlua::Result<Table> {
    // SAFETY: as in `glue`.
    unsafe {
        lua.exec_raw((), |state| push_primitives(state, || WorldOwner::WithHost(shared.clone())))
    }
}

/// Lets the scripts of `lua` `require "ecs"` and `"ecs.core"`, to make worlds of their own. A
/// script that is only [lent](crate::Host::lend) a world does not need this. It takes about a
/// millisecond.
///
/// ```
/// let lua = ecs_lua::mlua::Lua::new();
/// ecs_lua::preload(&lua)?;
/// assert_eq!(lua.load("return require('ecs').world():new()").eval::<i64>()?, 1);
/// # Ok::<(), ecs_lua::mlua::Error>(())
/// ```
///
/// # Errors
/// If `lua` lacks `string`, `table` or a basic function such as `load`, or runs out of memory.
pub fn preload(lua: &Lua) -> mlua::Result<()> {
    lua.preload_module("ecs", glue_function(lua, "open")?)?;
    lua.preload_module("ecs.core", glue_function(lua, "open_core")?)
}
