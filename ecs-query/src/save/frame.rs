//! The header, and the checksummed records after it.

use std::io::{ErrorKind, Read, Write};

use crc32fast::Hasher;
use ecs_codec::put;
use serde::{Deserialize, Serialize};

use crate::error::SaveError;

const MAGIC: [u8; 8] = *b"ECSWORLD";
/// The application id of an SQLite database that is an archive.
#[cfg(any(feature = "archive", not(target_family = "wasm")))]
pub(crate) const ARCHIVE_ID: [u8; 4] = *b"ECSA";
/// The newest format. Every earlier one is read too.
pub(super) const NEWEST: u32 = 3;
/// The format of a file that needs no newer record, so that earlier releases can still read it.
pub(crate) const USUAL_FORMAT: u32 = 2;

pub(super) const BAD_EIDS: SaveError = SaveError::Damaged("a list of eids is malformed");

/// What a file holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Snapshot = 1,
    Unloaded = 2,
}

fn describe(contents: u32) -> &'static str {
    match contents {
        1 => "a whole world",
        2 => "unloaded groups",
        _ => "something unknown",
    }
}

/// The first byte of each kind of record.
pub(super) mod record {
    pub(crate) const END: u8 = 0;
    pub(crate) const ENTITIES: u8 = 1;
    pub(crate) const UNLOADED: u8 = 2;
    pub(crate) const TYPE: u8 = 3;
    pub(crate) const VALUES: u8 = 4;
    pub(crate) const CHANGES: u8 = 5;
    pub(crate) const GROUP: u8 = 6;
    pub(crate) const RESOURCE: u8 = 7;
    pub(crate) const CLUSTERS: u8 = 8;
    pub(crate) const GROUPING: u8 = 9;
    pub(crate) const DROPPED: u8 = 10;
}

/// The bytes of a record's first fields.
pub(super) fn fields(fields: impl Serialize) -> Vec<u8> {
    // This is enough for a usual heading.
    let mut bytes = Vec::with_capacity(128);
    put(&mut bytes, fields);
    bytes
}

/// Reads fields from the front of `bytes`.
#[inline]
pub(super) fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, SaveError> {
    match ecs_codec::take(bytes) {
        Some(fields) => Ok(fields),
        None => Err(SaveError::MALFORMED_RECORD),
    }
}

pub(crate) struct Writer<'a> {
    out: &'a mut dyn Write,
    /// Covers all that was written, except the checksums themselves.
    checksum: Hasher,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        out: &'a mut dyn Write,
        version: u32,
        contents: Contents,
    ) -> Result<Self, SaveError> {
        let mut writer = Writer { out, checksum: Hasher::new() };
        writer.write(&[&MAGIC, &version.to_le_bytes(), &(contents as u32).to_le_bytes()])?;
        Ok(writer)
    }

    fn write(&mut self, parts: &[&[u8]]) -> Result<(), SaveError> {
        for part in parts {
            self.checksum.update(part);
            self.out.write_all(part)?;
        }
        Ok(self.out.write_all(&self.checksum.clone().finalize().to_le_bytes())?)
    }

    /// Writes a record of the fields of `head` and then `rest`.
    pub(super) fn record(
        &mut self,
        kind: u8,
        head: impl Serialize,
        rest: &[u8],
    ) -> Result<(), SaveError> {
        self.parts(kind, &fields(head), rest)
    }

    /// Writes a record of `head` and then `rest`.
    pub(super) fn parts(&mut self, kind: u8, head: &[u8], rest: &[u8]) -> Result<(), SaveError> {
        let too_long = |_| std::io::Error::new(ErrorKind::FileTooLarge, "a record exceeds 4 GiB");
        let [a, b, c, d] = u32::try_from(head.len() + rest.len()).map_err(too_long)?.to_le_bytes();
        self.write(&[&[kind, a, b, c, d], head, rest])
    }

    /// Ends and flushes the file.
    pub(crate) fn finish(mut self) -> Result<(), SaveError> {
        self.record(record::END, (), &[])?;
        Ok(self.out.flush()?)
    }
}

/// Holds one record at a time, and never reads past it.
pub(super) struct Reader<'a> {
    input: &'a mut dyn Read,
    checksum: Hasher,
    /// The file's format.
    pub(super) version: u32,
    pub(super) kind: u8,
    pub(super) payload: Vec<u8>,
}

impl<'a> Reader<'a> {
    /// Checks the header, and reads the first record.
    pub(super) fn new(input: &'a mut dyn Read, contents: Contents) -> Result<Self, SaveError> {
        let mut header = Vec::new();
        input.take(16).read_to_end(&mut header)?;
        if header.is_empty() {
            return Err(SaveError::Empty);
        }
        if header.iter().zip(MAGIC).any(|(&byte, magic)| byte != magic) {
            return Err(SaveError::NotASave);
        }
        let [_, _, version, found] = *header.as_chunks().0 else { return Err(SaveError::CutOff) };
        let (version, found) = (u32::from_le_bytes(version), u32::from_le_bytes(found));
        let mut reader =
            Reader { input, checksum: Hasher::new(), version, kind: 0, payload: Vec::new() };
        reader.checksum.update(&header);
        reader.verify()?;
        match version {
            0 => return Err(SaveError::Damaged("its format version is 0")),
            1..=NEWEST => {}
            newer => return Err(SaveError::NewerFormat(newer)),
        }
        if found != contents as u32 {
            let (expected, found) = (describe(contents as u32), describe(found));
            return Err(SaveError::WrongKind { expected, found });
        }
        reader.advance()?;
        Ok(reader)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], SaveError> {
        let mut bytes = [0; N];
        match self.input.read_exact(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(SaveError::CutOff),
            outcome => Ok(outcome.map(|()| bytes)?),
        }
    }

    fn verify(&mut self) -> Result<(), SaveError> {
        let is_right = u32::from_le_bytes(self.bytes()?) == self.checksum();
        is_right.then_some(()).ok_or(SaveError::Damaged("a checksum is wrong"))
    }

    /// The checksum of the current record, which covers all before it too.
    pub(super) fn checksum(&self) -> u32 {
        self.checksum.clone().finalize()
    }

    /// Reads the next record. Memory grows with the bytes that arrive, not with those claimed.
    pub(super) fn advance(&mut self) -> Result<(), SaveError> {
        let head @ [kind, len @ ..] = self.bytes::<5>()?;
        let len = u64::from(u32::from_le_bytes(len));
        self.payload.clear();
        if (self.input.take(len).read_to_end(&mut self.payload)? as u64) < len {
            return Err(SaveError::CutOff);
        }
        self.checksum.update(&head);
        self.checksum.update(&self.payload);
        self.kind = kind;
        self.verify()
    }
}
