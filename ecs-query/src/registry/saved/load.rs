//! How one version of one type is read.

use std::ops::Range;
use std::sync::OnceLock;

use ecs_codec::{Encoding, Reason, Rewrite, Shape, ShapeError, read_compact, read_described};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::SaveError;
use crate::store::{Resource, Stores};
use crate::types::{Component, Descriptor, Role};

pub(crate) struct Loader {
    /// The shape of the stored type. Working it out runs the user's code, so that waits until the
    /// shape is needed.
    shape: OnceLock<Shape>,
    explore: fn() -> Shape,
    pub(crate) values: Box<dyn Load>,
}

impl Loader {
    /// Reads a `Stored`, and converts it.
    pub(super) fn new<Stored: DeserializeOwned + 'static, T: Component>(
        convert: impl Fn(Stored) -> T + Send + Sync + 'static,
    ) -> Loader {
        let values = Box::new(Converting(convert, None));
        Loader { shape: OnceLock::new(), explore: Shape::of::<Stored>, values }
    }

    /// Reads a `T` as it is.
    pub(super) fn of<T: Component + Serialize + DeserializeOwned>() -> Loader {
        let values = Box::new(Converting(|value: T| value, Some(Rewrite::of_type())));
        Loader { shape: OnceLock::new(), explore: Shape::of::<T>, values }
    }

    /// For a type whose shape takes no exploring.
    pub(super) fn with_shape(shape: Shape, values: Box<dyn Load>) -> Loader {
        Loader { shape: shape.into(), explore: Shape::unknown, values }
    }

    /// Makes the shape unknown, so that the type's `Deserialize` never runs on made-up input.
    pub(super) fn skip_shape(&mut self) {
        self.shape = Shape::unknown().into();
    }

    pub(super) fn shape(&self) -> &Shape {
        self.shape.get_or_init(self.explore)
    }

    /// Fails if the type has changed since its shape was `recorded`.
    pub(crate) fn check_shape(
        &self,
        recorded: &[u8],
        of: &Descriptor,
        name: &str,
        version: u32,
    ) -> Result<(), SaveError> {
        match self.shape().check(recorded, name) {
            // A relation takes over from a component that held just an eid.
            Err(_) if of.role() != Role::Component && self.shape().is_wrapped_in(recorded) => {
                Ok(())
            }
            Ok(()) => Ok(()),
            Err(ShapeError::Unreadable) => Err(SaveError::MALFORMED_RECORD),
            Err(ShapeError::Malformed) => Err(SaveError::Damaged("a type's shape is malformed")),
            Err(ShapeError::Changed { place, was, is }) => {
                Err(SaveError::ShapeChanged { name: name.to_owned(), version, place, was, is })
            }
        }
    }
}

pub(crate) trait Load: Send + Sync {
    /// Reads a value for each index of `runs`, none of which has a value of this type yet.
    fn components(
        &self,
        bytes: &[u8],
        encoding: Encoding,
        of: &Descriptor,
        runs: &[Range<u32>],
        to: &mut Stores,
    ) -> Result<(), Reason>;

    fn resource(&self, bytes: &[u8], encoding: Encoding) -> Result<Resource, Reason>;
}

struct Converting<Stored, F>(F, Option<Rewrite<Stored>>);

impl<Stored: DeserializeOwned, T, F: Fn(Stored) -> T> Converting<Stored, F> {
    fn decode(&self, bytes: &[u8], encoding: Encoding, count: usize) -> Result<Vec<T>, Reason> {
        match encoding {
            Encoding::Compact => read_compact(bytes, count, &self.0),
            Encoding::SelfDescribing => Ok(read_described(bytes, count, self.1.as_ref())?
                .into_iter()
                .map(&self.0)
                .collect()),
        }
    }
}

impl<Stored, T, F> Load for Converting<Stored, F>
where
    Stored: DeserializeOwned,
    T: Component,
    F: Fn(Stored) -> T + Send + Sync,
{
    fn components(
        &self,
        bytes: &[u8],
        encoding: Encoding,
        of: &Descriptor,
        runs: &[Range<u32>],
        to: &mut Stores,
    ) -> Result<(), Reason> {
        to.insert_runs(of, runs, self.decode(bytes, encoding, runs.iter().map(Range::len).sum())?);
        Ok(())
    }

    fn resource(&self, bytes: &[u8], encoding: Encoding) -> Result<Resource, Reason> {
        Ok(Resource::new(self.decode(bytes, encoding, 1)?.remove(0)))
    }
}
