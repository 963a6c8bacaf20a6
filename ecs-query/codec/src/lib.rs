#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod calls;
mod checksum;
mod compact;
mod compare;
mod described;
mod encoding;
mod fields;
mod guess;
mod listener;
mod read_back;
mod records;
mod shape;
#[cfg(feature = "text")]
pub mod text;
mod tree;

pub use calls::Bytes;
pub use checksum::for_checksum;
pub use compact::{Signatures, read_compact};
pub use described::{Rewrite, read_described};
pub use encoding::{Encoding, Reader};
pub use fields::{put, take};
pub use records::{CompactRecords, DescribedRecords, Emit, RECORD_BYTES, RecordError};
pub use shape::{FieldType, Shape, ShapeError};
pub use tree::{Misread, Replay, ReplayError, ReplayLog, Reread, Rounding, Tree, audit};

/// Why a value could not be written or read. It keeps the message of the user's type.
pub type Reason = serde::de::value::Error;
