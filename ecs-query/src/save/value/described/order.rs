//! Writing the entries of a hash table in an order that does not depend on its hasher.
//!
//! A name is numbered where it is first written, so each entry is encoded without its names, and gets them
//! once its place is known.

use std::cell::Cell;

use super::marker;

thread_local! {
    static SORTS_FLATTENED: Cell<bool> = const { Cell::new(false) };
}

/// Has this thread also sort the entries of maps that serde has merged into others, while `run` runs.
///
/// `flatten` and `tag` do that, and hide which kind of map it was. A file must keep their order, which may be
/// part of the value, so this is only for checksums.
pub(in crate::save) fn sorting_flattened_maps<R>(run: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            SORTS_FLATTENED.set(self.0);
        }
    }

    let _outer = Restore(SORTS_FLATTENED.replace(true));
    run()
}

pub(super) fn sorts_flattened_maps() -> bool {
    SORTS_FLATTENED.get()
}

/// An element of a set, or a key with its value.
#[derive(Default)]
pub(super) struct Entry {
    pub(super) bytes: Vec<u8>,
    /// Each with the position in the bytes at which it belongs.
    pub(super) names: Vec<(usize, &'static str)>,
}

impl Entry {
    /// Strings come first, in the order that a `BTreeMap` has them.
    pub(super) fn rank(&self) -> impl Ord {
        let is_named = self.names.first().is_some_and(|name| name.0 == 0);
        let string = self.bytes.strip_prefix(&[marker::STRING]).filter(|_| !is_named);
        let text = string.and_then(|rest| postcard::from_bytes::<&[u8]>(rest).ok());
        (text.is_none(), text, &self.bytes, &self.names)
    }
}
