//! Pages of indexes, and masks with one bit for each *offset* in a page.

use std::ops::Range;

/// Indexes in a page. Larger pages give longer slices, and more to move on an insert.
pub const PAGE: u32 = 1024;
/// 64-bit words in a page's mask.
pub const WORDS: usize = PAGE as usize / 64;

/// The page that holds `index`.
#[inline(always)]
pub fn page_of(index: u32) -> usize {
    (index / PAGE) as usize
}

/// The first index of `page`.
#[inline(always)]
pub fn page_start(page: usize) -> u32 {
    page as u32 * PAGE
}

/// The word that has `index`, and its bit there.
#[inline(always)]
pub fn word_of(index: u32) -> (usize, u64) {
    (index as usize / 64, 1 << (index % 64))
}

/// Splits a run of indexes at page boundaries.
#[inline]
pub fn page_parts(mut run: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    std::iter::from_fn(move || {
        let part = run.start..run.end.min(page_start(page_of(run.start) + 1));
        run.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

/// A word with its lowest `count` bits set, for `count` up to 64.
#[inline(always)]
pub fn low_bits(count: u32) -> u64 {
    ((1u128 << (count & 127)) - 1) as u64
}

/// The positions of a word's set bits, ascending.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = u32> + Clone {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}

/// The words that a range of bits touches, each with the bits that lie in the range.
#[inline(always)]
pub fn spans(range: Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    let Range { mut start, end } = range;
    std::iter::from_fn(move || {
        if start >= end {
            return None;
        }
        let count = (64 - start % 64).min(end - start);
        let span = (start as usize / 64, u64::MAX >> (64 - count) << (start % 64));
        start += count;
        Some(span)
    })
}

/// Room for a `u16` for each offset of a page, and for the surplus that [`Mask::list`] writes.
pub(crate) type List = [u16; PAGE as usize + 8];

/// The positions of each byte's set bits, ascending.
static BITS_OF_BYTE: [[u16; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0usize);
    while byte < 256 {
        let (mut rest, mut len) = (byte, 0);
        while rest != 0 {
            table[byte][len] = rest.trailing_zeros() as u16;
            (rest, len) = (rest & (rest - 1), len + 1);
        }
        byte += 1;
    }
    table
};

/// The positions of a byte's set bits, ascending, and then zeros.
#[inline(always)]
pub(crate) fn offsets_of_byte(byte: u8) -> &'static [u16; 8] {
    &BITS_OF_BYTE[usize::from(byte)]
}

/// One bit for each offset in a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(pub [u64; WORDS]);

impl Mask {
    /// No offset.
    pub const EMPTY: Mask = Mask([0; WORDS]);
    /// Every offset.
    pub const FULL: Mask = Mask([u64::MAX; WORDS]);

    /// Exactly these offsets.
    #[inline(always)]
    pub fn of(offsets: Range<u32>) -> Mask {
        let from =
            |first: u32, at: usize| u64::MAX.unbounded_shl(first.saturating_sub(at as u32 * 64));
        let mut mask = Mask::EMPTY;
        for (at, word) in mask.0.iter_mut().enumerate() {
            *word = from(offsets.start, at) & !from(offsets.end, at);
        }
        mask
    }

    /// Whether `offset` is set.
    #[inline(always)]
    pub fn contains(&self, offset: u32) -> bool {
        self.0[offset as usize / 64 % WORDS] >> (offset % 64) & 1 != 0
    }

    /// Sets `offset`.
    #[inline(always)]
    pub fn insert(&mut self, offset: u32) {
        self.0[offset as usize / 64 % WORDS] |= 1 << (offset % 64);
    }

    /// Whether no offset is set.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// How many offsets are set.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// How many runs of consecutive offsets there are.
    #[inline(always)]
    pub fn count_runs(&self) -> u32 {
        let (mut runs, mut carry) = (0, 0);
        for &word in &self.0 {
            runs += (word & !(word << 1 | carry)).count_ones();
            carry = word >> 63;
        }
        runs
    }

    /// Keeps the offsets that `other` has.
    #[inline(always)]
    pub fn intersect(&mut self, other: &Mask) {
        (0..WORDS).for_each(|at| self.0[at] &= other.0[at]);
    }

    /// Keeps the offsets that `other` lacks.
    #[inline(always)]
    pub fn subtract(&mut self, other: &Mask) {
        (0..WORDS).for_each(|at| self.0[at] &= !other.0[at]);
    }

    /// Adds the offsets of `other`.
    #[inline(always)]
    pub fn unite(&mut self, other: &Mask) {
        (0..WORDS).for_each(|at| self.0[at] |= other.0[at]);
    }

    /// Keeps the offsets that pass.
    pub fn retain(&mut self, passes: impl Fn(u32) -> bool) {
        for (at, word) in self.0.iter_mut().enumerate() {
            let failing = ones(*word).filter(|bit| !passes(at as u32 * 64 + bit));
            *word = failing.fold(*word, |word, bit| word ^ 1 << bit);
        }
    }

    /// `Some(true)` if `other` has all of these offsets, `Some(false)` if it has none, and `None`
    /// if it has only some.
    #[inline(always)]
    pub(crate) fn is_within(&self, other: &Mask) -> Option<bool> {
        let (mut inside, mut outside) = (0, 0);
        for at in 0..WORDS {
            inside |= self.0[at] & other.0[at];
            outside |= self.0[at] & !other.0[at];
        }
        (inside == 0 || outside == 0).then_some(outside == 0)
    }

    /// Writes the set offsets, of which there are `count`, to the front of `out`.
    ///
    /// The number of offsets in a word is unpredictable. So each step writes a fixed number, and
    /// the next step overwrites the surplus.
    #[inline(always)]
    pub(crate) fn list(&self, count: u32, out: &mut List) {
        let mut words = 0u32;
        (0..WORDS).for_each(|at| words |= u32::from(self.0[at] != 0) << at);
        match words.count_ones() {
            used if 2 * count <= 3 * used => self.list_by_bits::<2>(words, out),
            used if 2 * count <= 7 * used => self.list_by_bits::<5>(words, out),
            _ => self.list_by_bytes(words, out),
        }
    }

    /// Writes `out[offset] = offset` for each set offset, and `u16::MAX` for every other.
    #[inline(always)]
    pub(crate) fn spread_out(&self, out: &mut List) {
        for (at, out) in (0u16..).zip(out.as_chunks_mut::<16>().0) {
            let bits = (self.0[usize::from(at / 4) % WORDS] >> (at % 4 * 16)) as u16;
            for (bit, out) in (0..).zip(out) {
                *out = (at * 16 + bit) | u16::from(bits & 1 << bit != 0).wrapping_sub(1);
            }
        }
    }

    #[inline(always)]
    fn list_by_bits<const STEP: usize>(&self, words: u32, out: &mut List) {
        let mut len = 0;
        for at in ones(words.into()) {
            let mut word = self.0[at as usize % WORDS];
            let end = len + word.count_ones() as usize;
            loop {
                for offset in &mut out[len % PAGE as usize..][..STEP] {
                    *offset = at as u16 * 64 + word.trailing_zeros() as u16;
                    word &= word.wrapping_sub(1);
                }
                len += STEP;
                if word == 0 {
                    break;
                }
            }
            len = end;
        }
    }

    #[inline(always)]
    fn list_by_bytes(&self, words: u32, out: &mut List) {
        // If the compiler saw that the elements of `origin` are equal, it would broadcast one for
        // each byte.
        let (mut len, zero) = (0, std::hint::black_box([0u16; 8]));
        for word in ones(words.into()) {
            let mut origin = zero.map(|zero| zero + word as u16 * 64);
            for byte in self.0[word as usize % WORDS].to_le_bytes() {
                let bits = offsets_of_byte(byte);
                let offsets: [u16; 8] = std::array::from_fn(|at| origin[at] + bits[at]);
                out[len % PAGE as usize..][..8].copy_from_slice(&offsets);
                len += byte.count_ones() as usize;
                origin = std::array::from_fn(|at| origin[at] + 8);
            }
        }
    }

    /// The first run of set offsets at or after `from`.
    #[inline(always)]
    pub fn next_run(&self, from: u32) -> Option<Range<u32>> {
        let start = self.seek(from, 0);
        (start < PAGE).then(|| start..self.seek(start, u64::MAX))
    }

    /// The runs of set offsets, ascending.
    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = Range<u32>> {
        let mut from = 0;
        std::iter::from_fn(move || self.next_run(from).inspect(|run| from = run.end))
    }

    /// The first offset from `from` whose bit differs from those of `skip`, or `PAGE`.
    #[inline(always)]
    fn seek(&self, from: u32, skip: u64) -> u32 {
        let mut wanted = u64::MAX << (from % 64);
        for at in from as usize / 64..WORDS {
            let word = (self.0[at] ^ skip) & wanted;
            if word != 0 {
                return at as u32 * 64 + word.trailing_zeros();
            }
            wanted = u64::MAX;
        }
        PAGE
    }
}
