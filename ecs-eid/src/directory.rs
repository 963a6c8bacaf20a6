//! The O(1) way from eid to index, for the stretches of eids that are dense.

use ecs_core::raw::BitCounter;
use hashbrown::HashMap;

/// Eids in a chunk.
pub(crate) const CHUNK: u64 = 1024;
/// A chunk with fewer eids than this is left to the binary search. It bounds the directory at
/// about 16 bytes an eid.
const THIN: u32 = 16;

/// Which of 64 aligned eids are in the column. Their indexes are consecutive, from `base`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(crate) struct Word {
    pub(crate) mask: u64,
    pub(crate) base: u32,
}

impl Word {
    /// The index of the first eid here that is not below `eid`.
    #[inline(always)]
    pub(crate) fn rank(self, eid: u64) -> u32 {
        self.base + (self.mask & !(u64::MAX << (eid % 64))).count_ones()
    }
}

type Chunk = Box<[Word; CHUNK as usize / 64]>;

/// Chunks by `eid / CHUNK`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory {
    /// Direct-mapped by the key's low bits, so that neighbouring chunks never collide.
    table: Vec<Option<(u64, Chunk)>>,
    /// The chunks that found their place in the table taken.
    overflow: HashMap<u64, Chunk>,
    len: usize,
    counter: BitCounter,
}

#[inline(always)]
fn word_of(eid: u64) -> usize {
    (eid % CHUNK / 64) as usize
}

impl Directory {
    #[inline(always)]
    fn place(&self, key: u64) -> usize {
        key as usize & self.table.len().wrapping_sub(1)
    }

    /// The word of `eid`, or `None` if its chunk is thin or empty.
    #[inline(always)]
    pub(crate) fn word(&self, eid: u64) -> Option<Word> {
        self.direct_word(eid).or_else(|| self.overflowed_word(eid))
    }

    /// The word of `eid`, if its chunk is in the table.
    #[inline(always)]
    pub(crate) fn direct_word(&self, eid: u64) -> Option<Word> {
        let key = eid / CHUNK;
        match self.table.get(self.place(key))? {
            Some((held, chunk)) if *held == key => Some(chunk[word_of(eid)]),
            _ => None,
        }
    }

    #[inline(never)]
    pub(crate) fn overflowed_word(&self, eid: u64) -> Option<Word> {
        self.overflow.get(&(eid / CHUNK)).map(|chunk| chunk[word_of(eid)])
    }

    /// The index of `eid`, if it is in its `word`.
    #[inline(always)]
    pub(crate) fn find(&self, word: Word, eid: u64) -> Option<u32> {
        let up_to_it = word.mask << (!eid % 64);
        (up_to_it >> 63 != 0).then(|| word.base + self.counter.count(up_to_it) - 1)
    }

    #[inline]
    fn chunk_mut(&mut self, key: u64) -> Option<&mut Chunk> {
        let place = self.place(key);
        match self.table.get_mut(place)? {
            Some((held, chunk)) if *held == key => Some(chunk),
            _ => self.overflow.get_mut(&key),
        }
    }

    #[inline]
    pub(crate) fn word_mut(&mut self, eid: u64) -> Option<&mut Word> {
        self.chunk_mut(eid / CHUNK).map(|chunk| &mut chunk[word_of(eid)])
    }

    /// Adds an empty chunk.
    pub(crate) fn add_chunk(&mut self, key: u64) {
        self.len += 1;
        if self.len > self.table.len() {
            self.resize();
        }
        self.store(key, Chunk::default());
    }

    fn store(&mut self, key: u64, chunk: Chunk) {
        let place = self.place(key);
        match &mut self.table[place] {
            free @ None => *free = Some((key, chunk)),
            Some(_) => _ = self.overflow.insert(key, chunk),
        }
    }

    /// Removes a chunk if it has too few eids to be worth its memory.
    pub(crate) fn remove_if_thin(&mut self, key: u64) {
        let count =
            |chunk: &mut Chunk| chunk.iter().map(|word| word.mask.count_ones()).sum::<u32>();
        if self.chunk_mut(key).is_some_and(|chunk| count(chunk) < THIN) {
            let place = self.place(key);
            if self.table[place].take_if(|(held, _)| *held == key).is_none() {
                self.overflow.remove(&key);
            }
            self.len -= 1;
        }
    }

    /// Fits the table to the number of chunks.
    pub(crate) fn resize(&mut self) {
        let table = std::mem::replace(&mut self.table, vec![None; self.len.next_power_of_two()]);
        let overflow = std::mem::take(&mut self.overflow);
        table.into_iter().flatten().chain(overflow).for_each(|(key, chunk)| self.store(key, chunk));
    }

    /// As `clone_from`, keeping the allocations of chunks.
    pub(crate) fn copy_from(&mut self, source: &Directory) {
        self.table.resize(source.table.len(), None);
        for pair in self.table.iter_mut().zip(&source.table) {
            match pair {
                (Some((key, chunk)), Some(source)) => (*key, **chunk) = (source.0, *source.1),
                (place, source) => *place = source.clone(),
            }
        }
        self.overflow.clone_from(&source.overflow);
        self.len = source.len;
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.table.capacity() * size_of::<Option<(u64, Chunk)>>()
            + self.overflow.allocation_size()
            + self.len * size_of::<Word>() * (CHUNK as usize / 64)
    }
}
