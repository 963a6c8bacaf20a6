//! The trait for code that observes a value's serde calls.

use std::hash::Hash;

use serde::Serialize;

/// What a writer or a reader asks of a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
    Char,
    Str,
    Bytes,
    Option,
    Unit,
    UnitStruct,
    Newtype,
    Seq,
    Tuple,
    TupleStruct,
    Map,
    Struct,
    Enum,
    /// A field is left out, or a sequence is not as long as it said. No reader asks for it.
    Irregular,
}

/// Follows the calls of a value. Each method takes a hash of what came before, and returns the
/// next.
///
/// What may differ between two values of a type is a *part*: the contents of an option or a
/// variant, or one element of a sequence. Its hash starts from that of its parent, and then goes to
/// `part`.
pub(crate) trait Listener {
    /// Whether a sequence or map must say how long it is before it begins.
    const NEEDS_LENGTHS: bool = false;
    /// Whether it writes bytes, in which a checksum needs the entries of a hash table sorted.
    const SORTS: bool = false;

    /// How many bytes it has written.
    fn position(&self) -> usize {
        0
    }

    /// Sorts the entries that lie between these positions.
    fn sort(&mut self, _bounds: &[usize]) {}

    /// The next value is an element, key or value of a sequence or map.
    #[inline]
    fn element(&mut self) {}

    /// The calls of this value follow.
    #[inline]
    fn value<T: ?Sized>(&mut self, _value: &T) {}

    fn call(&mut self, hash: u64, _call: Call) -> u64 {
        hash
    }

    /// Data that an encoding stores. A hash uses `key` in its place.
    fn data(&mut self, hash: u64, _data: impl Serialize, _key: impl Hash) -> u64 {
        hash
    }

    /// A string, or bytes.
    #[inline]
    fn text(&mut self, hash: u64, data: impl Serialize, bytes: &[u8]) -> u64 {
        self.data(hash, data, bytes)
    }

    /// The name of a type or variant.
    fn name(&mut self, hash: u64, _name: &'static str) -> u64 {
        hash
    }

    #[inline]
    fn field(&mut self, hash: u64, name: &'static str) -> u64 {
        self.name(hash, name)
    }

    /// Which of several forms follows, or which element.
    fn choice(&mut self, hash: u64, _choice: u32) -> u64 {
        hash
    }

    /// Whether each element of the sequence that begins starts from a hash of its position.
    #[inline]
    fn is_ordered(&self) -> bool {
        false
    }

    fn part(&mut self, parent: u64, _part: u64) -> u64 {
        parent
    }

    /// An element with the hash of the one before it.
    #[inline]
    fn repeated_part(&mut self, parent: u64, part: u64) -> u64 {
        self.part(parent, part)
    }
}
