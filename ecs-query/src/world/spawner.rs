//! The one path by which entities enter a world that is in use.
//!
//! Each way to spawn is a [`Spawner`], which says where its eids come from, and supplies the values and
//! the groups. [`World::spawn_with`] does the rest, in order. Only a world that nobody has seen yet, such
//! as one that is being read from a file, is filled through [`Entities`](crate::entities::Entities) directly.

use ecs_core::raw::Panics;
use ecs_eid::{Eid, EidRange};

use super::World;
use crate::bundle::Contents;
use crate::error::Error;
use crate::sets::EidRuns;
use crate::types::Origin;

/// A way to spawn, with what it is about to add.
pub(crate) trait Spawner {
    /// What hooks are told.
    const ORIGIN: Origin;

    /// Whether its links can form a loop with those of the world. Such a loop is cut, and [reported](World::cut_links).
    const MAY_CLOSE_LOOPS: bool;

    /// What [`join_groups`](Self::join_groups) needs.
    type Groups;

    fn eids(&self) -> NewEids<'_>;

    /// Stores the values of the new entities, which are live and have none. It must run no hook of `world`.
    /// If it fails, it must have taken the entities back.
    fn store_values(
        self,
        world: &mut World,
        first: First,
        panics: &mut Panics,
    ) -> Result<Self::Groups, Error>;

    /// Adds the new entities to their groups. Those that `group_by` gives come later, without its help.
    fn join_groups(groups: Self::Groups, world: &mut World, first: Eid);
}

/// Where the eids of new entities come from.
pub(crate) enum NewEids<'a> {
    /// One entity, which is about to get `contents` and join `group`. Its cluster chooses its eid, if it has one.
    One { group: Option<u32>, contents: &'a dyn Contents },
    /// So many consecutive eids above all others, with consecutive indexes.
    Consecutive(usize),
    /// The same, but their number is not known yet. [`Spawner::store_values`] makes the entities as it goes.
    Uncounted { at_least: usize },
    /// Eids that were handed out and are gone. They name new entities from now on.
    Adopted(&'a EidRuns),
    /// The eids of unloaded entities, which come back.
    #[cfg(feature = "archive")]
    Reloaded { eids: &'a EidRuns, any_evicted: bool },
}

/// The first of the new entities. It means nothing to a spawner that brings its own eids.
#[derive(Clone, Copy)]
pub(crate) struct First {
    pub(crate) eid: Eid,
    pub(crate) index: u32,
}

/// What a spawn has made, without the entities that its hooks have added.
pub(crate) struct Spawned {
    pub(crate) first: Eid,
    /// All of them, if they are consecutive.
    pub(crate) range: EidRange,
}

/// Groups, each with the new entities that join it.
pub(crate) type NewMembers = Vec<(u32, EidRuns)>;

impl World {
    /// Spawns, tells the followers, and ends the call. `panics` has those that the call has caught so far.
    #[cfg_attr(not(debug_assertions), inline(always))]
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

    /// Makes live entities without values. It changes nothing that shows if it fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn make_entities(&mut self, eids: NewEids<'_>, panics: &mut Panics) -> Result<First, Error> {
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
                self.entities.open_indexes(eids, &mut self.stores)?;
                self.entities.note_born(eids);
                // A group may still list the dead entity that had the eid.
                self.groups.purge(eids);
                self.make_live(eids)
            }
            #[cfg(feature = "archive")]
            NewEids::Reloaded { eids, any_evicted } => {
                if any_evicted {
                    self.entities.open_indexes(eids, &mut self.stores)?;
                }
                self.entities.forget_chunks(eids);
                self.make_live(eids)
            }
        };
        Ok(First { eid, index })
    }

    /// Makes `eids` live, which have unloaded indexes. It returns where the next spawn would go.
    fn make_live(&mut self, eids: &EidRuns) -> (Eid, u32) {
        let mut indexes = self.spares.lend();
        eids.select_unloaded(self.entities.column(), &mut indexes);
        self.entities.make_live(&indexes);
        (self.entities.column().next(), self.entities.space().top())
    }

    /// A [`Spawner::join_groups`] for many groups.
    pub(crate) fn join_all(&mut self, members: NewMembers) {
        for (group, eids) in members {
            for run in eids.runs() {
                let first = Eid::new(run.start).expect("no eid is 0");
                self.groups.insert_run(group, first, run.end - run.start, &self.entities);
            }
        }
    }
}
