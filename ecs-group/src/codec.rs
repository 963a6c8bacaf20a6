//! Ascending ids to bytes and back, with every input checked.

use std::iter::FusedIterator;

use crate::varint::{self, MAX_LEN, MORE};

/// Eight one-byte gaps after an id up to this one cannot overflow.
const FAR_FROM_MAX: u64 = u64::MAX - 8 * 128;

/// Why ids could not be encoded, or bytes decoded.
///
/// ```
/// let error = ecs_group::encode(&[1, 5, 5]).unwrap_err();
/// assert_eq!(error, ecs_group::CodecError::NotIncreasing { position: 2 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodecError {
    /// The bytes end inside a varint.
    #[error("the varint at byte {position} is cut off")]
    CutOff {
        /// The offset of the varint's first byte.
        position: usize,
    },
    /// A varint has more bytes than its value needs.
    #[error("the varint at byte {position} is longer than its value needs")]
    Overlong {
        /// The offset of the varint's first byte.
        position: usize,
    },
    /// A varint, or the id that it leads to, does not fit in 64 bits.
    #[error("the varint at byte {position} gives an id that does not fit in 64 bits")]
    Overflow {
        /// The offset of the varint's first byte.
        position: usize,
    },
    /// An id is not above the one before it.
    #[error("the id at position {position} is not above the one before it")]
    NotIncreasing {
        /// How many ids come before it.
        position: usize,
    },
    /// An id is zero.
    #[error("the id at position {position} is zero")]
    ZeroId {
        /// How many ids come before it.
        position: usize,
    },
}

impl CodecError {
    /// Where the fault is: an offset in bytes when decoding, and in ids when encoding.
    pub fn position(&self) -> usize {
        match *self {
            Self::CutOff { position }
            | Self::Overlong { position }
            | Self::Overflow { position }
            | Self::NotIncreasing { position }
            | Self::ZeroId { position } => position,
        }
    }
}

/// Encodes ascending ids, in 1 to 10 bytes each. Takes linear time.
///
/// ```
/// assert_eq!(ecs_group::encode(&[1, 2, 5]), Ok(vec![0, 0, 2]));
/// ```
///
/// # Errors
///
/// [`CodecError::ZeroId`] or [`CodecError::NotIncreasing`], for the first id at fault.
pub fn encode(ids: &[u64]) -> Result<Vec<u8>, CodecError> {
    let mut bytes = Vec::new();
    encode_into(ids, &mut bytes).map(|()| bytes)
}

/// Appends what [`encode`] would return to `bytes`.
///
/// # Errors
///
/// As for [`encode`]. The contents of `bytes` are then unchanged.
pub fn encode_into(ids: &[u64], bytes: &mut Vec<u8>) -> Result<(), CodecError> {
    let start = bytes.len();
    bytes.reserve(ids.len());
    encode_all(ids, bytes).inspect_err(|_| bytes.truncate(start))
}

fn encode_all(ids: &[u64], bytes: &mut Vec<u8>) -> Result<(), CodecError> {
    let mut last = 0;
    for (number, chunk) in ids.chunks(8).enumerate() {
        if let Some(eight) = chunk.first_chunk()
            && let Some(gaps) = one_byte_gaps(last, eight)
        {
            bytes.extend_from_slice(&gaps.to_le_bytes());
            last = eight[7];
            continue;
        }
        let mut scratch = [0; 8 * MAX_LEN];
        let mut used = 0;
        for (position, &id) in (number * 8..).zip(chunk) {
            if id <= last {
                return Err(match id {
                    0 => CodecError::ZeroId { position },
                    _ => CodecError::NotIncreasing { position },
                });
            }
            used += varint::write(id - last - 1, &mut scratch[used..]);
            last = id;
        }
        bytes.extend_from_slice(&scratch[..used]);
    }
    Ok(())
}

/// The bytes of eight ids, if they ascend from `last` and take one byte each.
#[inline]
fn one_byte_gaps(mut last: u64, ids: &[u64; 8]) -> Option<u64> {
    if last > FAR_FROM_MAX {
        return None;
    }
    let (mut packed, mut any) = (0, 0);
    for (at, &id) in ids.iter().enumerate() {
        let gap = id.wrapping_sub(last).wrapping_sub(1);
        packed |= gap << (8 * at);
        any |= gap;
        last = id;
    }
    (any < 0x80).then_some(packed)
}

/// Decodes bytes to ascending ids. Takes linear time, and at most 8 bytes of memory per byte.
///
/// A set of ids has one encoding, and no other is accepted.
///
/// ```
/// assert_eq!(ecs_group::decode(&[0, 0, 2]), Ok(vec![1, 2, 5]));
/// ```
///
/// # Errors
///
/// [`CodecError::CutOff`], [`CodecError::Overlong`] or [`CodecError::Overflow`], for the first
/// varint at fault.
pub fn decode(bytes: &[u8]) -> Result<Vec<u64>, CodecError> {
    let mut ids = Vec::new();
    decode_into(bytes, &mut ids).map(|()| ids)
}

/// Appends what [`decode`] would return to `ids`.
///
/// # Errors
///
/// As for [`decode`]. The contents of `ids` are then unchanged.
pub fn decode_into(bytes: &[u8], ids: &mut Vec<u64>) -> Result<(), CodecError> {
    let start = ids.len();
    ids.reserve(varint::count(bytes));
    decode_all(bytes, ids).inspect_err(|_| ids.truncate(start))
}

fn decode_all(bytes: &[u8], ids: &mut Vec<u64>) -> Result<(), CodecError> {
    let (mut at, mut last) = (0, 0);
    while at < bytes.len() {
        if let Some(gaps) = bytes[at..].first_chunk()
            && u64::from_le_bytes(*gaps) & MORE == 0
            && last <= FAR_FROM_MAX
        {
            ids.extend(gaps.iter().map(|&gap| {
                last += u64::from(gap) + 1;
                last
            }));
            at += 8;
        } else {
            (last, at) = decode_one(bytes, at, last)?;
            ids.push(last);
        }
    }
    Ok(())
}

/// The id after `last` that the varint at `position` gives, and the position of the next varint.
#[inline(always)]
fn decode_one(bytes: &[u8], position: usize, last: u64) -> Result<(u64, usize), CodecError> {
    let (gap, len) = varint::read(bytes, position);
    let Some(&top) = bytes.get(position + len - 1) else {
        return Err(CodecError::CutOff { position });
    };
    if len == MAX_LEN && top > 1 {
        return Err(CodecError::Overflow { position });
    }
    if (top == 0) & (len > 1) {
        return Err(CodecError::Overlong { position });
    }
    let id = last.checked_add(gap).and_then(|id| id.checked_add(1));
    Ok((id.ok_or(CodecError::Overflow { position })?, position + len))
}

/// Decodes one id at a time, without allocating.
///
/// It yields the ids before the first fault, then the error that [`decode`] would return, and then
/// nothing.
///
/// ```
/// use ecs_group::{CodecError, Decoder};
///
/// let found = Decoder::new(&[0, 3, 0xc2]);
/// assert!(found.eq([Ok(1), Ok(5), Err(CodecError::CutOff { position: 2 })]));
/// ```
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    bytes: &'a [u8],
    at: usize,
    last: u64,
}

impl<'a> Decoder<'a> {
    /// Starts at the first id of `bytes`. Takes constant time, as does each step.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, last: 0 }
    }

    /// Passes over the ids that follow the last one without a gap, and returns their number. It is
    /// for `ecs-query`, and may change in any release.
    #[doc(hidden)]
    #[inline]
    pub fn skip_consecutive(&mut self) -> u64 {
        let rest = &self.bytes[self.at..];
        let words = rest.as_chunks().0.iter().take_while(|&&word| word == [0; 8]).count();
        let zeros = words * 8 + rest[words * 8..].iter().take_while(|&&byte| byte == 0).count();
        let count = (zeros as u64).min(u64::MAX - self.last);
        (self.at, self.last) = (self.at + count as usize, self.last + count);
        count
    }
}

impl Iterator for Decoder<'_> {
    type Item = Result<u64, CodecError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.at == self.bytes.len() {
            return None;
        }
        let step = decode_one(self.bytes, self.at, self.last);
        (self.last, self.at) = step.unwrap_or((self.last, self.bytes.len()));
        Some(step.map(|(id, _)| id))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.bytes.len() - self.at;
        (left.min(1), Some(left))
    }
}

impl FusedIterator for Decoder<'_> {}
