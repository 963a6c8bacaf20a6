use ecs_core::raw::{Bits, low_bits};

/// Tells the position of an index among those of a set, at a cost that follows the set.
pub(crate) struct Ranks {
    /// Each word that has a bit: where it is, its bits, and how many come before them.
    words: Vec<(u32, u64, u32)>,
}

impl Ranks {
    pub(crate) fn new(set: &Bits) -> Ranks {
        let mut count = 0;
        let words = set.words().map(|(at, bits)| {
            count += bits.count_ones();
            (at as u32, bits, count - bits.count_ones())
        });
        Ranks { words: words.collect() }
    }

    /// A function from index to position, for ascending indexes of the set.
    pub(crate) fn ascending(&self) -> impl FnMut(u32) -> u32 {
        let mut rest = &self.words[..];
        move |index| {
            if rest[0].0 != index / 64 {
                let is_next = rest[1].0 == index / 64;
                rest =
                    &rest[if is_next { 1 } else { rest.partition_point(|w| w.0 < index / 64) }..];
            }
            rest[0].2 + (rest[0].1 & low_bits(index % 64)).count_ones()
        }
    }
}
