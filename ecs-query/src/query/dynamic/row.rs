//! One match of a pattern, and a run of them.
//!
//! Both an accessor and a row carry the id of their pattern. If the ids agree, the accessor's
//! column exists and holds its type. That is the only check, and it is the same for each row, so
//! the compiler can move it out of a loop.
#![allow(unsafe_code)]

use std::ops::{Index, IndexMut};
use std::{fmt, slice};

use ecs_core::raw::BatchColumn;
use ecs_eid::Eid;

use super::accessor::{AccessorData, REQUIRED, WRITES};
use super::bound::{BoundPattern, BoundTerm};
use super::{Accessor, FieldOf, SliceAccessor};
use crate::query::RunEids;
use crate::store::{DynMut, DynRef};
use crate::types::DynType;

/// Where the values of a match are.
#[derive(Clone, Copy)]
pub(super) struct RowLocation<'r> {
    pub(super) bound: &'r BoundPattern<'r>,
    /// A copy of `bound.id`. The compiler can tell that no write to a value changes this copy.
    pub(super) id: u64,
    /// One for each column of `bound`. They have the form of a run if `is_run`, and otherwise of
    /// slots.
    pub(super) columns: &'r [BatchColumn],
    pub(super) is_run: bool,
    /// The position of the match in `columns`.
    pub(super) at: usize,
    pub(super) index: u32,
}

impl RowLocation<'_> {
    /// The column of an accessor. It panics unless the accessor is of this pattern, and has all the
    /// flags in `needed`.
    #[inline(always)]
    #[track_caller]
    fn column(&self, data: AccessorData, needed: u64) -> BatchColumn {
        let unneeded = (REQUIRED | WRITES) & !needed;
        if data.id_and_flags & !unneeded != self.id | needed {
            refuse(data.id_and_flags, self.id | needed);
        }
        // SAFETY: the accessor was made by this pattern, so the pattern has that column.
        unsafe { *self.columns.get_unchecked(data.column) }
    }

    /// The target of an accessor of a required term.
    #[inline(always)]
    #[track_caller]
    fn target<A: Accessor>(&self, accessor: A, needed: u64) -> *mut A::Target {
        let column = self.column(accessor.data(), needed | REQUIRED);
        // SAFETY: the columns have this form and this position.
        accessor.target(column.values(), unsafe { column.slot(self.is_run, self.at) })
    }

    #[inline(always)]
    #[track_caller]
    fn try_target<A: Accessor>(&self, accessor: A, needed: u64) -> Option<*mut A::Target> {
        let column = self.column(accessor.data(), needed);
        // SAFETY: the columns have this form and this position.
        Some(accessor.target(column.values(), unsafe { column.try_slot(self.is_run, self.at) }?))
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn refuse(id_and_flags: u64, wanted: u64) -> ! {
    let lacking = wanted & !id_and_flags;
    if id_and_flags >> 2 != wanted >> 2 {
        panic!("the accessor was made by another pattern than this query has")
    } else if lacking & WRITES != 0 {
        panic!("the term is only read: give it the action `update`")
    } else if lacking & REQUIRED != 0 {
        panic!("the term is optional: reach it by row, with `get` or `get_mut`")
    }
    panic!(
        "the term is written, so it is lent only once at a time: index it, or use a `_mut` method"
    )
}

/// Panics if the accessor's term is written.
#[inline(always)]
#[track_caller]
fn check_read_only(data: AccessorData) {
    if data.id_and_flags & WRITES != 0 {
        refuse(data.id_and_flags, data.id_and_flags);
    }
}

/// One match of a [`Pattern`](crate::Pattern). Index it with an [`Accessor`] of a term that every
/// match has. Each method is O(1), or O(terms) if it takes a [`DynType`].
///
/// Indexing, and each method that takes an accessor, panics if the accessor is from another
/// pattern. Writing panics if the term is only read. Indexing also panics for an optional term.
pub struct Row<'r>(RowLocation<'r>);

impl<'r> Row<'r> {
    /// # Safety
    /// `location` must be that of a live match, with the columns of its pattern. Writes to the
    /// required terms must already be recorded, and nothing else may refer to the match's values
    /// during `'r`.
    #[inline(always)]
    pub(super) unsafe fn new(location: RowLocation<'r>) -> Row<'r> {
        Row(location)
    }

    /// The eid of the match.
    #[inline]
    pub fn eid(&self) -> Eid {
        self.0.bound.world.column().eid_at(self.0.index)
    }

    /// The accessor's target, or `None` if the term is optional and the entity lacks it.
    #[inline(always)]
    #[track_caller]
    pub fn get<A: Accessor>(&self, accessor: A) -> Option<&A::Target> {
        // SAFETY: the target has the accessor's type, and the pattern has borrowed its store.
        self.0.try_target(accessor, 0).map(|target| unsafe { &*target })
    }

    /// As [`get`](Self::get), for writing. An optional term is marked as changed only when it is
    /// borrowed for writing.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut<A: Accessor>(&mut self, accessor: A) -> Option<&mut A::Target> {
        let target = self.0.try_target(accessor, WRITES)?;
        if accessor.data().id_and_flags & REQUIRED == 0 {
            self.record(&self.0.bound.terms[accessor.data().column]);
        }
        // SAFETY: the target has the accessor's type, the pattern's borrow is exclusive, and so is
        // `&mut self`.
        Some(unsafe { &mut *target })
    }

    /// As indexing, for a term that is only read. The result does not borrow the row, so it can be
    /// kept while other terms are written.
    ///
    /// # Panics
    /// As for indexing, and if the term is written.
    #[inline(always)]
    #[track_caller]
    pub fn read<A: Accessor>(&self, accessor: A) -> &'r A::Target {
        check_read_only(accessor.data());
        // SAFETY: the target has the accessor's type, and the pattern's shared borrow keeps writers
        // away.
        unsafe { &*self.0.target(accessor, 0) }
    }

    /// The value of a type that the pattern reads or writes, if the entity has it.
    pub fn get_dyn(&self, of: DynType) -> Option<DynRef<'_>> {
        let value = self.0.bound.term_of(of)?.store.locate(self.0.index)?;
        // SAFETY: the value is in the store of `of`, which the pattern has borrowed.
        Some(unsafe { DynRef::new(of, value, None) })
    }

    /// The value of a type that the pattern writes, if the entity has it.
    pub fn get_dyn_mut(&mut self, of: DynType) -> Option<DynMut<'_>> {
        let bound_term =
            self.0.bound.term_of(of).filter(|bound_term| bound_term.term.access.writes())?;
        let value = bound_term.store.locate(self.0.index)?;
        self.record(bound_term);
        // SAFETY: the value is in the store of `of`, the pattern's borrow is exclusive, and so is
        // `&mut self`.
        Some(unsafe { DynMut::new(of, value) })
    }

    #[inline]
    fn record(&self, bound_term: &BoundTerm<'_>) {
        if let Some(recorder) =
            bound_term.recorder.filter(|_| !bound_term.term.access.is_required())
        {
            recorder.record(self.0.index);
        }
    }

    /// Whether the entity has a tag or component, which need not be in the pattern.
    #[inline]
    pub fn has_dyn(&self, of: DynType) -> bool {
        let bound = self.0.bound;
        let store = bound
            .term_of(of)
            .map(|bound_term| bound_term.store)
            .or_else(|| bound.world.stores.search(of.key()));
        store.is_some_and(|store| store.set().contains(self.0.index))
    }

    /// Sets or clears a tag at once, as a [`Flag`](crate::Flag) does.
    ///
    /// # Panics
    /// Unless the pattern writes that tag.
    #[inline]
    #[track_caller]
    pub fn set_tag(&mut self, tag: DynType, on: bool) {
        let Some(writer) = self.0.bound.term_of(tag).and_then(|bound_term| bound_term.tag) else {
            panic!("`{}` is not a tag that the pattern writes: add it with `?out`", tag.name())
        };
        if on { writer.insert(self.0.index) } else { writer.remove(self.0.index) }
    }
}

impl<A: Accessor> Index<A> for Row<'_> {
    type Output = A::Target;

    #[inline(always)]
    #[track_caller]
    fn index(&self, accessor: A) -> &A::Target {
        // SAFETY: the target has the accessor's type, and the pattern has borrowed its store.
        unsafe { &*self.0.target(accessor, 0) }
    }
}

impl<A: Accessor> IndexMut<A> for Row<'_> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, accessor: A) -> &mut A::Target {
        // SAFETY: the target has the accessor's type, the pattern's borrow is exclusive, and so is
        // `&mut self`.
        unsafe { &mut *self.0.target(accessor, WRITES) }
    }
}

/// Shows the eid, and the values that the pattern reads or writes.
impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values =
            self.0.bound.terms.iter().filter_map(|bound_term| self.get_dyn(bound_term.term.of));
        f.debug_list().entry(&self.eid()).entries(values).finish()
    }
}

/// From 1 to 1,024 matches of a [`Pattern`](crate::Pattern) whose values are adjacent in memory.
/// Each method is O(1).
///
/// Each method that takes an accessor panics if the accessor is from another pattern, or refers to
/// an optional term.
pub struct Rows<'r> {
    first: RowLocation<'r>,
    len: usize,
    /// A bit for each column that `slice_mut` has returned.
    taken: u64,
}

impl<'r> Rows<'r> {
    /// # Safety
    /// As for [`Row::new`], for `len` consecutive indexes of one page.
    #[inline(always)]
    pub(super) unsafe fn new(first: RowLocation<'r>, len: usize) -> Rows<'r> {
        Rows { first, len, taken: 0 }
    }

    /// The eids of the matches. The iterator's `len` is the number of matches.
    #[inline(always)]
    pub fn eids(&self) -> RunEids<'r> {
        let RowLocation { bound, index, .. } = self.first;
        RunEids::new(bound.world.column(), index..index + self.len as u32)
    }

    /// The values of a term that is only read, end to end.
    ///
    /// # Panics
    /// If the term is written.
    #[inline(always)]
    #[track_caller]
    pub fn slice<A: SliceAccessor>(&self, values: A) -> &'r [A::Element] {
        check_read_only(values.data());
        let first = self.first.target(values, 0).cast();
        // SAFETY: the values are adjacent and made of such elements, and nobody can write them.
        unsafe { slice::from_raw_parts(first, values.data().elements(self.len)) }
    }

    /// The values of a term that is written, end to end.
    ///
    /// # Panics
    /// If the term is only read, or this method was already called for it.
    #[inline(always)]
    #[track_caller]
    pub fn slice_mut<A: SliceAccessor>(&mut self, values: A) -> &'r mut [A::Element] {
        let first = self.target_mut(values).cast();
        self.taken |= 1 << values.data().column;
        // SAFETY: the values are adjacent and made of such elements, the pattern's borrow is
        // exclusive, and `taken` ensures that they are returned only once.
        unsafe { slice::from_raw_parts_mut(first, values.data().elements(self.len)) }
    }

    /// One field of each record, for a term that is only read.
    ///
    /// # Panics
    /// If the term is written.
    #[inline(always)]
    #[track_caller]
    pub fn field<T: 'r>(
        &self,
        field: FieldOf<T>,
    ) -> impl ExactSizeIterator<Item = &'r T> + use<'r, T> {
        check_read_only(field.data());
        let (first, size) = (self.first.target(field, 0), field.data().size);
        // SAFETY: the records are adjacent, each has a `T` there, and nobody can write them.
        (0..self.len).map(move |at| unsafe { &*first.byte_add(at * size) })
    }

    /// One field of each record, for a term that is written.
    ///
    /// # Panics
    /// If the term is only read, or [`slice_mut`](Self::slice_mut) was called for it.
    #[inline(always)]
    #[track_caller]
    pub fn field_mut<'a, T: 'a>(
        &'a mut self,
        field: FieldOf<T>,
    ) -> impl ExactSizeIterator<Item = &'a mut T> {
        let (first, size) = (self.target_mut(field), field.data().size);
        // SAFETY: the records are adjacent, each has a `T` there and comes once, the pattern's
        // borrow is exclusive, and so is `&mut self`.
        (0..self.len).map(move |at| unsafe { &mut *first.byte_add(at * size) })
    }

    #[inline(always)]
    #[track_caller]
    fn target_mut<A: Accessor>(&self, accessor: A) -> *mut A::Target {
        let target = self.first.target(accessor, WRITES);
        assert!(
            self.taken >> accessor.data().column & 1 == 0,
            "`slice_mut` has given the term away"
        );
        target
    }
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rows").field(&self.eids()).finish()
    }
}
