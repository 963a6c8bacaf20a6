//! The table of groups.

use std::{fmt, mem};

use hashbrown::HashMap;

use crate::group::{Group, last_of_run};
use crate::liveness::{Including, Liveness};

/// How many pieces are checked for each new one, in its own group and again in the others. With
/// one, a rotation would never catch up with growth. More would slow inserts to keep fewer dead.
const CHECKS: usize = 2;

/// Groups by `u32` id. An id can be in any number of them, and an empty group leaves the table.
///
/// Growth pays for pruning. Whenever an insert creates a group or fills a piece, a few pieces of
/// that group and of the others are checked in rotation, and rewritten if a third of their members
/// are dead. So the dead cannot pile up, even in groups that are never read or never used again.
///
/// The same calls give the same table on every run: nothing depends on the order of a hash map.
#[derive(Default)]
pub struct Groups {
    /// Dense, which keeps the hash map small and gives the rotation its order.
    entries: Vec<Entry>,
    slots: HashMap<u32, u32>,
    /// The slot of the last insert. Only a guess, checked against the entry's id.
    recent: usize,
    /// The slot, and the id within its group, from which the rotation goes on.
    next_check: (usize, u64),
}

struct Entry {
    id: u32,
    group: Group,
}

impl Groups {
    /// An empty table. It does not allocate.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of groups. Takes constant time.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no groups. Takes constant time.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The ids of all groups, in ascending order. Costs a sort.
    pub fn ids(&self) -> Vec<u32> {
        let mut ids: Vec<u32> = self.entries.iter().map(|entry| entry.id).collect();
        ids.sort_unstable();
        ids
    }

    /// The group, if it has members. Costs a hash lookup.
    #[inline]
    pub fn get(&self, group: u32) -> Option<&Group> {
        self.slot(group).map(|slot| &self.entries[slot].group)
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
        if let Some(entry) = self.entries.get_mut(self.recent)
            && entry.id == group
            && entry.group.push_near(id)
        {
            return true;
        }
        self.add(group, id, live)
    }

    #[inline(never)]
    #[track_caller]
    fn add(&mut self, group: u32, id: u64, live: &impl Liveness) -> bool {
        let last = last_of_run(id, 1);
        let (slot, created) = self.open(group);
        let Some(filled) = self.entries[slot].group.add(id) else { return false };
        if created || filled > 0 {
            self.pay(slot, created, filled, &Including { live, first: id, last });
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
            let (slot, created) = self.open(group);
            let filled = self.entries[slot].group.add_run(first, last);
            self.pay(slot, created, filled, &Including { live, first, last });
        }
    }

    /// Removes `id` from a group, and returns whether it was there. Costs [`Group::remove`].
    pub fn remove(&mut self, group: u32, id: u64) -> bool {
        let Some(slot) = self.slot(group) else { return false };
        let removed = self.entries[slot].group.remove(id);
        self.close_if_empty(slot);
        removed
    }

    /// Calls [`Group::traverse`] on a group, at its cost. Does nothing if there is no such group.
    #[inline(always)]
    pub fn traverse(
        &mut self,
        group: u32,
        live: &impl Liveness,
        visit: impl FnMut(u64, u64) -> u64,
    ) {
        if let Some(slot) = self.slot(group) {
            self.entries[slot].group.traverse(live, visit);
            self.close_if_empty(slot);
        }
    }

    /// The members of these groups, ascending and once each, with dead ones that are not yet
    /// pruned. Unknown and repeated groups are ignored.
    ///
    /// Takes O(m log g) time for m members in g groups, whatever else the table holds.
    pub fn union(&self, groups: impl IntoIterator<Item = u32>) -> Vec<u64> {
        let mut slots: Vec<usize> = groups.into_iter().filter_map(|id| self.slot(id)).collect();
        slots.sort_unstable();
        slots.dedup();
        let groups = slots.iter().map(|&slot| &self.entries[slot].group);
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

    /// Removes a whole group and returns it. Takes constant time.
    pub fn take(&mut self, group: u32) -> Option<Group> {
        self.slot(group).map(|slot| self.close(slot))
    }

    /// Makes `members` the whole of a group, and returns the group that it replaces. Takes
    /// amortised constant time, and prunes nothing.
    pub fn put(&mut self, group: u32, members: Group) -> Option<Group> {
        if members.is_empty() {
            return self.take(group);
        }
        let (slot, created) = self.open(group);
        let old = mem::replace(&mut self.entries[slot].group, members);
        (!created).then_some(old)
    }

    /// Removes every group, and keeps the table's own capacity. Takes linear time.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.slots.clear();
        self.next_check = (0, 0);
    }

    /// Drops every dead member of every group. Takes linear time.
    pub fn prune(&mut self, live: &impl Liveness) {
        for slot in (0..self.entries.len()).rev() {
            self.entries[slot].group.prune(live);
            self.close_if_empty(slot);
        }
    }

    /// Frees the spare capacity of the table and of each group. Takes linear time.
    pub fn shrink_to_fit(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.group.shrink_to_fit());
        self.entries.shrink_to_fit();
        self.slots.shrink_to_fit();
    }

    /// The bytes that the table and its groups have allocated. Costs a step per piece.
    pub fn heap_bytes(&self) -> usize {
        self.slots.allocation_size()
            + self.entries.capacity() * size_of::<Entry>()
            + self.entries.iter().map(|entry| entry.group.heap_bytes()).sum::<usize>()
    }

    #[inline]
    fn slot(&self, group: u32) -> Option<usize> {
        self.slots.get(&group).map(|&slot| slot as usize)
    }

    /// The slot of a group that is about to get members, and whether it had to be created.
    #[inline]
    fn open(&mut self, group: u32) -> (usize, bool) {
        let found = self.slot(group);
        self.recent = found.unwrap_or_else(|| self.create(group));
        (self.recent, found.is_none())
    }

    fn create(&mut self, id: u32) -> usize {
        let slot = self.entries.len();
        if slot == self.entries.capacity() {
            // Entries are a large part of a small group's memory, so grow by less than `push` would.
            self.entries.reserve_exact(slot / 4 + 4);
        }
        self.entries.push(Entry { id, group: Group::new() });
        self.slots.insert(id, slot as u32);
        slot
    }

    fn close(&mut self, slot: usize) -> Group {
        let entry = self.entries.swap_remove(slot);
        self.slots.remove(&entry.id);
        if let Some(moved) = self.entries.get(slot) {
            self.slots.insert(moved.id, slot as u32);
        }
        entry.group
    }

    #[inline]
    fn close_if_empty(&mut self, slot: usize) {
        if self.entries[slot].group.is_empty() {
            self.close(slot);
        }
    }

    /// Does the checks that the group in `slot` owes for its new pieces.
    fn pay(&mut self, slot: usize, created: bool, filled: usize, live: &impl Liveness) {
        let Entry { id, ref mut group } = self.entries[slot];
        if !created {
            (0..CHECKS * filled).for_each(|_| group.check_next(live));
        }
        // Filling pays here too. Abandoned groups of many pieces would outrun the checks otherwise.
        (0..CHECKS * (filled + usize::from(created))).for_each(|_| self.check_next(id, live));
    }

    /// Checks the next piece in the rotation over all groups, unless it is in the group `growing`.
    fn check_next(&mut self, growing: u32, live: &impl Liveness) {
        let (slot, from) =
            if self.next_check.0 < self.entries.len() { self.next_check } else { (0, 0) };
        let entry = &mut self.entries[slot];
        let next = if entry.id == growing { None } else { entry.group.check(from, live) };
        // Closing moves a young group into this slot. It waits for the next round.
        self.next_check = next.map_or((slot + 1, 0), |from| (slot, from));
        self.close_if_empty(slot);
    }
}

impl Clone for Entry {
    fn clone(&self) -> Self {
        Self { id: self.id, group: self.group.clone() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.id = source.id;
        self.group.clone_from(&source.group);
    }
}

impl Clone for Groups {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), slots: self.slots.clone(), ..*self }
    }

    /// Reuses the table's memory, and that of its groups where it is large enough.
    fn clone_from(&mut self, source: &Self) {
        self.entries.clone_from(&source.entries);
        self.slots.clone_from(&source.slots);
        self.next_check = source.next_check;
    }
}

/// Shows the groups in ascending order.
impl fmt::Debug for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.ids().into_iter().filter_map(|id| Some((id, self.get(id)?)));
        f.debug_map().entries(groups).finish()
    }
}
