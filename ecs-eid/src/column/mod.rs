//! The eid column: the eid of every index in use, ascending, and the directory in front of it.
//!
//! A dead eid stays in the column until compaction passes its index. The eids of one directory word
//! always have consecutive indexes, because no compaction step or window cuts between them.

mod cut_back;
mod insert;
mod plan;
mod rearrange;
mod search;
mod select;

use std::ops::Range;

use ecs_core::Index;
use ecs_core::raw::{Occupancy, PAGE, Space, page_of, page_start, spans};

pub use select::{Found, Span};

use crate::directory::{Directory, LEAF};
use crate::eid_page::{EidPage, SLOTS};
use crate::{AllocError, Eid, EidRange};

/// Hands out eids and indexes together.
#[derive(Clone, Debug)]
pub struct Column {
    space: Space,
    pages: Vec<EidPage>,
    directory: Directory,
    /// The next eid. `u64::MAX` when all are used up.
    next: u64,
    /// The eids from `next` up to this are already in a page and in the directory, at the indexes
    /// from `top`, so that handing one out only sets its live bit.
    prepared: u64,
    /// The key of the leaf that was added last. That leaf stays however thin it is, since it may
    /// still grow.
    newest: Option<u64>,
}

impl Column {
    /// An empty column whose first eid is `first`.
    #[inline]
    pub fn new(first: Eid) -> Column {
        let (space, directory) = Default::default();
        let next = first.get();
        Column { space, pages: Vec::new(), directory, next, prepared: next, newest: None }
    }

    /// The states of the indexes.
    #[inline(always)]
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The states of the indexes, to kill, unload and reload them.
    #[inline(always)]
    pub fn space_mut(&mut self) -> &mut Space {
        &mut self.space
    }

    /// The eid that is handed out next.
    #[inline]
    pub fn next(&self) -> Eid {
        Eid::wrap(self.next)
    }

    /// The eids handed out since `first`.
    #[inline]
    pub fn since(&self, first: Eid) -> EidRange {
        EidRange(first.get()..self.next)
    }

    /// Whether there are `count` more eids and, after compaction, as many indexes.
    ///
    /// # Errors
    /// Says whether eids or indexes are lacking.
    pub fn check_room(&self, count: usize) -> Result<(), AllocError> {
        if count > (Index::LIMIT - self.space.kept()) as usize {
            Err(AllocError::Full)
        } else if count as u64 > u64::MAX - self.next {
            Err(AllocError::OutOfEids)
        } else {
            Ok(())
        }
    }

    /// How many eids are *ready*: they can be handed out without a call of
    /// [`prepare`](Self::prepare). Their indexes lie in one page.
    #[inline(always)]
    pub fn ready(&self) -> u32 {
        (self.prepared - self.next) as u32
    }

    /// Makes between 1 and `most` eids ready. None may be ready already, and there must be an
    /// unused eid and an index above `top`.
    pub fn prepare(&mut self, most: u32) {
        debug_assert!(self.ready() == 0 && self.space.room() > 0 && self.next < u64::MAX);
        let (first, top) = (self.next, self.space.top());
        let indexes = most.min(PAGE - top % PAGE).min(self.space.room());
        let count = (LEAF - first % LEAF).min(u64::MAX - first).min(indexes.into()) as u32;
        self.prepared = first + u64::from(count);
        self.append(top, first, count);

        let key = first / LEAF;
        if self.newest != Some(key) {
            if let Some(last) = self.newest.replace(key) {
                self.directory.remove_if_thin(last);
            }
            self.directory.add_leaf(key);
        }
        if let Some(leaf) = self.directory.leaf_mut(key) {
            let (offset, mut index) = ((first % LEAF) as u32, top);
            for (at, bits) in spans(offset..offset + count) {
                let word = &mut leaf[at];
                word.base = if word.mask == 0 { index } else { index - word.mask.count_ones() };
                word.mask |= bits;
                index += u64::BITS - bits.leading_zeros() - bits.trailing_zeros();
            }
        }
        // Loading prepares each run separately. Without this test, a leaf of many short runs would
        // be scanned once for each.
        if most == PAGE || self.prepared.is_multiple_of(LEAF) {
            self.directory.settle(key);
        }
    }

    /// Writes `count` eids from `first` at the indexes from `top`, which lie in one page.
    fn append(&mut self, top: u32, first: u64, count: u32) {
        let (page, slot) = (page_of(top), (top % PAGE) as usize);
        let slots = slot..slot + count as usize;
        self.pages.resize_with(page + 1, EidPage::default);
        if slot == 0 {
            self.pages[page] = EidPage::default();
            self.pages[page].base = first;
        } else if !self.pages[page].try_append(slots.clone(), first) {
            let mut eids = [0; SLOTS];
            self.pages[page].read_from(0, &mut eids);
            eids[slots.clone()].iter_mut().zip(0..).for_each(|(eid, at)| *eid = first + at);
            let mut used = self.used_slots(page);
            used.push(slots);
            self.pages[page] = EidPage::new(&eids, &used);
        }
    }

    fn used_slots(&self, page: usize) -> Vec<Range<usize>> {
        let start = page_start(page);
        let runs = self.space.used(start..start + PAGE);
        runs.map(|run| (run.start - start) as usize..(run.end - start) as usize).collect()
    }

    /// Removes the eids that are ready from the directory.
    fn retract(&mut self) {
        for (eid, bits) in eid_spans(self.next, self.ready()) {
            if let Some(word) = self.directory.word_mut(eid) {
                word.mask &= !bits;
            }
        }
        self.prepared = self.next;
    }

    /// Hands out an eid that is ready, with its index.
    #[inline(always)]
    pub fn push(&mut self) -> (Eid, u32) {
        debug_assert!(self.ready() > 0);
        self.next += 1;
        (Eid::wrap(self.next - 1), self.space.push())
    }

    /// Hands out `count` eids that are ready.
    #[inline]
    pub fn extend(&mut self, count: u32) {
        self.extend_as(count, Occupancy::Live);
    }

    #[inline]
    fn extend_as(&mut self, count: u32, state: Occupancy) {
        debug_assert!(self.ready() >= count);
        self.next += u64::from(count);
        self.space.extend_as(count, state);
    }

    /// Takes the next `count` eids, with reserved indexes. They must exist, and fit above `top`.
    pub fn reserve(&mut self, mut count: u32) {
        while count > 0 {
            if self.ready() == 0 {
                self.prepare(PAGE);
            }
            let part = count.min(self.ready());
            self.extend_as(part, Occupancy::Reserved);
            count -= part;
        }
    }

    /// Makes `eid` the next one. It must not be below the current next eid.
    pub fn skip_to(&mut self, eid: Eid) {
        debug_assert!(eid.get() >= self.next);
        self.retract();
        (self.next, self.prepared) = (eid.get(), eid.get());
    }

    /// Hands out `count` eids from `first`, which is not below the next one. They must exist, and
    /// fit above `top`.
    pub fn push_run(&mut self, first: Eid, count: u32) {
        self.push_run_as(first, count, Occupancy::Live);
    }

    /// As [`push_run`](Self::push_run), with indexes in this state.
    pub fn push_run_as(&mut self, first: Eid, mut count: u32, state: Occupancy) {
        self.skip_to(first);
        while count > 0 {
            self.prepare(count);
            count -= self.ready();
            self.extend_as(self.ready(), state);
        }
    }

    /// Lowers the next eid to `eid`. The column must be compact, and hold only lower eids.
    pub fn rewind(&mut self, eid: Eid) {
        let mut column = Column::new(Eid::MIN);
        (0..self.space.top()).for_each(|index| column.push_run(self.eid_at(index), 1));
        column.skip_to(eid);
        column.space = std::mem::take(&mut self.space);
        *self = column;
    }

    /// The eid at an index that is in use.
    #[inline(always)]
    pub fn eid_at(&self, index: u32) -> Eid {
        Eid::wrap(self.pages.get(page_of(index)).map_or(0, |page| page.get(index as usize)))
    }

    /// As `clone_from`, keeping the allocations of pages and leaves.
    pub fn copy_from(&mut self, source: &Column) {
        self.space.clone_from(&source.space);
        self.pages.resize_with(source.pages.len(), EidPage::default);
        self.pages.iter_mut().zip(&source.pages).for_each(|(page, source)| page.copy_from(source));
        self.directory.copy_from(&source.directory);
        (self.next, self.prepared, self.newest) = (source.next, source.prepared, source.newest);
    }

    /// Frees spare memory.
    pub fn shrink_to_fit(&mut self) {
        self.space.shrink_to_fit();
        self.pages.shrink_to_fit();
        self.directory.shrink_to_fit();
    }

    /// Checks the space, and that eids ascend and are found at their indexes. O(top).
    ///
    /// # Panics
    /// If they are not.
    pub fn check(&self) {
        self.space.check();
        let mut last = 0;
        for index in self.space.used(0..self.space.top()).flatten() {
            let eid = self.eid_at(index).get();
            assert!(last < eid && eid < self.next);
            assert_eq!(self.any_index_of(eid), Some(index));
            last = eid;
        }
    }

    /// Bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        self.space.heap_bytes()
            + self.directory.heap_bytes()
            + self.pages.capacity() * size_of::<EidPage>()
            + self.pages.iter().map(EidPage::heap_bytes).sum::<usize>()
    }
}

/// The directory words that a run of eids touches: the first eid of each word, and the run's bits
/// in it.
#[inline(always)]
fn eid_spans(first: u64, count: u32) -> impl Iterator<Item = (u64, u64)> {
    let offset = (first % 64) as u32;
    let origin = first - u64::from(offset);
    spans(offset..offset + count).map(move |(at, bits)| (origin + at as u64 * 64, bits))
}
