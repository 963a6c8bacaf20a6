//! The groups of a kept query, and their members for as long as nothing changes.

use ecs_core::raw::{WordList, fit};
use ecs_eid::raw::Column;
use ecs_group::Group;

use super::Membership;

pub(crate) struct KeptGroups {
    /// Ascending, and once each.
    ids: Vec<u32>,
    /// What `ids` was before the last choice. Only its memory matters.
    spare: Vec<u32>,
    /// The version of all groups together at the last look, unless others have been chosen since.
    version: Option<u64>,
    /// The highest version among its own groups then, and how many of them existed. Any change to
    /// one alters this, since a group that changes gets a version above all others.
    stamp: Option<(u64, usize)>,
    members: WordList,
    /// The version of the live indexes at which `members` was decoded, unless the groups have changed.
    decoded_at: Option<u64>,
    /// While it is true of one of the groups, none is decoded.
    is_too_large: fn(&Group) -> bool,
}

impl KeptGroups {
    pub(crate) fn new(is_too_large: fn(&Group) -> bool) -> KeptGroups {
        let (ids, spare, version, stamp, members, decoded_at) = Default::default();
        KeptGroups { ids, spare, version, stamp, members, decoded_at, is_too_large }
    }

    pub(crate) fn ids(&self) -> &[u32] {
        &self.ids
    }

    pub(crate) fn choose(&mut self, ids: impl Iterator<Item = u32>) {
        self.spare.clear();
        self.spare.extend(ids);
        self.adopt_spare();
    }

    fn adopt_spare(&mut self) {
        self.spare.sort_unstable();
        self.spare.dedup();
        if self.spare != self.ids {
            std::mem::swap(&mut self.spare, &mut self.ids);
            self.version = None;
            self.spare.clear();
            self.spare.shrink_to(self.ids.len() * 2);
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
        versions.fold((0, 0), |(highest, count), own| (own.max(highest), count + 1))
    }

    /// Brings the members up to date, unless they are too many to keep. It follows
    /// [`has_changed`](Self::has_changed).
    #[inline]
    pub(crate) fn decode(&mut self, groups: &Membership, column: &Column) {
        // Compaction raises it too.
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
        (self.ids.capacity() + self.spare.capacity()) * size_of::<u32>() + self.members.heap_bytes()
    }
}
