//! Upkeep that does not change what the stores hold: renumbering indexes, freeing idle memory, and
//! checking invariants.

use ecs_core::raw::{Bits, CompactionStep, PAGE, RawPool, SeenVersions, Set, Shift, Space};

use super::{Stores, Usage};

/// How many stores one update checks for idle memory. More would free it sooner, but would slow an
/// update that has nothing else to do.
const TRIMMED_STORES: usize = 2;

/// A change of indexes that keeps their order.
#[derive(Clone, Copy)]
pub(crate) enum Renumbering<'a> {
    /// A compaction step closes some holes.
    Compact(&'a CompactionStep),
    /// Indexes are opened in the middle, which moves some others.
    Shift(&'a Shift),
}

/// A collection that is keyed by index, and so must follow each [`Renumbering`].
pub(crate) trait Renumber {
    fn renumber(&mut self, how: Renumbering<'_>);
}

macro_rules! renumber {
    ($($collection:ty),*) => {$(
        impl Renumber for $collection {
            #[inline]
            fn renumber(&mut self, how: Renumbering<'_>) {
                match how {
                    Renumbering::Compact(step) => self.rearrange(step),
                    Renumbering::Shift(shift) => self.shift(shift),
                }
            }
        }
    )*};
}

renumber!(Bits, RawPool, SeenVersions);

impl Stores {
    /// How many stores a compaction step has to visit.
    #[inline]
    pub(crate) fn in_use(&self) -> usize {
        self.used.len()
    }

    /// Applies a compaction step to every store and follower, and takes the empty stores off the
    /// list. Returns how many pools the step changed.
    pub(crate) fn rearrange(&mut self, step: &CompactionStep) -> usize {
        self.settle();
        self.renumber_followers(Renumbering::Compact(step));
        let mut moved = 0;
        self.used.retain(|id| {
            let store = &mut self.all[id.position()];
            let version = store.pool.version();
            match store.descriptor.is_tag() {
                true => store.tag.get_mut().rearrange(step),
                false => store.pool.rearrange(step),
            }
            moved += usize::from(store.pool.version() != version);
            if store.is_empty() {
                store.usage = Usage::Emptied;
            }
            store.usage == Usage::Listed
        });
        self.dropping.retain(|id| self.all[id.position()].usage == Usage::Listed);
        moved
    }

    /// Opens indexes in every store and follower. Any values that this discards belong to dead
    /// entities.
    pub(crate) fn shift(&mut self, shift: &Shift) {
        self.settle();
        self.renumber_followers(Renumbering::Shift(shift));
        for id in &self.used {
            let store = &mut self.all[id.position()];
            match store.descriptor.is_tag() {
                true => store.tag.get_mut().shift(shift),
                false => store.pool.shift(shift),
            }
        }
    }

    /// Frees idle memory of the followers, and of the next few stores in turn. Each of the two
    /// moves at most about `budget` bytes.
    pub(crate) fn trim(&mut self, top: u32, mut budget: usize) {
        self.settle();
        if self.is_followed() {
            self.trim_followers(top, budget);
        }
        for _ in 0..TRIMMED_STORES.min(self.all.len()) {
            if self.next_to_trim >= self.all.len() {
                self.next_to_trim = 0;
            }
            let store = &mut self.all[self.next_to_trim];
            if !store.descriptor.is_tag() {
                budget = budget.saturating_sub(store.pool.trim(top, budget));
            } else if store.tag.get_mut().is_oversized(top) {
                store.tag.get_mut().shrink_to_fit();
            }
            if budget == 0 {
                return;
            }
            self.next_to_trim += 1;
        }
    }

    pub(crate) fn shrink_to_fit(&mut self, top: u32) {
        self.settle();
        self.shrink_followers(top);
        for store in &mut self.all {
            store.tag.get_mut().shrink_to_fit();
            store.pool.shrink_to_fit();
        }
    }

    /// Panics unless the stores agree with the lists, their change tags, their followers and
    /// `space`. O(world).
    pub(crate) fn check(&mut self, space: &Space) {
        self.settle();
        self.check_followers(space);
        for id in self.ids() {
            let store = self.at(id);
            let (name, is_listed) = (store.descriptor.name(), store.usage == Usage::Listed);
            let times_in = |list: &[_]| list.iter().filter(|&&listed| listed == id).count();
            assert!(is_listed || store.is_empty(), "{name} is not listed");
            assert_eq!(times_in(&self.used), usize::from(is_listed), "{name}");
            assert_eq!(times_in(&self.dropping), usize::from(is_listed && store.pool.needs_drop()));
            assert!(
                self.change_tags_of(store).into_iter().flatten().all(|tag| tag.is_change_tag),
                "{name}"
            );
            store.pool.check();
            store.tag.get().check();
            if !store.is_empty() {
                check_indexes(store.set(), store.pool.needs_drop(), space, name);
            }
        }
    }
}

/// Panics unless `set` has only live indexes. A type without a destructor may also have dead ones.
fn check_indexes(set: Set<'_>, needs_drop: bool, space: &Space, name: &str) {
    for page in 0..=(space.top() / PAGE) as usize + 1 {
        let mut strays = set.mask(page);
        strays.subtract(&space.live().mask(page));
        if !needs_drop {
            strays.subtract(&space.dead_mask(page));
        }
        assert!(strays.is_empty(), "{name} is held at an index of page {page} that may have none");
    }
}
