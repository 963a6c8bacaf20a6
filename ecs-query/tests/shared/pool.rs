//! A thread pool that ThreadSanitizer can follow.

use rayon::ThreadPoolBuilder;

pub(crate) fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    // A thread outside any pool waits on a `Condvar`, which ThreadSanitizer cannot see into. One
    // that belongs to a pool waits on atomics. Joining a pool leaks it, so only that run does.
    if std::env::var_os("TSAN_OPTIONS").is_some() && rayon::current_thread_index().is_none() {
        let own = ThreadPoolBuilder::new().num_threads(1).use_current_thread();
        std::mem::forget(own.build().unwrap());
    }
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
