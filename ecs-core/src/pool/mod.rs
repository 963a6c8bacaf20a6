//! Values of one type in index order.
//!
//! [`RawPool`] owns the invariant that a slot holds a value exactly when its index is present. No
//! code outside this module can break that without `unsafe`. Inside it, only `raw`, `clone`,
//! `stash` and `typed` treat a slot as a value. The other files keep the directory and move bytes,
//! through the bounds-checked methods of `ValueBuffer`.

mod buffer;
mod clone;
mod columns;
mod dense;
mod directory;
mod find;
mod forget;
mod memory;
mod page;
mod pick;
mod raw;
mod rebuild;
mod shift;
mod slab;
mod slide;
mod sparse;
mod stash;
mod typed;

pub use buffer::ValueLayout;
pub use clone::Clones;
pub use raw::RawPool;
pub use stash::Stash;
pub use typed::Pool;
