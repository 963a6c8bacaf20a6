//! A value of any type as a tree, so that it can be compared, changed and read again.

use std::fmt;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

/// It has the forms of the self-describing encoding. So a struct is a map, a unit variant is its name, any
/// other variant is a map of one entry, and a newtype is what it holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    Unit,
    None,
    Bool(bool),
    Integer(i128),
    /// An integer above `i128::MAX`.
    Huge(u128),
    /// The bits of an `f32`.
    Single(u32),
    /// The bits of an `f64`.
    Double(u64),
    Text(String),
    Bytes(Vec<u8>),
    Some(Box<Node>),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    /// What no type's reader takes, although serde's buffer does. Only an audit makes one.
    Poison,
}

impl Node {
    pub(crate) fn double(number: f64) -> Node {
        Node::Double(number.to_bits())
    }

    pub(crate) fn unsigned(number: u128) -> Node {
        i128::try_from(number).map_or(Node::Huge(number), Node::Integer)
    }

    #[cfg(feature = "text")]
    pub(crate) fn float(&self) -> Option<f64> {
        match *self {
            Node::Single(bits) => Some(f32::from_bits(bits).into()),
            Node::Double(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// What is inside any number of `Some`s.
    pub(super) fn bare(&self) -> &Node {
        if let Node::Some(inner) = self { inner.bare() } else { self }
    }

    /// Whether `test` accepts it or a node within it.
    pub(crate) fn has(&self, test: &mut impl FnMut(&Node) -> bool) -> bool {
        test(self)
            || match self {
                Node::Some(inner) => inner.has(test),
                Node::List(items) => items.iter().any(|item| item.has(test)),
                Node::Map(entries) => entries.iter().any(|own| own.0.has(test) || own.1.has(test)),
                _ => false,
            }
    }

    /// Sorts the entries of each map within it.
    pub(super) fn sort(&mut self) {
        match self {
            Node::Some(inner) => inner.sort(),
            Node::List(items) => items.iter_mut().for_each(Node::sort),
            Node::Map(entries) => {
                entries.iter_mut().flat_map(|(key, value)| [key, value]).for_each(Node::sort);
                entries.sort_unstable();
            }
            _ => {}
        }
    }

    /// The text that stands for it as a key, in a format whose keys are all strings.
    pub(crate) fn key_text(&self) -> Option<String> {
        match self {
            Node::Text(text) => Some(text.clone()),
            Node::Bool(value) => Some(value.to_string()),
            Node::Integer(number) => Some(number.to_string()),
            Node::Huge(number) => Some(number.to_string()),
            _ => None,
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Node::Unit | Node::Poison => out.serialize_unit(),
            Node::None => out.serialize_none(),
            Node::Bool(value) => out.serialize_bool(value),
            Node::Integer(number) => match (i64::try_from(number), u64::try_from(number)) {
                (Ok(number), _) => out.serialize_i64(number),
                (_, Ok(number)) => out.serialize_u64(number),
                _ => out.serialize_i128(number),
            },
            Node::Huge(number) => out.serialize_u128(number),
            Node::Single(bits) => out.serialize_f32(f32::from_bits(bits)),
            Node::Double(bits) => out.serialize_f64(f64::from_bits(bits)),
            Node::Text(ref text) => out.serialize_str(text),
            Node::Bytes(ref bytes) => out.serialize_bytes(bytes),
            Node::Some(ref inner) => out.serialize_some(inner),
            Node::List(ref items) => out.collect_seq(items),
            Node::Map(ref entries) => out.collect_map(entries.iter().map(|own| (&own.0, &own.1))),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Node, D::Error> {
        input.deserialize_any(AnyNode)
    }
}

/// Takes whatever a format has.
pub(crate) struct AnyNode;

macro_rules! leaves {
    ($($method:ident($($value:ident: $type:ty)?) => $node:expr;)*) => {$(
        fn $method<E>(self $(, $value: $type)?) -> Result<Node, E> {
            Ok($node)
        }
    )*};
}

impl<'de> Visitor<'de> for AnyNode {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    leaves! {
        visit_unit() => Node::Unit;
        visit_none() => Node::None;
        visit_bool(value: bool) => Node::Bool(value);
        visit_i64(number: i64) => Node::Integer(number.into());
        visit_u64(number: u64) => Node::Integer(number.into());
        visit_i128(number: i128) => Node::Integer(number);
        visit_u128(number: u128) => Node::unsigned(number);
        visit_f32(number: f32) => Node::Single(number.to_bits());
        visit_f64(number: f64) => Node::double(number);
        visit_str(text: &str) => Node::Text(text.to_owned());
        visit_bytes(bytes: &[u8]) => Node::Bytes(bytes.to_vec());
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Node, D::Error> {
        Box::deserialize(input).map(Node::Some)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<Node, D::Error> {
        Node::deserialize(input)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Node::Map)
    }
}
