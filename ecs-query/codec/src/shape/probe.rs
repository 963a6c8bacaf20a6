//! The deserializer that leads a reader to one position in its type, and makes samples on the way.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use ecs_core::raw::Panics;
use serde::de;
use serde::de::value::{BorrowedStrDeserializer, U32Deserializer};
use serde::de::{DeserializeSeed, Visitor};

use super::attempt::{Attempt, CompositeRequest, Request, Segment, Stop};
use super::graph::{Kind, MOST_MEMBERS};

/// How deep a reader is led. It bounds the stack.
const MOST_DEPTH: usize = 128;

// The samples, in the order in which they are tried. A change to them can change what is known of a
// shape, and so the bytes that are written.
const INTEGERS: [u8; 5] = [1, 0, 2, 16, 100];
const FLOATS: [f32; 3] = [1.0, 0.0, 0.5];
const LENGTHS: [usize; 7] = [0, 1, 2, 3, 4, 16, 32];
const TEXTS: [&str; 10] = [
    "1",
    "",
    "a",
    "1.0.0",
    "1.0.0.1",
    "a:a",
    "2001-01-01",
    "2001-01-01T01:01:01",
    "2001-01-01T01:01:01Z",
    "00000000-0000-0000-0000-000000000001",
];

/// Identifies the field or variant that a reader took a name for. A derived reader turns a name
/// into a variant of a small enum. A larger type, such as a string, gives `None`, since its
/// discriminant means nothing.
fn key_of<K>(key: &K) -> Option<u64> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    (size_of::<K>() <= 2).then(|| hasher.hash_one(std::mem::discriminant(key)))
}

pub(super) struct ShapeProbe<'r, 's> {
    attempt: &'r mut Attempt,
    /// The steps that are left, or `None` if a sample is to be made.
    route: Option<&'s [Segment]>,
    depth: usize,
}

impl<'r, 's> ShapeProbe<'r, 's> {
    /// Leads `read` along `route`, whose first step is from nothing to the whole type.
    pub(super) fn lead(
        attempt: &'r mut Attempt,
        route: &'s [Segment],
        read: fn(ShapeProbe<'_, '_>),
    ) {
        read(ShapeProbe { attempt, route: Some(route), depth: 0 }.inner(0));
    }

    /// Notes a request, and fails if the attempt must stop here.
    fn meet(&mut self, request: Request) -> Result<(), Stop> {
        self.attempt.take_step()?;
        if let Some(position) = self.attempt.watched.take() {
            self.attempt.seen.resize(position, None);
            self.attempt.seen.push(Some((request, self.attempt.made)));
        }
        match (self.route, request) {
            (Some([]), _) => Err(self.attempt.arrive()),
            (Some(_), Request::Leaf(_)) => Err(Stop),
            (_, Request::Composite(composite)) if composite.len > MOST_MEMBERS => Err(Stop),
            _ if self.depth > MOST_DEPTH => Err(Stop),
            _ => Ok(()),
        }
    }

    fn meet_composite<V>(&mut self, kind: Kind, len: usize) -> Result<(), Stop> {
        self.meet(Request::Composite(CompositeRequest::of::<V>(kind, &[], len)))
    }

    fn step(&self) -> Option<Segment> {
        self.route?.first().copied()
    }

    /// The probe for what this type holds at `position`.
    fn inner(&mut self, position: usize) -> ShapeProbe<'_, 's> {
        let rest = self.route.and_then(|route| route.get(1..));
        self.attempt.watched = rest.is_some_and(<[Segment]>::is_empty).then_some(position);
        let is_passed = matches!(self.step(), Some(Segment::Element(goal)) if position != goal);
        ShapeProbe {
            attempt: self.attempt,
            route: rest.filter(|_| !is_passed),
            depth: self.depth + 1,
        }
    }

    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Stop> {
        let ShapeProbe { attempt, route, depth } = self;
        attempt.take_step()?;
        if route.is_some() {
            return seed.deserialize(ShapeProbe { attempt, route, depth });
        }
        let start = attempt.made;
        let outcome =
            Panics::default().run(|| seed.deserialize(ShapeProbe { attempt, route, depth }));
        if !matches!(outcome, Some(Ok(_))) {
            attempt.reject(start, outcome.is_none());
        }
        outcome.unwrap_or(Err(Stop))
    }

    fn elements(self, len: usize) -> Elements<'r, 's> {
        Elements { composite: self, next: 0, len }
    }
}

macro_rules! leaves {
    ($($method:ident $name:literal $visit:ident($attempt:ident => $sample:expr);)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
            self.meet(Request::Leaf($name))?;
            let $attempt = self.attempt;
            visitor.$visit($sample)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for ShapeProbe<'_, '_> {
    type Error = Stop;

    leaves! {
        deserialize_bool "bool" visit_bool(attempt => attempt.pick(&[false, true]));
        deserialize_i8 "i8" visit_i8(attempt => attempt.pick(&INTEGERS).cast_signed());
        deserialize_i16 "i16" visit_i16(attempt => attempt.pick(&INTEGERS).into());
        deserialize_i32 "i32" visit_i32(attempt => attempt.pick(&INTEGERS).into());
        deserialize_i64 "i64" visit_i64(attempt => attempt.pick(&INTEGERS).into());
        deserialize_i128 "i128" visit_i128(attempt => attempt.pick(&INTEGERS).into());
        deserialize_u8 "u8" visit_u8(attempt => attempt.pick(&INTEGERS));
        deserialize_u16 "u16" visit_u16(attempt => attempt.pick(&INTEGERS).into());
        deserialize_u32 "u32" visit_u32(attempt => attempt.pick(&INTEGERS).into());
        deserialize_u64 "u64" visit_u64(attempt => attempt.pick(&INTEGERS).into());
        deserialize_u128 "u128" visit_u128(attempt => attempt.pick(&INTEGERS).into());
        deserialize_f32 "f32" visit_f32(attempt => attempt.pick(&FLOATS));
        deserialize_f64 "f64" visit_f64(attempt => attempt.pick(&FLOATS).into());
        deserialize_char "char" visit_char(attempt => attempt.pick(&['a', '1']));
        deserialize_str "String" visit_borrowed_str(attempt => attempt.pick(&TEXTS));
        deserialize_string "String" visit_str(attempt => attempt.pick(&TEXTS));
        deserialize_bytes "bytes" visit_borrowed_bytes(attempt => &[1; 32][..attempt.pick(&LENGTHS)]);
        deserialize_byte_buf "bytes" visit_bytes(attempt => &[1; 32][..attempt.pick(&LENGTHS)]);
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(mut self, _: V) -> Result<V::Value, Stop> {
        self.meet(Request::Leaf("unknown"))?;
        Err(Stop)
    }

    fn deserialize_unit<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        self.meet(Request::Leaf("()"))?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        self.meet_composite::<V>(Kind::Option, 1)?;
        let is_some = self.route.is_some() || self.attempt.pick(&[false, true]);
        if is_some { visitor.visit_some(self.inner(0)) } else { visitor.visit_none() }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.meet_composite::<V>(Kind::Newtype, 1)?;
        visitor.visit_newtype_struct(self.inner(0))
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        self.meet_composite::<V>(Kind::Sequence, 1)?;
        let len = if self.route.is_some() { 1 } else { self.attempt.pick(&LENGTHS) };
        visitor.visit_seq(self.elements(len))
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        self.meet_composite::<V>(Kind::Map, 2)?;
        let len = if self.route.is_some() { 2 } else { self.attempt.pick(&[0, 2]) };
        visitor.visit_map(self.elements(len))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        mut self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.meet_composite::<V>(Kind::Tuple, len)?;
        visitor.visit_seq(self.elements(len))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.meet(Request::Composite(CompositeRequest::of::<V>(Kind::Struct, names, names.len())))?;
        match self.step() {
            Some(Segment::Field(name)) => {
                visitor.visit_map(Field { composite: self, name: Some(name) })
            }
            _ => visitor.visit_seq(self.elements(names.len())),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        let composite = CompositeRequest::of::<V>(Kind::Enum, names, names.len());
        self.meet(Request::Composite(composite))?;
        if self.route.is_some() {
            return visitor.visit_enum(Variant { composite: self, sample: 0 });
        }
        if self.attempt.sampling.contains(&composite) {
            return Err(Stop);
        }
        let ShapeProbe { attempt, route, depth } = self;
        attempt.sampling.push(composite);
        let (choice, sample) = (attempt.made, attempt.choose(names.len()) as u32);
        let outcome =
            visitor.visit_enum(Variant { composite: ShapeProbe { attempt, route, depth }, sample });
        if outcome.is_err() {
            attempt.reject_variant(choice);
        }
        attempt.sampling.pop();
        outcome
    }
}

struct Elements<'r, 's> {
    composite: ShapeProbe<'r, 's>,
    next: usize,
    len: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'_, '_> {
    type Error = Stop;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Stop> {
        if self.next == self.len {
            return Ok(None);
        }
        self.next += 1;
        self.composite.inner(self.next - 1).read(seed).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.len - self.next)
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_, '_> {
    type Error = Stop;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Stop> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Stop> {
        de::SeqAccess::next_element_seed(self, seed)?.ok_or(Stop)
    }

    fn size_hint(&self) -> Option<usize> {
        Some((self.len - self.next) / 2)
    }
}

/// A struct that has only the wanted field.
struct Field<'r, 's> {
    composite: ShapeProbe<'r, 's>,
    name: Option<&'static str>,
}

impl<'de> de::MapAccess<'de> for Field<'_, '_> {
    type Error = Stop;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Stop> {
        let Some(name) = self.name.take() else { return Ok(None) };
        let key = seed.deserialize(BorrowedStrDeserializer::<Stop>::new(name))?;
        // Only the name in the last step is asked about.
        self.composite.attempt.key =
            key_of(&key).filter(|_| matches!(self.composite.route, Some([_])));
        Ok(Some(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Stop> {
        self.composite.inner(0).read(seed)
    }
}

struct Variant<'r, 's> {
    composite: ShapeProbe<'r, 's>,
    /// The variant to give, unless the route names one.
    sample: u32,
}

impl<'de> de::EnumAccess<'de> for Variant<'_, '_> {
    type Error = Stop;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Stop> {
        let index = match self.composite.step() {
            Some(Segment::VariantName(name)) => {
                let key = seed.deserialize(BorrowedStrDeserializer::<Stop>::new(name));
                self.composite.attempt.key = key.ok().and_then(|key| key_of(&key));
                return Err(self.composite.attempt.arrive());
            }
            Some(Segment::Variant(index)) => index,
            _ => self.sample,
        };
        Ok((seed.deserialize(U32Deserializer::<Stop>::new(index))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, '_> {
    type Error = Stop;

    fn unit_variant(mut self) -> Result<(), Stop> {
        self.composite.inner(0).meet(Request::Leaf("()"))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value, Stop> {
        self.composite.inner(0).read(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(mut self, len: usize, visitor: V) -> Result<V::Value, Stop> {
        de::Deserializer::deserialize_tuple(self.composite.inner(0), len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        mut self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        de::Deserializer::deserialize_struct(self.composite.inner(0), "", names, visitor)
    }
}
