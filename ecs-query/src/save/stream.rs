//! Letting groups leave memory and come back.
//!
//! An unloaded entity keeps its index and its memberships, and holds only the checksum of the file
//! that it went to.

use std::borrow::Borrow;
use std::io::{Read, Write};

use ecs_core::raw::{Bits, Panics};

use super::SaveError;
use super::frame::{Contents, WITHOUT_CLUSTERS, Writer};
use super::read::read;
use super::write::Saver;
use crate::store::Indexes;
use crate::world::FileId;
use crate::{Cause, Origin, Registry, Status, World};

/// # Streaming
///
/// These need the `serde` feature.
///
/// An unloaded entity does not exist for queries or lookups, but keeps its place: about 4 to 8
/// bytes, its memberships, and one of the world's [`MAX_ENTITIES`](Self::MAX_ENTITIES). Snapshots
/// and clones remember it, so keep its file with them.
///
/// So that selections need not pass over them, unloaded members are set aside: those of the groups
/// that are unloaded at once, and those of others once a read has found them in the way. That takes
/// about 35 bytes for each pair of a group and a file, and reloading puts each such member back at
/// the cost of [`add_to_group`](Self::add_to_group).
impl World {
    /// Writes out the members of these groups, flushes the writer, and only then frees their
    /// components. Returns their number. Members that are unloaded already stay in their own file.
    /// Costs in proportion to the members.
    ///
    /// Groups that [follow a component](World::group_by) are those of the last
    /// [`update`](World::update), so unload after that, and before anybody moves.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let mut registry = Registry::new();
    /// registry.saved::<u32>("mesh", 1);
    ///
    /// let mut world = World::new();
    /// let rock = world.spawn_in(7, (3u32,));
    /// let mut bytes = Vec::new();
    /// world.unload_groups([7], &mut bytes, &registry)?;
    /// assert!(!world.contains(rock));
    ///
    /// world.reload(&bytes[..], &registry)?;
    /// assert!(world.members(7).eq([rock]));
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`save`](Self::save). Nothing is unloaded.
    pub fn unload_groups(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        mut writer: impl Write,
        registry: &Registry,
    ) -> Result<usize, SaveError> {
        self.unload(groups, registry, |world, members, panics| {
            world.write_part(members, &mut writer, registry, panics)
        })
    }

    /// Unloads the members of `groups`, once `write` has stored them.
    pub(super) fn unload(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        registry: &Registry,
        write: impl FnOnce(&World, &Bits, &mut Panics) -> Result<FileId, SaveError>,
    ) -> Result<usize, SaveError> {
        let (before, mut members, mut panics) = (self.len(), self.spares.take(), Panics::default());
        let ids = crate::groups::ascending(groups);
        let groups = self.groups.select_leaving(&ids, &self.entities, &mut members);
        let written = write(self, &members, &mut panics);
        if let Ok(file) = written {
            self.entities.close_blocks_in(&ids);
            let at = Indexes::Some(&members);
            self.announce_loss(at, Cause::Unloaded, &mut panics);
            for (group, eid) in self.placed(at, |of| registry.lacks_name(of)) {
                self.groups.remove(group, eid);
            }
            self.entities.unload(&members, file, &mut self.stores, &mut panics);
            self.groups.unloaded(&groups, file, &self.entities);
        }
        let count = before - self.len();
        self.spares.put_back(members);
        self.finish(panics);
        written.map(|_| count)
    }

    pub(super) fn write_part(
        &self,
        indexes: &Bits,
        writer: &mut dyn Write,
        registry: &Registry,
        panics: &mut Panics,
    ) -> Result<FileId, SaveError> {
        let saver = Saver::new(self, indexes, registry)?;
        let mut out = Writer::new(writer, WITHOUT_CLUSTERS, Contents::Unloaded)?;
        saver.entities(u64::MAX, &mut out)?;
        saver.components(false, &mut out, panics)?;
        out.finish().map(FileId)
    }

    /// Brings back the entities that one call of [`unload_groups`](Self::unload_groups) wrote, with
    /// their eids, order, components, tags and memberships. Returns their number. Their components
    /// count as [`Added`](crate::Added), and any that were released stay away. Those that
    /// [die with a target](crate::Relation) that has died meanwhile come back, are counted, and are
    /// despawned at once. Costs in proportion to the file, and to the ancestors of its entities.
    ///
    /// # Errors
    /// As for [`load`](Self::load). [`SaveError::NotUnloaded`] or [`SaveError::Outdated`] unless
    /// this world is waiting for exactly these bytes.
    pub fn reload(
        &mut self,
        mut reader: impl Read,
        registry: &Registry,
    ) -> Result<usize, SaveError> {
        let (part, file) = read(&mut reader, Contents::Unloaded, registry)?;
        self.put_back(part, file)
    }

    pub(super) fn put_back(&mut self, mut part: World, file: FileId) -> Result<usize, SaveError> {
        let (mut back, mut released) = (self.spares.lend(), self.spares.lend());
        let (mut targets, mut refusal) = (vec![0; part.len()], None);
        for (position, target) in (0..).zip(&mut targets) {
            let eid = part.column().eid_at(position);
            let index = self.column().place_or_none(eid.get());
            if self.entities.file_of(index) == Some(file) {
                *target = index;
                back.insert(index);
                continue;
            }
            // If the world waits for the file, whoever has this eid now was adopted under it.
            released.insert(position);
            refusal = refusal.or_else(|| match self.status(eid) {
                Status::Live => Some(SaveError::NotUnloaded(eid)),
                Status::Unloaded => Some(SaveError::Outdated(eid)),
                Status::Gone => None,
            });
        }
        if back.is_empty() && !part.is_empty() {
            return Err(refusal.unwrap_or(SaveError::NotUnloaded(part.column().eid_at(0))));
        }
        let mut panics = Panics::default();
        part.entities.despawn_all(&released, &mut part.stores, &mut panics);
        let count = part.len();
        self.entities.reload(&back, file);
        part.entities.hand_over(&mut part.stores, &mut self.stores, &targets);
        self.groups.reloaded(file, &self.entities);
        drop((back, released));
        self.cut_loops();
        self.finish_adding(Origin::Reloaded, panics);
        Ok(count)
    }
}
