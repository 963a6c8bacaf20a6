//! Entities that are in an archive: asking about them, and despawning them there.

#[cfg(feature = "serde")]
use std::borrow::Borrow;
use std::hash::Hash;

#[cfg(feature = "serde")]
use ecs_core::raw::Panics;
use ecs_eid::Eid;

#[cfg(feature = "archive")]
use super::Certainty;
use super::World;
#[cfg(feature = "serde")]
use crate::error::Error;
#[cfg(feature = "serde")]
use crate::sets::{ChunkPart, EidRuns};

/// Where the entity of an eid is, as [`World::status`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// It is in memory, and [`World::contains`] it.
    Live,
    /// It is in an archive, and can come back. Links to it are valid.
    Unloaded,
    /// It was despawned, or never existed.
    Gone,
}

/// # Unloaded entities
///
/// These calls work on entities in an archive without reloading them. All but `status` need the
/// `serde` feature.
///
/// ```
/// # #[cfg(feature = "archive")] {
/// use ecs_query::{Archive, Registry, Status, World};
///
/// let (mut world, mut archive) = (World::new(), Archive::in_memory(Registry::new()).unwrap());
/// let oak = world.spawn_in(7, ());
/// archive.unload(&mut world, [7]).unwrap();
/// assert!(!world.contains(oak) && world.status(oak) == Status::Unloaded);
///
/// world.despawn_unloaded(oak).unwrap();
/// assert_eq!((world.status(oak), world.unloaded_len()), (Status::Gone, 0));
/// # }
/// ```
impl World {
    /// Whether an entity is live, unloaded or gone. Code that cleans up after despawned entities
    /// should ask this, and not [`contains`](Self::contains). Costs a lookup, and a binary search
    /// if it is not live and the world has entities in an archive.
    pub fn status(&self, eid: Eid) -> Status {
        let index = self.column().any_index_or_none(eid.get());
        if self.space().live().contains(index) {
            Status::Live
        } else if self.space().unloaded().contains(index)
            || self.entities.chunk_index().contains(eid)
        {
            Status::Unloaded
        } else {
            Status::Gone
        }
    }
}

#[cfg(feature = "serde")]
impl World {
    /// How many entities are unloaded. O(1).
    pub fn unloaded_len(&self) -> usize {
        usize::try_from(self.entities.unloaded_len()).unwrap_or(usize::MAX)
    }

    /// The groups that have an unloaded member, ascending. The member may have been unloaded with
    /// another of its groups. Costs in proportion to those groups, and to the members of all
    /// others.
    pub fn unloaded_groups(&self) -> impl Iterator<Item = u32> + use<> {
        self.groups.with_unloaded(&self.entities).into_iter()
    }

    /// Despawns an unloaded entity, which then stays away when the rest of its group comes back.
    /// The entities that link to it are despawned or unlinked. No hook sees its values. Costs a
    /// lookup, a step for each run of eids that was unloaded with its group, and up to about 500
    /// more.
    ///
    /// # Errors
    /// [`Error::NotUnloaded`] if it is live or gone.
    pub fn despawn_unloaded(&mut self, eid: Eid) -> Result<(), Error> {
        if self.status(eid) != Status::Unloaded {
            return Err(Error::NotUnloaded(eid));
        }
        self.release(&self.entities.chunk_index().chunk_parts_in(&EidRuns::from_iter([eid])));
        Ok(())
    }

    /// Despawns the unloaded members of these groups, which then stop counting towards
    /// [`MAX_ENTITIES`](Self::MAX_ENTITIES). Returns their number. The entities that link to them
    /// are despawned or unlinked. Costs in proportion to the members. Between a
    /// [`group_by`](Self::group_by) and the next reload, it waits for the archive to read them.
    ///
    /// # Panics
    /// If a function of `group_by` now gives one of them another group, and `Archive::regroup` has
    /// not been called. No entity is despawned then.
    #[track_caller]
    pub fn release_unloaded(&mut self, groups: impl IntoIterator<Item: Borrow<u32>>) -> usize {
        let groups = crate::groups::ascending(groups);
        let members = self.groups.archived_members(&groups, &self.entities);
        #[cfg(feature = "archive")]
        assert!(
            !self.would_move_unloaded(&members),
            "these groups have unloaded entities that the function of `group_by` now puts elsewhere: \
             call `Archive::regroup` first"
        );
        self.release(&members)
    }

    /// Whether a function of `group_by` puts any of these entities in another group than its
    /// assigned one. A chunk that cannot be read counts as correctly grouped, since a release is
    /// the way to be rid of it.
    #[cfg(feature = "archive")]
    fn would_move_unloaded(&self, members: &[ChunkPart]) -> bool {
        let Some(archive) = self.groups.archive() else { return false };
        let is_known = self.grouping_certainty() == Certainty::Known;
        let mut panics = Panics::default();
        let moves = members
            .iter()
            .filter(|part| !is_known || !self.groups.suspects_among(&part.eids).is_empty())
            .filter_map(|part| World::read_from(archive, vec![part.clone()]).ok()?)
            .any(|mut carrier| self.would_move_any(&mut carrier, &mut panics));
        panics.resume_or(moves)
    }

    /// Despawns entities that are in an archive, applies the commands of hooks, and returns the
    /// number of entities.
    fn release(&mut self, archived: &[ChunkPart]) -> usize {
        let (eids, mut panics) = (ChunkPart::unite(archived), Panics::default());
        if !eids.is_empty() {
            self.entities.despawn_archived(&eids, &mut self.stores, &mut self.scratch_sets.lend());
            self.groups.take_archived(archived, |_, _| {});
            self.settle_sources_of_evicted(&eids, &mut panics);
            self.finish(panics);
        }
        eids.len() as usize
    }
}
