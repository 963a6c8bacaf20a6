//! The module in the Lua that mlua builds.

mod clusters;
mod files;
mod game;
mod lending;
mod model;
mod numbers;
mod scripts;
