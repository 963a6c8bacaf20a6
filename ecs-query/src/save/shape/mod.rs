//! The *shape* of a type: all that its reader may ask of the compact encoding.
//!
//! Compact values are only right for the type that wrote them, so a file records its shape. That is
//! a graph, since a type may hold itself. It has the names of fields and variants, but not of
//! types.

mod compare;
mod explore;
mod graph;
mod probe;
mod run;

use serde::de::DeserializeOwned;

use crate::error::SaveError;
use crate::types::{DynType, Field, Scalar, TypeKind};
use graph::{Form, Graph, Member, Node, Type};

/// The shape of a type of this program.
pub(crate) struct Shape {
    graph: Graph,
    bytes: Vec<u8>,
}

impl Shape {
    /// Runs the reader of `T` about once for each field and twice for each variant in it.
    pub(super) fn of<T: DeserializeOwned>() -> Shape {
        let graph = explore::explore(|probe| drop(T::deserialize(probe))).smallest();
        let shape = Shape { bytes: graph.to_bytes(), graph };
        if shape.bytes.len() <= graph::MOST_BYTES { shape } else { Shape::unknown() }
    }

    /// That of a tag, a record or raw bytes that was defined at run time.
    pub(super) fn of_plain(of: DynType) -> Shape {
        let member = |names: &str, of| Member { names: names.to_owned(), of };
        let field = |field: &Field| match field.scalar() {
            Scalar::Eid => member(field.name(), Type::node(1)),
            scalar => member(field.name(), Type::leaf(scalar.name())),
        };
        let nodes = vec![
            Node { form: Form::Struct, members: of.fields().iter().map(field).collect() },
            Node { form: Form::Option, members: vec![member("", Type::leaf("u64"))] },
        ];
        let root = match of.kind() {
            TypeKind::Tag => Type::leaf("()"),
            TypeKind::Bytes => Type::leaf("bytes"),
            _ => Type::node(0),
        };
        let graph = Graph { root, nodes }.smallest();
        Shape { bytes: graph.to_bytes(), graph }
    }

    /// The shape that matches any.
    pub(crate) fn unknown() -> Shape {
        let graph = Graph { root: graph::UNKNOWN, nodes: Vec::new() };
        Shape { bytes: graph.to_bytes(), graph }
    }

    /// What a file records.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether every part of the type could be explored.
    pub(super) fn is_whole(&self) -> bool {
        self.graph.is_whole()
    }

    /// `false` only if no part of the type is a `u64`, as an eid is.
    pub(super) fn may_have_u64(&self) -> bool {
        /// How a shape writes that type.
        const U64: u8 = 11;
        !self.is_whole() || self.bytes.contains(&U64)
    }

    /// Fails if a part that is known both here and in the `recorded` shape differs.
    pub(super) fn check(&self, recorded: &[u8], name: &str, version: u32) -> Result<(), SaveError> {
        if recorded == self.bytes {
            return Ok(());
        }
        compare::compare(&Graph::from_bytes(recorded)?, &self.graph, name, version)
    }

    /// Whether `recorded` is this shape inside structs or tuples of one field, which add no bytes.
    pub(super) fn is_wrapped_in(&self, recorded: &[u8]) -> bool {
        Graph::from_bytes(recorded)
            .is_ok_and(|old| compare::compare(&old.unwrapped(), &self.graph, "", 0).is_ok())
    }
}
