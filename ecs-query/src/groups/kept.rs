//! The groups of a kept query, and their members for as long as nothing changes.

use ecs_core::raw::{WordList, fit};
use ecs_eid::raw::Column;
use ecs_group::Group;

use super::Membership;

pub(crate) struct KeptGroups {
    /// Ascending, without repeats.
    ids: Vec<u32>,
    /// The previous `ids`, kept only for its memory.
    previous_ids: Vec<u32>,
    /// The version of all groups together at the last look, or `None` if other groups have been
    /// chosen since.
    version: Option<u64>,
    /// The highest version among the chosen groups at the last look, and how many of them existed.
    /// Any change to one of them alters this, since a group that changes gets a version above all
    /// others.
    stamp: Option<(u64, usize)>,
    members: WordList,
    /// The version of the live indexes at which `members` was decoded, unless the groups have
    /// changed.
    decoded_at: Option<u64>,
    /// While this is true of any chosen group, no group is decoded.
    is_too_large: fn(&Group) -> bool,
}

impl KeptGroups {
    pub(crate) fn new(is_too_large: fn(&Group) -> bool) -> KeptGroups {
        let (ids, previous_ids, version, stamp, members, decoded_at) = Default::default();
        KeptGroups { ids, previous_ids, version, stamp, members, decoded_at, is_too_large }
    }

    pub(crate) fn ids(&self) -> &[u32] {
        &self.ids
    }

    pub(crate) fn choose(&mut self, ids: impl Iterator<Item = u32>) {
        self.previous_ids.clear();
        self.previous_ids.extend(ids);
        self.adopt_new_ids();
    }

    fn adopt_new_ids(&mut self) {
        self.previous_ids.sort_unstable();
        self.previous_ids.dedup();
        if self.previous_ids != self.ids {
            std::mem::swap(&mut self.previous_ids, &mut self.ids);
            self.version = None;
            self.previous_ids.clear();
            self.previous_ids.shrink_to(self.ids.len() * 2);
            fit(&mut self.ids);
        }
    }

    /// Whether any group may have gained or lost a member since the last call.
    pub(crate) fn has_changed(&mut self, groups: &Membership, is_same_world: bool) -> bool {
        let before = self.version.replace(groups.listed.version()).filter(|_| is_same_world);
        if before == self.version {
            return false;
        }
        if before.is_none() {
            // Groups that are chosen anew for each run need no stamp.
            (self.members, self.decoded_at, self.stamp) = Default::default();
            return true;
        }
        let stamp = self.stamp_now(groups);
        let has_changed = self.stamp.replace(stamp) != Some(stamp);
        if has_changed {
            (self.members, self.decoded_at) = Default::default();
        }
        has_changed
    }

    fn stamp_now(&self, groups: &Membership) -> (u64, usize) {
        let versions = self.ids.iter().filter_map(|&id| groups.listed.version_of(id));
        versions.fold((0, 0), |(highest, count), version| (version.max(highest), count + 1))
    }

    /// Brings the members up to date, unless they are too many to keep. Call it after
    /// [`has_changed`](Self::has_changed).
    #[inline]
    pub(crate) fn decode(&mut self, groups: &Membership, column: &Column) {
        // Compaction raises this version too.
        let version = Some(column.space().live().version());
        if self.decoded_at != version {
            self.stamp = self.stamp.or_else(|| Some(self.stamp_now(groups)));
            let chosen = groups.choose(&self.ids);
            if !chosen.iter().any(|(_, group)| (self.is_too_large)(group)) {
                groups.list_members(&chosen, column, &mut self.members);
                self.members.trim();
                self.decoded_at = version;
            }
        }
    }

    /// The members that were decoded last, if they are still right.
    #[inline]
    pub(crate) fn members(&self, column: &Column) -> Option<&WordList> {
        (self.decoded_at? == column.space().live().version()).then_some(&self.members)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        (self.ids.capacity() + self.previous_ids.capacity()) * size_of::<u32>()
            + self.members.heap_bytes()
    }
}
