//! The module in the Lua that mlua builds.

mod lending;
mod model;
mod scripts;
