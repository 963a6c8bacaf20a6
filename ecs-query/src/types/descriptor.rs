//! A component type as the storage sees it: a key, a name, a layout and a destructor.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use ecs_core::raw::ValueLayout;
use ecs_eid::Eid;

use super::link::Policy;
use super::{Added, Changed, Component, Key, Link, Relation};

/// The position of a type's store in one world. It never changes while that world exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ComponentId(u32);

impl ComponentId {
    #[inline]
    pub(crate) const fn at(position: usize) -> ComponentId {
        ComponentId(position as u32)
    }

    #[inline]
    pub(crate) const fn position(self) -> usize {
        self.0 as usize
    }
}

/// The keys and names of the three types that the library derives from a user's type `T`:
/// `Added<T>`, `Changed<T>` and `GroupOf<T>`.
pub(crate) type Companions = [(Key, &'static str); 3];

/// What the library uses the values of a type for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// They are the user's data.
    Component,
    /// The targets of a relation. Each is laid out as an [`Eid`].
    Link(Policy),
    /// The groups that `group_by` assigned from the values of another type. Each is a `u32`.
    AssignedGroup,
}

/// What safe code may do with the bytes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ByteAccess {
    /// Nothing. The type is a Rust type, an opaque type or a tag.
    None,
    /// Read them. The type is a record with padding or a `bool`.
    Read,
    /// Read and write them. Any bytes are a valid value.
    Write,
}

/// A hidden component: the group that `group_by` assigned to an entity from its `T`.
#[repr(transparent)]
pub(crate) struct GroupOf<T>(pub(crate) u32, PhantomData<T>);

/// Everything that is needed to store the values of a type. Descriptors with the same key have the
/// same shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    key: Key,
    name: &'static str,
    shape: ValueLayout,
    is_tag: bool,
    role: Role,
    bytes: ByteAccess,
    /// The Rust type of the values, if that differs from the Rust type in `key`.
    values: Option<fn() -> TypeId>,
    companions: Option<fn(Key) -> Companions>,
}

impl Descriptor {
    /// Describes a type with the role [`Role::Component`]. `companions` is called with its key.
    pub(crate) fn new(
        (key, name): (Key, &'static str),
        shape: ValueLayout,
        values: Option<fn() -> TypeId>,
        companions: Option<fn(Key) -> Companions>,
    ) -> Descriptor {
        let is_tag = shape.layout().size() == 0 && !shape.needs_drop();
        let (role, bytes) = (Role::Component, ByteAccess::None);
        Descriptor { key, name, shape, is_tag, role, bytes, values, companions }
    }

    /// Sets the byte access, for a type that is defined at run time.
    pub(super) fn with_byte_access(self, bytes: ByteAccess) -> Descriptor {
        Descriptor { bytes, ..self }
    }

    #[inline]
    pub(crate) fn byte_access(&self) -> ByteAccess {
        self.bytes
    }

    pub(crate) fn of<T: Component>() -> Descriptor {
        fn named<T: 'static>() -> (Key, &'static str) {
            (Key::of::<T>(), type_name::<T>())
        }
        let companions = |_| [named::<Added<T>>(), named::<Changed<T>>(), named::<GroupOf<T>>()];
        Descriptor::new(named::<T>(), ValueLayout::of::<T>(), None, Some(companions))
    }

    pub(crate) fn of_link<R: Relation>() -> Descriptor {
        let policy =
            Policy { dies_with_target: R::DIES_WITH_TARGET, allows_loops: R::ALLOWS_LOOPS };
        let values: fn() -> TypeId = TypeId::of::<Eid>;
        Descriptor { role: Role::Link(policy), values: Some(values), ..Self::of::<Link<R>>() }
    }

    /// The descriptor that a query would make for this type. A query cannot tell that a type is the
    /// link of a relation.
    pub(crate) fn without_role(self) -> Descriptor {
        Descriptor {
            role: Role::Component,
            values: self.values.filter(|_| !self.is_link()),
            ..self
        }
    }

    /// The descriptor of this type's [`GroupOf`]. It panics for a companion that has no companions
    /// of its own.
    pub(crate) fn assigned_groups(&self) -> Descriptor {
        let [.., named] = self.companions.expect("it is the user's type")(self.key);
        let plain = Descriptor::new(named, ValueLayout::of::<u32>(), Some(TypeId::of::<u32>), None);
        Descriptor { role: Role::AssignedGroup, ..plain }
    }

    #[inline]
    pub(crate) fn key(&self) -> Key {
        self.key
    }

    #[inline]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn shape(&self) -> ValueLayout {
        self.shape
    }

    pub(crate) fn size(&self) -> usize {
        self.shape.layout().size()
    }

    #[inline]
    pub(crate) fn is_tag(&self) -> bool {
        self.is_tag
    }

    #[inline]
    pub(crate) fn role(&self) -> Role {
        self.role
    }

    #[inline]
    pub(crate) fn is_link(&self) -> bool {
        matches!(self.role, Role::Link(_))
    }

    /// Whether the values can be read and written as `T`s.
    #[inline]
    pub(crate) fn holds<T: Component>(&self) -> bool {
        self.key.is::<T>() || self.holds_type(TypeId::of::<T>())
    }

    pub(crate) fn holds_type(&self, of: TypeId) -> bool {
        self.key.rust() == Some(of) || self.wraps(of)
    }

    /// Whether the values are of the Rust type `of` although the key is not, as for an opaque type
    /// or a link.
    #[inline]
    pub(crate) fn wraps(&self, of: TypeId) -> bool {
        self.values.is_some_and(|values| values() == of)
    }

    /// The descriptors of this type's `Added` and `Changed` tags. A tag has none.
    pub(crate) fn change_tags(&self) -> Option<[Descriptor; 2]> {
        let [added, changed, _] = self.companions.filter(|_| !self.is_tag)?(self.key);
        Some(
            [added, changed]
                .map(|named| Descriptor::new(named, ValueLayout::of::<()>(), None, None)),
        )
    }
}
