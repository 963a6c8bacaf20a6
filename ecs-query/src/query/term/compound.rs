//! Terms that are made of others: an optional one, and tuples.

use std::ops::Range;

use ecs_core::raw::{Bits, Points, page_of};

use super::{Inside, RunTerm, Term, fetch_one};
use crate::Error;
use crate::component::Key;
use crate::sealed::Sealed;
use crate::store::Store;

impl<Q> Sealed for Option<Q> {}

impl<Q: Term> Term for Option<Q> {
    type Item<'q> = Option<Q::Item<'q>>;
    type State<'w> = Q::State<'w>;
    type Guard<'w> = Q::Guard<'w>;
    /// Without a cursor, each index is looked up.
    type Cursor = Option<Q::Cursor>;
    const NO_CURSOR: Self::Cursor = None;

    #[inline]
    fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
        Q::types(visit);
    }

    #[inline]
    fn borrow_stores(world: Inside<'_>) -> Result<(Self::State<'_>, Self::Guard<'_>), Error> {
        Q::borrow_stores(world)
    }

    #[inline(always)]
    fn cursor(state: Self::State<'_>, start: u32, masked: bool) -> Self::Cursor {
        let is_plain = Q::covers(state, page_of(start)) && !Q::is_tracked(state);
        is_plain.then(|| Q::cursor(state, start, masked))
    }

    #[inline(always)]
    unsafe fn fetch<'q, 'w: 'q>(
        state: Self::State<'w>,
        cursor: Self::Cursor,
        start: u32,
        at: usize,
    ) -> Self::Item<'q> {
        let index = start + at as u32;
        // SAFETY: `Q` matches the index, since it covers the page or has just found it. The caller
        // vouches for the rest.
        unsafe {
            Some(match cursor {
                Some(cursor) => Q::fetch(state, cursor, start, at),
                None => fetch_one::<Q>(state, Q::find(state, index)?, index),
            })
        }
    }
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Term),*> Term for ($($name,)*) {
            type Item<'q> = ($($name::Item<'q>,)*);
            type State<'w> = ($($name::State<'w>,)*);
            type Guard<'w> = ($($name::Guard<'w>,)*);
            type Cursor = ($($name::Cursor,)*);
            const NO_CURSOR: Self::Cursor = ($($name::NO_CURSOR,)*);

            #[inline]
            fn types(visit: &mut impl FnMut(Key, &'static str, bool)) {
                $($name::types(visit);)*
            }

            #[inline]
            fn borrow_stores(world: Inside<'_>) -> Result<(Self::State<'_>, Self::Guard<'_>), Error> {
                let borrowed = ($($name::borrow_stores(world)?,)*);
                Ok((($(borrowed.$at.0,)*), ($(borrowed.$at.1,)*)))
            }

            #[inline]
            fn required<'w>(state: Self::State<'w>, visit: &mut impl FnMut(&'w Store)) {
                $($name::required(state.$at, visit);)*
            }

            #[inline(always)]
            fn find(state: Self::State<'_>, index: u32) -> Option<Self::Cursor> {
                Some(($($name::find(state.$at, index)?,)*))
            }

            #[inline(always)]
            fn cursor(state: Self::State<'_>, start: u32, masked: bool) -> Self::Cursor {
                ($($name::cursor(state.$at, start, masked),)*)
            }

            #[inline(always)]
            fn covers(state: Self::State<'_>, page: usize) -> bool {
                true $(&& $name::covers(state.$at, page))*
            }

            #[inline(always)]
            fn pick(state: Self::State<'_>, points: Points<'_>, at: usize) -> Option<Self::Cursor> {
                Some(($($name::pick(state.$at, points, at)?,)*))
            }

            #[inline(always)]
            fn warm(state: Self::State<'_>, indexes: &[u32]) {
                $($name::warm(state.$at, indexes);)*
            }

            #[inline(always)]
            fn look_ahead(cursor: Self::Cursor, at: usize) {
                $($name::look_ahead(cursor.$at, at);)*
            }

            #[inline(always)]
            fn is_tracked(state: Self::State<'_>) -> bool {
                false $(|| $name::is_tracked(state.$at))*
            }

            #[inline(always)]
            fn mark(state: Self::State<'_>, index: u32) {
                $($name::mark(state.$at, index);)*
            }

            fn changes(state: Self::State<'_>, visit: &mut impl FnMut(&Bits)) {
                $($name::changes(state.$at, visit);)*
            }

            #[inline(always)]
            unsafe fn fetch<'q, 'w: 'q>(
                state: Self::State<'w>,
                cursor: Self::Cursor,
                start: u32,
                at: usize,
            ) -> Self::Item<'q> {
                // SAFETY: the caller's promise holds for each term, and no two of them alias.
                unsafe { ($($name::fetch(state.$at, cursor.$at, start, at),)*) }
            }
        }

        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: RunTerm),*> RunTerm for ($($name,)*) {
            type Run<'q> = ($($name::Run<'q>,)*);

            #[inline(always)]
            unsafe fn slices<'q, 'w: 'q>(state: Self::State<'w>, run: Range<u32>) -> Self::Run<'q> {
                // SAFETY: the caller's promise holds for each term, and no two of them alias.
                unsafe { ($($name::slices(state.$at, run.clone()),)*) }
            }
        }
    };
}

for_tuples!(tuple);
