//! The positions of a bitset's indexes.

use super::Bits;
use crate::mask::low_bits;

/// Gives the position of an index among those of a set. Time and memory are in proportion to the
/// set's non-zero words.
#[derive(Debug)]
pub struct Ranks {
    words: Vec<RankedWord>,
}

/// A word that has a bit set.
#[derive(Debug)]
struct RankedWord {
    at: u32,
    /// How many set indexes come before this word.
    before: u32,
    bits: u64,
}

impl Ranks {
    /// The ranks of `set` as it is now.
    pub fn new(set: &Bits) -> Ranks {
        let (mut words, mut before) = (Vec::new(), 0);
        for (at, bits) in set.words() {
            words.push(RankedWord { at: at as u32, before, bits });
            before += bits.count_ones();
        }
        Ranks { words }
    }

    /// A function from index to position, for ascending indexes of the set.
    #[inline]
    pub fn ascending(&self) -> impl FnMut(u32) -> u32 {
        let mut rest = &self.words[..];
        move |index| {
            let at = index / 64;
            if rest[0].at != at {
                let skip = if rest[1].at == at { 1 } else { rest.partition_point(|w| w.at < at) };
                rest = &rest[skip..];
            }
            rest[0].before + (rest[0].bits & low_bits(index % 64)).count_ones()
        }
    }
}
