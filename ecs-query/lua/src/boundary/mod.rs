//! All use of Lua's C interface.
//!
//! A Lua error jumps over Rust frames without dropping anything, and an allocation in Lua may run a
//! finaliser, which may call back. So the module has two halves. The *glue*, in Lua, does
//! everything that involves tables and users' functions. The *primitives*, in safe Rust, take and
//! return scalars through a [`Call`], none of whose methods can raise an error. Whatever can raise,
//! such as making a string, is done here after the primitive has returned, in frames that own and
//! borrow nothing.
//!
//! No script can reach the primitives without the `debug` library. They check every argument even
//! so.
#![allow(unsafe_code)]

mod bridge;
mod call;
mod open;
mod paths;
mod pointers;
mod spread;

pub(crate) use call::{Arg, Call, LuaType};
pub(crate) use open::{glue_function, primitives_of};
pub use open::{luaopen_ecs, luaopen_ecs_core, preload};
pub(crate) use paths::native_path;
pub(crate) use pointers::record_minted;
