//! One set of ids.

use std::{fmt, mem, slice};

use crate::chain::Chain;
use crate::codec::{CodecError, Decoder};
use crate::iter::{Iter, Pieces};
use crate::liveness::{Liveness, live_runs};
use crate::piece::Piece;
use crate::recorder::Recorder;

/// A sorted set of non-zero ids, held as the bytes that [`encode`](crate::encode) gives.
///
/// The bytes lie in pieces of about 500 at most, so an edit touches one or two pieces whatever the
/// size of the group. A group of one piece is one allocation.
///
/// A member that has died stays a member until it is pruned. If a callback panics, the group is
/// valid and still has every member that was to be kept.
///
/// ```
/// use ecs_group::Group;
///
/// let mut cell = Group::new();
/// cell.insert_run(10, 3);
/// cell.insert(4);
/// cell.prune(&|id: u64| id != 11);
/// assert!(cell.iter().eq([4, 10, 12]));
/// assert_eq!(Group::from_bytes(&cell.to_bytes()), Ok(cell));
/// ```
#[derive(Default)]
pub struct Group(Storage);

enum Storage {
    One(Piece),
    Many(Box<Chain>),
}

impl Default for Storage {
    fn default() -> Self {
        Self::One(Piece::default())
    }
}

/// The last id of a non-empty run.
#[track_caller]
pub(crate) fn last_of_run(first: u64, count: u64) -> u64 {
    assert!(first != 0, "a group cannot hold the id 0");
    first.checked_add(count - 1).expect("a run of ids cannot pass u64::MAX")
}

impl Group {
    /// An empty group. It does not allocate.
    pub fn new() -> Self {
        Self::default()
    }

    /// The group whose members `bytes` encode. Takes linear time.
    ///
    /// # Errors
    ///
    /// As for [`decode`](crate::decode).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CodecError> {
        let mut group = Self::new();
        for id in Decoder::new(bytes) {
            group.insert(id?);
        }
        Ok(group)
    }

    /// The members as [`encode`](crate::encode) gives them. Costs a copy of the bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.pieces().map(|piece| piece.bytes().len()).sum());
        self.pieces().for_each(|piece| bytes.extend_from_slice(piece.bytes()));
        bytes
    }

    /// The number of members, with dead ones that are not yet pruned. Takes constant time.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::One(piece) => piece.len(),
            Storage::Many(chain) => chain.len(),
        }
    }

    /// Whether there are no members. Takes constant time.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `id` is a member. Costs a binary search for its piece and a scan of that piece.
    pub fn contains(&self, id: u64) -> bool {
        match &self.0 {
            Storage::One(piece) => piece.contains(id),
            Storage::Many(chain) => chain.contains(id),
        }
    }

    /// Adds `id`, and returns whether it is new. Takes amortised constant time above the highest
    /// member, and elsewhere about as long as [`contains`](Self::contains).
    ///
    /// # Panics
    ///
    /// If `id` is zero.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, id: u64) -> bool {
        self.push_near(id) || self.add(id).is_some()
    }

    /// Adds the `count` consecutive ids from `first` on. Each id above the highest member costs a
    /// zeroed byte, and each other id an [`insert`](Self::insert).
    ///
    /// # Panics
    ///
    /// If the run holds zero or passes `u64::MAX`. Nothing is added.
    #[track_caller]
    pub fn insert_run(&mut self, first: u64, count: u64) {
        if count > 0 {
            self.add_run(first, last_of_run(first, count));
        }
    }

    /// Removes `id`, and returns whether it was a member. Takes about as long as
    /// [`contains`](Self::contains).
    pub fn remove(&mut self, id: u64) -> bool {
        let removed = match &mut self.0 {
            Storage::One(piece) => return piece.remove(id),
            Storage::Many(chain) => chain.remove(id),
        };
        self.unchain();
        removed
    }

    /// The members in ascending order. [`for_each_run`](Self::for_each_run) is faster.
    pub fn iter(&self) -> Iter<'_> {
        Iter::new(self.pieces(), self.len())
    }

    /// Calls `visit(first, count)` on runs of consecutive members, in ascending order. One run may
    /// start where the last ended.
    ///
    /// Takes constant time for a piece that is one run, and otherwise a step per run and per eight
    /// bytes.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(u64, u64)) {
        for piece in self.pieces() {
            for (first, count) in piece.runs() {
                visit(first, count);
            }
        }
    }

    /// Like [`for_each_run`](Self::for_each_run), but prunes as it goes. `visit` gets dead members
    /// too, and returns how many of its run are live.
    ///
    /// A piece in which at least a third of the members are dead is then rewritten with those that
    /// `live` accepts; `live` is not asked otherwise. A smaller share of dead members stays, since
    /// dropping them would break long runs into short ones and slow later traversals.
    #[inline(always)]
    pub fn traverse(&mut self, live: &impl Liveness, mut visit: impl FnMut(u64, u64) -> u64) {
        self.edit(
            #[inline(always)]
            |piece| piece.traverse(live, &mut visit),
        );
    }

    /// Calls `visit` on each live member in ascending order, and prunes as
    /// [`traverse`](Self::traverse) does. Takes linear time.
    pub fn for_each_live(&mut self, live: &impl Liveness, mut visit: impl FnMut(u64)) {
        let mut visit_run = |first, count| (0..count).for_each(|offset| visit(first + offset));
        self.traverse(live, |first, count| live_runs(live, first, count, &mut visit_run));
    }

    /// Drops every dead member. Takes linear time.
    pub fn prune(&mut self, live: &impl Liveness) {
        self.edit(|piece| {
            if piece.runs().any(|(first, count)| live.count_live(first, count) < count) {
                piece.prune(live);
            }
        });
    }

    /// Calls `keep` once on each member in ascending order, and drops those for which it returns
    /// `false`. Takes linear time.
    pub fn retain(&mut self, mut keep: impl FnMut(u64) -> bool) {
        self.edit(|piece| piece.retain(&mut keep));
    }

    /// Frees spare capacity. Takes linear time.
    pub fn shrink_to_fit(&mut self) {
        match &mut self.0 {
            Storage::One(piece) => piece.shrink_to_fit(),
            Storage::Many(chain) => chain.shrink_to_fit(),
        }
    }

    /// The bytes that the group has allocated. Costs a step per piece.
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Storage::One(piece) => piece.heap_bytes(),
            Storage::Many(chain) => chain.heap_bytes(),
        }
    }

    /// What [`for_each_run`](Self::for_each_run) gives, as an iterator. It is for `ecs-query`, and
    /// may change in any release.
    #[doc(hidden)]
    pub fn runs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.pieces().flat_map(Piece::runs)
    }

    /// As [`for_each_run`](Self::for_each_run), but quicker, at the cost of inlining `visit`
    /// several times. It may cut short runs into single members. It is for `ecs-query`, and may
    /// change in any release.
    #[doc(hidden)]
    #[inline(always)]
    pub fn decode(&self, mut visit: impl FnMut(u64, u64)) {
        for piece in self.pieces() {
            piece.for_each_run(&mut visit);
        }
    }

    /// At most how many runs [`for_each_run`](Self::for_each_run) gives. Costs a step per piece.
    /// It is for `ecs-query`, and may change in any release.
    #[doc(hidden)]
    pub fn most_runs(&self) -> usize {
        self.pieces().map(Piece::most_runs).sum()
    }

    /// The bytes of a group of one piece, or an empty slice for a larger group. It is for
    /// `ecs-query`, and may change in any release.
    #[doc(hidden)]
    #[inline(always)]
    pub fn first_bytes(&self) -> &[u8] {
        match &self.0 {
            Storage::One(piece) => piece.bytes(),
            Storage::Many(_) => &[],
        }
    }

    #[inline(always)]
    fn pieces(&self) -> Pieces<'_> {
        match &self.0 {
            Storage::One(one) => Pieces { shelf: slice::from_ref(one).iter(), shelves: [].iter() },
            Storage::Many(chain) => Pieces { shelf: [].iter(), shelves: chain.shelves().iter() },
        }
    }

    #[inline]
    pub(crate) fn last(&self) -> u64 {
        match &self.0 {
            Storage::One(piece) => piece.last(),
            Storage::Many(chain) => chain.last(),
        }
    }

    /// The piece at or after `id`.
    pub(crate) fn piece_from(&self, id: u64) -> Option<&Piece> {
        match &self.0 {
            Storage::One(piece) => (id <= piece.last()).then_some(piece),
            Storage::Many(chain) => chain.piece_from(id),
        }
    }

    /// Appends `id` if that is only a matter of writing one byte.
    #[inline(always)]
    pub(crate) fn push_near(&mut self, id: u64) -> bool {
        match &mut self.0 {
            Storage::One(piece) => piece.push_near(id),
            Storage::Many(chain) => chain.push_near(id),
        }
    }

    /// Adds `id`. Returns how many pieces filled, or `None` if it was a member.
    #[track_caller]
    pub(crate) fn add(&mut self, id: u64) -> Option<usize> {
        if last_of_run(id, 1) > self.last() {
            return Some(self.push_run(id, 1));
        }
        let piece = match &mut self.0 {
            Storage::One(piece) => piece,
            Storage::Many(chain) => return chain.insert(id),
        };
        if !piece.insert(id) {
            return None;
        }
        if !piece.is_overfull() {
            return Some(0);
        }
        let mut chain = Chain::new(mem::take(piece));
        chain.split_if_overfull(0, 0);
        self.0 = Storage::Many(Box::new(chain));
        Some(1)
    }

    /// Adds the non-zero ids `first..=last`, and returns how many pieces filled.
    pub(crate) fn add_run(&mut self, first: u64, last: u64) -> usize {
        let highest = self.last();
        let mut filled = (first..=last.min(highest)).filter_map(|id| self.add(id)).sum();
        if last > highest {
            let first = first.max(highest + 1);
            filled += self.push_run(first, last - first + 1);
        }
        filled
    }

    #[inline]
    fn push_run(&mut self, first: u64, count: u64) -> usize {
        let piece = match &mut self.0 {
            Storage::One(piece) => piece,
            Storage::Many(chain) => return chain.push_run(first, count),
        };
        let done = piece.push_run(first, count);
        if done == count {
            return 0;
        }
        let mut chain = Chain::new(mem::take(piece));
        let filled = chain.push_run(first + done, count - done);
        self.0 = Storage::Many(Box::new(chain));
        filled
    }

    /// Prunes the piece at or after the id `from` if a third of it is dead. Returns the id at which
    /// the next piece starts, or `None` if there is none.
    pub(crate) fn check(
        &mut self,
        from: u64,
        live: &impl Liveness,
        recorder: &mut Recorder<'_>,
    ) -> Option<u64> {
        self.edit_one(from, |piece| recorder.piece(piece, |piece| piece.check(live)))
    }

    /// Lets `edit` drop members from one piece. `from` and the result are as for `check`.
    pub(crate) fn edit_one(&mut self, from: u64, edit: impl FnOnce(&mut Piece)) -> Option<u64> {
        match &mut self.0 {
            Storage::One(piece) => {
                edit(piece);
                None
            }
            Storage::Many(chain) => {
                let next = chain.edit_one(from, edit);
                self.unchain();
                next
            }
        }
    }

    /// Checks the next piece in this group's rotation. A group of one piece has a bounded size, and
    /// so needs no check.
    pub(crate) fn check_next(&mut self, live: &impl Liveness, recorder: &mut Recorder<'_>) {
        if let Storage::Many(chain) = &mut self.0 {
            let check = |piece: &mut Piece| recorder.piece(piece, |piece| piece.check(live));
            chain.next_check = chain.edit_one(chain.next_check, check).unwrap_or(0);
            self.unchain();
        }
    }

    /// Lets `edit` drop members from each piece in turn.
    #[inline(always)]
    fn edit(&mut self, mut edit: impl FnMut(&mut Piece)) {
        match &mut self.0 {
            Storage::One(piece) => edit(piece),
            Storage::Many(chain) => {
                chain.edit_all(edit);
                self.unchain();
            }
        }
    }

    fn unchain(&mut self) {
        if let Storage::Many(chain) = &mut self.0
            && let Some(piece) = chain.take_sole_piece()
        {
            self.0 = Storage::One(piece);
        }
    }
}

impl Clone for Group {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Storage::One(piece) => Storage::One(piece.clone()),
            Storage::Many(chain) => Storage::Many(chain.clone()),
        })
    }

    /// Reuses this group's buffers where they are large enough.
    fn clone_from(&mut self, source: &Self) {
        match (&mut self.0, &source.0) {
            (Storage::One(piece), Storage::One(source)) => piece.clone_from(source),
            (Storage::Many(chain), Storage::Many(source)) => chain.clone_from(source),
            _ => *self = source.clone(),
        }
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len()
            && self.pieces().flat_map(Piece::bytes).eq(other.pieces().flat_map(Piece::bytes))
    }
}

impl Eq for Group {}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self).finish()
    }
}

impl<'a> IntoIterator for &'a Group {
    type Item = u64;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

/// Inserts each id, in any order. Panics on zero.
impl Extend<u64> for Group {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, ids: I) {
        for id in ids {
            self.insert(id);
        }
    }
}

/// Inserts each id, in any order. Panics on zero.
impl FromIterator<u64> for Group {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        let mut group = Self::new();
        group.extend(ids);
        group
    }
}
