//! Terms that are made of others: an optional one, tuples, and derived structs.

use ecs_core::raw::{Batch, BatchForm, Location, Set, keep_scalar};

use super::{Borrowed, ReadTerm, RunTerm, Term, TrustedTerm, WorldAccess};
use crate::query::Footprint;
use crate::store::{Recorder, Store};
use crate::types::Key;

// SAFETY: it is of this module.
unsafe impl<Q> TrustedTerm for Option<Q> {}
// SAFETY: the item is that of `Q`, or nothing.
unsafe impl<Q: ReadTerm> ReadTerm for Option<Q> {}

impl<Q: Term> Term for Option<Q> {
    type Item<'q> = Option<Q::Item<'q>>;
    type State<'w> = Q::State<'w>;
    type Guard<'w> = Q::Guard<'w>;
    type Cursor = Q::Cursor;
    const NO_CURSOR: Self::Cursor = Q::NO_CURSOR;
    const COLUMNS: usize = Q::COLUMNS;
    const WIDEST: usize = Q::WIDEST;
    const HAS_OPTION: bool = Q::COLUMNS > 0;

    #[inline]
    fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
        Q::types(visit);
    }

    fn describe(footprint: &mut Footprint, _: bool) {
        Q::describe(footprint, false);
    }

    #[inline]
    fn borrow_stores(world: WorldAccess<'_>) -> Borrowed<'_, Self> {
        Q::borrow_stores(world)
    }

    #[inline(always)]
    fn stores<'w>(
        state: Self::State<'w>,
        _: bool,
        visit: &mut impl FnMut(&'w Store, Set<'w>, bool),
    ) {
        Q::stores(state, false, visit);
    }

    #[inline(always)]
    fn find(state: Self::State<'_>, index: u32) -> Option<Self::Cursor> {
        Some(Q::find(state, index).unwrap_or(Q::NO_CURSOR))
    }

    #[inline(always)]
    unsafe fn cursor(batch: &Batch, form: BatchForm, first: usize) -> Self::Cursor {
        // SAFETY: the caller promises that the batch has this term's columns, which are those of
        // `Q`.
        unsafe { Q::cursor(batch, form, first) }
    }

    #[inline(always)]
    fn is_absent(cursor: Self::Cursor) -> bool {
        Q::is_absent(cursor)
    }

    #[inline(always)]
    fn if_options_absent(cursor: Self::Cursor) -> Option<Self::Cursor> {
        Q::is_absent(cursor).then_some(Q::NO_CURSOR)
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        state: Self::State<'w>,
        cursor: Self::Cursor,
        location: Location,
    ) -> Self::Item<'q> {
        let location = location.optional();
        // SAFETY: `Q` is fetched only where it matches. The caller promises that the cursor and the
        // location are of one batch, that the guard is held, and that no other item exists for the
        // index.
        unsafe {
            if !Q::matches(state, cursor, location) {
                return None;
            }
            if location.has_slots() {
                // The caller's test of the item then merges with this one.
                keep_scalar();
            }
            Q::mark(state, location.index());
            Some(Q::fetch(state, cursor, location))
        }
    }
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        // SAFETY: it is of this module.
        unsafe impl<$($name),*> TrustedTerm for ($($name,)*) {}
        // SAFETY: the item has only those of the terms.
        unsafe impl<$($name: ReadTerm),*> ReadTerm for ($($name,)*) {}

        #[allow(unused_variables, unused_unsafe, unused_mut, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Term),*> Term for ($($name,)*) {
            type Item<'q> = ($($name::Item<'q>,)*);
            type State<'w> = ($($name::State<'w>,)*);
            type Guard<'w> = ($($name::Guard<'w>,)*);
            type Cursor = ($($name::Cursor,)*);
            const NO_CURSOR: Self::Cursor = ($($name::NO_CURSOR,)*);
            const COLUMNS: usize = 0 $(+ $name::COLUMNS)*;
            const HAS_OPTION: bool = false $(|| $name::HAS_OPTION)*;
            const WIDEST: usize = {
                let mut widest = 0;
                $(if $name::WIDEST > widest {
                    widest = $name::WIDEST;
                })*
                widest
            };

            #[inline]
            fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
                $($name::types(visit);)*
            }

            fn describe(footprint: &mut Footprint, is_required: bool) {
                $($name::describe(footprint, is_required);)*
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn borrow_stores(world: WorldAccess<'_>) -> Borrowed<'_, Self> {
                let borrowed = ($($name::borrow_stores(world)?,)*);
                Ok((($(borrowed.$at.0,)*), ($(borrowed.$at.1,)*)))
            }

            #[inline(always)]
            fn stores<'w>(state: Self::State<'w>, is_required: bool, visit: &mut impl FnMut(&'w Store, Set<'w>, bool)) {
                $($name::stores(state.$at, is_required, visit);)*
            }

            #[inline(always)]
            fn find(state: Self::State<'_>, index: u32) -> Option<Self::Cursor> {
                Some(($($name::find(state.$at, index)?,)*))
            }

            #[inline(always)]
            unsafe fn cursor(batch: &Batch, form: BatchForm, first: usize) -> Self::Cursor {
                let mut end = first;
                ($({
                    end += $name::COLUMNS;
                    // SAFETY: the caller promises that the batch has all the tuple's columns, and
                    // those of each term follow those of the term before.
                    unsafe { $name::cursor(batch, form, end - $name::COLUMNS) }
                },)*)
            }

            #[inline(always)]
            fn is_absent(cursor: Self::Cursor) -> bool {
                true $(&& $name::is_absent(cursor.$at))*
            }

            #[inline(always)]
            fn is_adjacent(cursor: Self::Cursor) -> bool {
                true $(&& $name::is_adjacent(cursor.$at))*
            }

            #[inline(always)]
            fn if_options_absent(cursor: Self::Cursor) -> Option<Self::Cursor> {
                Some(($($name::if_options_absent(cursor.$at)?,)*))
            }

            #[inline(always)]
            unsafe fn matches(state: Self::State<'_>, cursor: Self::Cursor, location: Location) -> bool {
                // SAFETY: the caller promises that the cursor and the location are of one current
                // batch, so each term's cursor is too.
                unsafe { true $(&& $name::matches(state.$at, cursor.$at, location))* }
            }

            #[inline(always)]
            fn is_tracked(state: Self::State<'_>) -> bool {
                false $(|| $name::is_tracked(state.$at))*
            }

            #[inline(always)]
            fn take_recorders<'w>(
                state: Self::State<'w>,
                visit: &mut impl FnMut(Recorder<'w>) -> bool,
            ) -> Self::State<'w> {
                ($($name::take_recorders(state.$at, visit),)*)
            }

            #[inline(always)]
            fn mark(state: Self::State<'_>, index: u32) {
                $($name::mark(state.$at, index);)*
            }

            #[inline(always)]
            unsafe fn fetch<'q, 'w: 'q>(
                state: Self::State<'w>,
                cursor: Self::Cursor,
                location: Location,
            ) -> Self::Item<'q> {
                // SAFETY: the caller promises that the index matches, the guard is held and no
                // other item exists for it, which covers each term. `check` has refused terms that
                // alias.
                unsafe { ($($name::fetch(state.$at, cursor.$at, location),)*) }
            }
        }

        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: RunTerm),*> RunTerm for ($($name,)*) {
            type Run<'q> = ($($name::Run<'q>,)*);

            #[inline(always)]
            unsafe fn slices<'q, 'w: 'q>(
                state: Self::State<'w>,
                cursor: Self::Cursor,
                first: Location,
                len: usize,
            ) -> Self::Run<'q> {
                // SAFETY: the caller promises that the run matches, the guard is held and no other
                // item exists for it, which covers each term. `check` has refused terms that alias.
                unsafe { ($($name::slices(state.$at, cursor.$at, first, len),)*) }
            }
        }
    };
}

for_tuples!(tuple);

/// Implements [`Term`] for a struct, by passing each call on to the tuple of its fields' terms.
/// `#[derive(Term)]` writes the call.
///
/// # Safety
/// The square brackets must hold only generic parameters and bounds. The rest is checked: the items
/// of the tuple are only moved into the struct.
#[doc(hidden)]
#[macro_export]
macro_rules! derived_term {
    (
        unsafe impl[$($parameters:tt)*] for $type:ty where [$($bounds:tt)*];
        terms = $terms:ty;
        item<$q:lifetime> = $item:ty;
        $items:pat => $name:ident { $($field:tt: $value:ident),* }
    ) => {
        const _: () = {
            use $crate::raw::term as __raw;

            // SAFETY: its `Term` comes from this macro.
            unsafe impl<$($parameters)*> __raw::TrustedTerm for $type where $($bounds)* {}

            // SAFETY: the item has only those of the tuple. The `for` keeps the compiler from
            // refusing a bound that never holds.
            unsafe impl<$($parameters)*> $crate::ReadTerm for $type
            where
                for<$q> $terms: $crate::ReadTerm,
                $($bounds)*
            {
            }

            impl<$($parameters)*> $crate::Term for $type where $($bounds)* {
                type Item<$q> = $item;
                type State<'__w> = <$terms as $crate::Term>::State<'__w>;
                type Guard<'__w> = <$terms as $crate::Term>::Guard<'__w>;
                type Cursor = <$terms as $crate::Term>::Cursor;
                const NO_CURSOR: Self::Cursor = <$terms as $crate::Term>::NO_CURSOR;
                const COLUMNS: usize = <$terms as $crate::Term>::COLUMNS;
                const WIDEST: usize = <$terms as $crate::Term>::WIDEST;
                const HAS_OPTION: bool = <$terms as $crate::Term>::HAS_OPTION;

                $crate::derived_term! { @pass_on $terms;
                    fn types(visit: &mut impl FnMut(__raw::Key, &'static str, bool)) -> ();
                    fn describe(footprint: &mut $crate::Footprint, is_required: bool) -> ();
                    fn borrow_stores(world: __raw::WorldAccess<'_>) -> __raw::Borrowed<'_, Self>;
                    fn stores<'__w>(
                        state: Self::State<'__w>,
                        is_required: bool,
                        visit: &mut impl FnMut(&'__w __raw::Store, __raw::Set<'__w>, bool)
                    ) -> ();
                    fn find(state: Self::State<'_>, index: u32) -> ::core::option::Option<Self::Cursor>;
                    fn is_absent(cursor: Self::Cursor) -> bool;
                    fn is_adjacent(cursor: Self::Cursor) -> bool;
                    fn if_options_absent(cursor: Self::Cursor) -> ::core::option::Option<Self::Cursor>;
                    fn is_tracked(state: Self::State<'_>) -> bool;
                    fn take_recorders<'__w>(
                        state: Self::State<'__w>,
                        take: &mut impl FnMut(__raw::Recorder<'__w>) -> bool
                    ) -> Self::State<'__w>;
                    fn mark(state: Self::State<'_>, index: u32) -> ();
                }

                #[inline(always)]
                unsafe fn cursor(batch: &__raw::Batch, form: __raw::BatchForm, first: usize) -> Self::Cursor {
                    // SAFETY: the caller's promise holds for the tuple, which has the same columns.
                    unsafe { <$terms as $crate::Term>::cursor(batch, form, first) }
                }

                #[inline(always)]
                unsafe fn matches(state: Self::State<'_>, cursor: Self::Cursor, location: __raw::Location) -> bool {
                    // SAFETY: as above.
                    unsafe { <$terms as $crate::Term>::matches(state, cursor, location) }
                }

                #[inline(always)]
                unsafe fn fetch<$q, '__w: $q>(
                    state: Self::State<'__w>,
                    cursor: Self::Cursor,
                    location: __raw::Location,
                ) -> Self::Item<$q> {
                    // SAFETY: as above.
                    let $items = unsafe { <$terms as $crate::Term>::fetch::<$q, '__w>(state, cursor, location) };
                    $name { $($field: $value),* }
                }
            }
        };
    };
    (@pass_on $terms:ty; $(fn $name:ident $(<$life:lifetime>)? ($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(
            #[inline(always)]
            fn $name $(<$life>)? ($($argument: $type),*) -> $result {
                <$terms as $crate::Term>::$name($($argument),*)
            }
        )*
    };
}
