//! The sources of each target of one relation.

use ecs_core::raw::{Mask, Step, publish};
use ecs_core::{Index, Pool};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use crate::eid_set::EidSet;

/// Lists in one allocation, so that growing never copies more than 64 KB.
const SHELF: usize = 1024;

/// It has the link of every live source, in a list under its target, which may be unloaded.
#[derive(Debug, Default)]
pub(crate) struct SourceIndex {
    /// Where the list of each target is. Lists would cost too much to move within a pool.
    positions: Pool<u32>,
    /// Without gaps, and none is empty. The base of each list is its target.
    shelves: Vec<Vec<EidSet>>,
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
    fn position(&self, target: u32) -> Option<usize> {
        self.positions.get(Index::new(target)?).map(|&position| position as usize)
    }

    #[inline]
    pub(crate) fn has(&self, target: u32) -> bool {
        self.position(target).is_some()
    }

    #[inline]
    pub(crate) fn get(&self, target: u32) -> Option<&EidSet> {
        let position = self.position(target)?;
        self.shelves.get(position / SHELF)?.get(position % SHELF)
    }

    pub(crate) fn targets_in(&self, page: usize) -> Mask {
        self.positions.raw().mask(page)
    }

    fn at(&mut self, position: usize) -> &mut EidSet {
        &mut self.shelves[position / SHELF][position % SHELF]
    }

    /// Whether every target is older than its sources.
    pub(crate) fn is_in_creation_order(&self) -> bool {
        self.upward == 0
    }

    /// Takes in a link, and says whether its target is live or unloaded. Otherwise it is only
    /// counted.
    pub(crate) fn insert(&mut self, source: Eid, target: Eid, column: &Column) -> bool {
        self.upward += usize::from(target >= source);
        let Some(index) = place_of(target, column).and_then(Index::new) else { return false };
        let position = self.position(index.get()).unwrap_or_else(|| self.add_list(index, target));
        self.at(position).insert(source);
        true
    }

    fn add_list(&mut self, index: Index, target: Eid) -> usize {
        let position = self.positions.len();
        self.shelves.resize_with(position / SHELF + 1, Vec::new);
        self.shelves[position / SHELF].push(EidSet::near(target));
        self.positions.insert(index, position as u32);
        position
    }

    /// Takes out a link, whose target may have been forgotten.
    pub(crate) fn remove(&mut self, source: Eid, target: Eid, column: &Column) {
        self.upward -= usize::from(target >= source);
        let index = column.place_or_none(target.get());
        if let Some(position) = self.position(index) {
            self.at(position).remove(source);
            if self.at(position).is_empty() {
                self.forget(index, column);
            }
        }
    }

    /// Drops the list of a target, and moves the last one into its place. Its links are still to be
    /// removed.
    pub(crate) fn forget(&mut self, target: u32, column: &Column) {
        let Some(position) = Index::new(target).and_then(|index| self.positions.remove(index))
        else {
            return;
        };
        let end = self.positions.len();
        let last = self.shelves[end / SHELF].pop().expect("there is a list for each position");
        self.shelves.truncate(end.div_ceil(SHELF));
        if position as usize != end {
            let index = Index::new(column.place_or_none(last.base().get()));
            *index.and_then(|index| self.positions.get_mut(index)).expect("it has a list") =
                position;
            *self.at(position as usize) = last;
        }
    }

    pub(crate) fn rearrange(&mut self, step: &Step) {
        if !self.positions.is_empty() {
            self.positions.rearrange(&publish(step.clone()));
        }
    }

    /// Frees idle memory, and returns the bytes that it moved for that.
    pub(crate) fn trim(&mut self, top: u32, budget: usize) -> usize {
        self.positions.trim(top, budget)
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.positions.shrink_to_fit();
        self.shelves.shrink_to_fit();
        self.shelves.last_mut().into_iter().for_each(Vec::shrink_to_fit);
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let lists: usize = self.shelves.iter().flatten().map(EidSet::heap_bytes).sum();
        let room: usize = self.shelves.iter().map(Vec::capacity).sum();
        self.positions.raw().heap_bytes() + room * size_of::<EidSet>() + lists
    }

    /// Panics unless it has exactly these pairs of a target and a source, and no target is dead.
    pub(crate) fn check(&self, mut links: Vec<(Eid, Eid)>, column: &Column) {
        links.sort_unstable();
        assert_eq!(self.upward, links.iter().filter(|(target, source)| target >= source).count());
        assert_eq!(self.shelves.iter().flatten().count(), self.positions.len());
        let listed = self.positions.iter().flat_map(|(index, _)| {
            let list = self.get(index.get()).expect("it has a position");
            assert!(!list.is_empty() && place_of(list.base(), column) == Some(index.get()));
            list.iter().map(|source| (list.base(), source))
        });
        assert!(listed.eq(links));
    }
}
