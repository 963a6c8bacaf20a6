//! Writing self-describing values.

use std::fmt::{Display, Write};
use std::mem::discriminant;

use hashbrown::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::ser::{self, Error};

use super::{Decoder, LONGEST_NAME, deeper, marker};
use crate::save::frame::put;
use crate::save::value::Reason;
use crate::save::value::read_back::{Record, differs};

/// The values of one record, which share their names.
#[derive(Default)]
pub(in crate::save::value) struct Encoder {
    bytes: Vec<u8>,
    /// The number of each name that has been written.
    names: HashMap<&'static str, usize>,
    depth: usize,
}

impl Record for Encoder {
    fn empty() -> Encoder {
        Encoder::default()
    }

    fn encode<T: Serialize>(&mut self, value: &T) -> Result<(), Reason> {
        value.serialize(self)
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn take_bytes_of(&mut self, other: Encoder) {
        *self = other;
    }

    /// It also marks the fields that the reader passes over, which a load would take for lost.
    fn read_copies<'v, T: DeserializeOwned + 'v>(
        &mut self,
        originals: impl Iterator<Item = &'v T>,
        mut take: impl FnMut(&T, T, usize) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        let mut input = Decoder::for_reading_back(&self.bytes);
        for original in originals {
            let copy = input.value::<T>()?;
            // `Serialize` does not show which variant of an untagged enum it is.
            let is_twin = input.was_untyped() && discriminant(original) != discriminant(&copy);
            take(original, copy, input.position())?;
            if is_twin {
                return Err(differs());
            }
        }
        for position in input.into_unread_names() {
            self.bytes[position] = marker::NEW_UNREAD_NAME;
        }
        Ok(())
    }
}

impl Encoder {
    fn leaf(&mut self, marker: u8, data: impl Serialize) -> Result<(), Reason> {
        put(&mut self.bytes, (marker, data));
        Ok(())
    }

    /// The name of a field or variant.
    fn name(&mut self, name: &'static str) -> Result<(), Reason> {
        if name.len() > LONGEST_NAME {
            return self.leaf(marker::STRING, name);
        }
        let next = self.names.len();
        match *self.names.entry(name).or_insert(next) {
            number if number == next => self.leaf(marker::NEW_NAME, name),
            number => self.leaf(marker::NAME, number),
        }
    }

    fn inner<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
        self.depth = deeper(self.depth)?;
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    fn open(&mut self, marker: u8) -> Result<Inside<'_>, Reason> {
        self.bytes.push(marker);
        Ok(Inside { out: self, ends: 1 })
    }

    /// A variant with contents is a map of one entry, which is all that serde's buffer takes.
    fn open_variant(&mut self, name: &'static str, marker: u8) -> Result<Inside<'_>, Reason> {
        self.bytes.push(marker::MAP);
        self.name(name)?;
        Ok(Inside { ends: 2, ..self.open(marker)? })
    }
}

pub(in crate::save::value) struct Inside<'a> {
    out: &'a mut Encoder,
    /// How many sequences and maps end with it.
    ends: usize,
}

macro_rules! leaves {
    ($($method:ident($type:ty) $marker:ident;)*) => {$(
        fn $method(self, value: $type) -> Result<(), Reason> {
            self.leaf(marker::$marker, value)
        }
    )*};
}

impl<'a> ser::Serializer for &'a mut Encoder {
    type Ok = ();
    type Error = Reason;
    type SerializeSeq = Inside<'a>;
    type SerializeMap = Inside<'a>;
    type SerializeTuple = Inside<'a>;
    type SerializeTupleStruct = Inside<'a>;
    type SerializeTupleVariant = Inside<'a>;
    type SerializeStruct = Inside<'a>;
    type SerializeStructVariant = Inside<'a>;

    leaves! {
        serialize_bool(bool) BOOL;
        serialize_i8(i8) I8;
        serialize_i16(i16) I16;
        serialize_i32(i32) I32;
        serialize_i64(i64) I64;
        serialize_i128(i128) I128;
        serialize_u8(u8) U8;
        serialize_u16(u16) U16;
        serialize_u32(u32) U32;
        serialize_u64(u64) U64;
        serialize_u128(u128) U128;
        serialize_f32(f32) F32;
        serialize_f64(f64) F64;
        serialize_char(char) CHAR;
        serialize_str(&str) STRING;
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<(), Reason> {
        self.leaf(marker::BYTES, value.len())?;
        self.bytes.extend_from_slice(value);
        Ok(())
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<(), Reason> {
        let mut text = String::new();
        write!(text, "{value}").map_err(|_| Reason::custom("its `Display` failed"))?;
        self.serialize_str(&text)
    }

    fn serialize_none(self) -> Result<(), Reason> {
        self.leaf(marker::NONE, ())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Reason> {
        self.bytes.push(marker::SOME);
        self.inner(value)
    }

    fn serialize_unit(self) -> Result<(), Reason> {
        self.leaf(marker::UNIT, ())
    }

    fn serialize_unit_struct(self, _: &str) -> Result<(), Reason> {
        self.serialize_unit()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<(), Reason> {
        self.inner(value)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &'static str) -> Result<(), Reason> {
        self.name(name)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        value: &T,
    ) -> Result<(), Reason> {
        let mut entry = self.open(marker::MAP)?;
        ser::SerializeStruct::serialize_field(&mut entry, name, value)?;
        ser::SerializeStruct::end(entry)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Inside<'a>, Reason> {
        self.open(marker::SEQUENCE)
    }

    fn serialize_tuple(self, _: usize) -> Result<Inside<'a>, Reason> {
        self.open(marker::SEQUENCE)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Inside<'a>, Reason> {
        self.open(marker::SEQUENCE)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Inside<'a>, Reason> {
        self.open(marker::MAP)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Inside<'a>, Reason> {
        self.open(marker::MAP)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Inside<'a>, Reason> {
        self.open_variant(name, marker::SEQUENCE)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Inside<'a>, Reason> {
        self.open_variant(name, marker::MAP)
    }
}

/// Implements serde's traits for the inside of a value, which differ in little but name.
macro_rules! inside {
    ($($trait:ident { $($method:ident($($name:ident)?))* })*) => {$(
        impl ser::$trait for Inside<'_> {
            type Ok = ();
            type Error = Reason;

            $(fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($name: &'static str,)?
                value: &T,
            ) -> Result<(), Reason> {
                $(self.out.name($name)?;)?
                self.out.inner(value)
            })*

            fn end(self) -> Result<(), Reason> {
                self.out.bytes.extend(std::iter::repeat_n(marker::END, self.ends));
                Ok(())
            }
        }
    )*};
}

inside! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(name) }
    SerializeStructVariant { serialize_field(name) }
}
