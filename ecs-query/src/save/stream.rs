//! Letting groups leave memory and come back.
//!
//! An unloaded entity is *parked*: it keeps its index and its memberships, and holds only the
//! checksum of the file that it went to.
#![allow(unsafe_code)]

use std::borrow::Borrow;
use std::io::{Read, Write};

use ecs_core::raw::{Bits, ones};

use super::SaveError;
use super::frame::{Contents, Writer};
use super::read::read;
use super::write::Saver;
use crate::component::Unloaded;
use crate::panics::Panics;
use crate::{Registry, World};

/// # Streaming
///
/// These need the `serde` feature.
///
/// An unloaded entity does not exist for queries or lookups, but keeps its place: about 4 to 8
/// bytes, its memberships, and one of the world's [`MAX_ENTITIES`](Self::MAX_ENTITIES). Snapshots
/// and clones remember it, so keep its file with them.
impl World {
    /// Writes out the members of these groups, flushes the writer, and only then frees their
    /// components. Returns their number. Members that are unloaded already stay in their own file.
    /// Costs in proportion to the members.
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
        self.unload(groups, |world, members| world.write_part(members, &mut writer, registry))
    }

    /// Parks the members of `groups`, once `write` has stored them and returned a checksum.
    pub(super) fn unload(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        write: impl FnOnce(&World, &Bits) -> Result<u32, SaveError>,
    ) -> Result<usize, SaveError> {
        let (mut selected, mut members) = (self.spares.lend(), self.spares.lend());
        self.select(groups, &mut selected);
        let live = self.column.space().live();
        selected.words().for_each(|(at, bits)| _ = members.insert_word(at, bits & live.word(at)));
        let file = write(self, &members)?;

        let (before, mut panics) = (self.len(), Panics::default());
        self.stores.strip(&members, &mut panics);
        for (at, bits) in members.words() {
            self.column.space_mut().park_word(at, bits);
            ones(bits).for_each(|bit| _ = self.stores.insert(at as u32 * 64 + bit, Unloaded(file)));
        }
        panics.resume();
        Ok(before - self.len())
    }

    pub(super) fn write_part(
        &self,
        indexes: &Bits,
        writer: &mut dyn Write,
        registry: &Registry,
    ) -> Result<u32, SaveError> {
        let saver = Saver::new(self, indexes, registry)?;
        let mut out = Writer::new(writer, Contents::Unloaded)?;
        saver.entities(u64::MAX, &mut out)?;
        saver.components(false, &mut out)?;
        out.finish()
    }

    /// Brings back the entities that one call of [`unload_groups`](Self::unload_groups) wrote, with
    /// their eids, order, components, tags and memberships. Returns their number. Their components
    /// count as [`Added`](crate::Added), and any that were released stay away. Costs in proportion
    /// to the file.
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

    pub(super) fn put_back(&mut self, mut part: World, file: u32) -> Result<usize, SaveError> {
        let (space, mut released) = (self.column.space(), Vec::new());
        let mut targets = Vec::with_capacity(part.len());
        for eid in (0..part.top()).map(|index| part.column.eid_at(index)) {
            let index = self.column.place_of(eid.get());
            match index.filter(|&index| space.parked().contains(index)) {
                Some(index) if self.stores.unloaded(index) == Unloaded(file) => {}
                Some(_) => return Err(SaveError::Outdated(eid)),
                None if self.contains(eid) => return Err(SaveError::NotUnloaded(eid)),
                None => released.push(eid),
            }
            targets.push(index.unwrap_or(0));
        }
        if let Some(&first) = released.first().filter(|_| released.len() == targets.len()) {
            return Err(SaveError::NotUnloaded(first));
        }
        released.into_iter().try_for_each(|eid| part.despawn(eid))?;

        let mut back = self.spares.lend();
        part.column
            .space()
            .live()
            .iter()
            .for_each(|index| _ = back.insert(targets[index as usize]));
        self.stores.forget_unloaded(&back);
        back.words().for_each(|(at, bits)| self.column.space_mut().unpark_word(at, bits));
        drop(back);
        let count = part.len();
        // SAFETY: distinct eids have distinct indexes, and a parked index holds no component.
        unsafe { self.transplant(&mut part, &targets) };
        Ok(count)
    }

    /// Despawns the unloaded members of these groups, which frees their places. Returns their
    /// number. Costs in proportion to the members.
    pub fn release_unloaded(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> usize {
        let (before, mut released) = (self.unloaded_len(), self.spares.lend());
        for group in groups.into_iter().filter_map(|id| self.groups.get(*id.borrow())) {
            let parked = self.column.space().parked();
            let mut add = |at, bits| _ = released.insert_word(at, bits & parked.word(at));
            group.for_each_run(|first, count| self.column.for_each_word(first, count, &mut add));
        }
        for (at, bits) in released.words() {
            self.column.space_mut().unpark_word(at, bits);
            self.column.space_mut().kill_word(at, bits);
        }
        before - self.unloaded_len()
    }

    /// How many entities are unloaded. O(1).
    pub fn unloaded_len(&self) -> usize {
        self.column.space().parked_len() as usize
    }
}
