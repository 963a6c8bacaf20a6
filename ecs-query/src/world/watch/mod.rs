//! Finding out what has changed.
//!
//! `tracking.rs` turns on the change tags. `watcher.rs` and `dynamic.rs` have the watchers, which
//! read the logs in `store/follow/log/`.

// The docs list `World`'s methods in this order.
mod tracking;
mod watcher;

mod dynamic;

pub use dynamic::DynWatcher;
pub use watcher::{Changes, Watcher};
