//! Running a primitive as a C function of Lua.

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, slice};

use mlua::ffi::{self, lua_CFunction, lua_State};

use super::call::{Call, CallBuffers, Ending, VALUES};
use crate::rows::Progress;
use crate::state::{Outcome, ScriptWorld, WorldOwner};

/// The userdata through which the primitives of a world find it. It is their first upvalue.
struct Bridge {
    /// A primitive takes the world out while it runs, and the finaliser takes it permanently. Only
    /// the code that has taken it may write `buffers`.
    owner: Cell<Option<WorldOwner>>,
    buffers: UnsafeCell<CallBuffers>,
}

// Lua aligns a userdata for its own numbers and for pointers.
const _: () = assert!(align_of::<(Bridge, Loop)>() <= align_of::<(ffi::lua_Integer, usize)>());

macro_rules! primitives {
    ($($name:ident)*) => {
        [$({
            unsafe extern "C-unwind" fn function(state: *mut lua_State) -> c_int {
                // SAFETY: `push_primitives` made this closure, with the bridge and the table of
                // values as its upvalues.
                unsafe { enter(state, bridge(state), ScriptWorld::$name) }
            }
            (stringify!($name), function as lua_CFunction)
        }),*, ("begin", begin)]
    };
}

const PRIMITIVES: &[(&str, lua_CFunction)] = &primitives! {
    define own plan first read write count filter
    give give_plain get set encode exist remove
    renew update clear clear_all memory collect eids swap propagate group_add group_enable group_get
    nth temporary section load_eids load_section generate_eids
    descriptor_path draft_path drop_draft finish_draft
};

/// Pushes a table of the primitives of a world.
///
/// # Safety
/// It may raise a Lua error, and needs 8 free stack slots. `make` must not unwind.
pub(super) unsafe fn push_primitives(state: *mut lua_State, make: impl Fn() -> WorldOwner + Copy) {
    // SAFETY: the contract provides the stack slots and allows raising. The bridge owns nothing
    // until it has its finaliser, so an error leaks nothing.
    unsafe {
        let bridge = ffi::lua_newuserdatauv(state, size_of::<Bridge>(), 0).cast::<Bridge>();
        bridge.write(Bridge { owner: Cell::new(None), buffers: UnsafeCell::default() });
        ffi::lua_createtable(state, 0, 1);
        ffi::lua_pushvalue(state, -2);
        ffi::lua_pushcclosure(state, finalise, 1);
        ffi::lua_setfield(state, -2, c"__gc".as_ptr());
        ffi::lua_setmetatable(state, -2);
        (*bridge).owner.set(Some(make()));

        ffi::lua_newtable(state);
        ffi::lua_newtable(state);
        for &(name, function) in PRIMITIVES {
            ffi::lua_pushlstring(state, name.as_ptr().cast(), name.len());
            ffi::lua_pushvalue(state, -4);
            ffi::lua_pushvalue(state, -4);
            ffi::lua_pushcclosure(state, function, 2);
            ffi::lua_rawset(state, -3);
        }
        ffi::lua_replace(state, -3);
        ffi::lua_pop(state, 1);
    }
}

/// # Safety
/// The running function must have a bridge as its first upvalue, which keeps it alive.
unsafe fn bridge<'a>(state: *mut lua_State) -> &'a Bridge {
    // SAFETY: by the contract, the first upvalue is a live bridge.
    unsafe { &*ffi::lua_touserdata(state, ffi::lua_upvalueindex(1)).cast() }
}

/// The first upvalue of a loop's function. Passing these as arguments would cost a twentieth of a
/// row's time for each.
struct Loop {
    /// The function's third upvalue keeps the bridge alive.
    bridge: *const Bridge,
    progress: Progress,
}

/// `begin(plan, lease)`: returns the function of a new loop, which runs [`ScriptWorld::advance`].
unsafe extern "C-unwind" fn begin(state: *mut lua_State) -> c_int {
    // SAFETY: `push_primitives` gave this function its upvalues. Neither this frame nor a `Loop`
    // owns anything that an error could leak.
    unsafe {
        let progress =
            Progress::new(ffi::luaL_checkinteger(state, 1), ffi::luaL_checkinteger(state, 2));
        let new = Loop { bridge: bridge(state), progress };
        ffi::lua_newuserdatauv(state, size_of::<Loop>(), 0).cast::<Loop>().write(new);
        ffi::lua_pushvalue(state, VALUES);
        ffi::lua_pushvalue(state, ffi::lua_upvalueindex(1));
        ffi::lua_pushcclosure(state, advance, 3);
    }
    1
}

unsafe extern "C-unwind" fn advance(state: *mut lua_State) -> c_int {
    // SAFETY: `begin` gave this function its upvalues. A `Loop` is never borrowed mutably.
    unsafe {
        let this_loop = &*ffi::lua_touserdata(state, ffi::lua_upvalueindex(1)).cast::<Loop>();
        enter(
            state,
            &*this_loop.bridge,
            #[inline(always)]
            |world: &mut ScriptWorld, call: &mut Call<'_>| world.advance(call, &this_loop.progress),
        )
    }
}

/// The bridge's `__gc`. It uses its upvalue and not its argument, so it is sound to call at any
/// time.
unsafe extern "C-unwind" fn finalise(state: *mut lua_State) -> c_int {
    // SAFETY: `push_primitives` gave this function the bridge as its upvalue.
    let bridge = unsafe { bridge(state) };
    if let Some(_owner) = bridge.owner.take() {
        // SAFETY: this function has taken the world, so it may write the buffers. No destructor of
        // what the world owns can panic.
        unsafe { *bridge.buffers.get() = CallBuffers::default() };
    }
    0
}

/// # Safety
/// Lua must have just called a function that keeps `bridge` alive and has the table of values as
/// its second upvalue.
#[inline(always)]
unsafe fn enter(
    state: *mut lua_State,
    bridge: &Bridge,
    primitive: impl Fn(&mut ScriptWorld, &mut Call<'_>) -> Outcome + Copy,
) -> c_int {
    // SAFETY: `run` has the same contract. Once it has returned, this frame owns nothing, so
    // raising is allowed.
    unsafe {
        match run(state, bridge, primitive) {
            Some(Ending::Pushed(count)) => count,
            Some(ending) => finish(state, bridge.buffers.get(), ending),
            None => raise_plain(state, c"the world has been collected, or is in a call already"),
        }
    }
}

/// # Safety
/// As for [`enter`].
#[inline(always)]
unsafe fn run(
    state: *mut lua_State,
    bridge: &Bridge,
    primitive: impl Fn(&mut ScriptWorld, &mut Call<'_>) -> Outcome,
) -> Option<Ending> {
    let mut owner = bridge.owner.take()?;
    // SAFETY: the contract provides the Lua state. This function keeps the world until the call has
    // ended, so nothing else uses the buffers.
    let mut call = unsafe { Call::new(state, &mut *bridge.buffers.get()) };
    let outcome = catch_unwind(AssertUnwindSafe(|| owner.run(&mut call, primitive)));
    let ending = call.end(outcome.unwrap_or_else(|panic| Err(describe_panic(panic).into())));
    bridge.owner.set(Some(owner));
    Some(ending)
}

#[cold]
fn describe_panic(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    match text.or_else(|| panic.downcast_ref::<&str>().copied()) {
        Some(text) => format!("Rust code panicked: {text}"),
        None => {
            // Its destructor could panic again.
            mem::forget(panic);
            "Rust code panicked".to_owned()
        }
    }
}

/// Ends a call whose result or error is in the text buffer. Lua copies a new string before any
/// finaliser runs, so no other call changes `buffers` while this reads them.
///
/// # Safety
/// It may raise a Lua error. The call must have just ended with `ending`, and left its spare stack
/// slots free.
#[inline(never)]
unsafe fn finish(state: *mut lua_State, buffers: *mut CallBuffers, ending: Ending) -> c_int {
    // SAFETY: the contract provides the stack slots, and no reference into `buffers` is held across
    // a call into Lua.
    unsafe {
        let (text, len) = ((*buffers).text.as_ptr(), (*buffers).text.len());
        let copy = ffi::lua_pushlstring(state, text.cast(), len);
        (*buffers).text = Vec::new();
        match ending {
            Ending::Pushed(count) | Ending::Text(count) => count + 1,
            Ending::List => push_list(state, slice::from_raw_parts(copy.cast(), len)),
            Ending::Error => raise(state),
        }
    }
}

/// # Safety
/// It may raise a Lua error, and needs 2 free stack slots. `bytes` must be those of a string on the
/// stack.
unsafe fn push_list(state: *mut lua_State, bytes: &[u8]) -> c_int {
    let numbers = bytes.as_chunks().0;
    // SAFETY: the contract provides the two slots, allows raising, and keeps `bytes` alive.
    unsafe {
        ffi::lua_createtable(state, numbers.len().try_into().unwrap_or(0), 0);
        for (&number, at) in numbers.iter().zip(1..) {
            ffi::lua_pushinteger(state, i64::from_ne_bytes(number));
            ffi::lua_rawseti(state, -2, at);
        }
    }
    1
}

/// # Safety
/// It raises a Lua error, and needs 2 free stack slots.
#[cold]
pub(super) unsafe fn raise_plain(state: *mut lua_State, message: &CStr) -> ! {
    // SAFETY: the contract provides one slot for the message and one for `raise`.
    unsafe {
        ffi::lua_pushstring(state, message.as_ptr());
        raise(state)
    }
}

/// Raises the string on top of the stack, prefixed with the nearest source line outside the glue.
///
/// # Safety
/// It raises a Lua error, and needs a free stack slot.
#[cold]
pub(super) unsafe fn raise(state: *mut lua_State) -> ! {
    // SAFETY: the contract provides the slot. A zeroed `lua_Debug` is valid, and `lua_getinfo`
    // gives it a source of `srclen` bytes.
    unsafe {
        let (mut frame, mut level) = (mem::zeroed::<ffi::lua_Debug>(), 1);
        while ffi::lua_getstack(state, level, &mut frame) != 0 {
            ffi::lua_getinfo(state, c"Sl".as_ptr(), &mut frame);
            let source = slice::from_raw_parts(frame.source.cast::<u8>(), frame.srclen);
            if frame.currentline > 0 && !source.starts_with(b"=ecs/") {
                ffi::luaL_where(state, level);
                ffi::lua_insert(state, -2);
                ffi::lua_concat(state, 2);
                break;
            }
            level += 1;
        }
        ffi::lua_error(state)
    }
}
