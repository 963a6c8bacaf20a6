//! The entities that entered a kept query's matches, and those that left.

use ecs_core::raw::{Matches, fit, ones};
use ecs_eid::Eid;

use crate::world::World;

/// How the matches of a [`Kept`](crate::Kept) query or a [`View`](crate::View) differ from those
/// that it had when it was last asked. Each method is O(1).
///
/// An entity that came and went in between is in neither list.
///
/// An eid that may now name a different entity leaves, and enters again if it matches. So it can be
/// in both lists: **handle `left` first**. This happens to:
///
/// - every match, after a restore ([`restore`](World::restore) or `restore_from`), after a
///   [`clear`](World::clear), or on another world;
/// - the entities that a [`rollback`](World::rollback) removes, since their eids may be in use
///   again;
/// - an eid that was despawned and then [adopted](World::adopt).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Diff<'a> {
    entered: &'a [Eid],
    left: &'a [Eid],
}

impl<'a> Diff<'a> {
    /// The entities that match now and did not then, in eid order.
    pub fn entered(self) -> &'a [Eid] {
        self.entered
    }

    /// The entities that matched then and do not now, in eid order. They may no longer exist.
    pub fn left(self) -> &'a [Eid] {
        self.left
    }
}

/// The matches at the last `diff` or `report`. It stays empty if neither is ever called.
#[derive(Default)]
pub(super) struct LastMatches {
    eids: Vec<Eid>,
    epoch: Option<u64>,
    /// How many times the world had reused eids in that epoch.
    reused_eids: u64,
    /// Whether `eids` came from a plan that is still valid.
    is_current: bool,
    entered: Vec<Eid>,
    left: Vec<Eid>,
}

impl LastMatches {
    /// Call this when the matches may have changed.
    pub(super) fn expire(&mut self) {
        self.is_current = false;
    }

    pub(super) fn look(&mut self, world: &World, matches: &dyn Matches) {
        self.entered.clear();
        self.left.clear();
        let reused_eids = world.entities.reused_eids();
        let followed = std::mem::replace(&mut self.reused_eids, reused_eids.count());
        if !std::mem::replace(&mut self.is_current, true) || followed != self.reused_eids {
            let epoch = Some(world.entities.epoch());
            if std::mem::replace(&mut self.epoch, epoch) != epoch {
                self.left.append(&mut self.eids);
            } else if followed != self.reused_eids {
                let ended = reused_eids.since(followed);
                self.left.extend(self.eids.extract_if(.., |eid| ended.contains(*eid)));
            }
            let has_two_parts = !self.left.is_empty();
            let mut indexes = Vec::with_capacity(self.eids.len());
            matches.for_each_word(0..world.top(), &mut |at, bits| {
                ones(bits).for_each(|bit| indexes.push(at as u32 * 64 + bit));
            });
            // In a loop of their own, the cache misses for the eids overlap.
            self.replace(indexes.iter().map(|&index| world.column().eid_at(index)).collect());
            if has_two_parts {
                self.left.sort();
            }
        }
        // Otherwise the first diff, or one after a large change, would hold its memory for ever.
        for list in [&mut self.entered, &mut self.left] {
            if list.capacity() > self.eids.len() / 2 {
                fit(list);
            }
        }
    }

    fn replace(&mut self, now: Vec<Eid>) {
        let mut before = self.eids.iter().copied().peekable();
        for &eid in &now {
            self.left.extend(std::iter::from_fn(|| before.next_if(|&old| old < eid)));
            if before.next_if_eq(&eid).is_none() {
                self.entered.push(eid);
            }
        }
        self.left.extend(before);
        self.eids = now;
    }

    /// The matches, ascending.
    pub(super) fn eids(&self) -> &[Eid] {
        &self.eids
    }

    pub(super) fn diff(&self) -> Diff<'_> {
        Diff { entered: &self.entered, left: &self.left }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        (self.eids.capacity() + self.entered.capacity() + self.left.capacity()) * size_of::<Eid>()
    }
}
