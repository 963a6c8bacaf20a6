//! Reading compact values. Postcard decodes each number and string. Its deserializer is not used
//! for the rest, since it drops the error message of the user's type, and cannot be traced.

use serde::de::value::U32Deserializer;
use serde::de::{DeserializeSeed, Error, Visitor};
use serde::{Deserialize, de};

use crate::Reason;
use crate::listener::Call;

/// Hears what a reader asks for, and with which visitors and types.
pub(crate) trait Witness {
    /// What the decoder fails with.
    type Error: Error;

    #[inline]
    fn call<'de, V: Visitor<'de>>(&mut self, _call: Call) {}

    /// The fields of the struct or variant that was just asked for.
    #[inline]
    fn fields(&mut self, _names: &'static [&'static str]) {}

    /// The next element or field is asked for.
    #[inline]
    fn element<T>(&mut self) {}

    /// A sequence or map has ended, perhaps without any element.
    #[inline]
    fn end_of_elements(&mut self) {}

    /// Whether to offer a newtype as a tuple of one, which names its field's type. A derived
    /// `Deserialize` takes either.
    #[inline]
    fn wants_newtype_as_element(&self) -> bool {
        false
    }
}

impl Witness for () {
    type Error = Reason;
}

pub(crate) struct Decoder<'de, W = ()> {
    rest: &'de [u8],
    witness: W,
}

impl<'de> Decoder<'de> {
    #[inline]
    pub(crate) fn new(bytes: &'de [u8]) -> Self {
        Decoder::with_witness(bytes, ())
    }
}

#[cold]
fn malformed<E: Error>(error: postcard::Error) -> E {
    E::custom(error)
}

impl<'de, W: Witness> Decoder<'de, W> {
    pub(super) fn with_witness(bytes: &'de [u8], witness: W) -> Self {
        Decoder { rest: bytes, witness }
    }

    pub(super) fn witness(&self) -> &W {
        &self.witness
    }

    #[inline]
    pub(super) fn rest(&self) -> &'de [u8] {
        self.rest
    }

    #[inline]
    pub(crate) fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    fn take<T: Deserialize<'de>>(&mut self) -> Result<T, W::Error> {
        let (value, rest) = postcard::take_from_bytes(self.rest).map_err(malformed::<W::Error>)?;
        self.rest = rest;
        Ok(value)
    }

    #[inline]
    fn tell<V: Visitor<'de>>(&mut self, call: Call) {
        self.witness.call::<V>(call);
    }

    #[inline]
    fn element<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, W::Error> {
        self.witness.element::<S::Value>();
        seed.deserialize(self)
    }

    #[inline]
    fn elements<V: Visitor<'de>>(&mut self, left: usize, visitor: V) -> Result<V::Value, W::Error> {
        visitor.visit_seq(Elements { input: self, left })
    }
}

macro_rules! leaves {
    ($($method:ident $call:ident $visit:ident;)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, W::Error> {
            self.tell::<V>(Call::$call);
            visitor.$visit(self.take()?)
        }
    )*};
}

impl<'de, W: Witness> de::Deserializer<'de> for &mut Decoder<'de, W> {
    type Error = W::Error;

    leaves! {
        deserialize_bool Bool visit_bool;
        deserialize_i8 I8 visit_i8;
        deserialize_i16 I16 visit_i16;
        deserialize_i32 I32 visit_i32;
        deserialize_i64 I64 visit_i64;
        deserialize_i128 I128 visit_i128;
        deserialize_u8 U8 visit_u8;
        deserialize_u16 U16 visit_u16;
        deserialize_u32 U32 visit_u32;
        deserialize_u64 U64 visit_u64;
        deserialize_u128 U128 visit_u128;
        deserialize_f32 F32 visit_f32;
        deserialize_f64 F64 visit_f64;
        deserialize_char Char visit_char;
        deserialize_str Str visit_borrowed_str;
        deserialize_string Str visit_str;
        deserialize_bytes Bytes visit_borrowed_bytes;
        deserialize_byte_buf Bytes visit_bytes;
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, W::Error> {
        Err(Error::custom("it needs an encoding that describes itself"))
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Option);
        match self.take::<Option<()>>()? {
            None => visitor.visit_none(),
            Some(()) => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Unit);
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::UnitStruct);
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Newtype);
        match self.witness.wants_newtype_as_element() {
            true => self.elements(1, visitor),
            false => visitor.visit_newtype_struct(self),
        }
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Seq);
        let len = self.take()?;
        self.elements(len, visitor)
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Tuple);
        self.elements(len, visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::TupleStruct);
        self.elements(len, visitor)
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Map);
        let left = self.take()?;
        visitor.visit_map(Elements { input: self, left })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Struct);
        de::VariantAccess::struct_variant(self, fields, visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, W::Error> {
        self.tell::<V>(Call::Enum);
        visitor.visit_enum(self)
    }
}

struct Elements<'a, 'de, W> {
    input: &'a mut Decoder<'de, W>,
    left: usize,
}

impl<'de, W: Witness> de::SeqAccess<'de> for Elements<'_, 'de, W> {
    type Error = W::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, W::Error> {
        let Some(left) = self.left.checked_sub(1) else {
            self.input.witness.end_of_elements();
            return Ok(None);
        };
        self.left = left;
        self.input.element(seed).map(Some)
    }

    /// A file may claim any length, and a reader may allocate for it.
    #[inline]
    fn size_hint(&self) -> Option<usize> {
        (self.left <= self.input.rest.len()).then_some(self.left)
    }
}

impl<'de, W: Witness> de::MapAccess<'de> for Elements<'_, 'de, W> {
    type Error = W::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, W::Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, W::Error> {
        self.input.element(seed)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        de::SeqAccess::size_hint(self)
    }
}

impl<'de, W: Witness> de::EnumAccess<'de> for &mut Decoder<'de, W> {
    type Error = W::Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), W::Error> {
        Ok((seed.deserialize(U32Deserializer::<W::Error>::new(self.take()?))?, self))
    }
}

impl<'de, W: Witness> de::VariantAccess<'de> for &mut Decoder<'de, W> {
    type Error = W::Error;

    #[inline]
    fn unit_variant(self) -> Result<(), W::Error> {
        Ok(())
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, W::Error> {
        self.element(seed)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, W::Error> {
        self.elements(len, visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, W::Error> {
        self.witness.fields(fields);
        self.elements(fields.len(), visitor)
    }
}
