//! A *tape*: the visitor calls that a format made for one value, kept so that they can be replayed.
//!
//! A value is read before the eids of its links are known, and so is read a second time. Writing it
//! out and reading that back would run its conversions twice, and they need not undo each other.

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use crate::tree::TreeVisitor;
use crate::{Reason, Tree};

macro_rules! events {
    ($($leaf:ident($type:ty) $visit:ident;)*) => {
        /// One call of a visitor, or the end of something.
        #[derive(Debug)]
        pub(super) enum Event {
            $($leaf($type),)*
            Str(Box<str>),
            String(String),
            Bytes(Box<[u8]>),
            ByteBuf(Vec<u8>),
            None,
            Unit,
            Some,
            Newtype,
            Seq,
            Map,
            Enum,
            /// A sequence or map has said that it has no more.
            End,
            /// A call that has others within it has returned.
            Close,
        }

        impl<'de> Player<'de> {
            fn play<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Reason> {
                self.skip_closes();
                match self.rest.split_off_first() {
                    $(Some(&Event::$leaf(value)) => visitor.$visit(value),)*
                    Some(Event::Str(text)) => visitor.visit_borrowed_str(text),
                    Some(Event::String(text)) => visitor.visit_string(text.clone()),
                    Some(Event::Bytes(bytes)) => visitor.visit_borrowed_bytes(bytes),
                    Some(Event::ByteBuf(bytes)) => visitor.visit_byte_buf(bytes.clone()),
                    Some(Event::None) => visitor.visit_none(),
                    Some(Event::Unit) => visitor.visit_unit(),
                    Some(Event::Some) => visitor.visit_some(self),
                    Some(Event::Newtype) => visitor.visit_newtype_struct(self),
                    Some(Event::Seq) => visitor.visit_seq(self),
                    Some(Event::Map) => visitor.visit_map(self),
                    Some(Event::Enum) => visitor.visit_enum(self),
                    Some(Event::End | Event::Close) | None => Err(diverged()),
                }
            }
        }
    };
}

events! {
    Bool(bool) visit_bool; Char(char) visit_char; F32(f32) visit_f32; F64(f64) visit_f64;
    I8(i8) visit_i8; I16(i16) visit_i16; I32(i32) visit_i32; I64(i64) visit_i64; I128(i128) visit_i128;
    U8(u8) visit_u8; U16(u16) visit_u16; U32(u32) visit_u32; U64(u64) visit_u64; U128(u128) visit_u128;
}

fn diverged() -> Reason {
    Reason::custom("its `Deserialize` does not ask for the same each time")
}

/// The input of one value, which [`ReadState::finish_tape`](super::ReadState::finish_tape) returns.
#[derive(Debug)]
pub struct Tape {
    pub(super) events: Vec<Event>,
    pub(super) is_human_readable: bool,
}

impl Tape {
    /// Has `seed` read the value again.
    ///
    /// # Errors
    /// If `seed` rejects the input, or asks for something else than was recorded.
    pub fn replay<'de, S: DeserializeSeed<'de>>(&'de self, seed: S) -> Result<S::Value, Reason> {
        let mut player = Player { rest: &self.events, is_human_readable: self.is_human_readable };
        let value = seed.deserialize(&mut player)?;
        player.skip_closes();
        if player.rest.is_empty() { Ok(value) } else { Err(diverged()) }
    }

    /// The input as a tree, unless a reader has recovered from an error within it.
    pub fn tree(&self) -> Option<Tree> {
        Player { rest: &self.events, is_human_readable: self.is_human_readable }.tree()
    }
}

/// Gives the next event whatever the reader asks for, since the reader asked for the same when the
/// tape was recorded.
struct Player<'de> {
    rest: &'de [Event],
    is_human_readable: bool,
}

impl<'de> Player<'de> {
    #[inline]
    fn skip_closes(&mut self) {
        while let [Event::Close, rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    fn tree(&mut self) -> Option<Tree> {
        let opening = self.rest.first()?;
        if !matches!(opening, Event::Some | Event::Newtype | Event::Seq | Event::Map | Event::Enum)
        {
            return self.play(TreeVisitor).ok();
        }
        self.rest = &self.rest[1..];
        let mut inside = Vec::new();
        while !matches!(self.rest.first()?, Event::Close) {
            match self.rest {
                [Event::End, rest @ ..] => self.rest = rest,
                _ => inside.push(self.tree()?),
            }
        }
        self.rest = &self.rest[1..];
        match (opening, inside.len()) {
            (Event::Seq, _) => Some(Tree::List(inside)),
            (Event::Some, 1) => inside.pop().map(Box::new).map(Tree::Some),
            (Event::Newtype | Event::Enum, 1) => inside.pop(),
            (Event::Map | Event::Enum, len) if len % 2 == 0 => {
                let mut inside = inside.into_iter();
                Some(Tree::Map(std::iter::from_fn(|| inside.next().zip(inside.next())).collect()))
            }
            _ => None,
        }
    }

    fn unless_end<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Reason> {
        self.skip_closes();
        if let [Event::End, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(None);
        }
        seed.deserialize(self).map(Some)
    }
}

impl<'de> Deserializer<'de> for &mut Player<'de> {
    type Error = Reason;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reason> {
        self.play(visitor)
    }

    fn is_human_readable(&self) -> bool {
        self.is_human_readable
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for Player<'de> {
    type Error = Reason;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Reason> {
        self.unless_end(seed)
    }
}

impl<'de> MapAccess<'de> for Player<'de> {
    type Error = Reason;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Reason> {
        self.unless_end(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Reason> {
        seed.deserialize(self)
    }
}

impl<'de> EnumAccess<'de> for &mut Player<'de> {
    type Error = Reason;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Reason> {
        Ok((seed.deserialize(&mut *self)?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Player<'de> {
    type Error = Reason;

    fn unit_variant(self) -> Result<(), Reason> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Reason> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Reason> {
        self.play(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Reason> {
        self.play(visitor)
    }
}
