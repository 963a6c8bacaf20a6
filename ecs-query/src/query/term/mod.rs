//! What a query can ask for, and how each kind of term reaches its values. `data.rs` has `&T`,
//! `&mut T`, `Mut` and `Has`, `flag.rs` has `Flag`, and `compound.rs` has `Option`, tuples
//! and derived structs.
//!
//! A query uses its term in this order.
//!
//! 1. `types` names the types that the term borrows, so that aliasing is refused before any
//!    reference exists.
//! 2. `borrow_stores` returns the *state*, which every later call takes, and the *guard*, which the
//!    query holds. It is the only source of a state, and only this crate can call it.
//! 3. `stores` names the stores that decide the matches and hold the values. Each that is a pool
//!    gets a column in the join's batches, in that order.
//! 4. A *cursor* holds the term's columns. It comes from `cursor` for a batch, and from `find` for
//!    one index.
//! 5. `mark` records a write to one match. `take_recorders` lets the caller record many at once.
//! 6. `fetch` turns a cursor and a location into the item, and `slices` does so for a run.
//!
//! Everything that a loop calls for each item is `inline(always)`. It is then compiled for the same
//! processor features and the same form of batch as that loop.
#![allow(unsafe_code)]

/// Implements the cursor and `fetch` for a term that makes its item from its state and an index
/// alone.
macro_rules! by_index {
    (|$state:ident, $index:ident| $item:expr) => {
        type Cursor = ();
        const NO_CURSOR: () = ();

        #[inline(always)]
        #[allow(unsafe_code, reason = "the signature is the trait's, and the body is safe")]
        unsafe fn fetch<'q, 'w: 'q>(
            $state: Self::State<'w>,
            (): (),
            location: ecs_core::raw::Location,
        ) -> Self::Item<'q> {
            let $index = location.index();
            $item
        }
    };
}

/// Implements the cursor for a term that looks into the store of one type. A tag has no column.
macro_rules! in_column {
    ($type:ident) => {
        type Cursor = ecs_core::raw::BatchColumn;
        const NO_CURSOR: Self::Cursor = Self::Cursor::EMPTY;
        const COLUMNS: usize = !crate::types::is_tag::<$type>() as usize;

        #[inline(always)]
        unsafe fn cursor(
            batch: &ecs_core::raw::Batch,
            form: ecs_core::raw::BatchForm,
            first: usize,
        ) -> Self::Cursor {
            // SAFETY: the caller promises that the batch has the column `first`, and is readable as
            // `form`.
            if Self::COLUMNS == 0 { Self::NO_CURSOR } else { unsafe { batch.column(form, first) } }
        }

        #[inline(always)]
        fn is_absent(column: Self::Cursor) -> bool {
            column.is_absent()
        }

        #[inline(always)]
        fn is_adjacent(column: Self::Cursor) -> bool {
            Self::COLUMNS == 0 || column.is_adjacent()
        }
    };
}

mod compound;
mod data;
mod flag;

use atomic_refcell::{AtomicRef, AtomicRefMut};
use ecs_core::raw::{Batch, BatchForm, Location, Set};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

pub use data::{Has, Mut};
pub use flag::Flag;

use super::{Footprint, RunEids};
use crate::error::Error;
use crate::store::{Recorder, SplitBorrow, Store};
use crate::types::Key;
use crate::world::World;

/// A `&World` that only this crate can construct. It keeps users from calling
/// [`Term::borrow_stores`], whose state reaches storage that they must not write.
#[derive(Clone, Copy, Debug)]
pub struct WorldAccess<'w> {
    world: &'w World,
    held: Held<'w>,
}

/// The stores whose borrow flags a query need not take.
#[derive(Clone, Copy, Debug)]
enum Held<'w> {
    None,
    /// The query has the world to itself.
    All,
    /// The query makes no item.
    Unneeded,
    Split(&'w [SplitBorrow<'w>]),
}

impl<'w> WorldAccess<'w> {
    #[inline(always)]
    pub(super) fn shared(world: &'w World) -> Self {
        WorldAccess { world, held: Held::None }
    }

    /// It serves one query, whose terms [`check`] has accepted.
    #[inline(always)]
    pub(super) fn exclusive(world: &'w mut World) -> Self {
        WorldAccess { world, held: Held::All }
    }

    /// It serves a query that makes no item, and so touches no value.
    #[inline(always)]
    pub(super) fn without_items(world: &'w World) -> Self {
        WorldAccess { world, held: Held::Unneeded }
    }

    /// It serves one query, which matches no entity that another one writes under these borrows, and
    /// writes none that another one matches.
    pub(super) fn split(world: &'w World, borrows: &'w [SplitBorrow<'w>]) -> Self {
        WorldAccess { world, held: Held::Split(borrows) }
    }

    #[inline(always)]
    pub(super) fn world(self) -> &'w World {
        self.world
    }

    #[inline(always)]
    fn holds(self, store: &Store) -> bool {
        match self.held {
            Held::None => false,
            Held::All | Held::Unneeded => true,
            Held::Split(borrows) => is_among(store, borrows),
        }
    }

    #[inline(always)]
    fn borrow(self, store: &'w Store) -> Result<Option<AtomicRef<'w, ()>>, Refusal<'w>> {
        let borrow = || store.borrow().map_err(|_| Refusal(store));
        (!self.holds(store)).then(borrow).transpose()
    }

    #[inline(always)]
    fn borrow_mut(self, store: &'w Store) -> Result<Option<AtomicRefMut<'w, ()>>, Refusal<'w>> {
        let borrow = || store.borrow_mut().map_err(|_| Refusal(store));
        (!self.holds(store)).then(borrow).transpose()
    }
}

#[cold]
pub(super) fn is_among(store: &Store, borrows: &[SplitBorrow<'_>]) -> bool {
    borrows.iter().any(|borrow| borrow.is_of(store))
}

/// A store that a term could not borrow. Passing an [`Error`] along would take much more code in
/// each query.
#[derive(Clone, Copy, Debug)]
pub struct Refusal<'w>(&'w Store);

impl Refusal<'_> {
    #[cold]
    pub(super) fn error(self) -> Error {
        self.0.check_writable().err().unwrap_or(Error::Borrowed(self.0.descriptor().name()))
    }

    #[cold]
    #[track_caller]
    pub(super) fn raise(self) -> ! {
        self.error().raise()
    }
}

/// The state and the guard of the term `Q`.
pub type Borrowed<'w, Q> = Result<(<Q as Term>::State<'w>, <Q as Term>::Guard<'w>), Refusal<'w>>;

/// Seals [`Term`], except for the derive.
///
/// # Safety
/// The type's `Term` must be one of this module, or come from `derived_term!`.
pub unsafe trait TrustedTerm {}

/// What a query yields for each entity. Only this crate and `#[derive(Term)]` can implement it.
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
/// | a struct with `#[derive(Term)]` | what all its fields match | the struct, with their items |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something that a query can ask for",
    label = "not a query term",
    note = "ask for a component as `&T` or `&mut T`; the other terms are `Eid`, `Option<_>`, \
            `Has<T>`, `Flag<T>`, `Mut<T>` and tuples of up to 12 terms",
    note = "for a struct of such terms, add `#[derive(Term)]` to it, with the `derive` \
            feature of `ecs-query`"
)]
pub trait Term: TrustedTerm {
    /// What is yielded, borrowed from the query for `'q`.
    type Item<'q>: Send;

    /// The stores that the term uses.
    #[doc(hidden)]
    type State<'w>: Copy + Send + Sync;
    /// The term's borrows of those stores.
    #[doc(hidden)]
    type Guard<'w>: Send + Sync;
    /// The term's columns in one batch.
    #[doc(hidden)]
    type Cursor: Copy;
    /// A cursor whose columns have no values.
    #[doc(hidden)]
    const NO_CURSOR: Self::Cursor;
    /// How many of the term's stores are pools, and so have a column.
    #[doc(hidden)]
    const COLUMNS: usize = 0;
    /// The size of the largest value in those columns.
    #[doc(hidden)]
    const WIDEST: usize = 0;
    /// Whether any of those columns is inside an `Option`.
    #[doc(hidden)]
    const HAS_OPTION: bool = false;

    /// Visits each type that the term borrows, with `true` if it borrows that type for writing.
    #[doc(hidden)]
    #[inline]
    fn types(_visit: &mut impl FnMut(Key, &'static str, bool)) {}

    /// Adds each type that the term names. `is_required` is `false` inside an `Option`.
    #[doc(hidden)]
    fn describe(_footprint: &mut Footprint, _is_required: bool) {}

    #[doc(hidden)]
    #[track_caller]
    fn borrow_stores(world: WorldAccess<'_>) -> Borrowed<'_, Self>;

    /// Visits each store that the term looks into, with its set, and with `true` if a match must be
    /// in it.
    #[doc(hidden)]
    #[inline]
    fn stores<'w>(_: Self::State<'w>, _: bool, _: &mut impl FnMut(&'w Store, Set<'w>, bool)) {}

    /// A cursor for this one index, if it matches.
    #[doc(hidden)]
    #[inline(always)]
    fn find(_state: Self::State<'_>, _index: u32) -> Option<Self::Cursor> {
        Some(Self::NO_CURSOR)
    }

    /// A cursor for a batch in which the term's columns start at `first`.
    ///
    /// # Safety
    /// The batch must have those columns, and be readable as `form`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn cursor(_batch: &Batch, _form: BatchForm, _first: usize) -> Self::Cursor {
        Self::NO_CURSOR
    }

    /// Whether no column of a run's cursor has values.
    #[doc(hidden)]
    #[inline(always)]
    fn is_absent(_cursor: Self::Cursor) -> bool {
        true
    }

    /// Whether each column of a cursor of slots that is not inside an `Option` is adjacent.
    #[doc(hidden)]
    #[inline(always)]
    fn is_adjacent(_cursor: Self::Cursor) -> bool {
        true
    }

    /// The cursor of a run, if no column inside an `Option` has values. In the result those columns
    /// are constants, so the compiler can drop their tests.
    #[doc(hidden)]
    #[inline(always)]
    fn if_options_absent(cursor: Self::Cursor) -> Option<Self::Cursor> {
        Some(cursor)
    }

    /// Whether the term matches at `location`. `Option` asks this of the term inside it.
    ///
    /// # Safety
    /// The cursor and the location must be of one batch, which the walk has not left.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn matches(_state: Self::State<'_>, _cursor: Self::Cursor, _place: Location) -> bool {
        true
    }

    /// Whether `mark` does anything.
    #[doc(hidden)]
    #[inline(always)]
    fn is_tracked(_state: Self::State<'_>) -> bool {
        false
    }

    /// Offers each recorder that `mark` would use to `take`, and returns the state without those
    /// that it takes. The caller must record the writes in them.
    #[doc(hidden)]
    #[inline(always)]
    fn take_recorders<'w>(
        state: Self::State<'w>,
        _take: &mut impl FnMut(Recorder<'w>) -> bool,
    ) -> Self::State<'w> {
        state
    }

    /// Records that this match is being handed out.
    #[doc(hidden)]
    #[inline(always)]
    fn mark(_state: Self::State<'_>, _index: u32) {}

    /// The item at `location`.
    ///
    /// # Safety
    /// As for [`matches`](Self::matches). The index must be live and match. The guard must be held
    /// for `'q`, and no other item for the index may exist meanwhile, unless this is a [`ReadTerm`].
    #[doc(hidden)]
    unsafe fn fetch<'q, 'w: 'q>(
        state: Self::State<'w>,
        cursor: Self::Cursor,
        location: Location,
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
    /// As for [`Term::fetch`], for `len` consecutive indexes of one page, from `first`.
    #[doc(hidden)]
    unsafe fn slices<'q, 'w: 'q>(
        state: Self::State<'w>,
        cursor: Self::Cursor,
        first: Location,
        len: usize,
    ) -> Self::Run<'q>;
}

/// A [`Term`] that writes nothing: [`Eid`], `&T`, [`Has`], and options, tuples and derived structs
/// of those. A query of such terms can be [read through `&self`](crate::Query::read).
///
/// # Safety
/// Any number of items for one entity must be able to exist at once. Do not implement it yourself.
#[diagnostic::on_unimplemented(
    message = "`{Self}` writes, so its query cannot be read through `&self`",
    note = "use `get` or `iter`, which take `&mut self`, or ask only for `&T`, `Eid` and `Has<T>`"
)]
pub unsafe trait ReadTerm: Term {}

// SAFETY: it is of this module.
unsafe impl TrustedTerm for Eid {}
// SAFETY: the item is a copy.
unsafe impl ReadTerm for Eid {}

impl Term for Eid {
    type Item<'q> = Eid;
    type State<'w> = &'w Column;
    type Guard<'w> = ();
    by_index!(|column, index| column.eid_at(index));

    #[inline]
    fn borrow_stores(world: WorldAccess<'_>) -> Borrowed<'_, Self> {
        Ok((world.world.column(), ()))
    }
}

impl RunTerm for Eid {
    type Run<'q> = RunEids<'q>;

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(
        column: Self::State<'w>,
        (): (),
        first: Location,
        len: usize,
    ) -> RunEids<'q> {
        RunEids::new(column, first.index()..first.index() + len as u32)
    }
}

// SAFETY: it is of this module.
unsafe impl<T> TrustedTerm for Flag<'_, T> {}

/// The item at one index, recorded as handed out.
///
/// # Safety
/// As for [`Term::fetch`], with a cursor that [`Term::find`] gave for `index`.
#[inline(always)]
pub(super) unsafe fn fetch_one<'q, 'w: 'q, Q: Term>(
    state: Q::State<'w>,
    cursor: Q::Cursor,
    index: u32,
) -> Q::Item<'q> {
    Q::mark(state, index);
    // SAFETY: the caller promises that `find` gave this cursor for the live `index`, that the guard
    // is held for `'q`, and that no other item exists for the index.
    unsafe { Q::fetch(state, cursor, Location::alone(index)) }
}

/// Refuses a query that writes a type and also names it in another term. The compiler reduces this
/// to a constant.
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
