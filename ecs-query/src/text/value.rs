//! Writing and reading one value of a registered type.

use ecs_codec::text::Tape;
use ecs_codec::{Misread, Replay, Rounding, Tree, audit};
use ecs_eid::Eid;
use serde::de::{DeserializeSeed, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::DynError;
use crate::registry::{Fill, Handling, PlainValue, Registry, TextFns};
use crate::store::{DynRef, OwnedValue};
use crate::types::{Despawning, DynType, TypeKind};

/// A type that can be text. As a seed, it reads a value, or `None` for a tag that is `false`.
#[derive(Clone, Copy)]
pub(super) struct TextType {
    pub(super) of: DynType,
    pub(super) fns: Option<TextFns>,
}

impl TextType {
    /// A value as a tree, and how many of its parts are ambiguous without their type.
    pub(super) fn tree(self, value: &DynRef<'_>) -> Result<(Tree, usize), String> {
        let tree = match self.fns.filter(|_| self.of.kind() != TypeKind::Link) {
            Some(fns) => (fns.tree)(value),
            None => Tree::of(&TypedValue(self, value)),
        };
        tree.map_err(|why| why.to_string())
    }

    /// Fails unless `input` gives this value, which is no tag and no link.
    pub(super) fn read_back(self, value: &DynRef<'_>, input: Replay<'_>) -> Result<(), String> {
        let outcome = match self.fns {
            Some(fns) => (fns.reads_back)(value, input),
            None => {
                let mut bytes = vec![0; self.of.size()];
                let old = value.bytes().unwrap_or_default();
                Fill(self.of, &mut bytes).deserialize(input).map(|()| {
                    self.of.fields().iter().all(|field| bytes[field.range()] == old[field.range()])
                })
            }
        };
        match outcome.map_err(|why| format!("it cannot be read back: {why}"))? {
            true => Ok(()),
            false => Err("it would come back as another value".to_owned()),
        }
    }

    /// Fails if the type's reader drops a part of this input.
    pub(super) fn audit(self, tape: &Tape) -> Result<(), Misread> {
        let Some((fns, input)) = self.fns.zip(tape.tree()) else { return Ok(()) };
        audit(&input, &fns.reread, Rounding::ToFinite)
    }
}

impl Registry {
    /// What a message calls a type.
    pub(super) fn shown_name(&self, of: DynType) -> &str {
        self.name_of(of).unwrap_or(of.name())
    }

    /// How a type is written and read, or `None` if it is to be left out.
    pub(super) fn text_type(&self, of: DynType) -> Result<Option<TextType>, DynError> {
        match self.entries.get(&of.key()).map_or(&Handling::Unknown, |entry| &entry.saving) {
            // `Despawning` is a request for this frame, and no part of a level.
            _ if of.key().is::<Despawning>() => Ok(None),
            Handling::Use(format) => {
                // The registry's `DynType` also knows whether the type is a link, and a tag's
                // `Default`.
                let of = self.find_type(&format.name).unwrap_or(of);
                Ok(Some(TextType { of, fns: format.writing.text }))
            }
            Handling::LeaveOut => Ok(None),
            Handling::Unknown => Err(DynError::Text(format!(
                "`{}` has no text: it is not registered with `saved`, `saved_relation`, `tag` or `not_saved`",
                self.shown_name(of)
            ))),
        }
    }

    /// As `text_type`, but fails for a type that is left out.
    pub(super) fn required_text_type(&self, of: DynType) -> Result<TextType, DynError> {
        let name = self.shown_name(of);
        self.text_type(of)?.ok_or_else(|| {
            DynError::Text(format!("`{name}` has no text: it is `not_saved`, or a mark"))
        })
    }
}

/// A value with its type, for any serializer.
pub(super) struct TypedValue<'a>(pub(super) TextType, pub(super) &'a DynRef<'a>);

impl Serialize for TypedValue<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let TypedValue(TextType { of, fns }, value) = *self;
        match (of.kind(), fns) {
            (TypeKind::Tag, None) => out.serialize_bool(true),
            (TypeKind::Link, _) => {
                value.downcast::<Eid>().expect("a link is an eid").serialize(out)
            }
            (_, Some(fns)) => erased_serde::serialize((fns.view)(value), out),
            _ => PlainValue(value).serialize(out),
        }
    }
}

impl<'de> DeserializeSeed<'de> for TextType {
    type Value = Option<OwnedValue>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<OwnedValue>, D::Error> {
        let TextType { of, fns } = self;
        let value = match (of.kind(), fns) {
            (TypeKind::Tag, None) => bool::deserialize(input)?.then(|| of.zeroed()),
            (TypeKind::Link, _) => return Ok(Some(OwnedValue::of(of, Eid::deserialize(input)?))),
            (_, Some(fns)) => {
                let mut input = <dyn erased_serde::Deserializer>::erase(input);
                return (fns.read)(of, &mut input).map(Some).map_err(Error::custom);
            }
            _ => {
                let mut bytes = vec![0; of.size()];
                Fill(of, &mut bytes).deserialize(input)?;
                Some(of.value_from_bytes(&bytes))
            }
        };
        value.map(|value| value.map(|value| value.into_owned()).map_err(Error::custom)).transpose()
    }
}
