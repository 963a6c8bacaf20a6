//! Adding entities to groups, removing them, and listing the members.

use std::borrow::Borrow;

use ecs_eid::Eid;

use super::World;
use crate::error::Error;
use crate::types::Component;

/// # Groups
///
/// A group is a set of entities under a `u32` of your choice, such as a map cell. A
/// [`View`](crate::View) follows the groups near a camera from frame to frame.
///
/// ```
/// let mut world = ecs_query::World::new();
/// let [deer, _oak] = [(1, "deer"), (9, "oak")].map(|(cell, name)| world.spawn_in(cell, (name,)));
/// world.move_to_group(deer, 1, 2)?;
/// assert!(world.query::<&&str>().in_groups([2, 3]).iter().eq(&["deer"]));
/// # Ok::<(), ecs_query::Error>(())
/// ```
///
/// **All of these methods skip unloaded members**, as do [`despawn_groups`](Self::despawn_groups),
/// [`despawn_groups_later`](Self::despawn_groups_later) and a query's group filters. Unloaded
/// entities stay members, and appear again once they are reloaded.
///
/// Costs are in proportion to the live members. A call also pays for the dead or unloaded members
/// that it meets, until [`update`](Self::update) has pruned them, about 16,000 at a time.
impl World {
    /// Puts the tag on exactly the members of these groups. Unknown and repeated groups are fine.
    ///
    /// It costs in proportion to the members and to the entities that had the tag. The tag does
    /// not follow later changes to the groups. It does not compile unless `T` is a tag.
    ///
    /// # Panics
    /// If the iterator `groups` or the tag's `default` panics. No entity has the tag then.
    #[inline]
    pub fn tag_groups<T: Component + Default>(
        &mut self,
        groups: impl IntoIterator<Item: Borrow<u32>>,
    ) {
        self.stores
            .replace_tag::<T>(|tag| self.groups.select_and_prune(groups, &self.entities, tag));
    }

    /// Puts an entity in a group, and returns whether it is a new member. Costs a lookup, a binary
    /// search in the group and an edit of about 500 bytes.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn add_to_group(&mut self, eid: Eid, group: u32) -> Result<bool, Error> {
        self.index_of(eid)?;
        Ok(self.groups.insert(group, eid, &self.entities))
    }

    /// Takes an entity out of a group, and returns whether it was a member. Costs as much as
    /// [`add_to_group`](Self::add_to_group).
    ///
    /// # Errors
    /// [`Error::NoEntity`], or [`Error::FollowedGroup`] if [`group_by`](Self::group_by) has put it
    /// there.
    pub fn remove_from_group(&mut self, eid: Eid, group: u32) -> Result<bool, Error> {
        if self.is_assigned_to(self.index_of(eid)?, group) {
            return Err(Error::FollowedGroup { eid, group });
        }
        Ok(self.groups.remove(group, eid))
    }

    /// Takes an entity out of one group and puts it in another, at the cost of both.
    ///
    /// # Errors
    /// As for [`remove_from_group`](Self::remove_from_group), or [`Error::NotInGroup`] if it is not
    /// in `from`.
    pub fn move_to_group(&mut self, eid: Eid, from: u32, to: u32) -> Result<(), Error> {
        self.groups.prefetch([from, to].into_iter());
        if !self.remove_from_group(eid, from)? {
            return Err(Error::NotInGroup { eid, group: from });
        }
        self.add_to_group(eid, to).map(drop)
    }

    /// Whether the entity exists and is in the group. Costs a lookup and a search in the group.
    pub fn is_in_group(&self, eid: Eid, group: u32) -> bool {
        self.contains(eid)
            && self.groups.listed(group).is_some_and(|group| group.contains(eid.get()))
    }

    /// The groups that an entity is in, ascending.
    ///
    /// **An occasional call costs a search in every group.** Frequent calls build an index, a part
    /// each, at up to about three times that cost. After roughly as many calls as the average group
    /// has members, a call costs O(log len), and a step for each group of the 32 eids around `eid`.
    /// [`clone_entity`](Self::clone_entity) and [adoption](#adoption) share the index.
    ///
    /// The index takes about 12 bytes for each scattered member, 1 for one in a run, and up to 140
    /// for one that is far from all others. It makes a change to a group up to twice as slow.
    /// [`update`](Self::update) frees it when the changes have cost more than the calls have saved,
    /// or after 1,024 updates without a call.
    ///
    /// # Errors
    /// [`Error::NoEntity`].
    pub fn groups_of(&self, eid: Eid) -> Result<Vec<u32>, Error> {
        self.index_of(eid)?;
        let mut groups = Vec::new();
        self.groups.for_each_listed(&[eid].into_iter().collect(), |group, _| groups.push(group));
        Ok(groups)
    }

    /// The members of a group, in eid order. Costs a lookup for each.
    pub fn members(&self, group: u32) -> impl Iterator<Item = Eid> {
        self.groups.members(group, self.column())
    }

    /// How many members a group has. Costs in proportion to the members.
    pub fn count_members(&self, group: u32) -> usize {
        self.groups.count(group, self.column())
    }

    /// The groups that have a member, ascending. Costs a sort of the groups.
    pub fn groups(&self) -> impl Iterator<Item = u32> {
        self.groups.listed_ids().into_iter().filter(|&group| self.members(group).next().is_some())
    }
}
