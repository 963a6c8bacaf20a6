//! Saving and loading a whole world.

use std::io::{Read, Write};

use ecs_core::raw::Panics;

use super::frame::{Contents, NEWEST, WITHOUT_CLUSTERS, Writer, record};
use super::read::read;
use super::write::{Saver, encode_resources};
use super::{SaveError, clusters};
use crate::{Registry, World};

/// # Snapshots
///
/// These need the `serde` feature. Readers and writers get many small calls, so buffer a file.
impl World {
    /// Writes the whole world: eids and their counter, components, tags, tracked changes, groups,
    /// clusters, resources, and which entities are unloaded. O(world).
    ///
    /// Equal worlds give equal bytes, as long as equal values serialise equally. A `HashMap` does
    /// not.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let mut registry = Registry::new();
    /// registry.saved::<String>("name", 1);
    ///
    /// let mut world = World::new();
    /// let eid = world.spawn((String::from("oak"),));
    /// let mut bytes = Vec::new();
    /// world.save(&mut bytes, &registry)?;
    ///
    /// let loaded = World::load(&bytes[..], &registry)?;
    /// assert_eq!(*loaded.get::<String>(eid).unwrap(), "oak");
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Errors
    /// [`SaveError::Unregistered`], [`SaveError::InArchive`] or [`SaveError::World`], before
    /// anything is written.
    /// [`SaveError::Value`], also for a value that [would not read back](Registry#saving), or
    /// [`SaveError::Io`], after which the output is cut off.
    pub fn save(&self, mut writer: impl Write, registry: &Registry) -> Result<(), SaveError> {
        let mut panics = Panics::default();
        let outcome = self.write_whole(&mut writer, registry, &mut panics);
        panics.resume();
        outcome
    }

    pub(super) fn write_whole(
        &self,
        writer: &mut dyn Write,
        registry: &Registry,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        if !self.entities.homes().is_empty() {
            return Err(SaveError::InArchive);
        }
        self.write_loaded(writer, registry, panics)
    }

    /// Writes all but the entities that are in an archive, which its groups and links may still name.
    pub(super) fn write_loaded(
        &self,
        writer: &mut dyn Write,
        registry: &Registry,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        let mut kept = self.spares.lend();
        kept.unite(self.space().live());
        // Those of a world that goes into a slot are all in the archive.
        if self.entities.homes().is_empty() {
            kept.unite(self.space().unloaded());
        }
        let saver = Saver::new(self, &kept, registry)?;
        let resources = encode_resources(self, registry, panics)?;

        let clusters = self.entities.clusters();
        let version = if clusters.is_some() { NEWEST } else { WITHOUT_CLUSTERS };
        let mut out = Writer::new(writer, version, Contents::Snapshot)?;
        if let Some(own) = clusters {
            out.record(record::CLUSTERS, (), &clusters::encode(own, registry))?;
        }
        saver.entities(self.column().next().get(), &mut out)?;
        saver.unloaded(&mut out)?;
        saver.components(true, &mut out, panics)?;
        saver.groups(registry, &mut out)?;
        for (format, bytes) in resources {
            out.record(record::RESOURCE, format.heading(), &bytes)?;
        }
        out.finish().map(drop)
    }

    /// Reads a world that [`save`](Self::save) wrote, and no byte past it. The same calls then give
    /// the same results as in the saved world. Time and memory follow the bytes that are read.
    ///
    /// Hooks and the functions of [`group_by`](World::group_by) are not saved, so give them again.
    /// Until then, entities stay in the groups that they were saved in.
    ///
    /// # Errors
    /// If the input is not a whole and undamaged snapshot, or has a type, version or
    /// [shape](Registry#types-that-change) that the registry cannot read, or a loop that its
    /// relation does not allow. The [`SaveError`] says which.
    pub fn load(mut reader: impl Read, registry: &Registry) -> Result<World, SaveError> {
        Ok(read(&mut reader, Contents::Snapshot, registry)?.0)
    }
}
