//! The new eids that an import gave to entities.

use ecs_eid::Eid;

/// Maps the old eid of each imported entity to its new eid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EidMap {
    /// Ascending. The new eids are consecutive.
    old: Vec<Eid>,
    first: Eid,
    /// Whether every other eid maps to itself.
    keeps_others: bool,
}

impl EidMap {
    /// `old` must ascend. The new eids count up from `first`.
    pub(crate) fn new(old: Vec<Eid>, first: Eid) -> EidMap {
        EidMap { old, first, keeps_others: false }
    }

    /// The map for the links of a copy within one world, where those that lead outward stay.
    pub(crate) fn keeping_others(&self) -> EidMap {
        EidMap { keeps_others: true, ..self.clone() }
    }

    fn new_at(&self, position: usize) -> Option<Eid> {
        Eid::new(self.first.get() + position as u64)
    }

    /// The new eid of an entity that was imported. O(log len).
    ///
    /// The map that [`World::clone_tree`](crate::World::clone_tree) passes to a
    /// [`linked`](crate::Registry::linked) closure gives every other eid back unchanged.
    pub fn get(&self, old: Eid) -> Option<Eid> {
        match self.old.binary_search(&old) {
            Ok(position) => self.new_at(position),
            Err(_) => self.keeps_others.then_some(old),
        }
    }

    /// Replaces `eid` with its new eid, and returns whether it has one. O(log len).
    ///
    /// The eid of an entity that was not imported stays unchanged, which is correct only for a copy
    /// within one world. **In another world it may name an unrelated entity.** So if this returns
    /// `false`, clear the reference, or use [`get`](Self::get) as
    /// [`World::stamp`](crate::World::stamp) shows.
    pub fn rewrite(&self, eid: &mut Eid) -> bool {
        self.get(*eid).map(|new| *eid = new).is_some()
    }

    /// The pairs of old and new eids, ascending. O(len).
    pub fn iter(&self) -> impl Iterator<Item = (Eid, Eid)> {
        self.old.iter().enumerate().filter_map(|(at, &old)| Some((old, self.new_at(at)?)))
    }

    /// How many entities were imported. O(1).
    pub fn len(&self) -> usize {
        self.old.len()
    }

    /// Whether no entity was imported. O(1).
    pub fn is_empty(&self) -> bool {
        self.old.is_empty()
    }
}
