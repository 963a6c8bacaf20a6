//! What a query can ask for, and how each kind of term reaches its values.

mod data;
mod optional;
mod tags;
mod tuple;

use std::any::TypeId;

pub use data::Mut;
pub use tags::{Flag, Has};

use super::join::Batch;
use crate::sealed::Sealed;
use crate::store::Source;
use crate::{Error, World};

/// What a query yields for each entity. The trait is sealed.
///
/// | Term | Matches | Item |
/// |---|---|---|
/// | [`Eid`](crate::Eid) | every entity | its eid |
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
    #[inline(always)]
    fn types(_visit: &mut impl FnMut(TypeId, &'static str, bool)) {}

    #[doc(hidden)]
    fn open(world: &World) -> Result<(Self::State<'_>, Self::Guard<'_>), Error>;

    /// Visits each set that a match must be in.
    #[doc(hidden)]
    #[inline(always)]
    fn sources<'w>(_state: Self::State<'w>, _visit: &mut impl FnMut(Source<'w>)) {}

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

    /// A cursor for the index at position `at` of the walk's batch, unless a pool lacks it.
    #[doc(hidden)]
    #[inline(always)]
    fn pick(_state: Self::State<'_>, _batch: Batch<'_>, _at: usize) -> Option<Self::Cursor> {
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

    /// Whether `touch` does anything.
    #[doc(hidden)]
    #[inline(always)]
    fn is_tracked(_state: Self::State<'_>) -> bool {
        false
    }

    /// Records that these matches are being handed out.
    #[doc(hidden)]
    #[inline(always)]
    fn touch(_state: Self::State<'_>, _word: usize, _bits: u64) {}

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
    Q::touch(state, index as usize / 64, 1 << (index % 64));
    // SAFETY: the caller vouches for it.
    unsafe { Q::fetch(state, cursor, index, 0) }
}

/// Refuses a query that could make two references to one value. The compiler works it out.
#[inline(always)]
pub(super) fn check<Q: Term>() -> Result<(), Error> {
    let mut outcome = Ok(());
    Q::types(&mut |id, name, writes| {
        let mut count = 0;
        Q::types(&mut |other, _, _| count += u32::from(other == id));
        if writes && count > 1 {
            outcome = Err(Error::Aliased(name));
        }
    });
    outcome
}
