//! Iterators over a group.

use std::iter::FusedIterator;
use std::slice;

use crate::piece::Piece;
use crate::runs::Runs;

/// The pieces of a group, in order.
#[derive(Clone, Debug)]
pub(crate) struct Pieces<'a> {
    pub(crate) shelf: slice::Iter<'a, Piece>,
    pub(crate) shelves: slice::Iter<'a, Vec<Piece>>,
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a Piece;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a Piece> {
        if self.shelf.len() == 0 {
            self.shelf = self.shelves.next()?.iter();
        }
        self.shelf.next()
    }
}

/// The members of a [`Group`](crate::Group) in ascending order, at constant cost each.
///
/// ```
/// let group: ecs_group::Group = [30, 10, 20].into_iter().collect();
/// let mut members = group.iter();
/// assert_eq!((members.next(), members.len()), (Some(10), 2));
/// ```
#[derive(Clone, Debug)]
pub struct Iter<'a> {
    pieces: Pieces<'a>,
    runs: Runs<'a>,
    /// What is left of the current run.
    run: (u64, u64),
    len: usize,
}

impl<'a> Iter<'a> {
    pub(crate) fn new(pieces: Pieces<'a>, len: usize) -> Self {
        Self { pieces, runs: Runs::default(), run: (0, 0), len }
    }
}

impl Iterator for Iter<'_> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        while self.run.1 == 0 {
            match self.runs.next() {
                Some(run) => self.run = run,
                None => self.runs = self.pieces.next()?.runs(),
            }
        }
        let (id, count) = self.run;
        self.run = (id.wrapping_add(1), count - 1);
        self.len -= 1;
        Some(id)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for Iter<'_> {}

impl FusedIterator for Iter<'_> {}
