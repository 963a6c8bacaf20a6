//! The storage of each component type, and the rules for borrowing it.
//!
//! Nothing outside this module sees a store's fields. Values come in through `write.rs` and leave
//! through `erase.rs`, which keep the table's lists and the journal in step with them.

mod erase;
mod journal;
mod read;
mod refs;
mod table;
#[cfg(test)]
mod tests;
mod upkeep;
mod write;

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};
use ecs_core::raw::{GrowingBits, RawPool, Set};

pub(crate) use erase::Indexes;
pub(crate) use read::{Reading, Resource, Typed};
pub use refs::{Ref, RefMut};
pub(crate) use table::Stores;
pub(crate) use write::{Cloner, Intake, Original, TagWriter};

use crate::Error;
use crate::component::Descriptor;
use journal::Marks;

/// One component type: a tag uses `tag`, and any other type uses `pool`.
///
/// Each bit of a tag stands for a value that somebody made. Dead indexes may still have a bit, or
/// a value without a destructor, which readers mask out.
#[derive(Debug)]
pub struct Store {
    pool: RawPool,
    tag: GrowingBits,
    descriptor: Descriptor,
    /// Guards the values. Which entities have one changes only through `&mut`, or atomically.
    flag: AtomicRefCell<()>,
    /// Its `Added` and `Changed` tags, once it is tracked.
    marks: Option<Marks>,
    /// Whether this is the `Added` or `Changed` tag of a tracked type.
    is_mark: bool,
    usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Usage {
    /// It has only been asked about.
    Never,
    /// It is in the table's list of stores in use.
    Listed,
    /// It was in that list, and is empty.
    Emptied,
}

impl Store {
    fn new(descriptor: Descriptor) -> Store {
        let (pool, (tag, flag)) = (RawPool::trimmed(descriptor.shape()), Default::default());
        Store { pool, tag, descriptor, flag, marks: None, is_mark: false, usage: Usage::Never }
    }

    #[inline]
    pub(crate) fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// The indexes that have this type, with some dead ones.
    #[inline]
    pub(crate) fn set(&self) -> Set<'_> {
        if self.descriptor.is_tag() { Set::Tag(&self.tag) } else { Set::Pool(&self.pool) }
    }

    /// Whether it holds nothing, even for dead indexes.
    pub(crate) fn is_empty(&self) -> bool {
        if self.descriptor.is_tag() { self.tag.get().is_empty() } else { self.pool.is_empty() }
    }

    /// Whether it has ever been given something. Asking about a type makes a store that has not.
    pub(crate) fn was_used(&self) -> bool {
        self.usage != Usage::Never || self.heap_bytes() > 0
    }

    #[inline]
    pub(crate) fn is_mark(&self) -> bool {
        self.is_mark
    }

    #[inline]
    pub(crate) fn borrow(&self) -> Result<AtomicRef<'_, ()>, Error> {
        self.flag.try_borrow().map_err(|_| Error::Borrowed(self.descriptor.name()))
    }

    #[inline]
    pub(crate) fn borrow_mut(&self) -> Result<AtomicRefMut<'_, ()>, Error> {
        self.flag.try_borrow_mut().map_err(|_| Error::Borrowed(self.descriptor.name()))
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.pool.heap_bytes() + self.tag.heap_bytes()
    }

    /// How many pages are sparse, packed and spread.
    pub(crate) fn census(&self) -> [usize; 3] {
        self.pool.census()
    }
}
