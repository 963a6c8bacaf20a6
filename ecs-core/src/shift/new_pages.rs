//! Vacant pages that are put between others. The pages above move whole, and their values stay
//! where they are in memory.

use std::ops::Range;

use crate::mask::{PAGE, page_of};

/// Where vacant pages are inserted.
#[derive(Clone, Debug, Default)]
pub struct NewPages {
    /// Ascending old pages, each with how far it and the following ones move up.
    moves: Vec<(usize, usize)>,
}

impl NewPages {
    /// Inserts `count` pages below the old `page`.
    ///
    /// # Panics
    /// Unless `page` is above those of earlier calls, and both numbers are possible ones.
    pub fn push(&mut self, page: usize, count: usize) {
        // Pools rely on no two pages getting the same number.
        assert!(self.moves.last().is_none_or(|last| last.0 < page));
        assert!(count > 0 && page.max(count) <= page_of(crate::Index::LIMIT));
        self.moves.push((page, self.count() + count));
    }

    /// How many pages are inserted.
    pub fn count(&self) -> usize {
        self.moves.last().map_or(0, |last| last.1)
    }

    /// Each old page that has new ones below it, with how far it moves up. They ascend.
    pub fn moves(&self) -> &[(usize, usize)] {
        &self.moves
    }

    /// The lowest page that moves, if it is below `end`.
    pub(crate) fn first_below(&self, end: usize) -> Option<usize> {
        self.moves.first().map(|first| first.0).filter(|&page| page < end)
    }

    /// The new number of `page`.
    pub(crate) fn page(&self, page: usize) -> usize {
        let below = &self.moves[..self.moves.partition_point(|part| part.0 <= page)];
        page + below.last().map_or(0, |last| last.1)
    }

    /// The new number of `index`.
    pub fn index(&self, index: u32) -> u32 {
        self.page(page_of(index)) as u32 * PAGE + index % PAGE
    }

    /// The runs of pages below `end` that move together, each with how far. They descend, so that
    /// no run moves onto one that has yet to move.
    pub(crate) fn runs(&self, mut end: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        let moving = &self.moves[..self.moves.partition_point(|part| part.0 < end)];
        moving.iter().rev().map(move |&(page, by)| (page..std::mem::replace(&mut end, page), by))
    }

    /// Moves up the entries of a list that has one for each page. The new pages get the default.
    pub fn apply_to<T: Default>(&self, list: &mut Vec<T>) {
        let len = list.len();
        if self.first_below(len).is_some() {
            list.resize_with(self.page(len - 1) + 1, T::default);
            for (pages, by) in self.runs(len) {
                // The `by` entries above the run are defaults.
                match by < pages.len() {
                    true => list[pages.start..pages.end + by].rotate_right(by),
                    false => pages.for_each(|page| list.swap(page, page + by)),
                }
            }
        }
    }
}
