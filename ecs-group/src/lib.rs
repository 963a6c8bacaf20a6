#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod chain;
mod codec;
mod delta;
mod demand;
mod group;
mod groups;
mod iter;
mod liveness;
mod piece;
mod recorder;
mod reverse;
mod runs;
mod table;
#[doc(hidden)]
pub mod varint;

pub use codec::{CodecError, Decoder, decode, decode_into, encode, encode_into};
#[doc(hidden)]
pub use delta::GroupDelta;
pub use group::Group;
pub use groups::Groups;
#[doc(hidden)]
pub use groups::Lap;
pub use iter::Iter;
pub use liveness::Liveness;
