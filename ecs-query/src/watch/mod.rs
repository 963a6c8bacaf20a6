//! What happened to the values of a type, for any number of readers.
//!
//! A write only sets a bit in the type's [`Log`], however many read it. The first reader to come
//! *seals* those bits into a segment of the history, by eid. Each reader holds a [`Bookmark`]
//! there.

// The docs list `World`'s methods in this order.
mod tracking;
mod watcher;

mod dynamic;
mod history;
mod log;
mod runs;

pub use dynamic::DynWatcher;
pub(crate) use history::Bookmark;
pub(crate) use log::Log;
pub(crate) use runs::Effect;
pub use watcher::{Cause, Changes, Watcher};
