//! Component types, and what the library knows about each. Nothing here stores a value.
//!
//! - `key.rs` identifies a type, and `descriptor.rs` has what a store needs to know about it.
//! - `dyn_type.rs` is a type as a run-time value, and `record.rs` has the fields of such types.
//! - `link.rs` and `tags.rs` have the components that the library itself defines.
//! - `spelling.rs` catches mistakes such as `get::<&T>`, and `derived.rs` a bundle that is used as a
//!   component.
//! - `cause.rs` and `eid_map.rs` have small public types that several layers above share.

mod cause;
mod derived;
mod descriptor;
mod dyn_type;
mod eid_map;
mod key;
mod link;
mod record;
mod spelling;
mod tags;

pub use cause::{Cause, Origin};
#[cfg(feature = "derive")]
pub use derived::DerivedBundle;
pub(crate) use derived::{check_against_bundle, is_derived_bundle, refuse_bundle};
pub(crate) use descriptor::{ByteAccess, Companions, ComponentId, Descriptor, GroupOf, Role};
pub use dyn_type::{DynType, TypeKind};
pub(crate) use dyn_type::{Opaque, TypeStructure};
pub use eid_map::EidMap;
pub use key::Key;
pub(crate) use key::KeyMap;
pub(crate) use link::Policy;
pub use link::{CutLink, Link, Relation};
pub use record::{Field, Scalar};
pub(crate) use spelling::Spelling;
pub use tags::{Added, Changed, Despawning};

/// A type that an entity can have. Every `Send + Sync + 'static` type is one.
///
/// A zero-sized type without `Drop` is a *tag*, and takes one bit per entity. A call that sets a
/// tag without being given a value calls `Default` once for each entity. So a type that limits how
/// many of its values exist stays in control.
///
/// References and tuples are types like any other, so `get::<&T>` and `with::<(A, B)>` compile,
/// although they are usually mistakes. Such a call panics, and shows the right spelling, if the
/// world has never held or tracked that type but has held the types inside it. A call also panics
/// if it names a relation `R` where `Link<R>` belongs. This applies to every call that names a
/// type, even one whose name begins with `try_`.
pub trait Component: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Component for T {}

#[inline(always)]
pub(crate) const fn is_tag<T>() -> bool {
    size_of::<T>() == 0 && !std::mem::needs_drop::<T>()
}

/// Calls `T::default` once for each of `count` new bits of a tag. Each bit must stand for a value
/// that was really made, since `remove` may later return it. This does not compile for a type with
/// data, and compiles to nothing for an ordinary tag.
#[inline]
pub(crate) fn make_tag_values<T: Default>(count: usize) {
    const { assert!(is_tag::<T>(), "this needs a tag: a zero-sized type without `Drop`") };
    for _ in 0..count {
        T::default();
    }
}
