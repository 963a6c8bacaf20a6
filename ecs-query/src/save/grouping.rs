//! The Grouping record, which lists the memberships that may differ from what `group_by` would
//! assign.

use ecs_core::raw::Join;
use ecs_group::Group;

use super::frame::{BAD_EIDS, Writer, record, take};
use super::write::Saver;
use crate::error::SaveError;
use crate::groups::GroupedBy;
use crate::registry::Registry;
use crate::store::Store;
use crate::types::{Key, Role};
use crate::world::{Certainty, World};

pub(super) struct GroupingRecord<'a> {
    is_doubtful: bool,
    /// The saved names of assigned groups that came from another world, and for which this world
    /// has no `group_by` function.
    unfollowed: Vec<&'a str>,
    suspects: Group,
}

impl<'a> GroupingRecord<'a> {
    /// `None` if the world needs no such record.
    pub(super) fn of(world: &World, saver: &Saver<'a>) -> Option<GroupingRecord<'a>> {
        let is_unfollowed = |store: &Store| {
            store.descriptor().role() == Role::AssignedGroup
                && !world.assigns_to(store.descriptor().key())
                && !Join::of(world.space(), [store.set()]).is_empty()
        };
        let types = saver.types().iter().filter(|saved| is_unfollowed(saved.1.store()));
        let (unfollowed, mut suspects) =
            (Vec::from_iter(types.map(|saved| &*saved.0.name)), Group::new());
        let runs = world.groups.suspects().into_iter().flat_map(|suspects| suspects.runs());
        runs.for_each(|run| suspects.insert_run(run.start, run.end - run.start));
        let is_doubtful = world.grouping_certainty() == Certainty::Doubtful;
        let is_needed = is_doubtful || !unfollowed.is_empty() || !suspects.is_empty();
        is_needed.then_some(GroupingRecord { is_doubtful, unfollowed, suspects })
    }

    pub(super) fn write(&self, out: &mut Writer<'_>) -> Result<(), SaveError> {
        out.record(
            record::GROUPING,
            (self.is_doubtful, &self.unfollowed),
            &self.suspects.to_bytes(),
        )
    }

    /// Reads a payload into `world`, and returns the assigned groups that had no `group_by`
    /// function.
    pub(super) fn read(
        mut bytes: &[u8],
        world: &mut World,
        registry: &Registry,
    ) -> Result<Vec<Key>, SaveError> {
        let (is_doubtful, names): (bool, Vec<&str>) = take(&mut bytes)?;
        let suspects = Group::from_bytes(bytes).ok().filter(|group| !group.contains(u64::MAX));
        let suspects = suspects.ok_or(BAD_EIDS)?;
        world
            .groups
            .add_suspects(&suspects.runs().map(|(first, count)| first..first + count).collect());
        if is_doubtful {
            world.groups.set_grouped_by(GroupedBy::OtherFunctions);
        }
        Ok(names.into_iter().filter_map(|name| registry.names.types.get(name)).copied().collect())
    }
}

#[cfg(feature = "archive")]
impl Saver<'_> {
    /// The format of a chunk that has a Dropped record.
    pub(crate) const DROPPED_FORMAT: u32 = 3;

    /// Writes a chunk's Dropped record, unless it would be empty. It lists the memberships that
    /// followed a skipped type, which a reload ends.
    pub(crate) fn dropped_memberships(
        &self,
        dropped: &[(u32, ecs_eid::Eid)],
        out: &mut Writer<'_>,
    ) -> Result<(), SaveError> {
        let mut bytes = Vec::new();
        dropped.iter().for_each(|&(group, eid)| ecs_codec::put(&mut bytes, (group, eid.get())));
        if bytes.is_empty() { Ok(()) } else { out.parts(record::DROPPED, &bytes, &[]) }
    }
}
