//! Several terms as one.

use std::any::TypeId;

use super::Term;
use crate::query::join::Batch;
use crate::store::Source;
use crate::{Error, World};

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Term),*> Term for ($($name,)*) {
            type Item<'q> = ($($name::Item<'q>,)*);
            type State<'w> = ($($name::State<'w>,)*);
            type Guard<'w> = ($($name::Guard<'w>,)*);
            type Cursor = ($($name::Cursor,)*);
            const NO_CURSOR: Self::Cursor = ($($name::NO_CURSOR,)*);

            #[inline(always)]
            fn types(visit: &mut impl FnMut(TypeId, &'static str, bool)) {
                $($name::types(visit);)*
            }

            #[inline(always)]
            fn open(world: &World) -> Result<(Self::State<'_>, Self::Guard<'_>), Error> {
                let opened = ($($name::open(world)?,)*);
                Ok((($(opened.$at.0,)*), ($(opened.$at.1,)*)))
            }

            #[inline(always)]
            fn sources<'w>(state: Self::State<'w>, visit: &mut impl FnMut(Source<'w>)) {
                $($name::sources(state.$at, visit);)*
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
            fn pick(state: Self::State<'_>, batch: Batch<'_>, at: usize) -> Option<Self::Cursor> {
                Some(($($name::pick(state.$at, batch, at)?,)*))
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
            fn touch(state: Self::State<'_>, word: usize, bits: u64) {
                $($name::touch(state.$at, word, bits);)*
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
    };
}

for_tuples!(tuple);
