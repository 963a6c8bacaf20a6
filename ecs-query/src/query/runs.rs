//! Matches as slices.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;
use std::slice;

use ecs_core::raw::{dispatch, spans};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

use super::{Query, Term};
use crate::Component;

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

impl<Q: RunTerm> Query<'_, Q> {
    /// Calls `visit` on runs of matches whose values are adjacent in memory. The slices of one call
    /// have the same length, from 1 to 1,024. Where runs begin and end depends on the world's
    /// history. Costs a pass.
    ///
    /// ```
    /// let mut world = ecs_query::World::new();
    /// world.spawn_batch((0..3000u32).map(|n| (n,)))?;
    ///
    /// let mut buffer = Vec::new();
    /// world.query::<&u32>().for_each_run(|numbers| buffer.extend_from_slice(numbers));
    /// assert!(buffer.into_iter().eq(0..3000));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    #[inline]
    pub fn for_each_run<'q>(&'q mut self, visit: impl FnMut(Q::Run<'q>)) {
        let state = self.state;
        dispatch(
            visit,
            &self.join(),
            #[inline(always)]
            |mut visit, join| {
                join.for_each_run(
                    #[inline(always)]
                    |run| {
                        if Q::is_tracked(state) {
                            spans(run.clone()).for_each(|(at, bits)| Q::touch(state, at, bits));
                        }
                        // SAFETY: the run matches and comes once, and `&'q mut self` holds the
                        // guard and bars other items.
                        visit(unsafe { Q::slices(state, run) });
                    },
                );
            },
        );
    }
}

impl<T: Component> RunTerm for &T {
    type Run<'q> = &'q [T];

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(state: Self::State<'w>, run: Range<u32>) -> &'q [T] {
        // SAFETY: the values of a run are adjacent, and the caller vouches for the rest.
        unsafe { slice::from_raw_parts(Self::cursor(state, run.start, false), run.len()) }
    }
}

impl<T: Component> RunTerm for &mut T {
    type Run<'q> = &'q mut [T];

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(state: Self::State<'w>, run: Range<u32>) -> &'q mut [T] {
        // SAFETY: the values of a run are adjacent, and the caller vouches for the rest.
        unsafe { slice::from_raw_parts_mut(Self::cursor(state, run.start, false), run.len()) }
    }
}

impl RunTerm for Eid {
    type Run<'q> = RunEids<'q>;

    #[inline(always)]
    unsafe fn slices<'q, 'w: 'q>(column: Self::State<'w>, run: Range<u32>) -> RunEids<'q> {
        RunEids { column, run }
    }
}

macro_rules! tuple {
    ($($name:ident $at:tt),*) => {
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

/// The eids of a run, in step with its slices. Each costs O(1).
#[derive(Clone)]
pub struct RunEids<'q> {
    column: &'q Column,
    run: Range<u32>,
}

impl Iterator for RunEids<'_> {
    type Item = Eid;

    #[inline]
    fn next(&mut self) -> Option<Eid> {
        self.nth(0)
    }

    #[inline]
    fn nth(&mut self, n: usize) -> Option<Eid> {
        self.run.nth(n).map(|index| self.column.eid_at(index))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.run.size_hint()
    }
}

impl ExactSizeIterator for RunEids<'_> {}

impl FusedIterator for RunEids<'_> {}

impl fmt::Debug for RunEids<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
