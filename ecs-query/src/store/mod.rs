//! The storage of each component type, and the rules for borrowing it.
//!
//! Nothing outside this module sees a store's fields. Values come in through `write.rs`, are reached
//! through `read.rs`, and leave through `take.rs` and `erase.rs`. `follow/` holds the data of all that
//! must hear of a change.

mod change_tags;
mod cloner;
mod copies;
mod delta;
mod erase;
mod follow;
mod handle;
mod read;
mod refs;
mod replace;
mod resource;
mod rollback;
mod table;
mod tags;
mod take;
mod upkeep;
mod value;
mod write;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};
use ecs_core::raw::{GrowingBits, Join, RawPool, Set, Space};

pub(crate) use cloner::Cloner;
pub(crate) use copies::Copies;
pub(crate) use delta::TypeDelta;
pub(crate) use erase::Indexes;
pub(crate) use follow::{Bookmark, Effect, Lookup, Recorder, SourceIndex, Tables, TypeRollback};
pub use handle::Handle;
pub(crate) use read::{Plain, ReadGuard, Typed};
pub use refs::{Ref, RefMut};
pub(crate) use replace::Original;
pub(crate) use resource::Resource;
pub(crate) use rollback::{CheckpointClones, Reverted};
pub(crate) use table::Stores;
pub(crate) use tags::TagWriter;
pub(crate) use take::Promised;
pub(crate) use value::OwnedValue;
pub use value::{DynMut, DynRef, DynValue};
pub(crate) use write::NewSlots;

use crate::error::Error;
use crate::types::Descriptor;
use change_tags::ChangeTags;
use follow::Followers;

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
    change_tags: Option<ChangeTags>,
    /// Whether this is the `Added` or `Changed` tag of a tracked type.
    is_change_tag: bool,
    usage: Usage,
    followers: OnceLock<Box<Followers>>,
    /// Whether it has marks or followers, so that a write need test only this.
    is_recorded: AtomicBool,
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
        let (pool, usage) = (RawPool::trimmed(descriptor.shape()), Usage::Never);
        let (tag, flag, change_tags, is_change_tag, followers, is_recorded) = Default::default();
        Store {
            pool,
            tag,
            descriptor,
            flag,
            change_tags,
            is_change_tag,
            usage,
            followers,
            is_recorded,
        }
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

    /// Calls `visit` with each live one of `at` that has this type, ascending.
    #[inline]
    pub(crate) fn for_each_holder(
        &self,
        space: &Space,
        at: Indexes<'_>,
        mut visit: impl FnMut(u32),
    ) {
        self.visit_runs(space, at, &mut |run| run.for_each(&mut visit));
    }

    /// The runs of live indexes that have this type, ascending.
    pub(crate) fn runs(&self, space: &Space) -> Vec<Range<u32>> {
        let mut runs = Vec::new();
        self.visit_runs(space, Indexes::All, &mut |run| runs.push(run));
        runs
    }

    fn visit_runs(&self, space: &Space, at: Indexes<'_>, visit: &mut dyn FnMut(Range<u32>)) {
        match at {
            Indexes::One(index) if self.set().contains(index) => visit(index..index + 1),
            Indexes::One(_) => {}
            Indexes::Some(bits) => {
                Join::of(space, [Set::Bits(bits), self.set()]).for_each_run(visit)
            }
            Indexes::All => Join::of(space, [self.set()]).for_each_run(visit),
        }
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
    pub(crate) fn is_change_tag(&self) -> bool {
        self.is_change_tag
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
