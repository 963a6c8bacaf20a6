//! Finishing a job although user code in it panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

type Payload = Box<dyn Any + Send>;

/// Dropping a panic's payload may panic again, without end. After this many, the last payload is
/// leaked.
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

    /// Resumes the first panic, or returns `value` if there was none. Before resuming it drops
    /// `value`, since a panic in that destructor during the unwinding would abort.
    pub fn resume_or<T>(mut self, value: T) -> T {
        if self.0.is_none() {
            return value;
        }
        self.run(|| drop(value));
        self.resume();
        unreachable!("it held a panic")
    }

    /// Resumes the first panic, if there was one.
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

/// Drops a payload. It is a user's value, so its destructor may panic too.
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
