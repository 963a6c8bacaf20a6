//! Moving the values of a well-filled range of a pool in place.

use std::ops::Range;

use super::directory::Density;
use super::raw::RawPool;
use crate::cpu::dispatch;
use crate::mask::{PAGE, page_of, page_start, spans};
use crate::shift::{Move, Window};
use crate::step::CompactionStep;

impl RawPool {
    /// Spreads each page that `step` touches, moves every run straight to its new slots, and then
    /// gives each page the kind of block that suits it.
    pub(super) fn slide(&mut self, step: &CompactionStep) {
        let before = self.spread_pages(step.pages());
        // Values only move down, so all of a page's values have moved before it receives any from a
        // later page.
        for &(page, _) in before.iter().filter(|(_, len)| *len > 0) {
            dispatch(
                &mut *self,
                step,
                #[inline(always)]
                |pool, step| pool.slide_page(page, step),
            );
        }
        self.settle_pages(before);
    }

    /// As [`slide`](Self::slide). Empty slots move along, so that the runs are long.
    pub(super) fn slide_window(&mut self, window: &Window) {
        let before = self.spread_pages(window.pages().iter().copied());
        for (page, mask) in window.renumber(|page| self.mask(page)) {
            if !mask.is_empty() {
                self.ensure_block(page);
            }
            self.block_mut(page).into_iter().for_each(|dense| dense.mask = mask);
        }
        for &Move { from, to, len } in window.moves_in_place() {
            // A page without a block has no value to give, and gets none.
            if let (Some(old), Some(new)) = (self.block(page_of(from)), self.block(page_of(to))) {
                let (from, to) = ((from % PAGE) as usize, (to % PAGE) as usize);
                old.values.copy(from, &new.values, to, len as usize);
            }
        }
        self.settle_pages(before);
    }

    /// Spreads those of `pages` that have a block or a value. Returns each with its values' number.
    fn spread_pages(&mut self, pages: impl Iterator<Item = usize>) -> Vec<(usize, u32)> {
        let spread = |page| {
            let (density, len) = self.density_and_len(page);
            if density == Density::Packed || density == Density::Sparse && len > 0 {
                self.convert(page, Density::Spread, len);
            }
            (page, len)
        };
        pages.map(spread).collect()
    }

    /// Counts the values of pages whose masks have changed, and gives each the block that suits it.
    fn settle_pages(&mut self, before: Vec<(usize, u32)>) {
        for (page, before) in before {
            let Some(dense) = self.block_mut(page) else { continue };
            let len = dense.mask.count();
            dense.len = len;
            self.len = self.len - before + len;
            self.record_change(page, before);
            if self.density_for(len) != Density::Spread {
                self.convert(page, self.density_for(len), len);
            }
        }
    }

    /// Gives a spread block to a page that has no block, and so no value.
    #[inline(always)]
    fn ensure_block(&mut self, page: usize) {
        if self.block(page).is_none() {
            let block = self.new_block(Density::Spread, 0, &mut Vec::new());
            self.set_block(page, block);
        }
    }

    #[inline(always)]
    fn slide_page(&mut self, page: usize, step: &CompactionStep) {
        let dense = self.block_mut(page).expect("it was spread");
        let [mut staying, mut moving, above] = step.survivors(page);
        moving.intersect(&dense.mask);
        staying.unite(&above);
        dense.mask.intersect(&staying);
        for Range { mut start, end } in moving.runs() {
            let mut to = step.renumber(page_start(page) + start).expect("it survives");
            while start < end {
                let (offset, count) = (to % PAGE, (end - start).min(PAGE - to % PAGE));
                self.slide_run(page, start, page_of(to), offset..offset + count);
                (start, to) = (start + count, to + count);
            }
        }
    }

    /// Moves values of `page`, from the offset `start`, to the empty `offsets` of `target`.
    #[inline(always)]
    fn slide_run(&mut self, page: usize, start: u32, target: usize, offsets: Range<u32>) {
        self.ensure_block(target);
        let (Some(from), Some(to)) = (self.block(page), self.block(target)) else {
            unreachable!("both pages are spread")
        };
        from.values.copy(start as usize, &to.values, offsets.start as usize, offsets.len());
        let mask = &mut self.block_mut(target).expect("it is spread").mask;
        spans(offsets).for_each(|(at, bits)| mask.0[at] |= bits);
    }
}
