//! The *shape* of a type: all that its `Deserialize` may ask of the compact encoding.
//!
//! Compact values are only right for the type that wrote them, so a file records its shape. That is
//! a graph, since a type may hold itself. It has the names of fields and variants, but not of
//! types.

mod attempt;
mod compare;
mod explore;
mod graph;
mod probe;

use std::fmt;

use serde::de::DeserializeOwned;

use graph::{Composite, Kind, Member, Type, TypeGraph};

/// Why a recorded shape does not fit.
#[derive(Debug)]
pub enum ShapeError {
    /// A number or name in the recorded shape cannot be read.
    Unreadable,
    /// The recorded shape breaks a rule or a limit of the format.
    Malformed,
    /// The type has changed. This is the difference that is nearest to the root.
    Changed {
        /// Where it is, such as ``variant 1 of `bag.items[]` ``.
        place: String,
        /// What the recorded shape has there.
        was: String,
        /// What the type has there.
        is: String,
    },
}

/// The type of a field in [`Shape::of_struct`].
#[derive(Clone, Copy, Debug)]
pub enum FieldType {
    /// A number or `bool`, by its name in Rust.
    Primitive(&'static str),
    /// An `Option<u64>`, or an optional eid.
    OptionalU64,
}

/// All that a type's `Deserialize` may ask of the compact encoding.
pub struct Shape {
    graph: TypeGraph,
    bytes: Vec<u8>,
}

impl Shape {
    /// The shape of `T`. It runs the `Deserialize` of `T` on made-up input, about once for each
    /// field and twice for each variant, and catches its panics.
    pub fn of<T: DeserializeOwned>() -> Shape {
        let shape = Shape::new(explore::explore(|probe| drop(T::deserialize(probe))).smallest());
        if shape.bytes.len() <= graph::MOST_BYTES { shape } else { Shape::unknown() }
    }

    /// The shape of a struct with these fields.
    ///
    /// # Panics
    /// If a [`FieldType::Primitive`] names no primitive type.
    pub fn of_struct<'a>(fields: impl Iterator<Item = (&'a str, FieldType)>) -> Shape {
        let member = |names: &str, of| Member { names: names.to_owned(), of };
        let fields = fields.map(|(name, of)| match of {
            FieldType::Primitive(primitive) => member(name, Type::leaf(primitive)),
            FieldType::OptionalU64 => member(name, Type::node(1)),
        });
        let nodes = vec![
            Composite { kind: Kind::Struct, members: fields.collect() },
            Composite { kind: Kind::Option, members: vec![member("", Type::leaf("u64"))] },
        ];
        Shape::new(TypeGraph { root: Type::node(0), nodes }.smallest())
    }

    /// The shape of `()`.
    pub fn of_unit() -> Shape {
        Shape::of_leaf(Type::leaf("()"))
    }

    /// The shape of [`Bytes`](crate::Bytes).
    pub fn of_bytes() -> Shape {
        Shape::of_leaf(Type::leaf("bytes"))
    }

    /// The shape that matches any.
    pub fn unknown() -> Shape {
        Shape::of_leaf(graph::UNKNOWN)
    }

    fn of_leaf(root: Type) -> Shape {
        Shape::new(TypeGraph { root, nodes: Vec::new() })
    }

    fn new(graph: TypeGraph) -> Shape {
        Shape { bytes: graph.to_bytes(), graph }
    }

    /// What a file records.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether every part of the type could be explored.
    pub fn is_whole(&self) -> bool {
        self.graph.is_whole()
    }

    /// `false` only if no part of the type is a `u64`, as an eid is.
    pub fn may_have_u64(&self) -> bool {
        /// How a shape writes that type.
        const U64: u8 = 11;
        !self.is_whole() || self.bytes.contains(&U64)
    }

    /// Compares this shape with a `recorded` one. An error calls the whole type `name`.
    ///
    /// # Errors
    /// If `recorded` is malformed, or a part that both shapes know differs.
    pub fn check(&self, recorded: &[u8], name: &str) -> Result<(), ShapeError> {
        if recorded == self.bytes {
            return Ok(());
        }
        compare::compare(&TypeGraph::from_bytes(recorded)?, &self.graph, name)
    }

    /// Whether `recorded` is this shape inside structs or tuples of one field, which add no bytes.
    pub fn is_wrapped_in(&self, recorded: &[u8]) -> bool {
        TypeGraph::from_bytes(recorded)
            .is_ok_and(|old| compare::compare(&old.unwrapped(), &self.graph, "").is_ok())
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shape").finish_non_exhaustive()
    }
}
