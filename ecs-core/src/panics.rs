//! Finishing a job although user code in it panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

type Payload = Box<dyn Any + Send>;

/// Dropping a payload may raise another, and so on for ever. After this many, the last is leaked.
const NESTED_PAYLOADS: usize = 8;

/// Holds the first panic of several steps until all of them have run. Only `resume` unwinds.
#[derive(Debug, Default)]
pub struct Panics(Option<Payload>);

impl Panics {
    /// Runs `step`, and gives its result unless it panicked.
    #[inline]
    pub fn run<T>(&mut self, step: impl FnOnce() -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(step)).map_err(|payload| self.hold(payload)).ok()
    }

    #[cold]
    fn hold(&mut self, payload: Payload) {
        match self.0 {
            None => self.0 = Some(payload),
            Some(_) => discard(payload),
        }
    }

    /// Passes the first panic on, or else returns `value`. That is dropped first, since a second
    /// panic in its destructor would abort during the unwinding.
    pub fn resume_or<T>(mut self, value: T) -> T {
        if self.0.is_none() {
            return value;
        }
        self.run(|| drop(value));
        self.resume();
        unreachable!("it held a panic")
    }

    /// Passes the first panic on, if there was one.
    #[inline]
    pub fn resume(mut self) {
        if let Some(payload) = self.0.take() {
            resume_unwind(payload);
        }
    }

    /// As [`resume`](Self::resume), for a destructor: a panic during unwinding would abort.
    pub fn resume_unless_unwinding(self) {
        if !std::thread::panicking() {
            self.resume();
        }
    }
}

impl Drop for Panics {
    #[inline]
    fn drop(&mut self) {
        if let Some(payload) = self.0.take() {
            discard(payload);
        }
    }
}

/// A payload is a value of the user's, so its destructor may panic too.
#[cold]
fn discard(mut payload: Payload) {
    for _ in 0..NESTED_PAYLOADS {
        match catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            Ok(()) => return,
            Err(next) => payload = next,
        }
    }
    std::mem::forget(payload);
}
