//! Whether values are being encoded for a checksum, which no serde call can pass along.

use std::cell::Cell;

thread_local! {
    static IS_FOR_CHECKSUM: Cell<bool> = const { Cell::new(false) };
}

/// Has this thread sort every map that may be a hash table, while `run` runs.
///
/// A file does without that. Sorting would slow a compact save, and `flatten` and `tag` hide which kind
/// of map it was, whose order may be part of the value.
pub fn for_checksum<R>(run: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_FOR_CHECKSUM.set(self.0);
        }
    }

    let _outer = Restore(IS_FOR_CHECKSUM.replace(true));
    run()
}

#[inline]
pub(crate) fn is_for_checksum() -> bool {
    IS_FOR_CHECKSUM.get()
}
