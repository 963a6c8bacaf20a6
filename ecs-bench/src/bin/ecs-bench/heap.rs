//! Views of the C allocator, which Rust's default allocator and flecs share.
#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod imp {
    pub(crate) fn live_bytes() -> f64 {
        // SAFETY: only reads the allocator's counters.
        let info = unsafe { libc::mallinfo2() };
        (info.uordblks + info.hblkhd) as f64
    }

    /// glibc raises two thresholds as a process frees large blocks, so timings
    /// would depend on what ran earlier. Fix them at the values they end at.
    pub(crate) fn pin_policy() {
        // SAFETY: both are plain tuning calls with values in range.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        }
    }

    /// Gives free pages back, so that each engine pays its own page faults.
    pub(crate) fn release() {
        // SAFETY: touches free memory only.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod imp {
    pub(crate) fn live_bytes() -> f64 {
        f64::NAN
    }

    pub(crate) fn pin_policy() {}

    pub(crate) fn release() {}
}

pub(crate) use imp::*;
