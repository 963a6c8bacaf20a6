//! Reading a plain table of components without the glue, which would take three times as long.

use std::ffi::c_int;

use mlua::ffi::{self, lua_State};

/// Does the work of [`Call::spread`](super::Call::spread). Returns the new top, above which there
/// is as much room as a C function begins with. It neither raises nor runs Lua code.
///
/// # Safety
/// `table` and `layouts` must be the positions of tables, and `top` that of the stack's top, with
/// the room that a C function begins with.
pub(super) unsafe fn spread(
    state: *mut lua_State,
    table: c_int,
    layouts: c_int,
    mut top: c_int,
) -> Option<c_int> {
    // SAFETY: each raw access is to a table, and the stack is grown before each entry's arguments
    // are pushed. Nothing changes the table, so `lua_next` knows the key that it gets back.
    unsafe {
        if ffi::lua_getmetatable(state, table) != 0 {
            return None;
        }
        ffi::lua_pushnil(state);
        while ffi::lua_next(state, table) != 0 {
            let (key, value, layout) = (top + 1, top + 2, top + 3);
            ffi::lua_pushvalue(state, key);
            let is_struct = match ffi::lua_rawget(state, layouts) {
                ffi::LUA_TNUMBER => false,
                ffi::LUA_TTABLE
                    if ffi::lua_istable(state, value) != 0
                        && ffi::lua_getmetatable(state, value) == 0 =>
                {
                    true
                }
                _ => return None,
            };
            let fields =
                if is_struct { ffi::lua_rawlen(state, layout).saturating_sub(1) } else { 0 };
            let fields = c_int::from(u16::try_from(fields).ok()?);
            if ffi::lua_checkstack(state, fields + ffi::LUA_MINSTACK) == 0 {
                return None;
            }
            for at in 0..fields {
                ffi::lua_rawgeti(state, layout, (at + 2).into());
                ffi::lua_rawget(state, value);
            }
            // The key goes on top for the next entry, and the view replaces it below.
            ffi::lua_pushvalue(state, key);
            if is_struct {
                ffi::lua_rawgeti(state, layout, 1);
                ffi::lua_replace(state, key);
                ffi::lua_remove(state, layout);
            } else {
                ffi::lua_copy(state, layout, key);
                ffi::lua_replace(state, layout);
            }
            top = value + fields;
        }
        Some(top)
    }
}
