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

/// A place in the table. If the eids of its chunk are consecutive, and so are their indexes, it
/// says so: a lookup then needs no look at the chunk.
#[derive(Clone, Debug, Default)]
struct Place {
    /// An eid that belongs to the chunk, and the first that it has if `len` is not zero.
    first: u64,
    len: u32,
    /// The index of `first`.
    index: u32,
    chunk: Option<Chunk>,
}

impl Place {
    #[inline(always)]
    fn chunk_of(&self, key: u64) -> Option<&Chunk> {
        self.chunk.as_ref().filter(|_| self.first / CHUNK == key)
    }

    fn find_run(&mut self) {
        let (origin, mut run) = (self.first / CHUNK * CHUNK, None::<(u64, u32, u32)>);
        let words = self.chunk.iter().flat_map(|chunk| chunk.iter().copied().zip(0..));
        for (word, at) in words.filter(|(word, _)| word.mask != 0) {
            let skipped = word.mask.trailing_zeros();
            let (eid, bits) = (origin + at * 64 + u64::from(skipped), word.mask >> skipped);
            let (first, index, len) = run.get_or_insert((eid, word.base, 0));
            let goes_on = eid - *first == u64::from(*len) && word.base == *index + *len;
            if !goes_on || bits & bits.wrapping_add(1) != 0 {
                return;
            }
            *len += bits.trailing_ones();
        }
        (self.first, self.index, self.len) = run.unwrap_or((origin, 0, 0));
    }
}

/// Chunks by `eid / CHUNK`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory {
    /// Direct-mapped by the key's low bits, so that neighbouring chunks never collide.
    table: Vec<Place>,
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
        Some(self.table.get(self.place(key))?.chunk_of(key)?[word_of(eid)])
    }

    /// The index of `eid`, if it is in a chunk that is known to be one run.
    #[inline(always)]
    pub(crate) fn in_run(&self, eid: u64) -> Option<u32> {
        let place = self.table.get(self.place(eid / CHUNK))?;
        let at = eid.wrapping_sub(place.first);
        (at < place.len.into()).then(|| place.index + at as u32)
    }

    /// Finds out whether a chunk whose words have changed is one run.
    pub(crate) fn settle(&mut self, key: u64) {
        let place = self.place(key);
        self.table.get_mut(place).into_iter().for_each(Place::find_run);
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
        let place = self.table.get_mut(place)?;
        if place.chunk_of(key).is_none() {
            return self.overflow.get_mut(&key);
        }
        place.len = 0;
        place.chunk.as_mut()
    }

    /// Lookups in its chunk take the long way until [`settle`](Self::settle).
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
        if self.table[place].chunk.is_some() {
            self.overflow.insert(key, chunk);
        } else {
            self.table[place] = Place { first: key * CHUNK, len: 0, index: 0, chunk: Some(chunk) };
            self.table[place].find_run();
        }
    }

    /// Removes a chunk if it has too few eids to be worth its memory, and otherwise settles it.
    pub(crate) fn remove_if_thin(&mut self, key: u64) {
        let count =
            |chunk: &mut Chunk| chunk.iter().map(|word| word.mask.count_ones()).sum::<u32>();
        if self.chunk_mut(key).is_some_and(|chunk| count(chunk) < THIN) {
            let place = self.place(key);
            match self.table[place].chunk_of(key) {
                Some(_) => self.table[place] = Place::default(),
                None => _ = self.overflow.remove(&key),
            }
            self.len -= 1;
        } else {
            self.settle(key);
        }
    }

    /// Fits the table to the number of chunks.
    pub(crate) fn resize(&mut self) {
        let empty = vec![Place::default(); self.len.next_power_of_two()];
        let table = std::mem::replace(&mut self.table, empty);
        let held = table.into_iter().filter_map(|place| Some((place.first / CHUNK, place.chunk?)));
        let overflow = std::mem::take(&mut self.overflow);
        held.chain(overflow).for_each(|(key, chunk)| self.store(key, chunk));
    }

    /// As `clone_from`, keeping the allocations of chunks.
    pub(crate) fn copy_from(&mut self, source: &Directory) {
        self.table.resize(source.table.len(), Place::default());
        for (place, source) in self.table.iter_mut().zip(&source.table) {
            (place.first, place.len, place.index) = (source.first, source.len, source.index);
            match (&mut place.chunk, &source.chunk) {
                (Some(chunk), Some(source)) => **chunk = **source,
                (chunk, source) => *chunk = source.clone(),
            }
        }
        self.overflow.clone_from(&source.overflow);
        self.len = source.len;
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.table.capacity() * size_of::<Place>()
            + self.overflow.allocation_size()
            + self.len * size_of::<Word>() * (CHUNK as usize / 64)
    }
}
