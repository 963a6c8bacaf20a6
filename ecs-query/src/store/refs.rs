//! References that hold a borrow until they are dropped.

use std::fmt;
use std::ops::{Deref, DerefMut};

use atomic_refcell::{AtomicRef, AtomicRefMut};

/// A component or resource, borrowed for reading. Nobody can write its type meanwhile.
pub struct Ref<'w, T>(Held<AtomicRef<'w, T>, &'w T>);

/// A component or resource, borrowed for writing. Nobody else can use its type meanwhile.
pub struct RefMut<'w, T>(Held<AtomicRefMut<'w, T>, &'w mut T>);

enum Held<Guard, Plain> {
    Guard(Guard),
    /// The query that lent it holds the borrow.
    Plain(Plain),
}

impl<'w, T> Ref<'w, T> {
    #[inline]
    pub(crate) fn guarded(guard: AtomicRef<'w, T>) -> Self {
        Ref(Held::Guard(guard))
    }

    #[inline]
    pub(crate) fn plain(value: &'w T) -> Self {
        Ref(Held::Plain(value))
    }
}

impl<'w, T> RefMut<'w, T> {
    #[inline]
    pub(crate) fn guarded(guard: AtomicRefMut<'w, T>) -> Self {
        RefMut(Held::Guard(guard))
    }

    #[inline]
    pub(crate) fn plain(value: &'w mut T) -> Self {
        RefMut(Held::Plain(value))
    }
}

macro_rules! guard {
    ($name:ident) => {
        impl<T> Deref for $name<'_, T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                match &self.0 {
                    Held::Guard(guard) => guard,
                    Held::Plain(value) => value,
                }
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    };
}

guard!(Ref);
guard!(RefMut);

impl<T> DerefMut for RefMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        match &mut self.0 {
            Held::Guard(guard) => guard,
            Held::Plain(value) => value,
        }
    }
}
