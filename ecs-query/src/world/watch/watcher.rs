//! A reader of one type's changes.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use ecs_core::raw::fit;
use ecs_eid::Eid;

use crate::error::{Error, or_panic};
use crate::store::{Bookmark, Effect, Indexes, Store};
use crate::types::{Cause, Component};
use crate::world::World;

/// Reads the changes to the component or tag `T`. A type can have any number of watchers, each
/// reading at its own pace. A watcher borrows nothing between reads, and neither needs nor affects
/// [`World::track`].
///
/// ```
/// use ecs_query::{Cause, World};
///
/// struct Health(u32);
///
/// let mut world = World::new();
/// let [orc, elf] = [10, 20].map(|points| world.spawn((Health(points),)));
/// let mut watcher = world.watch::<Health>();
///
/// world.get_mut::<Health>(elf).unwrap().0 -= 1;
/// world.despawn(orc)?;
/// let imp = world.spawn((Health(5),));
///
/// let changes = watcher.read(&world);
/// assert_eq!(changes.removed(), [(orc, Cause::Despawned)]);
/// assert_eq!(changes.added(), [imp]);
/// assert_eq!(changes.changed(), [elf]);
/// assert!(watcher.read(&world).is_empty());
/// # Ok::<(), ecs_query::Error>(())
/// ```
///
/// While a type has watchers, however many, a write to it costs as much as a write to a tracked
/// type. The world keeps 2 bits for each entity, and the changes that some watcher has not read
/// yet. Those take at most 1 MB, plus 64 bytes for each entity that had the type at the peak of
/// that period.
///
/// That limit is reached only if several watchers lag while most of those entities are replaced.
/// The watchers that are furthest behind then [lose history](Changes::lost_history). The first
/// [`update`](World::update) after the last watcher is dropped frees all this memory.
pub struct Watcher<T> {
    bookmark: Option<Bookmark>,
    lists: ChangeLists,
    watched: PhantomData<fn(T) -> T>,
}

#[derive(Default)]
pub(super) struct ChangeLists {
    added: Vec<Eid>,
    changed: Vec<Eid>,
    removed: Vec<(Eid, Cause)>,
    lost_history: bool,
}

/// What happened to a type between two reads of a [`Watcher`]. Each list is in eid order, and
/// has an entity once at most. Each method is O(1).
///
/// The lists give the net result. A value that came and went is in no list, and a value that was
/// added and then changed is only in `added`. An entity that lost its value and got another is in
/// both `removed` and `added`, so **handle `removed` first**. A tag that was cleared and set again
/// is in no list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Changes<'a> {
    added: &'a [Eid],
    changed: &'a [Eid],
    removed: &'a [(Eid, Cause)],
    lost_history: bool,
}

impl<'a> Changes<'a> {
    /// The entities that gained the type, by any call. They all have it now.
    pub fn added(self) -> &'a [Eid] {
        self.added
    }

    /// The entities that had the type throughout, and whose value was replaced or handed out for
    /// writing, as for [`Changed`](crate::Changed). A write through interior mutability does not
    /// show.
    pub fn changed(self) -> &'a [Eid] {
        self.changed
    }

    /// The entities that lost the value that they had at the last read, each with the cause of that
    /// loss.
    pub fn removed(self) -> &'a [(Eid, Cause)] {
        self.removed
    }

    /// Whether the watcher last read another world, or fell too far behind. If so, discard
    /// everything that you have learnt from it: [`added`](Self::added) has every entity with the
    /// type, and the other lists are empty.
    pub fn lost_history(self) -> bool {
        self.lost_history
    }

    /// Whether nothing happened, and no history was lost.
    pub fn is_empty(self) -> bool {
        self.added.len() + self.changed.len() + self.removed.len() == 0 && !self.lost_history
    }
}

/// # Watchers
///
/// ```
/// let mut world = ecs_query::World::new();
/// let [orc, elf] = [10u32, 20].map(|health| world.spawn((health,)));
/// let mut health_bars = world.watch::<u32>();
///
/// *world.get_mut::<u32>(elf).unwrap() -= 1;
/// world.despawn(orc)?;
/// let changes = health_bars.read(&world);
/// assert_eq!((changes.changed(), changes.removed()[0].0), (&[elf][..], orc));
/// # Ok::<(), ecs_query::Error>(())
/// ```
impl World {
    /// A watcher of the changes to `T` from now on. To also get the entities that already have a
    /// `T`, use [`Watcher::new`]. The first watcher of a type costs a step for each 64 entities
    /// that have it. Each further one costs as much as a read.
    ///
    /// # Panics
    /// If `T` is borrowed for writing.
    #[track_caller]
    pub fn watch<T: Component>(&self) -> Watcher<T> {
        self.stores.check_spelling::<T>("watch::<T>");
        let (store, mut watcher) = (self.stores.find_or_make::<T>().store(), Watcher::new());
        let _guard = or_panic(store.borrow());
        self.read_log(store, &mut watcher.bookmark, None, |_, _| {});
        watcher
    }

    /// Reads the log of `store` as `Log::read` does, and starts the log if there is none. A new log
    /// misses the writes of a query that is already open.
    #[inline]
    pub(crate) fn read_log(
        &self,
        store: &Store,
        bookmark: &mut Option<Bookmark>,
        among: Option<&[Eid]>,
        visit: impl FnMut(Eid, Effect),
    ) -> bool {
        let log = self.stores.log(store, self.space());
        log.read(bookmark, (store.set(), self.column()), among, visit)
    }
}

impl<T: Component> Watcher<T> {
    /// A watcher whose first read gives every entity that has a `T` as added. It does not allocate.
    pub fn new() -> Watcher<T> {
        Watcher { bookmark: None, lists: ChangeLists::default(), watched: PhantomData }
    }

    /// The changes since the last read. The amortised cost is in proportion to those changes. For a
    /// tag that has changed, it also checks a version for each 1,024 entities.
    ///
    /// # Panics
    /// Where [`try_read`](Self::try_read) fails.
    #[track_caller]
    pub fn read(&mut self, world: &World) -> Changes<'_> {
        or_panic(self.try_read(world))
    }

    /// As [`read`](Self::read), without the panic.
    ///
    /// # Errors
    /// [`Error::Borrowed`] if `T` is borrowed for writing. The next read then misses nothing.
    #[track_caller]
    pub fn try_read(&mut self, world: &World) -> Result<Changes<'_>, Error> {
        world.stores.check_spelling::<T>("Watcher<T>");
        self.lists.read(world, world.stores.find_or_make::<T>().store(), &mut self.bookmark)
    }

    /// What the last read gave, which is empty before the first. O(1).
    pub fn last_read(&self) -> Changes<'_> {
        self.lists.last()
    }
}

impl ChangeLists {
    pub(super) fn read(
        &mut self,
        world: &World,
        store: &Store,
        bookmark: &mut Option<Bookmark>,
    ) -> Result<Changes<'_>, Error> {
        let (_guard, has_read) = (store.borrow()?, bookmark.is_some());
        let ChangeLists { added, changed, removed, lost_history } = self;
        added.clear();
        changed.clear();
        removed.clear();
        let is_known = world.read_log(store, bookmark, None, |eid, effect| match effect {
            Effect::Added => added.push(eid),
            Effect::Changed => changed.push(eid),
            Effect::Removed(cause) => removed.push((eid, cause)),
            Effect::Renewed(cause) => {
                removed.push((eid, cause));
                added.push(eid);
            }
        });
        if !is_known {
            let list = |index| added.push(world.column().eid_at(index));
            store.for_each_holder(world.space(), Indexes::All, list);
        }
        trim(added);
        trim(changed);
        trim(removed);
        *lost_history = has_read && !is_known;
        Ok(self.last())
    }

    #[inline]
    fn last(&self) -> Changes<'_> {
        let ChangeLists { added, changed, removed, lost_history } = self;
        Changes { added, changed, removed, lost_history: *lost_history }
    }
}

/// Shrinks a list that is far larger than its contents, so that one burst of changes does not hold
/// memory for ever. Ordinary variation keeps its capacity.
fn trim<T>(list: &mut Vec<T>) {
    if list.capacity() > 1024 + 8 * list.len() {
        fit(list);
    }
}

impl<T: Component> Default for Watcher<T> {
    fn default() -> Self {
        Watcher::new()
    }
}

/// The clone starts at the same point in the history, and then reads independently. O(1).
impl<T> Clone for Watcher<T> {
    fn clone(&self) -> Self {
        Watcher {
            bookmark: self.bookmark.clone(),
            lists: ChangeLists::default(),
            watched: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Watcher<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Watcher<{}>", type_name::<T>())
    }
}
