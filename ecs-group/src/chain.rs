//! The pieces of a group that has more than one. They are kept in short vectors, called *shelves*,
//! so that adding a piece moves few others.

use crate::piece::Piece;

/// The most pieces on a shelf. Adding or removing a piece moves the rest of its shelf, and adding
/// or removing a shelf, which is about this many times as rare, moves the list of shelves.
const SHELF: usize = 64;

/// Pieces in ascending order. No shelf and no piece is empty.
#[derive(Debug)]
pub(crate) struct Chain {
    shelves: Vec<Vec<Piece>>,
    len: usize,
    /// The id at which the next check for dead members in this group starts.
    pub(crate) next_check: u64,
}

/// The position of a piece. Past the last piece, `shelf` is the number of shelves.
#[derive(Clone, Copy)]
struct PiecePosition {
    shelf: usize,
    piece: usize,
}

impl Chain {
    pub(crate) fn new(piece: Piece) -> Self {
        let len = piece.len();
        let mut shelf = Vec::with_capacity(2);
        shelf.push(piece);
        Self { shelves: vec![shelf], len, next_check: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn shelves(&self) -> &[Vec<Piece>] {
        &self.shelves
    }

    /// Takes the only piece, or an empty one, if the chain has shrunk to that.
    pub(crate) fn take_sole_piece(&mut self) -> Option<Piece> {
        match &mut self.shelves[..] {
            [] => Some(Piece::default()),
            [shelf] if shelf.len() == 1 => shelf.pop(),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn last(&self) -> u64 {
        self.shelves.last().and_then(|shelf| shelf.last()).map_or(0, Piece::last)
    }

    #[inline(always)]
    fn tail(&mut self) -> Option<&mut Piece> {
        self.shelves.last_mut()?.last_mut()
    }

    fn get(&self, at: PiecePosition) -> Option<&Piece> {
        self.shelves.get(at.shelf)?.get(at.piece)
    }

    #[inline]
    fn piece(&mut self, at: PiecePosition) -> &mut Piece {
        &mut self.shelves[at.shelf][at.piece]
    }

    /// The first piece whose last member is at least `id`.
    fn locate(&self, id: u64) -> PiecePosition {
        let below = |piece: &Piece| piece.last() < id;
        let shelf = self.shelves.partition_point(|shelf| shelf.last().is_some_and(below));
        let piece = self.shelves.get(shelf).map_or(0, |shelf| shelf.partition_point(below));
        PiecePosition { shelf, piece }
    }

    #[inline]
    fn following(&self, at: PiecePosition) -> PiecePosition {
        if at.piece + 1 < self.shelves[at.shelf].len() {
            PiecePosition { piece: at.piece + 1, ..at }
        } else {
            PiecePosition { shelf: at.shelf + 1, piece: 0 }
        }
    }

    fn preceding(&self, at: PiecePosition) -> Option<PiecePosition> {
        if at.piece > 0 {
            return Some(PiecePosition { piece: at.piece - 1, ..at });
        }
        let shelf = at.shelf.checked_sub(1)?;
        Some(PiecePosition { shelf, piece: self.shelves[shelf].len() - 1 })
    }

    /// The piece at or after `id`.
    pub(crate) fn piece_from(&self, id: u64) -> Option<&Piece> {
        self.get(self.locate(id))
    }

    pub(crate) fn contains(&self, id: u64) -> bool {
        self.piece_from(id).is_some_and(|piece| piece.contains(id))
    }

    #[inline(always)]
    pub(crate) fn push_near(&mut self, id: u64) -> bool {
        let pushed = self.tail().is_some_and(|piece| piece.push_near(id));
        self.len += usize::from(pushed);
        pushed
    }

    /// Appends a non-empty run above the last member, and returns how many pieces that added.
    pub(crate) fn push_run(&mut self, first: u64, count: u64) -> usize {
        let mut done = self.tail().map_or(0, |piece| piece.push_run(first, count));
        let mut added = 0;
        while done < count {
            let mut piece = Piece::after(self.last());
            done += piece.push_run(first + done, count - done);
            match self.shelves.last_mut() {
                Some(shelf) if shelf.len() < SHELF => shelf.push(piece),
                _ => self.shelves.push(vec![piece]),
            }
            added += 1;
        }
        self.len += count as usize;
        added
    }

    /// Inserts an id that is not above the last member. Returns how many pieces that added, or
    /// `None` if it was a member.
    pub(crate) fn insert(&mut self, id: u64) -> Option<usize> {
        let at = self.locate(id);
        if !self.piece(at).insert(id) {
            return None;
        }
        self.len += 1;
        Some(usize::from(self.split_if_overfull(at.shelf, at.piece)))
    }

    pub(crate) fn split_if_overfull(&mut self, shelf: usize, piece: usize) -> bool {
        let pieces = &mut self.shelves[shelf];
        if !pieces[piece].is_overfull() {
            return false;
        }
        let upper = pieces[piece].split();
        if pieces.len() < SHELF {
            pieces.insert(piece + 1, upper);
            return true;
        }
        let mut rest = pieces.split_off(SHELF / 2);
        match piece.checked_sub(SHELF / 2) {
            Some(piece) => rest.insert(piece + 1, upper),
            None => pieces.insert(piece + 1, upper),
        }
        self.shelves.insert(shelf + 1, rest);
        true
    }

    pub(crate) fn remove(&mut self, id: u64) -> bool {
        let len = self.len;
        self.edit_at(id, |piece| _ = piece.remove(id));
        self.len < len
    }

    /// Lets `edit` drop members from the piece at or after the id `from`. Returns the id at which
    /// the next piece starts, or `None` if there is none.
    pub(crate) fn edit_one(&mut self, from: u64, edit: impl FnOnce(&mut Piece)) -> Option<u64> {
        let last = self.get(self.locate(from))?.last();
        self.edit_at(from, edit);
        (last < self.last()).then(|| last + 1)
    }

    /// Lets `edit` drop members from the piece at or after `id`.
    fn edit_at(&mut self, id: u64, edit: impl FnOnce(&mut Piece)) {
        let at = self.locate(id);
        if self.get(at).is_some() {
            let next = self.edit(at, edit);
            if self.get(next).is_some() {
                self.settle(next);
            }
        }
    }

    /// Lets `edit` drop members from each piece in turn. The chain is valid between the calls.
    #[inline(always)]
    pub(crate) fn edit_all(&mut self, mut edit: impl FnMut(&mut Piece)) {
        let mut at = PiecePosition { shelf: 0, piece: 0 };
        while at.shelf < self.shelves.len() {
            at = self.edit(at, &mut edit);
        }
    }

    /// Lets `edit` drop members from one piece. Returns the new position of the following piece,
    /// whose members are unchanged.
    #[inline(always)]
    fn edit(&mut self, at: PiecePosition, edit: impl FnOnce(&mut Piece)) -> PiecePosition {
        let piece = self.piece(at);
        let (old_len, old_last) = (piece.len(), piece.last());
        edit(piece);
        let (len, last) = (piece.len(), piece.last());
        self.len -= old_len - len;
        if last != old_last {
            let next = self.following(at);
            if self.get(next).is_some() {
                self.piece(next).rebase(last);
            }
        }
        self.settle(at)
    }

    /// Removes a piece that is empty, or merges it into the one before if it fits. Returns the
    /// position of the next piece.
    fn settle(&mut self, at: PiecePosition) -> PiecePosition {
        let piece = &self.shelves[at.shelf][at.piece];
        if piece.len() > 0 {
            let fits = |to: &PiecePosition| self.shelves[to.shelf][to.piece].can_absorb(piece);
            let Some(to) = self.preceding(at).filter(fits) else { return self.following(at) };
            let piece = std::mem::take(self.piece(at));
            self.piece(to).absorb(&piece);
        }
        let shelf = &mut self.shelves[at.shelf];
        shelf.remove(at.piece);
        if shelf.is_empty() {
            self.shelves.remove(at.shelf);
            return at;
        }
        if shelf.len() * 4 <= shelf.capacity() {
            shelf.shrink_to(shelf.len() * 2);
        }
        if at.piece < shelf.len() { at } else { PiecePosition { shelf: at.shelf + 1, piece: 0 } }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.shelves.iter_mut().flatten().for_each(Piece::shrink_to_fit);
        self.shelves.iter_mut().for_each(Vec::shrink_to_fit);
        self.shelves.shrink_to_fit();
    }

    /// Includes the chain itself, which a group keeps in a box.
    pub(crate) fn heap_bytes(&self) -> usize {
        size_of::<Self>()
            + self.shelves.capacity() * size_of::<Vec<Piece>>()
            + self.shelves.iter().map(Vec::capacity).sum::<usize>() * size_of::<Piece>()
            + self.shelves.iter().flatten().map(Piece::heap_bytes).sum::<usize>()
    }
}

impl Clone for Chain {
    fn clone(&self) -> Self {
        Self { shelves: self.shelves.clone(), ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        self.shelves.clone_from(&source.shelves);
        self.len = source.len;
        self.next_check = source.next_check;
    }
}
