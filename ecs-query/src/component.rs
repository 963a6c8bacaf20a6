//! What can be attached to an entity, and the tags that the library defines.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;

use ecs_core::raw::Shape;

/// A type that an entity can have. Every `Send + Sync + 'static` type is one.
///
/// A zero-sized type without `Drop` is a *tag*, and takes one bit per entity.
pub trait Component: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Component for T {}

#[inline(always)]
pub(crate) const fn is_tag<T>() -> bool {
    size_of::<T>() == 0 && !std::mem::needs_drop::<T>()
}

/// Refuses at compile time to set a type that has data, and makes one value of the tag, so that a
/// type which cannot be made is never set.
#[inline(always)]
pub(crate) fn vouch_for_tag<T: Default>() {
    const { assert!(is_tag::<T>(), "this needs a tag: a zero-sized type without `Drop`") };
    T::default();
}

/// A component type, erased.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kind {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) is_tag: bool,
    /// Gives the kinds of its `Added` and `Changed` tags.
    pub(crate) marks: fn() -> [Kind; 2],
}

impl Kind {
    pub(crate) fn of<T: Component>() -> Kind {
        Kind::with::<T>(|| [Kind::mark::<Added<T>>(), Kind::mark::<Changed<T>>()])
    }

    fn mark<T: Component>() -> Kind {
        Kind::with::<T>(|| unreachable!("tags are not tracked"))
    }

    fn with<T: Component>(marks: fn() -> [Kind; 2]) -> Kind {
        let (id, name) = (TypeId::of::<T>(), type_name::<T>());
        Kind { id, name, shape: Shape::of::<T>(), is_tag: is_tag::<T>(), marks }
    }
}

/// The tag of entities that the next [`World::update`](crate::World::update) despawns.
///
/// Until then they act like any other, so clean-up code can query them. Removing the tag spares
/// the entity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Despawning;

/// All that an unloaded entity holds: the checksum of the file that it went to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unloaded(pub(crate) u32);

macro_rules! mark {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It is only set after [`World::track`](crate::World::track), and stays until
        /// [`World::clear_changes`](crate::World::clear_changes) or the removal of the `T`.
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

mark! {
    /// The tag of entities that gained a `T`.
    Added
}

mark! {
    /// The tag of entities whose `T` was added, replaced or handed out for writing.
    Changed
}
