//! Giving a tree to a type's reader, and noting what the reader does with it.

use std::cell::{Cell, RefCell};
use std::{fmt, ptr, slice};

use serde::de;
use serde::de::{DeserializeSeed, Deserializer, Error, Visitor};

use super::Tree;

/// Poison is replayed as bytes within this many newtypes, which is more than a real type is likely
/// to have.
const POISON_WRAPS: u8 = 8;

thread_local! {
    static ERRORS_MADE: Cell<u64> = const { Cell::new(0) };
}

/// An error of a replay. Each is counted as it is made, so an audit also sees those that a reader
/// recovers from.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ReplayError(String);

impl ReplayError {
    /// How many this thread has made.
    pub(super) fn count() -> u64 {
        ERRORS_MADE.get()
    }
}

impl Error for ReplayError {
    fn custom<T: fmt::Display>(message: T) -> ReplayError {
        ERRORS_MADE.set(ERRORS_MADE.get() + 1);
        ReplayError(message.to_string())
    }
}

/// What a reader has done.
#[derive(Debug, Default)]
pub struct ReplayLog {
    was_untyped: Cell<bool>,
    newtypes: Cell<usize>,
    /// The values that the reader ignored, because their structs have no such field. An address
    /// only identifies a node of the replayed tree, and is never read.
    unread: RefCell<Vec<*const Tree>>,
}

impl ReplayLog {
    /// Whether the reader asked for a value without naming a type, as serde does to fill its
    /// buffer.
    #[inline]
    pub fn was_untyped(&self) -> bool {
        self.was_untyped.get()
    }

    /// How many newtypes the reader asked for.
    #[inline]
    pub fn newtypes(&self) -> usize {
        self.newtypes.get()
    }

    /// Whether the reader ignored a field that its struct does not have.
    #[inline]
    pub fn has_unread(&self) -> bool {
        !self.unread.borrow().is_empty()
    }

    /// A copy of `tree` without those fields. `tree` must be the one that was replayed, and must
    /// not have moved.
    pub fn without_unread(&self, tree: &Tree) -> Tree {
        self.unread.borrow_mut().sort_unstable();
        without(tree, &self.unread.borrow())
    }
}

/// A copy that lacks the entries whose values are at these addresses, which ascend.
fn without(node: &Tree, unread: &[*const Tree]) -> Tree {
    match node {
        Tree::Some(inner) => Tree::Some(Box::new(without(inner, unread))),
        Tree::List(items) => Tree::List(items.iter().map(|item| without(item, unread)).collect()),
        Tree::Map(entries) => {
            let kept = entries
                .iter()
                .filter(|entry| unread.binary_search(&ptr::from_ref(&entry.1)).is_err());
            Tree::Map(
                kept.map(|(key, value)| (without(key, unread), without(value, unread))).collect(),
            )
        }
        leaf => leaf.clone(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Context {
    Value,
    Key,
    /// A value in what the reader asked for as a struct.
    Field {
        is_declared: bool,
    },
    /// Within this many of the newtypes of poison.
    Wrapped(u8),
}

/// A deserializer over a [`Tree`]. It acts as a human-readable format that is as lenient as any. It
/// lends no strings, so it serves every lifetime.
#[derive(Clone, Copy, Debug)]
pub struct Replay<'a> {
    node: &'a Tree,
    pub(crate) log: &'a ReplayLog,
    context: Context,
}

impl<'a> Replay<'a> {
    /// Replays `node`, and notes in `log` what the reader does.
    #[inline]
    pub fn new(node: &'a Tree, log: &'a ReplayLog) -> Replay<'a> {
        Replay { node, log, context: Context::Value }
    }

    #[inline]
    fn at(self, node: &'a Tree) -> Replay<'a> {
        Replay::new(node, self.log)
    }

    #[inline]
    fn children(self, fields: Option<&'static [&'static str]>) -> Children<'a> {
        let items = if let Tree::List(items) = self.node { &items[..] } else { &[] };
        let entries = if let Tree::Map(entries) = self.node { &entries[..] } else { &[] };
        Children { items: items.iter(), entries: entries.iter(), fields, value: self }
    }

    /// Visits the node by its own kind, whatever the reader asked for.
    fn visit<'de, V: Visitor<'de>>(
        self,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value, ReplayError> {
        match *self.node {
            Tree::Unit => visitor.visit_unit(),
            Tree::None => visitor.visit_none(),
            Tree::Bool(value) => visitor.visit_bool(value),
            Tree::Integer(number) => match (u64::try_from(number), i64::try_from(number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(number),
            },
            Tree::Huge(number) => visitor.visit_u128(number),
            Tree::Single(bits) => visitor.visit_f32(f32::from_bits(bits)),
            Tree::Double(bits) => visitor.visit_f64(f64::from_bits(bits)),
            Tree::Text(ref text) => visitor.visit_str(text),
            Tree::Bytes(ref bytes) => visitor.visit_bytes(bytes),
            Tree::Some(ref inner) => visitor.visit_some(self.at(inner)),
            Tree::List(_) => {
                let mut children = self.children(None);
                let value = visitor.visit_seq(&mut children)?;
                match children.items.len() {
                    0 => Ok(value),
                    _ => Err(Error::custom("it has more elements than the type takes")),
                }
            }
            Tree::Map(_) => visitor.visit_map(self.children(fields)),
            Tree::Poison => {
                match if let Context::Wrapped(count) = self.context { count } else { 0 } {
                    POISON_WRAPS => visitor.visit_bytes(&[0xff, 0]),
                    count => visitor.visit_newtype_struct(Replay {
                        context: Context::Wrapped(count + 1),
                        ..self
                    }),
                }
            }
        }
    }

    /// As [`visit`](Self::visit), but a key that is text may stand for a number or a boolean.
    fn visit_scalar<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReplayError> {
        let (Context::Key, Tree::Text(text)) = (self.context, self.node) else {
            return self.visit(None, visitor);
        };
        let parsed = text.parse().map(Tree::Integer).or_else(|_| text.parse().map(Tree::Huge)).ok();
        let parsed = parsed.or_else(|| text.parse().map(Tree::Bool).ok());
        Replay::new(parsed.as_ref().unwrap_or(self.node), self.log).visit(None, visitor)
    }
}

macro_rules! by {
    ($visit:ident $arguments:tt: $($method:ident($($unused:ty),*))*) => {$(
        by!(@one $visit $arguments $method $($unused),*);
    )*};
    (@one $visit:ident($($argument:expr)?) $method:ident $($unused:ty),*) => {
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, ReplayError> {
            self.$visit($($argument,)? visitor)
        }
    };
}

impl<'de> Deserializer<'de> for Replay<'_> {
    type Error = ReplayError;

    by! { visit_scalar():
        deserialize_bool()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
    }

    by! { visit(None):
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf() deserialize_identifier() deserialize_seq()
        deserialize_map() deserialize_tuple(usize) deserialize_tuple_struct(&str, usize)
    }

    by! { deserialize_unit(): deserialize_unit_struct(&str) }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReplayError> {
        self.log.was_untyped.set(true);
        self.visit(None, visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReplayError> {
        match self.node {
            Tree::Map(entries) if entries.is_empty() => visitor.visit_unit(),
            _ => self.visit(None, visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReplayError> {
        match self.node {
            Tree::None | Tree::Unit => visitor.visit_none(),
            Tree::Some(_) | Tree::Poison => self.visit(None, visitor),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, ReplayError> {
        self.log.newtypes.update(|count| count + 1);
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReplayError> {
        self.visit(Some(fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, ReplayError> {
        let (name, contents) = match self.node {
            Tree::Text(_) => (self.node, &Tree::Unit),
            Tree::Map(entries) if entries.len() == 1 => (&entries[0].0, &entries[0].1),
            _ => return Err(Error::custom("a variant is a name, or a map of one entry")),
        };
        visitor.visit_enum(Variant(name, self.at(contents)))
    }

    /// The read of the real input has already checked the fields that a struct ignores. So poison
    /// in such a field fails, as if the field were read.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReplayError> {
        if let Context::Field { is_declared } = self.context {
            if self.node.has(&mut |node| *node == Tree::Poison) {
                return Err(Error::custom("a struct passes over it"));
            }
            self.log.unread.borrow_mut().extend((!is_declared).then(|| ptr::from_ref(self.node)));
        }
        visitor.visit_unit()
    }
}

/// What is left of a list or a map.
struct Children<'a> {
    items: slice::Iter<'a, Tree>,
    entries: slice::Iter<'a, (Tree, Tree)>,
    /// The fields of the reader's struct, if it asked for one.
    fields: Option<&'static [&'static str]>,
    /// The value of the last key.
    value: Replay<'a>,
}

impl<'de> de::SeqAccess<'de> for Children<'_> {
    type Error = ReplayError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReplayError> {
        self.items.next().map(|item| seed.deserialize(self.value.at(item))).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Children<'_> {
    type Error = ReplayError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReplayError> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        let context = self.fields.map_or(Context::Value, |fields| Context::Field {
            is_declared: matches!(key, Tree::Text(name) if fields.contains(&name.as_str())),
        });
        self.value = Replay { context, ..self.value.at(value) };
        seed.deserialize(Replay { context: Context::Key, ..self.value.at(key) }).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, ReplayError> {
        seed.deserialize(self.value)
    }
}

/// A name and its contents.
struct Variant<'a>(&'a Tree, Replay<'a>);

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = ReplayError;
    type Variant = Replay<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Replay<'a>), ReplayError> {
        Ok((seed.deserialize(self.1.at(self.0))?, self.1))
    }
}

impl<'de> de::VariantAccess<'de> for Replay<'_> {
    type Error = ReplayError;

    fn unit_variant(self) -> Result<(), ReplayError> {
        serde::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<S::Value, ReplayError> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, ReplayError> {
        self.visit(None, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReplayError> {
        self.visit(Some(fields), visitor)
    }
}
