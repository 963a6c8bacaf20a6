//! Writing and reading *plain* types: the tags, records and raw bytes that are defined at run time.
//!
//! A record has the bytes and the shape of a Rust struct with its fields, so either reads the
//! other.

use std::fmt;
use std::ops::Range;

use ecs_codec::{Encoding, FieldType, RECORD_BYTES, Reader, Reason, Shape, put};
use ecs_core::raw::Panics;
use serde::de::{DeserializeSeed, Deserializer, Error, Visitor};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer, de};

use super::{Emit, Load, Loader, SavedType, ValueSource};
use crate::error::{DynError, SaveError};
use crate::store::{DynMut, DynRef, Indexes, Resource, Stores};
use crate::types::{Descriptor, DynType, Field, Scalar, TypeKind};

pub(super) fn write_plain(
    _: &SavedType,
    values: ValueSource<'_>,
    emit: Emit<'_>,
    _: &mut Panics,
) -> Result<(), SaveError> {
    let ValueSource::Components(reading, space, indexes) = values else {
        unreachable!("only a Rust type can be a resource")
    };
    let of = DynType::describing(reading.store().descriptor());
    let (mut bytes, mut count, mut outcome) = (Vec::new(), 0, Ok(()));
    reading.store().for_each_holder(space, Indexes::Some(indexes), |index| {
        if let Some(value) = reading.get_dyn(of, index).filter(|_| outcome.is_ok()) {
            put(&mut bytes, PlainValue(&value));
            count += 1;
        }
        if bytes.len() >= RECORD_BYTES {
            outcome = emit(std::mem::take(&mut count), &bytes);
            bytes.clear();
        }
    });
    if count > 0 { emit(count, &bytes) } else { outcome }
}

/// A tag, a record or raw bytes, for serde.
pub(crate) struct PlainValue<'a>(pub(crate) &'a DynRef<'a>);

/// What formats that name their structs call a record. The type's own name may be no identifier.
const RECORD: &str = "Record";

impl Serialize for PlainValue<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (of, bytes) = (self.0.dyn_type(), self.0.bytes().unwrap_or_default());
        match of.kind() {
            TypeKind::Tag => out.serialize_unit(),
            // Formats for people do not agree on how to write bytes.
            TypeKind::Bytes if out.is_human_readable() => out.collect_seq(bytes),
            TypeKind::Bytes => out.serialize_bytes(bytes),
            _ => {
                let mut out = out.serialize_struct(RECORD, of.fields().len())?;
                let mut fields = of.fields().iter();
                fields
                    .try_for_each(|field| out.serialize_field(field.name(), &field.read(bytes)))?;
                out.end()
            }
        }
    }
}

/// Reads a tag, a record or raw bytes into a buffer, which must be zeroed.
pub(crate) struct Fill<'a>(pub(crate) DynType, pub(crate) &'a mut [u8]);

impl<'de> DeserializeSeed<'de> for Fill<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        match self.0.kind() {
            TypeKind::Tag => <()>::deserialize(input),
            TypeKind::Bytes if input.is_human_readable() => input.deserialize_any(self),
            TypeKind::Bytes => input.deserialize_bytes(self),
            _ => input.deserialize_struct(RECORD, self.0.field_names(), self),
        }
    }
}

impl<'de> Visitor<'de> for Fill<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.in_words())
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<(), E> {
        if self.0.kind() != TypeKind::Bytes || bytes.len() != self.1.len() {
            return Err(E::invalid_length(bytes.len(), &self));
        }
        self.1.copy_from_slice(bytes);
        Ok(())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let fields = self.0.fields();
        let count = if fields.is_empty() { self.1.len() } else { fields.len() };
        for at in 0..count {
            let found = match fields.get(at) {
                Some(field) => items.next_element_seed(FillField(field, self.1))?,
                None => items.next_element()?.map(|byte| self.1[at] = byte),
            };
            found.ok_or_else(|| Error::invalid_length(at, &self))?;
        }
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let fields = self.0.fields();
        if fields.is_empty() {
            return Err(Error::invalid_type(de::Unexpected::Map, &self));
        }
        let mut is_read = vec![false; fields.len()];
        while let Some(at) = entries.next_key_seed(FieldAmong(self.0.field_names()))? {
            if std::mem::replace(&mut is_read[at], true) {
                return Err(Error::duplicate_field(fields[at].name()));
            }
            entries.next_value_seed(FillField(&fields[at], self.1))?;
        }
        // An eid field may be missing, like an option in a Rust struct, since some formats have no
        // other way to say `None`.
        let is_needed = |at: usize| !is_read[at] && fields[at].scalar() != Scalar::Eid;
        let missing = (0..fields.len()).find(|&at| is_needed(at));
        missing.map_or(Ok(()), |at| Err(Error::missing_field(fields[at].name())))
    }
}

struct FillField<'a>(&'a Field, &'a mut [u8]);

impl<'de> DeserializeSeed<'de> for FillField<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.0.fill(self.1, input)
    }
}

/// Reads the name of a field as its position among these.
pub(crate) struct FieldAmong(pub(crate) &'static [&'static str]);

impl<'de> DeserializeSeed<'de> for FieldAmong {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<usize, D::Error> {
        input.deserialize_identifier(self)
    }
}

impl Visitor<'_> for FieldAmong {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a field")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<usize, E> {
        self.0.iter().position(|&known| known == name).ok_or_else(|| E::unknown_field(name, self.0))
    }

    fn visit_bytes<E: Error>(self, name: &[u8]) -> Result<usize, E> {
        self.visit_str(&String::from_utf8_lossy(name))
    }

    fn visit_u64<E: Error>(self, at: u64) -> Result<usize, E> {
        let known = usize::try_from(at).ok().filter(|&at| at < self.0.len());
        known.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(at), &self))
    }
}

type Convert = Box<dyn Fn(&DynRef<'_>, &mut DynMut<'_>) -> Result<(), DynError> + Send + Sync>;

/// Reads values of a plain type, and converts them if they are of an old version.
struct LoadPlain {
    stored: DynType,
    convert: Option<Convert>,
}

fn shape_of(of: DynType) -> Shape {
    let field_type = |scalar| match scalar {
        Scalar::Eid => FieldType::OptionalU64,
        scalar => FieldType::Primitive(scalar.name()),
    };
    match of.kind() {
        TypeKind::Tag => Shape::of_unit(),
        TypeKind::Bytes => Shape::of_bytes(),
        _ => Shape::of_struct(
            of.fields().iter().map(|field| (field.name(), field_type(field.scalar()))),
        ),
    }
}

pub(super) fn plain_loader(stored: DynType, convert: Option<Convert>) -> Loader {
    Loader::with_shape(shape_of(stored), Box::new(LoadPlain { stored, convert }))
}

impl LoadPlain {
    /// Appends the bytes of the new value for those of an old one.
    fn convert(&self, old: &[u8], of: DynType, out: &mut Vec<u8>) -> Result<(), DynError> {
        let Some(convert) = &self.convert else {
            out.extend_from_slice(old);
            return Ok(());
        };
        let mut bytes = vec![0; of.size()];
        for field in of.fields() {
            let is_same = |stored: &&Field| {
                (stored.name(), stored.scalar()) == (field.name(), field.scalar())
            };
            if let Some(same) = self.stored.fields().iter().find(is_same) {
                bytes[field.range()].copy_from_slice(&old[same.range()]);
            }
        }
        let mut new = of.value_from_bytes(&bytes)?;
        convert(&*self.stored.value_from_bytes(old)?, &mut new.to_mut())?;
        out.extend_from_slice(new.bytes().unwrap_or_default());
        Ok(())
    }
}

impl Load for LoadPlain {
    fn components(
        &self,
        bytes: &[u8],
        encoding: Encoding,
        of: &Descriptor,
        runs: &[Range<u32>],
        to: &mut Stores,
    ) -> Result<(), Reason> {
        let (of, mut one, mut all) =
            (DynType::describing(of), vec![0; self.stored.size()], Vec::new());
        let mut input = Reader::new(bytes, encoding);
        for _ in 0..runs.iter().map(Range::len).sum() {
            one.fill(0);
            input.read(Fill(self.stored, &mut one))?;
            self.convert(&one, of, &mut all).map_err(Reason::custom)?;
        }
        input.finish()?;
        to.insert_bytes(of, runs, &all);
        Ok(())
    }

    fn resource(&self, _: &[u8], _: Encoding) -> Result<Resource, Reason> {
        Err(Reason::custom("only a Rust type can be a resource"))
    }
}
