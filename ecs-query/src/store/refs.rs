//! References that hold a borrow until they are dropped.

use std::fmt;
use std::ops::{Deref, DerefMut};

use atomic_refcell::{AtomicRef, AtomicRefMut};

/// A component or resource, borrowed for reading. Nobody can write its type meanwhile.
pub struct Ref<'w, T: ?Sized>(MaybeGuarded<AtomicRef<'w, T>, &'w T>);

/// A component or resource, borrowed for writing. Nobody else can use its type meanwhile.
pub struct RefMut<'w, T: ?Sized>(MaybeGuarded<AtomicRefMut<'w, T>, &'w mut T>);

enum MaybeGuarded<Guard, Reference> {
    Guarded(Guard),
    /// A query or a hook holds the borrow for as long as this reference lives.
    Unguarded(Reference),
}

impl<'w, T: ?Sized> Ref<'w, T> {
    #[inline]
    pub(crate) fn guarded(guard: AtomicRef<'w, T>) -> Self {
        Ref(MaybeGuarded::Guarded(guard))
    }

    #[inline]
    pub(crate) fn unguarded(value: &'w T) -> Self {
        Ref(MaybeGuarded::Unguarded(value))
    }

    /// A reference to a part of the value, which keeps the borrow. O(1).
    ///
    /// ```
    /// use ecs_query::{Eid, Ref, World};
    ///
    /// struct Name(String);
    ///
    /// fn name_of(world: &World, eid: Eid) -> Option<Ref<'_, str>> {
    ///     Some(Ref::map(world.get::<Name>(eid)?, |name| name.0.as_str()))
    /// }
    ///
    /// let mut world = World::new();
    /// let orc = world.spawn((Name("Grub".into()),));
    /// assert_eq!(&*name_of(&world, orc).unwrap(), "Grub");
    /// ```
    #[inline]
    pub fn map<U: ?Sized>(this: Self, part: impl FnOnce(&T) -> &U) -> Ref<'w, U> {
        match this.0 {
            MaybeGuarded::Guarded(guard) => Ref::guarded(AtomicRef::map(guard, part)),
            MaybeGuarded::Unguarded(value) => Ref::unguarded(part(value)),
        }
    }

    /// As [`map`](Self::map), for a part that may be missing. If it is missing, the borrow ends.
    #[inline]
    pub fn filter_map<U: ?Sized>(
        this: Self,
        part: impl FnOnce(&T) -> Option<&U>,
    ) -> Option<Ref<'w, U>> {
        match this.0 {
            MaybeGuarded::Guarded(guard) => AtomicRef::filter_map(guard, part).map(Ref::guarded),
            MaybeGuarded::Unguarded(value) => part(value).map(Ref::unguarded),
        }
    }
}

impl<'w, T: ?Sized> RefMut<'w, T> {
    #[inline]
    pub(crate) fn guarded(guard: AtomicRefMut<'w, T>) -> Self {
        RefMut(MaybeGuarded::Guarded(guard))
    }

    #[inline]
    pub(crate) fn unguarded(value: &'w mut T) -> Self {
        RefMut(MaybeGuarded::Unguarded(value))
    }

    /// A reference to a part of the value, which keeps the borrow. O(1).
    #[inline]
    pub fn map<U: ?Sized>(this: Self, part: impl FnOnce(&mut T) -> &mut U) -> RefMut<'w, U> {
        match this.0 {
            MaybeGuarded::Guarded(guard) => RefMut::guarded(AtomicRefMut::map(guard, part)),
            MaybeGuarded::Unguarded(value) => RefMut::unguarded(part(value)),
        }
    }

    /// As [`map`](Self::map), for a part that may be missing. If it is missing, the borrow ends.
    #[inline]
    pub fn filter_map<U: ?Sized>(
        this: Self,
        part: impl FnOnce(&mut T) -> Option<&mut U>,
    ) -> Option<RefMut<'w, U>> {
        match this.0 {
            MaybeGuarded::Guarded(guard) => {
                AtomicRefMut::filter_map(guard, part).map(RefMut::guarded)
            }
            MaybeGuarded::Unguarded(value) => part(value).map(RefMut::unguarded),
        }
    }
}

macro_rules! guard {
    ($name:ident) => {
        impl<T: ?Sized> Deref for $name<'_, T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                match &self.0 {
                    MaybeGuarded::Guarded(guard) => guard,
                    MaybeGuarded::Unguarded(value) => value,
                }
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    };
}

guard!(Ref);
guard!(RefMut);

impl<T: ?Sized> DerefMut for RefMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        match &mut self.0 {
            MaybeGuarded::Guarded(guard) => guard,
            MaybeGuarded::Unguarded(value) => value,
        }
    }
}
