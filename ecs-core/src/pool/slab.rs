//! Where a spread block gets its memory.
//!
//! Processors prefetch well only along one long stretch of memory, so the spread blocks of a large
//! pool are cut from *slabs*. With separate allocations, a pass over a million values takes twice
//! as long.

use std::alloc::Layout;

use super::values::Values;
use crate::mask::PAGE;
use crate::page_set::PageSet;

/// Blocks in a slab. A pool fills half as many before it gets its first, which bounds the waste.
const BLOCKS: usize = u16::BITS as usize;
/// Blocks of values larger than this are long stretches by themselves.
const LARGEST_VALUE: usize = 128;

#[derive(Debug)]
struct Slab {
    values: Values,
    /// A bit for each block that is lent.
    lent: u16,
}

/// The slabs of one pool. They must outlive the use of what they lend.
#[derive(Debug, Default)]
pub(super) struct Slabs {
    slabs: Vec<Option<Slab>>,
    /// The slabs that have a block to lend.
    roomy: PageSet,
    /// The positions in `slabs` that hold none.
    unused: Vec<usize>,
}

impl Slabs {
    /// Memory for a spread block, in a pool that holds `len` values.
    pub(super) fn take(&mut self, item: Layout, len: u32) -> Values {
        let is_large = len as usize >= BLOCKS * PAGE as usize / 2 && item.size() <= LARGEST_VALUE;
        let Some(at) = self.roomy.next(0).or_else(|| is_large.then(|| self.add(item))) else {
            return Values::new(item, PAGE as usize);
        };
        let slab = self.slabs[at].as_mut().expect("it has room");
        let block = slab.lent.trailing_ones() as usize;
        slab.lent |= 1 << block;
        self.roomy.set(at, slab.lent != u16::MAX);
        slab.values.lend(block * PAGE as usize, PAGE as usize, (at * BLOCKS + block) as u32)
    }

    fn add(&mut self, item: Layout) -> usize {
        let at = self.unused.pop().unwrap_or(self.slabs.len());
        self.slabs.resize_with(self.slabs.len().max(at + 1), || None);
        self.slabs[at] = Some(Slab { values: Values::new(item, BLOCKS * PAGE as usize), lent: 0 });
        at
    }

    /// Takes back the memory of a block of any kind.
    pub(super) fn recycle(&mut self, values: Values) {
        let Some(ticket) = values.ticket() else { return };
        let (at, block) = (ticket as usize / BLOCKS, ticket as usize % BLOCKS);
        self.roomy.set(at, false);
        let slab = self.slabs[at].as_mut().expect("it lent the block");
        slab.lent &= !(1 << block);
        // The last slab with room stays, or a pool at its boundary would allocate every frame.
        if slab.lent == 0 && self.roomy.next(0).is_some() {
            self.slabs[at] = None;
            self.unused.push(at);
        } else {
            self.roomy.set(at, true);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slabs.is_empty()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.slabs.iter().flatten().map(|slab| slab.values.heap_bytes()).sum::<usize>()
            + self.slabs.capacity() * size_of::<Option<Slab>>()
            + self.unused.capacity() * size_of::<usize>()
            + self.roomy.heap_bytes()
    }
}
