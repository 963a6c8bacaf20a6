//! The arguments and results of one call of a primitive.

use std::ffi::c_int;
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
pub(crate) struct Arg(pub(super) c_int);

impl Arg {
    pub(crate) const NIL: Arg = Arg(0);
}

/// The Lua types that primitives tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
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

/// What a primitive leaves to be done after it.
#[derive(Default)]
pub(super) struct Deferred {
    /// Slots of the table of values, each with the argument that it is to hold.
    pub(super) stores: Vec<(u32, Arg)>,
    /// The bytes of a reply, or of an error.
    pub(super) text: Vec<u8>,
}

/// How a call ends.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// With so many results.
    Pushed(c_int),
    /// With so many, and then the text.
    Text(c_int),
    /// With a list of the native 64-bit numbers in the text.
    List,
    /// With the text as an error.
    Error,
}

/// Reads arguments from left to right, and pushes results. No method raises, or runs Lua code.
pub(crate) struct Call<'a> {
    state: *mut lua_State,
    given: c_int,
    taken: c_int,
    pushed: c_int,
    /// How many results the stack has room for.
    room: c_int,
    ending: Option<Ending>,
    deferred: &'a mut Deferred,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `state` must be in a primitive's C function, which has pushed nothing, and uses its stack
    /// through nothing else during `'a`.
    #[inline]
    pub(super) unsafe fn new(state: *mut lua_State, deferred: &'a mut Deferred) -> Call<'a> {
        // SAFETY: the caller vouches for the state.
        let given = unsafe { ffi::lua_gettop(state) };
        // An error for want of memory may have left some.
        deferred.stores.clear();
        let room = ffi::LUA_MINSTACK - SPARE;
        Call { state, given, taken: 0, pushed: 0, room, ending: None, deferred }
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
        (self.deferred.text, self.ending) = (message.into(), Some(Ending::Error));
    }

    /// Whether an argument has yet to be taken.
    #[inline]
    pub(crate) fn has_more(&self) -> bool {
        self.taken < self.given
    }

    /// The next argument. Past the last, they are nil.
    #[inline]
    pub(crate) fn take(&mut self) -> Arg {
        if !self.has_more() {
            return Arg::NIL;
        }
        self.taken += 1;
        Arg(self.taken)
    }

    /// Adds arguments for each entry of `table`, as `append_components` in the glue would list them.
    /// `layouts` has a view under each name, or a struct's view and the names of its fields. It adds none
    /// and returns `false` if a name has no layout, or if a table has a metatable.
    pub(crate) fn spread(&mut self, table: Arg, layouts: Arg) -> bool {
        if self.pushed > 0 || self.kind(table) != Kind::Table || self.kind(layouts) != Kind::Table {
            return false;
        }
        // SAFETY: both are tables, and nothing is above the arguments.
        let top = unsafe { spread(self.state, table.0, layouts.0, self.given) };
        self.given = top.unwrap_or(self.given);
        // SAFETY: it drops only what was pushed there, of which nothing is to be closed.
        unsafe { ffi::lua_settop(self.state, self.given) };
        top.is_some()
    }

    #[inline]
    fn has(&self, arg: Arg) -> bool {
        (arg.0 - 1).cast_unsigned() < self.given.cast_unsigned()
    }

    #[inline]
    pub(crate) fn kind(&self, arg: Arg) -> Kind {
        if !self.has(arg) {
            return Kind::Nil;
        }
        // SAFETY: the argument is on the stack, and looking at it cannot raise.
        match unsafe { ffi::lua_type(self.state, arg.0) } {
            ffi::LUA_TBOOLEAN => Kind::Boolean,
            ffi::LUA_TLIGHTUSERDATA => Kind::Pointer,
            ffi::LUA_TNUMBER => Kind::Number,
            ffi::LUA_TSTRING => Kind::String,
            ffi::LUA_TTABLE => Kind::Table,
            ffi::LUA_TFUNCTION => Kind::Function,
            ffi::LUA_TUSERDATA => Kind::Userdata,
            ffi::LUA_TTHREAD => Kind::Thread,
            _ => Kind::Nil,
        }
    }

    /// An integer, or whatever Lua would convert to one.
    #[inline]
    pub(crate) fn whole(&self, arg: Arg) -> Option<i64> {
        let mut is_whole = 0;
        // SAFETY: as in `kind`. Converting a string allocates nothing.
        let number =
            self.has(arg).then(|| unsafe { ffi::lua_tointegerx(self.state, arg.0, &mut is_whole) });
        number.filter(|_| is_whole != 0)
    }

    /// An integer, and not `3.0` or `"3"`.
    #[inline]
    pub(crate) fn integer(&self, arg: Arg) -> Option<i64> {
        // SAFETY: as in `kind`.
        let is_integer = self.has(arg) && unsafe { ffi::lua_isinteger(self.state, arg.0) } != 0;
        if is_integer { self.whole(arg) } else { None }
    }

    #[inline]
    pub(crate) fn number(&self, arg: Arg) -> Option<f64> {
        // SAFETY: as in `kind`.
        (self.kind(arg) == Kind::Number).then(|| unsafe { ffi::lua_tonumber(self.state, arg.0) })
    }

    /// Whether it is neither nil nor false.
    #[inline]
    pub(crate) fn is_true(&self, arg: Arg) -> bool {
        // SAFETY: as in `kind`.
        self.has(arg) && unsafe { ffi::lua_toboolean(self.state, arg.0) } != 0
    }

    #[inline]
    pub(crate) fn boolean(&self, arg: Arg) -> Option<bool> {
        (self.kind(arg) == Kind::Boolean).then(|| self.is_true(arg))
    }

    /// The address in a light userdata.
    pub(crate) fn pointer(&self, arg: Arg) -> Option<usize> {
        // SAFETY: as in `kind`.
        let address = || unsafe { ffi::lua_touserdata(self.state, arg.0) }.expose_provenance();
        (self.kind(arg) == Kind::Pointer).then(address)
    }

    #[inline]
    pub(crate) fn bytes(&self, arg: Arg) -> Option<&'a [u8]> {
        let mut len = 0;
        // SAFETY: as in `kind`. It is a string already, so nothing is converted. Its bytes do not
        // change or move while it is on the stack, which is for all of `'a`.
        (self.kind(arg) == Kind::String).then(|| unsafe {
            slice::from_raw_parts(ffi::lua_tolstring(self.state, arg.0, &mut len).cast(), len)
        })
    }

    /// An argument as an error names it.
    #[cold]
    pub(crate) fn describe(&self, arg: Arg) -> String {
        if let Some(number) = self.integer(arg) {
            return number.to_string();
        }
        let words = match self.kind(arg) {
            Kind::Number => return format!("{:?}", self.number(arg).unwrap_or_default()),
            Kind::Boolean => return self.is_true(arg).to_string(),
            Kind::Nil => "nil",
            Kind::Pointer => "a light userdata",
            Kind::String => "a string",
            Kind::Table => "a table",
            Kind::Function => "a function",
            Kind::Userdata => "a full userdata",
            Kind::Thread => "a coroutine",
        };
        words.to_owned()
    }

    /// Lets `push` add one result, or has the call fail if the stack cannot grow.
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
        // SAFETY: it does not raise, and a collection that it needs runs no finaliser.
        let has_grown = unsafe { ffi::lua_checkstack(self.state, STEP + SPARE) } != 0;
        match has_grown {
            true => self.room += STEP,
            false => self.fail("Lua's stack has no room for the results".to_owned()),
        }
        has_grown
    }

    #[inline]
    pub(crate) fn push_nil(&mut self) {
        // SAFETY: `push` has seen to the room, and this allocates nothing.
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
        // SAFETY: as in `push_nil`. Lua never follows it.
        self.push(|state| unsafe { ffi::lua_pushlightuserdata(state, pointer) });
    }

    /// Pushes what the table of values has in `slot`, without what this call is yet to store.
    #[inline]
    pub(crate) fn push_stored(&mut self, slot: u32) {
        // SAFETY: as in `push_nil`. The upvalue is a table.
        self.push(|state| unsafe { _ = ffi::lua_rawgeti(state, VALUES, slot.into()) });
    }

    /// Has the table of values hold an argument in `slot`, once the call ends in any way.
    #[inline]
    pub(crate) fn store(&mut self, slot: u32, arg: Arg) {
        self.deferred.stores.push((slot, if self.has(arg) { arg } else { Arg::NIL }));
    }

    /// Gives a string as the last result.
    pub(crate) fn reply_bytes(&mut self, bytes: Vec<u8>) {
        (self.deferred.text, self.ending) = (bytes, Some(Ending::Text(self.pushed)));
    }

    /// Gives a list of integers as the only result.
    pub(crate) fn reply_list(&mut self, numbers: impl Iterator<Item = u64>) {
        self.deferred.text = numbers.flat_map(u64::to_ne_bytes).collect();
        self.ending = Some(Ending::List);
    }
}
