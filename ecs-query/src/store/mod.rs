//! The storage of components. A [`Store`] holds the values of one type, and [`Stores`] holds all
//! the stores of a world. Nothing outside this module sees a store's fields.
//!
//! | To | See |
//! |---|---|
//! | Find or make the store of a type | `table.rs`, and `handle.rs` for the Lua module |
//! | Put values in | `write.rs`, and `tags.rs` for tags that are set without a value |
//! | Borrow a type | `borrow.rs` |
//! | Get a reference to a value | `read.rs`, which returns the types in `refs.rs` and `value.rs` |
//! | Get values out | `take.rs` to return them, `erase.rs` to drop them |
//! | Tell others of a change | `change_tags.rs` and `follow/` |
//! | Take a checkpoint, or roll back | `rollback.rs`, with `delta.rs` and `copies.rs` |
//! | Clone or restore a world | `replace.rs`, with `cloner.rs` |
//! | Compact, or free memory | `upkeep.rs` |
//! | Catch a misspelt type | `spelling.rs` |
//! | Store a resource | `resource.rs` |
//!
//! # Rules for changing this module
//!
//! 1. **Check the type.** Pools are untyped. Before a pointer is cast, the store's descriptor must
//!    have been checked against the type. Only `read.rs`, `write.rs`, `take.rs`, `value.rs` and
//!    `copies.rs` may use `unsafe`.
//! 2. **Borrow first.** A reference to a value needs the store's borrow flag, or `&mut`. Which
//!    indexes a pool has changes only through `&mut`. A tag also changes through `&`, atomically.
//! 3. **List a store before it gains anything**, with [`Stores::listed`]. Compaction and despawns
//!    visit only the listed stores.
//! 4. **Record each change** with a method of `follow/record.rs`: an addition or a write when it
//!    happens, and a loss before it happens. `world/follow.rs` does the latter.
//! 5. **Make a value for each new bit of a tag**, since `remove` returns one.
//! 6. **Expect user code to panic.** After a panic in `clone`, `drop` or `default`, no slot may be
//!    uninitialised, and no value may be dropped twice.
//!
//! The model test runs [`Stores::check`] after every step, which catches most breaches of 3 and 4.

mod borrow;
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
mod spelling;
mod table;
mod tags;
mod take;
mod upkeep;
mod value;
mod write;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use ecs_core::raw::{GrowingBits, Join, RawPool, Set, Space};

pub(crate) use borrow::SplitBorrow;
pub(crate) use cloner::Cloner;
pub(crate) use copies::Copies;
pub(crate) use delta::TypeDelta;
pub(crate) use erase::Indexes;
pub use follow::Recorder;
pub(crate) use follow::{Bookmark, Effect, Lookup, LookupTables, SourceIndex, TypeRollback};
pub use handle::StoreHandle;
pub(crate) use read::{InternalValues, ReadGuard, TypedStore};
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
use crate::types::{Descriptor, is_derived_bundle, refuse_bundle};
use borrow::BorrowFlag;
use change_tags::ChangeTags;
use follow::Followers;

/// The values of one component type. A tag uses `tag`, and any other type uses `pool`.
///
/// Each bit of a tag stands for a value that was really made. A dead index may still have a bit, or
/// a value without a destructor, so readers mask with the live indexes.
#[derive(Debug)]
pub struct Store {
    pool: RawPool,
    tag: GrowingBits,
    descriptor: Descriptor,
    /// The borrow flag for the values. It does not cover which entities have one: that changes only
    /// through `&mut`, or atomically for a tag.
    flag: BorrowFlag,
    /// The ids of the type's `Added` and `Changed` tags, once it is tracked.
    change_tags: Option<ChangeTags>,
    /// Whether this is the `Added` or `Changed` tag of a tracked type.
    is_change_tag: bool,
    /// Whether the type derives `Bundle`. Such a store is never guessed, so only cold paths test this.
    is_bundle: bool,
    usage: Usage,
    followers: OnceLock<Box<Followers>>,
    /// Whether the store has change tags or followers, so that a write need test only this flag.
    is_recorded: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Usage {
    /// The store has never held anything. It was made because a call named its type.
    Never,
    /// The store is in [`Stores::used`].
    Listed,
    /// The store is empty and not in that list, but its type has been used.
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
            is_bundle: is_derived_bundle(&descriptor),
            usage,
            followers,
            is_recorded,
        }
    }

    /// Panics if a type that the user has named as a component derives `Bundle`.
    fn as_component(&self) -> &Store {
        if self.is_bundle { refuse_bundle(self.descriptor.name()) } else { self }
    }

    #[inline]
    pub(crate) fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// The indexes that have this type. Dead indexes may be among them.
    #[inline]
    pub(crate) fn set(&self) -> Set<'_> {
        if self.descriptor.is_tag() { Set::Tag(&self.tag) } else { Set::Pool(&self.pool) }
    }

    /// The version of [`set`](Self::set).
    #[inline(always)]
    pub(crate) fn version(&self) -> u64 {
        if self.descriptor.is_tag() { self.tag.get().version() } else { self.pool.version() }
    }

    /// Which of the 64 indexes from `at * 64` on have this type. Dead indexes may be among them.
    #[inline]
    pub(crate) fn word(&self, at: usize) -> u64 {
        if self.descriptor.is_tag() { self.tag.get().word(at) } else { self.pool.word(at) }
    }

    /// The position of the first [`word`](Self::word) at or after `from` that is not zero.
    #[inline]
    pub(crate) fn next_word(&self, from: usize) -> Option<usize> {
        match self.descriptor.is_tag() {
            true => self.tag.get().next_word(from),
            false => self.pool.next_word(from),
        }
    }

    /// Calls `visit` with each index of `at` that has this type, in ascending order. It skips dead
    /// indexes, but [`Indexes::One`] must be live.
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

    /// Whether the store holds nothing, not even at dead indexes.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        if self.descriptor.is_tag() { self.tag.get().is_empty() } else { self.pool.is_empty() }
    }

    /// Whether the type has ever been stored or tracked. A query makes a store without using it.
    pub(crate) fn was_used(&self) -> bool {
        self.usage != Usage::Never || self.heap_bytes() > 0
    }

    #[inline]
    pub(crate) fn is_change_tag(&self) -> bool {
        self.is_change_tag
    }

    /// Fails for links, which only the library may change.
    pub(crate) fn check_writable(&self) -> Result<(), Error> {
        self.links().map_or(Ok(()), |_| Err(Error::ReadOnly(self.descriptor.name())))
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.pool.heap_bytes() + self.tag.heap_bytes()
    }

    /// How many pages are sparse, packed and spread.
    pub(crate) fn census(&self) -> [usize; 3] {
        self.pool.census()
    }
}
