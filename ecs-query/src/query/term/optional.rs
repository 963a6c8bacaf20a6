//! A term that need not match.

use std::any::TypeId;

use ecs_core::raw::page_of;

use super::{Term, fetch_one};
use crate::sealed::Sealed;
use crate::{Error, World};

impl<Q> Sealed for Option<Q> {}

impl<Q: Term> Term for Option<Q> {
    type Item<'q> = Option<Q::Item<'q>>;
    type State<'w> = Q::State<'w>;
    type Guard<'w> = Q::Guard<'w>;
    /// Without a cursor, each index is looked up.
    type Cursor = Option<Q::Cursor>;
    const NO_CURSOR: Self::Cursor = None;

    #[inline(always)]
    fn types(visit: &mut impl FnMut(TypeId, &'static str, bool)) {
        Q::types(visit);
    }

    #[inline(always)]
    fn open(world: &World) -> Result<(Self::State<'_>, Self::Guard<'_>), Error> {
        Q::open(world)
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
