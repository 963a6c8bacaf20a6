//! Writing self-describing values.

use std::any::type_name;
use std::fmt::{Display, Write};
use std::mem::discriminant;

use hashbrown::HashMap;
use serde::de::DeserializeOwned;
use serde::ser::{Error, SerializeMap, SerializeSeq};
use serde::{Serialize, ser};

use super::order::SortEntry;
use super::{Decoder, LONGEST_NAME, deeper, marker};
use crate::checksum::is_for_checksum;
use crate::guess::{is_flattened_key, is_hash_order};
use crate::read_back::{RecordEncoder, differs};
use crate::{Reason, Tree, put};

/// The values of one record, which share their names.
#[derive(Default)]
pub(crate) struct Encoder {
    bytes: Vec<u8>,
    /// The number of each name that has been written.
    names: HashMap<&'static str, usize>,
    depth: usize,
    /// Within an entry that will be sorted: the names to insert later, with their positions.
    deferred: Option<Vec<(usize, &'static str)>>,
    /// How many parts had a form that only their type explains, such as a newtype or an empty
    /// struct.
    ambiguous: usize,
}

impl RecordEncoder for Encoder {
    fn empty() -> Encoder {
        Encoder::default()
    }

    fn encode<T: Serialize>(&mut self, value: &T) -> Result<(), Reason> {
        value.serialize(self)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn take_bytes_of(&mut self, other: Encoder) {
        *self = other;
    }

    /// Also marks the fields that the reader ignores. A load would otherwise refuse them as fields
    /// that the type has lost.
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
        let unread = input.into_unread_names();
        if unread.is_empty() { Ok(()) } else { self.mark_unread(&unread) }
    }
}

impl Encoder {
    /// The one value that `write` gives, and how many of its parts are ambiguous without their
    /// type.
    pub(crate) fn tree(
        write: &dyn Fn(&mut Encoder) -> Result<(), Reason>,
    ) -> Result<(Tree, usize), Reason> {
        let mut out = Encoder::default();
        write(&mut out)?;
        Ok((Decoder::new(&out.bytes).value()?, out.ambiguous))
    }

    /// Numbers the names again, with separate numbers for the uses at the positions `unread`. One
    /// struct may read a field that another only writes.
    fn mark_unread(&mut self, unread: &[usize]) -> Result<(), Reason> {
        let (old, mut numbers, mut done) = (std::mem::take(&mut self.bytes), HashMap::new(), 0);
        for (range, name) in Decoder::uses_of_names(&old)? {
            self.bytes.extend_from_slice(&old[done..range.start]);
            let (next, is_unread) = (numbers.len(), unread.binary_search(&range.start).is_ok());
            match *numbers.entry((name, is_unread)).or_insert(next) {
                number if number < next => self.leaf(marker::NAME, number)?,
                _ if is_unread => self.leaf(marker::NEW_UNREAD_NAME, name)?,
                _ => self.leaf(marker::NEW_NAME, name)?,
            }
            done = range.end;
        }
        self.bytes.extend_from_slice(&old[done..]);
        Ok(())
    }

    /// Adds a value to `entry`, and not to the record.
    fn encode_into_entry<T: Serialize + ?Sized>(
        &mut self,
        entry: &mut SortEntry,
        value: &T,
    ) -> Result<(), Reason> {
        std::mem::swap(&mut self.bytes, &mut entry.bytes);
        let outer = self.deferred.replace(std::mem::take(&mut entry.names));
        let outcome = self.inner(value);
        entry.names = std::mem::replace(&mut self.deferred, outer).unwrap_or_default();
        std::mem::swap(&mut self.bytes, &mut entry.bytes);
        outcome
    }

    fn leaf(&mut self, marker: u8, data: impl Serialize) -> Result<(), Reason> {
        put(&mut self.bytes, (marker, data));
        Ok(())
    }

    /// The name of a field or variant.
    fn name(&mut self, name: &'static str) -> Result<(), Reason> {
        if let Some(names) = &mut self.deferred {
            names.push((self.bytes.len(), name));
            return Ok(());
        } else if name.len() > LONGEST_NAME {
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

    #[inline]
    fn open(&mut self, marker: u8) -> Result<Compound<'_>, Reason> {
        self.bytes.push(marker);
        Ok(Compound { out: self, ends: 1, order: Order::Kept, unsorted: Vec::new() })
    }

    /// Opens a struct or a tuple.
    #[inline]
    fn open_fields(&mut self, marker: u8, len: usize) -> Result<Compound<'_>, Reason> {
        self.ambiguous += usize::from(len == 0);
        self.open(marker)
    }

    /// Opens what an iterator of type `I` fills.
    fn open_collection<I>(&mut self, marker: u8) -> Result<Compound<'_>, Reason> {
        let order = if is_hash_order(type_name::<I>()) { Order::Sorted } else { Order::Kept };
        Ok(Compound { order, ..self.open(marker)? })
    }

    /// A variant with contents is a map of one entry, which is all that serde's buffer takes.
    fn open_variant(&mut self, name: &'static str, marker: u8) -> Result<Compound<'_>, Reason> {
        self.bytes.push(marker::MAP);
        self.name(name)?;
        Ok(Compound { ends: 2, ..self.open(marker)? })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Kept,
    Sorted,
    /// Only the entries that serde has taken over from another map are sorted.
    FlattenedSorted,
}

pub(crate) struct Compound<'a> {
    out: &'a mut Encoder,
    /// How many sequences and maps end with it.
    ends: usize,
    order: Order,
    /// The entries that wait to be sorted.
    unsorted: Vec<SortEntry>,
}

impl Compound<'_> {
    /// Writes an element or a key.
    fn begin<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
        if self.order == Order::Sorted
            || self.order == Order::FlattenedSorted && is_flattened_key::<T>()
        {
            self.unsorted.push(SortEntry::default());
        } else if !self.unsorted.is_empty() {
            self.flush()?;
        }
        self.extend(value)
    }

    /// Adds a value to the current entry.
    fn extend<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
        match self.unsorted.last_mut() {
            Some(entry) => self.out.encode_into_entry(entry, value),
            None => self.out.inner(value),
        }
    }

    fn field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
        self.out.inner(value)
    }

    fn flush(&mut self) -> Result<(), Reason> {
        self.unsorted.sort_unstable_by(|one, other| one.rank().cmp(&other.rank()));
        for SortEntry { bytes, names } in self.unsorted.drain(..) {
            let mut done = 0;
            for (position, name) in names {
                self.out.bytes.extend_from_slice(&bytes[done..position]);
                self.out.name(name)?;
                done = position;
            }
            self.out.bytes.extend_from_slice(&bytes[done..]);
        }
        Ok(())
    }
}

macro_rules! leaves {
    ($($method:ident($type:ty) $marker:ident;)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<(), Reason> {
            self.leaf(marker::$marker, value)
        }
    )*};
}

impl<'a> ser::Serializer for &'a mut Encoder {
    type Ok = ();
    type Error = Reason;
    type SerializeSeq = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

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

    #[inline]
    fn serialize_none(self) -> Result<(), Reason> {
        self.leaf(marker::NONE, ())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Reason> {
        self.bytes.push(marker::SOME);
        self.inner(value)
    }

    #[inline]
    fn serialize_unit(self) -> Result<(), Reason> {
        self.leaf(marker::UNIT, ())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &str) -> Result<(), Reason> {
        self.serialize_unit()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<(), Reason> {
        self.ambiguous += 1;
        self.inner(value)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &'static str) -> Result<(), Reason> {
        self.ambiguous +=
            usize::from(matches!(name, "None" | "Some" | "NaN" | "inf" | "true" | "false"));
        self.name(name)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        value: &T,
    ) -> Result<(), Reason> {
        self.ambiguous += usize::from(matches!(name, "None" | "Some"));
        let mut entry = self.open(marker::MAP)?;
        ser::SerializeStruct::serialize_field(&mut entry, name, value)?;
        ser::SerializeStruct::end(entry)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>, Reason> {
        self.open(marker::SEQUENCE)
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Compound<'a>, Reason> {
        self.open_fields(marker::SEQUENCE, len)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Compound<'a>, Reason> {
        self.open_fields(marker::SEQUENCE, len)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>, Reason> {
        let order = if is_for_checksum() { Order::FlattenedSorted } else { Order::Kept };
        Ok(Compound { order, ..self.open(marker::MAP)? })
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Reason> {
        let mut out = self.open_collection::<I::IntoIter>(marker::SEQUENCE)?;
        items.into_iter().try_for_each(|item| out.serialize_element(&item))?;
        SerializeSeq::end(out)
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Result<(), Reason> {
        let mut out = self.open_collection::<I::IntoIter>(marker::MAP)?;
        entries.into_iter().try_for_each(|(key, value)| out.serialize_entry(&key, &value))?;
        SerializeMap::end(out)
    }

    #[inline]
    fn serialize_struct(self, _: &str, len: usize) -> Result<Compound<'a>, Reason> {
        self.open_fields(marker::MAP, len)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Compound<'a>, Reason> {
        self.ambiguous += usize::from(len < 2);
        self.open_variant(name, marker::SEQUENCE)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Compound<'a>, Reason> {
        self.ambiguous += usize::from(len == 0);
        self.open_variant(name, marker::MAP)
    }
}

/// Implements serde's traits for the inside of a value, which differ in little but name.
macro_rules! inside {
    ($($trait:ident { $($method:ident($($name:ident)?) $write:ident)* })*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = Reason;

            $(fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($name: &'static str,)?
                value: &T,
            ) -> Result<(), Reason> {
                $(self.out.name($name)?;)?
                self.$write(value)
            })*

            #[inline]
            fn end(mut self) -> Result<(), Reason> {
                if !self.unsorted.is_empty() {
                    self.flush()?;
                }
                self.out.bytes.extend(std::iter::repeat_n(marker::END, self.ends));
                Ok(())
            }
        }
    )*};
}

inside! {
    SerializeSeq { serialize_element() begin }
    SerializeTuple { serialize_element() field }
    SerializeTupleStruct { serialize_field() field }
    SerializeTupleVariant { serialize_field() field }
    SerializeMap { serialize_key() begin serialize_value() extend }
    SerializeStruct { serialize_field(name) field }
    SerializeStructVariant { serialize_field(name) field }
}
