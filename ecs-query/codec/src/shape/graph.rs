//! A shape as a table of nodes, and as bytes. Nothing here recurses, so no depth is too great.

use hashbrown::HashMap;
use serde::Deserialize;

use super::ShapeError;
use crate::put;

/// The largest shape that a file may record.
pub(super) const MOST_BYTES: usize = 1 << 20;
pub(super) const MOST_NODES: usize = 1 << 12;
/// The most members of all nodes together.
pub(super) const MOST_MEMBERS: usize = 1 << 16;

/// Stands between the names of a field or variant that has aliases.
pub(super) const ALIAS: char = '|';

/// The types that hold no other, in the order of their numbers in a file.
const LEAVES: [&str; 18] = [
    "unknown", "()", "bool", "i8", "i16", "i32", "i64", "i128", "u8", "u16", "u32", "u64", "u128",
    "f32", "f64", "char", "String", "bytes",
];

/// A type within a shape: one of `LEAVES`, or past those a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Type(u32);

/// A type that could not be explored. It matches any type.
pub(super) const UNKNOWN: Type = Type(0);

impl Type {
    pub(super) fn leaf(name: &str) -> Type {
        Type(LEAVES.iter().position(|&leaf| leaf == name).expect("it is listed") as u32)
    }

    pub(super) fn node(index: usize) -> Type {
        Type((LEAVES.len() + index) as u32)
    }

    pub(super) fn index(self) -> Option<usize> {
        (self.0 as usize).checked_sub(LEAVES.len())
    }
}

/// How a node holds its members. The numbers are those in a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Option = 0,
    Sequence = 1,
    Map = 2,
    Tuple = 3,
    Struct = 4,
    Enum = 5,
    /// It has the bytes of its one member, which takes its place in a finished shape.
    Newtype,
}

impl Kind {
    const IN_FILES: [Kind; 6] =
        [Kind::Option, Kind::Sequence, Kind::Map, Kind::Tuple, Kind::Struct, Kind::Enum];

    /// The number of members, if the kind fixes it.
    pub(super) fn fixed_len(self) -> Option<usize> {
        match self {
            Kind::Option | Kind::Sequence | Kind::Newtype => Some(1),
            Kind::Map => Some(2),
            Kind::Tuple | Kind::Struct | Kind::Enum => None,
        }
    }

    pub(super) fn has_names(self) -> bool {
        matches!(self, Kind::Struct | Kind::Enum)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Member {
    /// Empty, unless it is a field or a variant.
    pub(super) names: String,
    pub(super) of: Type,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Composite {
    pub(super) kind: Kind,
    pub(super) members: Vec<Member>,
}

/// A shape. Every type in it is a leaf or one of its nodes.
pub(super) struct TypeGraph {
    pub(super) root: Type,
    pub(super) nodes: Vec<Composite>,
}

impl TypeGraph {
    pub(super) fn node(&self, of: Type) -> Option<&Composite> {
        of.index().map(|index| &self.nodes[index])
    }

    fn types(&self) -> impl Iterator<Item = Type> {
        self.nodes.iter().flat_map(|node| &node.members).map(|member| member.of).chain([self.root])
    }

    pub(super) fn is_whole(&self) -> bool {
        self.types().all(|of| of != UNKNOWN)
    }

    /// A type as an error message shows it.
    pub(super) fn describe(&self, of: Type) -> String {
        let Some(node) = self.node(of) else { return format!("`{}`", LEAVES[of.0 as usize]) };
        match node.kind {
            Kind::Option => "an option".to_owned(),
            Kind::Sequence => "a sequence".to_owned(),
            Kind::Map => "a map".to_owned(),
            Kind::Tuple | Kind::Newtype => format!("a tuple of {}", node.members.len()),
            Kind::Struct => "a struct".to_owned(),
            Kind::Enum => "an enum".to_owned(),
        }
    }

    /// The first type within `of` that is no wrapper. An endless chain of wrappers gives `UNKNOWN`.
    fn within(&self, mut of: Type, is_wrapper: impl Fn(&Composite) -> bool) -> Type {
        for _ in 0..=self.nodes.len() {
            match self.node(of) {
                Some(node) if is_wrapper(node) => of = node.members[0].of,
                _ => return of,
            }
        }
        UNKNOWN
    }

    /// This shape without the structs and tuples of one field that surround its root.
    pub(super) fn unwrapped(self) -> TypeGraph {
        let is_wrapper = |node: &Composite| {
            matches!(node.kind, Kind::Struct | Kind::Tuple) && node.members.len() == 1
        };
        TypeGraph { root: self.within(self.root, is_wrapper), ..self }
    }

    /// The same shape without newtypes, with one node for all that are alike, and in the order of
    /// first mention. So the bytes do not show how the program divides it into Rust types.
    pub(super) fn smallest(&self) -> TypeGraph {
        let bare = |of| self.within(of, |node| node.kind == Kind::Newtype);
        let nodes: Vec<Composite> = self.nodes.iter().map(|node| node.with_types(bare)).collect();
        let classes = classes(&nodes);

        let (mut numbers, mut order) = (HashMap::new(), Vec::new());
        let mut number = |of: Type, order: &mut Vec<usize>| {
            let Some(index) = of.index() else { return of };
            *numbers.entry(classes[index]).or_insert_with(|| {
                order.push(index);
                Type::node(order.len() - 1)
            })
        };
        let mut graph = TypeGraph { root: number(bare(self.root), &mut order), nodes: Vec::new() };
        while let Some(&index) = order.get(graph.nodes.len()) {
            graph.nodes.push(nodes[index].with_types(|of| number(of, &mut order)));
        }
        graph
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put(&mut bytes, self.root.0);
        for Composite { kind, members } in &self.nodes {
            put(&mut bytes, *kind as u8);
            if kind.fixed_len().is_none() {
                put(&mut bytes, members.len());
            }
            for member in members {
                if kind.has_names() {
                    put(&mut bytes, &member.names);
                }
                put(&mut bytes, member.of.0);
            }
        }
        bytes
    }

    pub(super) fn from_bytes(mut bytes: &[u8]) -> Result<TypeGraph, ShapeError> {
        if bytes.len() > MOST_BYTES {
            return Err(ShapeError::Malformed);
        }
        let mut graph = TypeGraph { root: Type(take(&mut bytes)?), nodes: Vec::new() };
        let mut room = MOST_MEMBERS;
        while !bytes.is_empty() && graph.nodes.len() < MOST_NODES {
            let kind = *Kind::IN_FILES
                .get(usize::from(take::<u8>(&mut bytes)?))
                .ok_or(ShapeError::Malformed)?;
            let len = kind.fixed_len().map_or_else(|| take(&mut bytes), Ok)?;
            room = room.checked_sub(len).ok_or(ShapeError::Malformed)?;
            let mut members = Vec::new();
            for _ in 0..len {
                let names: &str = if kind.has_names() { take(&mut bytes)? } else { "" };
                members.push(Member { names: names.to_owned(), of: Type(take(&mut bytes)?) });
            }
            graph.nodes.push(Composite { kind, members });
        }
        let is_closed = graph.types().filter_map(Type::index).all(|at| at < graph.nodes.len());
        if bytes.is_empty() && is_closed { Ok(graph) } else { Err(ShapeError::Malformed) }
    }
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, ShapeError> {
    crate::take(bytes).ok_or(ShapeError::Unreadable)
}

impl Composite {
    fn with_types(&self, mut change: impl FnMut(Type) -> Type) -> Composite {
        let mut node = self.clone();
        node.members.iter_mut().for_each(|member| member.of = change(member.of));
        node
    }
}

/// A number for each node, which two share if no path through them shows a difference. All begin in
/// one class, and each round splits those whose members are in different ones.
fn classes(nodes: &[Composite]) -> Vec<usize> {
    let (mut classes, mut count) = (vec![0; nodes.len()], 0);
    loop {
        let mut seen = HashMap::new();
        let class_of = |of: Type| of.index().map_or(of, |index| Type::node(classes[index]));
        let split = nodes.iter().map(|node| {
            let next = seen.len();
            *seen.entry(node.with_types(class_of)).or_insert(next)
        });
        classes = split.collect();
        if std::mem::replace(&mut count, seen.len()) == seen.len() {
            return classes;
        }
    }
}
