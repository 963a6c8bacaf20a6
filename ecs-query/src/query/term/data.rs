//! The terms that look into the pool of a type.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, ptr, slice};

use atomic_refcell::{AtomicRef, AtomicRefMut};
use ecs_core::raw::{BatchColumn, Bits, Location};

use super::{RunTerm, Term, VisitStore, WorldAccess};
use crate::error::Error;
use crate::sealed::SealedTerm;
use crate::store::{Recorder, TypedStore};
use crate::types::{Component, Key, is_tag};

/// The state of a term that reads or writes values.
#[derive(Debug)]
pub struct ValueState<'w, T> {
    typed: TypedStore<'w, T>,
    /// `Some` if the term writes, and the type has change tags or followers that record writes.
    recorder: Option<Recorder<'w>>,
}

impl<T> Clone for ValueState<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ValueState<'_, T> {}

#[inline]
fn borrow_to_write<'w, T: Component>(
    WorldAccess(world): WorldAccess<'w>,
) -> Result<(ValueState<'w, T>, AtomicRefMut<'w, ()>), Error> {
    let typed = world.stores.find_or_make::<T>();
    let guard = typed.store().borrow_mut()?;
    Ok((ValueState { typed, recorder: world.stores.recorder(typed.store(), world.top())? }, guard))
}

/// What `&T`, `&mut T` and `Mut<T>` have in common.
macro_rules! reach_values {
    (writes: $writes:literal) => {
        type State<'w> = ValueState<'w, T>;
        in_column!(T);

        #[inline]
        fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
            visit(Key::of::<T>(), type_name::<T>(), $writes);
        }

        #[inline]
        fn stores<'w>(data: Self::State<'w>, is_required: bool, visit: &mut VisitStore<'_, 'w>) {
            visit(data.typed.store(), is_required);
        }

        #[inline(always)]
        fn find(data: ValueState<'_, T>, index: u32) -> Option<BatchColumn> {
            data.typed.address(index).map(|value| BatchColumn::of_run(value.cast()))
        }

        #[inline(always)]
        unsafe fn matches(
            data: ValueState<'_, T>,
            column: BatchColumn,
            location: Location,
        ) -> bool {
            // SAFETY: the caller promises that the column and the location are of one current
            // batch.
            unsafe { has_value(data.typed, column, location) }
        }
    };
}

/// Whether the store of `T` has the index of `location`. `column` is that store's, and is unused
/// for a tag.
///
/// # Safety
/// As for [`Term::matches`].
#[inline(always)]
unsafe fn has_value<T: Component>(
    typed: TypedStore<'_, T>,
    column: BatchColumn,
    location: Location,
) -> bool {
    if is_tag::<T>() {
        typed.address(location.index()).is_some()
    } else {
        // SAFETY: the caller promises that the column and the location are of one current batch.
        unsafe { column.has(location) }
    }
}

/// # Safety
/// As for [`Term::fetch`]. `column` must be the column of `T`.
#[inline(always)]
unsafe fn address<T>(column: BatchColumn, location: Location) -> *mut T {
    // SAFETY: the index matches, so the pool has the value. Declaring that the address is not null
    // saves a test in `Option<&T>`.
    unsafe {
        let value = if is_tag::<T>() { ptr::dangling_mut() } else { column.address::<T>(location) };
        std::hint::assert_unchecked(!value.is_null());
        value
    }
}

impl<T: Component> SealedTerm for &T {}

impl<T: Component> Term for &T {
    type Item<'q> = &'q T;
    type Guard<'w> = AtomicRef<'w, ()>;
    reach_values!(writes: false);

    #[inline]
    fn borrow_stores(
        WorldAccess(world): WorldAccess<'_>,
    ) -> Result<(ValueState<'_, T>, Self::Guard<'_>), Error> {
        let typed = world.stores.find_or_make::<T>();
        Ok((ValueState { typed, recorder: None }, typed.store().borrow()?))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        _: Self::State<'w>,
        column: BatchColumn,
        location: Location,
    ) -> &'q T {
        // SAFETY: the slot holds a value, and the guard keeps writers away.
        unsafe { &*address(column, location) }
    }
}

impl<T: Component> RunTerm for &T {
    type Run<'q> = &'q [T];

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(
        _: Self::State<'w>,
        column: BatchColumn,
        first: Location,
        len: usize,
    ) -> &'q [T] {
        // SAFETY: the values of a run are adjacent. The caller promises that all `len` indexes
        // match, and that the guard keeps writers away for `'q`.
        unsafe { slice::from_raw_parts(address(column, first), len) }
    }
}

impl<T: Component> SealedTerm for &mut T {}

impl<T: Component> Term for &mut T {
    type Item<'q> = &'q mut T;
    type Guard<'w> = AtomicRefMut<'w, ()>;
    reach_values!(writes: true);

    #[inline]
    fn borrow_stores(
        world: WorldAccess<'_>,
    ) -> Result<(ValueState<'_, T>, Self::Guard<'_>), Error> {
        borrow_to_write(world)
    }

    #[inline(always)]
    fn is_tracked(data: ValueState<'_, T>) -> bool {
        data.recorder.is_some()
    }

    #[inline(always)]
    fn take_private_recorders<'w>(
        data: Self::State<'w>,
        visit: &mut impl FnMut(Recorder<'w>),
    ) -> Self::State<'w> {
        let Some(recorder) = data.recorder.filter(|recorder| recorder.is_private()) else {
            return data;
        };
        visit(recorder);
        ValueState { recorder: None, ..data }
    }

    #[inline(always)]
    fn mark(data: ValueState<'_, T>, index: u32) {
        if let Some(recorder) = data.recorder {
            recorder.record(index);
        }
    }

    fn for_each_write_set<'w>(data: Self::State<'w>, visit: &mut impl FnMut(&'w Bits, bool)) {
        if let Some(recorder) = data.recorder {
            recorder.for_each_set(visit);
        }
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        _: Self::State<'w>,
        column: BatchColumn,
        location: Location,
    ) -> &'q mut T {
        // SAFETY: the slot holds a value, the guard is exclusive, and this is the only item for
        // the index.
        unsafe { &mut *address(column, location) }
    }
}

impl<T: Component> RunTerm for &mut T {
    type Run<'q> = &'q mut [T];

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(
        _: Self::State<'w>,
        column: BatchColumn,
        first: Location,
        len: usize,
    ) -> &'q mut [T] {
        // SAFETY: the values of a run are adjacent. The caller promises that all `len` indexes
        // match, that the exclusive guard is held for `'q`, and that no other item exists for them.
        unsafe { slice::from_raw_parts_mut(address(column, first), len) }
    }
}

/// A term and its item: like `&mut T`, but it counts as [`Changed`](crate::Changed), and as changed
/// for a [`Watcher`](crate::Watcher), only when it is dereferenced for writing.
pub struct Mut<'q, T> {
    value: &'q mut T,
    recorder: Option<Recorder<'q>>,
    index: u32,
}

impl<T: PartialEq> Mut<'_, T> {
    /// Writes `value` only if it differs, and returns whether it did. Costs the comparison.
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
        if let Some(recorder) = self.recorder.take() {
            // The hint keeps registers free in loops over types that record nothing.
            std::hint::cold_path();
            recorder.record(self.index);
        }
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Mut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T> SealedTerm for Mut<'_, T> {}

impl<T: Component> Term for Mut<'_, T> {
    type Item<'q> = Mut<'q, T>;
    type Guard<'w> = AtomicRefMut<'w, ()>;
    reach_values!(writes: true);

    #[inline]
    fn borrow_stores(
        world: WorldAccess<'_>,
    ) -> Result<(ValueState<'_, T>, Self::Guard<'_>), Error> {
        borrow_to_write(world)
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        data: Self::State<'w>,
        column: BatchColumn,
        location: Location,
    ) -> Mut<'q, T> {
        // SAFETY: as for `&mut T`.
        let value = unsafe { &mut *address(column, location) };
        Mut { value, recorder: data.recorder, index: location.index() }
    }
}

/// A term whose item is a `bool`: whether the entity has the tag or component `T`. It borrows
/// nothing.
#[derive(Debug)]
pub struct Has<T>(PhantomData<fn() -> T>);

impl<T> SealedTerm for Has<T> {}

impl<T: Component> Term for Has<T> {
    type Item<'q> = bool;
    type State<'w> = TypedStore<'w, T>;
    type Guard<'w> = ();
    in_column!(T);

    #[inline]
    fn borrow_stores(
        WorldAccess(world): WorldAccess<'_>,
    ) -> Result<(TypedStore<'_, T>, ()), Error> {
        world.stores.check_spelling::<T>("Has<T>");
        Ok((world.stores.find_or_make(), ()))
    }

    #[inline]
    fn stores<'w>(typed: Self::State<'w>, _: bool, visit: &mut VisitStore<'_, 'w>) {
        visit(typed.store(), false);
    }

    #[inline(always)]
    fn find(typed: TypedStore<'_, T>, index: u32) -> Option<BatchColumn> {
        Some(BatchColumn::of_run(typed.address(index).unwrap_or_default().cast()))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        typed: Self::State<'w>,
        column: BatchColumn,
        location: Location,
    ) -> Self::Item<'q> {
        // SAFETY: the caller promises that the column and the location are of one current batch.
        unsafe { has_value(typed, column, location) }
    }
}
