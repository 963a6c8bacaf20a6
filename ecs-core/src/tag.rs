use std::fmt;

use crate::bits::Bits;
use crate::{Index, Rearrange};

/// A set of indexes, one bit each. Iterating and clearing cost in proportion to the indexes in the
/// set.
///
/// Memory is one bit for every index up to the largest that was ever inserted.
///
/// ```
/// use ecs_core::{Index, TagSet};
///
/// let mut visible: TagSet = [70_000, 5].into_iter().filter_map(Index::new).collect();
/// assert!(visible.iter().map(Index::get).eq([5, 70_000]));
/// visible.clear();
/// assert!(visible.is_empty());
/// ```
#[derive(Clone, Default)]
pub struct TagSet(Bits);

impl TagSet {
    /// An empty set. It does not allocate.
    pub const fn new() -> TagSet {
        TagSet(Bits::new())
    }

    /// Adds `index`, and says whether it is new. Amortised O(1).
    #[inline]
    pub fn insert(&mut self, index: Index) -> bool {
        self.0.insert(index.get())
    }

    /// Removes `index`, and says whether it was there. O(1).
    #[inline]
    pub fn remove(&mut self, index: Index) -> bool {
        self.0.remove(index.get())
    }

    /// Whether `index` is in the set. O(1).
    #[inline]
    pub fn contains(&self, index: Index) -> bool {
        self.0.contains(index.get())
    }

    /// Counts the indexes. O(set).
    pub fn count(&self) -> usize {
        self.0.count() as usize
    }

    /// Whether the set is empty. O(1).
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The indexes, ascending. O(set).
    pub fn iter(&self) -> impl Iterator<Item = Index> {
        self.0.iter().map(Index::wrap)
    }

    /// Removes every index and keeps the memory. O(set).
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Applies one compaction step: indexes for which [`Rearrange::renumber`] gives `None` leave
    /// the set, and the rest are renumbered. Costs in proportion to the step and to the indexes
    /// that leave.
    pub fn rearrange(&mut self, step: &Rearrange) {
        self.0.remove_range(step.0.gap());
        self.0.rearrange(&step.0);
    }

    /// Frees the memory above the largest index. O(largest index).
    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }
}

impl fmt::Debug for TagSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.iter()).finish()
    }
}

impl Extend<Index> for TagSet {
    fn extend<I: IntoIterator<Item = Index>>(&mut self, indexes: I) {
        indexes.into_iter().for_each(|index| _ = self.insert(index));
    }
}

impl FromIterator<Index> for TagSet {
    fn from_iter<I: IntoIterator<Item = Index>>(indexes: I) -> TagSet {
        let mut set = TagSet::new();
        set.extend(indexes);
        set
    }
}
