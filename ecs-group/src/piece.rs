//! A *piece*: a part of a group's stream of varints, with a bounded size.

use std::ops::Range;

use crate::liveness::{Liveness, live_runs};
use crate::runs::{self, Runs};
use crate::varint::{self, MAX_LEN};

/// The bytes at which a piece is full. An edit reads and moves up to this many. A hundred members
/// scattered over any world still fit in one piece, and so in one allocation.
pub(crate) const FULL: usize = 504;

/// How many members at the end a search tries first. Each takes as long as eight bytes of a forward
/// scan.
const NEAR_END: usize = 6;

/// The buffer size for `bytes`: steps of 64, less the word that allocators commonly add.
fn capacity_for(bytes: usize) -> usize {
    if bytes <= 24 { 24 } else { (bytes + 8).next_multiple_of(64) - 8 }
}

/// The varints of some members. The first is relative to the last member of the piece before.
///
/// An empty piece has no buffer, `first` is zero and `last` is the id before it.
#[derive(Debug, Default)]
pub(crate) struct Piece {
    /// Whole words, zero from `used` on.
    buffer: Box<[u8]>,
    first: u64,
    last: u64,
    /// At most `FULL`, plus what `rebase` adds to the first varint.
    used: u32,
    count: u32,
}

/// A member, its varint, and the id before it.
struct LocatedMember {
    before: u64,
    id: u64,
    bytes: Range<usize>,
}

impl Piece {
    /// An empty piece that follows the id `before`.
    pub(crate) fn after(before: u64) -> Self {
        Self { last: before, ..Self::default() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub(crate) fn last(&self) -> u64 {
        self.last
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.used as usize]
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.buffer.len()
    }

    fn before(&self) -> u64 {
        if self.count == 0 { self.last } else { self.first - varint::read(&self.buffer, 0).0 - 1 }
    }

    #[inline(always)]
    pub(crate) fn runs(&self) -> Runs<'_> {
        if self.count == 0 || self.last - self.first < u64::from(self.count) {
            Runs::single(self.first, self.len())
        } else {
            Runs::new(&self.buffer, self.used as usize, self.first)
        }
    }

    /// Visits its runs. Where most are of one member, it gives each member as a run of its own,
    /// which takes half as long.
    #[inline(always)]
    pub(crate) fn for_each_run(&self, visit: &mut impl FnMut(u64, u64)) {
        let used = self.used as usize;
        if used * 4 > self.len() * 7 {
            runs::for_each_id(
                &self.buffer,
                used,
                self.before(),
                #[inline(always)]
                |id| visit(id, 1),
            );
        } else if self.count > 0 && self.last - self.first >= u64::from(self.count) {
            for (first, count) in Runs::new(&self.buffer, used, self.first) {
                visit(first, count);
            }
        } else if self.count > 0 {
            visit(self.first, self.count.into());
        }
    }

    /// An upper bound on the number of runs: each run but the first follows an id that is not a
    /// member.
    pub(crate) fn most_runs(&self) -> usize {
        let missing =
            (self.last - self.first).saturating_sub(u64::from(self.count).saturating_sub(1));
        missing.saturating_add(1).min(self.count.into()) as usize
    }

    /// Appends `id` if it follows the last member closely and the buffer has room.
    #[inline(always)]
    pub(crate) fn push_near(&mut self, id: u64) -> bool {
        let at = self.used as usize;
        let near = id > self.last && id - self.last <= 0x80 && at < FULL;
        let (true, Some(byte)) = (near, self.buffer.get_mut(at)) else { return false };
        *byte = (id - self.last - 1) as u8;
        self.last = id;
        self.used += 1;
        self.count += 1;
        true
    }

    /// Appends as much as fits of a non-empty run above the last member, and returns how much.
    #[inline]
    pub(crate) fn push_run(&mut self, first: u64, count: u64) -> u64 {
        let room = FULL.saturating_sub(self.used as usize + varint::len(first - self.last - 1) - 1);
        let count = count.min(room as u64);
        if count > 0 {
            self.push_whole_run(first, count);
        }
        count
    }

    #[inline]
    fn push_whole_run(&mut self, first: u64, count: u64) {
        let (at, gap) = (self.used as usize, first - self.last - 1);
        let used = at + varint::len(gap) + (count as usize - 1);
        self.reserve(used);
        varint::write(gap, &mut self.buffer[at..]);
        if self.count == 0 {
            self.first = first;
        }
        self.last = first + (count - 1);
        self.used = used as u32;
        self.count += count as u32;
    }

    /// The lowest member that is at least `id`, which must not be above the last.
    fn seek(&self, id: u64) -> LocatedMember {
        self.seek_back(id).unwrap_or_else(|| self.seek_forward(id))
    }

    /// As [`seek`](Self::seek), if that member is one of the last few. New members often belong
    /// there.
    #[inline]
    fn seek_back(&self, id: u64) -> Option<LocatedMember> {
        if id < self.first || self.last - id > (self.last - self.first) / 4 {
            return None;
        }
        let (mut member, mut end) = (self.last, self.used as usize);
        for _ in 0..NEAR_END {
            let (gap, len) = varint::read_back(self.buffer[..end].last_chunk()?)?;
            let before = member - gap - 1;
            if before < id {
                return Some(LocatedMember { before, id: member, bytes: end - len..end });
            }
            (member, end) = (before, end - len);
        }
        None
    }

    fn seek_forward(&self, id: u64) -> LocatedMember {
        let (mut before, mut at) = (self.before(), 0);
        // The zeros past `used` read as members above the last, so no step passes the end.
        let mut skipping = true;
        loop {
            while skipping && let Some((span, len)) = varint::span(varint::word(&self.buffer, at)) {
                skipping = span < id - before;
                if skipping {
                    before += span;
                    at += len;
                }
            }
            let (gap, len) = varint::read(&self.buffer, at);
            let member = before + gap + 1;
            if member >= id {
                return LocatedMember { before, id: member, bytes: at..at + len };
            }
            before = member;
            at += len;
        }
    }

    fn find(&self, id: u64) -> Option<LocatedMember> {
        let inside = self.count > 0 && (self.first..=self.last).contains(&id);
        inside.then(|| self.seek(id)).filter(|found| found.id == id)
    }

    pub(crate) fn contains(&self, id: u64) -> bool {
        self.find(id).is_some()
    }

    /// Inserts an id that is above the piece before and not above the last member. The caller
    /// splits the piece if that leaves it overfull.
    pub(crate) fn insert(&mut self, id: u64) -> bool {
        let next = self.seek(id);
        if next.id == id {
            return false;
        }
        self.splice(next.bytes, &[id - next.before - 1, next.id - id - 1]);
        self.first = self.first.min(id);
        self.count += 1;
        true
    }

    pub(crate) fn is_overfull(&self) -> bool {
        self.used as usize > FULL
    }

    pub(crate) fn remove(&mut self, id: u64) -> bool {
        let Some(LocatedMember { before, bytes, .. }) = self.find(id) else { return false };
        if self.count == 1 {
            *self = Self::after(before);
            return true;
        }
        if id == self.last {
            self.splice(bytes, &[]);
            self.last = before;
        } else {
            let (gap, len) = varint::read(&self.buffer, bytes.end);
            let next = id + gap + 1;
            self.splice(bytes.start..bytes.end + len, &[next - before - 1]);
            if id == self.first {
                self.first = next;
            }
        }
        self.count -= 1;
        // Waiting until half is unused keeps an insert and a removal from reallocating in turn.
        if 2 * capacity_for(self.used as usize + MAX_LEN) <= self.buffer.len() {
            self.resize(capacity_for(self.used as usize + MAX_LEN));
        }
        true
    }

    /// Makes a non-empty piece follow the id `before`.
    pub(crate) fn rebase(&mut self, before: u64) {
        let len = varint::read(&self.buffer, 0).1;
        self.splice(0..len, &[self.first - before - 1]);
    }

    /// Moves the upper half of the members to a new piece.
    pub(crate) fn split(&mut self) -> Self {
        let mut lower = Self::after(self.before());
        let mut upper = None;
        for (first, count) in self.runs() {
            let room = (self.bytes().len() / 2).saturating_sub(lower.bytes().len());
            let kept = count.min(room as u64);
            if kept > 0 {
                lower.push_whole_run(first, kept);
            }
            if kept < count {
                let upper = upper.get_or_insert_with(|| Self::after(lower.last));
                upper.push_whole_run(first + kept, count - kept);
            }
        }
        *self = lower;
        upper.expect("half an overfull piece is longer than any varint")
    }

    /// Whether the two pieces are small enough to merge without being split again soon.
    #[inline]
    pub(crate) fn can_absorb(&self, next: &Self) -> bool {
        (self.used + next.used) as usize <= FULL * 3 / 4
    }

    /// Appends the piece that follows this one. Neither may be empty.
    pub(crate) fn absorb(&mut self, next: &Self) {
        let (at, used) = (self.used as usize, self.used + next.used);
        self.reserve(used as usize);
        self.buffer[at..used as usize].copy_from_slice(next.bytes());
        self.last = next.last;
        self.used = used;
        self.count += next.count;
    }

    /// Visits each run, and prunes if the visits found at least a third of the members dead.
    /// Dropping fewer would break long runs into short ones, and slow every later traversal.
    #[inline(always)]
    pub(crate) fn traverse(
        &mut self,
        live: &impl Liveness,
        visit: &mut impl FnMut(u64, u64) -> u64,
    ) {
        let mut alive = 0;
        for (first, count) in self.runs() {
            alive += visit(first, count).min(count);
        }
        if 3 * alive <= 2 * u64::from(self.count) {
            self.prune(live);
        }
    }

    /// A traversal made only for its pruning.
    pub(crate) fn check(&mut self, live: &impl Liveness) {
        self.traverse(live, &mut |first, count| live.count_live(first, count));
    }

    #[inline(never)]
    pub(crate) fn prune(&mut self, live: &impl Liveness) {
        self.rewrite(|kept, first, count| {
            live_runs(live, first, count, &mut |first, count| kept.push_whole_run(first, count));
        });
    }

    pub(crate) fn retain(&mut self, keep: &mut impl FnMut(u64) -> bool) {
        self.rewrite(|kept, first, count| {
            for id in (0..count).map(|offset| first + offset) {
                if keep(id) && !kept.push_near(id) {
                    kept.push_whole_run(id, 1);
                }
            }
        });
    }

    /// Keeps those parts of each run that `choose` passes to its callback, which must ascend.
    pub(crate) fn retain_parts(
        &mut self,
        mut choose: impl FnMut(u64, u64, &mut dyn FnMut(u64, u64)),
    ) {
        self.rewrite(|kept, first, count| {
            choose(first, count, &mut |first, count| kept.push_whole_run(first, count));
        });
    }

    /// Replaces the piece with a subset, built separately so that a panic in `filter` changes
    /// nothing. A subset never takes more bytes than the whole.
    fn rewrite(&mut self, mut filter: impl FnMut(&mut Self, u64, u64)) {
        let mut kept = Self::after(self.before());
        self.for_each_run(&mut |first, count| filter(&mut kept, first, count));
        if kept.count < self.count {
            *self = kept;
        }
    }

    /// Replaces `bytes` with the varints of at most two gaps.
    fn splice(&mut self, bytes: Range<usize>, gaps: &[u64]) {
        let old_used = self.used as usize;
        let len: usize = gaps.iter().map(|&gap| varint::len(gap)).sum();
        let used = old_used - bytes.len() + len;
        self.reserve(used);
        self.buffer.copy_within(bytes.end..old_used, bytes.start + len);
        gaps.iter().fold(bytes.start, |at, &gap| at + varint::write(gap, &mut self.buffer[at..]));
        if used < old_used {
            self.buffer[used..old_used].fill(0);
        }
        self.used = used as u32;
    }

    #[inline]
    fn reserve(&mut self, bytes: usize) {
        if bytes > self.buffer.len() {
            self.resize(capacity_for(bytes));
        }
    }

    fn resize(&mut self, capacity: usize) {
        let mut buffer = std::mem::take(&mut self.buffer).into_vec();
        buffer.reserve_exact(capacity.saturating_sub(buffer.len()));
        buffer.resize(capacity, 0);
        self.buffer = buffer.into_boxed_slice();
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.resize((self.used as usize).next_multiple_of(8));
    }
}

impl Clone for Piece {
    fn clone(&self) -> Self {
        Self { buffer: self.buffer.clone(), ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        let bytes = source.bytes();
        if bytes.is_empty() || bytes.len() > self.buffer.len() {
            *self = source.clone();
            return;
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer[..bytes.len()].copy_from_slice(bytes);
        buffer[bytes.len()..].fill(0);
        *self = Self { buffer, ..*source };
    }
}
