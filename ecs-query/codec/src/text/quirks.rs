//! What the guard asks of a format in place of what a type has asked for.

use std::fmt;

use serde::Deserialize;
use serde::de::{Error, Expected, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};

use crate::Tree;

/// Takes `{}`, `[]` and `true` for a unit, since TOML has no null.
pub(super) struct AsUnit<V>(pub(super) V);

impl<'de, V: Visitor<'de>> Visitor<'de> for AsUnit<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)?;
        f.write_str(", such as `{}`")
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.0.visit_unit()
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<V::Value, E> {
        if value {
            self.0.visit_unit()
        } else {
            Err(E::invalid_value(Unexpected::Bool(value), &self))
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<V::Value, A::Error> {
        match items.next_element::<Absent>() {
            Ok(None) => self.0.visit_unit(),
            _ => Err(Error::invalid_type(Unexpected::Seq, &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<V::Value, A::Error> {
        match entries.next_key::<IgnoredAny>()? {
            None => self.0.visit_unit(),
            Some(_) => Err(Error::invalid_type(Unexpected::Map, &self)),
        }
    }
}

/// Refuses any value without reading it, so nesting within the value takes no stack.
enum Absent {}

impl<'de> Deserialize<'de> for Absent {
    fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Absent, D::Error> {
        Err(Error::custom("there must be no item"))
    }
}

/// A value that is read through serde's buffer. RON gives the name of a variant only to the
/// buffer's visitor, which it cannot recognise behind `erased_serde`.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Buffered {
    Any(Tree),
}

/// Whether a visitor, which may be erased, is that of serde's buffer. This goes by the text of
/// `expecting`. After a miss, RON hides the name of a variant, and the read fails. A false match
/// gives the visitor the same input from a tree.
pub(super) fn fills_buffer(visitor: &dyn Expected) -> bool {
    visitor.to_string() == "any value"
}
