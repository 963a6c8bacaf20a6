//! Groups: who is in them, and selecting their members.

use std::borrow::Borrow;

use ecs_core::raw::{Bits, dispatch};
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use ecs_group::{Group, Liveness};

use super::World;
use crate::component::vouch_for_tag;
use crate::{Component, Error};

/// Tells groups which members to keep: the live and the unloaded.
pub(crate) struct Kept<'a>(pub(crate) &'a Column);

impl Liveness for Kept<'_> {
    #[inline]
    fn count_live(&self, first: u64, count: u64) -> u64 {
        self.0.count_kept(first, count)
    }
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

    /// Sets the tag with this id on the members of `groups`, and lets them drop dead members.
    #[inline]
    pub(super) fn add_members(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>, tag: usize) {
        let (column, table) = (&self.column, &mut self.groups);
        dispatch(
            self.stores.open(tag).tag.get_mut(),
            column,
            #[inline(always)]
            |tag, column| {
                let space = column.space();
                for group in groups {
                    table.traverse(
                        *group.borrow(),
                        &Kept(column),
                        #[inline(always)]
                        |first, count| {
                            let mut kept = 0;
                            column.for_each_word(
                                first,
                                count,
                                #[inline(always)]
                                |at, bits| {
                                    tag.insert_word(at, bits & space.live().word(at));
                                    kept += (bits & space.kept_word(at)).count_ones();
                                },
                            );
                            kept.into()
                        },
                    );
                }
            },
        );
    }

    /// Adds the members of `groups` that are `among` these indexes to `out`.
    pub(crate) fn select(
        &self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
        among: &Bits,
        out: &mut Bits,
    ) {
        dispatch(
            out,
            self,
            #[inline(always)]
            |out, world| {
                for group in groups {
                    let Some(group) = world.groups.get(*group.borrow()) else { continue };
                    group.for_each_run(
                        #[inline(always)]
                        |first, count| {
                            world.column.for_each_word(
                                first,
                                count,
                                #[inline(always)]
                                |at, bits| _ = out.insert_word(at, bits & among.word(at)),
                            );
                        },
                    );
                }
            },
        );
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
