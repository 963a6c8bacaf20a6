//! How much input one read has taken, and where in the input it is.

use std::cell::{Cell, Ref, RefCell};
use std::fmt::Write;

use serde::de::Error;

use super::tape::{Event, Tape};

/// This many bytes of a string count as one value.
const BYTES_TO_A_VALUE: usize = 16;

/// How much input one read accepts.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many values and keys. Each 16 bytes of a string count as one more.
    pub size: usize,
    /// How many levels of nesting.
    pub depth: usize,
    /// Whether NaN and infinity are refused.
    pub is_finite: bool,
}

/// What all guards of one read share.
#[derive(Debug)]
pub struct ReadState {
    pub(super) limits: Limits,
    size: Cell<usize>,
    depth: Cell<usize>,
    /// The keys and positions that lead to where the read is, or where it failed.
    pub(super) path: RefCell<String>,
    /// The first error, as the format worded it. Each layer of `erased_serde` replaces an error
    /// with a new one.
    pub(super) first_error: RefCell<Option<String>>,
    /// The tape, while one is being recorded.
    pub(super) events: RefCell<Option<Vec<Event>>>,
    /// The events of the key that is being read, as text.
    pub(super) key: RefCell<Option<String>>,
    /// Whether a reader has asked for a map or an untyped value, of which it may silently drop a
    /// part.
    pub(super) needs_audit: Cell<bool>,
    /// Whether a reader that is not erased may have filled serde's buffer.
    pub(super) has_buffer: Cell<bool>,
    /// Whether the guard is reading a value into a buffer of its own.
    pub(super) is_buffering: Cell<bool>,
}

impl ReadState {
    /// The state of a read that has not begun.
    pub fn new(limits: Limits) -> ReadState {
        let (size, depth, path, first_error, events, key) = Default::default();
        let (needs_audit, has_buffer, is_buffering) = Default::default();
        ReadState {
            limits,
            size,
            depth,
            path,
            first_error,
            events,
            key,
            needs_audit,
            has_buffer,
            is_buffering,
        }
    }

    /// Starts to record a value, and forgets the first error and the need for an audit.
    #[inline]
    pub fn start_tape(&self) {
        self.first_error.take();
        self.needs_audit.set(false);
        self.events.replace(Some(Vec::new()));
    }

    /// Stops recording. `is_human_readable` is what the format said of itself.
    #[inline]
    pub fn finish_tape(&self, is_human_readable: bool) -> Tape {
        Tape { events: self.events.take().unwrap_or_default(), is_human_readable }
    }

    /// The keys and positions that lead to where the read is, or where it failed, such as
    /// `.items[2]`.
    #[inline]
    pub fn path(&self) -> Ref<'_, String> {
        self.path.borrow()
    }

    /// Takes the first error since [`start_tape`](Self::start_tape), as the format worded it.
    pub fn take_first_error(&self) -> Option<String> {
        self.first_error.take()
    }

    /// Whether the value since [`start_tape`](Self::start_tape) may have dropped a part of its
    /// input, which only an [`audit`](crate::audit) would show.
    #[inline]
    pub fn needs_audit(&self) -> bool {
        self.needs_audit.get()
    }

    /// Whether a reader that is not erased may have filled serde's buffer.
    #[inline]
    pub fn has_buffer(&self) -> bool {
        self.has_buffer.get()
    }

    pub(super) fn count<E: Error>(&self, bytes: usize) -> Result<(), E> {
        self.size.set(self.size.get().saturating_add(1 + bytes / BYTES_TO_A_VALUE));
        match self.size.get() <= self.limits.size {
            true => Ok(()),
            false => Err(E::custom(format_args!(
                "the input is past the limit of {} values",
                self.limits.size
            ))),
        }
    }

    pub(super) fn record(&self, event: &dyn Fn() -> Event) {
        if let Some(key) = &mut *self.key.borrow_mut() {
            _ = match event() {
                Event::Str(text) => write!(key, "{text:?}"),
                Event::String(text) => write!(key, "{text:?}"),
                other => write!(key, "{other:?}"),
            };
        }
        if let Some(events) = &mut *self.events.borrow_mut() {
            events.push(event());
        }
    }

    pub(super) fn nested<T, E: Error>(
        &self,
        event: &dyn Fn() -> Event,
        read: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let depth = self.enter(event)?;
        let outcome = read();
        self.depth.set(depth);
        self.record(&|| Event::Close);
        outcome
    }

    /// Goes one level in, and returns the depth before that.
    fn enter<E: Error>(&self, event: &dyn Fn() -> Event) -> Result<usize, E> {
        let (depth, most) = (self.depth.get(), self.limits.depth);
        if depth >= most {
            return Err(E::custom(format_args!("the input nests past the limit of {most} levels")));
        }
        self.count(0)?;
        self.record(event);
        Ok(self.depth.replace(depth + 1))
    }

    pub(super) fn noted<T, E: Error>(&self, outcome: Result<T, E>) -> Result<T, E> {
        outcome.inspect_err(|error| {
            _ = self.first_error.borrow_mut().get_or_insert_with(|| error.to_string())
        })
    }
}
