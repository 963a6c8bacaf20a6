//! [`Bundle`], and joining bundles.

use super::{EntityBuilder, FlatBundle};
use crate::store::DynValue;
use crate::types::Component;

/// Components of different types: a tuple of up to 12, a struct with `#[derive(Bundle)]`, an
/// [`EntityBuilder`], a [`DynValue`], or two bundles joined by [`and`](Self::and) or
/// [`and_maybe`](Self::and_maybe). The derive needs the `derive` feature.
///
/// One component is written `(value,)`. Whatever is inside a tuple is a single component, even
/// another tuple or an `Option`. Join bundles with `and`.
///
/// A struct that derives `Bundle` is not a component, although it can be a resource or a message.
/// `spawn((body, Enemy))` and the like do their work, and then panic. A call that queries, removes,
/// tracks, hooks, groups by or clusters such a struct panics at once. `has`, `get` and the calls that
/// take a [`DynType`](crate::DynType) do not, so a value that was stored by mistake can be read, and
/// `remove_all_dyn` removes it. A generic struct is known by its path, so a type with the same path, such
/// as one in another block of the same function, is refused too. None of this is checked on WebAssembly.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a bundle: if its fields are components, add `#[derive(Bundle)]` to it",
    label = "expected a struct with `#[derive(Bundle)]`, or a tuple of up to 12 components",
    note = "the derive needs the `derive` feature of `ecs-query`",
    note = "use a tuple of one only if `{Self}` is itself a component: no query would find its fields"
)]
pub trait Bundle: Send + Sized {
    /// This bundle and `other` as one. O(1).
    ///
    /// ```
    /// use ecs_query::{Bundle, World};
    ///
    /// let body = (1.5f32, 7u32);
    /// let mut world = World::new();
    /// let eid = world.spawn(body.and(("name",)));
    /// assert!(world.has::<f32>(eid) && world.has::<&str>(eid));
    /// ```
    #[inline]
    fn and<B: Bundle>(self, other: B) -> And<Self, B> {
        And(self, other)
    }

    /// This bundle and an optional part. `None` adds no component, and removes none. In a batch,
    /// the optional part costs as much as an insert. O(1).
    ///
    /// ```
    /// use ecs_query::{Bundle, World};
    ///
    /// let mut world = World::new();
    /// let orc = |level: u32| (level,).and_maybe((level > 5).then_some(("chief", 'x')));
    /// let [grunt, chief] = [1, 9].map(|level| world.spawn(orc(level)));
    /// assert!(!world.has::<&str>(grunt) && world.has::<&str>(chief));
    /// ```
    #[inline]
    fn and_maybe<B: Bundle>(self, part: Option<B>) -> And<Self, Maybe<B>> {
        And(self, Maybe(part))
    }

    /// The same components, with each derived struct taken apart.
    #[doc(hidden)]
    fn into_flat(self) -> impl FlatBundle;
}

/// Two bundles as one. [`Bundle::and`] makes it.
#[derive(Clone, Copy, Debug)]
pub struct And<A, B>(pub(super) A, pub(super) B);

impl<A: Bundle, B: Bundle> Bundle for And<A, B> {
    #[inline(always)]
    fn into_flat(self) -> impl FlatBundle {
        And(self.0.into_flat(), self.1.into_flat())
    }
}

/// An optional part of a bundle. [`Bundle::and_maybe`] makes it.
// An `Option` is no bundle itself, since its own `and` would drop the first of two parts.
#[derive(Clone, Copy, Debug)]
pub struct Maybe<B>(pub(super) Option<B>);

impl<B: Bundle> Bundle for Maybe<B> {
    #[inline(always)]
    fn into_flat(self) -> impl FlatBundle {
        Maybe(self.0.map(B::into_flat))
    }
}

/// Implements [`Bundle`] for a type that is flat already.
macro_rules! flat {
    ([$($parameters:tt)*] $type:ty) => {
        impl<$($parameters)*> Bundle for $type {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn into_flat(self) -> impl FlatBundle {
                self
            }
        }
    };
    ($($name:ident $at:tt),*) => {
        flat!([$($name: Component),*] ($($name,)*));
    };
}

flat!([] EntityBuilder);
flat!([] DynValue);
for_tuples!(flat);
