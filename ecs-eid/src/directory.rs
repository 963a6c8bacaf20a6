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

type Chunk = [Word; CHUNK as usize / 64];

/// The position of no chunk.
const NO_CHUNK: u32 = u32::MAX;

/// A place in the table. If the eids of its chunk are consecutive, and so are their indexes, it
/// says so: a lookup then needs no look at the chunk.
#[derive(Clone, Copy, Debug)]
struct Place {
    /// An eid that belongs to the chunk, and the first that it has if `len` is not zero.
    first: u64,
    len: u32,
    /// The index of `first`.
    index: u32,
    /// The position of the chunk.
    chunk: u32,
}

impl Place {
    const FREE: Place = Place { first: 0, len: 0, index: 0, chunk: NO_CHUNK };

    fn holds(&self, key: u64) -> bool {
        self.chunk != NO_CHUNK && self.first / CHUNK == key
    }

    fn find_run(&mut self, chunk: &Chunk) {
        let (origin, mut run) = (self.first / CHUNK * CHUNK, None::<(u64, u32, u32)>);
        for (word, at) in chunk.iter().copied().zip(0..).filter(|(word, _)| word.mask != 0) {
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
    /// The positions of the chunks that found their place in the table taken.
    overflow: HashMap<u64, u32>,
    /// Side by side, since scattered lookups would otherwise each touch another page of memory.
    chunks: Vec<Chunk>,
    /// The positions of those that are not in use.
    idle: Vec<u32>,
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
        let place = self.table.get(self.place(key)).filter(|place| place.first / CHUNK == key)?;
        Some(self.chunks.get(place.chunk as usize)?[word_of(eid)])
    }

    /// The index of `eid`, if it is in a chunk that is known to be one run.
    #[inline(always)]
    pub(crate) fn in_run(&self, eid: u64) -> Option<u32> {
        let place = self.table.get(self.place(eid / CHUNK))?;
        let at = eid.wrapping_sub(place.first);
        (at < place.len.into()).then(|| place.index + at as u32)
    }

    /// As [`in_run`](Self::in_run), with how many eids the run has from `eid` on.
    #[inline(always)]
    pub(crate) fn rest_of_run(&self, eid: u64) -> Option<(u32, u32)> {
        let place = self.table.get(self.place(eid / CHUNK))?;
        let index = self.in_run(eid)?;
        Some((index, place.index + place.len - index))
    }

    #[inline(never)]
    pub(crate) fn overflowed_word(&self, eid: u64) -> Option<Word> {
        self.overflow.get(&(eid / CHUNK)).map(|&at| self.chunks[at as usize][word_of(eid)])
    }

    /// The index of `eid`, if it is in its `word`.
    #[inline(always)]
    pub(crate) fn find(&self, word: Word, eid: u64) -> Option<u32> {
        let up_to_it = word.mask << (!eid % 64);
        (up_to_it >> 63 != 0).then(|| word.base + self.counter.count(up_to_it) - 1)
    }

    /// Lookups in it take the long way until [`settle`](Self::settle).
    #[inline]
    pub(crate) fn chunk_mut(&mut self, key: u64) -> Option<&mut Chunk> {
        let place = self.place(key);
        let place = self.table.get_mut(place)?;
        let at = if place.holds(key) {
            place.len = 0;
            place.chunk
        } else {
            *self.overflow.get(&key)?
        };
        Some(&mut self.chunks[at as usize])
    }

    /// A word of [`chunk_mut`](Self::chunk_mut).
    #[inline]
    pub(crate) fn word_mut(&mut self, eid: u64) -> Option<&mut Word> {
        self.chunk_mut(eid / CHUNK).map(|chunk| &mut chunk[word_of(eid)])
    }

    /// Finds out whether a chunk whose words have changed is one run.
    pub(crate) fn settle(&mut self, key: u64) {
        let place = self.place(key);
        if let Some(place) = self.table.get_mut(place).filter(|place| place.holds(key)) {
            place.find_run(&self.chunks[place.chunk as usize]);
        }
    }

    /// How many chunks are in use.
    fn len(&self) -> usize {
        self.chunks.len() - self.idle.len()
    }

    /// Adds an empty chunk.
    pub(crate) fn add_chunk(&mut self, key: u64) {
        if self.len() >= self.table.len() {
            self.rebuild(self.len() + 1);
        }
        let at = self.idle.pop().unwrap_or(self.chunks.len() as u32);
        match self.chunks.get_mut(at as usize) {
            Some(idle) => *idle = Chunk::default(),
            None => {
                if self.chunks.len() == self.chunks.capacity() {
                    self.chunks.reserve_exact(self.chunks.len() / 4 + 1);
                }
                self.chunks.push(Chunk::default());
            }
        }
        self.store(key, at);
    }

    fn store(&mut self, key: u64, chunk: u32) {
        let place = self.place(key);
        if self.table[place].chunk == NO_CHUNK {
            self.table[place] = Place { first: key * CHUNK, chunk, ..Place::FREE };
        } else {
            self.overflow.insert(key, chunk);
        }
    }

    /// Removes a chunk if it has too few eids to be worth its memory, and otherwise settles it.
    pub(crate) fn remove_if_thin(&mut self, key: u64) {
        let count =
            |chunk: &mut Chunk| chunk.iter().map(|word| word.mask.count_ones()).sum::<u32>();
        if self.chunk_mut(key).is_none_or(|chunk| count(chunk) >= THIN) {
            return self.settle(key);
        }
        self.remove(key);
    }

    /// Removes a chunk, if it has one of that key.
    pub(crate) fn remove(&mut self, key: u64) {
        let place = self.place(key);
        if self.table.get(place).is_some_and(|place| place.holds(key)) {
            self.idle.push(std::mem::replace(&mut self.table[place], Place::FREE).chunk);
        } else {
            self.idle.extend(self.overflow.remove(&key));
        }
    }

    /// Fits the table to the number of chunks, and frees those that are idle.
    pub(crate) fn shrink_to_fit(&mut self) {
        self.rebuild(self.len());
        self.chunks.shrink_to_fit();
    }

    /// Makes a table for `room` chunks, and leaves the idle ones out.
    fn rebuild(&mut self, room: usize) {
        let table = std::mem::replace(&mut self.table, vec![Place::FREE; room.next_power_of_two()]);
        let held = table.into_iter().filter(|place| place.chunk != NO_CHUNK);
        let held = held.map(|place| (place.first / CHUNK, place.chunk));
        let has_idle = !std::mem::take(&mut self.idle).is_empty();
        let old = has_idle.then(|| std::mem::take(&mut self.chunks));
        for (key, mut at) in held.chain(std::mem::take(&mut self.overflow)) {
            if let Some(old) = &old {
                self.chunks.push(old[at as usize]);
                at = self.chunks.len() as u32 - 1;
            }
            self.store(key, at);
            self.settle(key);
        }
    }

    /// As `clone_from`, keeping the allocations.
    pub(crate) fn copy_from(&mut self, source: &Directory) {
        self.table.clone_from(&source.table);
        self.overflow.clone_from(&source.overflow);
        self.chunks.clone_from(&source.chunks);
        self.idle.clone_from(&source.idle);
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.table.capacity() * size_of::<Place>()
            + self.overflow.allocation_size()
            + self.chunks.capacity() * size_of::<Chunk>()
            + self.idle.capacity() * size_of::<u32>()
    }
}
