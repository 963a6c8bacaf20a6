//! The arguments and results of one call of a primitive.

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::{ptr, slice};

use mlua::ffi::{self, lua_State};

use super::spread::spread;
use crate::state::Outcome;

/// The upvalue of each primitive that is the table of its world's Lua values, by slot.
pub(super) const VALUES: c_int = ffi::lua_upvalueindex(2);

/// Stack slots that are kept free for ending a call.
const SPARE: c_int = 4;

/// The position of an argument, or zero for one that was not given.
#[derive(Clone, Copy)]
pub(crate) struct Arg(c_int);

impl Arg {
    pub(crate) const NIL: Arg = Arg(0);
}

/// The Lua types that primitives tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LuaType {
    Nil,
    Boolean,
    Pointer,
    Number,
    String,
    Table,
    Function,
    Userdata,
    Thread,
}

/// What a world keeps from one call to the next.
#[derive(Default)]
pub(super) struct CallBuffers {
    /// The table of values has a non-nil value under each key from 1 to this.
    slots: u32,
    /// The bytes of a reply, or of an error.
    pub(super) text: Vec<u8>,
}

/// `(table, first, last)`: stores `false` under each of those keys.
unsafe extern "C-unwind" fn fill(state: *mut lua_State) -> c_int {
    // SAFETY: `Call::add_slots` calls it with such arguments, in protected mode, and it owns
    // nothing.
    unsafe {
        for key in ffi::lua_tointeger(state, 2)..=ffi::lua_tointeger(state, 3) {
            ffi::lua_pushboolean(state, 0);
            ffi::lua_rawseti(state, 1, key);
        }
    }
    0
}

/// How a call ends.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// With this many results.
    Pushed(c_int),
    /// With this many results, and then the text.
    Text(c_int),
    /// With a list of the native 64-bit numbers in the text.
    List,
    /// With the text as an error.
    Error,
}

/// Reads arguments from left to right, and pushes results. No method raises a Lua error. Only
/// [`add_slots`](Self::add_slots) can run Lua code, and that code cannot use this world.
pub(crate) struct Call<'a> {
    state: *mut lua_State,
    given: c_int,
    taken: c_int,
    pushed: c_int,
    /// How many results the stack has room for.
    room: c_int,
    ending: Option<Ending>,
    buffers: &'a mut CallBuffers,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `state` must be in a primitive's C function, which has pushed nothing, and `buffers` must
    /// belong to that primitive's world. Whatever else uses that stack during `'a` must leave it as
    /// it was, and not raise. mlua meets that condition if a game's hook calls it.
    #[inline]
    pub(super) unsafe fn new(state: *mut lua_State, buffers: &'a mut CallBuffers) -> Call<'a> {
        // SAFETY: by the contract, `state` is running a C function.
        let given = unsafe { ffi::lua_gettop(state) };
        let room = ffi::LUA_MINSTACK - SPARE;
        Call { state, given, taken: 0, pushed: 0, room, ending: None, buffers }
    }

    #[inline]
    pub(super) fn end(mut self, outcome: Outcome) -> Ending {
        if let Err(fault) = outcome {
            self.fail(*fault.0);
        }
        self.ending.unwrap_or(Ending::Pushed(self.pushed))
    }

    #[cold]
    fn fail(&mut self, message: String) {
        (self.buffers.text, self.ending) = (message.into(), Some(Ending::Error));
    }

    /// Whether an argument has yet to be taken.
    #[inline]
    pub(crate) fn has_more(&self) -> bool {
        self.taken < self.given
    }

    /// The next argument, or nil after the last.
    #[inline]
    pub(crate) fn take(&mut self) -> Arg {
        if !self.has_more() {
            return Arg::NIL;
        }
        self.taken += 1;
        Arg(self.taken)
    }

    /// Adds arguments for each entry of `table`, as `append_components` in the glue would list
    /// them. Under each name, `layouts` has a view, or a struct's view and the names of its fields.
    /// If a name has no layout, or a table has a metatable, this adds nothing and returns `false`.
    pub(crate) fn spread(&mut self, table: Arg, layouts: Arg) -> bool {
        if self.pushed > 0
            || self.lua_type(table) != LuaType::Table
            || self.lua_type(layouts) != LuaType::Table
        {
            return false;
        }
        // SAFETY: both are tables, and nothing is above the arguments.
        let top = unsafe { spread(self.state, table.0, layouts.0, self.given) };
        self.given = top.unwrap_or(self.given);
        // SAFETY: this pops only what `spread` pushed, and none of that is a to-be-closed value.
        unsafe { ffi::lua_settop(self.state, self.given) };
        top.is_some()
    }

    #[inline]
    fn has(&self, arg: Arg) -> bool {
        (arg.0 - 1).cast_unsigned() < self.given.cast_unsigned()
    }

    #[inline]
    pub(crate) fn lua_type(&self, arg: Arg) -> LuaType {
        if !self.has(arg) {
            return LuaType::Nil;
        }
        // SAFETY: the argument is on the stack, and looking at it cannot raise.
        match unsafe { ffi::lua_type(self.state, arg.0) } {
            ffi::LUA_TBOOLEAN => LuaType::Boolean,
            ffi::LUA_TLIGHTUSERDATA => LuaType::Pointer,
            ffi::LUA_TNUMBER => LuaType::Number,
            ffi::LUA_TSTRING => LuaType::String,
            ffi::LUA_TTABLE => LuaType::Table,
            ffi::LUA_TFUNCTION => LuaType::Function,
            ffi::LUA_TUSERDATA => LuaType::Userdata,
            ffi::LUA_TTHREAD => LuaType::Thread,
            _ => LuaType::Nil,
        }
    }

    /// An integer, or whatever Lua would convert to one.
    #[inline]
    pub(crate) fn whole(&self, arg: Arg) -> Option<i64> {
        let mut is_whole = 0;
        // SAFETY: as in `lua_type`. Converting a string allocates nothing.
        let number =
            self.has(arg).then(|| unsafe { ffi::lua_tointegerx(self.state, arg.0, &mut is_whole) });
        number.filter(|_| is_whole != 0)
    }

    /// An integer, and not `3.0` or `"3"`.
    #[inline]
    pub(crate) fn integer(&self, arg: Arg) -> Option<i64> {
        // SAFETY: as in `lua_type`.
        let is_integer = self.has(arg) && unsafe { ffi::lua_isinteger(self.state, arg.0) } != 0;
        if is_integer { self.whole(arg) } else { None }
    }

    #[inline]
    pub(crate) fn number(&self, arg: Arg) -> Option<f64> {
        // SAFETY: as in `lua_type`.
        (self.lua_type(arg) == LuaType::Number)
            .then(|| unsafe { ffi::lua_tonumber(self.state, arg.0) })
    }

    /// Whether the argument is neither nil nor false.
    #[inline]
    pub(crate) fn is_true(&self, arg: Arg) -> bool {
        // SAFETY: as in `lua_type`.
        self.has(arg) && unsafe { ffi::lua_toboolean(self.state, arg.0) } != 0
    }

    #[inline]
    pub(crate) fn boolean(&self, arg: Arg) -> Option<bool> {
        (self.lua_type(arg) == LuaType::Boolean).then(|| self.is_true(arg))
    }

    /// The address in a light userdata.
    pub(crate) fn pointer(&self, arg: Arg) -> Option<usize> {
        // SAFETY: as in `lua_type`.
        let address = || unsafe { ffi::lua_touserdata(self.state, arg.0) }.expose_provenance();
        (self.lua_type(arg) == LuaType::Pointer).then(address)
    }

    #[inline]
    pub(crate) fn bytes(&self, arg: Arg) -> Option<&'a [u8]> {
        let mut len = 0;
        // SAFETY: as in `lua_type`. It is a string already, so nothing is converted. Its bytes do
        // not change or move while it is on the stack, which is for all of `'a`.
        (self.lua_type(arg) == LuaType::String).then(|| unsafe {
            slice::from_raw_parts(ffi::lua_tolstring(self.state, arg.0, &mut len).cast(), len)
        })
    }

    /// Describes an argument for an error message.
    #[cold]
    pub(crate) fn describe(&self, arg: Arg) -> String {
        if let Some(number) = self.integer(arg) {
            return number.to_string();
        }
        let words = match self.lua_type(arg) {
            LuaType::Number => return format!("{:?}", self.number(arg).unwrap_or_default()),
            LuaType::Boolean => return self.is_true(arg).to_string(),
            LuaType::Nil => "nil",
            LuaType::Pointer => "a light userdata",
            LuaType::String => "a string",
            LuaType::Table => "a table",
            LuaType::Function => "a function",
            LuaType::Userdata => "a full userdata",
            LuaType::Thread => "a coroutine",
        };
        words.to_owned()
    }

    /// Lets `push` add one result, or makes the call fail if the stack cannot grow.
    #[inline]
    fn push(&mut self, push: impl FnOnce(*mut lua_State)) {
        if self.pushed < self.room || self.grow() {
            self.pushed += 1;
            push(self.state);
        }
    }

    #[cold]
    fn grow(&mut self) -> bool {
        const STEP: c_int = 64;
        // SAFETY: `lua_checkstack` does not raise, and a collection that it triggers runs no
        // finaliser.
        let has_grown = unsafe { ffi::lua_checkstack(self.state, STEP + SPARE) } != 0;
        match has_grown {
            true => self.room += STEP,
            false => self.fail("Lua's stack has no room for the results".to_owned()),
        }
        has_grown
    }

    #[inline]
    pub(crate) fn push_nil(&mut self) {
        // SAFETY: `push` has made room on the stack, and this allocates nothing.
        self.push(|state| unsafe { ffi::lua_pushnil(state) });
    }

    #[inline]
    pub(crate) fn push_boolean(&mut self, value: bool) {
        // SAFETY: as in `push_nil`.
        self.push(|state| unsafe { ffi::lua_pushboolean(state, value.into()) });
    }

    #[inline]
    pub(crate) fn push_integer(&mut self, value: i64) {
        // SAFETY: as in `push_nil`.
        self.push(|state| unsafe { ffi::lua_pushinteger(state, value) });
    }

    #[inline]
    pub(crate) fn push_number(&mut self, value: f64) {
        // SAFETY: as in `push_nil`.
        self.push(|state| unsafe { ffi::lua_pushnumber(state, value) });
    }

    pub(crate) fn push_pointer(&mut self, address: usize) {
        let pointer = ptr::with_exposed_provenance_mut(address);
        // SAFETY: as in `push_nil`. Lua never dereferences a light userdata.
        self.push(|state| unsafe { ffi::lua_pushlightuserdata(state, pointer) });
    }

    /// Pushes what the table of values has in `slot`. Slot 0 is nil.
    #[inline]
    pub(crate) fn push_stored(&mut self, slot: u32) {
        // SAFETY: as in `push_nil`. The upvalue is a table.
        self.push(|state| unsafe { _ = ffi::lua_rawgeti(state, VALUES, slot.into()) });
    }

    /// Adds slots to the table of values and returns their numbers, or `None` if Lua fails.
    #[cold]
    pub(crate) fn add_slots(&mut self) -> Option<RangeInclusive<u32>> {
        /// A larger step would save protected calls, and waste memory in small worlds.
        const STEP: u32 = 64;
        let (state, last) = (self.state, self.buffers.slots.checked_add(STEP)?);
        let first = self.buffers.slots + 1;
        // SAFETY: none of these raises, and the stack is left as it was. A debug hook may run
        // within the protected call, and so may a finaliser at the limit of C calls. Their errors
        // end at `lua_pcall`, and the bridge refuses them this world. Reserving stack space first
        // keeps the call from growing the stack, which could run any finaliser.
        unsafe {
            if ffi::lua_checkstack(state, 2 * ffi::LUA_MINSTACK) == 0 {
                return None;
            }
            ffi::lua_pushcfunction(state, fill);
            ffi::lua_pushvalue(state, VALUES);
            ffi::lua_pushinteger(state, first.into());
            ffi::lua_pushinteger(state, last.into());
            if ffi::lua_pcall(state, 3, 0, 0) != ffi::LUA_OK {
                ffi::lua_pop(state, 1);
                return None;
            }
        }
        self.buffers.slots = last;
        Some(first..=last)
    }

    /// Stores an argument in an existing slot, and returns `true`. For nil, it stores and returns
    /// `false`.
    #[inline]
    pub(crate) fn store(&mut self, slot: u32, arg: Arg) -> bool {
        assert!((1..=self.buffers.slots).contains(&slot));
        let is_value = self.lua_type(arg) != LuaType::Nil;
        // SAFETY: the stack has a spare slot. The table already has that key and keeps it, so it
        // does not grow.
        unsafe {
            match is_value {
                true => ffi::lua_pushvalue(self.state, arg.0),
                false => ffi::lua_pushboolean(self.state, 0),
            }
            ffi::lua_rawseti(self.state, VALUES, slot.into());
        }
        is_value
    }

    /// Returns a string to Lua as the last result.
    pub(crate) fn reply_bytes(&mut self, bytes: Vec<u8>) {
        (self.buffers.text, self.ending) = (bytes, Some(Ending::Text(self.pushed)));
    }

    /// Returns a list of integers to Lua as the only result.
    pub(crate) fn reply_list(&mut self, numbers: impl Iterator<Item = u64>) {
        self.buffers.text = numbers.flat_map(u64::to_ne_bytes).collect();
        self.ending = Some(Ending::List);
    }
}
