//! The storage of each component type, and the rules for borrowing it.
#![allow(unsafe_code)]

mod guard;
mod table;
mod tag;
mod upkeep;

use std::any::TypeId;
use std::ptr::NonNull;

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};
use ecs_core::raw::{Bits, RawPool};

pub use guard::{Ref, RefMut};
pub(crate) use table::Stores;

use crate::Error;
use crate::component::{Kind, is_tag};
use tag::TagCell;

/// One component type: a tag uses `tag`, and any other type uses `pool`.
///
/// Dead indexes may still have a bit, or a value without a destructor. Readers mask them out.
#[derive(Debug)]
pub struct Store {
    pub(crate) pool: RawPool,
    pub(crate) tag: TagCell,
    pub(crate) kind: Kind,
    /// Guards the values. Which entities have one changes only through `&mut`, or atomically.
    flag: AtomicRefCell<()>,
    /// The ids of its `Added` and `Changed` tags, once it is tracked.
    pub(crate) marks: Option<[usize; 2]>,
    /// Whether this is the `Added` or `Changed` tag of a tracked type.
    pub(crate) is_mark: bool,
    /// Whether it is in the table's list of stores in use.
    listed: bool,
}

// SAFETY: a store holds values of a `Component`, which is `Send`.
unsafe impl Send for Store {}
// SAFETY: a `Component` is `Send + Sync`, and `flag` keeps a writer apart from everybody else.
unsafe impl Sync for Store {}

impl Store {
    fn new(kind: Kind) -> Store {
        let (pool, tag, flag) = (RawPool::new(kind.shape), TagCell::default(), Default::default());
        Store { pool, tag, kind, flag, marks: None, is_mark: false, listed: false }
    }

    /// The address of the `T` at `index`. The store is that of `T`, or is empty.
    #[inline(always)]
    pub(crate) fn get<T: 'static>(&self, index: u32) -> Option<*mut T> {
        debug_assert!(self.kind.id == TypeId::of::<T>() || self.is_empty());
        if is_tag::<T>() {
            self.tag.get().contains(index).then_some(NonNull::dangling().as_ptr())
        } else {
            self.pool.get_sized(index, size_of::<T>()).map(|value| value.cast())
        }
    }

    #[inline(always)]
    pub(crate) fn source(&self) -> Source<'_> {
        if self.kind.is_tag { Source::Tag(self.tag.get()) } else { Source::Pool(&self.pool) }
    }

    /// Whether it holds nothing, even for dead indexes.
    pub(crate) fn is_empty(&self) -> bool {
        if self.kind.is_tag { self.tag.get().is_empty() } else { self.pool.is_empty() }
    }

    #[inline(always)]
    pub(crate) fn read(&self) -> Result<AtomicRef<'_, ()>, Error> {
        self.flag.try_borrow().map_err(|_| Error::Borrowed(self.kind.name))
    }

    #[inline(always)]
    pub(crate) fn write(&self) -> Result<AtomicRefMut<'_, ()>, Error> {
        self.flag.try_borrow_mut().map_err(|_| Error::Borrowed(self.kind.name))
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.pool.heap_bytes() + self.tag.heap_bytes()
    }
}

/// A set of indexes that a join can use.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Tag(&'a Bits),
    Pool(&'a RawPool),
}

// SAFETY: a source only tells which indexes have a value and where, which cannot change while the
// pool is borrowed.
unsafe impl Send for Source<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Source<'_> {}
