//! Writing compact values, and noting their call signatures.

use std::hash::Hash;

use hashbrown::HashSet;
use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use super::refusal::{reason_for_refusal, take_value};
use crate::calls::report;
use crate::listener::{Call, Listener};
use crate::read_back::RecordEncoder;
use crate::{RECORD_BYTES, Reason};

/// How many signatures are found without a search. More would suit larger enums, and make each save
/// copy more.
const RECENT: usize = 64;
/// A recursive type has signatures without end. Past this many, reading back is the cheaper way.
const MOST_SIGNATURES: usize = 4096;
/// The largest buffer that is kept for a type's next save. Growing one for each small chunk takes
/// as long as filling it, and can take the allocator's lock from the frame's thread.
const SPARE_BYTES: usize = 16 << 10;

/// What earlier saves have learnt of one type: which of its call signatures are known to read back.
/// A signature is a hash of the serde calls of a whole value, or of a part.
#[derive(Debug)]
pub struct Signatures {
    /// Whether every signature so far was plain.
    is_trusted: bool,
    plain: HashSet<u64>,
    /// The signatures that have not been traced yet.
    new: Vec<u64>,
    recent: [u64; RECENT],
    /// The buffer of the last encoder.
    spare: Vec<u8>,
}

impl Default for Signatures {
    fn default() -> Signatures {
        let (plain, new, spare) = Default::default();
        Signatures { is_trusted: true, plain, new, recent: [0; RECENT], spare }
    }
}

impl Signatures {
    #[inline]
    fn note(&mut self, signature: u64) {
        // No signature is 0, which stands for none.
        if self.recent[(signature >> 58) as usize] != signature | 1 {
            self.note_rare(signature | 1);
        }
    }

    #[cold]
    fn note_rare(&mut self, signature: u64) {
        self.recent[(signature >> 58) as usize] = signature;
        if self.is_trusted && self.plain.insert(signature) {
            self.new.push(signature);
            if self.plain.len() > MOST_SIGNATURES {
                self.distrust();
            }
        }
    }

    #[inline]
    pub(crate) fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    #[inline]
    pub(crate) fn has_new(&self) -> bool {
        !self.new.is_empty()
    }

    pub(crate) fn accept_new(&mut self) {
        self.new.clear();
    }

    pub(crate) fn forget_new(&mut self) {
        self.new.drain(..).for_each(|signature| _ = self.plain.remove(&signature));
        self.recent.fill(0);
    }

    pub(crate) fn distrust(&mut self) {
        *self = Signatures { is_trusted: false, ..Signatures::default() };
    }
}

/// Only `word` is scrambled, and `hash` is just multiplied. So the compiler turns any number of
/// steps with constant words into one, even in a `serialize` that is not inlined.
#[inline]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    let wide = u128::from(word ^ 0x243f_6a88_85a3_08d3) * 0xd134_2543_de82_ef95;
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(wide as u64 ^ (wide >> 64) as u64)
}

/// The address stands for the name. One name at two addresses only costs a second trace or a slower
/// comparison, and two static names with the same address and length are the same text.
#[inline]
pub(super) fn name_word(name: &'static str) -> u64 {
    if name.is_empty() { 0 } else { name.as_ptr().addr() as u64 ^ (name.len() as u64) << 48 }
}

/// Whether postcard may have just put these bytes together one by one, so that a wider read of them
/// would stall. Floats come whole.
#[inline]
pub(super) fn is_varint(bytes: &[u8]) -> bool {
    bytes.len() <= 10 && !bytes.len().is_multiple_of(4)
}

/// Writes the bytes that postcard's own serializer would. For a checksum, it sorts hash tables.
pub(crate) struct Encoder {
    buffer: Vec<u8>,
    len: usize,
    pub(crate) signatures: Signatures,
}

impl Encoder {
    pub(crate) fn new(mut signatures: Signatures) -> Encoder {
        let mut buffer = std::mem::take(&mut signatures.spare);
        buffer.resize(buffer.len().max(256), 0);
        Encoder { buffer, len: 0, signatures }
    }

    pub(crate) fn finish(mut self) -> Signatures {
        if self.buffer.capacity() <= SPARE_BYTES {
            self.signatures.spare = self.buffer;
        }
        self.signatures
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    /// Encodes values until one fills the record or has a new signature, and returns their number.
    pub(crate) fn encode_some<T: Serialize>(&mut self, values: &[T]) -> Result<usize, Reason> {
        let mut rest = values;
        while let Some(len) =
            encode_into(&mut self.buffer, &mut self.len, &mut self.signatures, &mut rest)?
        {
            self.buffer.resize(len.max(RECORD_BYTES.min(len * 4)) + len / 8, 0);
        }
        Ok(values.len() - rest.len())
    }
}

impl RecordEncoder for Encoder {
    /// An encoder that notes no signatures.
    fn empty() -> Encoder {
        Encoder::new(Signatures { is_trusted: false, ..Signatures::default() })
    }

    fn encode<T: Serialize>(&mut self, value: &T) -> Result<(), Reason> {
        self.encode_some(std::slice::from_ref(value)).map(drop)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    fn take_bytes_of(&mut self, other: Encoder) {
        (self.buffer, self.len) = (other.buffer, other.len);
    }

    fn read_copies<'v, T: DeserializeOwned + 'v>(
        &mut self,
        originals: impl Iterator<Item = &'v T>,
        mut take: impl FnMut(&T, T, usize) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        let mut rest = self.bytes();
        for original in originals {
            let Ok(copy) = take_value(&mut rest) else { return Err(reason_for_refusal::<T>(rest)) };
            take(original, copy, self.len - rest.len())?;
        }
        Ok(())
    }
}

/// Encodes from the front of `values`, after the first `len` bytes. If a value does not fit, it
/// returns the length that the buffer needs.
#[inline(never)]
fn encode_into<T: Serialize>(
    buffer: &mut [u8],
    len: &mut usize,
    signatures: &mut Signatures,
    values: &mut &[T],
) -> Result<Option<usize>, Reason> {
    let (mut rest, mut end, mut needed) = (*values, *len, None);
    while let [value, after @ ..] = rest {
        let out = postcard::Serializer { output: Cursor { buffer, len: end } };
        let mut writer = Writer { out, signatures };
        let signature = report(&mut writer, 0, value)?;
        let reached = writer.out.output.len;
        if reached > buffer.len() {
            needed = Some(reached);
            break;
        }
        signatures.note(signature);
        (rest, end) = (after, reached);
        if end >= RECORD_BYTES || signatures.has_new() {
            break;
        }
    }
    (*values, *len) = (rest, end);
    Ok(needed)
}

/// Keeps counting past the end of its buffer, so that no write can fail. A slice, unlike a vector,
/// lets the position stay in a register.
struct Cursor<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl Flavor for Cursor<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        if let Some(target) = self.buffer.get_mut(self.len) {
            *target = byte;
        }
        self.len += 1;
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if is_varint(bytes) {
            return bytes.iter().try_for_each(|&byte| self.try_push(byte));
        }
        match self.buffer.get_mut(self.len..self.len + bytes.len()) {
            Some(target) => target.copy_from_slice(bytes),
            None => std::hint::cold_path(),
        }
        self.len += bytes.len();
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Puts the entries between `bounds` in the order of their bytes. If they did not fit, the value is
/// encoded again anyway.
#[inline(never)]
fn sort_entries(buffer: &mut [u8], bounds: &[usize]) {
    let &[start, _, .., end] = bounds else { return };
    let Some(mut target) = buffer.get_mut(start..end) else { return };
    let unsorted = SmallVec::<[u8; 512]>::from_slice(target);
    // The first bytes as a number settle most comparisons.
    let ranked = bounds.windows(2).map(|ends| {
        let entry = &unsorted[ends[0] - start..ends[1] - start];
        let head = entry
            .iter()
            .zip((0..8).rev())
            .fold(0, |head, (&byte, at)| head | u64::from(byte) << (8 * at));
        (head, entry)
    });
    let mut entries: SmallVec<[_; 32]> = ranked.collect();
    entries.sort_unstable();
    for (_, entry) in entries {
        target.split_off_mut(..entry.len()).expect("it came from there").copy_from_slice(entry);
    }
}

struct Writer<'a> {
    out: postcard::Serializer<Cursor<'a>>,
    signatures: &'a mut Signatures,
}

impl Listener for Writer<'_> {
    const NEEDS_LENGTHS: bool = true;
    const SORTS: bool = true;

    #[inline]
    fn position(&self) -> usize {
        self.out.output.len
    }

    #[inline]
    fn sort(&mut self, bounds: &[usize]) {
        sort_entries(self.out.output.buffer, bounds);
    }

    #[inline]
    fn call(&mut self, hash: u64, call: Call) -> u64 {
        mix(hash, call as u64)
    }

    #[inline]
    fn data(&mut self, hash: u64, data: impl Serialize, _: impl Hash) -> u64 {
        data.serialize(&mut self.out).expect("numbers and strings always fit a cursor");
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

    /// Each part is a signature of its own, so that ten options make twenty signatures and not a
    /// thousand.
    #[inline]
    fn part(&mut self, parent: u64, part: u64) -> u64 {
        self.signatures.note(part);
        parent
    }

    #[inline]
    fn repeated_part(&mut self, parent: u64, _: u64) -> u64 {
        parent
    }
}
