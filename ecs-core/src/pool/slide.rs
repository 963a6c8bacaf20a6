//! Rearranging a well-filled stretch of a pool in place.

use std::ops::Range;
use std::ptr;

use super::raw::{Kind, RawPool};
use crate::kernel::dispatch;
use crate::mask::{PAGE, page_of, page_start, spans};
use crate::space::Step;

impl RawPool {
    /// Spreads each page that `step` touches, moves every run straight to its new slots, and then
    /// gives each page the kind that suits it.
    pub(super) fn slide(&mut self, step: &Step) {
        let mut before = Vec::with_capacity(step.source_pages().len() + 1);
        for page in step.pages() {
            let (kind, len) = self.state(page);
            if kind == Kind::Packed || kind == Kind::Sparse && len > 0 {
                self.convert(page, Kind::Spread, len);
            }
            before.push(len);
        }
        // Values only move down, so a page has given all of its own before it takes a later one's.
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
            self.note(page, before);
            if self.kind_for(len) != Kind::Spread {
                self.convert(page, self.kind_for(len), len);
            }
        }
    }

    #[inline(always)]
    fn slide_page(&mut self, page: usize, step: &Step) {
        let size = self.shape.layout.size();
        let dense = self.block_mut(page).expect("it was spread");
        let [mut staying, mut moving, above] = step.survivors(page);
        moving.intersect(&dense.mask);
        staying.unite(&above);
        dense.mask.intersect(&staying);
        let values = dense.values.slot(0);
        for Range { mut start, end } in moving.runs() {
            let mut to = step.renumber(page_start(page) + start).expect("it survives");
            while start < end {
                let (offset, count) = (to % PAGE, (end - start).min(PAGE - to % PAGE));
                if self.block(page_of(to)).is_none() {
                    let block = self.new_block(Kind::Spread, 0, &mut Vec::new());
                    self.set_block(page_of(to), block);
                }
                let target = self.block_mut(page_of(to)).expect("it has just been made");
                // SAFETY: both runs lie within spread blocks, and the target's slots are empty
                // but for any that this run leaves.
                unsafe {
                    let from = values.add(start as usize * size);
                    ptr::copy(from, target.values.slot(offset as usize), count as usize * size);
                }
                spans(offset..offset + count).for_each(|(at, bits)| target.mask.0[at] |= bits);
                (start, to) = (start + count, to + count);
            }
        }
    }
}
