//! Whether values are being encoded for a checksum, which no serde call can pass along.

use std::cell::Cell;

thread_local! {
    static IS_FOR_CHECKSUM: Cell<bool> = const { Cell::new(false) };
}

/// Runs `run`, during which this thread's encoders sort every map that may be a hash table.
///
/// A file is not sorted in this way. Sorting would slow a compact save. Also, `flatten` and `tag`
/// hide the kind of a map, and its order may be part of the value.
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
