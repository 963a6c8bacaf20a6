//! The one serializer that reports a value's serde calls to a [`Listener`].

use std::any::type_name;
use std::fmt::{Display, Write};
use std::hash::Hash;

use serde::ser::{Error, SerializeMap, SerializeSeq};
use serde::{Serialize, ser};
use smallvec::SmallVec;

use crate::Reason;
use crate::checksum::is_for_checksum;
use crate::guess::is_hash_order;
use crate::listener::{Call, Listener};

/// Reports the calls of `value`, and returns the hash after them.
#[inline]
pub(crate) fn report<T: Serialize + ?Sized>(
    listener: &mut impl Listener,
    hash: u64,
    value: &T,
) -> Result<u64, Reason> {
    listener.value(value);
    value.serialize(Reporter { listener, hash })
}

struct Reporter<'a, L> {
    listener: &'a mut L,
    hash: u64,
}

/// The fields of a struct, tuple or variant.
struct Fields<'a, L> {
    listener: &'a mut L,
    hash: u64,
    /// The hash of the enum, if these are a variant's.
    parent: Option<u64>,
}

/// The elements of a sequence or map, each of which is a part.
struct Elements<'a, L> {
    listener: &'a mut L,
    hash: u64,
    start: u64,
    is_ordered: bool,
    previous: Option<u64>,
    /// The hash after a key that still lacks its value.
    key: Option<u64>,
    /// How many elements are still to come. It wraps around if there are too many.
    left: usize,
}

/// Serializes as bytes, where a slice would be a sequence.
#[derive(Debug)]
pub struct Bytes<'a>(pub &'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: ser::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(self.0)
    }
}

impl<'a, L: Listener> Reporter<'a, L> {
    #[inline]
    fn leaf(self, call: Call, data: impl Serialize, key: impl Hash) -> Result<u64, Reason> {
        let hash = self.listener.call(self.hash, call);
        Ok(self.listener.data(hash, data, key))
    }

    #[inline]
    fn fields(self, call: Call, name: &'static str) -> Fields<'a, L> {
        let hash = self.listener.call(self.hash, call);
        Fields { hash: self.listener.name(hash, name), listener: self.listener, parent: None }
    }

    #[inline]
    fn variant(self, call: Call, choice: u32, name: &'static str) -> Fields<'a, L> {
        let parent = self.listener.call(self.hash, call);
        let hash = self.listener.data(parent, choice, choice);
        let hash = self.listener.choice(hash, choice);
        Fields {
            hash: self.listener.name(hash, name),
            listener: self.listener,
            parent: Some(parent),
        }
    }

    #[inline]
    fn elements(self, call: Call, len: Option<usize>) -> Result<Elements<'a, L>, Reason> {
        if L::NEEDS_LENGTHS && len.is_none() {
            return Err(Reason::custom("a sequence or map does not give its length"));
        }
        // A collection of unknown length ends with `Call::Irregular`, and so does its copy.
        let left = len.unwrap_or(0);
        let hash = self.listener.call(self.hash, call);
        let (hash, is_ordered) = (self.listener.data(hash, left, left), self.listener.is_ordered());
        Ok(Elements {
            listener: self.listener,
            hash,
            start: hash,
            is_ordered,
            previous: None,
            key: None,
            left,
        })
    }
}

impl<L: Listener> Fields<'_, L> {
    #[inline]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
        self.hash = report(self.listener, self.hash, value)?;
        Ok(())
    }

    #[inline]
    fn only<T: Serialize + ?Sized>(mut self, value: &T) -> Result<u64, Reason> {
        self.push(value)?;
        self.finish()
    }

    #[inline]
    fn finish(self) -> Result<u64, Reason> {
        Ok(self.parent.map_or(self.hash, |parent| self.listener.part(parent, self.hash)))
    }
}

/// The length of an iterator, if it knows that.
#[inline]
fn exact_len(items: &impl Iterator) -> Option<usize> {
    let (least, most) = items.size_hint();
    most.filter(|&most| most == least)
}

impl<L: Listener> Elements<'_, L> {
    /// Reports all of a collection.
    #[inline]
    fn collect<I: Iterator>(
        mut self,
        mut items: I,
        push: impl Fn(&mut Self, I::Item) -> Result<(), Reason>,
    ) -> Result<u64, Reason> {
        if L::SORTS && is_hash_order(type_name::<I>()) && is_for_checksum() {
            let mut bounds = SmallVec::<[usize; 32]>::from_slice(&[self.listener.position()]);
            for item in items {
                push(&mut self, item)?;
                bounds.push(self.listener.position());
            }
            self.listener.sort(&bounds);
        } else {
            items.try_for_each(|item| push(&mut self, item))?;
        }
        self.finish()
    }

    #[inline]
    fn push<T: Serialize + ?Sized>(&mut self, start: u64, value: &T) -> Result<(), Reason> {
        self.listener.element();
        let part = report(self.listener, start, value)?;
        self.hash = match self.previous.replace(part) == Some(part) {
            true => self.listener.repeated_part(self.hash, part),
            false => self.listener.part(self.hash, part),
        };
        self.left = self.left.wrapping_sub(1);
        Ok(())
    }

    #[inline]
    fn finish(self) -> Result<u64, Reason> {
        let is_regular = self.left == 0 && self.key.is_none();
        Ok(if is_regular { self.hash } else { self.listener.call(self.hash, Call::Irregular) })
    }
}

macro_rules! leaves {
    ($($method:ident($value:ident: $type:ty) $call:ident $key:expr;)*) => {$(
        #[inline]
        fn $method(self, $value: $type) -> Result<u64, Reason> {
            self.leaf(Call::$call, $value, $key)
        }
    )*};
}

impl<'a, L: Listener> ser::Serializer for Reporter<'a, L> {
    type Ok = u64;
    type Error = Reason;
    type SerializeSeq = Elements<'a, L>;
    type SerializeMap = Elements<'a, L>;
    type SerializeTuple = Fields<'a, L>;
    type SerializeTupleStruct = Fields<'a, L>;
    type SerializeTupleVariant = Fields<'a, L>;
    type SerializeStruct = Fields<'a, L>;
    type SerializeStructVariant = Fields<'a, L>;

    leaves! {
        serialize_bool(value: bool) Bool value;
        serialize_i8(value: i8) I8 value;
        serialize_i16(value: i16) I16 value;
        serialize_i32(value: i32) I32 value;
        serialize_i64(value: i64) I64 value;
        serialize_i128(value: i128) I128 value;
        serialize_u8(value: u8) U8 value;
        serialize_u16(value: u16) U16 value;
        serialize_u32(value: u32) U32 value;
        serialize_u64(value: u64) U64 value;
        serialize_u128(value: u128) U128 value;
        serialize_f32(value: f32) F32 value.to_bits();
        serialize_f64(value: f64) F64 value.to_bits();
        serialize_char(value: char) Char value;
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result<u64, Reason> {
        let hash = self.listener.call(self.hash, Call::Str);
        Ok(self.listener.text(hash, value, value.as_bytes()))
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<u64, Reason> {
        let hash = self.listener.call(self.hash, Call::Bytes);
        Ok(self.listener.text(hash, Bytes(value), value))
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<u64, Reason> {
        let mut text = String::new();
        write!(text, "{value}").map_err(|_| Reason::custom("its `Display` failed"))?;
        self.serialize_str(&text)
    }

    #[inline]
    fn serialize_none(self) -> Result<u64, Reason> {
        self.variant(Call::Option, 0, "").finish()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<u64, Reason> {
        self.variant(Call::Option, 1, "").only(value)
    }

    #[inline]
    fn serialize_unit(self) -> Result<u64, Reason> {
        self.fields(Call::Unit, "").finish()
    }

    #[inline]
    fn serialize_unit_struct(self, name: &'static str) -> Result<u64, Reason> {
        self.fields(Call::UnitStruct, name).finish()
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<u64, Reason> {
        self.fields(Call::Newtype, name).only(value)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Fields<'a, L>, Reason> {
        Ok(self.fields(Call::Tuple, ""))
    }

    #[inline]
    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Fields<'a, L>, Reason> {
        Ok(self.fields(Call::TupleStruct, name))
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Fields<'a, L>, Reason> {
        Ok(self.fields(Call::Struct, name))
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, at: u32, name: &'static str) -> Result<u64, Reason> {
        self.variant(Call::Enum, at, name).finish()
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        at: u32,
        name: &'static str,
        value: &T,
    ) -> Result<u64, Reason> {
        self.variant(Call::Enum, at, name).only(value)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &str,
        at: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Fields<'a, L>, Reason> {
        Ok(self.variant(Call::Enum, at, name))
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        at: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Fields<'a, L>, Reason> {
        Ok(self.variant(Call::Enum, at, name))
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Elements<'a, L>, Reason> {
        self.elements(Call::Seq, len)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Elements<'a, L>, Reason> {
        self.elements(Call::Map, len)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<u64, Reason> {
        let items = items.into_iter();
        self.elements(Call::Seq, exact_len(&items))?
            .collect(items, |out, item| out.serialize_element(&item))
    }

    #[inline]
    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Result<u64, Reason> {
        let entries = entries.into_iter();
        self.elements(Call::Map, exact_len(&entries))?
            .collect(entries, |out, (key, value)| out.serialize_entry(&key, &value))
    }
}

/// Implements one of serde's traits for the inside of a value, which differ in little but name.
macro_rules! inside {
    ($trait:ident for $type:ident { $($methods:tt)* }) => {
        impl<L: Listener> ser::$trait for $type<'_, L> {
            type Ok = u64;
            type Error = Reason;

            $($methods)*

            #[inline]
            fn end(self) -> Result<u64, Reason> {
                self.finish()
            }
        }
    };
    ($trait:ident by position with $method:ident) => {
        inside!($trait for Fields {
            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
                self.push(value)
            }
        });
    };
    ($trait:ident by name) => {
        inside!($trait for Fields {
            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(
                &mut self,
                name: &'static str,
                value: &T,
            ) -> Result<(), Reason> {
                self.hash = self.listener.field(self.hash, name);
                self.push(value)
            }

            fn skip_field(&mut self, _: &'static str) -> Result<(), Reason> {
                self.hash = self.listener.call(self.hash, Call::Irregular);
                Ok(())
            }
        });
    };
}

inside!(SerializeTuple by position with serialize_element);
inside!(SerializeTupleStruct by position with serialize_field);
inside!(SerializeTupleVariant by position with serialize_field);
inside!(SerializeStruct by name);
inside!(SerializeStructVariant by name);

inside!(SerializeSeq for Elements {
    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
        let start = match self.is_ordered {
            true => self.listener.choice(self.start, self.left as u32),
            false => self.start,
        };
        self.push(start, value)
    }
});

inside!(SerializeMap for Elements {
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Reason> {
        self.listener.element();
        self.key = Some(report(self.listener, self.key.unwrap_or(self.start), key)?);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Reason> {
        let start = self.key.take().unwrap_or(self.start);
        self.push(start, value)
    }
});
