//! Saved worlds and chunks. `docs/formats.md` specifies the bytes.

// The docs list `World`'s methods in this order.
mod snapshot;

#[cfg(not(target_family = "wasm"))]
mod path;

mod with_cells;

mod checksum;
mod clusters;
mod frame;
mod grouping;
mod read;
#[cfg(not(target_family = "wasm"))]
mod replace;
mod set;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod system;
mod write;

pub use checksum::Checksum;
pub use with_cells::Salvage;

// What the archive uses.
#[cfg(feature = "archive")]
pub(crate) use {
    frame::{ARCHIVE_ID, Contents, USUAL_FORMAT, Writer},
    read::{for_each_heading, read, read_into, resolve},
    write::{Encoded, Saver},
};
#[cfg(all(feature = "archive", not(target_family = "wasm")))]
pub(crate) use {
    replace::{Target, follow_links},
    system::{Claim, is_at, sync},
};
