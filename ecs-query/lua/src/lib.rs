#![doc = include_str!("../README.md")]

mod boundary;
mod bulk;
mod entities;
mod expose;
mod files;
mod host;
mod ranks;
mod rows;
mod scalar;
mod sections;
mod shelf;
mod spawns;
mod state;
mod types;
mod view;

#[doc(no_inline)]
pub use mlua;

pub use boundary::preload;
#[doc(hidden)]
pub use boundary::{luaopen_ecs, luaopen_ecs_core};
pub use expose::{FieldType, Fields};
pub use host::Host;
