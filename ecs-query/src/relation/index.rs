//! The sources of each target of one relation.

use ecs_core::raw::{Step, publish};
use ecs_core::{Index, Pool};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use crate::eid_set::EidSet;

/// It has the link of every live source, under the index of its target, which may be unloaded.
#[derive(Debug, Default)]
pub(crate) struct SourceIndex {
    lists: Pool<EidSet>,
    /// How many links lead to a newer entity, or to their own source.
    upward: usize,
}

/// The index of an entity that is live or unloaded.
#[inline]
pub(super) fn place_of(eid: Eid, column: &Column) -> Option<u32> {
    let (index, space) = (column.place_of(eid.get())?, column.space());
    (space.live().contains(index) || space.unloaded().contains(index)).then_some(index)
}

impl SourceIndex {
    #[inline]
    pub(crate) fn get(&self, target: u32) -> Option<&EidSet> {
        self.lists.get(Index::new(target)?)
    }

    /// Whether every target is older than its sources.
    pub(crate) fn is_in_creation_order(&self) -> bool {
        self.upward == 0
    }

    /// Takes in a link, and says whether its target is live or unloaded. Otherwise it is only counted.
    pub(crate) fn insert(&mut self, source: Eid, target: Eid, column: &Column) -> bool {
        self.upward += usize::from(target >= source);
        let Some(index) = place_of(target, column).and_then(Index::new) else { return false };
        match self.lists.get_mut(index) {
            Some(list) => list.insert(source),
            None => _ = self.lists.insert(index, EidSet::One(source)),
        }
        true
    }

    /// Takes out a link, whose target may have been forgotten.
    pub(crate) fn remove(&mut self, source: Eid, target: Eid, column: &Column) {
        self.upward -= usize::from(target >= source);
        if let Some(index) = column.place_of(target.get()).and_then(Index::new)
            && self.lists.get_mut(index).is_some_and(|list| list.remove(source))
        {
            self.lists.remove(index);
        }
    }

    /// Drops the list of a target that dies. Its links are still to be removed.
    pub(crate) fn forget(&mut self, target: u32) {
        Index::new(target).and_then(|index| self.lists.remove(index));
    }

    pub(crate) fn rearrange(&mut self, step: &Step) {
        if !self.lists.is_empty() {
            self.lists.rearrange(&publish(step.clone()));
        }
    }

    /// Frees idle memory, and returns the bytes that it moved for that.
    pub(crate) fn trim(&mut self, top: u32, budget: usize) -> usize {
        self.lists.trim(top, budget)
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.lists.shrink_to_fit();
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let lists: usize = self.lists.iter().map(|(_, list)| list.heap_bytes()).sum();
        self.lists.raw().heap_bytes() + lists
    }

    /// Panics unless it has exactly these pairs of a target and a source, and no target is dead.
    pub(crate) fn check(&self, mut links: Vec<(Eid, Eid)>, column: &Column) {
        links.sort_unstable();
        assert_eq!(self.upward, links.iter().filter(|(target, source)| target >= source).count());
        let listed = self.lists.iter().flat_map(|(index, list)| {
            let target = column.eid_at(index.get());
            assert!(list.iter().len() > 0 && place_of(target, column) == Some(index.get()));
            list.iter().map(move |source| (target, source))
        });
        assert!(listed.eq(links));
    }
}
