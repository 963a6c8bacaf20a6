//! The table of groups.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, mem};

use crate::delta::GroupDelta;
use crate::demand::Demand;
use crate::group::{Group, last_of_run};
use crate::liveness::{Including, Liveness};
use crate::recorder::{Recorder, Records};
use crate::table::{GroupEntry, GroupTable};

/// How many pieces are checked for each new one, in its own group and again in the others. With
/// one, a rotation would never catch up with growth. More would slow inserts to keep fewer dead.
const CHECKS: usize = 2;

/// Groups by `u32` id. An id can be in any number of them, and an empty group leaves the table.
///
/// Growth pays for pruning. Whenever an insert creates a group or fills a piece, a few pieces of
/// that group and of the others are checked in rotation, and rewritten if a third of their members
/// are dead. So dead members cannot pile up, even in groups that are never read or used again.
///
/// The same calls give the same table on every run: nothing depends on the order of a hash map.
/// It grows and shrinks in parts, so no call moves more than about 100,000 groups.
///
/// ```
/// let (mut cells, is_live) = (ecs_group::Groups::new(), |_: u64| true);
/// cells.insert_run(7, 1, 3, &is_live);
/// cells.insert(8, 3, &is_live);
/// assert_eq!(cells.union([7, 8]), [1, 2, 3]);
///
/// cells.remove(8, 3);
/// assert_eq!(cells.ids(), [7]);
/// ```
#[derive(Default)]
pub struct Groups {
    /// The rotation of checks visits the groups in the order of their slots.
    table: GroupTable,
    /// Counts the changes. A group's version is the value of this at its last change.
    version: u64,
    /// The slot of the last insert. Only a guess, checked against the entry's id. It is
    /// `usize::MAX` while changes are recorded, so that the fast path of `insert` need not test for
    /// that. It is atomic because a search can start the recording.
    recent: AtomicUsize,
    /// The slot, and the id within its group, at which the rotation continues.
    next_check: (usize, u64),
    records: Records,
}

/// How far a round of checks over all groups has come. It may change in any release.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Lap {
    /// The slots below this are still to be checked. The round goes downwards, so that it misses no
    /// group when one is removed.
    slots: usize,
    /// The id at which the check of the highest of those slots continues.
    from: u64,
}

impl Groups {
    /// An empty table. It does not allocate.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of groups. Takes constant time.
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there are no groups. Takes constant time.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ids of all groups, in ascending order. Costs a sort.
    pub fn ids(&self) -> Vec<u32> {
        let mut ids: Vec<u32> = self.table.iter().map(|entry| entry.id).collect();
        ids.sort_unstable();
        ids
    }

    /// The group, if it has members. Costs a hash lookup.
    #[inline]
    pub fn get(&self, group: u32) -> Option<&Group> {
        self.table.slot_of(group).map(|slot| &self.table.at(slot).group)
    }

    /// Adds `id` to a group, which is created if need be, and returns whether it is new there.
    /// Costs [`Group::insert`], and now and then a check of four pieces against `live`. `id` itself
    /// counts as live, whatever `live` says.
    ///
    /// # Panics
    ///
    /// If `id` is zero. Nothing changes.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, group: u32, id: u64, live: &impl Liveness) -> bool {
        if let Some(entry) = self.table.get_mut(*self.recent.get_mut())
            && entry.id == group
            && entry.group.push_near(id)
        {
            self.version += 1;
            entry.version = self.version;
            return true;
        }
        self.add(group, id, live)
    }

    #[inline(never)]
    #[track_caller]
    fn add(&mut self, group: u32, id: u64, live: &impl Liveness) -> bool {
        let last = last_of_run(id, 1);
        let (slot, created) = self.slot_to_fill(group);
        let Some(filled) = self.table.at_mut(slot).group.add(id) else { return false };
        self.recorder(group).runs([(id, 1)], true);
        self.raise_version(slot);
        if created || filled > 0 {
            self.check_after_growth(slot, created, filled, &Including { live, first: id, last });
        }
        true
    }

    /// Adds the `count` consecutive ids from `first` on, as [`insert`](Self::insert) adds one.
    /// Costs [`Group::insert_run`], and checks in proportion to `count`.
    ///
    /// # Panics
    ///
    /// If the run holds zero or passes `u64::MAX`. Nothing changes.
    #[track_caller]
    pub fn insert_run(&mut self, group: u32, first: u64, count: u64, live: &impl Liveness) {
        if count > 0 {
            let last = last_of_run(first, count);
            let (slot, created) = self.slot_to_fill(group);
            let members = &self.table.at(slot).group;
            let mut recorder = self.records.of(group, self.version);
            if recorder.is_on() {
                let new_within =
                    (first..=last.min(members.last())).filter(|&id| !members.contains(id));
                recorder.runs(new_within.map(|id| (id, 1)), true);
                let above = (members.last() < last).then(|| first.max(members.last() + 1));
                recorder.runs(above.map(|above| (above, last - above + 1)), true);
            }
            let filled = self.table.at_mut(slot).group.add_run(first, last);
            self.raise_version(slot);
            self.check_after_growth(slot, created, filled, &Including { live, first, last });
        }
    }

    /// Removes `id` from a group, and returns whether it was there. Costs [`Group::remove`].
    pub fn remove(&mut self, group: u32, id: u64) -> bool {
        let Some(slot) = self.table.slot_of(group) else { return false };
        let was_there = self.edit(slot, |group, _| group.remove(id));
        self.recorder(group).runs(was_there.then_some((id, 1)), false);
        was_there
    }

    /// Calls [`Group::traverse`] on a group, at its cost. Does nothing if there is no such group.
    #[inline(always)]
    pub fn traverse(
        &mut self,
        group: u32,
        live: &impl Liveness,
        visit: impl FnMut(u64, u64) -> u64,
    ) {
        if let Some(slot) = self.table.slot_of(group) {
            self.edit(
                slot,
                #[inline(always)]
                |group, recorder| {
                    recorder.group(
                        group,
                        #[inline(always)]
                        |group| group.traverse(live, visit),
                    )
                },
            );
        }
    }

    /// The members of these groups, ascending and once each, with dead ones that are not yet
    /// pruned. Unknown and repeated groups are ignored.
    ///
    /// Takes O(m log g) time for m members in g groups, whatever else the table holds.
    pub fn union(&self, groups: impl IntoIterator<Item = u32>) -> Vec<u64> {
        let mut slots: Vec<usize> =
            groups.into_iter().filter_map(|id| self.table.slot_of(id)).collect();
        slots.sort_unstable();
        slots.dedup();
        let groups = slots.iter().map(|&slot| &self.table.at(slot).group);
        let mut runs = Vec::new();
        for group in groups.clone() {
            group.for_each_run(|first, count| runs.push((first, first + (count - 1))));
        }
        // The stable sort merges the ascending stretch that each group gave.
        runs.sort_by_key(|&(first, _)| first);
        let mut members = Vec::with_capacity(groups.map(Group::len).max().unwrap_or(0));
        let mut highest = 0;
        for (first, last) in runs {
            if last > highest {
                members.extend((highest.max(first - 1)..last).map(|below| below + 1));
                highest = last;
            }
        }
        members
    }

    /// Removes a whole group and returns it. Takes amortised constant time.
    pub fn take(&mut self, group: u32) -> Option<Group> {
        let slot = self.table.slot_of(group)?;
        self.version += 1;
        let taken = self.table.remove(slot);
        self.recorder(group).runs(taken.runs(), false);
        Some(taken)
    }

    /// Replaces the members of a group with `members`, and returns the old group. Takes amortised
    /// constant time, and prunes nothing.
    pub fn put(&mut self, group: u32, members: Group) -> Option<Group> {
        if members.is_empty() {
            return self.take(group);
        }
        let (slot, created) = self.slot_to_fill(group);
        let (target, mut recorder) =
            (&mut self.table.at_mut(slot).group, self.records.of(group, self.version));
        recorder.runs(target.runs(), false);
        recorder.runs(members.runs(), true);
        let old = mem::replace(target, members);
        self.raise_version(slot);
        (!created).then_some(old)
    }

    /// Removes every group, and keeps most of the table's own capacity. Takes linear time.
    pub fn clear(&mut self) {
        *self.records.demand() = None;
        self.record_all(false);
        self.table.clear();
        self.version += 1;
        self.next_check = (0, 0);
    }

    /// Drops every dead member of every group. Takes linear time.
    pub fn prune(&mut self, live: &impl Liveness) {
        for slot in (0..self.len()).rev() {
            self.edit(slot, |group, recorder| recorder.group(group, |group| group.prune(live)));
        }
    }

    /// Frees the spare capacity of the table and of each group. Takes linear time.
    pub fn shrink_to_fit(&mut self) {
        *self.records.demand() = None;
        self.table.shrink_to_fit();
    }

    /// The bytes that the table and its groups have allocated. Costs a step per piece.
    pub fn heap_bytes(&self) -> usize {
        self.table.heap_bytes()
            + self.records.lock_demand().as_deref().map_or(0, Demand::heap_bytes)
    }

    /// The slot of a group that is about to get members, and whether it had to be created.
    #[inline]
    fn slot_to_fill(&mut self, group: u32) -> (usize, bool) {
        let found = self.table.slot_of(group);
        let slot = found.unwrap_or_else(|| self.table.push(group));
        *self.recent.get_mut() = if self.recorder(group).is_on() { usize::MAX } else { slot };
        (slot, found.is_none())
    }

    #[inline]
    fn recorder(&mut self, group: u32) -> Recorder<'_> {
        self.records.of(group, self.version)
    }

    /// Records every member of every group as gained or as lost.
    fn record_all(&mut self, is_gain: bool) {
        if self.records.delta.is_some() {
            for entry in self.table.iter() {
                self.records.of(entry.id, self.version).runs(entry.group.runs(), is_gain);
            }
        }
    }

    #[inline]
    fn raise_version(&mut self, slot: usize) {
        self.version += 1;
        self.table.at_mut(slot).version = self.version;
    }

    /// Lets `edit` drop members of the group in `slot`, and removes the group if none is left.
    #[inline(always)]
    fn edit<T>(&mut self, slot: usize, edit: impl FnOnce(&mut Group, &mut Recorder<'_>) -> T) -> T {
        let GroupEntry { id, ref mut group, .. } = *self.table.at_mut(slot);
        let before = group.len();
        let outcome = edit(group, &mut self.records.of(id, self.version));
        let left = group.len();
        if left < before {
            self.raise_version(slot);
        }
        if left == 0 {
            self.table.remove(slot);
        }
        outcome
    }

    /// Checks pieces for dead members, in proportion to how much the group in `slot` has grown.
    fn check_after_growth(
        &mut self,
        slot: usize,
        created: bool,
        filled: usize,
        live: &impl Liveness,
    ) {
        let GroupEntry { id, ref mut group, .. } = *self.table.at_mut(slot);
        if !created {
            let mut recorder = self.records.of(id, self.version);
            (0..CHECKS * filled).for_each(|_| group.check_next(live, &mut recorder));
        }
        // Filled pieces count here too. Otherwise abandoned groups of many pieces could pile up
        // faster than they are checked.
        (0..CHECKS * (filled + usize::from(created))).for_each(|_| self.check_next(id, live));
    }

    /// Checks the next piece in the rotation over all groups, unless it is in the group `growing`.
    fn check_next(&mut self, growing: u32, live: &impl Liveness) {
        let (slot, from) = if self.next_check.0 < self.len() { self.next_check } else { (0, 0) };
        let is_growing = self.table.at(slot).id == growing;
        let next = if is_growing {
            None
        } else {
            self.edit(slot, |group, recorder| group.check(from, live, recorder))
        };
        // Removing a group moves the last one into this slot. That one is checked in the next
        // round.
        self.next_check = next.map_or((slot + 1, 0), |from| (slot, from));
    }
}

/// For `ecs-query`. These may change in any release.
#[doc(hidden)]
impl Groups {
    /// A number that rises whenever the version of a group does, or a group is removed.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// A number that rises whenever the group gains or loses a member. `None` if it has no members.
    pub fn version_of(&self, group: u32) -> Option<u64> {
        self.table.slot_of(group).map(|slot| self.table.at(slot).version)
    }

    /// Keeps those parts of each run that `choose` passes to its callback, in the piece of `group`
    /// at or after the id `from`. Returns the id at which the next piece starts, or `None` if there
    /// is none.
    pub fn retain_parts(
        &mut self,
        group: u32,
        from: u64,
        choose: impl FnMut(u64, u64, &mut dyn FnMut(u64, u64)),
    ) -> Option<u64> {
        let slot = self.table.slot_of(group)?;
        self.edit(slot, |group, recorder| {
            group.edit_one(from, |piece| recorder.piece(piece, |piece| piece.retain_parts(choose)))
        })
    }

    /// Starts a round of checks over the current groups.
    pub fn lap(&self) -> Lap {
        Lap { slots: self.len(), from: 0 }
    }

    /// Checks the next piece of a round, and returns whether that dropped members, or `None` at the
    /// end. If a group's last piece loses no member, the round skips the next `skip` groups.
    pub fn check_along(
        &mut self,
        lap: &mut Lap,
        skip: usize,
        live: &impl Liveness,
    ) -> Option<bool> {
        if lap.slots > self.len() {
            *lap = self.lap();
        }
        let (slot, before) = (lap.slots.checked_sub(1)?, self.version);
        *lap = match self.edit(slot, |group, recorder| group.check(lap.from, live, recorder)) {
            Some(from) => Lap { from, ..*lap },
            None if self.version > before => Lap { slots: slot, from: 0 },
            None => Lap { slots: slot.saturating_sub(skip), from: 0 },
        };
        Some(self.version > before)
    }

    /// Starts a new delta, which records every change including pruning, and returns the previous
    /// one.
    pub fn begin_delta(&mut self) -> GroupDelta {
        *self.recent.get_mut() = usize::MAX;
        mem::take(&mut **self.records.delta.get_or_insert_default())
    }

    /// Stops recording a delta.
    pub fn end_delta(&mut self) {
        self.records.delta = None;
    }

    /// The bytes allocated for the delta that is being recorded.
    pub fn delta_bytes(&self) -> usize {
        self.records.delta.as_deref().map_or(0, GroupDelta::heap_bytes)
    }

    /// Applies a delta that starts from the current members. This prunes nothing, and is no part of
    /// the delta that is being recorded.
    pub fn apply(&mut self, mut delta: GroupDelta) {
        delta.for_each_group(|id, runs| {
            let slot = self.slot_to_fill(id).0;
            self.raise_version(slot);
            self.edit(slot, |group, recorder| {
                for (run, is_gain) in runs {
                    recorder.run_in_index(run.start, run.end - run.start, *is_gain);
                }
                crate::delta::apply(group, runs);
            });
        });
    }

    /// Every group, in no useful order.
    pub fn unordered(&self) -> impl Iterator<Item = (u32, &Group)> {
        self.table.iter().map(|entry| (entry.id, &entry.group))
    }

    /// Each group that lists an id of these non-empty runs, with that id, in no useful order. Costs
    /// a search of a tree for each run, and a step for each group of the 32 ids around each id.
    ///
    /// It returns `None` if the table has no whole reverse index, and the caller must then search
    /// every group. If that happens often, each call builds a part of the index, which costs about
    /// as much as that search.
    pub fn look_up(&self, runs: &[Range<u64>]) -> Option<Vec<(u32, u64)>> {
        if !Demand::can_pay(&self.table) {
            return None;
        }
        let mut demand = self.records.lock_demand();
        let demand = demand.get_or_insert_default();
        let count = runs.iter().map(|run| run.end - run.start).sum();
        self.recent.store(usize::MAX, Relaxed);
        demand.note_search(count, &self.table, self.version);
        let (index, mut found) = (demand.whole(self.version)?, Vec::new());
        runs.iter().for_each(|run| index.find(run, &mut found));
        Some(found)
    }

    /// Frees a part of a reverse index that no longer pays. Takes constant time.
    #[inline]
    pub fn end_frame(&mut self) {
        let demand = self.records.demand();
        if demand.as_mut().is_some_and(|demand| !demand.note_frame(self.version)) {
            *demand = None;
        }
    }

    /// Whether there is a whole reverse index. Takes linear time.
    ///
    /// # Panics
    ///
    /// If that index disagrees with the groups.
    pub fn check_reverse_index(&self) -> bool {
        let demand = self.records.lock_demand();
        let Some(index) = demand.as_ref().and_then(|demand| demand.whole(self.version)) else {
            return false;
        };
        let mut found = Vec::new();
        index.find(&(0..u64::MAX), &mut found);
        found.sort_unstable();
        let members = |id| self.get(id).into_iter().flatten().map(move |member| (id, member));
        let listed = self.ids().into_iter().flat_map(members);
        assert!(listed.filter(|&(_, id)| id < u64::MAX).eq(found), "the reverse index is wrong");
        true
    }
}

impl Clone for Groups {
    fn clone(&self) -> Self {
        let (recent, records) = Default::default();
        Self { table: self.table.clone(), recent, records, ..*self }
    }

    /// Reuses the table's memory, and that of its groups where it is large enough.
    fn clone_from(&mut self, source: &Self) {
        *self.records.demand() = None;
        self.record_all(false);
        self.table.clone_from(&source.table);
        self.record_all(true);
        (self.version, self.next_check) = (source.version, source.next_check);
    }
}

/// Shows the groups in ascending order.
impl fmt::Debug for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.ids().into_iter().filter_map(|id| Some((id, self.get(id)?)));
        f.debug_map().entries(groups).finish()
    }
}
