//! Writing the values of a saved type.

use std::any::type_name;

use ecs_codec::{CompactRecords, DescribedRecords, Encoding, RecordError};
use ecs_core::raw::{Bits, Join, Panics, Set, Space};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::SavedType;
use super::relink::{Relink, relink};
use crate::error::SaveError;
use crate::store::{ReadGuard, Ref, Resource};
use crate::types::Component;

/// Takes the number of values in a record, and their bytes.
pub(super) type Emit<'a> = ecs_codec::Emit<'a, SaveError>;

/// Values of one type that are to be written.
#[derive(Clone, Copy)]
pub(crate) enum ValueSource<'a> {
    /// The values that a store has at the live ones among some indexes.
    Components(&'a ReadGuard<'a>, &'a Space, &'a Bits),
    Resource(&'a Resource),
}

type WriteValues = fn(&SavedType, ValueSource<'_>, Emit<'_>, &mut Panics) -> Result<(), SaveError>;

/// How the values of a type are written.
#[derive(Clone, Copy)]
pub(crate) struct Writing {
    pub(super) encoding: Encoding,
    pub(super) write: WriteValues,
    /// Replaces the eids in values, if only the type's own serde code can find them.
    pub(super) relink: Option<Relink>,
    /// Writes and reads a value as text, if that takes the type's own serde code.
    #[cfg(feature = "text")]
    pub(crate) text: Option<super::TextFns>,
}

impl Writing {
    /// For a type that the library can write by itself.
    pub(super) fn of_plain(write: WriteValues) -> Writing {
        Writing {
            encoding: Encoding::Compact,
            write,
            relink: None,
            #[cfg(feature = "text")]
            text: None,
        }
    }

    pub(super) fn compact<T: Component + Serialize + DeserializeOwned>() -> Writing {
        Writing::of::<T>(Encoding::Compact, write_compact::<T>)
    }

    pub(super) fn self_describing<T: Component + Serialize + DeserializeOwned>() -> Writing {
        Writing::of::<T>(Encoding::SelfDescribing, write_described::<T>)
    }

    fn of<T: Component + Serialize + DeserializeOwned>(
        encoding: Encoding,
        write: WriteValues,
    ) -> Writing {
        Writing {
            encoding,
            write,
            relink: Some(relink::<T>),
            #[cfg(feature = "text")]
            text: Some(super::TextFns::of::<T>()),
        }
    }
}

impl<'a> ValueSource<'a> {
    /// Gives the values to `push` until it fails. `held` keeps a resource borrowed for the caller.
    fn try_for_each<'v, T: Component>(
        self,
        held: &'v mut Option<Ref<'a, T>>,
        mut push: impl FnMut(&'v [T]) -> Result<(), SaveError>,
    ) -> Result<(), SaveError> {
        match self {
            ValueSource::Components(store, space, indexes) => {
                let mut outcome = Ok(());
                store.for_each_slice(space, indexes, |slice| {
                    if outcome.is_ok() {
                        outcome = push(slice);
                    }
                });
                outcome
            }
            ValueSource::Resource(resource) => {
                let value: &T = held.insert(resource.get()?);
                push(std::slice::from_ref(value))
            }
        }
    }
}

pub(super) fn write_compact<T: Component + Serialize + DeserializeOwned>(
    format: &SavedType,
    values: ValueSource<'_>,
    emit: Emit<'_>,
    panics: &mut Panics,
) -> Result<(), SaveError> {
    // The lock is not held while user code runs. If a save fails or overlaps another, signatures
    // are merely traced again.
    let signatures = std::mem::take(&mut *format.signatures());
    let (mut held, refusal) = (None, |error| refusal(format, type_name::<T>(), error));
    let mut records = CompactRecords::<T, _>::new(signatures, emit, panics);
    values.try_for_each(&mut held, |slice| records.push(slice).map_err(refusal))?;
    *format.signatures() = records.finish().map_err(refusal)?;
    Ok(())
}

fn write_described<T: Component + Serialize + DeserializeOwned>(
    format: &SavedType,
    values: ValueSource<'_>,
    emit: Emit<'_>,
    panics: &mut Panics,
) -> Result<(), SaveError> {
    let (mut held, refusal) = (None, |error| refusal(format, type_name::<T>(), error));
    let mut records = DescribedRecords::<T, _>::new(emit, panics);
    values.try_for_each(&mut held, |slice| records.push(slice).map_err(refusal))?;
    records.finish().map_err(refusal)
}

/// A tag is stored as a unit struct, which takes no bytes.
pub(super) fn write_tags(
    _: &SavedType,
    tags: ValueSource<'_>,
    emit: Emit<'_>,
    _: &mut Panics,
) -> Result<(), SaveError> {
    let count = match tags {
        ValueSource::Components(tag, space, at) => {
            Join::of(space, [Set::Bits(at), tag.store().set()]).count()
        }
        ValueSource::Resource(_) => 1,
    };
    if count > 0 { emit(count as u32, &[]) } else { Ok(()) }
}

/// The error of a save in which values of the Rust type `rust_name` were not written.
#[cold]
fn refusal(format: &SavedType, rust_name: &str, error: RecordError<SaveError>) -> SaveError {
    let (step, why) = match error {
        RecordError::Unwritable(why) => ("written", why),
        RecordError::Unreadable(why) => ("read back", why),
        RecordError::Emit(error) => return error,
    };
    let remedy = match format.writing.encoding {
        Encoding::Compact => {
            "register the type with `saved_self_describing`, which takes serde's `tag`, \
             `untagged`, `flatten`, `skip_serializing_if` and skipped variants"
        }
        Encoding::SelfDescribing => "make the type's `Deserialize` undo its `Serialize`",
    };
    SaveError::value(
        &format.name,
        format!(
            "a `{rust_name}` cannot be {step}: {why}. Correct the value if it is invalid. \
             Otherwise {remedy}, or convert it with `#[serde(into, try_from)]`, or register it \
             with `not_saved`"
        ),
    )
}
