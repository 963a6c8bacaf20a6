//! [`Stores`]: all the stores of a world, by type and by id.
//!
//! Finding a Rust type first tries a *guess*: an array that is indexed by the hash of the type's
//! key, which is a constant. Other types are in a hash map.
//!
//! A query has only `&World`, but must make a store for each type that has none. Such a *late*
//! store waits in a separate tree, without an id, until [`Stores::settle`] moves it into the table.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ecs_core::raw::Bits;

use super::follow::FollowerRegistry;
use super::{Store, Usage};
use crate::types::{Component, ComponentId, Descriptor, Despawning, Key, KeyMap, Role};

/// The length of the array of guesses. Types whose hashes collide in it use the map instead. With
/// 200 types, one in six does.
const GUESSES: usize = 512;

/// All the stores of a world. A store is made when its type is first stored or queried, and stays
/// for the life of the world.
#[derive(Debug)]
pub struct Stores {
    pub(super) all: Vec<Store>,
    /// The ids that are not in `guesses`.
    ids: KeyMap<ComponentId>,
    /// A likely id for each hash of a key. The store's own key says whether the guess is right.
    guesses: [u16; GUESSES],
    /// The id of [`Despawning`] once it has a store, since every update needs it.
    pub(super) despawning: Option<ComponentId>,
    /// The stores that were made through `&World` since the last [`settle`](Self::settle).
    late: OnceLock<Box<LateStore>>,
    /// The *listed* stores: all that may hold something. Upkeep visits only these, so unused types
    /// do not slow it.
    pub(super) used: Vec<ComponentId>,
    /// The listed stores whose values have a destructor.
    pub(super) dropping: Vec<ComponentId>,
    pub(super) following: FollowerRegistry,
    /// Whether a query may have written a tag that is not in `used`, or a store has new followers.
    pub(super) has_unlisted: AtomicBool,
    /// The position of the store that `trim` looks at next.
    pub(super) next_to_trim: usize,
    pub(super) first_uses: u32,
}

/// A node of the tree of late stores. Each bit of a key's hash picks a branch, so the tree stays
/// shallow.
#[derive(Debug)]
struct LateStore {
    store: Store,
    branches: [OnceLock<Box<LateStore>>; 2],
}

impl Stores {
    #[inline]
    pub(crate) fn new() -> Stores {
        Stores {
            all: Vec::new(),
            ids: KeyMap::default(),
            guesses: [u16::MAX; GUESSES],
            despawning: None,
            late: OnceLock::new(),
            used: Vec::new(),
            dropping: Vec::new(),
            following: FollowerRegistry::default(),
            has_unlisted: AtomicBool::new(false),
            next_to_trim: 0,
            first_uses: 0,
        }
    }

    #[inline]
    pub(crate) fn at(&self, id: ComponentId) -> &Store {
        &self.all[id.position()]
    }

    #[inline]
    pub(super) fn at_mut(&mut self, id: ComponentId) -> &mut Store {
        &mut self.all[id.position()]
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = ComponentId> + use<> {
        (0..self.all.len()).map(ComponentId::at)
    }

    /// The id of every store, including those that queries have made.
    pub(crate) fn settled_ids(&mut self) -> impl ExactSizeIterator<Item = ComponentId> + use<> {
        self.settle();
        (0..self.all.len()).map(ComponentId::at)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Store> {
        self.all.iter().chain(self.late())
    }

    fn late(&self) -> impl Iterator<Item = &Store> {
        let mut waiting: Vec<_> = self.late.get().into_iter().collect();
        std::iter::from_fn(move || {
            let late = waiting.pop()?;
            waiting.extend(late.branches.iter().filter_map(OnceLock::get));
            Some(&late.store)
        })
    }

    /// The slot in the tree for the late store of `key`. It is empty if there is no such store yet.
    fn late_slot(&self, key: Key) -> &OnceLock<Box<LateStore>> {
        let (mut slot, mut path) = (&self.late, key.hashed());
        while let Some(late) = slot.get().filter(|late| late.store.descriptor.key() != key) {
            path = path.rotate_left(1);
            slot = &late.branches[path & 1];
        }
        slot
    }

    /// The id of `T`, if the guess for it is right.
    #[inline]
    pub(super) fn guess<T: Component>(&self) -> Option<ComponentId> {
        self.guess_key(Key::of::<T>(), |found| found.is::<T>())
    }

    #[inline(always)]
    fn guess_key(&self, key: Key, is_right: impl FnOnce(Key) -> bool) -> Option<ComponentId> {
        let position = usize::from(self.guesses[key.hashed() % GUESSES]);
        is_right(self.all.get(position)?.descriptor.key()).then_some(ComponentId::at(position))
    }

    /// The id of a type, or `None` if it has no store or only a late one.
    pub(crate) fn known(&self, key: Key) -> Option<ComponentId> {
        self.guess_key(key, |found| found == key).or_else(|| self.ids.get(&key).copied())
    }

    /// The store of `T`, if it has one.
    #[inline]
    pub(super) fn store_of<T: Component>(&self) -> Option<&Store> {
        match self.guess::<T>() {
            Some(id) => Some(self.at(id)),
            None => self.search_cold(Key::of::<T>()),
        }
    }

    #[cold]
    #[inline(never)]
    fn search_cold(&self, key: Key) -> Option<&Store> {
        self.search(key)
    }

    pub(crate) fn search(&self, key: Key) -> Option<&Store> {
        let known = self.known(key).map(|id| self.at(id));
        let late = || self.late_slot(key).get().map(|late| &late.store);
        // Another thread may have just filled the slot with the store of another type.
        known.or_else(|| late().filter(|store| store.descriptor.key() == key))
    }

    /// Makes a late store.
    #[cold]
    pub(super) fn make_late(&self, describe: fn() -> Descriptor) -> &Store {
        self.store_for(&describe())
    }

    /// The store of a type, which is made if need be, even while the table is shared.
    pub(crate) fn store_for(&self, descriptor: &Descriptor) -> &Store {
        if let Some(id) = self.known(descriptor.key()) {
            return self.at(id);
        }
        let new = || LateStore {
            store: Store::new(descriptor.without_role()),
            branches: Default::default(),
        };
        loop {
            let late = self.late_slot(descriptor.key()).get_or_init(|| Box::new(new()));
            if late.store.descriptor.key() == descriptor.key() {
                return &late.store;
            }
        }
    }

    /// As [`store_for`](Self::store_for), for a type that the user has named. It panics for a
    /// change tag of a type that is not tracked.
    #[track_caller]
    pub(crate) fn asked_for(&self, descriptor: &Descriptor) -> &Store {
        self.check_tracked(descriptor);
        self.store_for(descriptor)
    }

    /// The bits of a tag, ready for atomic writes below `top`.
    #[inline]
    pub(super) fn shared_bits<'a>(&'a self, store: &'a Store, top: u32) -> &'a Bits {
        if store.usage != Usage::Listed {
            self.has_unlisted.store(true, Relaxed);
        }
        store.tag.writable(top)
    }

    /// Catches up with what was done through `&World`: gives ids to the late stores, and lists the
    /// tags that were written and the stores that got followers. Call it before relying on those
    /// lists.
    #[inline]
    pub(crate) fn settle(&mut self) {
        if self.late.get().is_some() || *self.has_unlisted.get_mut() {
            self.settle_slow();
        }
    }

    #[cold]
    fn settle_slow(&mut self) {
        let mut waiting: Vec<_> = self.late.take().into_iter().collect();
        while let Some(late) = waiting.pop() {
            let LateStore { store, branches } = *late;
            self.add_store(store);
            waiting.extend(branches.into_iter().filter_map(OnceLock::into_inner));
        }
        *self.has_unlisted.get_mut() = false;
        for id in self.ids() {
            if self.at(id).tag.get().capacity() > 0 {
                self.listed(id);
            }
        }
        self.list_followed();
    }

    fn add_store(&mut self, store: Store) -> ComponentId {
        let (key, id) = (store.descriptor.key(), ComponentId::at(self.all.len()));
        let slot = |key: Key| key.hashed() % GUESSES;
        let guessed = self.all.get(usize::from(self.guesses[slot(key)]));
        let is_taken = |other: &Store| {
            !other.descriptor.key().is_defined() && slot(other.descriptor.key()) == slot(key)
        };
        // Only Rust types use the guesses. They gain most from them, since their hashes are
        // constants.
        let is_free = !key.is_defined() && !store.is_bundle && !guessed.is_some_and(is_taken);
        match u16::try_from(id.position()) {
            Ok(position) if is_free => self.guesses[slot(key)] = position,
            _ => _ = self.ids.insert(key, id),
        }
        self.all.push(store);
        if key == Key::of::<Despawning>() {
            self.despawning = Some(id);
        }
        id
    }

    /// The id of a type, which gets a store if it has none.
    pub(crate) fn register(&mut self, descriptor: &Descriptor) -> ComponentId {
        self.settle();
        let id =
            self.known(descriptor.key()).unwrap_or_else(|| self.add_store(Store::new(*descriptor)));
        if matches!(descriptor.role(), Role::Link(_)) && self.at(id).sources().is_none() {
            self.declare_relation(id, descriptor);
        }
        id
    }

    /// As [`register`](Self::register), for a Rust type. It panics for a struct that derives `Bundle`.
    #[inline]
    pub(crate) fn id<T: Component>(&mut self) -> ComponentId {
        self.guess::<T>().unwrap_or_else(|| self.search_id(Key::of::<T>(), Descriptor::of::<T>))
    }

    /// The store of `T`, which is made if need be.
    #[inline]
    pub(super) fn store_mut<T: Component>(&mut self) -> &mut Store {
        match self.guess::<T>() {
            Some(id) => self.at_mut(id),
            None => self.search_mut(Key::of::<T>(), Descriptor::of::<T>),
        }
    }

    #[cold]
    #[inline(never)]
    fn search_mut(&mut self, key: Key, describe: fn() -> Descriptor) -> &mut Store {
        let id = self.search_id(key, describe);
        self.at_mut(id)
    }

    #[cold]
    #[inline(never)]
    fn search_id(&mut self, key: Key, describe: fn() -> Descriptor) -> ComponentId {
        let id = self.search_or_register(key, describe);
        self.at(id).as_component();
        id
    }

    /// As [`id`](Self::id), for a value that is being stored. A panic now would leave half an entity, so a
    /// struct that derives `Bundle` is refused only at the end of the call.
    #[inline]
    pub(super) fn id_for_value<T: Component>(&mut self) -> ComponentId {
        #[cold]
        #[inline(never)]
        fn search(stores: &mut Stores, key: Key, describe: fn() -> Descriptor) -> ComponentId {
            let id = stores.search_or_register(key, describe);
            if stores.at(id).is_bundle {
                stores.note_stored_bundle(id);
            }
            id
        }
        self.guess::<T>().unwrap_or_else(|| search(self, Key::of::<T>(), Descriptor::of::<T>))
    }

    /// The id of a type, even of a struct that derives `Bundle`.
    pub(super) fn search_or_register(
        &mut self,
        key: Key,
        describe: fn() -> Descriptor,
    ) -> ComponentId {
        self.ids.get(&key).copied().unwrap_or_else(|| self.register(&describe()))
    }

    /// The store `id`, which is first added to `used`. Get a store through this before giving it a
    /// value.
    #[inline]
    pub(super) fn listed(&mut self, id: ComponentId) -> &mut Store {
        if self.at(id).usage != Usage::Listed {
            self.list(id);
        }
        self.at_mut(id)
    }

    #[cold]
    fn list(&mut self, id: ComponentId) {
        self.count_as_used(id);
        self.at_mut(id).usage = Usage::Listed;
        self.used.push(id);
        if self.at(id).pool.needs_drop() {
            self.dropping.push(id);
        }
    }

    /// Makes [`Store::was_used`] true, without listing the store.
    pub(super) fn count_as_used(&mut self, id: ComponentId) {
        if self.at(id).usage == Usage::Never {
            self.at_mut(id).usage = Usage::Emptied;
            self.first_uses += 1;
        }
    }

    /// Rises when a type is first used. Whether another type is [misspelt](Self::check_spelling) can
    /// change only then.
    #[inline(always)]
    pub(crate) fn first_uses(&self) -> u32 {
        self.first_uses
    }
}
