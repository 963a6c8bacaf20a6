//! Writing and reading single values in an encoding that is chosen at run time.

use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeSeed, Error};

use crate::{Reason, compact, described};

/// How the values of a type are written. The numbers are those in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Postcard.
    Compact = 0,
    /// With the names of fields and variants, and a marker before each value.
    SelfDescribing = 1,
}

impl Encoding {
    /// Encodes one value as a record of its own, without checking that it reads back.
    ///
    /// # Errors
    /// If the value's `Serialize` fails, or the encoding cannot hold the value.
    pub fn to_bytes(self, value: &impl Serialize) -> Result<Vec<u8>, Reason> {
        match self {
            Encoding::Compact => postcard::to_extend(value, Vec::new()).map_err(Reason::custom),
            Encoding::SelfDescribing => described::to_bytes(value),
        }
    }
}

/// Reads the values of a record one by one. Unlike [`read_described`](crate::read_described), it
/// does not [audit](crate::audit) them.
pub struct Reader<'de>(AnyDecoder<'de>);

enum AnyDecoder<'de> {
    Compact(compact::Decoder<'de>),
    SelfDescribing(described::Decoder<'de>),
}

impl<'de> Reader<'de> {
    /// Starts at the first value of a record.
    #[inline]
    pub fn new(bytes: &'de [u8], encoding: Encoding) -> Reader<'de> {
        Reader(match encoding {
            Encoding::Compact => AnyDecoder::Compact(compact::Decoder::new(bytes)),
            Encoding::SelfDescribing => AnyDecoder::SelfDescribing(described::Decoder::new(bytes)),
        })
    }

    /// Reads the next value.
    ///
    /// # Errors
    /// If the bytes are malformed, or `seed` rejects them.
    #[inline]
    pub fn read<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Reason> {
        match &mut self.0 {
            AnyDecoder::Compact(input) => seed.deserialize(input),
            AnyDecoder::SelfDescribing(input) => input.seeded(seed),
        }
    }

    /// Ends the record.
    ///
    /// # Errors
    /// If bytes are left over.
    #[inline]
    pub fn finish(self) -> Result<(), Reason> {
        let is_at_end = match self.0 {
            AnyDecoder::Compact(input) => input.is_at_end(),
            AnyDecoder::SelfDescribing(input) => input.is_at_end(),
        };
        if is_at_end { Ok(()) } else { Err(compact::left_over()) }
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
