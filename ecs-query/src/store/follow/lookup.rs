//! The hash index that finds entities by the value of a component, for `World::find`.

use std::hash::{BuildHasher, Hash};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ecs_core::raw::{Bits, Set, Space};
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use hashbrown::hash_map::Entry;
use hashbrown::{DefaultHashBuilder, HashMap};

use super::log::{Bookmark, Effect};
use super::{Follower, Loss, Needs, SharedSet, Trim, Writer};
use crate::sets::{EidSet, Sources};
use crate::store::upkeep::Renumbering;
use crate::store::{Indexes, ReadGuard, Stores};

/// Maps the hash of a value to the entities that have such a value. It keeps no values, so a search
/// must compare those of the entities that it finds. It catches up by reading the type's log.
#[derive(Debug, Default)]
pub(crate) struct Lookup {
    hasher: DefaultHashBuilder,
    tables: RwLock<LookupTables>,
}

#[derive(Debug, Default)]
pub(crate) struct LookupTables {
    /// The position in the log up to which the tables are correct. It is `None` while they are
    /// being changed, so that they are rebuilt after a panic in `Hash`.
    bookmark: Option<Bookmark>,
    holders: HashMap<u64, Bucket>,
    hashes: HashMap<Eid, u64>,
}

impl Lookup {
    #[inline]
    pub(crate) fn hash_of(&self, value: &impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    /// The tables, brought up to date. `hash_at` hashes the value at an index.
    pub(crate) fn tables(
        &self,
        (stores, column): (&Stores, &Column),
        values: &ReadGuard<'_>,
        hash_at: &dyn Fn(u32) -> Option<u64>,
    ) -> RwLockReadGuard<'_, LookupTables> {
        let store = values.store();
        let log = stores.log(store, column.space());
        let tables = self.tables.read().unwrap_or_else(PoisonError::into_inner);
        if tables.bookmark.as_ref().is_some_and(|bookmark| log.is_quiet(bookmark, store.set())) {
            return tables;
        }
        drop(tables);

        let mut tables = self.tables.write().unwrap_or_else(PoisonError::into_inner);
        let mut bookmark = tables.bookmark.take();
        let is_known =
            log.read(&mut bookmark, (store.set(), column), None, |eid, effect| match effect {
                Effect::Removed(_) => tables.set(eid, None),
                _ => tables.set(eid, column.index_of(eid).and_then(hash_at)),
            });
        if !is_known {
            *tables = LookupTables::default();
            store.for_each_holder(column.space(), Indexes::All, |index| {
                tables.set(column.eid_at(index), hash_at(index));
            });
        }
        if tables.hashes.capacity() > 1024 + 8 * tables.hashes.len() {
            tables.hashes.shrink_to_fit();
            tables.holders.shrink_to_fit();
        }
        tables.bookmark = bookmark;
        RwLockWriteGuard::downgrade(tables)
    }
}

/// A lookup learns of changes from the log and keeps eids, so most of these methods do nothing.
impl Follower for Lookup {
    #[inline]
    fn needs(&self) -> Needs {
        Needs::NOTHING
    }

    #[inline]
    fn write_set(&mut self, _: Writer) -> Option<&mut Bits> {
        None
    }

    #[inline]
    fn shared_write_set(&self) -> Option<SharedSet<'_>> {
        None
    }

    #[inline]
    fn lose(&mut self, _: &Loss<'_>) {}

    fn renumber(&mut self, _: Renumbering<'_>) {}

    /// Has the lookup dropped once most of its entities are gone. Rebuilding it then costs the next
    /// search less than catching up would.
    fn trim(&mut self, trim: &mut Trim) -> bool {
        let tables = self.tables.get_mut().unwrap_or_else(PoisonError::into_inner);
        tables.bookmark.is_some() && tables.hashes.len() <= 2 * trim.holders + 64
    }

    fn shrink_to_fit(&mut self) {}

    fn heap_bytes(&self) -> usize {
        let LookupTables { holders, hashes, .. } =
            &*self.tables.read().unwrap_or_else(PoisonError::into_inner);
        let sets: usize = holders.values().map(Bucket::heap_bytes).sum();
        holders.allocation_size() + hashes.allocation_size() + sets
    }

    fn check(&self, _: Set<'_>, _: &Space) {}
}

impl LookupTables {
    /// The entities whose values have this hash, in eid order.
    #[inline]
    pub(crate) fn holders_of(&self, hash: u64) -> impl Iterator<Item = Eid> {
        self.holders.get(&hash).into_iter().flat_map(Bucket::iter)
    }

    fn set(&mut self, eid: Eid, hash: Option<u64>) {
        let old = match hash {
            Some(hash) => self.hashes.insert(eid, hash),
            None => self.hashes.remove(&eid),
        };
        if old == hash {
            return;
        }
        if let Some(Entry::Occupied(mut holders)) = old.map(|old| self.holders.entry(old))
            && !holders.get_mut().remove(eid)
        {
            holders.remove();
        }
        if let Some(hash) = hash {
            self.holders.entry(hash).and_modify(|all| all.insert(eid)).or_insert(Bucket::One(eid));
        }
    }
}

/// The entities whose values have one hash.
#[derive(Debug)]
enum Bucket {
    One(Eid),
    Several(Box<EidSet>),
}

impl Bucket {
    fn insert(&mut self, eid: Eid) {
        if let Bucket::One(only) = *self {
            *self = Bucket::Several(Box::new(EidSet::near(only)));
            self.insert(only);
        }
        if let Bucket::Several(set) = self {
            set.insert(eid);
        }
    }

    /// Removes `eid`, which must be a member, and returns whether any member is left.
    fn remove(&mut self, eid: Eid) -> bool {
        let Bucket::Several(set) = self else { return false };
        set.remove(eid);
        !set.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = Eid> {
        let (only, several) = match self {
            Bucket::One(only) => (Some(*only), Sources::none()),
            Bucket::Several(set) => (None, set.iter()),
        };
        only.into_iter().chain(several)
    }

    fn heap_bytes(&self) -> usize {
        let Bucket::Several(set) = self else { return 0 };
        size_of::<EidSet>() + set.heap_bytes()
    }
}
