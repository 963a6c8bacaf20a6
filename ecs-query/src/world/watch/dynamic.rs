//! A reader of the changes of a type that is named at run time.

use std::fmt;

use super::Changes;
use super::watcher::ChangeLists;
use crate::error::{Error, or_panic};
use crate::store::Bookmark;
use crate::types::DynType;
use crate::world::World;

/// A [`Watcher`](crate::Watcher) of a [`DynType`]. Its methods have the same behaviour and costs as
/// those of a `Watcher`.
pub struct DynWatcher {
    of: DynType,
    bookmark: Option<Bookmark>,
    lists: ChangeLists,
}

impl World {
    /// As [`watch`](Self::watch), for a type that is named at run time.
    ///
    /// # Panics
    /// If the type is borrowed for writing.
    #[track_caller]
    pub fn watch_dyn(&self, of: DynType) -> DynWatcher {
        let (store, mut watcher) = (self.stores.asked_for(of.descriptor()), DynWatcher::new(of));
        let _guard = or_panic(store.borrow());
        self.read_log(store, &mut watcher.bookmark, None, |_, _| {});
        watcher
    }
}

impl DynWatcher {
    /// A watcher whose first read gives every entity that has the type as added.
    pub fn new(of: DynType) -> DynWatcher {
        DynWatcher { of, bookmark: None, lists: ChangeLists::default() }
    }

    /// What has happened since the last read.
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
    /// [`Error::Borrowed`] if the type is borrowed for writing. The next read then misses nothing.
    pub fn try_read(&mut self, world: &World) -> Result<Changes<'_>, Error> {
        self.lists.read(world, world.stores.asked_for(self.of.descriptor()), &mut self.bookmark)
    }
}

/// The clone starts at the same point in the history, and then reads independently.
impl Clone for DynWatcher {
    fn clone(&self) -> Self {
        DynWatcher { bookmark: self.bookmark.clone(), ..DynWatcher::new(self.of) }
    }
}

impl fmt::Debug for DynWatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DynWatcher({})", self.of.name())
    }
}
