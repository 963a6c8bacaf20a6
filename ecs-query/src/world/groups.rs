//! Groups: who is in them, and selecting their members.

use std::borrow::Borrow;

use ecs_core::raw::{Bits, dispatch};
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use ecs_group::{Group, Groups, Liveness};

use super::World;
use crate::component::vouch_for_tag;
use crate::{Component, Error};

/// Scattered members are decoded, found and marked so many at a time, in three short loops whose
/// cache misses overlap.
const SINGLES: usize = 32;

/// Tells groups which members to keep: the live and the unloaded.
pub(crate) struct Kept<'a>(pub(crate) &'a Column);

impl Liveness for Kept<'_> {
    #[inline]
    fn count_live(&self, first: u64, count: u64) -> u64 {
        self.0.count_kept(first, count)
    }
}

#[cold]
pub(super) fn prune(groups: &mut Groups, id: u32, column: &Column) {
    if let Some(mut group) = groups.take(id) {
        group.prune(&Kept(column));
        groups.put(id, group);
    }
}

/// Sets the indexes of a group's members, but for unloaded ones. Returns how many of the members
/// are still in the column.
#[inline(never)]
fn mark_members(column: &Column, group: &Group, out: &mut Bits) -> usize {
    dispatch(
        out,
        column,
        #[inline(always)]
        |out, column| {
            let (mut singles, mut len, mut found) = ([0; SINGLES], 0, 0);
            group.for_each_run(
                #[inline(always)]
                |first, count| {
                    if count > 1 {
                        found += mark_run(column, first, count, out);
                        return;
                    }
                    singles[len % SINGLES] = first;
                    len += 1;
                    if len == SINGLES {
                        found += mark_singles(column, &singles, out);
                        len = 0;
                    }
                },
            );
            found + if len > 0 { mark_singles(column, &singles[..len], out) } else { 0 }
        },
    )
}

#[inline(always)]
fn mark_run(column: &Column, first: u64, count: u64, out: &mut Bits) -> usize {
    let mut found = 0;
    column.for_each_word(
        first,
        count,
        #[inline(always)]
        |at, bits| {
            out.insert_word(at, bits & !column.space().parked().word(at));
            found += bits.count_ones() as usize;
        },
    );
    found
}

#[inline(never)]
fn mark_singles(column: &Column, eids: &[u64], out: &mut Bits) -> usize {
    dispatch(
        out,
        column,
        #[inline(always)]
        |out, column| {
            let (mut indexes, parked) = ([0; SINGLES], column.space().parked());
            let found = column.places_of(eids, &mut indexes);
            for &index in indexes[..found].iter().filter(|&&index| !parked.contains(index)) {
                out.insert(index);
            }
            found
        },
    )
}

impl World {
    /// Puts the tag on exactly the members of these groups. Unknown and repeated groups are fine.
    ///
    /// It costs in proportion to the members and to the entities that had the tag. The tag does
    /// not follow later changes to the groups. It does not compile unless `T` is a tag.
    #[inline]
    pub fn tag_groups<T: Component + Default>(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) {
        vouch_for_tag::<T>();
        let id = self.stores.id::<T>();
        self.stores.open(id).tag.get_mut().clear();
        self.add_members(groups, id);
    }

    /// Sets the tag with this id on the members of `groups`, and drops their dead members.
    #[inline]
    pub(super) fn add_members(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>, tag: usize) {
        let tag = self.stores.open(tag).tag.get_mut();
        for id in groups {
            let Some(group) = self.groups.get(*id.borrow()) else { continue };
            // Dropping a few would only break long runs into short ones.
            if mark_members(&self.column, group, tag) * 3 <= group.len() * 2 {
                prune(&mut self.groups, *id.borrow(), &self.column);
            }
        }
    }

    /// Adds the members of `groups` to `out`. Some may be dead, but none is unloaded.
    #[inline]
    pub(crate) fn select(&self, groups: impl IntoIterator<Item: Borrow<u32>>, out: &mut Bits) {
        for group in groups.into_iter().filter_map(|id| self.groups.get(*id.borrow())) {
            mark_members(&self.column, group, out);
        }
    }

    /// Puts an entity in a group, and says whether it is new there. Costs a lookup, a binary
    /// search in the group and an edit of about 500 bytes.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn add_to_group(&mut self, eid: Eid, group: u32) -> Result<bool, Error> {
        self.index_of(eid)?;
        Ok(self.groups.insert(group, eid.get(), &Kept(&self.column)))
    }

    /// Takes an entity out of a group, and says whether it was in it. Costs as much as
    /// [`add_to_group`](Self::add_to_group).
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn remove_from_group(&mut self, eid: Eid, group: u32) -> Result<bool, Error> {
        self.index_of(eid)?;
        Ok(self.groups.remove(group, eid.get()))
    }

    /// Takes an entity out of one group and puts it in another, at the cost of both.
    ///
    /// # Errors
    /// [`Error::NoEntity`], or [`Error::NotInGroup`] if it is not in `from`.
    pub fn move_to_group(&mut self, eid: Eid, from: u32, to: u32) -> Result<(), Error> {
        if !self.remove_from_group(eid, from)? {
            return Err(Error::NotInGroup { eid, group: from });
        }
        self.add_to_group(eid, to).map(drop)
    }

    /// Whether the entity exists and is in the group. Costs a lookup and a search in the group.
    pub fn is_in_group(&self, eid: Eid, group: u32) -> bool {
        self.contains(eid) && self.groups.get(group).is_some_and(|group| group.contains(eid.get()))
    }

    /// The members of a group, in creation order. Costs a lookup for each.
    pub fn members(&self, group: u32) -> impl Iterator<Item = Eid> {
        let eids = self.groups.get(group).into_iter().flat_map(Group::iter);
        eids.filter_map(Eid::new).filter(|&eid| self.contains(eid))
    }

    /// How many members a group has. Costs in proportion to them.
    pub fn count_members(&self, group: u32) -> usize {
        let (live, mut count) = (self.column.space().live(), 0);
        let mut add = |at, bits: u64| count += (bits & live.word(at)).count_ones() as usize;
        if let Some(group) = self.groups.get(group) {
            group.for_each_run(|first, len| self.column.for_each_word(first, len, &mut add));
        }
        count
    }

    /// The groups that have a member, ascending. Costs a sort of all groups.
    pub fn groups(&self) -> impl Iterator<Item = u32> {
        self.groups.ids().into_iter().filter(|&group| self.members(group).next().is_some())
    }
}
