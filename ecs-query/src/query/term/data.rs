//! The terms that look into the pool of a type.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, ptr, slice};

use atomic_refcell::{AtomicRef, AtomicRefMut};
use ecs_core::raw::{BatchColumn, Location, Set};

use super::{Borrowed, Held, ReadTerm, Refusal, RunTerm, Term, TrustedTerm, WorldAccess};
use crate::query::footprint::{Footprint, Use};
use crate::query::marks::WriteSets;
use crate::sets::{Scratch, WriteFlags};
use crate::store::{Recorder, Store, TypedStore};
use crate::types::{Component, Key, is_tag};
use crate::world::World;

/// The state of a term that reads or writes values. `R` says how it records its writes.
#[derive(Debug)]
pub struct ValueState<'w, T, R> {
    typed: TypedStore<'w, T>,
    recorder: R,
}

impl<T, R: Copy> Clone for ValueState<'_, T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, R: Copy> Copy for ValueState<'_, T, R> {}

/// It has a recorder if the type has change tags, or followers that record writes.
type WriteState<'w, T> = ValueState<'w, T, Option<Recorder<'w>>>;
type WriteGuard<'w> = Option<AtomicRefMut<'w, ()>>;

#[inline]
fn borrow_to_write<'w, T: Component>(
    access: WorldAccess<'w>,
) -> Result<(WriteState<'w, T>, WriteGuard<'w>), Refusal<'w>> {
    let (world, typed) = (access.world, access.world.stores.find_or_make::<T>());
    let (store, mut recorder) = (typed.store(), None);
    if store.is_recorded() {
        store.check_writable().map_err(|_| Refusal(store))?;
        recorder = world.stores.make_recorder(store, world.top());
    }
    Ok((ValueState { typed, recorder }, access.borrow_mut(store)?))
}

/// What `&T`, `&mut T` and `Mut<T>` have in common.
macro_rules! reach_values {
    (writes: $writes:literal) => {
        const WIDEST: usize = size_of::<T>();
        in_column!(T);

        #[inline]
        fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
            visit(Key::of::<T>(), type_name::<T>(), $writes);
        }

        fn describe(footprint: &mut Footprint, is_required: bool) {
            footprint.add::<T>(if $writes { Use::Write } else { Use::Read });
            footprint.add::<T>(if is_required { Use::Require } else { Use::Test });
        }

        #[inline(always)]
        fn stores<'w>(
            data: Self::State<'w>,
            is_required: bool,
            visit: &mut impl FnMut(&'w Store, Set<'w>, bool),
        ) {
            visit(data.typed.store(), data.typed.set(), is_required);
        }

        #[inline(always)]
        fn find(data: Self::State<'_>, index: u32) -> Option<BatchColumn> {
            data.typed.address(index).map(|value| BatchColumn::of_run(value.cast()))
        }

        #[inline(always)]
        unsafe fn matches(data: Self::State<'_>, column: BatchColumn, location: Location) -> bool {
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

// SAFETY: it is of this module.
unsafe impl<T: Component> TrustedTerm for &T {}
// SAFETY: the item is a shared reference.
unsafe impl<T: Component> ReadTerm for &T {}

impl<T: Component> Term for &T {
    type Item<'q> = &'q T;
    type State<'w> = ValueState<'w, T, ()>;
    type Guard<'w> = Option<AtomicRef<'w, ()>>;
    reach_values!(writes: false);

    #[inline]
    fn borrow_stores(access: WorldAccess<'_>) -> Borrowed<'_, Self> {
        let typed = access.world.stores.find_or_make::<T>();
        Ok((ValueState { typed, recorder: () }, access.borrow(typed.store())?))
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

// SAFETY: it is of this module.
unsafe impl<T: Component> TrustedTerm for &mut T {}

impl<T: Component> Term for &mut T {
    type Item<'q> = &'q mut T;
    type State<'w> = WriteState<'w, T>;
    type Guard<'w> = WriteGuard<'w>;
    reach_values!(writes: true);

    #[inline]
    fn borrow_stores(world: WorldAccess<'_>) -> Borrowed<'_, Self> {
        borrow_to_write(world)
    }

    #[inline(always)]
    fn is_tracked(data: Self::State<'_>) -> bool {
        data.recorder.is_some()
    }

    #[inline(always)]
    fn take_recorders<'w>(
        data: Self::State<'w>,
        take: &mut impl FnMut(Recorder<'w>) -> bool,
    ) -> Self::State<'w> {
        ValueState { recorder: data.recorder.filter(|&recorder| !take(recorder)), ..data }
    }

    #[inline(always)]
    fn mark(data: Self::State<'_>, index: u32) {
        if let Some(recorder) = data.recorder {
            recorder.record(index);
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
    recorder: ItemRecorder<'q>,
    index: u32,
}

/// How a [`Mut`] records a write.
#[derive(Clone, Copy, Debug)]
pub enum ItemRecorder<'w> {
    None,
    Now(Recorder<'w>),
    /// In the levels of the [`WriteFlags`] of the query's [`DeferredWrites`].
    Later([NonNull<u8>; 3]),
}

// SAFETY: the flags are written only as atomics, and outlive the query's items.
unsafe impl Send for ItemRecorder<'_> {}
// SAFETY: as above.
unsafe impl Sync for ItemRecorder<'_> {}

/// The writes of a query's [`Mut`] items, which are recorded when the query is dropped. That is soon
/// enough for private sets.
#[derive(Debug)]
pub struct DeferredWrites<'w> {
    flags: Scratch<'w, WriteFlags>,
    recorder: Recorder<'w>,
    /// Even an exclusive query takes the borrow flag. If it is leaked with its writes, the type then
    /// stays borrowed, and checkpoints count every value as written.
    _guard: AtomicRefMut<'w, ()>,
}

/// Writes are deferred only if there are at most this many indexes for each value of the type. The
/// flags take a byte for each index.
const INDEXES_PER_DEFERRED_VALUE: u32 = 16;

fn is_worth_deferring(world: &World, values: Set<'_>, recorder: Recorder<'_>) -> bool {
    matches!(values, Set::Pool(pool) if pool.len() >= world.top() / INDEXES_PER_DEFERRED_VALUE)
        && recorder.is_private()
}

impl<'w> DeferredWrites<'w> {
    /// Starts deferring the writes to `store`, for a query that has borrowed it with `guard`.
    #[inline(never)]
    fn begin(
        (world, store): (&'w World, &'w Store),
        recorder: Recorder<'w>,
        guard: WriteGuard<'w>,
    ) -> Result<(ItemRecorder<'w>, Box<Self>), Refusal<'w>> {
        let _guard = guard.map_or_else(|| store.borrow_mut(), Ok).map_err(|_| Refusal(store))?;
        let mut own =
            Box::new(DeferredWrites { flags: world.scratch_flags.lend(), recorder, _guard });
        let flags = own.flags.below(world.top()).map(|flags| NonNull::from(flags).cast());
        Ok((ItemRecorder::Later(flags), own))
    }
}

impl Drop for DeferredWrites<'_> {
    fn drop(&mut self) {
        let mut sets = WriteSets::default();
        sets.add(self.recorder);
        // The borrow flag makes this the only writer.
        self.flags.drain(|at, bits| sets.insert_word(at, bits, &(0..u32::MAX)));
    }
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
        match self.recorder {
            ItemRecorder::None => {}
            ItemRecorder::Now(recorder) => {
                // The hint keeps registers free in loops over types that record nothing.
                std::hint::cold_path();
                self.recorder = ItemRecorder::None;
                recorder.record(self.index);
            }
            ItemRecorder::Later(levels) => {
                // SAFETY: the index is below the top, so it has a flag in each level. The item
                // borrows the query that owns the flags, and nothing else refers to them meanwhile.
                let flag = |level: usize| unsafe {
                    AtomicU8::from_ptr(
                        levels[level].as_ptr().add(self.index as usize >> (6 * level)),
                    )
                };
                flag(0).store(1, Relaxed);
                // Threads share the cache lines of the summaries, so those are seldom written.
                if flag(1).load(Relaxed) == 0 {
                    flag(1).store(1, Relaxed);
                    flag(2).store(1, Relaxed);
                }
            }
        }
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Mut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

// SAFETY: it is of this module.
unsafe impl<T> TrustedTerm for Mut<'_, T> {}

impl<T: Component> Term for Mut<'_, T> {
    type Item<'q> = Mut<'q, T>;
    type State<'w> = ValueState<'w, T, ItemRecorder<'w>>;
    type Guard<'w> = (WriteGuard<'w>, Option<Box<DeferredWrites<'w>>>);
    reach_values!(writes: true);

    #[inline]
    fn borrow_stores(access: WorldAccess<'_>) -> Borrowed<'_, Self> {
        let (ValueState { typed, recorder }, guard) = borrow_to_write(access)?;
        let (recorder, guard) = match recorder {
            Some(recorder)
                if !matches!(access.held, Held::Unneeded)
                    && is_worth_deferring(access.world, typed.set(), recorder) =>
            {
                let (later, writes) =
                    DeferredWrites::begin((access.world, typed.store()), recorder, guard)?;
                (later, (None, Some(writes)))
            }
            _ => (recorder.map_or(ItemRecorder::None, ItemRecorder::Now), (guard, None)),
        };
        Ok((ValueState { typed, recorder }, guard))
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

// SAFETY: it is of this module.
unsafe impl<T> TrustedTerm for Has<T> {}
// SAFETY: the item is a `bool`.
unsafe impl<T: Component> ReadTerm for Has<T> {}

impl<T: Component> Term for Has<T> {
    type Item<'q> = bool;
    type State<'w> = TypedStore<'w, T>;
    type Guard<'w> = ();
    in_column!(T);

    fn describe(footprint: &mut Footprint, _: bool) {
        footprint.add::<T>(Use::Test);
    }

    #[inline]
    fn borrow_stores(WorldAccess { world, .. }: WorldAccess<'_>) -> Borrowed<'_, Self> {
        world.stores.check_spelling::<T>("Has<T>");
        Ok((world.stores.find_or_make(), ()))
    }

    #[inline(always)]
    fn stores<'w>(
        typed: Self::State<'w>,
        _: bool,
        visit: &mut impl FnMut(&'w Store, Set<'w>, bool),
    ) {
        visit(typed.store(), typed.set(), false);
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
        unsafe { has_value(typed, column, location.optional()) }
    }
}
