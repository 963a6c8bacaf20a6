//! The names of entities.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ecs_core::raw::nearest;
use ecs_eid::Eid;
use smallvec::SmallVec;

use crate::entities::{DatedEid, Lineage, SharedLineage};
use crate::error::DynError;
use crate::world::World;

/// Names are pruned after this many new ones, plus as many as the last pruning left.
const PRUNE_SLACK: usize = 16;

/// The names by which [`Text`](crate::Text) knows the entities of one world. An entity has one at
/// most, and keeps it until it is removed here, even after its death.
///
/// **A name belongs to an entity, and not to its eid.** If a [rollback](World::rollback) or a
/// [restore](World::restore) undoes the spawn, the name is free, and does not pass to the next
/// entity with that eid. Rolling forward again brings the name back. A name from a level is
/// forgotten once no checkpoint or clone could bring it back. The methods here follow the world
/// that the names were last given to with [`spawn_level`](World::spawn_level). Writing, spawning
/// and editing use the world that they are given.
///
/// Each method is O(log names), unless it says otherwise, plus a step for each undo that ended a
/// name.
#[derive(Clone, Default)]
pub struct EntityNames {
    /// The entities that have had each name, with the latest last. The earlier ones had been undone
    /// when the name was given again, and may return.
    eids: BTreeMap<Arc<str>, SmallVec<[DatedEid; 1]>>,
    names: BTreeMap<Eid, SmallVec<[Arc<str>; 1]>>,
    world: Option<SharedLineage>,
    /// How many more names may be given before those that no redo can bring back are pruned.
    until_prune: usize,
}

impl EntityNames {
    /// No names. It does not allocate.
    pub fn new() -> EntityNames {
        EntityNames::default()
    }

    /// Whether an entity still exists to have its name. `current` is the lineage of the world that
    /// the caller was given, if any.
    fn holds(&self, dated: DatedEid, current: Option<&Lineage>) -> bool {
        let is_upheld = |followed: &SharedLineage| {
            let followed = followed.lock();
            current.is_some_and(|lineage| lineage.is_related_to(&followed))
                || followed.upholds(dated)
        };
        current.is_none_or(|lineage| lineage.upholds(dated))
            && self.world.as_ref().is_none_or(is_upheld)
    }

    pub(super) fn dated_eid(&self, name: &str, current: Option<&Lineage>) -> Option<DatedEid> {
        self.eids.get(name)?.iter().copied().rfind(|&dated| self.holds(dated, current))
    }

    fn name_in(&self, eid: Eid, current: Option<&Lineage>) -> Option<&Arc<str>> {
        let is_own =
            |name: &&Arc<str>| self.dated_eid(name, current).is_some_and(|dated| dated.eid == eid);
        self.names.get(&eid)?.iter().rfind(is_own)
    }

    /// The name of an entity of this world.
    pub(super) fn name_for(&self, world: &World, eid: Eid) -> Option<&str> {
        self.name_in(eid, Some(world.entities.lineage())).map(|name| &**name)
    }

    /// Follows `world` from here on. If it is no clone of the last world, the names of entities
    /// that it lacks are dropped for good.
    pub(super) fn follow(&mut self, world: &mut World) {
        let new = world.entities.lineage();
        if self.world.as_ref().is_some_and(|old| !old.lock().is_related_to(new)) {
            self.forget_all(|names, dated| !names.holds(dated, Some(new)));
        } else if self.until_prune == 0 {
            let is_lost = world.entities.undone_for_good(world.entity_states());
            self.forget_all(|_, dated| is_lost(dated));
        }
        self.world = Some(world.entities.share_lineage());
    }

    fn forget_all(&mut self, is_lost: impl Fn(&EntityNames, DatedEid) -> bool) {
        let all =
            self.eids.iter().flat_map(|(name, all)| all.iter().map(move |&dated| (name, dated)));
        let lost = all.filter(|entry| is_lost(self, entry.1));
        let lost: Vec<_> = lost.map(|(name, dated)| (name.clone(), dated)).collect();
        lost.into_iter().for_each(|(name, dated)| self.forget(&name, |other| other == dated));
        self.until_prune = PRUNE_SLACK + self.eids.values().map(SmallVec::len).sum::<usize>();
    }

    /// Names an entity, in place of any name that it has.
    ///
    /// # Errors
    /// [`DynError::Refused`] if another entity has the name, or that is empty or begins with `#`.
    pub fn insert(&mut self, name: &str, eid: Eid) -> Result<(), DynError> {
        if self.get(name) != Some(eid) {
            self.check_free(name, None)?;
            self.remove(eid);
            self.add(name, DatedEid::now(eid, None));
        }
        Ok(())
    }

    /// Gives a free name to an entity that has none.
    pub(super) fn add(&mut self, name: &str, dated: DatedEid) {
        let name = Arc::<str>::from(name);
        self.until_prune = self.until_prune.saturating_sub(1);
        self.eids.entry(name.clone()).or_default().push(dated);
        let names = self.names.entry(dated.eid).or_default();
        names.retain(|other| *other != name);
        names.push(name);
    }

    /// Forgets that the chosen entities have had this name.
    fn forget(&mut self, name: &str, is_chosen: impl Fn(DatedEid) -> bool) {
        let Some(all) = self.eids.get_mut(name) else { return };
        let before = all.clone();
        all.retain(|dated| !is_chosen(*dated));
        for eid in before
            .iter()
            .map(|dated| dated.eid)
            .filter(|&eid| all.iter().all(|other| other.eid != eid))
        {
            let Some(names) = self.names.get_mut(&eid) else { continue };
            names.retain(|other| **other != *name);
            if names.is_empty() {
                self.names.remove(&eid);
            }
        }
        if all.is_empty() {
            self.eids.remove(name);
        }
    }

    pub(super) fn check_free(&self, name: &str, current: Option<&Lineage>) -> Result<(), DynError> {
        let reason = match self.dated_eid(name, current) {
            Some(dated) => format!("entity {} has it", dated.eid),
            None if !is_world_name(name) => "it is empty or begins with `#`".into(),
            None => return Ok(()),
        };
        Err(DynError::Refused { name: name.to_owned(), reason })
    }

    /// Takes an entity's name away, and says whether it had one.
    pub fn remove(&mut self, eid: Eid) -> bool {
        let Some(name) = self.name_in(eid, None).cloned() else { return false };
        let dated = self.dated_eid(&name, None);
        self.forget(&name, |other| Some(other) == dated);
        true
    }

    /// Keeps the names of the entities that `keep` accepts, such as those that are not gone. No
    /// redo brings the others back. O(names).
    pub fn retain(&mut self, mut keep: impl FnMut(Eid) -> bool) {
        let leaving = self.names.iter().filter(|entry| !keep(*entry.0));
        let leaving: Vec<_> = leaving.map(|(&eid, names)| (eid, names.clone())).collect();
        for (eid, names) in leaving {
            names.iter().for_each(|name| self.forget(name, |dated| dated.eid == eid));
        }
    }

    /// The entity of this name.
    pub fn get(&self, name: &str) -> Option<Eid> {
        self.dated_eid(name, None).map(|dated| dated.eid)
    }

    /// As [`get`](Self::get), for what somebody has typed. It also takes `#17` for the eid 17.
    ///
    /// # Errors
    /// [`DynError::UnknownEntity`], which costs a look at every name.
    pub fn try_get(&self, name: &str) -> Result<Eid, DynError> {
        self.get(name).or_else(|| numbered(name)).ok_or_else(|| DynError::UnknownEntity {
            near: nearest(
                name,
                self.eids.keys().map(|known| &**known).filter(|known| self.get(known).is_some()),
            ),
            name: name.to_owned(),
        })
    }

    /// The name of an entity.
    pub fn name_of(&self, eid: Eid) -> Option<&str> {
        self.name_in(eid, None).map(|name| &**name)
    }

    /// Each name with its entity, in eid order. O(names × log names).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Eid)> {
        Vec::from_iter(self.names.keys().filter_map(|&eid| Some((self.name_of(eid)?, eid))))
            .into_iter()
    }
}

impl PartialEq for EntityNames {
    fn eq(&self, other: &EntityNames) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for EntityNames {}

impl fmt::Debug for EntityNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Whether an entity of a level keeps this name in the world. A label is valid only within the
/// level.
pub(super) fn is_world_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('#')
}

/// The eid of `#17`.
pub(super) fn numbered(name: &str) -> Option<Eid> {
    Eid::new(name.strip_prefix('#')?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::Registry;

    #[test]
    fn names_that_no_redo_can_bring_back_are_forgotten() {
        let (mut world, mut names, registry) = (World::new(), EntityNames::new(), Registry::new());
        let (start, empty) =
            (world.checkpoint(&registry).unwrap(), world.try_clone(&registry).unwrap());
        let mut saved = Vec::new();
        world.save(&mut saved, &registry).unwrap();
        for round in 0..300 {
            let level = serde_json::json!([{"name": "orc"}, {"name": format!("elf {round}")}]);
            let level = registry.text(&names).read_level(level).unwrap();
            world.spawn_level(level, &mut names).unwrap();
            match round / 100 {
                0 => world.rollback(&start, &registry).unwrap(),
                1 => world.restore(&empty, &registry).unwrap(),
                _ => world.restore_from(World::load(&saved[..], &registry).unwrap(), &registry),
            }
            assert!(names.eids.values().map(SmallVec::len).sum::<usize>() <= 2 * PRUNE_SLACK);
        }
    }
}
