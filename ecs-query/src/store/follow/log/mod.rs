//! The log of changes to one type. Watchers, reports and lookups by value read it.
//!
//! A write only sets a bit in the [`Log`], however many readers there are. The next reader
//! *flushes* those bits: it turns them into runs of eids (`runs.rs`), and appends those to the
//! history (`history.rs`). Each reader holds a [`Bookmark`] into the history.

mod history;
mod runs;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ecs_core::raw::{
    Bits, GrowingBits, Join, Matches, PAGE, SeenVersions, Set, Space, WORDS, ones, word_of,
};
use ecs_eid::Eid;
use ecs_eid::raw::Column;

pub(crate) use history::Bookmark;
pub(crate) use runs::Effect;

use super::{Follower, Loss, Needs, SharedSet, Trim, Writer};
use crate::store::Indexes;
use crate::store::upkeep::{Renumber, Renumbering};
use crate::types::Cause;
use history::History;
use runs::EffectRuns;

/// The log of one store. A `set` parameter is always the index set of that store.
#[derive(Debug)]
pub(crate) struct Log {
    /// The indexes whose values were added or handed out for writing since the last flush. A tag's
    /// writers set nothing here. Instead, a flush compares the tag with `known`, in the pages whose
    /// version rose.
    touched: GrowingBits,
    state: RwLock<LogState>,
}

#[derive(Debug)]
struct LogState {
    /// The indexes that had the type at the last flush, except those in `lost`. So a value that
    /// comes and goes between two flushes leaves no record, and a log that nobody reads does not
    /// grow.
    known: Bits,
    /// How many entities had the type at the last flush.
    holders: usize,
    /// The entities that have lost the type since the last flush. They are kept by eid, since
    /// compaction forgets dead indexes.
    lost: EffectRuns,
    /// For a tag, the versions of its pages at the last flush.
    seen: SeenVersions,
    history: History,
}

impl Log {
    /// A log that starts from the store's current state. Costs a step for each 64 entities that
    /// have the type.
    pub(crate) fn new(set: Set<'_>, space: &Space) -> Log {
        let mut known = Bits::new();
        Join::of(space, [set]).for_each_word(0..space.top(), &mut |at, bits| {
            known.insert_word(at, bits);
        });
        let (holders, history) = (known.count() as usize, History::new(matches!(set, Set::Tag(_))));
        let (lost, seen) = Default::default();
        let state = LogState { known, holders, lost, seen, history };
        Log { touched: GrowingBits::default(), state: RwLock::new(state) }
    }

    fn state(&self) -> RwLockReadGuard<'_, LogState> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn state_mut(&mut self) -> &mut LogState {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// The set in which added and written values are recorded.
    #[inline]
    fn touched(&mut self) -> &mut Bits {
        self.touched.get_mut()
    }

    /// Records that the indexes `bits` of the word `at` are about to lose the type.
    fn lose_word(&mut self, (at, bits): (usize, u64), cause: Cause, set: Set<'_>, column: &Column) {
        self.touched().remove_word(at, bits);
        let state = self.state_mut();
        for bit in ones(state.known.remove_word(at, bits) & bits) {
            let index = at as u32 * 64 + bit;
            let was_cleared = matches!(set, Set::Tag(_)) && !set.contains(index);
            let effect = Effect::Removed(if was_cleared { Cause::Removed } else { cause });
            state.lost.push(column.eid_at(index).get(), 1, effect);
        }
    }

    /// Whether nothing has happened since `bookmark`.
    pub(crate) fn is_quiet(&self, bookmark: &Bookmark, set: Set<'_>) -> bool {
        let state = self.state();
        state.history.ends_at(bookmark) && self.is_flushed(&state, set)
    }

    fn is_flushed(&self, state: &LogState, set: Set<'_>) -> bool {
        state.lost.is_empty()
            && match set {
                Set::Tag(tag) => state.seen.is_current(tag.get()),
                _ => self.touched.get().is_empty(),
            }
    }

    /// Visits the net change of each entity since `bookmark`, in eid order, and moves the bookmark
    /// to the present. `among`, which must ascend, limits the visit to those entities. Returns
    /// `false`, and visits nothing, if the history does not have the bookmark.
    #[inline]
    pub(crate) fn read(
        &self,
        bookmark: &mut Option<Bookmark>,
        (set, column): (Set<'_>, &Column),
        among: Option<&[Eid]>,
        visit: impl FnMut(Eid, Effect),
    ) -> bool {
        let state = self.flushed(set, column);
        let then = bookmark.replace(state.history.end());
        let runs = then.and_then(|then| state.history.since(&then, among));
        runs.map(|runs| runs.for_each(visit)).is_some()
    }

    /// Flushes if necessary, and returns the state.
    fn flushed(&self, set: Set<'_>, column: &Column) -> RwLockReadGuard<'_, LogState> {
        let state = self.state();
        if self.is_flushed(&state, set) {
            return state;
        }
        drop(state);
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        state.flush(self.touched.get(), set, column);
        RwLockWriteGuard::downgrade(state)
    }
}

impl Follower for Log {
    #[inline]
    fn needs(&self) -> Needs {
        Needs::NOTHING
    }

    #[inline]
    fn write_set(&mut self, _: Writer) -> Option<&mut Bits> {
        Some(self.touched())
    }

    #[inline]
    fn shared_write_set(&self) -> Option<SharedSet<'_>> {
        Some(SharedSet { bits: &self.touched, is_private: false })
    }

    #[inline]
    fn lose(&mut self, &Loss { at, cause, set, column, .. }: &Loss<'_>) {
        match at {
            Indexes::One(index) => self.lose_word(word_of(index), cause, set, column),
            Indexes::Some(bits) => {
                bits.words().for_each(|word| self.lose_word(word, cause, set, column))
            }
            Indexes::All => {
                let words: Vec<_> = self.state_mut().known.words().collect();
                words.into_iter().for_each(|word| self.lose_word(word, cause, set, column));
                self.touched().clear();
            }
        }
    }

    fn renumber(&mut self, how: Renumbering<'_>) {
        self.touched().renumber(how);
        let state = self.state_mut();
        state.known.renumber(how);
        state.seen.renumber(how);
    }

    /// Frees the history that every reader has passed. The log is dropped when no reader is left.
    fn trim(&mut self, trim: &mut Trim) -> bool {
        trim.shrink(self.touched());
        trim.shrink(&mut self.state_mut().known);
        self.state_mut().history.forget_read()
    }

    fn shrink_to_fit(&mut self) {
        self.touched().shrink_to_fit();
        self.state_mut().known.shrink_to_fit();
    }

    fn heap_bytes(&self) -> usize {
        let state = self.state();
        self.touched.heap_bytes()
            + state.known.heap_bytes()
            + state.lost.heap_bytes()
            + state.seen.heap_bytes()
            + state.history.heap_bytes()
    }

    /// Panics unless the log has only live indexes and, for a pool, exactly those that have a
    /// value. O(world).
    fn check(&self, set: Set<'_>, space: &Space) {
        let (state, touched) = (self.state(), self.touched.get());
        for page in 0..=(space.top() / PAGE) as usize + 1 {
            let (mut listed, mut held) = (state.known.mask(page), space.live().mask(page));
            listed.unite(&touched.mask(page));
            held.intersect(&if matches!(set, Set::Tag(_)) { listed } else { set.mask(page) });
            assert!(listed.0 == held.0, "a log is out of step in page {page}");
        }
    }
}

impl LogState {
    fn flush(&mut self, touched: &Bits, set: Set<'_>, column: &Column) {
        let mut runs = match set {
            Set::Tag(tag) => self.compare_tag(tag.get(), column),
            _ => self.take_touched(touched, column),
        };
        let mut lost = std::mem::take(&mut self.lost);
        let before = self.holders;
        self.holders = before + runs.count(|effect| effect == Effect::Added)
            - runs.count(|effect| matches!(effect, Effect::Removed(_)))
            - lost.count(|_| true);
        if !lost.is_empty() {
            lost.sort();
            runs = lost.then(&runs, matches!(set, Set::Tag(_)));
        }
        if !runs.is_empty() {
            self.history.append(runs, before.max(self.holders));
        }
    }

    fn take_touched(&mut self, touched: &Bits, column: &Column) -> EffectRuns {
        let mut runs = EffectRuns::default();
        for (at, bits) in touched.words() {
            touched.remove_word_shared(at, bits);
            let added = bits & !self.known.word(at);
            self.known.insert_word(at, added);
            push_word(
                &mut runs,
                column,
                at,
                [(added, Effect::Added), (bits ^ added, Effect::Changed)],
            );
        }
        runs
    }

    fn compare_tag(&mut self, tag: &Bits, column: &Column) -> EffectRuns {
        let (space, mut runs) = (column.space(), EffectRuns::default());
        self.seen.look(tag, space.top(), |page| {
            let mut held = tag.mask(page);
            held.intersect(&space.live().mask(page));
            for (at, bits) in (page * WORDS..).zip(held.0) {
                let known = self.known.remove_word(at, !bits);
                let (added, cleared) = (bits & !known, known & !bits);
                self.known.insert_word(at, added);
                let parts = [(added, Effect::Added), (cleared, Effect::Removed(Cause::Removed))];
                push_word(&mut runs, column, at, parts);
            }
        });
        runs
    }
}

/// Appends the eids of two sets of bits in the word `at`, each with its effect. The sets must not
/// overlap.
#[inline]
fn push_word(runs: &mut EffectRuns, column: &Column, at: usize, [one, other]: [(u64, Effect); 2]) {
    column.for_each_eid_stretch(at, [one.0, other.0], |first, sets| match sets {
        [0, 1] => runs.push_one(first, other.1),
        [0, u64::MAX] => runs.push(first, 64, other.1),
        [0, bits] => runs.push_bits(first, bits, other.1),
        [ones, others] => runs.push_parts(first, [(ones, Some(one.1)), (others, Some(other.1))]),
    });
}
