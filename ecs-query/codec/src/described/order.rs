//! Writing the entries of a hash table in an order that does not depend on its hasher.
//!
//! A name is numbered where it is first written, so each entry is encoded without its names, and
//! gets them once its position is known.

use super::marker;

/// An element of a set, or a key with its value.
#[derive(Default)]
pub(super) struct SortEntry {
    pub(super) bytes: Vec<u8>,
    /// The names, each with the position in `bytes` at which it belongs.
    pub(super) names: Vec<(usize, &'static str)>,
}

impl SortEntry {
    /// Strings come first, in the order that a `BTreeMap` has them.
    pub(super) fn rank(&self) -> impl Ord {
        let is_named = self.names.first().is_some_and(|name| name.0 == 0);
        let string = self.bytes.strip_prefix(&[marker::STRING]).filter(|_| !is_named);
        let text = string.and_then(|rest| postcard::from_bytes::<&[u8]>(rest).ok());
        (text.is_none(), text, &self.bytes, &self.names)
    }
}
