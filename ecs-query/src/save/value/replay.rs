//! Giving a tree to a type's reader, and noting what the reader does with it.

use std::cell::{Cell, RefCell};
use std::{fmt, ptr, slice};

use serde::de;
use serde::de::{DeserializeSeed, Deserializer, Error, Visitor};

use super::Node;

/// Poison is bytes within so many newtypes, which is more than a type of bytes is likely to have.
const POISON_WRAPS: u8 = 8;

thread_local! {
    static COMPLAINTS: Cell<u64> = const { Cell::new(0) };
}

/// An error of a replay. Each is counted as it is made, so even one that a reader recovers from shows.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Complaint(String);

impl Complaint {
    /// How many this thread has made.
    pub(super) fn count() -> u64 {
        COMPLAINTS.get()
    }
}

impl Error for Complaint {
    fn custom<T: fmt::Display>(message: T) -> Complaint {
        COMPLAINTS.set(COMPLAINTS.get() + 1);
        Complaint(message.to_string())
    }
}

/// What a reader has done.
#[derive(Default)]
pub(crate) struct Notes {
    /// Whether it asked for a value without saying of which type, as serde does to fill its buffer.
    pub(crate) was_untyped: Cell<bool>,
    /// How many newtypes it asked for.
    pub(crate) newtypes: Cell<usize>,
    /// The values that it passed over in structs that have no such field.
    pub(crate) unread: RefCell<Vec<*const Node>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Value,
    Key,
    /// A value in what the reader asked for as a struct.
    Field {
        is_declared: bool,
    },
    /// Within so many of the newtypes of poison.
    Wrapped(u8),
}

/// A human-readable format, as lenient as any. It lends nothing, so it serves every lifetime.
#[derive(Clone, Copy)]
pub(crate) struct Replay<'a> {
    node: &'a Node,
    pub(crate) notes: &'a Notes,
    place: Place,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(node: &'a Node, notes: &'a Notes) -> Replay<'a> {
        Replay { node, notes, place: Place::Value }
    }

    fn at(self, node: &'a Node) -> Replay<'a> {
        Replay::new(node, self.notes)
    }

    fn inside(self, fields: Option<&'static [&'static str]>) -> Inside<'a> {
        let items = if let Node::List(items) = self.node { &items[..] } else { &[] };
        let entries = if let Node::Map(entries) = self.node { &entries[..] } else { &[] };
        Inside { items: items.iter(), entries: entries.iter(), fields, value: self }
    }

    /// Gives the node as what it is.
    fn visit<'de, V: Visitor<'de>>(
        self,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value, Complaint> {
        match *self.node {
            Node::Unit => visitor.visit_unit(),
            Node::None => visitor.visit_none(),
            Node::Bool(value) => visitor.visit_bool(value),
            Node::Integer(number) => match (u64::try_from(number), i64::try_from(number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(number),
            },
            Node::Huge(number) => visitor.visit_u128(number),
            Node::Single(bits) => visitor.visit_f32(f32::from_bits(bits)),
            Node::Double(bits) => visitor.visit_f64(f64::from_bits(bits)),
            Node::Text(ref text) => visitor.visit_str(text),
            Node::Bytes(ref bytes) => visitor.visit_bytes(bytes),
            Node::Some(ref inner) => visitor.visit_some(self.at(inner)),
            Node::List(_) => {
                let mut inside = self.inside(None);
                let value = visitor.visit_seq(&mut inside)?;
                match inside.items.len() {
                    0 => Ok(value),
                    _ => Err(Error::custom("it has more elements than the type takes")),
                }
            }
            Node::Map(_) => visitor.visit_map(self.inside(fields)),
            Node::Poison => match if let Place::Wrapped(count) = self.place { count } else { 0 } {
                POISON_WRAPS => visitor.visit_bytes(&[0xff, 0]),
                count => visitor
                    .visit_newtype_struct(Replay { place: Place::Wrapped(count + 1), ..self }),
            },
        }
    }

    /// As [`visit`](Self::visit), but a key that is text may stand for a number or a boolean.
    fn visit_scalar<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        let (Place::Key, Node::Text(text)) = (self.place, self.node) else {
            return self.visit(None, visitor);
        };
        let parsed = text.parse().map(Node::Integer).or_else(|_| text.parse().map(Node::Huge)).ok();
        let parsed = parsed.or_else(|| text.parse().map(Node::Bool).ok());
        Replay::new(parsed.as_ref().unwrap_or(self.node), self.notes).visit(None, visitor)
    }
}

macro_rules! by {
    ($visit:ident $arguments:tt: $($method:ident($($unused:ty),*))*) => {$(
        by!(@one $visit $arguments $method $($unused),*);
    )*};
    (@one $visit:ident($($argument:expr)?) $method:ident $($unused:ty),*) => {
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, Complaint> {
            self.$visit($($argument,)? visitor)
        }
    };
}

impl<'de> Deserializer<'de> for Replay<'_> {
    type Error = Complaint;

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

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        self.notes.was_untyped.set(true);
        self.visit(None, visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        match self.node {
            Node::Map(entries) if entries.is_empty() => visitor.visit_unit(),
            _ => self.visit(None, visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        match self.node {
            Node::None | Node::Unit => visitor.visit_none(),
            Node::Some(_) | Node::Poison => self.visit(None, visitor),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Complaint> {
        self.notes.newtypes.update(|count| count + 1);
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Complaint> {
        self.visit(Some(fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Complaint> {
        let (name, contents) = match self.node {
            Node::Text(_) => (self.node, &Node::Unit),
            Node::Map(entries) if entries.len() == 1 => (&entries[0].0, &entries[0].1),
            _ => return Err(Error::custom("a variant is a name, or a map of one entry")),
        };
        visitor.visit_enum(Variant(name, self.at(contents)))
    }

    /// The reader of the real input has judged what a struct passes over, so poison there counts as read.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        if let Place::Field { is_declared } = self.place {
            if self.node.has(&mut |node| *node == Node::Poison) {
                return Err(Error::custom("a struct passes over it"));
            }
            self.notes.unread.borrow_mut().extend((!is_declared).then(|| ptr::from_ref(self.node)));
        }
        visitor.visit_unit()
    }
}

/// What is left of a list or a map.
struct Inside<'a> {
    items: slice::Iter<'a, Node>,
    entries: slice::Iter<'a, (Node, Node)>,
    /// Those that the reader has, if it wants a struct.
    fields: Option<&'static [&'static str]>,
    /// That of the last key.
    value: Replay<'a>,
}

impl<'de> de::SeqAccess<'de> for Inside<'_> {
    type Error = Complaint;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Complaint> {
        self.items.next().map(|item| seed.deserialize(self.value.at(item))).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Inside<'_> {
    type Error = Complaint;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Complaint> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        let place = self.fields.map_or(Place::Value, |fields| Place::Field {
            is_declared: matches!(key, Node::Text(name) if fields.contains(&name.as_str())),
        });
        self.value = Replay { place, ..self.value.at(value) };
        seed.deserialize(Replay { place: Place::Key, ..self.value.at(key) }).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Complaint> {
        seed.deserialize(self.value)
    }
}

/// A name and its contents.
struct Variant<'a>(&'a Node, Replay<'a>);

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Complaint;
    type Variant = Replay<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Replay<'a>), Complaint> {
        Ok((seed.deserialize(self.1.at(self.0))?, self.1))
    }
}

impl<'de> de::VariantAccess<'de> for Replay<'_> {
    type Error = Complaint;

    fn unit_variant(self) -> Result<(), Complaint> {
        serde::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Complaint> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Complaint> {
        self.visit(None, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Complaint> {
        self.visit(Some(fields), visitor)
    }
}
