//! Learning what has changed: change tags, and watchers. `store/follow/log` keeps what watchers read.

// The docs list `World`'s methods in this order.
mod tracking;
mod watcher;

mod dynamic;

pub use dynamic::DynWatcher;
pub use watcher::{Changes, Watcher};
