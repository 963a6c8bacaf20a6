//! What can be attached to an entity, and what the library knows of each such type.

mod cause;
mod descriptor;
mod dyn_type;
mod eid_map;
mod key;
mod link;
mod record;
mod spelling;
mod tags;

pub use cause::{Cause, Origin};
pub(crate) use descriptor::{ByteAccess, Companions, ComponentId, Descriptor, GroupOf, Role};
pub use dyn_type::{DynType, TypeKind};
pub(crate) use dyn_type::{Form, Opaque};
pub use eid_map::EidMap;
pub(crate) use key::{Key, KeyMap};
pub(crate) use link::Policy;
pub use link::{CutLink, Link, Relation};
pub use record::{Field, Scalar};
pub(crate) use spelling::Spelling;
pub use tags::{Added, Changed, Despawning};

/// A type that an entity can have. Every `Send + Sync + 'static` type is one.
///
/// A zero-sized type without `Drop` is a *tag*, and takes one bit per entity. A call that sets a
/// tag without being given a value makes one with `Default` for each entity, so a type that
/// guards how many of it exist stays in control.
///
/// References and tuples are types like any other, so `get::<&T>` or `with::<(A, B)>` compiles. The
/// call panics on such a name, with the right spelling, if the world has never held or
/// tracked that type and has held what it is made of. It does the same for a relation `R` that stands
/// where `Link<R>` belongs. That holds for every call that names a type, even one whose name begins
/// with `try_`.
pub trait Component: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Component for T {}

#[inline(always)]
pub(crate) const fn is_tag<T>() -> bool {
    size_of::<T>() == 0 && !std::mem::needs_drop::<T>()
}

/// Makes the values that `count` new bits of a tag stand for, which `remove` may later hand out.
/// It does not compile for a type that has data, and is no work for an ordinary tag.
#[inline]
pub(crate) fn make_tag_values<T: Default>(count: usize) {
    const { assert!(is_tag::<T>(), "this needs a tag: a zero-sized type without `Drop`") };
    for _ in 0..count {
        T::default();
    }
}
