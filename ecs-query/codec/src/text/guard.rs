//! The *guard*: a wrapper around any format. It enforces the limits, and refuses unknown fields,
//! extra items and repeated keys. It also keeps the path to the current value, and can record the
//! input.

use std::collections::HashSet;
use std::fmt;
use std::fmt::Write;

use ecs_core::raw::{nearest, quoted, suggestion};
use serde::Deserialize;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::quirks::{AsUnit, Buffered, fills_buffer};
use super::tape::Event;
use super::{Dialect, ReadState};
use crate::guess::may_be_buffer;
use crate::{Replay, ReplayLog};

/// How many characters of a key a path keeps.
const LONGEST_KEY: usize = 64;

impl ReadState {
    /// Wraps a format, so that reading from it keeps to the limits and refuses unknown fields,
    /// extra items and repeated keys.
    pub fn guard<'de, D: Deserializer<'de>>(
        &self,
        input: D,
    ) -> impl Deserializer<'de, Error = D::Error> {
        self.wrap(input)
    }

    fn wrap<T>(&self, inner: T) -> Guard<'_, T> {
        Guard { inner, state: self, reading: Reading::Value }
    }
}

/// What is being read.
#[derive(Clone, Copy)]
enum Reading {
    Value,
    F32,
    /// The name of a variant.
    Variant,
    Struct(&'static [&'static str]),
    /// A key of a map, or of a struct with these fields.
    Key(Option<&'static [&'static str]>),
}

/// A deserializer, a visitor or a seed.
struct Guard<'w, T> {
    inner: T,
    state: &'w ReadState,
    reading: Reading,
}

impl<'w, T> Guard<'w, T> {
    fn around<U>(&self, inner: U) -> Guard<'w, U> {
        Guard { inner, state: self.state, reading: self.reading }
    }

    /// Serde would round a number that is too large for an `f32` to infinity.
    fn check_float<E: Error>(&self, number: f64) -> Result<(), E> {
        match (number.is_finite(), self.reading) {
            (false, _) if self.state.limits.is_finite => {
                Err(E::custom("the number is NaN, infinite or too large"))
            }
            (true, Reading::F32) if (number as f32).is_infinite() => {
                Err(E::custom(format_args!("{number:e} is too large for an `f32`")))
            }
            _ => self.state.count(0),
        }
    }

    fn check_str<E: Error>(&self, text: &str) -> Result<(), E> {
        let Reading::Key(fields) = self.reading else { return self.state.count(text.len()) };
        if let Some(fields) = fields.filter(|fields| !fields.contains(&text)) {
            let near = suggestion(&nearest(text, fields.iter().copied()));
            return Err(E::custom(format_args!("there is no field {}{near}", quoted(text))));
        }
        self.state.path.borrow_mut().extend(".".chars().chain(text.chars().take(LONGEST_KEY)));
        self.state.count(text.len())
    }
}

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            let visitor = self.around(visitor);
            self.state.noted(self.inner.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Guard<'_, D> {
    fn dialect(&self) -> Dialect {
        Dialect::of::<D::Error>(self.inner.is_human_readable())
    }

    fn unit<V: Visitor<'de>>(
        self,
        name: Option<&'static str>,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        let visitor = self.around(visitor);
        self.state.noted(match (self.dialect(), name) {
            (Dialect::Json | Dialect::Json5 | Dialect::Toml, _) => {
                self.inner.deserialize_any(AsUnit(visitor))
            }
            (_, Some(name)) => self.inner.deserialize_unit_struct(name, visitor),
            (_, None) => self.inner.deserialize_unit(visitor),
        })
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Guard<'_, D> {
    type Error = D::Error;

    pass_on! {
        deserialize_bool() deserialize_char() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_seq() deserialize_tuple(len: usize)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        let visitor = Guard { reading: Reading::F32, ..self.around(visitor) };
        // A format that parses an `f32` itself would round a large number to infinity.
        self.state.noted(match self.dialect() {
            Dialect::Ron => self.inner.deserialize_any(visitor),
            dialect if dialect != Dialect::Json && self.is_human_readable() => {
                self.inner.deserialize_f64(visitor)
            }
            _ => self.inner.deserialize_f32(visitor),
        })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        let state = self.state;
        state.needs_audit.set(true);
        state.has_buffer.update(|has| has || may_be_buffer::<V>());
        if self.dialect() == Dialect::Ron && !state.is_buffering.get() && fills_buffer(&visitor) {
            state.is_buffering.set(true);
            let outcome = Buffered::deserialize(self);
            state.is_buffering.set(false);
            let Buffered::Any(node) = outcome?;
            return Replay::new(&node, &ReplayLog::default())
                .deserialize_any(visitor)
                .map_err(Error::custom);
        }
        let visitor = self.around(visitor);
        state.noted(self.inner.deserialize_any(visitor))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.state.needs_audit.set(true);
        let visitor = self.around(visitor);
        self.state.noted(self.inner.deserialize_map(visitor))
    }

    /// The value of a `tag` is a string, which RON does not take for an identifier.
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        let visitor = self.around(visitor);
        self.state.noted(match (self.dialect(), self.reading) {
            (Dialect::Ron, Reading::Value) => self.inner.deserialize_str(visitor),
            _ => self.inner.deserialize_identifier(visitor),
        })
    }

    /// An ignored value is recorded as a unit.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        let (state, visitor) = (self.state, self.around(visitor));
        let mut events = state.events.take();
        let outcome = self.inner.deserialize_ignored_any(visitor);
        events.iter_mut().for_each(|events| events.push(Event::Unit));
        state.events.replace(events);
        state.noted(outcome)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.unit(None, visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.unit(Some(name), visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        let visitor = Guard { reading: Reading::Struct(fields), ..self.around(visitor) };
        self.state.noted(self.inner.deserialize_struct(name, fields, visitor))
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Guard<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<S::Value, D::Error> {
        let input = self.around(input);
        self.state.noted(self.inner.deserialize(input))
    }
}

macro_rules! leaves {
    ($($method:ident($($value:ident: $type:ty)?) $(if $check:ident($checked:expr))? => $event:expr;)*) => {$(
        fn $method<E: Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            leaves!(@check self $($check $checked)?)?;
            self.state.record(&|| $event);
            self.inner.$method($($value)?)
        }
    )*};
    (@check $self:ident) => { $self.state.count(0) };
    (@check $self:ident text $text:expr) => { $self.check_str($text) };
    (@check $self:ident float $number:expr) => { $self.check_float($number) };
    (@check $self:ident bytes $len:expr) => { $self.state.count($len) };
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Guard<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    leaves! {
        visit_none() => Event::None; visit_unit() => Event::Unit;
        visit_bool(v: bool) => Event::Bool(v); visit_char(v: char) => Event::Char(v);
        visit_i8(v: i8) => Event::I8(v); visit_u8(v: u8) => Event::U8(v);
        visit_i16(v: i16) => Event::I16(v); visit_u16(v: u16) => Event::U16(v);
        visit_i32(v: i32) => Event::I32(v); visit_u32(v: u32) => Event::U32(v);
        visit_i64(v: i64) => Event::I64(v); visit_u64(v: u64) => Event::U64(v);
        visit_i128(v: i128) => Event::I128(v); visit_u128(v: u128) => Event::U128(v);
        visit_f32(v: f32) if float(v.into()) => Event::F32(v);
        visit_f64(v: f64) if float(v) => Event::F64(v);
        visit_str(v: &str) if text(v) => Event::Str(v.into());
        visit_borrowed_str(v: &'de str) if text(v) => Event::Str(v.into());
        visit_string(v: String) if text(&v) => Event::String(v.clone());
        visit_bytes(v: &[u8]) if bytes(v.len()) => Event::Bytes(v.into());
        visit_borrowed_bytes(v: &'de [u8]) if bytes(v.len()) => Event::Bytes(v.into());
        visit_byte_buf(v: Vec<u8>) if bytes(v.len()) => Event::ByteBuf(v.clone());
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<V::Value, D::Error> {
        self.state.nested(&|| Event::Some, || self.inner.visit_some(self.state.wrap(input)))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<V::Value, D::Error> {
        self.state
            .nested(&|| Event::Newtype, || self.inner.visit_newtype_struct(self.state.wrap(input)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        let mut items = GuardedItems::new(self.around(items));
        self.state.nested(&|| Event::Seq, || {
            let value = self.inner.visit_seq(&mut items)?;
            // Some formats would drop what a reader of a fixed length leaves. But a format that
            // takes a struct's length from its field names counts the aliases too, so such a struct
            // is not checked.
            items.has_ended |=
                matches!(self.reading, Reading::Struct(names) if names.len() > items.position);
            let extra = self.state.wrap(std::marker::PhantomData::<IgnoredAny>);
            if !items.has_ended && items.guard.inner.next_element_seed(extra)?.is_some() {
                return Err(Error::custom(format_args!(
                    "the list has more than {} items",
                    items.position
                )));
            }
            Ok(value)
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let entries = GuardedItems::new(self.around(entries));
        self.state.nested(&|| Event::Map, || self.inner.visit_map(entries))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.state.nested(&|| Event::Enum, || self.inner.visit_enum(self.state.wrap(variant)))
    }
}

/// The items of a sequence, or the entries of a map.
struct GuardedItems<'w, A> {
    guard: Guard<'w, A>,
    /// The length of the path that leads to it.
    path: usize,
    position: usize,
    has_ended: bool,
    keys: HashSet<String>,
}

impl<'w, A> GuardedItems<'w, A> {
    fn new(guard: Guard<'w, A>) -> Self {
        let path = guard.state.path.borrow().len();
        GuardedItems { guard, path, position: 0, has_ended: false, keys: HashSet::new() }
    }

    fn end_if_none<T>(&mut self, item: &Option<T>) {
        if item.is_none() {
            self.has_ended = true;
            self.guard.state.record(&|| Event::End);
        }
    }

    /// Takes the last item off the path, if it was read.
    fn leave<T, E: Error>(&self, outcome: Result<T, E>) -> Result<T, E> {
        let state = self.guard.state;
        state.noted(outcome).inspect(|_| state.path.borrow_mut().truncate(self.path))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for GuardedItems<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let state = self.guard.state;
        _ = write!(state.path.borrow_mut(), "[{}]", self.position);
        self.position += 1;
        let outcome = self.guard.inner.next_element_seed(state.wrap(seed));
        self.leave(outcome).inspect(|item| self.end_if_none(item))
    }

    fn size_hint(&self) -> Option<usize> {
        self.guard.inner.size_hint()
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for GuardedItems<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let fields =
            if let Reading::Struct(fields) = self.guard.reading { Some(fields) } else { None };
        let seed = Guard { reading: Reading::Key(fields), ..self.guard.around(seed) };
        let state = self.guard.state;
        // A struct refuses a repeated field itself. A map within a key counts as part of that key.
        let compares = fields.is_none() && state.key.borrow().is_none();
        if compares {
            state.key.replace(Some(String::new()));
        }
        let mut outcome = self.guard.inner.next_key_seed(seed);
        let key = compares.then(|| state.key.take()).flatten();
        if matches!(outcome, Ok(Some(_))) && key.is_some_and(|key| !self.keys.insert(key)) {
            outcome = Err(Error::custom("the key is given twice"));
        }
        state.noted(outcome).inspect(|key| self.end_if_none(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let outcome = self.guard.inner.next_value_seed(self.guard.state.wrap(seed));
        self.leave(outcome)
    }

    fn size_hint(&self) -> Option<usize> {
        self.guard.inner.size_hint()
    }
}

impl<'de, 'w, A: EnumAccess<'de>> EnumAccess<'de> for Guard<'w, A> {
    type Error = A::Error;
    type Variant = Guard<'w, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let seed = Guard { reading: Reading::Variant, ..self.around(seed) };
        let (name, contents) = self.state.noted(self.inner.variant_seed(seed))?;
        Ok((name, self.state.wrap(contents)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Guard<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.state.noted(self.inner.unit_variant())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.state.noted(self.inner.newtype_variant_seed(self.state.wrap(seed)))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, A::Error> {
        self.state.noted(self.inner.tuple_variant(len, self.state.wrap(visitor)))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        let visitor = Guard { reading: Reading::Struct(fields), ..self.around(visitor) };
        self.state.noted(self.inner.struct_variant(fields, visitor))
    }
}
