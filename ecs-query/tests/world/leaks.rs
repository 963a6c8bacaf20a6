//! Leaking a value on purpose.

use std::sync::Mutex;

/// Like `mem::forget`, but the value stays reachable, so LeakSanitizer does not report what it owns.
pub(crate) fn leak<T>(value: T) {
    static ADDRESSES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    ADDRESSES.lock().unwrap().push(Box::into_raw(Box::new(value)).expose_provenance());
}
