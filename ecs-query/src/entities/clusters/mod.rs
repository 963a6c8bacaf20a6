//! What decides the eid of a clustered entity: the declarations, and the blocks of eids that are
//! open.
//!
//! All of it is game state. It changes only on events that every peer sees alike, and never in
//! compaction. Nothing here knows an index: `entities/reserve.rs` keeps the column in step.

mod blocks;
mod declarations;

pub(crate) use blocks::{Block, BlockOwner, Blocks};
pub(crate) use declarations::{Declaration, Declarations};

/// A world has this from its first declaration.
#[derive(Clone, Default)]
pub(crate) struct Clusters {
    /// Checkpoints and clones share it.
    pub(crate) declared: std::sync::Arc<Declarations>,
    pub(crate) blocks: Blocks,
}

impl Clusters {
    /// Whether the blocks take more eids than a world with `live` entities should keep for them.
    /// That bounds what abandoned groups cost.
    #[inline]
    pub(crate) fn is_over_budget(&self, live: u32) -> bool {
        let for_types = (self.declared.all().len() as u64 + 1) * u64::from(Block::LARGEST);
        self.blocks.weight() > for_types + u64::from(live) * u64::from(Block::SMALLEST)
    }
}
