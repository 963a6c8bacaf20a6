//! The pointers that cross into and out of templates.
//!
//! A `marshal` may return memory for the module to read and free, and there is no way to test
//! whether an address is such memory. But only C code can give a script memory from `malloc`. Every
//! address that a script can make up comes from this module, which therefore records them as
//! *minted*. `malloc` may later return one of those addresses, so a minted address is not refused:
//! it is read if the system says that it is readable, and is never freed.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mlua::ffi::{self, lua_State};

use super::bridge::raise_plain;

unsafe extern "C" {
    fn free(memory: *mut c_void);
}

/// The minted addresses. `None` in a process in which no `marshal` may return a pointer.
fn minted() -> MutexGuard<'static, Option<BTreeSet<usize>>> {
    static MINTED: Mutex<Option<BTreeSet<usize>>> = Mutex::new(None);
    MINTED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn start_recording() {
    minted().get_or_insert_default();
}

/// Records that a script may get this address, which did not come from C code.
pub(crate) fn record_minted(address: usize) {
    minted().iter_mut().for_each(|all| _ = all.insert(address));
}

fn is_suspect(address: usize) -> bool {
    address == 0 || minted().as_ref().is_none_or(|all| all.contains(&address))
}

/// An offset in each memory page that `len` bytes touch.
#[cfg(any(unix, windows))]
fn probes(len: usize) -> impl Iterator<Item = usize> {
    const SMALLEST_PAGE: usize = 4096;
    (0..len).step_by(SMALLEST_PAGE).chain(len.checked_sub(1))
}

/// Asks the system to copy a byte of each page into a pipe, which it refuses where a read would
/// crash.
#[cfg(unix)]
fn is_readable(start: *const u8, len: usize) -> bool {
    use std::io::Read;
    use std::os::fd::AsRawFd;

    unsafe extern "C" {
        fn write(file: c_int, bytes: *const c_void, len: usize) -> isize;
    }
    let Ok((mut reader, writer)) = std::io::pipe() else { return false };
    probes(len).all(|at| {
        // SAFETY: the pipe is open and empty, and the system checks the address.
        let written = unsafe { write(writer.as_raw_fd(), start.wrapping_add(at).cast(), 1) };
        written == 1 && reader.read_exact(&mut [0]).is_ok()
    })
}

/// Asks the system to copy a byte of each page, which it refuses where a read would crash.
#[cfg(windows)]
fn is_readable(start: *const u8, len: usize) -> bool {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentProcess() -> *mut c_void;
        fn ReadProcessMemory(
            process: *mut c_void,
            from: *const u8,
            to: *mut u8,
            len: usize,
            read: *mut usize,
        ) -> c_int;
    }
    probes(len).all(|at| {
        // SAFETY: the system checks the address, and there is room for the one byte.
        unsafe {
            ReadProcessMemory(GetCurrentProcess(), start.wrapping_add(at), &mut 0, 1, &mut 0) != 0
        }
    })
}

#[cfg(not(any(unix, windows)))]
fn is_readable(_: *const u8, _: usize) -> bool {
    false
}

/// `address(string, offset)`: returns a light userdata that is valid for as long as the string
/// lives.
pub(super) unsafe extern "C-unwind" fn address(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called this function, it owns nothing, and it does not dereference the
    // pointer.
    unsafe {
        let start = ffi::luaL_checkstring(state, 1);
        let pointer = start.wrapping_offset(ffi::luaL_checkinteger(state, 2) as isize);
        record_minted(pointer.addr());
        ffi::lua_pushlightuserdata(state, pointer.cast_mut().cast());
    }
    1
}

/// `take_bytes(pointer, length)`: copies memory from `malloc` into a string, and frees it.
pub(super) unsafe extern "C-unwind" fn take_bytes(state: *mut lua_State) -> c_int {
    // SAFETY: Lua has called this function, and it owns nothing. A pointer that is not suspect came
    // from C code, and the contract of `luaopen_ecs` requires it to be from `malloc`. That code
    // also answers for the length.
    unsafe {
        let (memory, len) = (ffi::lua_touserdata(state, 1), ffi::lua_tointeger(state, 2));
        if ffi::lua_type(state, 1) != ffi::LUA_TLIGHTUSERDATA {
            raise_plain(state, c"`marshal` returned a pointer that is no light userdata");
        } else if ffi::lua_isinteger(state, 2) == 0 || len < 0 || len > i32::MAX.into() {
            raise_plain(state, c"`marshal` returned a pointer without a length under 2 GiB");
        }
        let is_suspect = is_suspect(memory.addr());
        if is_suspect && !is_readable(memory.cast(), len as usize) {
            raise_plain(state, c"`marshal` returned a pointer to memory that cannot be read");
        }
        ffi::lua_pushlstring(state, memory.cast(), len as usize);
        if !is_suspect {
            free(memory);
        }
    }
    1
}
