//! Moving whole pages of values: to another kind of block, to new indexes, or to another pool.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::dense::Dense;
use super::raw::{Kind, Page, RawPool};
use super::values::{CloneRun, Values};
use crate::kernel::dispatch;
use crate::mask::{Mask, PAGE, WORDS, page_of, page_start, spans};
use crate::space::Step;

/// Values on their way between blocks: packed, ascending, and not aligned.
#[derive(Default)]
struct Staging {
    bytes: Vec<MaybeUninit<u8>>,
    /// The pages that they go to, ascending, and the offsets there.
    pages: Vec<(usize, Mask)>,
}

impl Staging {
    /// Says where the next values go.
    #[inline(always)]
    fn assign(&mut self, indexes: Range<u32>) {
        for (at, bits) in spans(indexes) {
            match self.pages.last_mut() {
                Some((page, mask)) if *page == at / WORDS => mask.0[at % WORDS] |= bits,
                _ => self.pages.push_mut((at / WORDS, Mask::EMPTY)).1.0[at % WORDS] = bits,
            }
        }
    }
}

impl RawPool {
    /// Copies the values of `offsets`, which are present in `page`, to the end of `staging`.
    #[inline(always)]
    fn stage(&self, page: usize, offsets: &Range<u32>, staging: &mut Staging) {
        let first = self.get(page_start(page) + offsets.start).expect("the run is present");
        let bytes = offsets.len() * self.shape.layout.size();
        // SAFETY: the values of consecutive indexes of a page are adjacent, and any byte is a valid
        // `MaybeUninit`.
        staging.bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(first.cast(), bytes) });
    }

    /// Forgets the values of `page`, and returns its dense block, emptied.
    fn vacate(&mut self, page: usize) -> Option<Box<Dense>> {
        let len = self.state(page).1;
        let mut block = self.set_block(page, None);
        match &mut block {
            Some(dense) => (dense.mask, dense.len) = (Mask::EMPTY, 0),
            None if len > 0 => {
                let sparse = self.region(page);
                sparse.close(page, sparse.slots(page));
            }
            None => {}
        }
        self.len -= len;
        self.note(page, len);
        block
    }

    /// Gives an empty `page` the offsets of `mask`, and moves their values out of the front of
    /// `bytes`. A dense block goes in `block`, which has room for them.
    fn fill(
        &mut self,
        page: usize,
        mask: &Mask,
        block: Option<Box<Dense>>,
        bytes: &mut &[MaybeUninit<u8>],
    ) {
        let (len, size) = (mask.count(), self.shape.layout.size());
        let mut copy = |to: *mut u8, count: usize| {
            let from = bytes.split_off(..count * size).expect("every value was staged");
            // SAFETY: each caller below passes `count` adjacent slots of a block.
            unsafe { ptr::copy_nonoverlapping(from.as_ptr(), to.cast(), from.len()) }
        };
        if let Some(mut dense) = block {
            dense.set_mask(mask);
            if dense.spread {
                mask.runs().for_each(|run| copy(dense.values.slot(run.start as usize), run.len()));
            } else {
                copy(dense.values.slot(0), len as usize);
            }
            self.set_block(page, Some(dense));
        } else if len > 0 {
            let indexes = mask.runs().flatten().map(|offset| page_start(page) + offset);
            copy(self.region(page).open(page_start(page), len as usize, indexes), len as usize);
        }
        self.len += len;
        self.note(page, 0);
    }

    /// An empty block of `kind` with room for `len` values. `spare` holds the memory of spread
    /// blocks, to reuse.
    pub(super) fn new_block(
        &mut self,
        kind: Kind,
        len: u32,
        spare: &mut Vec<Values>,
    ) -> Option<Box<Dense>> {
        let item = self.shape.layout;
        let values = match kind {
            Kind::Sparse => return None,
            Kind::Packed => Values::new(item, len as usize),
            Kind::Spread => spare.pop().unwrap_or_else(|| self.slabs.take(item, self.len)),
        };
        Some(Dense::new(values, kind == Kind::Spread))
    }

    /// Moves the spread blocks to new slabs, in page order and with none left over.
    pub(super) fn renew_slabs(&mut self) {
        if self.slabs.is_empty() {
            return;
        }
        let _old = std::mem::take(&mut self.slabs);
        let mut left = self.census()[Kind::Spread as usize] as u32;
        for Page { full, dense } in &mut self.pages {
            if let Some(dense) = dense.as_mut().filter(|dense| dense.spread) {
                dense.values.move_to(self.slabs.take(self.shape.layout, left * PAGE / 2));
                *full = if full.is_null() { *full } else { dense.values.slot(0) };
                left -= 1;
            }
        }
    }

    /// Moves `page` to a block of `kind` with room for `room` values.
    pub(super) fn convert(&mut self, page: usize, kind: Kind, room: u32) {
        let (mask, mut staging) = (self.mask(page), Staging::default());
        let block = self.new_block(kind, room, &mut Vec::new());
        mask.runs().for_each(|run| self.stage(page, &run, &mut staging));
        if let Some(old) = self.vacate(page) {
            self.slabs.recycle(old.values);
        }
        self.fill(page, &mask, block, &mut &staging.bytes[..]);
    }

    /// Renumbers the values that `step` moves. Those at indexes that it drops are forgotten, so
    /// discard them first if they have a destructor.
    pub fn rearrange(&mut self, step: &Step) {
        let sources = step.source_pages();
        if self.occupied.next(sources.start).is_none_or(|page| page >= sources.end) {
            return;
        }
        let held: u32 = step.pages().map(|page| self.state(page).1).sum();
        if self.kind_for(held / sources.len() as u32) == Kind::Spread {
            return self.slide(step);
        }
        let (mut staging, mut spare) = (Staging::default(), Vec::new());
        staging.bytes.reserve_exact(held as usize * self.shape.layout.size());
        for page in step.pages() {
            if self.occupied.contains(page) {
                dispatch(
                    &*self,
                    &mut staging,
                    #[inline(always)]
                    |pool, staging| {
                        pool.stage_survivors(page, step, staging);
                    },
                );
                spare.extend(self.vacate(page).and_then(Dense::into_spread));
            }
        }
        spare.reverse();
        let mut bytes = &staging.bytes[..];
        for (page, mask) in &staging.pages {
            let len = mask.count();
            let block = self.new_block(self.kind_for(len), len, &mut spare);
            self.fill(*page, mask, block, &mut bytes);
        }
        spare.into_iter().for_each(|values| self.slabs.recycle(values));
    }

    #[inline(always)]
    fn stage_survivors(&self, page: usize, step: &Step, staging: &mut Staging) {
        let present = self.mask(page);
        for mut part in step.survivors(page) {
            part.intersect(&present);
            for run in part.runs() {
                let to = step.renumber(page_start(page) + run.start).expect("it survives");
                self.stage(page, &run, staging);
                staging.assign(to..to + run.len() as u32);
            }
        }
    }

    /// Replaces the values with clones of those in `source`, and reuses spread blocks.
    ///
    /// # Panics
    /// If a clone or a destructor does. The pool must then be cleared before it is read.
    ///
    /// # Safety
    /// Both pools must hold the type that `clone` is for, and nobody may be writing to `source`.
    pub unsafe fn clone_from(&mut self, source: &RawPool, clone: CloneRun) {
        if self.needs_drop() {
            self.clear();
        }
        let pages: Vec<usize> = self.occupied.iter().collect();
        for page in pages {
            let is_reused = self.spread(page).is_some() && source.spread(page).is_some();
            if !is_reused && let Some(old) = self.vacate(page) {
                self.slabs.recycle(old.values);
            }
        }
        for page in source.dense.iter() {
            let from = source.block(page).expect("it is in the set of dense pages");
            let before = self.state(page).1;
            let fresh = match self.block(page) {
                Some(_) => None,
                None => self.new_block(source.state(page).0, from.len, &mut Vec::new()),
            };
            if from.spread && self.needs_drop() {
                // Run by run, so that a panic leaves each finished clone in the pool's care.
                self.set_block(page, fresh);
                self.occupied.set(page, true);
                let to = self.pages[page].dense.as_mut().expect("just set");
                for run in from.mask.runs() {
                    let slot = run.start as usize;
                    // SAFETY: both blocks are spread, and the run is present only in `from`.
                    unsafe { clone(from.values.slot(slot), to.values.slot(slot), run.len()) };
                    to.open(run.start, run.len() as u32);
                    self.len += run.len() as u32;
                }
            } else {
                let values = &fresh.as_deref().or(self.block(page)).expect("it has one").values;
                let layout = if from.spread { from.mask } else { Mask::of(0..from.len) };
                for run in layout.runs() {
                    let slot = run.start as usize;
                    // SAFETY: the block has the layout of `from`, which fills these slots. Any
                    // value that is overwritten has no destructor.
                    unsafe { clone(from.values.slot(slot), values.slot(slot), run.len()) };
                }
                if fresh.is_some() {
                    self.set_block(page, fresh);
                }
                self.block_mut(page).expect("it has one").copy_mask(from);
                self.len = self.len - before + from.len;
            }
            self.note(page, before);
        }
        for from in source.regions.iter().filter(|from| !from.indexes.is_empty()) {
            let to = self.region(page_of(from.indexes[0].get()));
            let len = from.indexes.len();
            to.values.resize(len);
            // SAFETY: `from` holds `len` packed values, and `to` is empty with room for them.
            unsafe { clone(from.values.slot(0), to.values.slot(0), len) };
            (to.indexes, to.starts) = (from.indexes.clone(), from.starts);
            self.len += len as u32;
            for same in from.indexes.chunk_by(|a, b| page_of(a.get()) == page_of(b.get())) {
                self.occupied.set(page_of(same[0].get()), true);
            }
        }
    }
}
