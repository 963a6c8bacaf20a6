//! Saved worlds and cells. `docs/formats.md` specifies the bytes.

// The docs list `World`'s methods in this order.
mod snapshot;

#[cfg(not(target_family = "wasm"))]
mod path;

mod with_cells;

mod checksum;
mod clusters;
mod defined;
mod format;
mod frame;
mod grouping;
mod load;
mod read;
mod relink;
#[cfg(not(target_family = "wasm"))]
mod replace;
mod set;
mod shape;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod system;
pub(crate) mod value;
mod write;

pub use checksum::Checksum;
pub(crate) use defined::Saving;
#[cfg(feature = "text")]
pub(crate) use defined::{FieldAmong, Fill, PlainValue};
pub(crate) use format::{Format, Names};
pub(crate) use frame::{ARCHIVE_ID, Contents, USUAL, Writer};
pub(crate) use read::read;
#[cfg(feature = "archive")]
pub(crate) use read::{for_each_heading, read_into, resolve};
pub(crate) use replace::Target;
#[cfg(feature = "archive")]
pub(crate) use replace::follow_links;
pub(crate) use shape::Shape;
#[cfg(feature = "archive")]
pub(crate) use system::is_at;
pub(crate) use system::{Claim, sync};
#[cfg(feature = "text")]
pub(crate) use value::{
    AnyNode, Bytes, Complaint, Misread, Node, Notes, Reason, Replay, Rounding, audit,
    comes_back_compact, is_buffer, is_copy,
};
pub use with_cells::Salvage;
pub(crate) use write::{Encoded, Saver};
