//! Parts of a world that clones and checkpoints share until one of them changes.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// A type that is empty by default.
pub(crate) trait Empty: Clone + Default + 'static {
    const EMPTY: &'static Self;
}

/// A `T` that is copied when it is first written after a clone. It does not allocate until then.
#[derive(Clone, Default)]
pub(crate) struct Shared<T>(Option<Arc<T>>);

impl<T: Empty> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::EMPTY)
    }
}

impl<T: Empty> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}
