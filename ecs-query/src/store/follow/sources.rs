//! The reverse index of one relation: the sources of each target.

use std::collections::BTreeMap;

use ecs_core::raw::{Bits, Mask, Set, Space, page_start, publish};
use ecs_core::{Index, Pool};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::{Follower, Loss, Needs, SharedSet, Trim, Writer};
use crate::sets::{ChunkIndex, EidRuns, EidSet, cold_sort, cold_sort_by_key};
use crate::store::upkeep::Renumbering;
use crate::store::{Indexes, InternalValues};

/// The number of lists in one allocation, called a shelf. Growing then never copies more than 64
/// KB.
const SHELF: usize = 1024;

/// Lists every live source under its target. The target may be unloaded.
#[derive(Debug, Default)]
pub(crate) struct SourceIndex {
    /// The position in `shelves` of each target's list. A pool moves its values often, and the
    /// lists themselves would be too costly to move.
    positions: Pool<u32>,
    /// The lists, without gaps. No list is empty, and the base of each is its target.
    shelves: Vec<Vec<EidSet>>,
    /// The lists of evicted targets, which have no index, by eid.
    evicted: BTreeMap<u64, EidSet>,
    /// How many links lead to a higher eid, or to their own source.
    upward: usize,
}

/// The index of an entity that is live or unloaded.
#[inline]
fn any_index_of(eid: Eid, column: &Column) -> Option<u32> {
    let (index, space) = (column.any_index_of(eid.get())?, column.space());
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

    /// The sources of an evicted target.
    #[inline]
    pub(crate) fn get_evicted(&self, target: Eid) -> Option<&EidSet> {
        self.evicted.get(&target.get())
    }

    /// The lists of all evicted targets.
    pub(crate) fn evicted_lists(&self) -> impl Iterator<Item = &EidSet> {
        self.evicted.values()
    }

    pub(crate) fn targets_in(&self, page: usize) -> Mask {
        self.positions.raw().mask(page)
    }

    fn at(&mut self, position: usize) -> &mut EidSet {
        &mut self.shelves[position / SHELF][position % SHELF]
    }

    /// Whether every target has a lower eid than its sources.
    pub(crate) fn is_in_eid_order(&self) -> bool {
        self.upward == 0
    }

    /// Adds a link, and returns whether its target is live, unloaded or evicted. A link to a dead
    /// target is only counted in `upward`.
    pub(crate) fn insert(
        &mut self,
        source: Eid,
        target: Eid,
        (column, chunk_index): (&Column, &ChunkIndex),
    ) -> bool {
        self.upward += usize::from(target >= source);
        let Some(index) = any_index_of(target, column).and_then(Index::new) else {
            let is_evicted = chunk_index.contains(target);
            if is_evicted {
                self.evicted.entry(target.get()).or_insert(EidSet::near(target)).insert(source);
            }
            return is_evicted;
        };
        let position = self
            .position(index.get())
            .unwrap_or_else(|| self.add_list(index, EidSet::near(target)));
        self.at(position).insert(source);
        true
    }

    fn add_list(&mut self, index: Index, list: EidSet) -> usize {
        let position = self.positions.len();
        self.shelves.resize_with(position / SHELF + 1, Vec::new);
        self.shelves[position / SHELF].push(list);
        self.positions.insert(index, position as u32);
        position
    }

    /// Removes a link. Its target's list may already have gone, through [`forget`](Self::forget).
    pub(crate) fn remove(&mut self, source: Eid, target: Eid, column: &Column) {
        self.upward -= usize::from(target >= source);
        let index = column.any_index_or_none(target.get());
        if let Some(position) = self.position(index) {
            self.at(position).remove(source);
            if self.at(position).is_empty() {
                self.forget(index, column);
            }
        } else if let Some(list) = self.evicted.get_mut(&target.get()) {
            list.remove(source);
            if list.is_empty() {
                self.evicted.remove(&target.get());
            }
        }
    }

    /// Removes the link of the live source at `index`, if it has one.
    #[inline]
    pub(in crate::store) fn unlist(
        &mut self,
        links: InternalValues<'_, Eid>,
        index: u32,
        column: &Column,
    ) {
        if let Some(target) = links.get(index) {
            self.remove(column.eid_at(index), target, column);
        }
    }

    /// Takes out the list of a target, and moves the last list into the gap. The caller must still
    /// [`remove`](Self::remove) each of its links, to keep `upward` right.
    pub(crate) fn forget(&mut self, target: u32, column: &Column) -> Option<EidSet> {
        let position = self.positions.remove(Index::new(target)?)?;
        let end = self.positions.len();
        let last = self.shelves[end / SHELF].pop().expect("there is a list for each position");
        self.shelves.truncate(end.div_ceil(SHELF));
        if position as usize == end {
            return Some(last);
        }
        let index = Index::new(column.any_index_or_none(last.base().get()));
        *index.and_then(|index| self.positions.get_mut(index)).expect("it has a list") = position;
        Some(std::mem::replace(self.at(position as usize), last))
    }

    /// Moves the lists of `targets` to `evicted`, since those entities are about to lose their
    /// indexes.
    pub(crate) fn evict(&mut self, targets: &Bits, column: &Column) {
        for (page, mut offsets) in targets.pages() {
            offsets.intersect(&self.targets_in(page));
            for offset in offsets.runs().flatten() {
                let list = self.forget(page_start(page) + offset, column);
                self.evicted.extend(list.map(|list| (list.base().get(), list)));
            }
        }
    }

    /// Takes out the lists of the evicted entities among `targets`. The caller must still
    /// [`remove`](Self::remove) each of their links.
    pub(crate) fn take_evicted(&mut self, targets: &EidRuns) -> Vec<EidSet> {
        let mut lists = Vec::new();
        for run in targets.runs() {
            lists.extend(self.evicted.extract_if(run.clone(), |_, _| true).map(|entry| entry.1));
        }
        lists
    }

    /// Undoes [`evict`](Self::evict), once `targets` have indexes again.
    pub(crate) fn restore_indexes(&mut self, targets: &EidRuns, column: &Column) {
        for list in self.take_evicted(targets) {
            let index = any_index_of(list.base(), column).and_then(Index::new);
            self.add_list(index.expect("it has a place"), list);
        }
    }

    /// Panics unless the index has exactly `links`, as pairs of target and source, and no target is
    /// dead.
    pub(crate) fn check_links(&self, mut links: Vec<(Eid, Eid)>, column: &Column) {
        cold_sort(&mut links);
        assert_eq!(self.upward, links.iter().filter(|(target, source)| target >= source).count());
        assert_eq!(self.shelves.iter().flatten().count(), self.positions.len());
        let indexed =
            self.positions.iter().map(|(index, _)| (self.get(index.get()), Some(index.get())));
        let mut listed = Vec::new();
        for (list, index) in indexed.chain(self.evicted.values().map(|list| (Some(list), None))) {
            let list = list.expect("it has a position");
            assert!(!list.is_empty() && any_index_of(list.base(), column) == index);
            listed.extend(list.iter().map(|source| (list.base(), source)));
        }
        cold_sort_by_key(&mut listed, |link| link.0);
        assert!(listed == links);
    }
}

impl Follower for SourceIndex {
    #[inline]
    fn needs(&self) -> Needs {
        Needs { arrivals: true, replaced_values: true }
    }

    #[inline]
    fn write_set(&mut self, _: Writer) -> Option<&mut Bits> {
        None
    }

    #[inline]
    fn shared_write_set(&self) -> Option<SharedSet<'_>> {
        None
    }

    #[inline]
    fn lose(&mut self, loss: &Loss<'_>) {
        let links = loss.links.expect("it follows a relation");
        match loss.at {
            Indexes::All => *self = SourceIndex::default(),
            _ => loss.for_each_index(|index| self.unlist(links, index, loss.column)),
        }
    }

    fn renumber(&mut self, how: Renumbering<'_>) {
        match how {
            Renumbering::Compact(_) if self.positions.is_empty() => {}
            Renumbering::Compact(step) => self.positions.rearrange(&publish(step.clone())),
            Renumbering::Shift(shift) => self.positions.shift(shift),
        }
    }

    fn trim(&mut self, trim: &mut Trim) -> bool {
        trim.spend(self.positions.trim(trim.top, trim.budget));
        true
    }

    fn shrink_to_fit(&mut self) {
        self.positions.shrink_to_fit();
        self.shelves.shrink_to_fit();
        self.shelves.last_mut().into_iter().for_each(Vec::shrink_to_fit);
    }

    fn heap_bytes(&self) -> usize {
        let lists = self.shelves.iter().flatten().chain(self.evicted.values());
        let lists: usize = lists.map(EidSet::heap_bytes).sum();
        let room = self.shelves.iter().map(Vec::capacity).sum::<usize>() + 2 * self.evicted.len();
        self.positions.raw().heap_bytes() + room * size_of::<EidSet>() + lists
    }

    /// The world checks this follower, with [`check_links`](Self::check_links).
    fn check(&self, _: Set<'_>, _: &Space) {}
}
