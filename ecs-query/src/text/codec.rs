//! Writing and reading a value of a type that is known only by its registration.

use std::mem::discriminant;

use ecs_eid::Eid;
use serde::de::{DeserializeOwned, DeserializeSeed, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::links::Met;
use super::tape::Tape;
use crate::error::DynError;
use crate::registry::{Registry, Rule};
use crate::save::value::described::Encoder;
use crate::save::{
    Complaint, Fill, Misread, Node, PlainValue, Reason, Replay, Rounding, audit,
    comes_back_compact, is_copy,
};
use crate::store::{DynRef, OwnedValue};
use crate::types::{Component, Despawning, DynType, TypeKind};

type Read =
    fn(DynType, &mut dyn erased_serde::Deserializer<'_>) -> erased_serde::Result<OwnedValue>;

/// The serde code of a Rust type, behind function pointers.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    view: for<'a> fn(&'a DynRef<'_>) -> &'a dyn erased_serde::Serialize,
    read: Read,
    /// These are not erased, which would hide a type's hash tables and the errors of its reader.
    encode: fn(&DynRef<'_>, &mut Encoder) -> Result<(), Reason>,
    reread: fn(Replay<'_>) -> Result<Option<Node>, Complaint>,
    is_given_back: fn(&DynRef<'_>, Replay<'_>) -> Result<bool, Complaint>,
    /// Whether a format without names gives a value back.
    pub(super) is_compact: fn(&DynRef<'_>) -> bool,
}

fn typed<'a, T: Component>(value: &'a DynRef<'_>) -> &'a T {
    value.downcast().expect("it is of the registered type")
}

fn count_links(write: &dyn Fn(&mut Encoder) -> Result<(), Reason>) -> usize {
    Met::during(|| Encoder::tree(write)).1.len()
}

fn is_given_back<T: Component + Serialize + DeserializeOwned>(
    value: &DynRef<'_>,
    input: Replay<'_>,
) -> Result<bool, Complaint> {
    let (original, copy) = (typed::<T>(value), T::deserialize(input)?);
    // `Serialize` does not show which variant of an untagged enum it is, nor which strings are links.
    let links = |value: &T| count_links(&|out| value.serialize(out));
    let is_twin = input.notes.was_untyped.get()
        && (discriminant(original) != discriminant(&copy) || links(original) != links(&copy));
    Ok(!is_twin && is_copy(original, &copy))
}

impl Codec {
    pub(crate) fn of<T: Component + Serialize + DeserializeOwned>() -> Codec {
        Codec {
            view: |value| typed::<T>(value),
            read: |of, input| Ok(OwnedValue::of(of, erased_serde::deserialize::<T>(input)?)),
            encode: |value, out| typed::<T>(value).serialize(out),
            reread: |input| {
                let value = T::deserialize(input)?;
                Ok(Encoder::tree(&|out| value.serialize(out)).ok().map(|own| own.0))
            },
            is_given_back: is_given_back::<T>,
            is_compact: |value| comes_back_compact(typed::<T>(value)),
        }
    }
}

/// A type that can be text. As a seed, it reads a value, or `None` for a tag that is `false`.
#[derive(Clone, Copy)]
pub(super) struct Textual {
    pub(super) of: DynType,
    pub(super) codec: Option<Codec>,
}

impl Textual {
    /// A value as a tree, and how many of its parts are ambiguous without their type.
    pub(super) fn tree(self, value: &DynRef<'_>) -> Result<(Node, usize), String> {
        let tree =
            Encoder::tree(&|out| match self.codec.filter(|_| self.of.kind() != TypeKind::Link) {
                Some(codec) => (codec.encode)(value, out),
                None => Shown(self, value).serialize(out),
            });
        tree.map_err(|why| why.to_string())
    }

    /// Fails unless `input` gives this value, which is no tag and no link.
    pub(super) fn read_back(self, value: &DynRef<'_>, input: Replay<'_>) -> Result<(), String> {
        let outcome = match self.codec {
            Some(codec) => (codec.is_given_back)(value, input),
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
        let Some((codec, input)) = self.codec.zip(tape.tree()) else { return Ok(()) };
        audit(&input, &codec.reread, Rounding::ToFinite)
    }
}

impl Registry {
    /// What a message calls a type.
    pub(super) fn shown_name(&self, of: DynType) -> &str {
        self.name_of(of).unwrap_or(of.name())
    }

    /// How a type is written and read, or `None` if it is to be left out.
    pub(super) fn textual(&self, of: DynType) -> Result<Option<Textual>, DynError> {
        match self.entries.get(&of.key()).map_or(&Rule::Unknown, |entry| &entry.saving) {
            // It is an order for this frame, and no part of a level.
            _ if of.key().is::<Despawning>() => Ok(None),
            Rule::Use(format) => {
                // The registry's handle knows more: whether it is a link, and a tag's `Default`.
                let of = self.find_type(&format.name).unwrap_or(of);
                Ok(Some(Textual { of, codec: format.writing.text }))
            }
            Rule::LeaveOut => Ok(None),
            Rule::Unknown => Err(DynError::Text(format!(
                "`{}` has no text: it is not registered with `saved`, `saved_relation`, `tag` or `not_saved`",
                self.shown_name(of)
            ))),
        }
    }

    /// The same, for a type that must not be left out.
    pub(super) fn textual_needed(&self, of: DynType) -> Result<Textual, DynError> {
        let name = self.shown_name(of);
        self.textual(of)?.ok_or_else(|| {
            DynError::Text(format!("`{name}` has no text: it is `not_saved`, or a mark"))
        })
    }
}

/// A value with the way to write it.
pub(super) struct Shown<'a>(pub(super) Textual, pub(super) &'a DynRef<'a>);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Shown(Textual { of, codec }, value) = *self;
        match (of.kind(), codec) {
            (TypeKind::Tag, None) => out.serialize_bool(true),
            (TypeKind::Link, _) => {
                value.downcast::<Eid>().expect("a link is an eid").serialize(out)
            }
            (_, Some(codec)) => erased_serde::serialize((codec.view)(value), out),
            _ => PlainValue(value).serialize(out),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Textual {
    type Value = Option<OwnedValue>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<OwnedValue>, D::Error> {
        let Textual { of, codec } = self;
        let value = match (of.kind(), codec) {
            (TypeKind::Tag, None) => bool::deserialize(input)?.then(|| of.zeroed()),
            (TypeKind::Link, _) => return Ok(Some(OwnedValue::of(of, Eid::deserialize(input)?))),
            (_, Some(codec)) => {
                let mut input = <dyn erased_serde::Deserializer>::erase(input);
                return (codec.read)(of, &mut input).map(Some).map_err(Error::custom);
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
