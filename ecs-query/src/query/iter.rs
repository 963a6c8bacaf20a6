//! A query as an iterator.
#![allow(unsafe_code)]

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;

use ecs_core::raw::{Join, Mask, Matches, Offsets, WORDS, Walk};

use super::Term;
use super::pass::Pass;
use crate::scratch::Spares;

/// The items of a [`Query`](crate::Query), in creation order. Each costs amortised O(1).
///
/// `for_each`, `fold` and what is built on them, such as `sum`, run as fast as
/// [`Query::for_each`](crate::Query::for_each). A `for` loop cannot use vector instructions.
pub struct Iter<'q, 'w, Q: Term> {
    state: Q::State<'w>,
    stretch: Stretch<Q::Cursor>,
    /// Boxed, so that `stretch` can stay in registers.
    supply: Box<Supply<'q, 'w>>,
}

/// Matches that share a cursor.
struct Stretch<Cursor> {
    cursor: Cursor,
    /// The index that `cursor` is for.
    start: u32,
    /// The distances from `start` that are still to come.
    offsets: Offsets,
}

/// What the join has found and the stretch has not yet taken.
struct Supply<'q, 'w> {
    spares: &'w Spares,
    join: Join<'q>,
    walk: Walk,
    /// A bit for each distance from the start of the stretch.
    mask: Mask,
    /// The words of `mask` that are still to come.
    words: Range<usize>,
    /// The positions among the walk's points that are still to come.
    points: Range<usize>,
}

impl Supply<'_, '_> {
    /// Takes the next matches from the join. A tracked query's run comes as a mask, whose items are
    /// marked one by one. A test for tracking in the step of a run would halve its speed.
    #[inline(never)]
    fn refill<Q: Term>(&mut self, state: Q::State<'_>) -> Option<Stretch<Q::Cursor>> {
        let mut offsets = Offsets::default();
        let (cursor, start) = match self.join.next_to_read(&mut self.walk)? {
            Matches::Run(run) => {
                if Q::is_tracked(state) {
                    (self.mask, self.words) = (Mask::of(0..run.len() as u32), 0..WORDS);
                } else {
                    offsets = Offsets::below(run.len());
                }
                (Q::cursor(state, run.start, false), run.start)
            }
            Matches::Masked(start) => {
                (self.mask, self.words) = (*self.walk.mask(), 0..WORDS);
                (Q::cursor(state, start, true), start)
            }
            Matches::Points(len) => {
                Q::warm(state, self.walk.points().worth_warming(len));
                self.points = 0..len;
                (Q::NO_CURSOR, 0)
            }
        };
        Some(Stretch { cursor, start, offsets })
    }

    /// The indexes among which are the matches that have not been handed out.
    fn remaining(&self, start: u32, offsets: Offsets) -> Range<u32> {
        let in_words = || self.words.clone().find_map(|word| self.mask.word(word).first());
        let in_stretch = offsets.first().or_else(in_words).map(|offset| start + offset as u32);
        let in_points = self.points.clone().next().map(|at| self.walk.points().index(at));
        let unfound = self.walk.remaining();
        in_stretch.or(in_points).unwrap_or(unfound.start)..unfound.end
    }
}

impl<'q, 'w: 'q, Q: Term> Iter<'q, 'w, Q> {
    /// # Safety
    /// As for [`Pass::new`].
    #[inline]
    pub(super) unsafe fn new(
        state: Q::State<'w>,
        spares: &'w Spares,
        join: Join<'q>,
        range: Range<u32>,
    ) -> Self {
        let (walk, mask) = (Walk::new(range), Mask::EMPTY);
        let supply = Box::new(Supply { spares, join, walk, mask, words: 0..0, points: 0..0 });
        let stretch = Stretch { cursor: Q::NO_CURSOR, start: 0, offsets: Offsets::default() };
        Iter { state, stretch, supply }
    }

    /// Moves on to the next match, and returns its distance from the start of the stretch.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    fn next_offset(&mut self) -> Option<usize> {
        let (state, stretch, supply) = (self.state, &mut self.stretch, &mut *self.supply);
        loop {
            if let Some(at) = stretch.offsets.next_of_run() {
                return Some(at);
            }
            if let Some(at) = stretch.offsets.next_of_word() {
                Q::look_ahead(stretch.cursor, at);
                Q::mark(state, stretch.start + at as u32);
                return Some(at);
            }
            std::hint::cold_path();
            if let Some(word) = supply.words.next() {
                stretch.offsets = supply.mask.word(word);
            } else if let Some(at) = supply.points.next() {
                // A point is a stretch of its own, unless a pool lacks it.
                let points = supply.walk.points();
                if let Some(cursor) = Q::pick(state, points, at) {
                    (stretch.cursor, stretch.start) = (cursor, points.index(at));
                    Q::mark(state, stretch.start);
                    return Some(0);
                }
            } else {
                *stretch = supply.refill::<Q>(state)?;
            }
        }
    }
}

impl<'q, 'w: 'q, Q: Term> Iterator for Iter<'q, 'w, Q> {
    type Item = Q::Item<'q>;

    // A call here would keep the stretch in memory. A debug build would pay in stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    fn next(&mut self) -> Option<Q::Item<'q>> {
        let at = self.next_offset()?;
        // SAFETY: the index matches and comes once. It is in the cursor's run or spread page, or
        // is the one that the cursor was picked for.
        Some(unsafe { Q::fetch(self.state, self.stretch.cursor, self.stretch.start, at) })
    }

    #[inline]
    fn fold<A, F: FnMut(A, Self::Item) -> A>(self, init: A, mut visit: F) -> A {
        let Iter { state, stretch, supply } = self;
        let range = supply.remaining(stretch.start, stretch.offsets);
        // SAFETY: the promise made to `new` holds, and every item so far was below `range`.
        let pass = unsafe { Pass::<Q>::new(state, supply.spares, &supply.join, range) };
        pass.fold(false, init, move |sum, _, item| visit(sum, item))
    }
}

impl<'q, 'w: 'q, Q: Term> FusedIterator for Iter<'q, 'w, Q> {}

impl<Q: Term> fmt::Debug for Iter<'_, '_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Iter<{}>", std::any::type_name::<Q>())
    }
}
