//! The pointers that cross into and out of templates.
//!
//! A `marshal` may return memory for the module to read and free, and nothing can tell whether an
//! address is such memory. Only C code can get any, though. The addresses that a script can make up
//! all come from this module, which therefore remembers those, and refuses them.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mlua::ffi::{self, lua_State};

use super::bridge::raise_plain;

unsafe extern "C" {
    fn free(memory: *mut c_void);
}

fn minted() -> MutexGuard<'static, BTreeSet<usize>> {
    static MINTED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
    MINTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says that a script may get this address, which no C code gave it.
pub(crate) fn note_minted(address: usize) {
    minted().insert(address);
}

fn is_made_up(address: usize) -> bool {
    address == 0 || minted().contains(&address)
}

/// `address(string, offset)`: a light userdata that is good for as long as the string lives.
pub(super) unsafe extern "C-unwind" fn address(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called it, it owns nothing, and nobody here follows the pointer.
    unsafe {
        let start = ffi::luaL_checkstring(state, 1);
        let pointer = start.wrapping_offset(ffi::luaL_checkinteger(state, 2) as isize);
        note_minted(pointer.addr());
        ffi::lua_pushlightuserdata(state, pointer.cast_mut().cast());
    }
    1
}

/// `take_bytes(pointer, length)`: copies memory from `malloc` into a string, and frees it.
pub(super) unsafe extern "C-unwind" fn take_bytes(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called it, and it owns nothing. The pointer is from C code, which vouches for
    // it and for the length by giving them to a script.
    unsafe {
        let (memory, len) = (ffi::lua_touserdata(state, 1), ffi::lua_tointeger(state, 2));
        if ffi::lua_type(state, 1) != ffi::LUA_TLIGHTUSERDATA || is_made_up(memory.addr()) {
            raise_plain(state, c"`marshal` returned a pointer that is not from C's `malloc`");
        } else if ffi::lua_isinteger(state, 2) == 0 || len < 0 || len > i32::MAX.into() {
            raise_plain(state, c"`marshal` returned a pointer without a length under 2 GiB");
        }
        ffi::lua_pushlstring(state, memory.cast(), len as usize);
        free(memory);
    }
    1
}
