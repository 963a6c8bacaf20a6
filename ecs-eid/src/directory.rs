//! The O(1) lookup from eid to index, for the ranges of eids that are dense.
//!
//! The directory has a *leaf* for each 1,024 aligned eids, under the *key* `eid / LEAF`. A leaf has
//! a word for each 64 eids.

use ecs_core::raw::BitCounter;
use hashbrown::HashMap;

/// Eids in a leaf.
pub(crate) const LEAF: u64 = 1024;
/// A leaf with fewer eids than this is dropped, and its eids are found by binary search. That
/// bounds the directory at about 16 bytes an eid.
pub(crate) const THIN: u32 = 16;

/// Which of 64 aligned eids are in the column. Their indexes are consecutive, from `base`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(crate) struct DirectoryWord {
    pub(crate) mask: u64,
    pub(crate) base: u32,
}

impl DirectoryWord {
    /// The index of the first eid here that is not below `eid`.
    #[inline(always)]
    pub(crate) fn rank(self, eid: u64) -> u32 {
        self.base + (self.mask & !(u64::MAX << (eid % 64))).count_ones()
    }
}

type Leaf = [DirectoryWord; LEAF as usize / 64];

/// The position that stands for no leaf.
const NO_LEAF: u32 = u32::MAX;

/// An entry of the table. If the eids of its leaf are consecutive, and so are their indexes, it
/// holds that run: a lookup then does not read the leaf.
#[derive(Clone, Copy, Debug)]
struct Bucket {
    /// An eid in the range of the leaf. If `len` is not zero, it is the first eid of the run.
    first: u64,
    len: u32,
    /// The index of `first`.
    index: u32,
    /// The position of the leaf in `leaves`.
    leaf: u32,
}

impl Bucket {
    const FREE: Bucket = Bucket { first: 0, len: 0, index: 0, leaf: NO_LEAF };

    fn holds(&self, key: u64) -> bool {
        self.leaf != NO_LEAF && self.first / LEAF == key
    }

    fn find_run(&mut self, leaf: &Leaf) {
        let (origin, mut run) = (self.first / LEAF * LEAF, None::<(u64, u32, u32)>);
        for (word, at) in leaf.iter().copied().zip(0..).filter(|(word, _)| word.mask != 0) {
            let skipped = word.mask.trailing_zeros();
            let (eid, bits) = (origin + at * 64 + u64::from(skipped), word.mask >> skipped);
            let (first, index, len) = run.get_or_insert((eid, word.base, 0));
            let continues = eid - *first == u64::from(*len) && word.base == *index + *len;
            if !continues || bits & bits.wrapping_add(1) != 0 {
                return;
            }
            *len += bits.trailing_ones();
        }
        (self.first, self.index, self.len) = run.unwrap_or((origin, 0, 0));
    }
}

/// Leaves by key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory {
    /// Direct-mapped by the key's low bits, so that neighbouring leaves never collide.
    table: Vec<Bucket>,
    /// The positions of the leaves whose bucket was taken.
    overflow: HashMap<u64, u32>,
    /// In one allocation, since scattered lookups would otherwise each touch another page of
    /// memory.
    leaves: Vec<Leaf>,
    /// The positions of the leaves that are not in use.
    idle: Vec<u32>,
    counter: BitCounter,
}

#[inline(always)]
fn word_of(eid: u64) -> usize {
    (eid % LEAF / 64) as usize
}

impl Directory {
    #[inline(always)]
    fn bucket_of(&self, key: u64) -> usize {
        key as usize & self.table.len().wrapping_sub(1)
    }

    /// The word of `eid`, or `None` if its leaf is thin or empty.
    #[inline(always)]
    pub(crate) fn word(&self, eid: u64) -> Option<DirectoryWord> {
        self.direct_word(eid).or_else(|| self.overflowed_word(eid))
    }

    /// The word of `eid`, if its leaf is in the table.
    #[inline(always)]
    pub(crate) fn direct_word(&self, eid: u64) -> Option<DirectoryWord> {
        let key = eid / LEAF;
        let bucket =
            self.table.get(self.bucket_of(key)).filter(|bucket| bucket.first / LEAF == key)?;
        Some(self.leaves.get(bucket.leaf as usize)?[word_of(eid)])
    }

    /// The index of `eid`, if its leaf is known to be one run.
    #[inline(always)]
    pub(crate) fn in_run(&self, eid: u64) -> Option<u32> {
        let bucket = self.table.get(self.bucket_of(eid / LEAF))?;
        let at = eid.wrapping_sub(bucket.first);
        (at < bucket.len.into()).then(|| bucket.index + at as u32)
    }

    /// As [`in_run`](Self::in_run), with how many eids the run has from `eid` on.
    #[inline(always)]
    pub(crate) fn rest_of_run(&self, eid: u64) -> Option<(u32, u32)> {
        let bucket = self.table.get(self.bucket_of(eid / LEAF))?;
        let index = self.in_run(eid)?;
        Some((index, bucket.index + bucket.len - index))
    }

    #[inline(never)]
    pub(crate) fn overflowed_word(&self, eid: u64) -> Option<DirectoryWord> {
        self.overflow.get(&(eid / LEAF)).map(|&at| self.leaves[at as usize][word_of(eid)])
    }

    /// The index of `eid`, if it is in its `word`.
    #[inline(always)]
    pub(crate) fn find(&self, word: DirectoryWord, eid: u64) -> Option<u32> {
        let up_to_it = word.mask << (!eid % 64);
        (up_to_it >> 63 != 0).then(|| word.base + self.counter.count(up_to_it) - 1)
    }

    /// A leaf, to change. Lookups in it take the slow path until [`settle`](Self::settle) is
    /// called.
    #[inline]
    pub(crate) fn leaf_mut(&mut self, key: u64) -> Option<&mut Leaf> {
        let home = self.bucket_of(key);
        let bucket = self.table.get_mut(home)?;
        let at = if bucket.holds(key) {
            bucket.len = 0;
            bucket.leaf
        } else {
            *self.overflow.get(&key)?
        };
        Some(&mut self.leaves[at as usize])
    }

    /// The word of `eid`, to change. See [`leaf_mut`](Self::leaf_mut).
    #[inline]
    pub(crate) fn word_mut(&mut self, eid: u64) -> Option<&mut DirectoryWord> {
        self.leaf_mut(eid / LEAF).map(|leaf| &mut leaf[word_of(eid)])
    }

    /// Records whether a leaf whose words have changed is one run.
    pub(crate) fn settle(&mut self, key: u64) {
        let home = self.bucket_of(key);
        if let Some(bucket) = self.table.get_mut(home).filter(|bucket| bucket.holds(key)) {
            bucket.find_run(&self.leaves[bucket.leaf as usize]);
        }
    }

    /// Raises indexes. Each of the ascending `moves` is an eid, and how far the words from that
    /// eid's on move up.
    pub(crate) fn move_up(&mut self, moves: &[(u64, u32)]) {
        let Directory { table, overflow, leaves, .. } = self;
        // Returns how far the leaf has moved, unless its words have moved apart.
        let mut move_leaf = |key: u64, at: u32| {
            let (below, rest) = moves.split_at(moves.partition_point(|(eid, _)| eid / LEAF < key));
            let within = rest.iter().take_while(|(eid, _)| eid / LEAF == key);
            let (leaf, mut by) = (&mut leaves[at as usize], below.last().map_or(0, |last| last.1));
            let mut raise = |first: usize, by: u32| {
                let words = leaf[first..].iter_mut();
                words.for_each(|word| word.base += if word.mask == 0 { 0 } else { by });
            };
            if by > 0 {
                raise(0, by);
            }
            let whole = by;
            within.for_each(|&(eid, to)| raise(word_of(eid), to - std::mem::replace(&mut by, to)));
            (by == whole).then_some(by)
        };
        for bucket in table.iter_mut().filter(|bucket| bucket.leaf != NO_LEAF) {
            match move_leaf(bucket.first / LEAF, bucket.leaf) {
                Some(by) if bucket.len > 0 => bucket.index += by,
                _ => bucket.len = 0,
            }
        }
        overflow.iter().for_each(|(&key, &at)| _ = move_leaf(key, at));
        moves.iter().for_each(|(eid, _)| self.settle(eid / LEAF));
    }

    /// The index of the first eid from `eid` on, if the leaf of `eid` has it.
    pub(crate) fn next_index(&self, eid: u64) -> Option<u32> {
        let own = self.word(eid)?;
        if own.mask >> (eid % 64) != 0 {
            return Some(own.rank(eid));
        }
        let mut later =
            (eid / 64..(eid | (LEAF - 1)) / 64).map_while(|at| self.word((at + 1) * 64));
        later.find(|word| word.mask != 0).map(|word| word.base)
    }

    /// Whether it has a leaf for `key`.
    #[inline]
    pub(crate) fn has_leaf(&self, key: u64) -> bool {
        self.word(key * LEAF).is_some()
    }

    /// How many leaves are in use.
    fn len(&self) -> usize {
        self.leaves.len() - self.idle.len()
    }

    /// Adds an empty leaf.
    pub(crate) fn add_leaf(&mut self, key: u64) {
        if self.len() >= self.table.len() {
            self.rebuild(self.len() + 1);
        } else if 2 * self.len() > self.table.len()
            && self.table[self.bucket_of(key)].leaf != NO_LEAF
        {
            // With old entities in most buckets, nearly every new leaf would overflow.
            self.rebuild(2 * self.table.len());
        }
        let at = self.idle.pop().unwrap_or(self.leaves.len() as u32);
        match self.leaves.get_mut(at as usize) {
            Some(idle) => *idle = Leaf::default(),
            None => {
                if self.leaves.len() == self.leaves.capacity() {
                    self.leaves.reserve_exact(self.leaves.len() / 4 + 1);
                }
                self.leaves.push(Leaf::default());
            }
        }
        self.store(key, at);
    }

    fn store(&mut self, key: u64, leaf: u32) {
        let home = self.bucket_of(key);
        if self.table[home].leaf == NO_LEAF {
            self.table[home] = Bucket { first: key * LEAF, leaf, ..Bucket::FREE };
        } else {
            self.overflow.insert(key, leaf);
        }
    }

    /// Removes a leaf if it has too few eids to be worth its memory, and otherwise settles it.
    pub(crate) fn remove_if_thin(&mut self, key: u64) {
        let count = |leaf: &mut Leaf| leaf.iter().map(|word| word.mask.count_ones()).sum::<u32>();
        if self.leaf_mut(key).is_none_or(|leaf| count(leaf) >= THIN) {
            return self.settle(key);
        }
        self.remove(key);
    }

    /// Removes the leaf of `key`, if there is one.
    pub(crate) fn remove(&mut self, key: u64) {
        let home = self.bucket_of(key);
        if self.table.get(home).is_some_and(|bucket| bucket.holds(key)) {
            self.idle.push(std::mem::replace(&mut self.table[home], Bucket::FREE).leaf);
        } else {
            self.idle.extend(self.overflow.remove(&key));
        }
    }

    /// Fits the table to the number of leaves, and frees the idle ones.
    pub(crate) fn shrink_to_fit(&mut self) {
        self.rebuild(self.len());
        self.leaves.shrink_to_fit();
    }

    /// Makes a table for `capacity` leaves, and drops the idle ones.
    fn rebuild(&mut self, capacity: usize) {
        let table =
            std::mem::replace(&mut self.table, vec![Bucket::FREE; capacity.next_power_of_two()]);
        let in_use = table.into_iter().filter(|bucket| bucket.leaf != NO_LEAF);
        let in_use = in_use.map(|bucket| (bucket.first / LEAF, bucket.leaf));
        let has_idle = !std::mem::take(&mut self.idle).is_empty();
        let old = has_idle.then(|| std::mem::take(&mut self.leaves));
        for (key, mut at) in in_use.chain(std::mem::take(&mut self.overflow)) {
            if let Some(old) = &old {
                self.leaves.push(old[at as usize]);
                at = self.leaves.len() as u32 - 1;
            }
            self.store(key, at);
            self.settle(key);
        }
    }

    /// As `clone_from`, keeping the allocations.
    pub(crate) fn copy_from(&mut self, source: &Directory) {
        self.table.clone_from(&source.table);
        self.overflow.clone_from(&source.overflow);
        self.leaves.clone_from(&source.leaves);
        self.idle.clone_from(&source.idle);
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.table.capacity() * size_of::<Bucket>()
            + self.overflow.allocation_size()
            + self.leaves.capacity() * size_of::<Leaf>()
            + self.idle.capacity() * size_of::<u32>()
    }
}
