//! The block of eids that each cluster is filling, in each of its groups.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use ecs_core::raw::PAGE;
use hashbrown::HashMap;

/// The owner of a block: a cluster, either within one group or outside any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BlockOwner(u64);

impl BlockOwner {
    #[inline]
    pub(crate) fn new(cluster: u32, group: Option<u32>) -> BlockOwner {
        BlockOwner(u64::from(cluster) << 33 | group.map_or(0, |group| u64::from(group) + 1))
    }

    pub(crate) fn cluster(self) -> u32 {
        (self.0 >> 33) as u32
    }

    pub(crate) fn group(self) -> Option<u32> {
        (self.0 % (1 << 33)).checked_sub(1).map(|group| group as u32)
    }
}

/// The `size` eids below `end`, of which the last `left` are still reserved. A full block stays
/// until the next block replaces it, since its size decides the next one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) end: u64,
    pub(crate) size: u16,
    pub(crate) left: u16,
}

impl Block {
    /// A group's first block. A larger one would waste more on groups that never grow.
    pub(crate) const SMALLEST: u16 = 8;
    /// A block without a group: a page, so that a pass has one long run in each.
    pub(crate) const LARGEST: u16 = PAGE as u16;
    /// Where a group's blocks stop doubling, unless groups are large. Larger blocks make a
    /// selection quicker, and leave more slots unused at the end of each group.
    const USUAL_FORMAT: u16 = 32;
    /// In large groups, blocks stop doubling at the size of the average group divided by this.
    const PARTS: u32 = 8;

    /// The eids that are still reserved.
    #[inline]
    pub(crate) fn unused(self) -> Range<u64> {
        self.end - u64::from(self.left)..self.end
    }
}

#[derive(Clone, Default)]
pub(crate) struct Blocks {
    by_owner: HashMap<BlockOwner, Block>,
    /// By their ends, which is the order in which they were opened.
    by_age: BTreeMap<u64, BlockOwner>,
    /// The sum of their sizes.
    weight: u64,
}

impl Blocks {
    #[inline]
    pub(crate) fn get(&self, owner: BlockOwner) -> Option<Block> {
        self.by_owner.get(&owner).copied()
    }

    #[inline]
    pub(crate) fn weight(&self) -> u64 {
        self.weight
    }

    /// The blocks, oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (BlockOwner, Block)> {
        self.by_age.values().map(|&owner| (owner, self.by_owner[&owner]))
    }

    /// Uses up the next eid of a block, if it has one left. Returns the block as it was.
    #[inline]
    pub(crate) fn advance(&mut self, owner: BlockOwner) -> Option<Block> {
        let block = self.by_owner.get_mut(&owner).filter(|block| block.left > 0)?;
        Some(std::mem::replace(block, Block { left: block.left - 1, ..*block }))
    }

    /// The size of an owner's next block, in a world with `live` entities.
    pub(crate) fn next_size(&self, owner: BlockOwner, live: u32) -> u16 {
        if owner.group().is_none() {
            return Block::LARGEST;
        }
        let Some(last) = self.get(owner) else { return Block::SMALLEST };
        let share = live / self.by_owner.len() as u32 / Block::PARTS;
        (2 * last.size).min(share.clamp(Block::USUAL_FORMAT.into(), Block::LARGEST.into()) as u16)
    }

    /// Gives a block to an owner that has none. No other block has its end.
    pub(crate) fn insert(&mut self, owner: BlockOwner, block: Block) {
        self.by_owner.insert(owner, block);
        self.by_age.insert(block.end, owner);
        self.weight += u64::from(block.size);
    }

    pub(crate) fn remove(&mut self, owner: BlockOwner) -> Option<Block> {
        let block = self.by_owner.remove(&owner)?;
        self.by_age.remove(&block.end);
        self.weight -= u64::from(block.size);
        Some(block)
    }

    /// Frees the table's room if most of it is unused.
    pub(crate) fn trim(&mut self) {
        if self.by_owner.allocation_size() > (4 * self.by_owner.len() + 64) * Self::ENTRY_BYTES {
            self.by_owner.shrink_to_fit();
        }
    }

    const ENTRY_BYTES: usize = size_of::<(BlockOwner, Block)>();

    /// An estimate, which assumes that the tree's nodes are half full.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.by_owner.allocation_size() + 2 * self.by_age.len() * size_of::<(u64, BlockOwner)>()
    }
}
