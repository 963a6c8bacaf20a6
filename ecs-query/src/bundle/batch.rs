//! Spawning many bundles, a page at a time.

use super::Bundle;
use crate::entities::{Block, Entities, Owner};
use crate::error::Error;
use crate::store::Stores;

/// Spawns the bundles until they end or one is refused. After a panic, those before it are whole.
/// `closed` gains the blocks of clusters that had to make room.
#[inline(never)]
pub(crate) fn spawn_all<B: Bundle>(
    entities: &mut Entities,
    stores: &mut Stores,
    mut bundles: impl Iterator<Item = B>,
    closed: &mut Vec<(Owner, Block)>,
) -> Result<(), Error> {
    let mut done = 0;
    while let Some(first) = bundles.next() {
        super::check(&first)?;
        closed.append(&mut entities.close_blocks_for(1));
        // Where the hint says too little, the guess doubles.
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

/// Dropping it turns the indexes that were filled into entities.
struct Spawning<'a> {
    entities: &'a mut Entities,
    filled: u32,
}

impl Drop for Spawning<'_> {
    fn drop(&mut self) {
        self.entities.spawn_many(self.filled);
    }
}
