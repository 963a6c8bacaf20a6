//! The terms that reach component values, and the eid.

use std::any::{TypeId, type_name};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr;

use atomic_refcell::{AtomicRef, AtomicRefMut};
use ecs_core::raw::{Bits, prefetch};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::Term;
use crate::component::is_tag;
use crate::query::join::{BATCH, Batch};
use crate::sealed::Sealed;
use crate::store::{Source, Store};
use crate::{Component, Error, World};

/// How many slots ahead to prefetch: enough to cover the latency of memory.
const AHEAD: usize = 256;

impl Sealed for Eid {}

impl Term for Eid {
    type Item<'q> = Eid;
    type State<'w> = &'w Column;
    type Guard<'w> = ();
    type Cursor = ();
    const NO_CURSOR: () = ();

    #[inline(always)]
    fn open(world: &World) -> Result<(&Column, ()), Error> {
        Ok((&world.column, ()))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(column: Self::State<'w>, (): (), start: u32, at: usize) -> Eid {
        column.eid_at(start + at as u32)
    }
}

/// The store of a term with values.
#[derive(Clone, Copy, Debug)]
pub struct Data<'w> {
    store: &'w Store,
    /// The `Changed` tag, if the term writes and the type is tracked.
    changes: Option<&'w Bits>,
}

#[inline(always)]
fn open_to_write<T: Component>(
    world: &World,
) -> Result<(Data<'_>, Option<AtomicRefMut<'_, ()>>), Error> {
    let found = world.stores.find::<T>();
    let (guard, store) = (found.map(Store::write).transpose()?, world.stores.or_empty(found));
    Ok((Data { store, changes: world.stores.changes(store, world.top()) }, guard))
}

/// What `&T`, `&mut T` and `Mut<T>` have in common.
macro_rules! reach_values {
    (writes: $writes:literal) => {
        type State<'w> = Data<'w>;
        type Cursor = *mut T;
        const NO_CURSOR: *mut T = ptr::dangling_mut();

        #[inline(always)]
        fn types(visit: &mut impl FnMut(TypeId, &'static str, bool)) {
            visit(TypeId::of::<T>(), type_name::<T>(), $writes);
        }

        #[inline(always)]
        fn sources<'w>(data: Self::State<'w>, visit: &mut impl FnMut(Source<'w>)) {
            visit(data.store.source());
        }

        #[inline(always)]
        fn find(data: Data<'_>, index: u32) -> Option<*mut T> {
            data.store.get(index)
        }

        #[inline(always)]
        fn cursor(data: Data<'_>, start: u32, masked: bool) -> *mut T {
            if is_tag::<T>() {
                Self::NO_CURSOR
            } else {
                data.store.pool.origin(start, masked).cast()
            }
        }

        #[inline(always)]
        fn covers(data: Data<'_>, page: usize) -> bool {
            data.store.pool.is_full(page)
        }

        #[inline(always)]
        fn warm(data: Data<'_>, indexes: &[u32]) {
            if !is_tag::<T>() {
                data.store.pool.warm(indexes, size_of::<T>());
            }
        }

        #[inline(always)]
        fn look_ahead(first: *mut T, at: usize) {
            if !is_tag::<T>() {
                prefetch(first.wrapping_add(at + AHEAD).cast());
            }
        }

        #[inline(always)]
        fn pick(data: Data<'_>, batch: Batch<'_>, at: usize) -> Option<*mut T> {
            match is_tag::<T>() {
                true => Some(Self::NO_CURSOR),
                false if ptr::eq(batch.known, &data.store.pool) => {
                    Some(batch.values[at % BATCH].cast())
                }
                false => data.store.get(batch.indexes[at % BATCH]),
            }
        }
    };
}

impl<T: Component> Sealed for &T {}

impl<T: Component> Term for &T {
    type Item<'q> = &'q T;
    type Guard<'w> = Option<AtomicRef<'w, ()>>;
    reach_values!(writes: false);

    #[inline(always)]
    fn open(world: &World) -> Result<(Data<'_>, Self::Guard<'_>), Error> {
        let found = world.stores.find::<T>();
        let data = Data { store: world.stores.or_empty(found), changes: None };
        Ok((data, found.map(Store::read).transpose()?))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(_: Self::State<'w>, first: *mut T, _: u32, at: usize) -> &'q T {
        // SAFETY: the slot is within the cursor's reach, and the guard keeps writers away.
        unsafe { &*first.add(at) }
    }
}

impl<T: Component> Sealed for &mut T {}

impl<T: Component> Term for &mut T {
    type Item<'q> = &'q mut T;
    type Guard<'w> = Option<AtomicRefMut<'w, ()>>;
    reach_values!(writes: true);

    #[inline(always)]
    fn open(world: &World) -> Result<(Data<'_>, Self::Guard<'_>), Error> {
        open_to_write::<T>(world)
    }

    #[inline(always)]
    fn is_tracked(data: Data<'_>) -> bool {
        data.changes.is_some()
    }

    #[inline(always)]
    fn touch(data: Data<'_>, word: usize, bits: u64) {
        if let Some(changes) = data.changes {
            changes.insert_shared(word, bits);
        }
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(_: Self::State<'w>, first: *mut T, _: u32, at: usize) -> &'q mut T {
        // SAFETY: the slot is within the cursor's reach, the guard is exclusive, and this is the
        // only item for the index.
        unsafe { &mut *first.add(at) }
    }
}

/// A term and its item: like `&mut T`, but [`Changed<T>`](crate::Changed) is set only when it is
/// dereferenced for writing.
pub struct Mut<'q, T> {
    value: &'q mut T,
    changes: Option<&'q Bits>,
    index: u32,
}

impl<T: PartialEq> Mut<'_, T> {
    /// Writes `value` only if it differs, and says whether it did. Costs the comparison.
    #[inline]
    pub fn set_if_different(&mut self, value: T) -> bool {
        let differs = **self != value;
        if differs {
            **self = value;
        }
        differs
    }
}

impl<T> Deref for Mut<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Mut<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        if let Some(changes) = self.changes.take() {
            changes.insert_shared(self.index as usize / 64, 1 << (self.index % 64));
        }
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Mut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T> Sealed for Mut<'_, T> {}

impl<T: Component> Term for Mut<'_, T> {
    type Item<'q> = Mut<'q, T>;
    type Guard<'w> = Option<AtomicRefMut<'w, ()>>;
    reach_values!(writes: true);

    #[inline(always)]
    fn open(world: &World) -> Result<(Data<'_>, Self::Guard<'_>), Error> {
        open_to_write::<T>(world)
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        data: Self::State<'w>,
        first: *mut T,
        start: u32,
        at: usize,
    ) -> Mut<'q, T> {
        // SAFETY: as for `&mut T`.
        let value = unsafe { &mut *first.add(at) };
        Mut { value, changes: data.changes, index: start + at as u32 }
    }
}
