//! Removing entities, and closing the holes that they leave.

use std::borrow::Borrow;

use ecs_core::raw::{Bits, dispatch};
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use smallvec::SmallVec;

use super::groups::prune;
use super::{Kept, World};
use crate::panics::Panics;
use crate::{Despawning, Error};

/// Kills the indexes of `doomed` that are live.
fn kill(column: &mut Column, doomed: &Bits) {
    dispatch(
        column.space_mut(),
        doomed,
        #[inline(always)]
        |space, doomed| doomed.words().for_each(|(at, bits)| _ = space.kill_word(at, bits)),
    );
}

impl World {
    /// Removes an entity now, and drops its components. Costs a lookup, and one more step for each
    /// type in use that has a destructor.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    #[inline(always)]
    pub fn despawn(&mut self, eid: Eid) -> Result<(), Error> {
        let index = self.index_of(eid)?;
        self.column.space_mut().kill(index);
        self.stores.bury_one(index);
        Ok(())
    }

    /// Sets [`Despawning`] on an entity, so that the next [`update`](Self::update) removes it.
    /// Costs a lookup.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    #[inline]
    pub fn despawn_later(&mut self, eid: Eid) -> Result<(), Error> {
        self.insert(eid, (Despawning,))
    }

    /// Removes every member of these groups now, and returns how many there were. Costs in
    /// proportion to the members.
    pub fn despawn_groups(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> usize {
        let groups: SmallVec<[u32; 16]> = groups.into_iter().map(|id| *id.borrow()).collect();
        let (before, mut panics) = (self.len(), Panics::default());
        let mut doomed = self.spares.lend();
        self.select(&groups, &mut doomed);
        kill(&mut self.column, &doomed);
        for id in groups {
            // Only unloaded members are left.
            match self.column.space().parked_len() {
                0 => drop(self.groups.take(id)),
                _ => prune(&mut self.groups, id, &self.column),
            }
        }
        self.stores.bury(&doomed, &mut panics);
        panics.resume();
        before - self.len()
    }

    /// Sets [`Despawning`] on every member of these groups. Costs in proportion to the members.
    pub fn despawn_groups_later(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) {
        let id = self.stores.id::<Despawning>();
        self.add_members(groups, id);
    }

    /// Ends a frame: removes the entities that are [`Despawning`], and does a share of compaction.
    ///
    /// It costs in proportion to the entities removed since the last call, plus about 1,024. Call
    /// it every frame, or memory is not reclaimed until [`compact`](Self::compact).
    pub fn update(&mut self) {
        let mut panics = Panics::default();
        if !self.stores.despawning().is_empty() {
            let mut doomed = std::mem::take(self.stores.despawning());
            kill(&mut self.column, &doomed);
            self.stores.bury(&doomed, &mut panics);
            doomed.clear();
            *self.stores.despawning() = doomed;
        }
        self.column.update(|step| self.stores.rearrange(&step));
        panics.resume();
    }

    /// Closes every hole that despawns have left. It changes speed and memory only: entities that
    /// are [`Despawning`] stay. O(world).
    pub fn compact(&mut self) {
        self.column.compact(|step| self.stores.rearrange(&step));
    }

    /// Compacts, drops dead members from groups, and frees spare memory. O(world).
    pub fn shrink_to_fit(&mut self) {
        self.compact();
        self.groups.prune(&Kept(&self.column));
        self.groups.shrink_to_fit();
        self.stores.shrink_to_fit();
        self.column.shrink_to_fit();
        self.spares = Default::default();
    }

    /// Removes every entity, unloaded ones too, and every group. Resources and tracking stay, and
    /// eids go on from where they were. O(world).
    pub fn clear(&mut self) {
        let mut panics = Panics::default();
        self.clear_entities(&mut panics);
        panics.resume();
    }

    pub(crate) fn clear_entities(&mut self, panics: &mut Panics) {
        self.column = Column::new(self.column.next());
        self.groups.clear();
        self.stores.clear(panics);
    }
}
