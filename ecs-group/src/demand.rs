//! When a table has a [`ReverseIndex`].
//!
//! A search of all groups costs a step for each, and an index costs upkeep for each change. So each
//! search earns *credit*, and each change spends some. A few searches in credit start the index,
//! and each later one builds about as much of it as its own search costs. Once the credit is spent,
//! or nobody has searched for long, the index is freed a part at a time.

use crate::reverse::ReverseIndex;
use crate::table::GroupTable;

/// A look-up in the index costs about as much as searching this many groups.
const LOOK_UP_COST: usize = 4;
/// The upkeep for one change costs about as much as searching this many groups.
const CHANGE_COST: u64 = 2;
/// A search for many ids costs at least this many searches for one.
const MOST_WEIGHT: u64 = 4;
/// The searches whose credit starts the index. With fewer, an occasional search would start it.
const SEARCHES_TO_START: u64 = 8;
/// The frames without a search after which the index is freed: 17 seconds at 60 a second.
const IDLE_FRAMES: u32 = 1024;
/// The lists that one frame or search frees: some tens of microseconds.
const FREED_AT_ONCE: usize = 512;

/// The index of a table, and the account of whether it pays.
#[derive(Default)]
pub(crate) struct Demand {
    index: ReverseIndex,
    /// `None` while the index is not kept up. Whatever it then holds is only waiting to be freed.
    progress: Option<Progress>,
    /// The table's version, times `CHANGE_COST`, after which the credit is spent.
    paid_until: u64,
    idle_frames: u32,
}

/// How far the index is built. Every change goes to the index, so it never has a false membership,
/// and lacks only those that the building has yet to reach.
struct Progress {
    /// The groups that are still to be read, descending, so that new entries go last in a word.
    groups: Vec<u32>,
    /// The id at which the last of those groups continues.
    from: u64,
    /// How many entries may be made before the next search. Negative after a large piece.
    allowance: i64,
}

impl Demand {
    /// Whether searching this table can ever cost more than a look-up.
    pub(crate) fn can_pay(table: &GroupTable) -> bool {
        table.len() > LOOK_UP_COST
    }

    /// The index, if it must hear of a change to a table that has this version.
    #[inline]
    pub(crate) fn kept_up(&mut self, version: u64) -> Option<&mut ReverseIndex> {
        (self.progress.is_some() && self.is_paid(version)).then_some(&mut self.index)
    }

    #[inline]
    fn is_paid(&self, version: u64) -> bool {
        version * CHANGE_COST <= self.paid_until
    }

    /// The index, if it is whole and up to date.
    pub(crate) fn whole(&self, version: u64) -> Option<&ReverseIndex> {
        let is_built = self.progress.as_ref()?.groups.is_empty();
        (is_built && self.is_paid(version)).then_some(&self.index)
    }

    /// Takes note of a search for `count` ids, and builds or frees a part of the index.
    pub(crate) fn note_search(&mut self, count: u64, table: &GroupTable, version: u64) {
        self.idle_frames = 0;
        self.free_unless_paid(version);
        let saving = table.len().saturating_sub(LOOK_UP_COST) as u64 * count.min(MOST_WEIGHT);
        let (now, enough) = (version * CHANGE_COST, saving * SEARCHES_TO_START);
        // Upkeep in vain should not cost more than building the index again would.
        let most = enough + self.index.len() as u64 * CHANGE_COST;
        let credit = self.paid_until.saturating_sub(now);
        let credit = (credit + saving).min(most.max(credit));
        self.paid_until = now + credit;
        if self.progress.is_none() && self.index.len() == 0 && saving > 0 && credit >= enough {
            let mut groups: Vec<u32> = table.iter().map(|entry| entry.id).collect();
            groups.sort_unstable_by(|a, b| b.cmp(a));
            self.progress = Some(Progress { groups, from: 0, allowance: 0 });
        }
        if let Some(progress) = self.progress.as_mut().filter(|own| !own.groups.is_empty()) {
            progress.allowance += saving as i64;
            progress.build(&mut self.index, table);
        }
    }

    /// Takes note of the end of a frame, and returns whether anything is left to keep.
    pub(crate) fn note_frame(&mut self, version: u64) -> bool {
        self.idle_frames += 1;
        if self.idle_frames >= IDLE_FRAMES {
            self.paid_until = 0;
        }
        self.free_unless_paid(version);
        self.index.len() > 0 || self.is_paid(version)
    }

    fn free_unless_paid(&mut self, version: u64) {
        if !self.is_paid(version) {
            self.progress = None;
        }
        if self.progress.is_none() {
            self.index.free_some(FREED_AT_ONCE);
        }
    }

    /// Includes the account itself, which a table keeps in a box.
    pub(crate) fn heap_bytes(&self) -> usize {
        let unread = self.progress.as_ref().map_or(0, |progress| progress.groups.capacity());
        size_of::<Self>() + self.index.heap_bytes() + unread * size_of::<u32>()
    }
}

impl Progress {
    /// Reads pieces into the index while the allowance lasts.
    fn build(&mut self, index: &mut ReverseIndex, table: &GroupTable) {
        while let Some(&id) = self.groups.last().filter(|_| self.allowance > 0) {
            let group = table.slot_of(id).map(|slot| &table.at(slot).group);
            let piece = group.and_then(|group| group.piece_from(self.from));
            self.allowance -= piece.map_or(1, |piece| index.set(id, piece.runs(), true)) as i64;
            match group.zip(piece).filter(|(group, piece)| piece.last() < group.last()) {
                Some((_, piece)) => self.from = piece.last() + 1,
                None => (_, self.from) = (self.groups.pop(), 0),
            }
        }
        if self.groups.is_empty() {
            self.groups = Vec::new();
        }
    }
}
