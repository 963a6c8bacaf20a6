//! A query as an iterator.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;

use ecs_core::raw::{WORDS, low_bits, page_start};

use super::join::{BATCH, Join, Piece, Walk};
use super::term::fetch_one;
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

/// The matches at hand. At most one of `run`, `bits` and `points` is not empty.
struct Stretch<Cursor> {
    cursor: Cursor,
    /// The index that `cursor` is for.
    start: u32,
    /// Distances from `start`. Only an untracked query uses it, since it records nothing.
    run: Range<usize>,
    /// A bit for each distance from `start`, less `shift`.
    bits: u64,
    shift: usize,
    /// Positions in the batch.
    points: Range<usize>,
}

struct Supply<'q> {
    join: Join<'q>,
    walk: Walk,
    /// The words of the walk's mask that are still to come.
    words: Range<usize>,
    /// What is still to come of a tracked run.
    tracked: Range<u32>,
}

impl<Cursor> Stretch<Cursor> {
    #[inline(always)]
    fn at(cursor: Cursor, start: u32) -> Self {
        Stretch { cursor, start, run: 0..0, bits: 0, shift: 0, points: 0..0 }
    }
}

impl Supply<'_> {
    /// The next word of a masked piece, and its distance from the start of the page.
    #[inline(always)]
    fn next_word(&mut self) -> Option<(u64, usize)> {
        self.words.next().map(|word| (self.walk.mask.0[word % WORDS], word * 64))
    }

    /// The next stretch of the current piece.
    #[inline(always)]
    fn rest_of_piece<Q: Term>(&mut self, state: Q::State<'_>) -> Option<Stretch<Q::Cursor>> {
        if let Some((bits, shift)) = self.next_word() {
            let start = page_start(self.walk.page);
            return Some(Stretch {
                bits,
                shift,
                ..Stretch::at(Q::cursor(state, start, true), start)
            });
        }
        let (start, len) = (self.tracked.start, self.tracked.len().min(64) as u32);
        self.tracked.start += len;
        let stretch = || Stretch::at(Q::cursor(state, start, false), start);
        (len > 0).then(|| Stretch { bits: low_bits(len), ..stretch() })
    }

    #[inline(never)]
    fn next<Q: Term>(&mut self, state: Q::State<'_>) -> Option<Stretch<Q::Cursor>> {
        loop {
            if let Some(stretch) = self.rest_of_piece::<Q>(state) {
                return Some(stretch);
            }
            match self.join.next_piece(&mut self.walk)? {
                Piece::Run(run) if Q::is_tracked(state) => self.tracked = run,
                Piece::Run(run) => {
                    let stretch = Stretch::at(Q::cursor(state, run.start, false), run.start);
                    return Some(Stretch { run: 0..run.len(), ..stretch });
                }
                Piece::Masked => self.words = 0..WORDS,
                Piece::Points(len) => {
                    Q::warm(state, self.walk.worth_warming(len));
                    return Some(Stretch { points: 0..len, ..Stretch::at(Q::NO_CURSOR, 0) });
                }
            }
        }
    }
}

impl<'q, 'w: 'q, Q: Term> Iter<'q, 'w, Q> {
    /// # Safety
    /// As for [`kernel::fold`], with a walk over `range`.
    #[inline(always)]
    pub(super) unsafe fn new(state: Q::State<'w>, join: Join<'q>, range: Range<u32>) -> Self {
        let walk = Walk::new(range);
        let supply = Box::new(Supply { join, walk, words: 0..0, tracked: 0..0 });
        Iter { state, stretch: Stretch::at(Q::NO_CURSOR, 0), supply }
    }

    #[inline(always)]
    fn next_at_hand(&mut self) -> Option<Q::Item<'q>> {
        let Stretch { cursor, start, shift, .. } = self.stretch;
        if let Some(at) = self.stretch.run.next() {
            // SAFETY: the whole run matches, and each index comes once.
            return Some(unsafe { Q::fetch(self.state, cursor, start, at) });
        }
        if self.stretch.bits != 0 {
            let at = shift + self.stretch.bits.trailing_zeros() as usize;
            self.stretch.bits &= self.stretch.bits - 1;
            Q::look_ahead(cursor, at);
            let index = start as usize + at;
            Q::touch(self.state, index / 64, 1 << (index % 64));
            // SAFETY: the index matches, within the cursor's run or spread page, and comes once.
            return Some(unsafe { Q::fetch(self.state, cursor, start, at) });
        }
        for at in self.stretch.points.by_ref() {
            if let Some(cursor) = Q::pick(self.state, self.supply.walk.batch(), at) {
                let index = self.supply.walk.indexes[at % BATCH];
                // SAFETY: the join has tested all but the pools, and `pick` those.
                return Some(unsafe { fetch_one::<Q>(self.state, cursor, index) });
            }
        }
        None
    }
}

impl<'q, 'w: 'q, Q: Term> Iterator for Iter<'q, 'w, Q> {
    type Item = Q::Item<'q>;

    #[inline(always)]
    fn next(&mut self) -> Option<Q::Item<'q>> {
        loop {
            if let Some(item) = self.next_at_hand() {
                return Some(item);
            }
            std::hint::cold_path();
            if let Some((bits, shift)) = self.supply.next_word() {
                (self.stretch.bits, self.stretch.shift) = (bits, shift);
                continue;
            }
            self.stretch = self.supply.next::<Q>(self.state)?;
        }
    }

    #[inline]
    fn fold<A, F: FnMut(A, Self::Item) -> A>(mut self, mut sum: A, mut visit: F) -> A {
        loop {
            while let Some(item) = self.next_at_hand() {
                sum = visit(sum, item);
            }
            let Some(stretch) = self.supply.rest_of_piece::<Q>(self.state) else { break };
            self.stretch = stretch;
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
