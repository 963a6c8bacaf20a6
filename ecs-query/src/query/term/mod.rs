//! What a query can ask for, and how each kind of term reaches its values.
//!
//! A query uses its term in this order.
//!
//! 1. `types` names what it borrows, so that aliasing is refused before anything exists.
//! 2. `borrow_stores` gives the *state*, which every later call takes, and the *guard*, which the
//!    query holds. It is the only source of a state, and only this crate can call it.
//! 3. `required` names the stores that a match must be in, which the join then requires.
//! 4. For each lot of matches comes a *cursor*, which says where the values are: from `cursor` for a
//!    run or a masked page, from `pick` for one of the join's points, and from `find` for any index.
//! 5. A tracked write is recorded by `mark`, or for many through `changes`. `fetch` turns a cursor and a distance from its
//!    index into the item, and `slices` does so for a run.
//!
//! `warm` and `look_ahead` only prefetch. What a loop calls for each item is `inline(always)`, so
//! that it is compiled for the processor that the loop is.
#![allow(unsafe_code)]

/// The rest of a term that needs no cursor, and makes its item from its state and an index.
macro_rules! by_index {
    (|$state:ident, $index:ident| $item:expr) => {
        type Cursor = ();
        const NO_CURSOR: () = ();

        #[inline(always)]
        #[allow(unsafe_code, reason = "the signature is the trait's, and the body is safe")]
        unsafe fn fetch<'q, 'w: 'q>(
            $state: Self::State<'w>,
            (): (),
            start: u32,
            at: usize,
        ) -> Self::Item<'q> {
            let $index = start + at as u32;
            $item
        }
    };
}

mod compound;
mod data;
mod tags;

use std::ops::Range;

use ecs_core::raw::{Bits, Points};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

pub use data::Mut;
pub use tags::{Flag, Has};

use super::RunEids;
use crate::component::Key;
use crate::sealed::Sealed;
use crate::store::Store;
use crate::{Error, World};

/// A world, as only this crate can pass it. A state reaches storage that no user may write.
#[derive(Clone, Copy, Debug)]
pub struct Inside<'w>(pub(super) &'w World);

/// What a query yields for each entity. The trait is sealed.
///
/// | Term | Matches | Item |
/// |---|---|---|
/// | [`Eid`] | every entity | its eid |
/// | `&T`, `&mut T` | those with a `T` | the reference |
/// | [`Mut<T>`] | those with a `T` | a reference that records only real writes |
/// | `Option<Q>` | every entity | the item of `Q`, where `Q` matches |
/// | [`Has<T>`] | every entity | whether it has a `T` |
/// | [`Flag<T>`] | every entity | a switch for the tag `T` |
/// | a tuple of up to 12 terms | what all of them match | their items |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something that a query can ask for",
    label = "not a query term",
    note = "ask for a component as `&T` or `&mut T`; the other terms are `Eid`, `Option<_>`, \
            `Has<T>`, `Flag<T>`, `Mut<T>` and tuples of up to 12 terms"
)]
pub trait Term: Sealed {
    /// What is yielded, borrowed from the query for `'q`.
    type Item<'q>: Send;

    /// The stores that the term uses.
    #[doc(hidden)]
    type State<'w>: Copy + Send + Sync;
    /// Its borrows of them.
    #[doc(hidden)]
    type Guard<'w>: Send + Sync;
    /// Where the values are, from some index on.
    #[doc(hidden)]
    type Cursor: Copy;
    #[doc(hidden)]
    const NO_CURSOR: Self::Cursor;

    /// Visits each type that it borrows, with `true` if for writing.
    #[doc(hidden)]
    #[inline]
    fn types(_visit: &mut impl FnMut(Key, &'static str, bool)) {}

    #[doc(hidden)]
    #[track_caller]
    fn borrow_stores(world: Inside<'_>) -> Result<(Self::State<'_>, Self::Guard<'_>), Error>;

    /// Visits each store that a match must be in.
    #[doc(hidden)]
    #[inline]
    fn required<'w>(_state: Self::State<'w>, _visit: &mut impl FnMut(&'w Store)) {}

    /// A cursor for this one index, if it matches.
    #[doc(hidden)]
    #[inline(always)]
    fn find(_state: Self::State<'_>, _index: u32) -> Option<Self::Cursor> {
        Some(Self::NO_CURSOR)
    }

    /// A cursor for the run that begins at `start`, or if `masked`, for the spread page that does.
    #[doc(hidden)]
    #[inline(always)]
    fn cursor(_state: Self::State<'_>, _start: u32, _masked: bool) -> Self::Cursor {
        Self::NO_CURSOR
    }

    /// Whether every index of `page` is known to match.
    #[doc(hidden)]
    #[inline(always)]
    fn covers(_state: Self::State<'_>, _page: usize) -> bool {
        true
    }

    /// A cursor for the index at position `at` among the walk's points, unless a pool lacks it.
    #[doc(hidden)]
    #[inline(always)]
    fn pick(_state: Self::State<'_>, _points: Points<'_>, _at: usize) -> Option<Self::Cursor> {
        Some(Self::NO_CURSOR)
    }

    /// Asks for the values at these indexes, so that their cache misses overlap.
    #[doc(hidden)]
    #[inline(always)]
    fn warm(_state: Self::State<'_>, _indexes: &[u32]) {}

    /// Asks for the memory a little past `at` in a spread page. Hardware does not prefetch well
    /// along irregular steps.
    #[doc(hidden)]
    #[inline(always)]
    fn look_ahead(_cursor: Self::Cursor, _at: usize) {}

    /// Whether `mark` does anything.
    #[doc(hidden)]
    #[inline(always)]
    fn is_tracked(_state: Self::State<'_>) -> bool {
        false
    }

    /// Records that this match is being handed out.
    #[doc(hidden)]
    #[inline(always)]
    fn mark(_state: Self::State<'_>, _index: u32) {}

    /// Visits each `Changed` tag that `mark` would set.
    #[doc(hidden)]
    fn changes(_state: Self::State<'_>, _visit: &mut impl FnMut(&Bits)) {}

    /// The item at `start + at`.
    ///
    /// # Safety
    /// That index must be live, match, and be within the reach of `cursor`, which is for `start`.
    /// The guard must be held for `'q`, and no other item for the index may exist meanwhile.
    #[doc(hidden)]
    unsafe fn fetch<'q, 'w: 'q>(
        state: Self::State<'w>,
        cursor: Self::Cursor,
        start: u32,
        at: usize,
    ) -> Self::Item<'q>;
}

/// A [`Term`] that can be taken a run at a time: `&T` as `&[T]`, `&mut T` as `&mut [T]`, [`Eid`] as
/// [`RunEids`], and tuples of those. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be taken as slices",
    note = "runs take `&T`, `&mut T`, `Eid` and tuples of them; filter with `with` or `without`"
)]
pub trait RunTerm: Term {
    /// What is yielded for a run.
    type Run<'q>;

    /// # Safety
    /// As for [`Term::fetch`], for each index of `run`.
    #[doc(hidden)]
    unsafe fn slices<'q, 'w: 'q>(state: Self::State<'w>, run: Range<u32>) -> Self::Run<'q>;
}

impl Sealed for Eid {}

impl Term for Eid {
    type Item<'q> = Eid;
    type State<'w> = &'w Column;
    type Guard<'w> = ();
    by_index!(|column, index| column.eid_at(index));

    #[inline]
    fn borrow_stores(world: Inside<'_>) -> Result<(&Column, ()), Error> {
        Ok((world.0.column(), ()))
    }
}

impl RunTerm for Eid {
    type Run<'q> = RunEids<'q>;

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(column: Self::State<'w>, run: Range<u32>) -> RunEids<'q> {
        RunEids::new(column, run)
    }
}

/// The item at one index, recorded as handed out.
///
/// # Safety
/// As for [`Term::fetch`].
#[inline(always)]
pub(super) unsafe fn fetch_one<'q, 'w: 'q, Q: Term>(
    state: Q::State<'w>,
    cursor: Q::Cursor,
    index: u32,
) -> Q::Item<'q> {
    Q::mark(state, index);
    // SAFETY: the caller vouches for it.
    unsafe { Q::fetch(state, cursor, index, 0) }
}

/// Refuses a query that could make two references to one value. The compiler works it out.
#[inline]
pub(super) fn check<Q: Term>() -> Result<(), Error> {
    let mut outcome = Ok(());
    Q::types(&mut |key, name, writes| {
        let mut count = 0;
        Q::types(&mut |other, _, _| count += u32::from(other == key));
        if writes && count > 1 {
            outcome = Err(Error::Aliased(name));
        }
    });
    outcome
}
