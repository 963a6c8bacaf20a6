//! All stores of a world, by type and by a small id.

use std::any::TypeId;
use std::hash::{BuildHasher, BuildHasherDefault};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ecs_core::raw::Bits;

use super::Store;
use crate::component::{Kind, is_tag};
use crate::type_map::{TypeMap, Unmixed};
use crate::{Component, Despawning};

/// The id of [`Despawning`].
pub(super) const DESPAWNING: usize = 0;

/// Types that share a guess fall back on the map. With 200 types, one in six does.
const GUESSES: usize = 512;

#[inline(always)]
fn guess_of(id: TypeId) -> usize {
    BuildHasherDefault::<Unmixed>::new().hash_one(id) as usize % GUESSES
}

/// A store is made on first use, and keeps its id for the life of the world.
#[derive(Debug)]
pub struct Stores {
    pub(super) all: Vec<Store>,
    ids: TypeMap<u32>,
    /// A guess at the id, by the type's hash, which is a constant. It is quicker than `ids`.
    guesses: [u16; GUESSES],
    /// Tags that a query had to make through `&World`. They get ids at the next chance.
    late: OnceLock<Box<Late>>,
    /// Stands in for every type that has no store. It is always empty, and never borrowed.
    absent: Store,
    /// The stores that may hold something, so that upkeep does not slow with unused types.
    pub(super) used: Vec<usize>,
    /// Those of them whose values have a destructor.
    pub(super) dropping: Vec<usize>,
    /// Whether a query may have written a tag that is not in `used`.
    unlisted: AtomicBool,
}

#[derive(Debug)]
struct Late {
    store: Store,
    next: OnceLock<Box<Late>>,
}

impl Stores {
    pub(crate) fn new() -> Stores {
        let mut stores = Stores {
            all: Vec::new(),
            ids: TypeMap::default(),
            guesses: [0; GUESSES],
            late: OnceLock::new(),
            absent: Store::new(Kind::of::<()>()),
            used: Vec::new(),
            dropping: Vec::new(),
            unlisted: AtomicBool::new(false),
        };
        stores.register(Kind::of::<Despawning>());
        stores
    }

    #[inline(always)]
    fn guess<T: Component>(&self) -> Option<usize> {
        let id = usize::from(self.guesses[guess_of(TypeId::of::<T>())]);
        (self.all.get(id)?.kind.id == TypeId::of::<T>()).then_some(id)
    }

    #[inline(always)]
    pub(crate) fn find<T: Component>(&self) -> Option<&Store> {
        self.guess::<T>().map_or_else(|| self.search(TypeId::of::<T>()), |id| Some(&self.all[id]))
    }

    #[cold]
    #[inline(never)]
    fn search(&self, id: TypeId) -> Option<&Store> {
        let known = self.ids.get(&id).map(|&at| &self.all[at as usize]);
        known.or_else(|| self.late().find(|store| store.kind.id == id))
    }

    /// The store that [`find`](Self::find) gave, or else an empty one.
    #[inline(always)]
    pub(crate) fn or_empty<'a>(&'a self, store: Option<&'a Store>) -> &'a Store {
        store.unwrap_or(&self.absent)
    }

    #[inline(always)]
    pub(crate) fn get<T: Component>(&self) -> &Store {
        self.or_empty(self.find::<T>())
    }

    pub(crate) fn at(&self, id: usize) -> &Store {
        &self.all[id]
    }

    fn late(&self) -> impl Iterator<Item = &Store> {
        std::iter::successors(self.late.get(), |late| late.next.get()).map(|late| &late.store)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Store> {
        self.all.iter().chain(self.late())
    }

    /// The store of a tag, which is made if need be.
    #[inline]
    pub(crate) fn shared_tag<T: Component>(&self) -> &Store {
        self.find::<T>().unwrap_or_else(|| self.make_late(Kind::of::<T>()))
    }

    #[cold]
    fn make_late(&self, kind: Kind) -> &Store {
        let mut link = &self.late;
        loop {
            let new = || Box::new(Late { store: Store::new(kind), next: OnceLock::new() });
            let late = link.get_or_init(new);
            if late.store.kind.id == kind.id {
                return &late.store;
            }
            link = &late.next;
        }
    }

    /// The bits of a tag, ready for atomic writes below `top`.
    #[inline]
    pub(crate) fn shared_bits<'a>(&'a self, store: &'a Store, top: u32) -> &'a Bits {
        if !store.listed {
            self.unlisted.store(true, Relaxed);
        }
        store.tag.writable(top)
    }

    /// The `Changed` tag of `store`, if it is tracked, ready for atomic writes below `top`.
    #[inline(always)]
    pub(crate) fn changes<'a>(&'a self, store: &Store, top: u32) -> Option<&'a Bits> {
        store.marks.map(|[_, changed]| self.shared_bits(&self.all[changed], top))
    }

    /// Takes in what queries have done through `&World`.
    #[inline]
    pub(super) fn settle(&mut self) {
        let mut link = self.late.take();
        while let Some(late) = link {
            let Late { store, next } = *late;
            self.adopt(store);
            link = next.into_inner();
        }
        if std::mem::take(self.unlisted.get_mut()) {
            (0..self.all.len()).for_each(|id| _ = self.open(id));
        }
    }

    fn adopt(&mut self, store: Store) -> usize {
        self.ids.insert(store.kind.id, self.all.len() as u32);
        let guess = &mut self.guesses[guess_of(store.kind.id)];
        if *guess == 0 {
            *guess = self.all.len() as u16;
        }
        self.all.push(store);
        self.all.len() - 1
    }

    /// The id of a type, which gets a store if it has none.
    #[cold]
    pub(crate) fn register(&mut self, kind: Kind) -> usize {
        self.settle();
        match self.ids.get(&kind.id) {
            Some(&id) => id as usize,
            None => self.adopt(Store::new(kind)),
        }
    }

    #[inline(always)]
    pub(crate) fn id<T: Component>(&mut self) -> usize {
        self.guess::<T>().unwrap_or_else(|| self.search_id::<T>())
    }

    #[cold]
    #[inline(never)]
    fn search_id<T: Component>(&mut self) -> usize {
        match self.ids.get(&TypeId::of::<T>()) {
            Some(&id) => id as usize,
            None => self.register(Kind::of::<T>()),
        }
    }

    /// A store that is about to gain something.
    #[inline(always)]
    pub(crate) fn open(&mut self, id: usize) -> &mut Store {
        if self.all[id].listed { &mut self.all[id] } else { self.list(id) }
    }

    #[cold]
    fn list(&mut self, id: usize) -> &mut Store {
        self.all[id].listed = true;
        self.used.push(id);
        if self.all[id].pool.needs_drop() {
            self.dropping.push(id);
        }
        &mut self.all[id]
    }

    #[inline(always)]
    pub(crate) fn tag_mut<T: Component>(&mut self) -> &mut Bits {
        let id = self.id::<T>();
        self.open(id).tag.get_mut()
    }

    /// Starts tracking a type that is not a tag, and returns the ids of its marks.
    pub(crate) fn track(&mut self, id: usize) -> [usize; 2] {
        let marks = (self.all[id].kind.marks)().map(|kind| self.register(kind));
        marks.iter().for_each(|&mark| self.all[mark].is_mark = true);
        *self.all[id].marks.insert(marks)
    }

    /// Records that `indexes` were given values, if the type is tracked.
    #[inline(always)]
    pub(crate) fn mark(&mut self, id: usize, indexes: Range<u32>, added: bool) {
        if let Some(marks) = self.all[id].marks {
            self.set_marks(&marks[usize::from(!added)..], indexes);
        }
    }

    #[inline(never)]
    fn set_marks(&mut self, marks: &[usize], indexes: Range<u32>) {
        marks.iter().for_each(|&mark| self.open(mark).tag.get_mut().insert_range(indexes.clone()));
    }

    /// Stores `value` at an index below the limit, and returns the data that it replaces.
    #[inline(always)]
    pub(crate) fn insert<T: Component>(&mut self, index: u32, value: T) -> Option<T> {
        if let Some(store) = self.guess::<T>().map(|id| &mut self.all[id]) {
            if is_tag::<T>() {
                if store.listed && store.tag.try_insert(index) {
                    return None;
                }
            // A pool with a spread page is listed already.
            } else if store.marks.is_none()
                // SAFETY: this is the store of `T`, and the slot is written below.
                && let Some(slot) = unsafe { store.pool.claim::<T>(index) }
            {
                // SAFETY: the slot is empty and laid out for a `T`.
                unsafe { slot.write(value) };
                return None;
            }
        }
        self.insert_anywhere(index, value)
    }

    #[inline(never)]
    fn insert_anywhere<T: Component>(&mut self, index: u32, value: T) -> Option<T> {
        let id = self.id::<T>();
        let store = self.open(id);
        if is_tag::<T>() {
            store.tag.get_mut().insert(index);
            return None;
        }
        let marks = store.marks;
        // SAFETY: this is the store of `T`, and callers pass indexes from the column.
        let old = unsafe { store.pool.insert(index, value) };
        if let Some(marks) = marks {
            self.set_marks(&marks[usize::from(old.is_some())..], index..index + 1);
        }
        old
    }

    #[inline(always)]
    pub(crate) fn get_mut<T: Component>(&mut self, index: u32) -> Option<&mut T> {
        let store = self.find::<T>()?;
        let value = store.get::<T>(index)?;
        if let Some([_, changed]) = store.marks {
            self.set_marks(&[changed], index..index + 1);
        }
        // SAFETY: the slot holds a `T`, marking does not move it, and `&mut self` is exclusive.
        Some(unsafe { &mut *value })
    }

    #[inline(always)]
    pub(crate) fn remove<T: Component>(&mut self, index: u32) -> Option<T> {
        let id = self.id::<T>();
        let store = &mut self.all[id];
        if is_tag::<T>() {
            let had = store.tag.get_mut().remove(index);
            // SAFETY: `T` has no bytes, and its bit was set by someone who had a value of it.
            return had.then(|| unsafe { NonNull::dangling().read() });
        }
        // SAFETY: this is the store of `T`.
        let value = unsafe { store.pool.remove(index) }?;
        if let Some(marks) = store.marks {
            marks.into_iter().for_each(|mark| _ = self.all[mark].tag.get_mut().remove(index));
        }
        Some(value)
    }
}
