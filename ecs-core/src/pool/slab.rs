//! Where a spread block gets its memory.
//!
//! Processors prefetch well only along one long stretch of memory, so the spread blocks of a large
//! pool are cut from *slabs*. With separate allocations, a pass over a million values takes twice
//! as long.

use std::alloc::Layout;

use super::buffer::ValueBuffer;
use crate::mask::PAGE;
use crate::page_set::PageSet;

/// Blocks in a slab. A pool fills half as many before it gets its first, which bounds the waste.
const BLOCKS: usize = u16::BITS as usize;
/// Blocks of larger values than this are long enough for the prefetcher without a slab.
const LARGEST_VALUE: usize = 128;

#[derive(Debug)]
struct Slab {
    values: ValueBuffer,
    /// A bit for each block that is lent.
    lent: u16,
    /// The page that has each lent block.
    pages: [u16; BLOCKS],
}

/// The slabs of one pool. They must outlive every use of the blocks that they lend.
#[derive(Debug, Default)]
pub(super) struct Slabs {
    slabs: Vec<Option<Slab>>,
    /// The slabs that have a block to lend.
    roomy: PageSet,
    /// The positions in `slabs` that are `None`.
    unused: Vec<usize>,
    /// How many blocks are not lent.
    idle: usize,
}

/// Whether a pool of `len` values should give up its slabs. The threshold is below the size at
/// which a pool gets its first slab, so that it cannot thrash.
fn is_small(len: u32) -> bool {
    (len as usize) < BLOCKS * PAGE as usize * 3 / 8
}

/// The slab that lent this buffer, and the number of the block within it.
fn slab_and_block(values: &ValueBuffer) -> Option<(usize, usize)> {
    values
        .slab_block()
        .map(|slab_block| (slab_block as usize / BLOCKS, slab_block as usize % BLOCKS))
}

impl Slabs {
    /// Memory for a spread block, in a pool that holds `len` values.
    pub(super) fn take(&mut self, item: Layout, len: u32) -> ValueBuffer {
        let is_large = len as usize >= BLOCKS * PAGE as usize / 2 && item.size() <= LARGEST_VALUE;
        let Some(at) = self.roomy.next(0).or_else(|| is_large.then(|| self.add(item))) else {
            return ValueBuffer::new(item, PAGE as usize);
        };
        let slab = self.slabs[at].as_mut().expect("it has room");
        let block = slab.lent.trailing_ones() as usize;
        slab.lent |= 1 << block;
        self.idle -= 1;
        self.roomy.set(at, slab.lent != u16::MAX);
        slab.values.lend(block * PAGE as usize, PAGE as usize, (at * BLOCKS + block) as u32)
    }

    fn add(&mut self, item: Layout) -> usize {
        let at = self.unused.pop().unwrap_or(self.slabs.len());
        self.slabs.resize_with(self.slabs.len().max(at + 1), || None);
        let values = ValueBuffer::new(item, BLOCKS * PAGE as usize);
        self.slabs[at] = Some(Slab { values, lent: 0, pages: [0; BLOCKS] });
        self.idle += BLOCKS;
        at
    }

    /// Records that `page` has a block with this memory.
    pub(super) fn assign(&mut self, values: &ValueBuffer, page: usize) {
        if let Some((at, block)) = slab_and_block(values) {
            self.slabs[at].as_mut().expect("it lent the block").pages[block] = page as u16;
        }
    }

    /// Takes back the memory of a block of any kind.
    pub(super) fn recycle(&mut self, values: ValueBuffer) {
        let Some((at, block)) = slab_and_block(&values) else { return };
        self.slabs[at].as_mut().expect("it lent the block").lent &= !(1 << block);
        self.idle += 1;
        self.roomy.set(at, true);
        // The last slab with room stays, or a pool at its boundary would allocate every frame.
        if self.idle > BLOCKS {
            self.free_if_idle(at);
        }
    }

    pub(super) fn free_if_idle(&mut self, at: usize) {
        if self.slabs[at].take_if(|slab| slab.lent == 0).is_some() {
            self.roomy.set(at, false);
            self.unused.push(at);
            self.idle -= BLOCKS;
        }
    }

    /// A slab that a pool of `len` values should empty. An eighth of the blocks may be idle, so
    /// that a streaming pool does not move blocks out of slabs that it will soon fill again.
    pub(super) fn surplus(&self, len: u32) -> Option<usize> {
        let blocks = (self.slabs.len() - self.unused.len()) * BLOCKS;
        if is_small(len) {
            self.slabs.iter().rposition(Option::is_some)
        } else {
            (self.idle >= BLOCKS.max(blocks / 8)).then(|| self.roomy.end() - 1)
        }
    }

    /// A page that has a block of this slab.
    pub(super) fn any_page_in(&self, at: usize) -> Option<usize> {
        let slab = self.slabs[at].as_ref()?;
        slab.pages.get(slab.lent.trailing_zeros() as usize).map(|&page| page.into())
    }

    /// Memory for a block that leaves slab `at`, which `surplus` chose.
    pub(super) fn take_below(&mut self, at: usize, item: Layout, len: u32) -> ValueBuffer {
        if is_small(len) {
            return ValueBuffer::new(item, PAGE as usize);
        }
        // A whole slab's worth of blocks is idle. `at` is the last slab with idle blocks and has
        // fewer than that, so an earlier slab has one.
        debug_assert!(self.roomy.next(0).is_some_and(|first| first < at));
        self.take(item, len)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.slabs.len() == self.unused.len()
    }

    /// Panics unless the slabs' records of lent blocks and their pages agree with `blocks`.
    pub(super) fn check<'a>(&self, blocks: impl Iterator<Item = (usize, &'a ValueBuffer)>) {
        let mut lent = vec![0u16; self.slabs.len()];
        for (page, values) in blocks {
            if let Some((at, block)) = slab_and_block(values) {
                assert_eq!(self.slabs[at].as_ref().map(|s| s.pages[block].into()), Some(page));
                lent[at] |= 1 << block;
            }
        }
        for (at, slab) in self.slabs.iter().enumerate() {
            assert_eq!(slab.as_ref().map_or(0, |slab| slab.lent), lent[at]);
            assert_eq!(self.roomy.contains(at), slab.is_some() && lent[at] != u16::MAX);
        }
        let idle = self.slabs.iter().flatten().map(|slab| slab.lent.count_zeros() as usize);
        assert_eq!(self.idle, idle.sum());
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.slabs.iter().flatten().map(|slab| slab.values.heap_bytes()).sum::<usize>()
            + self.slabs.capacity() * size_of::<Option<Slab>>()
            + self.unused.capacity() * size_of::<usize>()
            + self.roomy.heap_bytes()
    }
}
