//! Cutting values into *records* of about 64 KiB, none of which passes unless it reads back.

use std::fmt;

use ecs_core::raw::Panics;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::compact::{Encoder, Verdict, echoes, examine};
use crate::read_back::{RecordEncoder, read_back};
use crate::{Reason, Signatures, described};

/// A record of values ends once it has this many bytes, so that it stays in the cache.
pub const RECORD_BYTES: usize = 64 * 1024;

/// Takes the number of values in a record, and their bytes.
pub type Emit<'a, E> = &'a mut dyn FnMut(u32, &[u8]) -> Result<(), E>;

/// Why values were not written.
#[derive(Debug)]
pub enum RecordError<E> {
    /// A value's `Serialize` failed, or the encoding cannot hold the value.
    Unwritable(Reason),
    /// A value would not read back equal.
    Unreadable(Reason),
    /// The [`Emit`] function failed.
    Emit(E),
}

/// Cuts compact values into records, and refuses any value that would not read back equal.
pub struct CompactRecords<'a, 'v, T, E> {
    encoder: Encoder,
    /// The values of the current record.
    originals: Vec<&'v [T]>,
    /// Whether one of them was too large to trace.
    has_untraced: bool,
    emit: Emit<'a, E>,
    /// Panics in the destructors of copies, which must not stop the caller halfway.
    panics: &'a mut Panics,
}

impl<'a, 'v, T: Serialize + DeserializeOwned, E> CompactRecords<'a, 'v, T, E> {
    /// `signatures` is what [`finish`](Self::finish) last returned for the same `T`, or the
    /// default. Panics in the destructors of copies go to `panics`.
    pub fn new(signatures: Signatures, emit: Emit<'a, E>, panics: &'a mut Panics) -> Self {
        let (encoder, originals) = (Encoder::new(signatures), Vec::new());
        CompactRecords { encoder, originals, has_untraced: false, emit, panics }
    }

    /// Encodes more values, and emits each record that they fill.
    ///
    /// # Errors
    /// If a value cannot be written or would not read back, or if `emit` fails.
    pub fn push(&mut self, mut values: &'v [T]) -> Result<(), RecordError<E>> {
        while !values.is_empty() {
            let count = self.encoder.encode_some(values).map_err(RecordError::Unwritable)?;
            let (done, rest) = values.split_at(count);
            if self.encoder.signatures.has_new() {
                match examine(&done[count - 1], self.panics) {
                    Verdict::Plain => self.encoder.signatures.accept_new(),
                    Verdict::NotPlain => self.encoder.signatures.distrust(),
                    Verdict::TooLarge => {
                        self.encoder.signatures.forget_new();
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
    ///
    /// # Errors
    /// As for [`push`](Self::push).
    pub fn finish(mut self) -> Result<Signatures, RecordError<E>> {
        if !self.originals.is_empty() {
            self.end_record()?;
        }
        Ok(self.encoder.finish())
    }

    fn end_record(&mut self) -> Result<(), RecordError<E>> {
        if std::mem::take(&mut self.has_untraced) || !self.encoder.signatures.is_trusted() {
            self.read_back().map_err(RecordError::Unreadable)?;
        }
        let count = self.originals.drain(..).map(<[T]>::len).sum::<usize>();
        (self.emit)(count as u32, self.encoder.bytes()).map_err(RecordError::Emit)?;
        self.encoder.clear();
        Ok(())
    }

    fn read_back(&mut self) -> Result<(), Reason> {
        match echoes(self.encoder.bytes(), &self.originals, self.panics)? {
            true => Ok(()),
            false => read_back(&mut self.encoder, &self.originals, self.panics),
        }
    }
}

/// Cuts self-describing values into records, and refuses any value that would not read back equal.
pub struct DescribedRecords<'a, 'v, T, E> {
    encoder: described::Encoder,
    originals: Vec<&'v [T]>,
    emit: Emit<'a, E>,
    panics: &'a mut Panics,
}

impl<'a, 'v, T: Serialize + DeserializeOwned, E> DescribedRecords<'a, 'v, T, E> {
    /// Panics in the destructors of copies go to `panics`.
    pub fn new(emit: Emit<'a, E>, panics: &'a mut Panics) -> Self {
        DescribedRecords { encoder: RecordEncoder::empty(), originals: Vec::new(), emit, panics }
    }

    /// Encodes more values, and emits each record that they fill.
    ///
    /// # Errors
    /// If a value cannot be written or would not read back, or if `emit` fails.
    pub fn push(&mut self, values: &'v [T]) -> Result<(), RecordError<E>> {
        for value in values {
            self.encoder.encode(value).map_err(RecordError::Unwritable)?;
            self.originals.push(std::slice::from_ref(value));
            if self.encoder.bytes().len() >= RECORD_BYTES {
                self.end_record()?;
            }
        }
        Ok(())
    }

    /// Ends the last record.
    ///
    /// # Errors
    /// As for [`push`](Self::push).
    pub fn finish(mut self) -> Result<(), RecordError<E>> {
        if self.originals.is_empty() { Ok(()) } else { self.end_record() }
    }

    fn end_record(&mut self) -> Result<(), RecordError<E>> {
        read_back(&mut self.encoder, &self.originals, self.panics)
            .map_err(RecordError::Unreadable)?;
        (self.emit)(self.originals.len() as u32, self.encoder.bytes())
            .map_err(RecordError::Emit)?;
        self.originals.clear();
        self.encoder = RecordEncoder::empty();
        Ok(())
    }
}

impl<T, E> fmt::Debug for CompactRecords<'_, '_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompactRecords").finish_non_exhaustive()
    }
}

impl<T, E> fmt::Debug for DescribedRecords<'_, '_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DescribedRecords").finish_non_exhaustive()
    }
}
