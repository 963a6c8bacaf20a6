use std::cmp::Ordering;
use std::fmt;

/// A 24-bit position in pools and tag sets, stored in 3 bytes. Every method is O(1).
///
/// ```
/// use ecs_core::Index;
///
/// assert_eq!(Index::new(7).map(Index::get), Some(7));
/// assert_eq!(Index::new(Index::LIMIT), None);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Index([u8; 3]);

impl Index {
    /// How many indexes there are: 16,777,215. The largest is one less.
    pub const LIMIT: u32 = (1 << 24) - 1;

    /// The index with this number, or `None` from [`LIMIT`](Self::LIMIT) upwards.
    #[inline]
    pub const fn new(number: u32) -> Option<Index> {
        if number < Self::LIMIT { Some(Self::wrap(number)) } else { None }
    }

    /// The number of this index.
    #[inline(always)]
    pub const fn get(self) -> u32 {
        u32::from_le_bytes([self.0[0], self.0[1], self.0[2], 0])
    }

    #[inline]
    pub(crate) const fn wrap(number: u32) -> Index {
        debug_assert!(number < Self::LIMIT);
        let [low, middle, high, _] = number.to_le_bytes();
        Index([low, middle, high])
    }
}

impl Ord for Index {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.get().cmp(&other.get())
    }
}

impl PartialOrd for Index {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<Index> for u32 {
    fn from(index: Index) -> u32 {
        index.get()
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Index({})", self.get())
    }
}
