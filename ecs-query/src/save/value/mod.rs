//! The values of users' types as bytes, and the proof that they can be read back.
//!
//! Postcard does not describe itself, so it writes much that it cannot read, or reads as something
//! else. The sure test is to decode each value and compare it with the original. That is done for
//! every type but the *plain* ones, whose readers accept whatever their writers give.
//!
//! Whether a type is plain cannot be told from made-up samples: one rare variant may be unreadable,
//! and a reader that validates accepts most values. So the encoder notes the *pattern* of each
//! value, which is the serde calls that it makes, without their data. The first value of each
//! pattern is traced through its reader, and one that is not plain ends the trust in its type.
//!
//! Self-describing values are always decoded and compared.

mod audit;
mod calls;
mod compare;
mod decode;
pub(crate) mod described;
mod encode;
mod listener;
mod node;
mod origin;
mod read_back;
mod replay;
mod summing;
mod trace;

use std::any::type_name;

use ecs_core::raw::Panics;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use audit::{Misread, Rounding, audit};
pub(crate) use calls::Bytes;
pub(crate) use decode::Decoder;
pub(crate) use encode::Patterns;
#[cfg(feature = "text")]
pub(crate) use node::AnyNode;
pub(crate) use node::Node;
pub(crate) use origin::is_buffer;
#[cfg(feature = "text")]
pub(crate) use read_back::{comes_back_compact, is_copy};
pub(crate) use replay::{Complaint, Notes, Replay};
pub(crate) use summing::summing;

use crate::error::SaveError;
use encode::Encoder;
use read_back::{Record, read_back};
use trace::Verdict;

/// Why a value could not be written or read. It keeps the message of the user's type.
pub(crate) type Reason = serde::de::value::Error;

/// A record of values ends once it has this many bytes, so that it stays in the cache.
pub(super) const RECORD_BYTES: usize = 64 * 1024;

/// How the values of a type are written. The numbers are those in a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Compact = 0,
    SelfDescribing = 1,
}

/// Takes the number of values in a record, and their bytes.
pub(super) type Emit<'a> = &'a mut dyn FnMut(u32, &[u8]) -> Result<(), SaveError>;

/// Cuts compact values into records, and lets none pass that would not read back equal.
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
        patterns: Patterns,
        emit: Emit<'a>,
        panics: &'a mut Panics,
    ) -> Self {
        let (encoder, originals) = (Encoder::new(patterns), Vec::new());
        Records { name, encoder, originals, has_untraced: false, emit, panics }
    }

    pub(super) fn push(&mut self, mut values: &'v [T]) -> Result<(), SaveError> {
        while !values.is_empty() {
            let count =
                self.encoder.encode_some(values).map_err(|why| self.error("written", why))?;
            let (done, rest) = values.split_at(count);
            if self.encoder.patterns.has_new() {
                match trace::examine(&done[count - 1], self.panics) {
                    Verdict::Plain => self.encoder.patterns.accept_new(),
                    Verdict::NotPlain => self.encoder.patterns.distrust(),
                    Verdict::TooLarge => {
                        self.encoder.patterns.forget_new();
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
    pub(super) fn finish(mut self) -> Result<Patterns, SaveError> {
        if !self.originals.is_empty() {
            self.end_record()?;
        }
        Ok(self.encoder.finish())
    }

    fn end_record(&mut self) -> Result<(), SaveError> {
        if std::mem::take(&mut self.has_untraced) || !self.encoder.patterns.is_trusted() {
            read_back(&mut self.encoder, &self.originals, self.panics)
                .map_err(|why| self.error("read back", why))?;
        }
        let count = self.originals.drain(..).map(<[T]>::len).sum::<usize>();
        (self.emit)(count as u32, self.encoder.bytes())?;
        self.encoder.clear();
        Ok(())
    }

    #[cold]
    fn error(&self, step: &str, why: Reason) -> SaveError {
        let remedy = "register the type with `saved_self_describing`, which takes serde's `tag`, \
                      `untagged`, `flatten`, `skip_serializing_if` and skipped variants";
        refusal::<T>(self.name, step, why, remedy)
    }
}

/// Cuts self-describing values into records, and lets none pass that would not read back equal.
pub(super) struct DescribedRecords<'a, 'v, T> {
    name: &'a str,
    encoder: described::Encoder,
    originals: Vec<&'v [T]>,
    emit: Emit<'a>,
    panics: &'a mut Panics,
}

impl<'a, 'v, T: Serialize + DeserializeOwned> DescribedRecords<'a, 'v, T> {
    pub(super) fn new(name: &'a str, emit: Emit<'a>, panics: &'a mut Panics) -> Self {
        DescribedRecords { name, encoder: Record::empty(), originals: Vec::new(), emit, panics }
    }

    pub(super) fn push(&mut self, values: &'v [T]) -> Result<(), SaveError> {
        for value in values {
            self.encoder.encode(value).map_err(|why| self.error("written", why))?;
            self.originals.push(std::slice::from_ref(value));
            if self.encoder.bytes().len() >= RECORD_BYTES {
                self.end_record()?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<(), SaveError> {
        if self.originals.is_empty() { Ok(()) } else { self.end_record() }
    }

    fn end_record(&mut self) -> Result<(), SaveError> {
        read_back(&mut self.encoder, &self.originals, self.panics)
            .map_err(|why| self.error("read back", why))?;
        (self.emit)(self.originals.len() as u32, self.encoder.bytes())?;
        self.originals.clear();
        self.encoder = Record::empty();
        Ok(())
    }

    #[cold]
    fn error(&self, step: &str, why: Reason) -> SaveError {
        refusal::<T>(self.name, step, why, "make the type's `Deserialize` undo its `Serialize`")
    }
}

fn refusal<T>(name: &str, step: &str, why: Reason, remedy: &str) -> SaveError {
    let rust_name = type_name::<T>();
    SaveError::value(
        name,
        format!(
            "a `{rust_name}` cannot be {step}: {why}. Correct the value if it is invalid. \
             Otherwise {remedy}, or convert it with `#[serde(into, try_from)]`, or register it \
             with `not_saved`"
        ),
    )
}
