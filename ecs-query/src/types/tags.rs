//! The tags that the library defines. `spelling.rs` relies on the path of this module.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

/// The tag of entities that the next [`World::update`](crate::World::update) despawns.
///
/// Until then they behave like any other entity, so clean-up code can query them. Removing the tag
/// cancels the despawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Despawning;

macro_rules! change_tag {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// **Using this tag panics unless [`World::track`](crate::World::track) was called for
        /// `T`.** The tag stays until [`World::clear_changes`](crate::World::clear_changes), or
        /// until the `T` is removed. [`World::restore`](crate::World::restore) sets it on exactly
        /// the entities that have it in the clone.
        pub struct $name<T>(PhantomData<fn() -> T>);

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self(PhantomData)
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($name), type_name::<T>())
            }
        }
    };
}

change_tag! {
    /// The tag of entities that gained a `T`.
    Added
}

change_tag! {
    /// The tag of entities whose `T` was added, replaced or handed out for writing.
    Changed
}
