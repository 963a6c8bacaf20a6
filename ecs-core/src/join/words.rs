//! Finding matches a word at a time, where a tag or a list leads and has few indexes in each page.
//!
//! Each step is one short loop over many words, so that their cache misses overlap.

use std::ops::Range;

use super::Join;
use super::search::{POINTS, POINTS_CAPACITY, Search};
use super::set::Storage;
use crate::mask::{WORDS, low_bits, offsets_of_byte, page_start};
use crate::word_list::ListedWord;

/// A page in which the lead has more indexes than this is better handled as a whole.
const CROWDED_PAGE: u32 = 160;
/// The same where the values are in the cache, so that nothing is gained by prefetching them.
const CROWDED_CACHED_PAGE: u32 = 32;
/// A word with more indexes than this is likely to be in such a page.
const CROWDED_WORD: u32 = 48;

/// The most words that are taken at a time.
pub(super) const WORDS_AT_ONCE: usize = POINTS / 2;

impl Join<'_> {
    /// Lists the matches among the lead's next indexes, for as long as the lead is thin. `None` if
    /// the lead is exhausted, or its next index is in a crowded page. See
    /// [`next_stop`](Self::next_stop) for `is_exact`.
    #[inline(always)]
    pub(super) fn match_words(&self, search: &mut Search, is_exact: bool) -> Option<usize> {
        let Search { range, words, indexes, steps, .. } = search;
        let (lead, first) = (self.lead.storage(), range.start as usize / 64);
        let len = match lead {
            Storage::List(list) => {
                let rest = list.from(first);
                let page = rest.first().map_or(0, |word| word.at as usize / WORDS);
                let in_page = rest.iter().take_while(|word| word.at as usize / WORDS == page);
                if in_page.map(|word| word.bits.count_ones()).sum::<u32>() > CROWDED_PAGE {
                    return None;
                }
                take(rest.iter().copied(), range, words)
            }
            Storage::Bits(bits) => {
                let at = bits.next_word(first)?;
                let is_cached = self.reads.iter().all(|read| read.pool.is_cached());
                let crowded = if is_cached { CROWDED_CACHED_PAGE } else { CROWDED_PAGE };
                if bits.mask(at / WORDS).count() > crowded {
                    return None;
                }
                let listed = bits.list_words(
                    at..range.end.div_ceil(64) as usize,
                    WORDS_AT_ONCE,
                    &mut indexes[..],
                );
                take(
                    listed.iter().map(|&at| ListedWord { bits: bits.word(at as usize), at }),
                    range,
                    words,
                )
            }
            Storage::Pool(_) => unreachable!("a pool lists its own indexes"),
        };
        let words = Some(&mut words[..len]).filter(|words| !words.is_empty())?;
        if !matches!(lead, Storage::List(_)) && !self.space.is_clean() {
            restrict(words, |at| self.space.live().word(at));
        }
        for pool in self.required_reads() {
            match is_exact {
                true => restrict(words, |at| pool.word(at)),
                false => restrict(words, |at| pool.word_unless_sparse(at).unwrap_or(u64::MAX)),
            }
        }
        for set in self.required_after_lead() {
            match set.storage() {
                Storage::Bits(bits) => restrict(words, |at| bits.word(at)),
                other => restrict(words, |at| other.word(at)),
            }
        }
        for set in &self.excluded {
            restrict(words, |at| !set.storage().word(at));
        }
        for sets in self.any() {
            restrict(words, |at| sets.iter().fold(0, |any, set| any | set.storage().word(at)));
        }
        Some(expand(words, indexes, steps))
    }
}

/// Copies ascending words, cut down to `range`, until one does not fit or a later page looks
/// crowded. Returns their number, and moves the start of the range past them.
#[inline(always)]
fn take(
    mut words: impl Iterator<Item = ListedWord>,
    range: &mut Range<u32>,
    out: &mut [ListedWord],
) -> usize {
    let (out, first, last) = (&mut out[..WORDS_AT_ONCE], range.start / 64, (range.end - 1) / 64);
    let (mut len, mut total) = (0, 0);
    let resume = loop {
        let Some(word) = words.next().filter(|word| word.at <= last) else { break range.end };
        let count = word.bits.count_ones();
        total += count as usize;
        if total > POINTS || len == WORDS_AT_ONCE {
            break word.at * 64;
        }
        out[len] = word;
        if count > CROWDED_WORD {
            let page = word.at / WORDS as u32;
            if let earlier @ 1.. =
                out[..len].partition_point(|taken| taken.at / (WORDS as u32) < page)
            {
                len = earlier;
                break page_start(page as usize);
            }
        }
        len += 1;
    };
    if let Some(word) = out[..len].first_mut().filter(|word| word.at == first) {
        word.bits &= !low_bits(range.start % 64);
    }
    if let Some(word) = out[..len].last_mut().filter(|word| word.at == last) {
        word.bits &= low_bits(range.end - last * 64);
    }
    range.start = resume.clamp(range.start, range.end);
    len
}

#[inline(always)]
fn restrict(words: &mut [ListedWord], allowed: impl Fn(usize) -> u64) {
    for word in words {
        word.bits &= allowed(word.at as usize);
    }
}

/// Writes the indexes of `words` to `out` and their steps to `steps`, and returns the number of
/// indexes.
///
/// The number of indexes in a word is unpredictable. So each step writes a fixed number, and the
/// next step overwrites the surplus.
#[inline(always)]
fn expand(words: &[ListedWord], out: &mut [u32; POINTS_CAPACITY], steps: &mut Vec<u16>) -> usize {
    steps.resize(POINTS + 1, 0);
    let starts = &mut steps[..POINTS + 1];
    let (mut len, mut count) = (0, 0);
    for &ListedWord { mut bits, at } in words {
        let (mut origin, rest) = (at * 64, bits & bits.wrapping_sub(1));
        if rest & rest.wrapping_sub(1) == 0 {
            let pair = [bits, rest].map(|bits| origin + bits.trailing_zeros());
            out[len.min(POINTS)..][..2].copy_from_slice(&pair);
            starts[count] = len as u16;
            (len, count) = (len + bits.count_ones() as usize, count + usize::from(bits != 0));
            continue;
        }
        while bits != 0 {
            let skipped = bits.trailing_zeros();
            (origin, bits) = (origin + skipped, bits >> skipped);
            let indexes = offsets_of_byte(bits as u8).map(|offset| origin + u32::from(offset));
            out[len % POINTS..][..8].copy_from_slice(&indexes);
            starts[count % POINTS] = len as u16;
            (len, count) = (len + (bits as u8).count_ones() as usize, count + 1);
            (origin, bits) = (origin + 8, bits >> 8);
        }
    }
    starts[count] = len as u16;
    steps.truncate(count + 1);
    len
}
