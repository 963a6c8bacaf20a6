//! Compacting the eid column.

use std::ops::Range;

use ecs_core::raw::{CompactionStep, PAGE, dispatch, ones, page_of, page_start, spans};

use super::Column;
use crate::directory::{Directory, DirectoryWord, LEAF};
use crate::eid_page::{EidPage, SLOTS};

/// The indexes that share a directory word with `index`.
fn word_indexes(pages: &[EidPage], directory: &Directory, top: u32, index: u32) -> Range<u32> {
    let word = directory.word(pages[page_of(index)].get(index as usize));
    word.map_or(index..index + 1, |word| word.base..top.min(word.base + word.mask.count_ones()))
}

impl Column {
    /// Takes the steps that the removals since the last call have paid for.
    #[inline]
    pub fn update(&mut self, mut apply: impl FnMut(CompactionStep)) {
        self.update_stores(1, |step| {
            apply(step);
            1
        });
    }

    /// Like [`update`](Self::update), where `apply` renumbers this many `stores`, and returns the
    /// number of pools in which it moved values.
    #[inline]
    pub fn update_stores(&mut self, stores: usize, mut apply: impl FnMut(CompactionStep) -> usize) {
        self.space.begin_update(stores);
        loop {
            let Column { space, pages, directory, .. } = self;
            let top = space.top();
            let Some(step) = space.paid_step(|index| word_indexes(pages, directory, top, index))
            else {
                break;
            };
            self.apply_step(&step);
            self.space.charge(apply(step));
        }
    }

    /// Closes every hole.
    pub fn compact(&mut self, mut apply: impl FnMut(CompactionStep)) {
        let mut page = 0;
        loop {
            let Column { space, pages, directory, .. } = self;
            let top = space.top();
            let around = |index| word_indexes(pages, directory, top, index);
            let Some(step) = space.compact_step(&mut page, around) else { break };
            self.apply_step(&step);
            apply(step);
        }
    }

    fn apply_step(&mut self, step: &CompactionStep) {
        self.retract();
        dispatch(
            self,
            step,
            #[inline(always)]
            |column, step| {
                let moved = column.moved_eids(step);
                let leaves = column.clear_words(step.used());
                column.fill_words(step.to().start, &moved);
                column.settle_leaves(leaves);
                column.rewrite(step.pages(), step.to(), &moved);
            },
        );
    }

    #[inline(always)]
    fn moved_eids(&self, step: &CompactionStep) -> Vec<u64> {
        let mut moved = Vec::with_capacity(step.to().len());
        for (at, _) in spans(step.from()) {
            let (page, keep) = (&self.pages[page_of(at as u32 * 64)], step.word(at).0);
            let mut bits = ones(keep);
            let slots = (0..keep.count_ones()).map(|_| at * 64 + bits.next().unwrap_or(0) as usize);
            moved.extend(slots.map(|slot| page.get(slot)));
        }
        moved
    }

    /// Empties the directory words of the indexes of `used`, and returns the keys of their leaves.
    #[inline(always)]
    pub(super) fn clear_words(&mut self, used: &[Range<u32>]) -> Vec<u64> {
        let mut leaves = Vec::new();
        for run in used {
            let mut index = run.start;
            while index < run.end {
                let eid = self.eid_at(index).get();
                index += self.directory.word_mut(eid).map_or(1, |word| {
                    if leaves.last() != Some(&(eid / LEAF)) {
                        leaves.push(eid / LEAF);
                    }
                    // It is empty already if new pages have cut it in two.
                    std::mem::take(word).mask.count_ones().max(1)
                });
            }
        }
        leaves
    }

    /// Writes the directory words of the eids `moved`, whose indexes count up from `base`.
    #[inline(always)]
    pub(super) fn fill_words(&mut self, mut base: u32, mut moved: &[u64]) {
        while let Some(&first) = moved.first() {
            let room = 64 - first as usize % 64;
            // Eids ascend, so the last that fits the word says whether none is missing.
            let (len, mask) = match moved.get(room - 1) == Some(&(first | 63)) {
                true => (room, u64::MAX << (first % 64)),
                false => {
                    let same = moved.iter().take_while(|&eid| eid / 64 == first / 64);
                    same.fold((0, 0), |(len, mask), eid| (len + 1, mask | 1 << (eid % 64)))
                }
            };
            if let Some(word) = self.directory.word_mut(first) {
                *word = DirectoryWord { mask, base };
            }
            (base, moved) = (base + len as u32, &moved[len..]);
        }
    }

    /// Settles the leaves whose words have changed, and removes those that are now thin.
    #[inline(always)]
    pub(super) fn settle_leaves(&mut self, leaves: Vec<u64>) {
        for key in leaves.into_iter().filter(|&key| Some(key) != self.newest) {
            self.directory.remove_if_thin(key);
        }
        if let Some(key) = self.newest {
            self.directory.settle(key);
        }
    }

    /// Writes the eids `moved` at the indexes `to`. `pages` are all that gain or lose indexes.
    #[inline(always)]
    pub(super) fn rewrite(
        &mut self,
        pages: impl Iterator<Item = usize>,
        to: Range<u32>,
        moved: &[u64],
    ) {
        for page in pages {
            let (origin, used) = (page_start(page), self.used_slots(page));
            let (start, end) = (to.start.max(origin), to.end.min(origin + PAGE));
            if used.is_empty() {
                self.pages[page] = EidPage::default();
            } else if start < end {
                let mut eids = [0; SLOTS];
                if end - start < PAGE {
                    self.pages[page].read_from(0, &mut eids);
                }
                let new = &moved[(start - to.start) as usize..(end - to.start) as usize];
                eids[(start - origin) as usize..][..new.len()].copy_from_slice(new);
                self.pages[page] = EidPage::new(&eids, &used);
            }
        }
        self.pages.truncate(self.space.top().div_ceil(PAGE) as usize);
    }
}
