//! Applying a [`Shift`] to a bitset.

use super::{Bits, PAGES_PER_SUMMARY};
use crate::mask::{WORDS, low_bits, page_start};
use crate::shift::{NewPages, Shift, Window};

impl Bits {
    /// Renumbers the indexes that `shift` moves, and clears those that it drops.
    pub fn shift(&mut self, shift: &Shift) {
        if !self.is_empty() {
            self.insert_pages(&shift.new_pages);
            shift.windows.iter().for_each(|window| self.repack(window));
        }
    }

    pub(crate) fn insert_pages(&mut self, new: &NewPages) {
        let Some(first) = new.first_below(self.words.len() / WORDS) else { return };
        let last = self.middle.iter_mut().rposition(|word| *word.get_mut() != 0);
        let end = last.map_or(0, |last| (last + 1) * PAGES_PER_SUMMARY);
        if end <= first {
            return;
        }
        self.reserve(page_start(new.page(end - 1) + 1));
        for (pages, by) in new.runs(end) {
            pages.rev().for_each(|page| self.move_page(page, page + by));
        }
        for (top, middle) in self.top.iter_mut().zip(self.middle.chunks_mut(64)) {
            let bits = middle.iter_mut().map(|word| u64::from(*word.get_mut() != 0));
            *top.get_mut() = bits.rev().fold(0, |top, bit| top << 1 | bit);
        }
    }

    /// Moves the bits of `page` to the higher page `to`, which has none. It leaves `top` stale.
    #[inline]
    fn move_page(&mut self, page: usize, to: usize) {
        let position = |page: usize| page % PAGES_PER_SUMMARY * WORDS;
        let middle = self.middle[page / PAGES_PER_SUMMARY].get_mut();
        let summary = *middle >> position(page) & low_bits(WORDS as u32);
        if summary != 0 {
            *middle ^= summary << position(page);
            *self.middle[to / PAGES_PER_SUMMARY].get_mut() |= summary << position(to);
            self.words.as_chunks_mut::<WORDS>().0.swap(page, to);
            self.versions.raise(page);
            self.versions.raise(to);
        }
    }

    pub(crate) fn repack(&mut self, window: &Window) {
        let &[.., last] = window.pages() else { return };
        if self.next_word(window.pages()[0] * WORDS).is_none_or(|at| at / WORDS > last) {
            return;
        }
        for (page, mask) in window.renumber(|page| self.mask(page)) {
            for (at, new) in (page * WORDS..).zip(mask.0) {
                // A bit that stays set may stand for another entity, so it raises the version too.
                self.insert_word(at, new);
                self.remove_word(at, !new);
            }
        }
    }
}
