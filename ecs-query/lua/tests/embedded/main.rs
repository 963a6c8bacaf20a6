//! The module in the Lua that mlua builds.

mod clusters;
mod game;
mod lending;
mod model;
mod scripts;
