//! Running a pattern together with typed terms. A `DynQuery` is the case with no typed terms.
//!
//! In each batch, the pattern's columns follow those of the typed terms. Their number is known only
//! at run time, so a row cannot hold them the way an item holds its references. Instead a row
//! borrows a list of the columns, which is refilled for each batch.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::fmt;
use std::ops::Range;

use ecs_core::raw::{Batch, BatchColumn, BatchForm, Join, Matches, Walk, dispatch};
use ecs_eid::Eid;
use smallvec::{SmallVec, smallvec};

use super::bound::BoundPattern;
use super::row::RowLocation;
use super::{Pattern, Row, Rows};
use crate::error::{Error, or_panic};
use crate::query::filter::add_term;
use crate::query::marks::{PassBody, WriteSets, run_query};
use crate::query::{Query, RunTerm, Term};

struct BatchColumns(SmallVec<[BatchColumn; 4]>);

// SAFETY: the addresses are used only through a row, which borrows the query that has them.
unsafe impl Send for BatchColumns {}
// SAFETY: as above.
unsafe impl Sync for BatchColumns {}

impl BatchColumns {
    #[inline]
    fn new(bound: &BoundPattern<'_>) -> BatchColumns {
        BatchColumns(smallvec![BatchColumn::EMPTY; bound.columns])
    }
}

/// A [`Query`] and a [`Pattern`] as one. Each match has an item and a [`Row`]. The methods have the
/// same behaviour and costs as those of [`DynQuery`](crate::DynQuery).
///
/// ```
/// use ecs_query::{Bundle, Definition, Registry, Scalar, World};
///
/// struct Health(f32);
///
/// let mut registry = Registry::new();
/// let poison = registry.define("poison", Definition::record([("harm", Scalar::F32)]))?;
/// let mut world = World::new();
/// let orc = world.spawn((Health(10.0),).and(poison.value(3f32)?));
///
/// let poisoned = registry.pattern("poison:in")?;
/// let harm = poisoned.field::<f32>("poison.harm")?;
/// world.query::<&mut Health>().join(&poisoned).for_each(move |health, row| health.0 -= row[harm]);
/// assert_eq!(world.get::<Health>(orc).unwrap().0, 7.0);
/// # Ok::<(), ecs_query::DynError>(())
/// ```
#[must_use = "a query does nothing until it is run"]
pub struct Joined<'w, Q: Term> {
    /// It must never be run by itself, since its plan may have the pattern's columns too.
    pub(in crate::query) query: Query<'w, Q>,
    pub(in crate::query) bound: BoundPattern<'w>,
    /// The columns of the row that `get` last returned.
    columns: BatchColumns,
}

impl<'w, Q: Term> Query<'w, Q> {
    /// Keeps only the entities that also match `pattern`, and gives access to the pattern's values.
    /// O(terms²). Like a filter, it makes the passes of a kept query cost as much as those of a
    /// plain one.
    ///
    /// # Panics
    /// Where [`try_join`](Self::try_join) fails.
    #[track_caller]
    pub fn join(self, pattern: &'w Pattern) -> Joined<'w, Q> {
        or_panic(self.try_join(pattern))
    }

    /// As [`join`](Self::join), without the panic.
    ///
    /// # Errors
    /// [`Error::Aliased`], [`Error::Borrowed`] or [`Error::ReadOnly`].
    #[inline]
    pub fn try_join(mut self, pattern: &'w Pattern) -> Result<Joined<'w, Q>, Error> {
        let mut outcome = Ok(());
        Q::types(&mut |key, name, writes| {
            let mut same = pattern.terms.iter().filter(|term| term.of.key() == key);
            if same.any(|term| term.access.writes() || writes && term.access.borrows()) {
                outcome = Err(Error::Aliased(name));
            }
        });
        outcome?;
        self.filter.give_up_plan();
        let bound = BoundPattern::new(self.world, pattern, &mut self.filter)?;
        Ok(Joined { query: self, columns: BatchColumns(SmallVec::new()), bound })
    }
}

/// The right to visit each match of a [`Joined`] once. The matches are already marked as changed,
/// where that is needed.
struct JoinedPass<'a, 'w, Q: Term> {
    state: Q::State<'w>,
    bound: &'a BoundPattern<'w>,
    matches: &'a dyn Matches,
}

/// The [`PassBody`] that calls `run` with a [`JoinedPass`].
struct JoinedBody<'a, 'w, Q: Term, F, R> {
    state: Q::State<'w>,
    bound: &'a BoundPattern<'w>,
    run: Option<F>,
    result: Option<R>,
}

impl<'w, Q: Term, F, R> PassBody<'w> for JoinedBody<'_, 'w, Q, F, R>
where
    F: FnOnce(&JoinedPass<'_, 'w, Q>, &mut Walk) -> R,
{
    fn write_sets(&self, sets: &mut WriteSets<'w>) {
        Q::take_recorders(self.state, &mut |recorder| sets.add(recorder));
        self.bound.recorders().for_each(|recorder| _ = sets.add(recorder));
    }

    fn run(&mut self, matches: &dyn Matches, walk: &mut Walk) {
        let pass = JoinedPass { state: self.state, bound: self.bound, matches };
        self.result = self.run.take().map(|run| run(&pass, walk));
    }
}

impl<'w, Q: Term> Joined<'w, Q> {
    /// The join of the typed terms and the pattern's, without the filter.
    #[inline]
    pub(in crate::query) fn terms<'a>(&self) -> Join<'a>
    where
        'w: 'a,
    {
        let mut join = self.query.terms();
        self.bound.stores(&mut |store, is_required| add_term(&mut join, store.set(), is_required));
        join
    }

    /// Calls `read` with the matches.
    #[inline]
    pub(super) fn with_matches<R>(&self, read: impl FnOnce(&dyn Matches) -> R) -> R {
        read(self.query.filter.matches(&mut self.terms()))
    }

    #[inline]
    fn with_pass<R>(&mut self, run: impl FnOnce(&JoinedPass<'_, 'w, Q>, &mut Walk) -> R) -> R {
        let (Query { world, state, filter, .. }, bound) = (&self.query, &self.bound);
        let mut body = JoinedBody::<Q, _, R> { state: *state, bound, run: Some(run), result: None };
        run_query((world, filter), &mut self.terms(), false, &mut body);
        body.result.expect("it has run")
    }

    /// Calls `visit` on each match.
    #[inline]
    pub fn for_each(&mut self, mut visit: impl FnMut(Q::Item<'_>, &mut Row<'_>)) {
        let Ok(()) = self.try_for_each::<Infallible>(
            #[inline(always)]
            move |item, row| {
                visit(item, row);
                Ok(())
            },
        );
    }

    /// Calls `visit` on each match until it fails.
    ///
    /// # Errors
    /// The first error that `visit` returns.
    #[inline]
    pub fn try_for_each<E>(
        &mut self,
        visit: impl FnMut(Q::Item<'_>, &mut Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        // SAFETY: this is the only walk of the pass.
        self.with_pass(|pass, walk| unsafe { pass.rows(walk, visit) })
    }

    /// Calls `visit` on each match, in no particular order. It needs the `rayon` feature.
    #[cfg(feature = "rayon")]
    #[inline]
    pub fn par_for_each(&mut self, visit: impl Fn(Q::Item<'_>, &mut Row<'_>) + Sync) {
        use crate::query::share::{Queue, probe};

        let size = self.query.chunk_size;
        self.with_pass(|pass, walk| {
            // Behind `dyn`, the loop around `visit` is compiled once.
            let run: &(dyn Fn(&mut Walk) + Sync) = &|walk| {
                // SAFETY: the chunks cover only what the first walk has left, and each runs once.
                let Ok::<(), Infallible>(()) = unsafe {
                    pass.rows(walk, |item, row| {
                        visit(item, row);
                        Ok(())
                    })
                };
            };
            let mut advance = |count| {
                walk.set_quota(count);
                run(walk);
                walk.is_paused()
            };
            if let Some(size) = size.or_else(|| probe(&mut advance)) {
                let chunks = Queue::new(pass.matches.chunks(walk.remaining(), size));
                chunks.run(false, &|_, range| run(&mut Walk::new(range)));
            }
        });
    }

    /// The item and the row of one entity, if it exists and matches.
    pub fn get(&mut self, eid: Eid) -> Option<(Q::Item<'_>, Row<'_>)> {
        let Joined { query, bound, columns: BatchColumns(columns) } = self;
        let index = query.world.column().index_of(eid)?;
        columns.clear();
        for bound_term in &bound.terms {
            let value = bound_term.store.locate(index);
            if value.is_none() && bound_term.term.access.is_required() {
                return None;
            }
            columns.extend(
                bound_term.term.column.map(|_| BatchColumn::of_run(value.unwrap_or_default())),
            );
        }
        let item = query.get(eid)?;
        bound.recorders().for_each(|recorder| recorder.record(index));
        let location = RowLocation { bound, id: bound.id, columns, is_run: true, at: 0, index };
        // SAFETY: the index is live and matches, and `&mut self` bars other rows.
        Some((item, unsafe { Row::new(location) }))
    }

    /// How many entities match.
    pub fn count(&self) -> usize {
        self.with_matches(|matches| matches.count())
    }
}

impl<Q: RunTerm> Joined<'_, Q> {
    /// Calls `visit` on runs of matches whose values are adjacent in memory.
    #[inline]
    pub fn for_each_run(&mut self, visit: impl FnMut(Q::Run<'_>, &mut Rows<'_>)) {
        // SAFETY: this is the only walk of the pass.
        self.with_pass(|pass, walk| unsafe { pass.runs(walk, visit) });
    }
}

impl<'w, Q: Term> JoinedPass<'_, 'w, Q> {
    /// Copies the pattern's columns from `batch` to `columns`. For [`BatchForm::Points`], it makes each
    /// column a run of the one value at position `at`.
    ///
    /// # Safety
    /// The batch must come from `self.matches`, be readable as `form`, and have the position `at`.
    #[inline(always)]
    unsafe fn copy_columns(columns: &mut [BatchColumn], batch: &Batch, form: BatchForm, at: usize) {
        for (column, number) in columns.iter_mut().zip(Q::COLUMNS..) {
            // SAFETY: the batch has the columns of the typed terms, and then those of the pattern.
            unsafe {
                *column = batch.column(form, number);
                if form == BatchForm::Points {
                    *column = BatchColumn::of_run(column.address(batch.locations().get(form, at)));
                }
            }
        }
    }

    /// # Safety
    /// No other walk of this pass may yield an index that `walk` does.
    #[inline]
    unsafe fn rows<E>(
        &self,
        walk: &mut Walk,
        visit: impl FnMut(Q::Item<'_>, &mut Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let JoinedPass { state, bound, matches } = *self;
        dispatch(
            visit,
            &mut BatchColumns::new(bound).0[..],
            #[inline(always)]
            // SAFETY: each batch is read in its own form, with the columns that were copied from
            // it.
            move |mut visit, columns| unsafe {
                while let Some(batch) = walk.next(matches) {
                    let (form, all, visit) = (batch.form(), batch.positions(), &mut visit);
                    if form == BatchForm::Points {
                        for at in all {
                            Self::copy_columns(columns, batch, BatchForm::Points, at);
                            Self::visit_rows(
                                (state, bound),
                                batch,
                                BatchForm::Points,
                                at..at + 1,
                                columns,
                                visit,
                            )?;
                        }
                        continue;
                    }
                    Self::copy_columns(columns, batch, BatchForm::Run, 0);
                    match form {
                        BatchForm::Run => Self::visit_rows(
                            (state, bound),
                            batch,
                            BatchForm::Run,
                            all,
                            columns,
                            visit,
                        )?,
                        _ => Self::visit_rows(
                            (state, bound),
                            batch,
                            BatchForm::Slots,
                            all,
                            columns,
                            visit,
                        )?,
                    }
                }
                Ok(())
            },
        )
    }

    /// This is not `inline(always)`, so that `visit` has one caller and is inlined here however
    /// long it is. If `visit` is short, the compiler then inlines both into a loop for each form.
    ///
    /// # Safety
    /// The batch must have this form and these positions, and `copy_columns` must have filled
    /// `columns` for them.
    #[inline]
    unsafe fn visit_rows<E>(
        (state, bound): (Q::State<'w>, &BoundPattern<'w>),
        batch: &Batch,
        form: BatchForm,
        positions: Range<usize>,
        columns: &[BatchColumn],
        visit: &mut impl FnMut(Q::Item<'_>, &mut Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (id, is_run, locations) = (bound.id, form != BatchForm::Slots, batch.locations());
        // SAFETY: the batch has the columns of the typed terms, and each position is a match that
        // is visited once.
        unsafe {
            let cursor = Q::cursor(batch, form, 0);
            for position in positions {
                let location = locations.get(form, position);
                let (at, index) =
                    (if form == BatchForm::Points { 0 } else { position }, location.index());
                let mut row = Row::new(RowLocation { bound, id, columns, is_run, at, index });
                visit(Q::fetch(state, cursor, location), &mut row)?;
            }
        }
        Ok(())
    }
}

impl<'w, Q: RunTerm> JoinedPass<'_, 'w, Q> {
    /// # Safety
    /// No other walk of this pass may yield an index that `walk` does.
    #[inline]
    unsafe fn runs(&self, walk: &mut Walk, visit: impl FnMut(Q::Run<'_>, &mut Rows<'_>)) {
        let JoinedPass { state, bound, matches } = *self;
        let id = bound.id;
        dispatch(
            visit,
            &mut BatchColumns::new(bound).0[..],
            #[inline(always)]
            // SAFETY: each batch is read in its own form, with the columns that were copied from
            // it. Each match is visited once, and the values of a run are adjacent.
            move |mut visit, columns| unsafe {
                while let Some(batch) = walk.next(matches) {
                    let (form, Range { mut start, end }) = (batch.form(), batch.positions());
                    let (cursor, is_run) = (Q::cursor(batch, form, 0), form != BatchForm::Slots);
                    Self::copy_columns(columns, batch, form, start);
                    while start < end {
                        let (mut at, len) = (start, batch.end_of_run(start) - start);
                        if form == BatchForm::Points {
                            Self::copy_columns(
                                columns,
                                batch,
                                BatchForm::Points,
                                std::mem::take(&mut at),
                            );
                        }
                        let first = batch.locations().get(form, start);
                        let location =
                            RowLocation { bound, id, columns, is_run, at, index: first.index() };
                        visit(Q::slices(state, cursor, first, len), &mut Rows::new(location, len));
                        start += len;
                    }
                }
            },
        );
    }
}

impl<Q: Term> fmt::Debug for Joined<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Joined<{}>", std::any::type_name::<Q>())
    }
}
