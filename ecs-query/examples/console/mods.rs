//! A mod's types, as a level file gives them: `"tag"`, `"text"`, `"4 bytes"` or `["x:f32", "to:eid"]`.
//! Fields are a list because their order is their layout, and tools reorder the keys of a map.

use std::fmt;

use ecs_query::{Definition, DynType, Registry, Scalar, TypeKind};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserializer, Serialize, Serializer};

/// Reads a map from names to forms, and defines each type.
pub(crate) struct DefineAll<'a>(pub(crate) &'a mut Registry);

impl<'de> DeserializeSeed<'de> for DefineAll<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for DefineAll<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map from the names of types to their forms")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(name) = entries.next_key::<String>()? {
            entries.next_value_seed(Define(self.0, &name))?;
        }
        Ok(())
    }
}

/// Reads one form, and defines the type of this name.
pub(crate) struct Define<'a>(pub(crate) &'a mut Registry, pub(crate) &'a str);

impl<'de> DeserializeSeed<'de> for Define<'_> {
    type Value = DynType;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<DynType, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Define<'_> {
    type Value = DynType;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#""tag", "text", "4 bytes" or fields such as ["x:f32"]"#)
    }

    fn visit_str<E: Error>(self, form: &str) -> Result<DynType, E> {
        let outcome = match (form, form.strip_suffix(" bytes").and_then(|size| size.parse().ok())) {
            ("tag", _) => self.0.define(self.1, Definition::tag()),
            ("text", _) => self.0.define(self.1, Definition::opaque::<String>().cloned().saved()),
            (_, Some(size)) => self.0.define(self.1, Definition::bytes(size)),
            _ => return Err(E::invalid_value(Unexpected::Str(form), &self)),
        };
        outcome.map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<DynType, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = items.next_element::<String>()? {
            let wrong = |why: &dyn fmt::Display| {
                Error::custom(format_args!("{why}, in {field:?} of `{}`", self.1))
            };
            let (name, scalar) =
                field.rsplit_once(':').ok_or_else(|| wrong(&"write `name:type`"))?;
            let scalar: Scalar = scalar.trim().parse().map_err(|error| wrong(&error))?;
            fields.push((name.trim().to_owned(), scalar));
        }
        self.0.define(self.1, Definition::record(fields)).map_err(Error::custom)
    }
}

/// The form of a type, for writing.
pub(crate) struct Form(pub(crate) DynType);

impl Serialize for Form {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let fields = self.0.fields().iter().map(|own| format!("{}:{}", own.name(), own.scalar()));
        match self.0.kind() {
            TypeKind::Record => out.collect_seq(fields),
            TypeKind::Bytes => out.collect_str(&format_args!("{} bytes", self.0.size())),
            TypeKind::Tag => out.serialize_str("tag"),
            TypeKind::Opaque => out.serialize_str("text"),
            TypeKind::Link => out.serialize_str("relation"),
            _ => out.serialize_str("the game's own"),
        }
    }
}
