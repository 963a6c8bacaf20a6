//! The one path by which entities are added to a world that is in use.
//!
//! Each way to spawn is a [`Spawner`], which says where its eids come from, and supplies the values
//! and the groups. [`World::spawn_with`] runs the steps in order.
//!
//! A restore and a rollback do not add to a world, but replace its state, and have their own steps.
//! A world that no user code has seen yet, such as one that is being read from a file, is filled
//! through [`Entities`](crate::entities::Entities) directly.

use ecs_core::raw::Panics;
use ecs_eid::{Eid, EidRange};

use super::World;
use crate::bundle::Contents;
use crate::error::Error;
use crate::sets::EidRuns;
use crate::types::Origin;

/// One way to spawn. A value of the implementing type holds the entities' data.
pub(crate) trait Spawner {
    /// The origin that `on_add` hooks get.
    const ORIGIN: Origin;

    /// Whether the new links can form a loop with existing ones. Such a loop is cut, and
    /// [reported](World::cut_links).
    const MAY_CLOSE_LOOPS: bool;

    /// What [`join_groups`](Self::join_groups) needs.
    type Groups;

    fn eids(&self) -> NewEids<'_>;

    /// Stores the values of the new entities, which are live and have none yet. It must run no hook
    /// of `world`. If it returns an error, it must first have removed the new entities again.
    fn store_values(
        self,
        world: &mut World,
        first: FirstEntity,
        panics: &mut Panics,
    ) -> Result<Self::Groups, Error>;

    /// Adds the new entities to their groups. The groups that `group_by` assigns are added later,
    /// when the values are announced.
    fn join_groups(groups: Self::Groups, world: &mut World, first: Eid);
}

/// Where the eids of new entities come from.
pub(crate) enum NewEids<'a> {
    /// One entity, which is about to get `contents` and join `group`. If it belongs to a cluster,
    /// the cluster chooses its eid.
    One { group: Option<u32>, contents: &'a dyn Contents },
    /// This many consecutive eids above all others, with consecutive indexes.
    Consecutive(usize),
    /// As `Consecutive`, but the number is not known yet. [`Spawner::store_values`] makes the
    /// entities as it goes.
    Uncounted { at_least: usize },
    /// Eids that were handed out before, and whose entities are gone. They name the new entities
    /// from now on.
    Adopted(&'a EidRuns),
    /// The eids of unloaded entities that are being reloaded.
    #[cfg(feature = "archive")]
    Reloaded { eids: &'a EidRuns, any_evicted: bool },
}

/// The eid and index of the first new entity. For adopted and reloaded eids, it is meaningless.
#[derive(Clone, Copy)]
pub(crate) struct FirstEntity {
    pub(crate) eid: Eid,
    pub(crate) index: u32,
}

/// The entities that a spawn has made, not counting any that its hooks have added.
pub(crate) struct Spawned {
    pub(crate) first: Eid,
    /// All the new eids. It is meaningful only if they are consecutive and above all others.
    pub(crate) range: EidRange,
}

/// Groups, each with the new entities that join it.
pub(crate) type NewMembers = Vec<(u32, EidRuns)>;

impl World {
    /// Spawns the entities, announces them, and [finishes](Self::finish) the call. `panics` has the
    /// panics that the call has caught so far.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) fn spawn_with<S: Spawner>(
        &mut self,
        spawner: S,
        mut panics: Panics,
    ) -> Result<Spawned, Error> {
        let first = self.make_entities(spawner.eids(), &mut panics)?;
        let outcome = match spawner.store_values(self, first, &mut panics) {
            Ok(groups) => {
                S::join_groups(groups, self, first.eid);
                Ok(Spawned { first: first.eid, range: self.column().since(first.eid) })
            }
            Err(error) => Err(error),
        };
        if S::MAY_CLOSE_LOOPS {
            self.cut_loops();
        }
        self.finish_adding(S::ORIGIN, panics);
        outcome
    }

    /// Makes live entities without values. If it fails, it changes nothing that a user can see.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn make_entities(
        &mut self,
        eids: NewEids<'_>,
        panics: &mut Panics,
    ) -> Result<FirstEntity, Error> {
        let (eid, index) = match eids {
            NewEids::One { group, contents } if self.entities.clusters().is_some() => {
                std::hint::cold_path();
                self.spawn_clustered(group, contents, panics)?
            }
            NewEids::One { .. } => {
                self.entities.ready(&mut self.stores)?;
                self.entities.spawn()
            }
            NewEids::Consecutive(count) => {
                self.entities.make_room(count, &mut self.stores)?;
                let (eid, index) = (self.column().next(), self.top());
                self.entities.spawn_from(eid, count as u32);
                (eid, index)
            }
            NewEids::Uncounted { at_least } => {
                self.column().check_room(at_least).map_err(Error::no_room)?;
                (self.column().next(), self.top())
            }
            NewEids::Adopted(eids) => {
                self.open_indexes(eids)?;
                self.entities.note_born(eids);
                // A group may still list the dead entity that had the eid.
                self.groups.purge(eids);
                self.make_live(eids)
            }
            #[cfg(feature = "archive")]
            NewEids::Reloaded { eids, any_evicted } => {
                if any_evicted {
                    self.open_indexes(eids)?;
                }
                self.entities.forget_chunks(eids);
                self.make_live(eids)
            }
        };
        Ok(FirstEntity { eid, index })
    }

    /// Gives an unloaded index to each of `eids` that lacks one.
    pub(crate) fn open_indexes(&mut self, eids: &EidRuns) -> Result<(), Error> {
        self.entities.open_indexes(eids, &mut self.stores, &mut self.scratch_sets.lend())
    }

    /// Makes `eids` live. They must have unloaded indexes. Returns the next unused eid and index,
    /// as a filler for [`FirstEntity`].
    fn make_live(&mut self, eids: &EidRuns) -> (Eid, u32) {
        let mut indexes = self.scratch_sets.lend();
        eids.select_unloaded(self.entities.column(), &mut indexes);
        self.entities.make_live(&indexes);
        (self.entities.column().next(), self.entities.space().top())
    }

    /// Implements [`Spawner::join_groups`] for a spawner with many groups.
    pub(crate) fn join_all(&mut self, members: NewMembers) {
        for (group, eids) in members {
            for run in eids.runs() {
                let first = Eid::new(run.start).expect("no eid is 0");
                self.groups.insert_run(group, first, run.end - run.start, &self.entities);
            }
        }
    }
}
