//! The position and the buffers of a search for matches.
//!
//! Each thread reuses the buffers between queries, because zeroing them for each query would cost
//! more than a small pass does.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};

use super::batch::{ALL_ABSENT, BatchColumn, COUNTING};
use super::words::WORDS_AT_ONCE;
use crate::mask::{List, Mask, PAGE};
use crate::word_list::ListedWord;

/// How many points are found at a time. More need fewer calls, but evict more from the L1 cache.
pub(super) const POINTS: usize = 512;
/// The length of a buffer of points. They are written eight at a time, which may overshoot.
pub(super) const POINTS_CAPACITY: usize = POINTS + 8;
/// How many idle searches a thread keeps. Nested queries need more than one.
const MOST_IDLE: usize = 4;

/// How far a search has come, and what it found last.
#[derive(Debug)]
pub(super) struct Search {
    /// The indexes that are still to be looked at.
    pub(super) range: Range<u32>,
    /// The page that was combined last, and its matches.
    pub(super) page: usize,
    pub(super) mask: Mask,
    /// Whether to try the next page without looking for pages to skip, as after a page with matches.
    pub(super) had_matches: bool,
    /// The offset from which `mask` is still to be cut into runs, or `PAGE`.
    pub(super) uncut: u32,
    pub(super) words: Vec<ListedWord>,
    /// Divides `indexes` into *steps* of up to eight that lie in one word: the start of each step,
    /// and then the end of the last. It is empty unless the indexes came from words and none has
    /// been dropped since.
    pub(super) steps: Vec<u16>,
    /// Boxed, so that the batches that point into it stay valid when the search is moved.
    pub(super) indexes: Box<[u32; POINTS_CAPACITY]>,
    /// The column, if any, whose addresses were found together with `indexes`.
    pub(super) known_column: Option<usize>,
    /// This buffer and the next two grow with the number of pools that are read.
    pub(super) columns: Vec<BatchColumn>,
    /// The offsets of the matches, and then the slots of each pool.
    pub(super) lists: Vec<List>,
    pub(super) addresses: Vec<[usize; POINTS_CAPACITY]>,
}

impl Search {
    #[cold]
    fn new() -> Box<Search> {
        Box::new(Search {
            range: 0..0,
            page: 0,
            mask: Mask::EMPTY,
            had_matches: false,
            uncut: PAGE,
            words: vec![ListedWord::default(); WORDS_AT_ONCE],
            steps: Vec::new(),
            indexes: Box::new([0; _]),
            known_column: None,
            columns: Vec::new(),
            lists: Vec::new(),
            addresses: Vec::new(),
        })
    }

    /// Makes room for this many columns.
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

    /// The first `len` entries of the list of offsets or slots at `address`.
    ///
    /// # Panics
    /// Unless it is a static list, the list of offsets, or the list of slots of `column`.
    #[inline]
    pub(super) fn list_at(&self, address: *const u8, column: Option<usize>, len: usize) -> &[u16] {
        let is_meant = |list: &[u16]| list.as_ptr().cast() == address;
        let list: &[u16] = if is_meant(&self.lists[0]) {
            &self.lists[0]
        } else if is_meant(&COUNTING) {
            &COUNTING
        } else if is_meant(&ALL_ABSENT) {
            &ALL_ABSENT
        } else {
            &self.lists[column.map_or(0, |column| column + 1)]
        };
        assert!(is_meant(list));
        &list[..len]
    }

    /// Keeps those of the first `len` indexes that pass, and returns their number.
    #[inline(always)]
    pub(super) fn retain(&mut self, len: usize, passes: impl Fn(u32) -> bool) -> usize {
        let indexes = &mut self.indexes[..POINTS];
        let mut kept = indexes[..len].iter().position(|&index| !passes(index)).unwrap_or(len);
        for at in kept + 1..len.min(POINTS) {
            let index = indexes[at];
            indexes[kept % POINTS] = index;
            if let Some(column) = self.known_column {
                self.addresses[column][kept % POINTS] = self.addresses[column][at];
            }
            kept += usize::from(passes(index));
        }
        kept
    }
}

thread_local! {
    #[expect(clippy::vec_box, reason = "a search is large, and must not move")]
    static IDLE: RefCell<Vec<Box<Search>>> = const { RefCell::new(Vec::new()) };
}

/// A search that goes back to the thread's idle ones when it is dropped.
#[derive(Debug)]
pub(super) struct PooledSearch(Option<Box<Search>>);

impl PooledSearch {
    /// A search of `range`.
    #[inline]
    pub(super) fn new(range: Range<u32>) -> PooledSearch {
        let idle = IDLE.try_with(|idle| idle.borrow_mut().pop()).ok().flatten();
        let mut search = idle.unwrap_or_else(Search::new);
        (search.range, search.uncut, search.had_matches) = (range, PAGE, true);
        PooledSearch(Some(search))
    }
}

impl Deref for PooledSearch {
    type Target = Search;

    #[inline(always)]
    fn deref(&self) -> &Search {
        self.0.as_deref().expect("it is there until the drop")
    }
}

impl DerefMut for PooledSearch {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Search {
        self.0.as_deref_mut().expect("it is there until the drop")
    }
}

impl Drop for PooledSearch {
    fn drop(&mut self) {
        // This fails, harmlessly, in a thread whose locals have been destroyed.
        _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            if idle.len() < MOST_IDLE
                && let Some(search) = self.0.take()
            {
                idle.push(search);
            }
        });
    }
}
