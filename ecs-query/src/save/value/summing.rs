//! Whether values are being encoded for a checksum, which no serde call can pass along.

use std::cell::Cell;

thread_local! {
    static IS_SUMMING: Cell<bool> = const { Cell::new(false) };
}

/// Has this thread sort every map that may be a hash table, while `run` runs.
///
/// A file does without that. Sorting would slow a compact save, and `flatten` and `tag` hide which kind
/// of map it was, whose order may be part of the value.
pub(crate) fn summing<R>(run: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SUMMING.set(self.0);
        }
    }

    let _outer = Restore(IS_SUMMING.replace(true));
    run()
}

#[inline]
pub(super) fn is_summing() -> bool {
    IS_SUMMING.get()
}
