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
/// Scattered values are handled so many at a time, with a share of the prefetching in between.
const STRETCH: usize = 16;

/// Where a pool has some values of a page.
#[derive(Clone, Copy)]
enum Picked<'a> {
    /// So many from an address.
    Run(*mut u8, usize),
    /// These slots of a block.
    Slots(*mut u8, &'a [u16]),
}

impl Picked<'_> {
    /// Appends clones of the values to `stash`, and returns the address of those.
    ///
    /// # Safety
    /// Both must hold the type that `clones` is for, and nobody may be writing to the values.
    #[inline(always)]
    unsafe fn clone_to(self, stash: &mut Stash, clones: Clones) -> *mut u8 {
        // SAFETY: the caller vouches for it.
        unsafe {
            match self {
                Picked::Run(from, count) => stash.append(count, |to| clones.run(from, to, count)),
                Picked::Slots(block, slots) => {
                    stash.append(slots.len(), |to| clones.slots(block, slots, to))
                }
            }
        }
    }

    /// Swaps at most `most` of the values with those that lie side by side at `others`, and returns
    /// their number.
    ///
    /// # Safety
    /// Both must be of one type and of this size, and nothing may refer to them.
    #[inline(always)]
    unsafe fn swap(self, others: *mut u8, most: usize, size: usize) -> usize {
        let others = others.cast::<MaybeUninit<u8>>();
        let (Picked::Run(first, _) | Picked::Slots(first, _)) = self;
        // SAFETY: the caller vouches for both sides.
        let swap = |own: usize, other: usize, bytes: usize| unsafe {
            ptr::swap_nonoverlapping(first.add(own).cast(), others.add(other), bytes)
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

/// Calls `visit` with where each slot begins, where it would in a list of its own, and the size.
#[inline(always)]
fn for_each_slot(slots: &[u16], size: usize, visit: impl Fn(usize, usize, usize)) {
    for (at, &slot) in slots.iter().enumerate() {
        visit(usize::from(slot) * size, at * size, size);
    }
}

/// The scattered values of one page, in each of `N` pools.
struct Scattered<const N: usize> {
    /// It is 0 if the page is better taken run by run.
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

    /// Becomes those of a page, or none. It panics unless each pool has them all.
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

    /// Asks for the values at these positions, as far as it has any. A processor does not foresee
    /// steps of uneven length, and would take twice as long.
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

/// Calls `visit` with where each of `pools` has the values of `pages`, some at a time. It panics
/// unless each has them all.
#[inline(always)]
fn pick<const N: usize>(
    pools: [&RawPool; N],
    pages: &[(usize, Mask)],
    mut visit: impl FnMut([Picked<'_>; N]),
) {
    let [mut own, mut next] = [&mut { Scattered::NONE }, &mut { Scattered::NONE }];
    let size = pools[0].shape.layout.size();
    next.find(pools, pages.first());
    for (at, &(page, ref offsets)) in pages.iter().enumerate() {
        std::mem::swap(&mut own, &mut next);
        if let Some(&(later, _)) = pages.get(at + 3) {
            pools.into_iter().for_each(|pool| pool.prefetch_block(later));
        }
        next.find(pools, pages.get(at + 1));
        for start in (0..own.count).step_by(STRETCH) {
            let end = own.count.min(start + STRETCH);
            next.prefetch(start..end, size);
            let mut picked = [Picked::Run(ptr::null_mut(), 0); N];
            for (side, picked) in picked.iter_mut().enumerate() {
                *picked = Picked::Slots(own.blocks[side], &own.slots(side)[start..end]);
            }
            visit(picked);
        }
        next.prefetch(own.count..next.count, size);
        for run in offsets.runs().take_while(|_| own.count == 0) {
            let first = |pool: &RawPool| pool.get(page_start(page) + run.start);
            visit(pools.map(|pool| Picked::Run(first(pool).expect("it is covered"), run.len())));
        }
    }
}

/// These take some offsets of a page, or of ascending pages, and go through them in order.
impl RawPool {
    /// Appends clones of its values to `stash`.
    ///
    /// # Panics
    /// If it lacks one, or if a clone does.
    ///
    /// # Safety
    /// Both must hold the type that `clones` is for, and nobody may be writing to the pool.
    pub unsafe fn clone_to(&self, pages: &[(usize, Mask)], stash: &mut Stash, clones: Clones) {
        dispatch(
            self,
            stash,
            #[inline(always)]
            // SAFETY: the caller vouches for it.
            |pool, stash| unsafe {
                pick(
                    [pool],
                    pages,
                    #[inline(always)]
                    |[own]| _ = own.clone_to(stash, clones),
                )
            },
        );
    }

    /// Swaps its values with those of `stash`, as far as that has any.
    ///
    /// # Panics
    /// If it lacks one.
    ///
    /// # Safety
    /// Both must hold one type.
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
                    |[own]| {
                        // SAFETY: the stash has so many more, and both are borrowed exclusively.
                        let count = unsafe { own.swap(others, left, size) };
                        (others, left) = (others.wrapping_add(count * size), left - count);
                    },
                )
            },
        );
    }

    /// Replaces its values with clones of those that `source` has there, and appends the old ones
    /// to `stash`. It takes two thirds of the time of [`clone_to`](Self::clone_to) and
    /// [`swap`](Self::swap).
    ///
    /// # Panics
    /// If either lacks one, or if a clone does. If `stash` was empty, a swap then undoes it.
    ///
    /// # Safety
    /// All must hold the type that `clones` is for, and nobody may be writing to `source`.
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
            // SAFETY: both sides pick as many, and the caller vouches for the rest.
            |pools, stash| unsafe {
                pick(
                    pools,
                    pages,
                    #[inline(always)]
                    |[theirs, own]| {
                        own.swap(theirs.clone_to(stash, clones), usize::MAX, size);
                    },
                )
            },
        );
    }

    /// Moves its values to the end of `stash`.
    ///
    /// # Panics
    /// If it lacks one. Nothing changes.
    ///
    /// # Safety
    /// Both must hold one type.
    pub unsafe fn move_to(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        assert!(offsets.is_empty() || self.covers(page, offsets) == Some(true));
        for run in offsets.runs() {
            let first = self.get(page_start(page) + run.start).expect("it is covered");
            // SAFETY: the values of a run are adjacent, and are forgotten below.
            unsafe { stash.append_moved(first, run.len()) };
        }
        self.forget_in(page, offsets);
    }

    /// As [`move_to`](Self::move_to), for one index. It says whether that had a value.
    ///
    /// # Safety
    /// Both must hold one type.
    #[inline]
    pub unsafe fn move_one_to(&mut self, index: u32, stash: &mut Stash) -> bool {
        let Some(value) = self.get(index) else { return false };
        // SAFETY: the value is forgotten next.
        unsafe { stash.append_moved(value, 1) };
        self.forget_one(index);
        true
    }

    /// Gives them the first values of `stash`.
    ///
    /// # Panics
    /// If it has a value there, or the stash has too few.
    ///
    /// # Safety
    /// Both must hold one type.
    pub unsafe fn fill_from(&mut self, page: usize, offsets: &Mask, stash: &mut Stash) {
        let (origin, size) = (page_start(page), self.shape.layout.size());
        for run in offsets.runs() {
            let from = stash.pass(run.len());
            // SAFETY: each new slot gets a value that the stash has forgotten.
            unsafe {
                let slots = self.insert_slots(origin + run.start..origin + run.end);
                ptr::copy_nonoverlapping(from, slots, run.len() * size);
            }
        }
    }
}
