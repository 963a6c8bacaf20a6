//! Finding entities by the value of a component.

use std::any::type_name;
use std::hash::{BuildHasher, Hash};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ecs_eid::Eid;
use hashbrown::hash_map::Entry;
use hashbrown::{DefaultHashBuilder, HashMap};

use crate::eid_set::EidSet;
use crate::error::or_panic;
use crate::store::{Indexes, Reading};
use crate::watch::{Bookmark, Effect};
use crate::{Component, Error, Sources, World};

/// The holders of a type by the hashes of their values, as a reader of its log. It keeps no value:
/// whoever finds a hash compares those that the entities have.
#[derive(Debug, Default)]
pub(crate) struct Lookup {
    hasher: DefaultHashBuilder,
    tables: RwLock<Tables>,
}

#[derive(Debug, Default)]
struct Tables {
    /// The moment for which they are right. It is `None` while they are being changed, so that they
    /// are made anew after a panic in `Hash`.
    bookmark: Option<Bookmark>,
    holders: HashMap<u64, Holders>,
    hashes: HashMap<Eid, u64>,
}

impl Lookup {
    /// The tables, brought up to date. `hash_at` hashes the value at an index.
    fn tables(
        &self,
        world: &World,
        values: &Reading<'_>,
        hash_at: &dyn Fn(u32) -> Option<u64>,
    ) -> RwLockReadGuard<'_, Tables> {
        let store = values.store();
        let log = world.stores.log(store, world.space());
        let tables = self.tables.read().unwrap_or_else(PoisonError::into_inner);
        if tables.bookmark.as_ref().is_some_and(|bookmark| log.is_quiet(bookmark, store.set())) {
            return tables;
        }
        drop(tables);

        let mut tables = self.tables.write().unwrap_or_else(PoisonError::into_inner);
        let mut bookmark = tables.bookmark.take();
        let is_known = world.read_log(store, &mut bookmark, None, |eid, effect| match effect {
            Effect::Removed(_) => tables.set(eid, None),
            _ => tables.set(eid, world.column().index_of(eid).and_then(hash_at)),
        });
        if !is_known {
            *tables = Tables::default();
            store.for_each_holder(world.space(), Indexes::All, |index| {
                tables.set(world.column().eid_at(index), hash_at(index));
            });
        }
        if tables.hashes.capacity() > 1024 + 8 * tables.hashes.len() {
            tables.hashes.shrink_to_fit();
            tables.holders.shrink_to_fit();
        }
        tables.bookmark = bookmark;
        RwLockWriteGuard::downgrade(tables)
    }

    /// Frees the tables if most of what they list is gone. To make them anew then costs the next
    /// search less than to catch up.
    pub(crate) fn trim(&mut self, holders: usize) {
        let tables = self.tables.get_mut().unwrap_or_else(PoisonError::into_inner);
        if tables.hashes.len() > 2 * holders + 64 {
            *tables = Tables::default();
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let Tables { holders, hashes, .. } =
            &*self.tables.read().unwrap_or_else(PoisonError::into_inner);
        let sets: usize = holders.values().map(Holders::heap_bytes).sum();
        holders.allocation_size() + hashes.allocation_size() + sets
    }
}

impl Tables {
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
            self.holders.entry(hash).and_modify(|all| all.insert(eid)).or_insert(Holders::One(eid));
        }
    }
}

/// The entities whose values have one hash.
#[derive(Debug)]
enum Holders {
    One(Eid),
    Several(Box<EidSet>),
}

impl Holders {
    fn insert(&mut self, eid: Eid) {
        if let Holders::One(only) = *self {
            *self = Holders::Several(Box::new(EidSet::near(only)));
            self.insert(only);
        }
        if let Holders::Several(set) = self {
            set.insert(eid);
        }
    }

    /// Takes out one of them, and says whether any is left.
    fn remove(&mut self, eid: Eid) -> bool {
        let Holders::Several(set) = self else { return false };
        set.remove(eid);
        !set.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = Eid> {
        let (only, several) = match self {
            Holders::One(only) => (Some(*only), Sources::none()),
            Holders::Several(set) => (None, set.iter()),
        };
        only.into_iter().chain(several)
    }

    fn heap_bytes(&self) -> usize {
        let Holders::Several(set) = self else { return 0 };
        size_of::<EidSet>() + set.heap_bytes()
    }
}

/// # Lookup by value
///
/// The first of these calls for a type makes an *index* of it, in one pass over its values. Each
/// later one first takes in what was added, written or removed since, at amortised O(1) for each
/// such value. So **the answer is right after every route that can write**, except interior
/// mutability. Unloaded entities are not found.
///
/// An index takes 20 to 100 bytes an entity, and counts as a [`Watcher`](crate::Watcher). An update
/// frees it once half of its entities are gone. Clones and saves do not have it. Either way the
/// next search makes a new one.
///
/// ```
/// use ecs_query::World;
///
/// #[derive(PartialEq, Eq, Hash)]
/// struct NetId(u32);
///
/// let mut world = World::new();
/// let [ann, bob] = [7, 8].map(|id| world.spawn((NetId(id),)));
/// assert_eq!(world.find(&NetId(8)), Some(bob));
///
/// world.query::<&mut NetId>().for_each(|id| id.0 = 9);
/// assert_eq!(world.find(&NetId(8)), None);
/// assert_eq!(world.find_all(&NetId(9)), [ann, bob]);
/// ```
impl World {
    /// The lowest eid whose `T` equals `value`. O(1) once the index is up to date.
    ///
    /// # Panics
    /// If `T` is borrowed for writing, as it is in its own hooks.
    #[track_caller]
    pub fn find<T: Component + Hash + Eq>(&self, value: &T) -> Option<Eid> {
        or_panic(self.with_equals(value, |equals| equals.next()))
    }

    /// Every entity whose `T` equals `value`, in eid order. Costs a lookup for each.
    ///
    /// # Panics
    /// If `T` is borrowed for writing.
    #[track_caller]
    pub fn find_all<T: Component + Hash + Eq>(&self, value: &T) -> Vec<Eid> {
        or_panic(self.with_equals(value, |equals| equals.collect()))
    }

    /// The one entity whose `T` equals `value`, at the cost of [`find`](Self::find). Nothing keeps
    /// two from having the same value, so this is the way to notice.
    ///
    /// # Errors
    /// [`Error::NoValue`], [`Error::SharedValue`], or [`Error::Borrowed`] if `T` is being written.
    #[track_caller]
    pub fn find_unique<T: Component + Hash + Eq>(&self, value: &T) -> Result<Eid, Error> {
        match self.with_equals(value, |equals| [equals.next(), equals.next()])? {
            [Some(only), None] => Ok(only),
            [None, _] => Err(Error::NoValue(type_name::<T>())),
            _ => Err(Error::SharedValue(type_name::<T>())),
        }
    }

    /// Makes the index of `T` or brings it up to date, so that the next search need not.
    ///
    /// # Panics
    /// If `T` is borrowed for writing.
    #[track_caller]
    pub fn build_index<T: Component + Hash + Eq>(&self) {
        or_panic(self.with_index::<T, ()>("index::<T>", |_, _, _| {}));
    }

    /// Frees the index of `T`, if it has one, at the cost of its size.
    pub fn remove_index<T: Component>(&mut self) {
        let id = self.stores.id::<T>();
        self.stores.remove_lookup(id);
    }

    #[track_caller]
    fn with_equals<T: Component + Hash + Eq, R>(
        &self,
        value: &T,
        take: impl FnOnce(&mut dyn Iterator<Item = Eid>) -> R,
    ) -> Result<R, Error> {
        self.with_index::<T, R>("find::<T>", |values, hasher, tables| {
            let value_of = |eid| values.get::<T>(self.column().index_of(eid)?);
            let alike = tables.holders.get(&hasher.hash_one(value));
            take(
                &mut alike
                    .into_iter()
                    .flat_map(Holders::iter)
                    .filter(|&e| value_of(e) == Some(value)),
            )
        })
    }

    #[track_caller]
    fn with_index<T: Component + Hash, R>(
        &self,
        call: &str,
        search: impl FnOnce(&Reading<'_>, &DefaultHashBuilder, &Tables) -> R,
    ) -> Result<R, Error> {
        self.stores.check_spelling::<T>(call);
        let values = Reading::new(self.stores.find_or_make::<T>().store())?;
        let lookup = self.stores.lookup(values.store());
        let hash_at = |index| values.get::<T>(index).map(|value| lookup.hasher.hash_one(value));
        Ok(search(&values, &lookup.hasher, &lookup.tables(self, &values, &hash_at)))
    }
}
