//! What the Lua module and the derives need besides the public API. It may change in any release.
//!
//! Most of it steps from one entity to the next with no query open, so that a script may change
//! anything between two steps.

use ecs_core::raw::{Join, Matches};
use ecs_eid::Eid;

pub use crate::bundle::{BufferedMut, ComponentBuffer, FlatBundle, field};
#[cfg(all(feature = "serde", not(target_family = "wasm")))]
pub use crate::save::system::{link_chain, sync, sync_name, take_over};
pub use crate::store::StoreHandle;
#[cfg(feature = "derive")]
pub use {crate::types::DerivedBundle, inventory::submit};

use crate::error::Error;
use crate::store::DynMut;
use crate::types::Component;
use crate::world::World;

/// The types in the hidden methods of [`Term`](crate::Term).
pub mod term {
    pub use ecs_core::raw::{Batch, BatchForm, Location, Set};

    pub use crate::query::{Borrowed, TrustedTerm, WorldAccess};
    pub use crate::store::{Recorder, Store};
    pub use crate::types::Key;
}

/// The types that an entity must have, and must lack. An empty filter matches every entity.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A match has all of these.
    pub required: Vec<StoreHandle>,
    /// A match has none of these.
    pub excluded: Vec<StoreHandle>,
}

impl Filter {
    /// The first match whose eid is above `eid`. It tests 64 entities at a time, and jumps over
    /// stretches that lack a required type.
    #[inline(always)]
    pub fn after<'w>(&self, world: &'w mut World, eid: u64) -> Option<EntityAccess<'w>> {
        let column = world.entities.column();
        let from = match column.any_index_of(eid) {
            Some(index) => index + 1,
            None if eid == 0 => 0,
            None => column.lower_bound(eid.checked_add(1)?),
        };
        let (live, stores) = (column.space().live(), &mut world.stores);
        let (mut at, mut wanted) = (from as usize / 64, u64::MAX << (from % 64));
        'words: loop {
            let mut bits = live.word(at) & std::mem::replace(&mut wanted, u64::MAX);
            if bits == 0 {
                at = live.next_word(at + 1)?;
                continue;
            }
            for handle in &self.required {
                let store = stores.store_by(handle);
                bits &= store.word(at);
                if bits == 0 {
                    at = store.next_word(at + 1)?;
                    continue 'words;
                }
            }
            for handle in &self.excluded {
                bits &= !stores.store_by(handle).word(at);
            }
            if bits != 0 {
                return Some(EntityAccess { index: at as u32 * 64 + bits.trailing_zeros(), world });
            }
            at += 1;
        }
    }

    fn join<'w>(&self, world: &'w World) -> Join<'w> {
        let set =
            |handle: &StoreHandle| world.stores.store_for(handle.dyn_type().descriptor()).set();
        let mut join = Join::new(world.space());
        self.required.iter().for_each(|handle| join.require(set(handle)));
        self.excluded.iter().for_each(|handle| join.exclude(set(handle)));
        join.choose_lead();
        join
    }

    /// How many entities match.
    pub fn count(&self, world: &World) -> usize {
        self.join(world).count()
    }

    /// The eids of the matches, ascending.
    pub fn eids(&self, world: &World) -> Vec<Eid> {
        let mut eids = Vec::new();
        self.join(world).for_each_run(|run| eids.extend(run.map(|at| world.column().eid_at(at))));
        eids
    }

    /// Sets a tag on the matches.
    ///
    /// # Errors
    /// [`Error::NotATag`].
    pub fn add_tag(&self, world: &mut World, tag: &StoreHandle) -> Result<(), Error> {
        let mut found = world.scratch_sets.take();
        let mut note = |at, bits| found.insert_word(at, bits);
        self.join(world).for_each_word(0..world.top(), &mut note);
        let outcome = world.stores.bits_by(tag).map(|(bits, make_tags)| {
            make_tags(found.count_outside(bits) as usize);
            bits.unite(&found);
        });
        world.scratch_sets.put_back(found);
        outcome
    }
}

/// Whether no later spawn will get this eid: the counter has passed it, and it is not reserved.
pub fn is_past(world: &World, eid: Eid) -> bool {
    world.entities.is_past(eid)
}

/// Whether the world has clusters, so that a new entity's eid may be below an older one's.
pub fn has_clusters(world: &World) -> bool {
    world.entities.clusters().is_some()
}

/// Starts or stops recording the order of spawns, for [`take_births`].
pub fn record_births(world: &mut World, is_on: bool) {
    world.entities.record_births(is_on);
}

/// The eids that any spawn has handed out since the last call, in that order.
pub fn take_births(world: &mut World) -> impl Iterator<Item = Eid> {
    world.entities.take_births()
}

/// Whether the world has ever had a hook, so that an insert may have side effects.
pub fn has_hooks(world: &World) -> bool {
    world.hooks.is_some()
}

impl StoreHandle {
    /// A value that changes whenever an entity gains or loses the type. Two stamps are comparable
    /// only if the world had no update between them.
    pub fn stamp(&self, world: &mut World) -> [u64; 2] {
        [world.stores.store_by(self).set().version(), world.space().removals()]
    }
}

/// Access to one live entity. No method runs a hook, so the entity's index stays valid.
#[derive(Debug)]
pub struct EntityAccess<'w> {
    world: &'w mut World,
    index: u32,
}

impl<'w> EntityAccess<'w> {
    /// The entity of this eid, if it is live.
    #[inline]
    pub fn of(world: &'w mut World, eid: Eid) -> Option<EntityAccess<'w>> {
        Some(EntityAccess { index: world.column().index_of(eid)?, world })
    }

    /// The entity's eid.
    #[inline]
    pub fn eid(&self) -> Eid {
        self.world.column().eid_at(self.index)
    }

    /// Whether the entity has a type.
    #[inline]
    pub fn has(&mut self, of: &StoreHandle) -> bool {
        self.world.stores.store_by(of).set().contains(self.index)
    }

    /// The bytes of the entity's record or raw bytes of this type.
    #[inline]
    pub fn bytes(&mut self, of: &StoreHandle) -> Option<&[u8]> {
        self.world.stores.bytes_by(of, self.index)
    }

    /// As [`bytes`](Self::bytes), for writing. The value counts as changed. Returns `None` for a
    /// record with padding or a `bool`.
    #[inline]
    pub fn bytes_mut(&mut self, of: &StoreHandle) -> Option<&mut [u8]> {
        self.world.stores.bytes_mut_by(of, self.index)
    }

    /// The entity's opaque value, by a handle from [`StoreHandle::of_opaque`].
    #[inline]
    pub fn opaque<T: Component>(&mut self, of: &StoreHandle) -> Option<&T> {
        self.world.stores.opaque_by(of, self.index)
    }

    /// The entity's value of any type but a link. A change made through this is not recorded.
    #[inline]
    pub fn peek(&mut self, of: &StoreHandle) -> Option<DynMut<'_>> {
        self.world.stores.value_by(of, self.index, false)?.ok()
    }

    /// As [`peek`](Self::peek), but the value counts as changed.
    #[inline]
    pub fn write(&mut self, of: &StoreHandle) -> Option<DynMut<'_>> {
        self.world.stores.value_by(of, self.index, true)?.ok()
    }

    /// Sets or clears a tag.
    ///
    /// # Errors
    /// [`Error::NotATag`].
    #[inline]
    pub fn set_tag(&mut self, tag: &StoreHandle, is_set: bool) -> Result<(), Error> {
        let (bits, make_tags) = self.world.stores.bits_by(tag)?;
        if !is_set {
            bits.remove(self.index);
        } else if !bits.contains(self.index) {
            make_tags(1);
            bits.insert(self.index);
        }
        Ok(())
    }
}
