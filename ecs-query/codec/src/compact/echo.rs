//! The quickest proof that a record reads back: each copy *echoes* its original.
//!
//! A copy echoes if it makes the original's serde calls in the same order, and would be written as
//! the bytes that it was read from. The calls say how the bytes divide into data, so the two then
//! tell serde the same. A value that does not echo, such as a hash map, may still be equal, which
//! [`read_back`](crate::read_back) finds out.

use std::hash::Hash;

use ecs_core::raw::Panics;
use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::encode::{is_varint, mix, name_word};
use super::refusal::{reason_for_refusal, take_value};
use crate::Reason;
use crate::calls::report;
use crate::listener::{Call, Listener};

/// Whether `record` gives an echo of each of the `originals`, and holds nothing else.
///
/// # Errors
/// If a value cannot be read.
pub(crate) fn echoes<T: Serialize + DeserializeOwned>(
    mut record: &[u8],
    originals: &[&[T]],
    panics: &mut Panics,
) -> Result<bool, Reason> {
    for slice in originals {
        for original in *slice {
            let start = record;
            let Ok(copy) = take_value(&mut record) else {
                return Err(reason_for_refusal::<T>(start));
            };
            let is_echo = is_echo(original, &copy, &start[..start.len() - record.len()]);
            panics.run(|| drop(copy));
            if !is_echo {
                return Ok(false);
            }
        }
    }
    Ok(record.is_empty())
}

#[inline]
fn is_echo<T: Serialize>(original: &T, copy: &T, read: &[u8]) -> bool {
    let mut of_copy = Calls(postcard::Serializer { output: Expected { rest: read, is_met: true } });
    let (Ok(calls), Ok(original_calls)) =
        (report(&mut of_copy, 0, copy), report(&mut Calls(()), 0, original))
    else {
        return false;
    };
    let Expected { rest, is_met } = of_copy.0.output;
    calls == original_calls && is_met && rest.is_empty()
}

/// Hashes every call in order, and hands the data to `D`. The compiler computes the hash ahead
/// where a type always makes the same calls.
struct Calls<D>(D);

trait DataSink {
    #[inline]
    fn put(&mut self, _data: impl Serialize) {}
}

impl DataSink for () {}

impl DataSink for postcard::Serializer<Expected<'_>> {
    #[inline]
    fn put(&mut self, data: impl Serialize) {
        data.serialize(self).expect("numbers and strings can always be compared");
    }
}

impl<D: DataSink> Listener for Calls<D> {
    #[inline]
    fn call(&mut self, hash: u64, call: Call) -> u64 {
        mix(hash, call as u64)
    }

    #[inline]
    fn data(&mut self, hash: u64, data: impl Serialize, _: impl Hash) -> u64 {
        self.0.put(data);
        hash
    }

    #[inline]
    fn name(&mut self, hash: u64, name: &'static str) -> u64 {
        mix(hash, name_word(name))
    }

    #[inline]
    fn choice(&mut self, hash: u64, choice: u32) -> u64 {
        mix(hash, choice.into())
    }

    #[inline]
    fn part(&mut self, parent: u64, part: u64) -> u64 {
        mix(parent, part)
    }
}

/// Compares bytes in place of writing them.
struct Expected<'a> {
    rest: &'a [u8],
    is_met: bool,
}

impl Expected<'_> {
    #[inline]
    fn expect(&mut self, bytes: &[u8]) {
        match self.rest.strip_prefix(bytes) {
            Some(rest) => self.rest = rest,
            None => {
                std::hint::cold_path();
                self.is_met = false;
            }
        }
    }
}

impl Flavor for Expected<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.expect(&[byte]);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match is_varint(bytes) {
            true => bytes.iter().for_each(|&byte| self.expect(&[byte])),
            false => self.expect(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Deserializer};

    use super::*;
    use crate::Encoding;

    fn echo<T: Serialize + DeserializeOwned>(values: &[T]) -> bool {
        let bytes = values.iter().flat_map(|value| Encoding::Compact.to_bytes(value).unwrap());
        echoes(&bytes.collect::<Vec<_>>(), &[values], &mut Panics::default()).unwrap()
    }

    #[test]
    fn faithful_copies_echo() {
        let value = |n: u64| (Some(n), [f32::NAN, -0.0], "é".repeat(n as usize), vec![n; 3]);
        assert!(echo(&[value(0), value(1), value(300)]));
    }

    #[test]
    fn a_copy_with_other_data_does_not_echo() {
        fn clamp<'de, D: Deserializer<'de>>(input: D) -> Result<f32, D::Error> {
            f32::deserialize(input).map(f32::abs)
        }
        #[derive(Serialize, Deserialize)]
        struct Size(#[serde(deserialize_with = "clamp")] f32);
        assert!(echo(&[Size(1.0), Size(0.0)]));
        assert!(!echo(&[Size(1.0), Size(-0.0)]));
    }

    #[test]
    fn a_copy_with_the_same_bytes_from_other_calls_does_not_echo() {
        #[derive(Serialize, Deserialize)]
        #[serde(from = "u8", untagged)]
        enum Either {
            Number(u8),
            Flag(bool),
        }
        impl From<u8> for Either {
            fn from(number: u8) -> Either {
                Either::Number(number)
            }
        }
        assert!(echo(&[vec![Either::Number(1), Either::Number(1)]]));
        assert!(!echo(&[vec![Either::Flag(true), Either::Number(1)]]));
        assert!(!echo(&[Some(Either::Flag(true))]));
    }

    #[test]
    fn a_record_with_bytes_left_over_does_not_echo() {
        assert!(!echoes(&[7, 0], &[&[7u8]], &mut Panics::default()).unwrap());
    }
}
