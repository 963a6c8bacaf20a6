//! Saving and loading a whole world.

use std::io::{Read, Write};

use ecs_core::raw::Panics;

use super::clusters;
use super::frame::{Contents, NEWEST, USUAL_FORMAT, Writer, record};
use super::grouping::GroupingRecord;
use super::read::read;
use super::write::{Encoded, Saver};
use crate::error::SaveError;
use crate::registry::Registry;
use crate::world::World;

/// # Snapshots
///
/// These need the `serde` feature. Readers and writers get many small calls, so buffer a file.
impl World {
    /// Writes the whole world: eids and their counter, components, tags, tracked changes, groups,
    /// clusters and resources. O(world).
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
        if !self.entities.chunk_index().is_empty() {
            return Err(SaveError::InArchive);
        }
        self.write_loaded(writer, registry, Encoded::default(), panics)
    }

    /// Writes all but the entities that are in an archive, which its groups and links may still
    /// name. For the types in `encoded`, those records replace the world's values.
    pub(crate) fn write_loaded(
        &self,
        writer: &mut dyn Write,
        registry: &Registry,
        mut encoded: Encoded,
        panics: &mut Panics,
    ) -> Result<(), SaveError> {
        let saver = Saver::new(self, self.space().live(), registry)?;
        encoded.add_resources(self, registry, |_| true, panics)?;

        let clusters = self.entities.clusters();
        let grouping = GroupingRecord::of(self, &saver);
        let version = if clusters.is_some() || grouping.is_some() { NEWEST } else { USUAL_FORMAT };
        let mut out = Writer::new(writer, version, Contents::Snapshot)?;
        if let Some(clusters) = clusters {
            out.record(record::CLUSTERS, (), &clusters::encode(clusters, registry))?;
        }
        saver.entities(self.column().next().get(), &mut out)?;
        saver.components(true, &encoded, &mut out, panics)?;
        if let Some(grouping) = grouping {
            grouping.write(&mut out)?;
        }
        saver.groups(registry, &mut out)?;
        encoded.write_resources(&mut out)?;
        out.finish()
    }

    /// Reads a world that [`save`](Self::save) wrote, and no byte past it. The same calls then give
    /// the same results as in the saved world. Time and memory follow the bytes that are read.
    ///
    /// Hooks and the functions of [`group_by`](World::group_by) are no part of a save. Give them to
    /// the new world, or move it into one that has them with [`restore_from`](Self::restore_from).
    ///
    /// # Errors
    /// If the input is not a whole and undamaged snapshot, or has a type, version or
    /// [shape](Registry#types-that-change) that the registry cannot read, or a loop that its
    /// relation does not allow. The [`SaveError`] says which. [`SaveError::MissingCells`] for an
    /// older snapshot that needs [`load_with_cells`](Self::load_with_cells).
    pub fn load(mut reader: impl Read, registry: &Registry) -> Result<World, SaveError> {
        read(&mut reader, Contents::Snapshot, registry)?.whole()
    }
}
