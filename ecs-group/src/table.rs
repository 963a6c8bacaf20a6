//! The storage of the groups: dense, and in parts so small that none takes long to grow or shrink.

use hashbrown::HashMap;

use crate::group::Group;

/// Entries in a full row. Growing the last row copies this many at most.
const ROW: usize = 4096;
/// The most ids for each map, on average. Splitting a map moves about as many, and a second map
/// slows every lookup.
const SHARD: usize = 3 << 14;
/// The bytes of one bucket of a map: an id, a slot and a control byte.
const BUCKET_BYTES: usize = 9;

pub(crate) struct GroupEntry {
    pub(crate) id: u32,
    pub(crate) version: u64,
    pub(crate) group: Group,
}

/// Entries by id, and by *slot*: a position from 0 up to their number. Removing an entry moves the
/// last one into its slot.
#[derive(Default)]
pub(crate) struct GroupTable {
    /// The entries by slot. All rows but the last are full.
    rows: Vec<Vec<GroupEntry>>,
    len: usize,
    /// Maps from id to slot, by linear hashing: a new map takes half of the ids of one older map.
    shards: Vec<HashMap<u32, u32>>,
}

/// Which of `count` maps has `id`. Neighbouring ids, which are asked for together, share one.
#[inline]
fn shard_of(id: u32, count: usize) -> usize {
    let hash = (u64::from(id >> 10).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
    let mask = count.next_power_of_two() - 1;
    if hash & mask < count { hash & mask } else { hash & mask >> 1 }
}

/// The map from which the one at `shard`, which is not the first, took its ids.
fn parent_of(shard: usize) -> usize {
    shard - (1 << shard.ilog2())
}

impl GroupTable {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn slot_of(&self, id: u32) -> Option<usize> {
        let shard = match &self.shards[..] {
            [only] => only,
            shards => shards.get(shard_of(id, shards.len()))?,
        };
        shard.get(&id).map(|&slot| slot as usize)
    }

    #[inline]
    pub(crate) fn at(&self, slot: usize) -> &GroupEntry {
        &self.rows[slot / ROW][slot % ROW]
    }

    #[inline]
    pub(crate) fn at_mut(&mut self, slot: usize) -> &mut GroupEntry {
        &mut self.rows[slot / ROW][slot % ROW]
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, slot: usize) -> Option<&mut GroupEntry> {
        self.rows.get_mut(slot / ROW)?.get_mut(slot % ROW)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &GroupEntry> {
        self.rows.iter().flatten()
    }

    fn shard(&mut self, id: u32) -> &mut HashMap<u32, u32> {
        let at = shard_of(id, self.shards.len());
        &mut self.shards[at]
    }

    /// Adds an empty group under a new id, and returns its slot.
    pub(crate) fn push(&mut self, id: u32) -> usize {
        let slot = self.len;
        if slot / ROW == self.rows.len() {
            self.rows.push(Vec::new());
        }
        let row = &mut self.rows[slot / ROW];
        if row.len() == row.capacity() {
            // Entries are a large part of a small group's memory, so grow by less than `push`
            // would.
            row.reserve_exact((slot / 4 + 4).min(ROW - row.len()));
        }
        row.push(GroupEntry { id, version: 0, group: Group::new() });
        self.len += 1;
        if self.len > self.shards.len() * SHARD {
            self.split_shard();
        }
        self.shard(id).insert(id, slot as u32);
        slot
    }

    fn split_shard(&mut self) {
        let new = self.shards.len();
        let mut moved = HashMap::new();
        if new > 0 {
            let parent = &mut self.shards[parent_of(new)];
            moved.extend(parent.extract_if(|&id, _| shard_of(id, new + 1) == new));
            parent.shrink_to_fit();
        }
        self.shards.push(moved);
    }

    pub(crate) fn remove(&mut self, slot: usize) -> Group {
        self.len -= 1;
        let mut entry = self.rows[self.len / ROW].pop().expect("the last slot is in this row");
        if slot < self.len {
            self.shard(entry.id).insert(entry.id, slot as u32);
            std::mem::swap(&mut entry, self.at_mut(slot));
        }
        self.shard(entry.id).remove(&entry.id);
        self.trim(entry.id);
        entry.group
    }

    /// Frees what the removal of `id` has left mostly empty. The margins keep it from thrashing.
    fn trim(&mut self, id: u32) {
        let shard = self.shard(id);
        // A map's `capacity` does not count the buckets that removals have left unusable.
        if shard.allocation_size() > (shard.len() * 3 + 64) * BUCKET_BYTES {
            shard.shrink_to_fit();
        }
        if self.len * 2 < (self.shards.len() - 1) * SHARD {
            let last = self.shards.pop().unwrap_or_default();
            let parent = parent_of(self.shards.len());
            self.shards[parent].extend(last);
        }
        let room = self.len + self.len.min(ROW) / 4 + 16;
        self.rows.truncate(room.div_ceil(ROW));
        if self.rows[0].capacity() > room * 2 {
            self.rows[0].shrink_to(room);
        }
    }

    /// Removes every entry, and keeps the capacity of the rows.
    pub(crate) fn clear(&mut self) {
        self.rows.iter_mut().for_each(Vec::clear);
        self.shards.truncate(1);
        self.shards.iter_mut().for_each(HashMap::clear);
        self.len = 0;
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.rows.truncate(self.len.div_ceil(ROW));
        self.rows.iter_mut().flatten().for_each(|entry| entry.group.shrink_to_fit());
        self.rows.iter_mut().for_each(Vec::shrink_to_fit);
        self.rows.shrink_to_fit();
        self.shards.retain(|_| self.len > 0);
        self.shards.iter_mut().for_each(HashMap::shrink_to_fit);
        self.shards.shrink_to_fit();
    }

    /// Includes the bytes of the groups.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.shards.capacity() * size_of::<HashMap<u32, u32>>()
            + self.shards.iter().map(HashMap::allocation_size).sum::<usize>()
            + self.rows.capacity() * size_of::<Vec<GroupEntry>>()
            + self.rows.iter().map(Vec::capacity).sum::<usize>() * size_of::<GroupEntry>()
            + self.iter().map(|entry| entry.group.heap_bytes()).sum::<usize>()
    }
}

impl Clone for GroupEntry {
    fn clone(&self) -> Self {
        Self { group: self.group.clone(), ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        (self.id, self.version) = (source.id, source.version);
        self.group.clone_from(&source.group);
    }
}

impl Clone for GroupTable {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone(), len: self.len, shards: self.shards.clone() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.rows.clone_from(&source.rows);
        self.shards.clone_from(&source.shards);
        self.len = source.len;
    }
}
