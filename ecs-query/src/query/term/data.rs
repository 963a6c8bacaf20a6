//! The terms that reach component values.

use std::any::type_name;
use std::ops::{Deref, DerefMut, Range};
use std::{fmt, ptr, slice};

use atomic_refcell::{AtomicRef, AtomicRefMut};
use ecs_core::raw::{Bits, Points, prefetch};

use super::{Inside, RunTerm, Term};
use crate::component::{Key, is_tag};
use crate::sealed::Sealed;
use crate::store::{Store, Typed};
use crate::{Component, Error};

/// How many slots ahead to prefetch: enough to cover the latency of memory.
const AHEAD: usize = 256;

/// The store of a term with values.
#[derive(Debug)]
pub struct Data<'w, T> {
    typed: Typed<'w, T>,
    /// The `Changed` tag, if the term writes and the type is tracked.
    changes: Option<&'w Bits>,
}

impl<T> Clone for Data<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Data<'_, T> {}

#[inline]
fn borrow_to_write<'w, T: Component>(
    Inside(world): Inside<'w>,
) -> Result<(Data<'w, T>, AtomicRefMut<'w, ()>), Error> {
    let typed = world.stores.find_or_make::<T>();
    let guard = typed.store().borrow_mut()?;
    Ok((Data { typed, changes: world.stores.changes(typed.store(), world.top()) }, guard))
}

/// What `&T`, `&mut T` and `Mut<T>` have in common.
macro_rules! reach_values {
    (writes: $writes:literal) => {
        type State<'w> = Data<'w, T>;
        type Cursor = *mut T;
        const NO_CURSOR: *mut T = ptr::dangling_mut();

        #[inline]
        fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
            visit(Key::of::<T>(), type_name::<T>(), $writes);
        }

        #[inline]
        fn required<'w>(data: Self::State<'w>, visit: &mut impl FnMut(&'w Store)) {
            visit(data.typed.store());
        }

        #[inline(always)]
        fn find(data: Data<'_, T>, index: u32) -> Option<*mut T> {
            data.typed.address(index)
        }

        #[inline(always)]
        fn cursor(data: Data<'_, T>, start: u32, masked: bool) -> *mut T {
            if is_tag::<T>() {
                Self::NO_CURSOR
            } else {
                data.typed.pool().origin(start, masked).cast()
            }
        }

        #[inline(always)]
        fn covers(data: Data<'_, T>, page: usize) -> bool {
            data.typed.pool().is_full(page)
        }

        #[inline(always)]
        fn warm(data: Data<'_, T>, indexes: &[u32]) {
            if !is_tag::<T>() {
                data.typed.pool().warm(indexes, size_of::<T>());
            }
        }

        #[inline(always)]
        fn look_ahead(first: *mut T, at: usize) {
            if !is_tag::<T>() {
                prefetch(first.wrapping_add(at + AHEAD).cast());
            }
        }

        #[inline(always)]
        fn pick(data: Data<'_, T>, points: Points<'_>, at: usize) -> Option<*mut T> {
            if is_tag::<T>() {
                return Some(Self::NO_CURSOR);
            }
            match points.known_address(data.typed.pool(), at) {
                Some(value) => Some(value.cast()),
                None => data.typed.address(points.index(at)),
            }
        }
    };
}

impl<T: Component> Sealed for &T {}

impl<T: Component> Term for &T {
    type Item<'q> = &'q T;
    type Guard<'w> = AtomicRef<'w, ()>;
    reach_values!(writes: false);

    #[inline]
    fn borrow_stores(Inside(world): Inside<'_>) -> Result<(Data<'_, T>, Self::Guard<'_>), Error> {
        let typed = world.stores.find_or_make::<T>();
        Ok((Data { typed, changes: None }, typed.store().borrow()?))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(_: Self::State<'w>, first: *mut T, _: u32, at: usize) -> &'q T {
        // SAFETY: the slot is within the cursor's reach, and the guard keeps writers away.
        unsafe { &*first.add(at) }
    }
}

impl<T: Component> RunTerm for &T {
    type Run<'q> = &'q [T];

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(state: Self::State<'w>, run: Range<u32>) -> &'q [T] {
        // SAFETY: the values of a run are adjacent, and the caller vouches for the rest.
        unsafe { slice::from_raw_parts(Self::cursor(state, run.start, false), run.len()) }
    }
}

impl<T: Component> Sealed for &mut T {}

impl<T: Component> Term for &mut T {
    type Item<'q> = &'q mut T;
    type Guard<'w> = AtomicRefMut<'w, ()>;
    reach_values!(writes: true);

    #[inline]
    fn borrow_stores(world: Inside<'_>) -> Result<(Data<'_, T>, Self::Guard<'_>), Error> {
        borrow_to_write(world)
    }

    #[inline(always)]
    fn is_tracked(data: Data<'_, T>) -> bool {
        data.changes.is_some()
    }

    #[inline(always)]
    fn mark(data: Data<'_, T>, index: u32) {
        if let Some(changes) = data.changes {
            changes.insert_shared(index);
        }
    }

    fn changes(data: Data<'_, T>, visit: &mut impl FnMut(&Bits)) {
        data.changes.into_iter().for_each(visit);
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(_: Self::State<'w>, first: *mut T, _: u32, at: usize) -> &'q mut T {
        // SAFETY: the slot is within the cursor's reach, the guard is exclusive, and this is the
        // only item for the index.
        unsafe { &mut *first.add(at) }
    }
}

impl<T: Component> RunTerm for &mut T {
    type Run<'q> = &'q mut [T];

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(state: Self::State<'w>, run: Range<u32>) -> &'q mut [T] {
        // SAFETY: the values of a run are adjacent, and the caller vouches for the rest.
        unsafe { slice::from_raw_parts_mut(Self::cursor(state, run.start, false), run.len()) }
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

    #[inline]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Mut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        if let Some(changes) = self.changes.take() {
            changes.insert_shared(self.index);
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
    type Guard<'w> = AtomicRefMut<'w, ()>;
    reach_values!(writes: true);

    #[inline]
    fn borrow_stores(world: Inside<'_>) -> Result<(Data<'_, T>, Self::Guard<'_>), Error> {
        borrow_to_write(world)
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
