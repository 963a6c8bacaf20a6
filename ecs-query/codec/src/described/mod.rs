//! The self-describing encoding: each value begins with a marker that says what it is.
//!
//! CBOR and MessagePack write `Some(None)`, `Some(())` and `None` alike, so this crate has its own
//! format. The format claims to be human-readable, because serde's buffer for `untagged`, `tag` and
//! `flatten` does. A type such as `IpAddr` would otherwise be written in one form and read in the
//! other.

mod decode;
mod encode;
mod load;
mod order;

use serde::de::Error;

pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;
pub use load::{Rewrite, read_described};

use crate::Reason;
use crate::read_back::RecordEncoder;

/// How deep values may nest. It bounds the stack that a file can make a reader use.
const MOST_DEPTH: usize = 256;

/// A longer name is written out each time, so that two bytes of a file never stand for much more.
const LONGEST_NAME: usize = 64;

/// The first byte of a value.
mod marker {
    pub(super) const END: u8 = 0;
    pub(super) const UNIT: u8 = 1;
    pub(super) const BOOL: u8 = 2;
    pub(super) const I8: u8 = 3;
    pub(super) const I16: u8 = 4;
    pub(super) const I32: u8 = 5;
    pub(super) const I64: u8 = 6;
    pub(super) const I128: u8 = 7;
    pub(super) const U8: u8 = 8;
    pub(super) const U16: u8 = 9;
    pub(super) const U32: u8 = 10;
    pub(super) const U64: u8 = 11;
    pub(super) const U128: u8 = 12;
    pub(super) const F32: u8 = 13;
    pub(super) const F64: u8 = 14;
    pub(super) const CHAR: u8 = 15;
    pub(super) const STRING: u8 = 16;
    pub(super) const BYTES: u8 = 17;
    pub(super) const NONE: u8 = 18;
    pub(super) const SOME: u8 = 19;
    pub(super) const SEQUENCE: u8 = 20;
    pub(super) const MAP: u8 = 21;
    pub(super) const NEW_NAME: u8 = 22;
    /// A new name, of a field that the type which wrote it does not read.
    pub(super) const NEW_UNREAD_NAME: u8 = 23;
    pub(super) const NAME: u8 = 24;
}

/// One value as a record of its own, which is not read back.
pub(crate) fn to_bytes(value: &impl serde::Serialize) -> Result<Vec<u8>, Reason> {
    let mut encoder = Encoder::empty();
    encoder.encode(value).map(|()| encoder.bytes().to_vec())
}

/// The depth one level further in.
#[inline]
fn deeper(depth: usize) -> Result<usize, Reason> {
    match depth < MOST_DEPTH {
        true => Ok(depth + 1),
        false => Err(Reason::custom(format_args!("it nests more than {MOST_DEPTH} deep"))),
    }
}
