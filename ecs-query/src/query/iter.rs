//! A query as an iterator.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;

use ecs_core::raw::{Mask, WORDS, page_start};

use super::join::{BATCH, Join, Piece, Walk};
use super::{Term, kernel};

/// The items of a [`Query`](crate::Query), in creation order. Each costs amortised O(1).
///
/// `for_each`, `fold` and what is built on them, such as `sum`, run as fast as
/// [`Query::for_each`](crate::Query::for_each). A `for` loop cannot use vector instructions.
pub struct Iter<'q, 'w, Q: Term> {
    state: Q::State<'w>,
    stretch: Stretch<Q::Cursor>,
    /// Boxed, so that `stretch` can stay in registers.
    supply: Box<Supply<'q>>,
}

/// Matches that share a cursor: those of `run`, and then those of `bits`.
struct Stretch<Cursor> {
    cursor: Cursor,
    /// The index that `cursor` is for.
    start: u32,
    /// Distances from `start`.
    run: Range<usize>,
    /// A bit for each distance from the end of `run`.
    bits: u64,
}

struct Supply<'q> {
    join: Join<'q>,
    walk: Walk,
    /// A bit for each distance from the start of the stretch.
    mask: Mask,
    /// The words of `mask` that are still to come.
    words: Range<usize>,
    /// The positions in the walk's batch that are still to come.
    points: Range<usize>,
}

impl Supply<'_> {
    /// Takes the next piece from the join. A tracked query's run comes as bits, which are recorded
    /// one by one. A test for tracking in the step of a run would halve its speed.
    #[inline(never)]
    fn refill<Q: Term>(&mut self, state: Q::State<'_>) -> Option<Stretch<Q::Cursor>> {
        let (cursor, start, len) = match self.join.next_piece(&mut self.walk)? {
            Piece::Run(run) if Q::is_tracked(state) => {
                (self.mask, self.words) =
                    (Mask::of(0..run.len() as u32), 0..run.len().div_ceil(64));
                (Q::cursor(state, run.start, false), run.start, 0)
            }
            Piece::Run(run) => (Q::cursor(state, run.start, false), run.start, run.len()),
            Piece::Masked => {
                (self.mask, self.words) = (self.walk.mask, 0..WORDS);
                let start = page_start(self.walk.page);
                (Q::cursor(state, start, true), start, 0)
            }
            Piece::Points(len) => {
                Q::warm(state, self.walk.worth_warming(len));
                self.points = 0..len;
                (Q::NO_CURSOR, 0, 0)
            }
        };
        Some(Stretch { cursor, start, run: 0..len, bits: 0 })
    }
}

impl<'q, 'w: 'q, Q: Term> Iter<'q, 'w, Q> {
    /// # Safety
    /// As for [`kernel::fold`], with a walk over `range`.
    #[inline(always)]
    pub(super) unsafe fn new(state: Q::State<'w>, join: Join<'q>, range: Range<u32>) -> Self {
        let (walk, mask) = (Walk::new(range), Mask::EMPTY);
        let supply = Box::new(Supply { join, walk, mask, words: 0..0, points: 0..0 });
        let stretch = Stretch { cursor: Q::NO_CURSOR, start: 0, run: 0..0, bits: 0 };
        Iter { state, stretch, supply }
    }

    /// The next item, from a new piece if `goes_on`, and otherwise only from the current one.
    #[inline(always)]
    fn advance(&mut self, goes_on: bool) -> Option<Q::Item<'q>> {
        let (stretch, supply) = (&mut self.stretch, &mut *self.supply);
        let at = loop {
            if let Some(at) = stretch.run.next() {
                break at;
            }
            if stretch.bits != 0 {
                let at = stretch.run.end + stretch.bits.trailing_zeros() as usize;
                stretch.bits &= stretch.bits - 1;
                Q::look_ahead(stretch.cursor, at);
                let index = stretch.start as usize + at;
                Q::touch(self.state, index / 64, 1 << (index % 64));
                break at;
            }
            std::hint::cold_path();
            if let Some(at) = supply.points.next() {
                if let Some(cursor) = Q::pick(self.state, supply.walk.batch(), at) {
                    let index = supply.walk.indexes[at % BATCH];
                    Q::touch(self.state, index as usize / 64, 1 << (index % 64));
                    (stretch.cursor, stretch.start) = (cursor, index);
                    break 0;
                }
            } else if let Some(word) = supply.words.next() {
                stretch.run = word * 64..word * 64;
                stretch.bits = supply.mask.0[word % WORDS];
            } else if goes_on {
                *stretch = supply.refill::<Q>(self.state)?;
            } else {
                return None;
            }
        };
        // SAFETY: the index matches and comes once. It is in the cursor's run or spread page, or
        // is the one that the cursor was picked for.
        Some(unsafe { Q::fetch(self.state, stretch.cursor, stretch.start, at) })
    }
}

impl<'q, 'w: 'q, Q: Term> Iterator for Iter<'q, 'w, Q> {
    type Item = Q::Item<'q>;

    #[inline(always)]
    fn next(&mut self) -> Option<Q::Item<'q>> {
        self.advance(true)
    }

    #[inline]
    fn fold<A, F: FnMut(A, Self::Item) -> A>(mut self, mut sum: A, mut visit: F) -> A {
        while let Some(item) = self.advance(false) {
            sum = visit(sum, item);
        }
        let Supply { join, walk, .. } = &mut *self.supply;
        // SAFETY: the promise made to `new` holds for the rest of the walk.
        unsafe {
            kernel::fold::<Q, A>(self.state, join, walk, sum, move |a, _, item| visit(a, item))
        }
    }
}

impl<'q, 'w: 'q, Q: Term> FusedIterator for Iter<'q, 'w, Q> {}

impl<Q: Term> fmt::Debug for Iter<'_, '_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Iter<{}>", std::any::type_name::<Q>())
    }
}
