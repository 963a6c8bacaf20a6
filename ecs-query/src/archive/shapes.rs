//! Ensuring that an archive has only one shape for each version of a type.
//!
//! A chunk is checked only when it is reloaded. By then a program with a changed type could have
//! added chunks of its own under the same version, and no registry could read both. So the archive
//! lists the shapes that it has been given, and is opened only by a registry that agrees with them.
//! The list also tells a load that the registry reads every version which any chunk can have.

use ecs_codec::Shape;

use super::ArchiveError;
use crate::registry::{Handling, Registry, SavedType};
use crate::types::Key;
use crate::world::World;

/// The shape that one version of a type was written with. The shape of a self-describing type is
/// unknown.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Recorded {
    pub(super) name: String,
    pub(super) version: u32,
    pub(super) shape: Vec<u8>,
}

impl Recorded {
    pub(super) fn new(name: &str, version: u32, shape: Option<&[u8]>) -> Recorded {
        let shape = shape.map_or_else(|| Shape::unknown().bytes().to_vec(), <[u8]>::to_vec);
        Recorded { name: name.to_owned(), version, shape }
    }
}

impl World {
    /// The types of which the world may hold a component or a resource.
    pub(super) fn types_held(&self) -> impl Iterator<Item = Key> {
        let stores = self.stores.iter().filter(|store| !store.is_empty());
        stores.map(|store| store.descriptor().key()).chain(self.resources.keys().copied())
    }
}

impl Registry {
    fn format(&self, key: Key) -> Option<&SavedType> {
        let Handling::Use(format) = &self.entries.get(&key)?.saving else { return None };
        Some(format)
    }

    /// What is to be recorded of a type, if it is saved.
    pub(super) fn record_of(&self, key: Key) -> Option<Recorded> {
        let format = self.format(key)?;
        Some(Recorded::new(&format.name, format.version, format.shape()))
    }

    /// Fails if the registry would read this version of the type with another shape.
    pub(super) fn check_record(&self, recorded: &Recorded) -> Result<(), ArchiveError> {
        let Recorded { name, version, shape } = recorded;
        // Learning a shape runs the type's code, so a self-describing type is not asked.
        let is_known = || shape != Shape::unknown().bytes();
        let Some(key) = self.names.types.get(name).filter(|_| is_known()) else { return Ok(()) };
        let loader = self.format(*key).and_then(|format| format.loaders.get(version));
        let of = &self.entries[key].descriptor;
        Ok(loader.map_or(Ok(()), |loader| loader.check_shape(shape, of, name, *version))?)
    }
}
