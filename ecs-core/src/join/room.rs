//! The working memory of a search, which each thread keeps between queries.
//!
//! Zeroing it for each query would cost more than a small pass does.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};

use super::batch::BatchColumn;
use super::words::TAKEN;
use crate::mask::{List, Mask, PAGE};
use crate::word_list::Word;

/// Points that are found at a time. More need fewer calls, and push more out of the first cache.
pub(super) const POINTS: usize = 512;
/// The room for them. They are written eight at a time.
pub(super) const ROOM: usize = POINTS + 8;
/// Rooms that a thread keeps, for queries within queries.
const SPARES: usize = 4;

/// How far a search has come, and what it found last.
#[derive(Debug)]
pub(super) struct Room {
    /// The indexes that are still to be looked at.
    pub(super) range: Range<u32>,
    /// The page that was combined last, and its matches.
    pub(super) page: usize,
    pub(super) mask: Mask,
    /// Whether that page is known to have had any.
    pub(super) had_matches: bool,
    /// The offset from which `mask` is still to be cut into runs, or `PAGE`.
    pub(super) uncut: u32,
    pub(super) words: Vec<Word>,
    /// Positions in `indexes` from which up to eight are in one word, and then their end. It is empty
    /// unless the indexes came from words, and none has been dropped since.
    pub(super) steps: Vec<u16>,
    /// Lots point into what is on the heap, which stays where it is when a room is handed on.
    pub(super) indexes: Box<[u32; ROOM]>,
    /// The lane, if any, whose addresses came with `indexes`.
    pub(super) known: Option<usize>,
    /// These three grow with the number of pools that are read.
    pub(super) columns: Vec<BatchColumn>,
    /// The offsets of the matches, and then the slots of each pool.
    pub(super) lists: Vec<List>,
    pub(super) addresses: Vec<[usize; ROOM]>,
}

impl Room {
    #[cold]
    fn new() -> Box<Room> {
        Box::new(Room {
            range: 0..0,
            page: 0,
            mask: Mask::EMPTY,
            had_matches: false,
            uncut: PAGE,
            words: vec![Word::default(); TAKEN],
            steps: Vec::new(),
            indexes: Box::new([0; _]),
            known: None,
            columns: Vec::new(),
            lists: Vec::new(),
            addresses: Vec::new(),
        })
    }

    /// Makes room for so many lanes.
    #[inline(always)]
    pub(super) fn fit(&mut self, columns: usize) {
        if self.lists.len() <= columns {
            self.enlarge(columns);
        }
    }

    #[cold]
    fn enlarge(&mut self, columns: usize) {
        self.columns.resize(columns, BatchColumn::EMPTY);
        self.lists.resize(columns + 1, [0; _]);
        self.addresses.resize(columns, [0; _]);
    }

    /// Whether the search has found all that there is.
    #[inline(always)]
    pub(super) fn is_done(&self) -> bool {
        self.range.is_empty() && self.uncut == PAGE
    }

    /// Keeps those of the first `len` indexes that pass, and returns their number.
    #[inline(always)]
    pub(super) fn retain(&mut self, len: usize, passes: impl Fn(u32) -> bool) -> usize {
        let indexes = &mut self.indexes[..POINTS];
        let mut kept = indexes[..len].iter().position(|&index| !passes(index)).unwrap_or(len);
        for at in kept + 1..len.min(POINTS) {
            let index = indexes[at];
            indexes[kept % POINTS] = index;
            if let Some(column) = self.known {
                self.addresses[column][kept % POINTS] = self.addresses[column][at];
            }
            kept += usize::from(passes(index));
        }
        kept
    }
}

thread_local! {
    #[expect(clippy::vec_box, reason = "a room is large, and must not move")]
    static SPARE: RefCell<Vec<Box<Room>>> = const { RefCell::new(Vec::new()) };
}

/// A room that goes back to the thread's spares when it is dropped.
#[derive(Debug)]
pub(super) struct Search(Option<Box<Room>>);

impl Search {
    /// A search of `range`.
    #[inline]
    pub(super) fn new(range: Range<u32>) -> Search {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        let mut room = spare.unwrap_or_else(Room::new);
        (room.range, room.uncut, room.had_matches) = (range, PAGE, false);
        Search(Some(room))
    }
}

impl Deref for Search {
    type Target = Room;

    #[inline(always)]
    fn deref(&self) -> &Room {
        self.0.as_deref().expect("it has a room until it is dropped")
    }
}

impl DerefMut for Search {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Room {
        self.0.as_deref_mut().expect("it has a room until it is dropped")
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        // A thread that is ending has no spares any more.
        _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < SPARES
                && let Some(room) = self.0.take()
            {
                spare.push(room);
            }
        });
    }
}
