//! The values of users' types as bytes, and the proof that they can be read back.
//!
//! Postcard does not describe itself, so it writes much that it cannot read, or reads as something
//! else. The sure test is to decode each value and compare it with the original. That is done for
//! every type but the *plain* ones, whose readers accept whatever their writers give.
//!
//! Whether a type is plain cannot be told from made-up samples: one rare variant may be unreadable,
//! and a reader that validates accepts most values. So the encoder notes the *shape* of each value,
//! which is the serde calls that it makes, without their data. The first value of each shape is
//! traced through its reader, and one that is not plain ends the trust in its type.

mod calls;
mod compare;
mod decode;
mod encode;
mod origin;
mod trace;

use std::any::type_name;

use ecs_core::raw::Panics;
use serde::Serialize;
use serde::de::{DeserializeOwned, Error};

pub(super) use decode::Decoder;
pub(super) use encode::Shapes;

use super::SaveError;
use compare::Digest;
use encode::Encoder;
use trace::Verdict;

/// Why a value could not be written or read. It keeps the message of the user's type.
pub(super) type Reason = serde::de::value::Error;

/// A record of values ends once it has this many bytes, so that it stays in the cache.
pub(super) const RECORD_BYTES: usize = 64 * 1024;

/// Another thread may change a value and change it back while it is compared. Rarely so often.
const ATTEMPTS: usize = 3;

/// Takes the number of values in a record, and their bytes.
pub(super) type Emit<'a> = &'a mut dyn FnMut(u32, &[u8]) -> Result<(), SaveError>;

/// Cuts values into records, and lets none pass that would not read back equal.
pub(super) struct Records<'a, 'v, T> {
    /// The type's registered name.
    name: &'a str,
    encoder: Encoder,
    /// The values of the record at hand.
    originals: Vec<&'v [T]>,
    /// Whether one of them was too large to trace.
    has_untraced: bool,
    emit: Emit<'a>,
    /// Those of the copies' destructors, which must not stop the caller half way.
    panics: &'a mut Panics,
}

impl<'a, 'v, T: Serialize + DeserializeOwned> Records<'a, 'v, T> {
    pub(super) fn new(
        name: &'a str,
        shapes: Shapes,
        emit: Emit<'a>,
        panics: &'a mut Panics,
    ) -> Self {
        let (encoder, originals) = (Encoder::new(shapes), Vec::new());
        Records { name, encoder, originals, has_untraced: false, emit, panics }
    }

    pub(super) fn push(&mut self, mut values: &'v [T]) -> Result<(), SaveError> {
        while !values.is_empty() {
            let count =
                self.encoder.encode_some(values).map_err(|why| self.error("written", why))?;
            let (done, rest) = values.split_at(count);
            if self.encoder.shapes.has_new() {
                match trace::examine(&done[count - 1], self.panics) {
                    Verdict::Plain => self.encoder.shapes.accept_new(),
                    Verdict::NotPlain => self.encoder.shapes.distrust(),
                    Verdict::TooLarge => {
                        self.encoder.shapes.forget_new();
                        self.has_untraced = true;
                    }
                }
            }
            self.originals.push(done);
            if self.encoder.bytes().len() >= RECORD_BYTES {
                self.end_record()?;
            }
            values = rest;
        }
        Ok(())
    }

    /// Ends the last record, and returns what has been learnt of the type.
    pub(super) fn finish(mut self) -> Result<Shapes, SaveError> {
        if !self.originals.is_empty() {
            self.end_record()?;
        }
        Ok(self.encoder.shapes)
    }

    fn end_record(&mut self) -> Result<(), SaveError> {
        if std::mem::take(&mut self.has_untraced) || !self.encoder.shapes.is_trusted() {
            self.read_back().map_err(|why| self.error("read back", why))?;
        }
        let count = self.originals.drain(..).map(<[T]>::len).sum::<usize>();
        (self.emit)(count as u32, self.encoder.bytes())?;
        self.encoder.clear();
        Ok(())
    }

    /// Reads the record as a load would, and fails unless it gives the originals.
    fn read_back(&mut self) -> Result<(), Reason> {
        let (mut input, digest) = (Decoder::new(self.encoder.bytes()), Digest::default());
        let mut are_equal = true;
        for original in self.originals.iter().copied().flatten() {
            let copy = T::deserialize(&mut input)?;
            are_equal &= digest.are_equal(original, &copy);
            self.panics.run(|| drop(copy));
        }
        are_equal &= input.is_at_end();
        for _ in 0..ATTEMPTS {
            are_equal = are_equal || self.rewrite_and_compare(&digest)?;
        }
        if are_equal { Ok(()) } else { Err(Reason::custom("it would come back as another value")) }
    }

    /// Writes the record anew, with a look at each original before and after, which tells what
    /// changes by itself from what reading changes.
    fn rewrite_and_compare(&mut self, digest: &Digest) -> Result<bool, Reason> {
        let originals = self.originals.iter().copied().flatten();
        let (mut encoder, mut written) = (Encoder::without_shapes(), Vec::new());
        for original in originals.clone() {
            let before = digest.profile(original)?;
            encoder.encode(original)?;
            written.push((before, encoder.bytes().len()));
        }
        let mut input = Decoder::new(encoder.bytes());
        for (original, (before, end)) in originals.zip(written) {
            let copy = T::deserialize(&mut input)?;
            let read = digest.profile(&copy);
            self.panics.run(|| drop(copy));
            let is_in_step = end + input.bytes_left() == encoder.bytes().len();
            if !is_in_step || !before.is_matched_by(&read?, &digest.profile(original)?) {
                return Ok(false);
            }
        }
        self.encoder.take_bytes_of(encoder);
        Ok(true)
    }

    #[cold]
    fn error(&self, step: &str, why: Reason) -> SaveError {
        let rust_name = type_name::<T>();
        SaveError::value(
            self.name,
            format!(
                "a `{rust_name}` cannot be {step}: {why}. Correct the value if it is invalid. \
                 Otherwise avoid serde's `tag`, `untagged`, `flatten`, `skip_serializing_if` and \
                 skipped variants in the type, convert it with `#[serde(into, try_from)]`, or \
                 register it with `not_saved`"
            ),
        )
    }
}
