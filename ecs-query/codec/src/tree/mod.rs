//! A value of any type as a tree, so that it can be compared, changed and read again.

mod audit;
mod replay;

use std::fmt;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

pub use audit::{Misread, Reread, Rounding, audit};
pub use replay::{Replay, ReplayError, ReplayLog};

use crate::Reason;
use crate::described::Encoder;

/// A value in the forms of the self-describing encoding. A struct is a map, a unit variant is its
/// name, any other variant is a map of one entry, and a newtype is its contents.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    /// `()`, or a unit struct.
    Unit,
    /// An empty option.
    None,
    /// A boolean.
    Bool(bool),
    /// An integer of any width.
    Integer(i128),
    /// An integer above `i128::MAX`.
    Huge(u128),
    /// The bits of an `f32`.
    Single(u32),
    /// The bits of an `f64`.
    Double(u64),
    /// A string, a character, or the name of a field or variant.
    Text(String),
    /// What `serialize_bytes` was given.
    Bytes(Vec<u8>),
    /// An option with a value.
    Some(Box<Tree>),
    /// A sequence or tuple.
    List(Vec<Tree>),
    /// A map, a struct, or a variant with contents.
    Map(Vec<(Tree, Tree)>),
    /// A value that serde's buffer accepts, and no type does. Only an audit makes one.
    Poison,
}

impl Tree {
    /// The tree of `value`, and how many of its parts only their type explains, such as newtypes
    /// and empty structs.
    ///
    /// # Errors
    /// If the value's `Serialize` fails, or the value nests more than 256 deep.
    pub fn of(value: &impl Serialize) -> Result<(Tree, usize), Reason> {
        Encoder::tree(&|out| value.serialize(out))
    }

    pub(crate) fn double(number: f64) -> Tree {
        Tree::Double(number.to_bits())
    }

    fn unsigned(number: u128) -> Tree {
        i128::try_from(number).map_or(Tree::Huge(number), Tree::Integer)
    }

    /// The number, if this is a float.
    #[inline]
    pub fn float(&self) -> Option<f64> {
        match *self {
            Tree::Single(bits) => Some(f32::from_bits(bits).into()),
            Tree::Double(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// What is inside any number of `Some`s.
    fn bare(&self) -> &Tree {
        if let Tree::Some(inner) = self { inner.bare() } else { self }
    }

    /// Whether `test` accepts this node or one within it.
    pub fn has(&self, test: &mut impl FnMut(&Tree) -> bool) -> bool {
        test(self)
            || match self {
                Tree::Some(inner) => inner.has(test),
                Tree::List(items) => items.iter().any(|item| item.has(test)),
                Tree::Map(entries) => {
                    entries.iter().any(|entry| entry.0.has(test) || entry.1.has(test))
                }
                _ => false,
            }
    }

    /// Sorts the entries of each map within it.
    fn sort(&mut self) {
        match self {
            Tree::Some(inner) => inner.sort(),
            Tree::List(items) => items.iter_mut().for_each(Tree::sort),
            Tree::Map(entries) => {
                entries.iter_mut().flat_map(|(key, value)| [key, value]).for_each(Tree::sort);
                entries.sort_unstable();
            }
            _ => {}
        }
    }

    /// This node as a key in a format whose keys are all strings.
    pub(crate) fn key_text(&self) -> Option<String> {
        match self {
            Tree::Text(text) => Some(text.clone()),
            Tree::Bool(value) => Some(value.to_string()),
            Tree::Integer(number) => Some(number.to_string()),
            Tree::Huge(number) => Some(number.to_string()),
            _ => None,
        }
    }
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Tree::Unit | Tree::Poison => out.serialize_unit(),
            Tree::None => out.serialize_none(),
            Tree::Bool(value) => out.serialize_bool(value),
            Tree::Integer(number) => match (i64::try_from(number), u64::try_from(number)) {
                (Ok(number), _) => out.serialize_i64(number),
                (_, Ok(number)) => out.serialize_u64(number),
                _ => out.serialize_i128(number),
            },
            Tree::Huge(number) => out.serialize_u128(number),
            Tree::Single(bits) => out.serialize_f32(f32::from_bits(bits)),
            Tree::Double(bits) => out.serialize_f64(f64::from_bits(bits)),
            Tree::Text(ref text) => out.serialize_str(text),
            Tree::Bytes(ref bytes) => out.serialize_bytes(bytes),
            Tree::Some(ref inner) => out.serialize_some(inner),
            Tree::List(ref items) => out.collect_seq(items),
            Tree::Map(ref entries) => {
                out.collect_map(entries.iter().map(|entry| (&entry.0, &entry.1)))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Tree, D::Error> {
        input.deserialize_any(TreeVisitor)
    }
}

/// Builds a tree of whatever a format holds.
pub(crate) struct TreeVisitor;

macro_rules! leaves {
    ($($method:ident($($value:ident: $type:ty)?) => $node:expr;)*) => {$(
        fn $method<E>(self $(, $value: $type)?) -> Result<Tree, E> {
            Ok($node)
        }
    )*};
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    leaves! {
        visit_unit() => Tree::Unit;
        visit_none() => Tree::None;
        visit_bool(value: bool) => Tree::Bool(value);
        visit_i64(number: i64) => Tree::Integer(number.into());
        visit_u64(number: u64) => Tree::Integer(number.into());
        visit_i128(number: i128) => Tree::Integer(number);
        visit_u128(number: u128) => Tree::unsigned(number);
        visit_f32(number: f32) => Tree::Single(number.to_bits());
        visit_f64(number: f64) => Tree::double(number);
        visit_str(text: &str) => Tree::Text(text.to_owned());
        visit_bytes(bytes: &[u8]) => Tree::Bytes(bytes.to_vec());
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Tree, D::Error> {
        Box::deserialize(input).map(Tree::Some)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<Tree, D::Error> {
        Tree::deserialize(input)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::Map)
    }
}
