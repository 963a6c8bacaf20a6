//! Naming the sets that a union is made of.

const SOURCE_BITS: u32 = 13;

/// Which of the sets some indexes came from. Sets may share one, and are then replaced together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source(pub(super) u16);

impl Source {
    const COUNT: usize = 1 << SOURCE_BITS;

    /// The source for the set that has this number. Numbers along the rows and columns of a grid
    /// rarely share one.
    #[inline]
    pub fn of(number: u32) -> Source {
        Source((number.wrapping_mul(0x9e37_79b1) >> (u32::BITS - SOURCE_BITS)) as u16)
    }
}

/// A set of sources.
#[derive(Debug)]
pub struct Sources([u64; Source::COUNT / 64]);

impl Default for Sources {
    fn default() -> Sources {
        Sources([0; _])
    }
}

impl Sources {
    /// Adds `source`.
    #[inline]
    pub fn insert(&mut self, source: Source) {
        self.0[usize::from(source.0) / 64] |= 1 << (source.0 % 64);
    }

    /// Whether it has `source`.
    #[inline]
    pub fn contains(&self, source: Source) -> bool {
        self.0[usize::from(source.0) % Source::COUNT / 64] >> (source.0 % 64) & 1 != 0
    }
}
