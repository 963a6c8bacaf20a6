//! Reading self-describing values, which may be forged or of an earlier form of the type.
//!
//! Serde's readers are lenient: they round numbers, fill a struct by position, and ignore fields
//! that they do not know. Each of those would give another value, so each is refused here.

use std::ops::Range;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, Visitor};
use serde::{Deserialize, de};

use super::{LONGEST_NAME, deeper, marker};
use crate::Reason;
use crate::guess::{may_be_buffer, may_have_aliases};

#[derive(Clone, Copy)]
struct Name<'de> {
    text: &'de str,
    /// The position of this use of the name, or `None` for an ordinary string.
    position: Option<usize>,
    is_unread: bool,
}

pub(crate) struct Decoder<'de> {
    len: usize,
    rest: &'de [u8],
    names: Vec<Name<'de>>,
    /// It stays raised after an error, which reveals a reader that continues from the middle of a
    /// value.
    depth: usize,
    /// The last field of a struct, the fields that its reader has, and where its value begins.
    field: Option<(Name<'de>, &'static [&'static str], usize)>,
    /// While reading back: where the names are of the fields that were ignored.
    unread: Option<Vec<usize>>,
    /// For `uses_of_names`: the byte range of each use of a name, and the name.
    uses: Option<Vec<(Range<usize>, &'de str)>>,
    was_untyped: bool,
    /// Whether an error has left the decoder at a position where no value begins.
    is_misaligned: bool,
    /// Whether a reader may have ignored a field or rounded a number out of the decoder's sight.
    pub(super) may_drop: bool,
    /// Whether a reader may have taken two keys of a map for one.
    pub(super) may_merge: bool,
}

#[cold]
fn malformed<T>() -> Result<T, Reason> {
    Err(Reason::custom("its bytes are malformed"))
}

impl<'de> Decoder<'de> {
    pub(crate) fn new(bytes: &'de [u8]) -> Self {
        let (names, depth, field, unread, was_untyped, is_misaligned) = Default::default();
        let (len, rest, (uses, may_drop, may_merge)) = (bytes.len(), bytes, Default::default());
        Decoder {
            len,
            rest,
            names,
            depth,
            field,
            unread,
            uses,
            was_untyped,
            is_misaligned,
            may_drop,
            may_merge,
        }
    }

    pub(super) fn for_reading_back(bytes: &'de [u8]) -> Self {
        Decoder { unread: Some(Vec::new()), ..Decoder::new(bytes) }
    }

    pub(super) fn into_unread_names(self) -> Vec<usize> {
        self.unread.unwrap_or_default()
    }

    /// Each use of a name in a record, with the bytes that it takes.
    pub(super) fn uses_of_names(bytes: &'de [u8]) -> Result<Vec<(Range<usize>, &'de str)>, Reason> {
        let mut input = Decoder { uses: Some(Vec::new()), ..Decoder::new(bytes) };
        while !input.is_at_end() {
            input.value::<IgnoredAny>()?;
        }
        Ok(input.uses.unwrap_or_default())
    }

    /// Whether the reader of the last value called `deserialize_any`, as that of an untagged enum
    /// does.
    #[inline]
    pub(super) fn was_untyped(&self) -> bool {
        self.was_untyped
    }

    #[inline]
    pub(super) fn position(&self) -> usize {
        self.len - self.rest.len()
    }

    #[inline]
    pub(crate) fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub(crate) fn value<T: Deserialize<'de>>(&mut self) -> Result<T, Reason> {
        self.seeded(std::marker::PhantomData::<T>)
    }

    pub(crate) fn seeded<S: de::DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Reason> {
        self.was_untyped = false;
        self.whole(|input| seed.deserialize(input))
    }

    fn take<T: Deserialize<'de>>(&mut self) -> Result<T, Reason> {
        let Ok((value, rest)) = postcard::take_from_bytes(self.rest) else { return malformed() };
        self.rest = rest;
        Ok(value)
    }

    /// Takes the next marker if it is this one.
    #[inline]
    fn eat(&mut self, marker: u8) -> bool {
        self.rest.strip_prefix(&[marker]).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the next value if it is a name or a string.
    fn name(&mut self) -> Result<Option<Name<'de>>, Reason> {
        let start = self.position();
        if self.eat(marker::STRING) {
            return Ok(Some(Name { text: self.take()?, position: None, is_unread: false }));
        }
        let name = if self.eat(marker::NAME) {
            let number: usize = self.take()?;
            self.names.get(number).copied().map_or_else(malformed, Ok)?
        } else {
            let is_unread = self.eat(marker::NEW_UNREAD_NAME);
            if !is_unread && !self.eat(marker::NEW_NAME) {
                return Ok(None);
            }
            let name = Name { text: self.take()?, position: None, is_unread };
            self.names.push(name);
            if name.text.len() <= LONGEST_NAME { name } else { malformed()? }
        };
        let range = start..self.position();
        if let Some(uses) = &mut self.uses {
            uses.push((range, name.text));
        }
        Ok(Some(Name { position: Some(start), ..name }))
    }

    /// Lets `read` take one value, and fails unless it took all of it.
    fn whole<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Reason>) -> Result<T, Reason> {
        let (depth, start) = (self.depth, self.position());
        let outcome = read(self);
        // A reader may recover from a bad value, but only if the decoder has consumed all of that
        // value.
        self.is_misaligned |= self.depth != depth || self.position() == start;
        match outcome {
            Ok(_) if self.is_misaligned => {
                Err(Reason::custom("its reader took only part of a value"))
            }
            outcome => outcome,
        }
    }

    fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        self.depth = deeper(self.depth)?;
        let value = read(self)?;
        self.depth -= 1;
        Ok(value)
    }

    /// Lets `read` take what is in a sequence or map, and then takes its end.
    fn inside<T>(
        &mut self,
        fields: Option<&'static [&'static str]>,
        read: impl FnOnce(Items<'_, 'de>) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        self.nested(|input| {
            let value = read(Items { input, fields, key: None })?;
            match input.eat(marker::END) {
                true => Ok(value),
                false => Err(Reason::custom("it has more elements than the type takes")),
            }
        })
    }

    /// Visits the next value by its own kind, whatever the reader asked for.
    fn visit<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Reason> {
        if let Some(name) = self.name()? {
            return visitor.visit_borrowed_str(name.text);
        }
        match self.take()? {
            marker::UNIT => visitor.visit_unit(),
            marker::BOOL => visitor.visit_bool(self.take()?),
            marker::I8 => visitor.visit_i8(self.take()?),
            marker::I16 => visitor.visit_i16(self.take()?),
            marker::I32 => visitor.visit_i32(self.take()?),
            marker::I64 => visitor.visit_i64(self.take()?),
            marker::I128 => visitor.visit_i128(self.take()?),
            marker::U8 => visitor.visit_u8(self.take()?),
            marker::U16 => visitor.visit_u16(self.take()?),
            marker::U32 => visitor.visit_u32(self.take()?),
            marker::U64 => visitor.visit_u64(self.take()?),
            marker::U128 => visitor.visit_u128(self.take()?),
            marker::F32 => visitor.visit_f32(self.take()?),
            marker::F64 => visitor.visit_f64(self.take()?),
            marker::CHAR => visitor.visit_char(self.take()?),
            marker::BYTES => visitor.visit_borrowed_bytes(self.take()?),
            marker::NONE => visitor.visit_none(),
            marker::SOME => self.nested(|input| input.whole(|input| visitor.visit_some(input))),
            marker::SEQUENCE => self.inside(None, |inside| visitor.visit_seq(inside)),
            marker::MAP => self.inside(None, |inside| visitor.visit_map(inside)),
            _ => malformed(),
        }
    }

    /// Fails if the next value is a number that `round` changes.
    fn check_float(&self, name: &str, round: fn(f64) -> f64) -> Result<(), Reason> {
        let mut ahead = Decoder::new(self.rest);
        let integer: i128 = match ahead.take()? {
            marker::F64 => {
                let number: f64 = ahead.take()?;
                let is_exact = number.is_nan() || round(number) == number;
                return if is_exact { Ok(()) } else { Err(inexact(number, name)) };
            }
            marker::I32 | marker::I64 => ahead.take::<i64>()?.into(),
            marker::U32 | marker::U64 => ahead.take::<u64>()?.into(),
            // Narrower integers are always exact, and serde makes no float of wider ones.
            _ => return Ok(()),
        };
        if round(integer as f64) as i128 == integer { Ok(()) } else { Err(inexact(integer, name)) }
    }

    /// Fails if the reader is about to ignore the value of a field that its type has lost.
    fn check_ignored(&mut self) -> Result<(), Reason> {
        let Some((name, fields, _)) = self.field.filter(|&(.., start)| start == self.position())
        else {
            self.may_drop = true;
            return Ok(());
        };
        if name.is_unread || fields.contains(&name.text) {
            return Ok(());
        }
        let (Some(unread), Some(position)) = (&mut self.unread, name.position) else {
            let text = name.text;
            return Err(Reason::custom(format_args!("the type has no field `{text}` to read")));
        };
        unread.push(position);
        Ok(())
    }
}

#[cold]
fn inexact(number: impl std::fmt::Display, name: &str) -> Reason {
    Reason::custom(format_args!("{number} is not exactly an `{name}`"))
}

#[cold]
fn is_not(expected: &dyn de::Expected) -> Reason {
    Reason::custom(format_args!("it holds another kind of value than {expected}"))
}

macro_rules! as_it_is {
    ($($method:ident($($unused:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, Reason> {
            self.visit(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = Reason;

    as_it_is! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_bytes() deserialize_byte_buf() deserialize_identifier()
        deserialize_unit() deserialize_unit_struct(&str) deserialize_seq() deserialize_map()
        deserialize_tuple(usize) deserialize_tuple_struct(&str, usize)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reason> {
        self.was_untyped |= self.depth == 0;
        self.may_drop |= may_be_buffer::<V>();
        self.visit(visitor)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reason> {
        self.check_float("f32", |number| f64::from(number as f32))?;
        self.visit(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reason> {
        self.check_float("f64", |number| number)?;
        self.visit(visitor)
    }

    /// A value from before its type was made optional is `Some`.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reason> {
        if self.eat(marker::NONE) {
            return visitor.visit_none();
        }
        self.eat(marker::SOME);
        self.nested(|input| input.whole(|input| visitor.visit_some(input)))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Reason> {
        self.nested(|input| visitor.visit_newtype_struct(input))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Reason> {
        if !self.eat(marker::MAP) {
            return Err(is_not(&visitor));
        }
        self.inside(Some(fields), |inside| visitor.visit_map(inside))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Reason> {
        if let Some(name) = self.name()? {
            return visitor.visit_enum(BorrowedStrDeserializer::new(name.text));
        }
        if !self.eat(marker::MAP) {
            return Err(is_not(&visitor));
        }
        self.inside(None, |inside| visitor.visit_enum(inside))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reason> {
        self.check_ignored()?;
        let before = (self.may_drop, self.may_merge);
        self.visit(IgnoredAny)?;
        (self.may_drop, self.may_merge) = before;
        visitor.visit_unit()
    }
}

/// The inside of a sequence or map. It gives no size, so that nothing is allocated ahead.
struct Items<'a, 'de> {
    input: &'a mut Decoder<'de>,
    /// The fields of the reader's struct, if it asked for one.
    fields: Option<&'static [&'static str]>,
    key: Option<Name<'de>>,
}

impl<'de> Items<'_, 'de> {
    fn is_at_end(&self) -> bool {
        self.input.is_misaligned || self.input.rest.first() == Some(&marker::END)
    }

    /// Serde would also take a number, as the position of a field or variant.
    fn name<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Reason> {
        let name = self.input.name()?.ok_or_else(|| is_not(&"a field or variant"))?;
        self.key = Some(name);
        seed.deserialize(BorrowedStrDeserializer::new(name.text))
    }

    /// Reads a value, and adds the name of its field or variant to an error.
    fn value<T>(
        &mut self,
        read: impl FnOnce(&mut Decoder<'de>) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        self.input.whole(read).map_err(|why| match self.key {
            Some(name) if name.position.is_some() => {
                Reason::custom(format_args!("in `{}`: {why}", name.text))
            }
            _ => why,
        })
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Reason;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Reason> {
        if self.is_at_end() {
            return Ok(None);
        }
        self.input.whole(|input| seed.deserialize(input)).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Reason;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Reason> {
        match self.fields {
            Some(_) if !self.is_at_end() => self.name(seed).map(Some),
            Some(_) => Ok(None),
            None => {
                self.input.may_merge |= may_have_aliases::<S::Value>();
                de::SeqAccess::next_element_seed(self, seed)
            }
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Reason> {
        let start = self.input.position();
        self.input.field = self.key.zip(self.fields).map(|(name, fields)| (name, fields, start));
        self.value(|input| seed.deserialize(input))
    }
}

impl<'de> de::EnumAccess<'de> for Items<'_, 'de> {
    type Error = Reason;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(
        mut self,
        seed: S,
    ) -> Result<(S::Value, Self), Reason> {
        Ok((self.name(seed)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Items<'_, 'de> {
    type Error = Reason;

    fn unit_variant(mut self) -> Result<(), Reason> {
        self.value(|input| <()>::deserialize(input))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        mut self,
        seed: S,
    ) -> Result<S::Value, Reason> {
        self.value(|input| seed.deserialize(input))
    }

    fn tuple_variant<V: Visitor<'de>>(mut self, _: usize, visitor: V) -> Result<V::Value, Reason> {
        self.value(|input| input.visit(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        mut self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Reason> {
        self.value(|input| de::Deserializer::deserialize_struct(input, "", fields, visitor))
    }
}
