//! The compact encoding, which is postcard, and the proof that a value in it can be read back.
//!
//! Postcard does not describe itself, so it writes much that it cannot read, or reads as something
//! else. The sure test is to decode each value and compare it with the original. That is done for
//! every type but the *plain* ones, whose `Deserialize` accepts whatever their `Serialize` gives.
//!
//! Made-up samples cannot show that a type is plain: one rare variant may be unreadable, and a
//! `Deserialize` that validates accepts most values. So the encoder notes the *call signature* of
//! each value: the serde calls that the value makes, without their data. The first value with each
//! signature is traced through its `Deserialize`. If one is not plain, every later value of the
//! type is read back.

mod decode;
mod echo;
mod encode;
mod refusal;
mod trace;

use serde::de::{DeserializeOwned, Error};

pub(crate) use decode::Decoder;
pub(crate) use echo::echoes;
pub(crate) use encode::Encoder;
pub use encode::Signatures;
pub(crate) use trace::{Verdict, examine};

use crate::{RECORD_BYTES, Reason};
use refusal::{reason_for_refusal, take_value};

/// Reads a record of `count` compact values, and converts each.
///
/// # Errors
/// If the bytes are malformed, `Stored` rejects them, or some are left over.
#[inline]
pub fn read_compact<Stored: DeserializeOwned, T>(
    mut bytes: &[u8],
    count: usize,
    convert: impl Fn(Stored) -> T,
) -> Result<Vec<T>, Reason> {
    let mut values = Vec::with_capacity(count.min(RECORD_BYTES / size_of::<T>().max(1)));
    for _ in 0..count {
        let Ok(value) = take_value(&mut bytes) else {
            return Err(reason_for_refusal::<Stored>(bytes));
        };
        values.push(convert(value));
    }
    if bytes.is_empty() { Ok(values) } else { Err(left_over()) }
}

#[cold]
pub(crate) fn left_over() -> Reason {
    Reason::custom("bytes are left over, so the type has changed without a new version")
}
