//! Spawning many bundles, a page at a time.

use super::FlatBundle;
use crate::entities::{Block, BlockOwner, Entities};
use crate::error::Error;
use crate::store::Stores;

/// Spawns an entity for each bundle, until the iterator ends or a bundle is refused. If the
/// iterator panics, the entities before that are complete. Cluster blocks that had to be closed to
/// make room are appended to `closed`.
#[inline(never)]
pub(crate) fn spawn_all<B: FlatBundle>(
    entities: &mut Entities,
    stores: &mut Stores,
    mut bundles: impl Iterator<Item = B>,
    closed: &mut Vec<(BlockOwner, Block)>,
) -> Result<(), Error> {
    let mut done = 0;
    while let Some(first) = bundles.next() {
        super::check(&first)?;
        closed.append(&mut entities.close_blocks_for(1));
        // If the size hint was too low, the number spawned so far doubles in each round.
        let guess = bundles.size_hint().0.saturating_add(1).max(done);
        let count = guess.min(entities.ready(stores)? as usize) as u32;
        let top = entities.space().top();
        let mut page = Spawning { entities, filled: 0 };
        super::fill(stores, top..top + count, first, &mut bundles, &mut page.filled)?;
        if page.filled < count {
            break;
        }
        done += count as usize;
    }
    Ok(())
}

/// A guard that turns the filled indexes into entities when it is dropped, even after a panic.
struct Spawning<'a> {
    entities: &'a mut Entities,
    filled: u32,
}

impl Drop for Spawning<'_> {
    fn drop(&mut self) {
        self.entities.spawn_many(self.filled);
    }
}
