//! Numbers and strings as postcard, for the headings of records and for shapes.

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Appends numbers and strings as postcard.
///
/// # Panics
/// If `fields` fails to serialize, which numbers, strings and tuples of them never do.
#[inline]
pub fn put(bytes: &mut Vec<u8>, fields: impl Serialize) {
    fields.serialize(&mut postcard::Serializer { output: Append(bytes) }).expect("plain fields");
}

/// Reads fields from the front of `bytes`, or returns `None` if they are malformed or cut off.
#[inline]
pub fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (fields, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(fields)
}
