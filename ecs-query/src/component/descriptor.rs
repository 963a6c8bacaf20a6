//! A component type as the storage sees it, which is without a Rust type.

use std::any::type_name;
use std::marker::PhantomData;

use ecs_core::raw::Shape;
use ecs_eid::Eid;

use super::{Added, Changed, Component, Key};
use crate::relation::Policy;
use crate::{Link, Relation};

/// The number of a type in one world. It stays the same for the life of that world.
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

/// Describes the `Added` and `Changed` tags of a type.
type DescribeMarks = fn(&Descriptor) -> [Descriptor; 2];

/// What the values of a type are to the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing but the user's data.
    Component,
    /// The targets of a relation. Each is laid out as an [`Eid`].
    Link(Policy),
    /// The groups that entities were put in because of a component. Each is a `u32`.
    Placement,
}

/// Names the placements that follow `T`.
struct GroupOf<T>(PhantomData<T>);

/// All that is needed to store the values of a type. Descriptors with one key have one shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    key: Key,
    name: &'static str,
    shape: Shape,
    is_tag: bool,
    role: Role,
    marks: Option<DescribeMarks>,
}

impl Descriptor {
    fn new(key: Key, name: &'static str, shape: Shape, marks: Option<DescribeMarks>) -> Descriptor {
        let is_tag = shape.layout().size() == 0 && !shape.needs_drop();
        let (role, marks) = (Role::Component, marks.filter(|_| !is_tag));
        Descriptor { key, name, shape, is_tag, role, marks }
    }

    pub(crate) fn of<T: Component>() -> Descriptor {
        let marks = |_: &_| [Self::with::<Added<T>>(None), Self::with::<Changed<T>>(None)];
        Self::with::<T>(Some(marks))
    }

    pub(crate) fn of_link<R: Relation>() -> Descriptor {
        let policy =
            Policy { dies_with_target: R::DIES_WITH_TARGET, allows_loops: R::ALLOWS_LOOPS };
        Descriptor { role: Role::Link(policy), ..Self::of::<Link<R>>() }
    }

    /// The placements that follow `T`.
    pub(crate) fn of_placement<T: Component>() -> Descriptor {
        let (key, name) = (Key::of::<GroupOf<T>>(), type_name::<GroupOf<T>>());
        Descriptor { key, name, role: Role::Placement, ..Self::with::<u32>(None) }
    }

    fn with<T: Component>(marks: Option<DescribeMarks>) -> Descriptor {
        Descriptor::new(Key::of::<T>(), type_name::<T>(), Shape::of::<T>(), marks)
    }

    /// A type of this many bytes that Rust does not know.
    #[cfg(test)]
    pub(crate) fn of_bytes(size: usize) -> Descriptor {
        fn bytes(key: Key, size: usize, marks: Option<DescribeMarks>) -> Descriptor {
            let layout = std::alloc::Layout::array::<u8>(size).unwrap();
            Descriptor::new(key, "bytes", Shape::plain(layout), marks)
        }
        let marks = |of: &Descriptor| [1, 2].map(|n| bytes(Key::Bytes(of.size(), n), 0, None));
        bytes(Key::Bytes(size, 0), size, Some(marks))
    }

    #[inline]
    pub(crate) fn key(&self) -> Key {
        self.key
    }

    #[inline]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn shape(&self) -> Shape {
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

    /// Whether its values can be read and written as `T`s.
    #[inline]
    pub(crate) fn holds<T: Component>(&self) -> bool {
        Key::of::<T>() == self.key
            || match self.role {
                Role::Component => false,
                Role::Link(_) => Key::of::<T>() == Key::of::<Eid>(),
                Role::Placement => Key::of::<T>() == Key::of::<u32>(),
            }
    }

    /// Its `Added` and `Changed` tags. A tag has none.
    pub(crate) fn marks(&self) -> Option<[Descriptor; 2]> {
        self.marks.map(|describe| describe(self))
    }
}
