//! Getting chosen values out of a pool and into a stash, and back.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::clone::Clones;
use super::raw::RawPool;
use super::stash::Stash;
use crate::cpu::{dispatch, prefetch};
use crate::mask::{List, Mask, PAGE, page_start};

/// Runs of this length, on average, are quicker to copy whole than value by value.
const LONG_RUN: u32 = 16;
/// Scattered values are visited this many at a time, with some of the next page prefetched in
/// between.
const STRETCH: usize = 16;

/// Where a pool has some values of a page.
#[derive(Clone, Copy)]
enum Picked<'a> {
    /// This many adjacent values, from an address.
    Run(*mut u8, usize),
    /// These slots of a block.
    Slots(*mut u8, &'a [u16]),
}

impl Picked<'_> {
    /// Appends clones of the values to `stash`, and returns the address of the clones.
    ///
    /// # Safety
    /// The values and the stash must be of the type that `clones` is for, and nobody may be writing
    /// to the values.
    #[inline(always)]
    unsafe fn clone_to(self, stash: &mut Stash, clones: Clones) -> *mut u8 {
        // SAFETY: `pick` found a value in each picked slot, and the contract gives their type.
        // `clones` fills all the new slots, or panics and leaves none filled.
        unsafe {
            match self {
                Picked::Run(from, count) => stash.append(count, |to| clones.run(from, to, count)),
                Picked::Slots(block, slots) => {
                    stash.append(slots.len(), |to| clones.slots(block, slots, to))
                }
            }
        }
    }

    /// Swaps at most `most` of the values with the adjacent ones at `others`, and returns how many
    /// it swapped.
    ///
    /// # Safety
    /// `others` must point at that many separate values of the same type, which has this `size`.
    /// Nothing may refer to the values on either side.
    #[inline(always)]
    unsafe fn swap(self, others: *mut u8, most: usize, size: usize) -> usize {
        let others = others.cast::<MaybeUninit<u8>>();
        let (Picked::Run(first, _) | Picked::Slots(first, _)) = self;
        // SAFETY: the offsets below are those of picked values and of the first `most` others,
        // which by the contract are separate and unborrowed.
        let swap = |picked: usize, other: usize, bytes: usize| unsafe {
            ptr::swap_nonoverlapping(first.add(picked).cast(), others.add(other), bytes)
        };
        let slots = match self {
            Picked::Run(_, count) => {
                swap(0, 0, count.min(most) * size);
                return count.min(most);
            }
            Picked::Slots(_, slots) => &slots[..slots.len().min(most)],
        };
        // A loop for each common size, since one for any size is much slower.
        match size {
            4 => for_each_slot(slots, 4, swap),
            8 => for_each_slot(slots, 8, swap),
            12 => for_each_slot(slots, 12, swap),
            16 => for_each_slot(slots, 16, swap),
            24 => for_each_slot(slots, 24, swap),
            32 => for_each_slot(slots, 32, swap),
            _ => for_each_slot(slots, size, swap),
        }
        slots.len()
    }
}

/// Calls `visit` with the byte offset of each slot, its byte offset in a packed list, and `size`.
#[inline(always)]
fn for_each_slot(slots: &[u16], size: usize, visit: impl Fn(usize, usize, usize)) {
    for (at, &slot) in slots.iter().enumerate() {
        visit(usize::from(slot) * size, at * size, size);
    }
}

/// The scattered values of one page, in each of `N` pools.
struct Scattered<const N: usize> {
    /// Zero if the page is better visited run by run.
    count: usize,
    blocks: [*mut u8; N],
    /// The offsets, and for each pool that is packed there, the slots.
    offsets: List,
    ranks: [List; N],
    is_packed: [bool; N],
}

impl<const N: usize> Scattered<N> {
    const NONE: Self = Scattered {
        count: 0,
        blocks: [ptr::null_mut(); N],
        offsets: [0; PAGE as usize + 8],
        ranks: [[0; PAGE as usize + 8]; N],
        is_packed: [false; N],
    };

    /// Locates the values of `page`, if they are scattered. Panics unless each pool has them all.
    #[inline(always)]
    fn find(&mut self, pools: [&RawPool; N], page: Option<&(usize, Mask)>) {
        self.count = 0;
        let Some(&(page, ref offsets)) = page else { return };
        let count = offsets.count();
        let mut is_scattered = offsets.count_runs() * LONG_RUN > count;
        for pool in pools {
            assert!(pool.covers(page, offsets) == Some(true));
            is_scattered &= pool.is_dense(page);
        }
        if !is_scattered {
            return;
        }
        offsets.list(count, &mut self.offsets);
        self.count = count as usize;
        for (side, pool) in pools.into_iter().enumerate() {
            let dense = pool.block(page).expect("it is dense");
            (self.blocks[side], self.is_packed[side]) = (dense.values.slot(0), !dense.spread);
            if !dense.spread {
                for (rank, &offset) in self.ranks[side].iter_mut().zip(&self.offsets[..self.count])
                {
                    *rank = dense.rank(offset.into()) as u16;
                }
            }
        }
    }

    #[inline(always)]
    fn slots(&self, side: usize) -> &[u16] {
        &(if self.is_packed[side] { &self.ranks[side] } else { &self.offsets })[..self.count]
    }

    /// Prefetches the values at those of `positions` that exist. The processor cannot predict
    /// uneven strides, and would take twice as long without this.
    #[inline(always)]
    fn prefetch(&self, positions: Range<usize>, size: usize) {
        // A small value may reach into a second cache line.
        let (end, last) = (positions.end.min(self.count), size.clamp(1, 64) - 1);
        for side in 0..N {
            for &slot in &self.slots(side)[positions.start.min(end)..end] {
                let value = self.blocks[side].wrapping_add(usize::from(slot) * size);
                prefetch(value);
                prefetch(value.wrapping_add(last));
            }
        }
    }
}

/// Calls `visit` with the locations of the values of `pages` in each of `pools`, a few at a time,
/// in order. Panics unless each pool has them all.
#[inline(always)]
fn pick<const N: usize>(
    pools: [&RawPool; N],
    pages: &[(usize, Mask)],
    mut visit: impl FnMut([Picked<'_>; N]),
) {
    let [mut current, mut next] = [&mut { Scattered::NONE }, &mut { Scattered::NONE }];
    let size = pools[0].shape.layout.size();
    next.find(pools, pages.first());
    for (at, &(page, ref offsets)) in pages.iter().enumerate() {
        std::mem::swap(&mut current, &mut next);
        if let Some(&(later, _)) = pages.get(at + 3) {
            pools.into_iter().for_each(|pool| pool.prefetch_block(later));
        }
        next.find(pools, pages.get(at + 1));
        for start in (0..current.count).step_by(STRETCH) {
            let end = current.count.min(start + STRETCH);
            next.prefetch(start..end, size);
            let mut picked = [Picked::Run(ptr::null_mut(), 0); N];
            for (side, picked) in picked.iter_mut().enumerate() {
                *picked = Picked::Slots(current.blocks[side], &current.slots(side)[start..end]);
            }
            visit(picked);
        }
        next.prefetch(current.count..next.count, size);
        for run in offsets.runs().take_while(|_| current.count == 0) {
            let first = |pool: &RawPool| pool.get(page_start(page) + run.start);
            visit(pools.map(|pool| Picked::Run(first(pool).expect("it is covered"), run.len())));
        }
    }
}

/// Each of these takes offsets in one page or in ascending pages, and visits them in order.
impl RawPool {
    /// Appends clones of the values at `pages` to `stash`.
    ///
    /// # Panics
    /// If the pool lacks one of them, or if a clone panics.
    ///
    /// # Safety
    /// The pool and the stash must hold the type that `clones` is for, and nobody may be writing to
    /// the pool.
    pub unsafe fn clone_to(&self, pages: &[(usize, Mask)], stash: &mut Stash, clones: Clones) {
        dispatch(
            self,
            stash,
            #[inline(always)]
            // SAFETY: the picked values are the pool's, so the contract gives their type and
            // excludes writers.
            |pool, stash| unsafe {
                pick(
                    [pool],
                    pages,
                    #[inline(always)]
                    |[picked]| _ = picked.clone_to(stash, clones),
                )
            },
        );
    }

    /// Swaps the values at `pages` with those of `stash`, until the stash has no more.
    ///
    /// # Panics
    /// If the pool lacks one of them.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    pub unsafe fn swap(&mut self, pages: &[(usize, Mask)], stash: &mut Stash) {
        let size = self.shape.layout.size();
        dispatch(
            &*self,
            stash.contents(),
            #[inline(always)]
            |pool, (mut others, mut left)| {
                pick(
                    [pool],
                    pages,
                    #[inline(always)]
                    |[picked]| {
                        // SAFETY: the stash has `left` more values at `others`, of the pool's type
                        // by the contract. Both are borrowed exclusively.
                        let count = unsafe { picked.swap(others, left, size) };
                        (others, left) = (others.wrapping_add(count * size), left - count);
                    },
                )
            },
        );
    }

    /// Replaces the values at `pages` with clones of those that `source` has there, and appends the
    /// old ones to `stash`. It takes two thirds of the time of [`clone_to`](Self::clone_to) and
    /// [`swap`](Self::swap).
    ///
    /// # Panics
    /// If either pool lacks one of the values, or if a clone panics. If `stash` was empty,
    /// [`swap`](Self::swap) then undoes the changes.
    ///
    /// # Safety
    /// Both pools and the stash must hold the type that `clones` is for, and nobody may be writing
    /// to `source`.
    pub unsafe fn renew_from(
        &mut self,
        source: &RawPool,
        pages: &[(usize, Mask)],
        stash: &mut Stash,
        clones: Clones,
    ) {
        let size = self.shape.layout.size();
        dispatch(
            [source, &*self],
            stash,
            #[inline(always)]
            // SAFETY: `pick` gives as many values from each pool, so each old value has a clone to
            // swap with. The contract gives the type and excludes writers to `source`, and the rest
            // is borrowed exclusively.
            |pools, stash| unsafe {
                pick(
                    pools,
                    pages,
                    #[inline(always)]
                    |[new, old]| {
                        old.swap(new.clone_to(stash, clones), usize::MAX, size);
                    },
                )
            },
        );
    }

    /// Moves the values at these offsets of `page` to the end of `stash`.
    ///
    /// # Panics
    /// If the pool lacks one of them. Nothing changes.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    pub unsafe fn move_to(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        assert!(offsets.is_empty() || self.covers(page, offsets) == Some(true));
        for run in offsets.runs() {
            let first = self.get(page_start(page) + run.start).expect("it is covered");
            // SAFETY: the values of a run are adjacent, and are forgotten below.
            unsafe { stash.append_moved(first, run.len()) };
        }
        self.forget_in(page, offsets);
    }

    /// As [`move_to`](Self::move_to), for one index. Returns whether the index had a value.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    #[inline]
    pub unsafe fn move_one_to(&mut self, index: u32, stash: &mut Stash) -> bool {
        let Some(value) = self.get(index) else { return false };
        // SAFETY: the value is forgotten next.
        unsafe { stash.append_moved(value, 1) };
        self.forget_one(index);
        true
    }

    /// Moves the first values of `stash` to these offsets of `page`.
    ///
    /// # Panics
    /// If the pool has a value there, or the stash has too few.
    ///
    /// # Safety
    /// The pool and the stash must hold the same type.
    pub unsafe fn fill_from(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        let (origin, size) = (page_start(page), self.shape.layout.size());
        for run in offsets.runs() {
            let from = stash.forget_front(run.len());
            // SAFETY: each new slot gets a value that the stash has forgotten.
            unsafe {
                let slots = self.insert_slots(origin + run.start..origin + run.end);
                ptr::copy_nonoverlapping(from, slots, run.len() * size);
            }
        }
    }
}
