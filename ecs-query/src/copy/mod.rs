//! Copying and moving entities between worlds in memory.

// The docs list `World`'s methods in this order.
mod entity;
mod tree;

mod import;
mod restore;

mod adopt;
#[cfg(feature = "serde")]
mod relink;
