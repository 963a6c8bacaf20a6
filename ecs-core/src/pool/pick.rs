//! Locating chosen values of a pool, as runs or as lists of slots, with prefetching.

use std::ops::Range;
use std::ptr;

use super::raw::RawPool;
use crate::cpu::prefetch;
use crate::mask::{List, Mask, PAGE, page_start};

/// Runs of this length, on average, are quicker to copy whole than value by value.
const LONG_RUN: u32 = 16;
/// Scattered values are visited this many at a time, with some of the next page prefetched in
/// between.
const STRETCH: usize = 16;

/// Where a pool has some values of a page.
#[derive(Clone, Copy)]
pub(super) enum Picked<'a> {
    /// This many adjacent values, from an address.
    Run(*mut u8, usize),
    /// These slots of a block.
    Slots(*mut u8, &'a [u16]),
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
pub(super) fn pick<const N: usize>(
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
