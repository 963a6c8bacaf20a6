//! Compacting a well-filled range of a pool in place.

use std::ops::Range;

use super::directory::Density;
use super::raw::RawPool;
use crate::cpu::dispatch;
use crate::mask::{PAGE, page_of, page_start, spans};
use crate::step::CompactionStep;

impl RawPool {
    /// Spreads each page that `step` touches, moves every run straight to its new slots, and then
    /// gives each page the kind of block that suits it.
    pub(super) fn slide(&mut self, step: &CompactionStep) {
        let mut before = Vec::with_capacity(step.source_pages().len() + 1);
        for page in step.pages() {
            let (density, len) = self.density_and_len(page);
            if density == Density::Packed || density == Density::Sparse && len > 0 {
                self.convert(page, Density::Spread, len);
            }
            before.push(len);
        }
        // Values only move down, so all of a page's values have moved before it receives any from a
        // later page.
        for (page, _) in step.pages().zip(&before).filter(|(_, len)| **len > 0) {
            dispatch(
                &mut *self,
                step,
                #[inline(always)]
                |pool, step| pool.slide_page(page, step),
            );
        }
        for (page, before) in step.pages().zip(before) {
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
        if self.block(target).is_none() {
            let block = self.new_block(Density::Spread, 0, &mut Vec::new());
            self.set_block(target, block);
        }
        let (Some(from), Some(to)) = (self.block(page), self.block(target)) else {
            unreachable!("both pages are spread")
        };
        from.values.copy(start as usize, &to.values, offsets.start as usize, offsets.len());
        let mask = &mut self.block_mut(target).expect("it is spread").mask;
        spans(offsets).for_each(|(at, bits)| mask.0[at] |= bits);
    }
}
