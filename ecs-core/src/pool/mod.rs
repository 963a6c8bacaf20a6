//! Values of one type in index order.
//!
//! [`RawPool`] owns the invariant that a slot holds a value exactly when its index is present.
//! The files here are its parts, and no other code can break it without `unsafe`.

mod clone;
mod columns;
mod dense;
mod exchange;
mod find;
mod memory;
mod page;
mod raw;
mod rebuild;
mod single;
mod slab;
mod slide;
mod sparse;
mod stash;
mod typed;
mod values;

pub use clone::Clones;
pub use raw::RawPool;
pub use stash::Stash;
pub use typed::Pool;
pub use values::Shape;
