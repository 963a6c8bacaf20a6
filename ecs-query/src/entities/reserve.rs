//! Opening, filling and closing the blocks of clusters.
//!
//! Exactly the unused eids of the blocks have reserved indexes. Every choice here depends only on
//! counts of live, unloaded and reserved entities, which no compaction changes.

use std::ops::Range;
use std::sync::Arc;

use ecs_core::Index;
use ecs_core::raw::Bits;
use ecs_eid::Eid;

use super::{Block, BlockOwner, Clusters, Declaration, Declarations, Entities};
use crate::error::Error;
use crate::sets::EidRuns;
use crate::store::Stores;
use crate::types::Descriptor;

impl Entities {
    #[inline(always)]
    pub(crate) fn clusters(&self) -> Option<&Clusters> {
        self.clusters.as_deref()
    }

    /// Declares a cluster, or changes whether it has a block for each group.
    pub(crate) fn declare_cluster(&mut self, of: &Descriptor, is_in_groups: bool) {
        let Clusters { declared, blocks } = &mut **self.clusters.get_or_insert_default();
        let Some(cluster) = declared.find(of.key(), of.name()) else {
            let (key, name) = (Some(of.key()), of.name().into());
            return Arc::make_mut(declared).push(Declaration { key, name, is_in_groups });
        };
        if declared.all()[cluster as usize].is_in_groups != is_in_groups {
            Arc::make_mut(declared).set_in_groups(cluster, is_in_groups);
            let owners = blocks.iter().map(|(owner, _)| owner);
            let outdated: Vec<_> = owners.filter(|owner| owner.cluster() == cluster).collect();
            outdated.into_iter().for_each(|owner| self.close_block(owner));
        }
    }

    /// Spawns an entity in a world with clusters, and returns its eid and index. Without an owner,
    /// or without room for a block, it takes the next eid of the counter.
    #[inline]
    pub(crate) fn spawn_for(
        &mut self,
        owner: Option<BlockOwner>,
        stores: &mut Stores,
    ) -> Result<(Eid, u32), Error> {
        let top = self.column.next();
        let spawned = self.spawn_in_block_or_on_top(owner, stores)?;
        if self.births.is_some() {
            self.note_birth(spawned.0, top);
        }
        Ok(spawned)
    }

    #[inline]
    fn spawn_in_block_or_on_top(
        &mut self,
        owner: Option<BlockOwner>,
        stores: &mut Stores,
    ) -> Result<(Eid, u32), Error> {
        if let Some(owner) = owner
            && let Some(spawned) = self.fill_block(owner).or_else(|| self.open_block(owner, stores))
        {
            return Ok(spawned);
        }
        self.ready(stores)?;
        let spawned = self.spawn();
        self.close_surplus_blocks();
        Ok(spawned)
    }

    #[inline]
    fn fill_block(&mut self, owner: BlockOwner) -> Option<(Eid, u32)> {
        let before = self.clusters.as_mut()?.blocks.advance(owner)?;
        let eid = before.unused().start;
        if let Some(journal) = &mut self.journal {
            journal.note_block(owner, Some(before));
            journal.note_spawn(eid);
        }
        let index = self.column.any_index_or_none(eid);
        self.column.space_mut().claim(index);
        Some((Eid::new(eid).expect("no block has the eid 0"), index))
    }

    /// Replaces an owner's full block, and spawns in the new one.
    #[inline(never)]
    fn open_block(&mut self, owner: BlockOwner, stores: &mut Stores) -> Option<(Eid, u32)> {
        let size = self.clusters()?.blocks.next_size(owner, self.space().len());
        if self.space().reserved_len() + u32::from(size) > self.most_reserved() {
            return None;
        }
        self.make_room(size.into(), stores).ok()?;
        self.column.reserve(size.into());
        let blocks = &mut self.clusters.as_mut()?.blocks;
        let full = blocks.remove(owner);
        blocks.insert(owner, Block { end: self.column.next().get(), size, left: size });
        self.journal.iter_mut().for_each(|journal| journal.note_block(owner, full));
        let spawned = self.fill_block(owner);
        self.close_surplus_blocks();
        spawned
    }

    /// Half of the indexes that no entity has. Compaction needs the other half to stay rare.
    #[inline]
    fn most_reserved(&self) -> u32 {
        (Index::LIMIT - self.space().kept()) / 2
    }

    /// Closes the oldest blocks while there are more than the world should keep.
    #[inline(always)]
    pub(super) fn close_surplus_blocks(&mut self) {
        if self.clusters.is_some() {
            self.close_oldest_blocks(self.most_reserved());
        }
    }

    #[inline(never)]
    fn close_oldest_blocks(&mut self, most_reserved: u32) {
        while let Some(clusters) = self.clusters()
            && (clusters.is_over_budget(self.space().len())
                || self.space().reserved_len() > most_reserved)
        {
            // The blocks of groups go first, or churn in groups would break up every type's block.
            let owners = || clusters.blocks.iter().map(|(owner, _)| owner);
            let oldest = owners().find(|owner| owner.group().is_some()).or_else(|| owners().next());
            self.close_block(oldest.expect("some block takes that room"));
        }
    }

    /// Closes the blocks of groups that are despawned or unloaded as a whole.
    pub(crate) fn close_blocks_in(&mut self, groups: &[u32]) {
        let Some(declared) = self.clusters().map(|clusters| clusters.declared.clone()) else {
            return;
        };
        for &group in groups {
            for (cluster, _) in
                (0..).zip(declared.all()).filter(|(_, declaration)| declaration.is_in_groups)
            {
                self.close_block(BlockOwner::new(cluster, Some(group)));
            }
        }
    }

    /// Closes every block if `count` more entities need their indexes, and returns those blocks.
    #[inline]
    pub(crate) fn close_blocks_for(&mut self, count: u32) -> Vec<(BlockOwner, Block)> {
        let (free, reserved) = (Index::LIMIT - self.space().kept(), self.space().reserved_len());
        if count <= free && count > free - reserved { self.close_all_blocks() } else { Vec::new() }
    }

    #[cold]
    pub(super) fn close_all_blocks(&mut self) -> Vec<(BlockOwner, Block)> {
        let all: Vec<_> =
            self.clusters().into_iter().flat_map(|clusters| clusters.blocks.iter()).collect();
        all.iter().for_each(|&(owner, _)| self.close_block(owner));
        all
    }

    /// Undoes [`close_blocks_for`](Self::close_blocks_for), once there is room again.
    pub(crate) fn reopen_blocks(&mut self, closed: Vec<(BlockOwner, Block)>, stores: &mut Stores) {
        let Some(clusters) = &mut self.clusters else { return };
        closed.iter().for_each(|&(owner, block)| clusters.blocks.insert(owner, block));
        self.reserve_again(&closed.iter().map(|(_, block)| block.unused()).collect(), stores);
    }

    /// Gives up an owner's block, if it has one. Its unused eids are never handed out.
    fn close_block(&mut self, owner: BlockOwner) {
        let Some(blocks) = self.clusters.as_mut().map(|clusters| &mut clusters.blocks) else {
            return;
        };
        let Some(block) = blocks.remove(owner) else { return };
        blocks.trim();
        self.journal.iter_mut().for_each(|journal| journal.note_block(owner, Some(block)));
        self.unreserve(block.unused());
    }

    /// Makes the indexes of reserved eids dead, and holds them for a rollback.
    pub(super) fn unreserve(&mut self, eids: Range<u64>) {
        let mut runs = smallvec::SmallVec::<[Range<u32>; 2]>::new();
        self.column.for_each_span(eids.start, eids.end - eids.start, |_, bits, index| {
            runs.push(index..index + bits.count_ones());
        });
        for run in runs {
            self.column.space_mut().unreserve(run.clone());
            run.for_each(|index| self.hold(index));
        }
    }

    /// Gives reserved indexes to eids that have dead ones or none. There is room for them.
    fn reserve_again(&mut self, eids: &EidRuns, stores: &mut Stores) {
        let mut scratch = Bits::new();
        self.open_indexes(eids, stores, &mut scratch).expect("they fitted before");
        self.reserve_unloaded(eids, &mut scratch);
    }

    /// Makes the unloaded indexes of `eids` reserved. `scratch` is empty.
    pub(super) fn reserve_unloaded(&mut self, eids: &EidRuns, scratch: &mut Bits) {
        eids.select_unloaded(&self.column, scratch);
        self.column.space_mut().reserve(scratch);
    }

    /// Whether no spawn will hand this eid out: the counter has passed it, and no block has it
    /// left.
    #[inline]
    pub(crate) fn is_past(&self, eid: Eid) -> bool {
        eid < self.column.next()
            && !self.space().reserved().contains(self.column.any_index_or_none(eid.get()))
    }

    /// Makes the declarations and some of the blocks those of a checkpoint. The caller updates
    /// their indexes.
    pub(super) fn put_blocks_back(
        &mut self,
        declared: Option<&Arc<Declarations>>,
        blocks: impl Iterator<Item = (BlockOwner, Option<Block>)> + Clone,
    ) {
        let Some(declared) = declared else { return self.clusters = None };
        let clusters = self.clusters.get_or_insert_default();
        clusters.declared = declared.clone();
        // On another branch of history, another owner's block may have had the same end.
        blocks.clone().for_each(|(owner, _)| _ = clusters.blocks.remove(owner));
        for (owner, block) in blocks.filter_map(|(owner, block)| Some((owner, block?))) {
            clusters.blocks.insert(owner, block);
        }
        clusters.blocks.trim();
    }

    /// Notes every block in the journal, before it is removed. If `is_new`, each has just been
    /// added.
    pub(super) fn note_all_blocks(&mut self, is_new: bool) {
        if let (Some(journal), Some(clusters)) = (&mut self.journal, &self.clusters) {
            for (owner, block) in clusters.blocks.iter() {
                journal.note_block(owner, (!is_new).then_some(block));
            }
        }
    }

    /// Panics unless exactly the unused eids of the blocks are reserved.
    pub(super) fn check_blocks(&self) {
        let blocks = self.clusters().into_iter().flat_map(|clusters| clusters.blocks.iter());
        let unused: EidRuns = blocks.map(|(_, block)| block.unused()).collect();
        assert_eq!(unused, EidRuns::at(self.space().reserved(), &self.column));
        assert!(
            self.clusters().is_none_or(|clusters| !clusters.is_over_budget(self.space().len()))
        );
    }
}

#[cfg(feature = "serde")]
impl Entities {
    /// Reserves a run of eids, from the next one or above, in a world that is being read. They fit.
    pub(crate) fn load_reserved(&mut self, first: Eid, count: u32) {
        self.column.push_run_as(first, count, ecs_core::raw::Occupancy::Reserved);
    }

    /// Gives a world that is being read the clusters whose eids it has reserved. A batch may have
    /// left the saved world with more than [`most_reserved`](Self::most_reserved), so this one
    /// keeps them too.
    pub(crate) fn load_clusters(&mut self, clusters: Clusters) {
        self.clusters = Some(Box::new(clusters));
        self.close_oldest_blocks(u32::MAX);
    }
}
