//! What SQLite asks of its host on `wasm32-unknown-unknown`, so that a game links without glue of
//! its own.
//!
//! An archive in memory needs none of it, so each says that the host has nothing to give. With
//! rusqlite's feature `wasm-bindgen`, SQLite asks JavaScript instead, and slots have the time of
//! day.
#![expect(unsafe_code, reason = "SQLite finds these by their names")]

const UNAVAILABLE: i32 = 1;

// SAFETY: sqlite-wasm-rs reserves these four names for its host, and gives them these signatures.
#[unsafe(no_mangle)]
extern "C" fn sqlite_wasm_sleep(_microseconds: u32) {}

#[unsafe(no_mangle)]
extern "C" fn sqlite_wasm_now_ms(_now: *mut i64) -> i32 {
    UNAVAILABLE
}

#[unsafe(no_mangle)]
extern "C" fn sqlite_wasm_random(_bytes: *mut u8, _len: usize) -> i32 {
    UNAVAILABLE
}

#[unsafe(no_mangle)]
extern "C" fn sqlite_wasm_tz_offset(_time: i64, _offset: *mut i32) -> i32 {
    UNAVAILABLE
}
