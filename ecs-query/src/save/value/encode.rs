//! Writing values, and noting their shapes on the way.

use std::hash::Hash;

use hashbrown::HashSet;
use serde::Serialize;

use super::calls::{Call, Listener, report};
use super::{RECORD_BYTES, Reason};
use crate::save::frame::put;

/// Shapes that are found without a search. More would suit larger enums, and cost each call more.
const RECENT: usize = 64;
/// A recursive type has shapes without end. Past this many, reading back is the cheaper way.
const MOST_SHAPES: usize = 4096;

/// What is known of one type. A shape is a hash of the calls of a whole value, or of a part.
pub(in crate::save) struct Shapes {
    /// Whether every shape so far was plain.
    is_trusted: bool,
    plain: HashSet<u64>,
    /// Those that were met since the last verdict.
    new: Vec<u64>,
    recent: [u64; RECENT],
}

impl Default for Shapes {
    fn default() -> Shapes {
        Shapes { is_trusted: true, plain: HashSet::new(), new: Vec::new(), recent: [0; RECENT] }
    }
}

impl Shapes {
    #[inline]
    fn note(&mut self, shape: u64) {
        // No shape is 0, which stands for none.
        if self.recent[(shape >> 58) as usize] != shape | 1 {
            self.note_rare(shape | 1);
        }
    }

    #[cold]
    fn note_rare(&mut self, shape: u64) {
        self.recent[(shape >> 58) as usize] = shape;
        if self.is_trusted && self.plain.insert(shape) {
            self.new.push(shape);
            if self.plain.len() > MOST_SHAPES {
                self.distrust();
            }
        }
    }

    pub(in crate::save) fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    #[inline]
    pub(super) fn has_new(&self) -> bool {
        !self.new.is_empty()
    }

    pub(super) fn accept_new(&mut self) {
        self.new.clear();
    }

    pub(super) fn forget_new(&mut self) {
        self.new.drain(..).for_each(|shape| _ = self.plain.remove(&shape));
        self.recent.fill(0);
    }

    pub(super) fn distrust(&mut self) {
        *self = Shapes { is_trusted: false, ..Shapes::default() };
    }
}

/// Where a type's calls are all inlined, the compiler works this out.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(26) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Writes the bytes that postcard's own serializer would.
pub(super) struct Encoder {
    bytes: Vec<u8>,
    pub(super) shapes: Shapes,
}

impl Encoder {
    pub(super) fn new(shapes: Shapes) -> Encoder {
        Encoder { bytes: Vec::new(), shapes }
    }

    pub(super) fn without_shapes() -> Encoder {
        Encoder::new(Shapes { is_trusted: false, ..Shapes::default() })
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
    }

    #[inline]
    pub(super) fn encode<T: Serialize>(&mut self, value: &T) -> Result<(), Reason> {
        let shape = report(self, 0, value)?;
        self.shapes.note(shape);
        Ok(())
    }

    /// Encodes values until one fills the record or has a new shape, and returns their number.
    #[inline(never)]
    pub(super) fn encode_some<T: Serialize>(&mut self, values: &[T]) -> Result<usize, Reason> {
        for (at, value) in values.iter().enumerate() {
            self.encode(value)?;
            if self.bytes.len() >= RECORD_BYTES || self.shapes.has_new() {
                return Ok(at + 1);
            }
        }
        Ok(values.len())
    }
}

impl Listener for Encoder {
    #[inline]
    fn call(&mut self, hash: u64, call: Call) -> u64 {
        mix(hash, call as u64)
    }

    #[inline]
    fn data(&mut self, hash: u64, data: impl Serialize, _: impl Hash) -> u64 {
        put(&mut self.bytes, data);
        hash
    }

    /// One name at two addresses only makes two shapes of one.
    #[inline]
    fn name(&mut self, hash: u64, name: &'static str) -> u64 {
        mix(hash, name.as_ptr().addr() as u64 ^ (name.len() as u64) << 48)
    }

    #[inline]
    fn choice(&mut self, hash: u64, choice: u32) -> u64 {
        mix(hash, choice.into())
    }

    /// Each part is a shape of its own, so that ten options make twenty shapes and not a thousand.
    #[inline]
    fn part(&mut self, parent: u64, part: u64) -> u64 {
        self.shapes.note(part);
        parent
    }
}
