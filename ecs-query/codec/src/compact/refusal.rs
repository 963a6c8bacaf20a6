//! Reading values with an error that holds nothing, and finding the reason afterwards.
//!
//! An error that holds a message shares its bytes with the value in each `Result`. The compiler
//! then copies values in pieces that straddle their fields, and the processor stalls on each.

use std::fmt;

use serde::de::{DeserializeOwned, Error};

use super::decode::{Decoder, Witness};
use super::trace::decoder_with_reasons;
use crate::Reason;

/// A value could not be read. [`reason_for_refusal`] says why.
#[derive(Debug)]
pub(crate) struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value cannot be read")
    }
}

impl std::error::Error for Refused {}

impl Error for Refused {
    #[cold]
    fn custom<T: fmt::Display>(_: T) -> Refused {
        Refused
    }
}

/// The witness of a decoder that fails with [`Refused`].
pub(crate) struct Terse;

impl Witness for Terse {
    type Error = Refused;
}

/// Reads a value from the front of `bytes`, which stay as they are if that fails.
#[inline]
pub(super) fn take_value<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, Refused> {
    let mut input = Decoder::with_witness(bytes, Terse);
    let value = T::deserialize(&mut input)?;
    *bytes = input.rest();
    Ok(value)
}

/// Reads a value that was refused again, to get the message of its type.
#[cold]
pub(super) fn reason_for_refusal<T: DeserializeOwned>(bytes: &[u8]) -> Reason {
    let again = T::deserialize(&mut decoder_with_reasons(bytes));
    again.err().unwrap_or_else(|| Reason::custom("its `Deserialize` fails only at times"))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use crate::read_compact;

    #[test]
    fn a_refusal_has_the_message_of_the_value_at_fault() {
        #[derive(Debug, Deserialize)]
        #[serde(try_from = "u8")]
        struct Even;
        impl TryFrom<u8> for Even {
            type Error = String;

            fn try_from(number: u8) -> Result<Even, String> {
                if number.is_multiple_of(2) { Ok(Even) } else { Err(format!("{number} is odd")) }
            }
        }
        let outcome = read_compact(&[2, 4, 6, 7, 9, 2], 3, |pair: (Even, Even)| pair);
        assert_eq!(outcome.unwrap_err().to_string(), "7 is odd");
    }
}
