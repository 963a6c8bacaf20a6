//! Reads a piece as runs of consecutive ids.
//!
//! A zero byte is always a whole varint, and continues a run. Every other varint starts one: call
//! its first byte a head. Heads are found 64 bytes at a time, as a bit mask, so that no branch
//! depends on the length of a varint or a run, and no load waits for the previous varint.

use crate::varint::{self, MORE};

/// The runs of one piece, as `(first, count)`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Runs<'a> {
    /// Whole words, zero from `used` on.
    buffer: &'a [u8],
    used: usize,
    /// The first id of the next run, or zero after the last run.
    first: u64,
    /// Where the zero bytes of the next run start.
    zeros: usize,
    /// The heads still to come among the 64 bytes before `scanned`.
    heads: u64,
    scanned: usize,
}

impl<'a> Runs<'a> {
    /// The one run of `count` ids from `first` on. It reads no bytes, which saves a cache miss.
    #[inline(always)]
    pub(crate) fn single(first: u64, count: usize) -> Self {
        Self { buffer: &[], used: count, first, zeros: 1, heads: 0, scanned: usize::MAX }
    }

    /// The runs of the varints in `buffer[..used]`, of which the first stands for the id `first`.
    #[inline(always)]
    pub(crate) fn new(buffer: &'a [u8], used: usize, first: u64) -> Self {
        let zeros = varint::read(buffer, 0).1;
        Self { buffer, used, first, zeros, heads: find_heads(buffer, 0) & !1, scanned: 64 }
    }

    /// The position of the next head, or `used` if there is none.
    #[inline(always)]
    fn next_head(&mut self) -> usize {
        while self.heads == 0 {
            if self.scanned >= self.used {
                return self.used;
            }
            self.heads = find_heads(self.buffer, self.scanned);
            self.scanned += 64;
        }
        let head = self.scanned - 64 + self.heads.trailing_zeros() as usize;
        self.heads &= self.heads - 1;
        head
    }
}

impl Iterator for Runs<'_> {
    type Item = (u64, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<(u64, u64)> {
        let first = self.first;
        if first == 0 {
            return None;
        }
        let head = self.next_head();
        let count = (head + 1 - self.zeros) as u64;
        if head == self.used {
            self.first = 0;
        } else {
            let (gap, len) = varint::read(self.buffer, head);
            self.first = first + count + gap;
            self.zeros = head + len;
        }
        Some((first, count))
    }
}

/// Calls `visit` with each id that the varints in `buffer[..used]` stand for, after the id `last`.
#[inline(always)]
pub(crate) fn for_each_id(buffer: &[u8], used: usize, mut last: u64, mut visit: impl FnMut(u64)) {
    for start in (0..used).step_by(64) {
        let mut starts =
            find_bytes(buffer, start, |_| MORE) & u64::MAX >> (start + 64).saturating_sub(used);
        while starts != 0 {
            last += varint::read(buffer, start + starts.trailing_zeros() as usize).0 + 1;
            starts &= starts - 1;
            visit(last);
        }
    }
}

/// A bit for each head among the 64 bytes from `start` on.
#[inline(always)]
fn find_heads(buffer: &[u8], start: usize) -> u64 {
    find_bytes(buffer, start, |word| ((word & !MORE) + !MORE) | word)
}

/// A bit for each of the 64 bytes from `start` on that begins a varint and is wanted. `is_wanted`
/// maps a word to one in which each wanted byte has its top bit set.
#[inline(always)]
fn find_bytes(buffer: &[u8], start: usize, is_wanted: impl Fn(u64) -> u64) -> u64 {
    /// Multiplying by this moves the top bits of a word's bytes into its top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let mut carry = if start == 0 { 0 } else { u64::from(buffer[start - 1]) };
    let mut found = 0;
    for (at, chunk) in buffer[start..].as_chunks().0.iter().take(8).enumerate() {
        let word = u64::from_le_bytes(*chunk);
        let continued = word << 8 | carry;
        found |= ((is_wanted(word) & !continued & MORE).wrapping_mul(GATHER) >> 56) << (8 * at);
        carry = word >> 56;
    }
    found
}
