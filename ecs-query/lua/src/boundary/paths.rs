//! Converts a Lua string to the path that the C library, and so Lua's `io`, would open.

use std::path::PathBuf;

#[cfg(unix)]
pub(crate) fn native_path(bytes: &[u8]) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    Some(std::ffi::OsStr::from_bytes(bytes).into())
}

/// `fopen` takes the process's ANSI code page, where Rust takes Unicode.
#[cfg(windows)]
pub(crate) fn native_path(bytes: &[u8]) -> Option<PathBuf> {
    use std::os::windows::ffi::OsStringExt;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn MultiByteToWideChar(
            page: u32,
            flags: u32,
            text: *const u8,
            len: i32,
            out: *mut u16,
            room: i32,
        ) -> i32;
    }
    const CP_ACP: u32 = 0;
    let (len, mut wide) = (i32::try_from(bytes.len()).ok()?, vec![0; bytes.len()]);
    // SAFETY: each buffer has `len` elements, and the call stays within them.
    let written =
        unsafe { MultiByteToWideChar(CP_ACP, 0, bytes.as_ptr(), len, wide.as_mut_ptr(), len) };
    (written > 0).then(|| std::ffi::OsString::from_wide(&wide[..written as usize]).into())
}

#[cfg(not(any(unix, windows)))]
pub(crate) fn native_path(bytes: &[u8]) -> Option<PathBuf> {
    str::from_utf8(bytes).ok().map(PathBuf::from)
}
