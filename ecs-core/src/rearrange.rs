use crate::Index;
use crate::space::Space;
use crate::step::CompactionStep;

/// Hands out indexes in rising order, and closes the holes that freed ones leave.
///
/// Closing holes, or *compaction*, renumbers the indexes above them and keeps their order. It comes
/// in steps, and each [`Rearrange`] must be given to everything that is keyed by these indexes.
///
/// ```
/// use ecs_core::{IndexSpace, Pool};
///
/// let (mut space, mut names) = (IndexSpace::new(), Pool::new());
/// let [fern, oak] = [(); 2].map(|()| space.allocate().unwrap());
/// names.extend([(fern, "fern"), (oak, "oak")]);
///
/// space.free(fern);
/// space.compact(|step| names.rearrange(step));
/// assert!(names.iter().map(|(index, name)| (index.get(), *name)).eq([(0, "oak")]));
/// ```
#[derive(Clone, Debug, Default)]
pub struct IndexSpace(Space);

impl IndexSpace {
    /// An empty space. It does not allocate.
    pub fn new() -> IndexSpace {
        IndexSpace::default()
    }

    /// An index above all others, or `None` when there is none. If [`len`](Self::len) is then below
    /// [`Index::LIMIT`], [`compact`](Self::compact) makes room. Amortised O(1).
    #[inline]
    pub fn allocate(&mut self) -> Option<Index> {
        (self.0.room() > 0).then(|| Index::wrap(self.0.push()))
    }

    /// Turns `index` into a hole, and says whether it was in use. O(1).
    #[inline]
    pub fn free(&mut self, index: Index) -> bool {
        let in_use = self.contains(index);
        if in_use {
            self.0.kill(index.get());
        }
        in_use
    }

    /// Whether `index` is in use. O(1).
    #[inline]
    pub fn contains(&self, index: Index) -> bool {
        self.0.live().contains(index.get())
    }

    /// How many indexes are in use. O(1).
    pub fn len(&self) -> usize {
        self.0.len() as usize
    }

    /// Whether no index is in use. O(1).
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Closes holes where they are dense. Costs in proportion to the indexes freed since the last
    /// call, plus about one page.
    pub fn update(&mut self, mut apply: impl FnMut(&Rearrange)) {
        self.0.begin_update(1);
        while let Some(step) = self.0.paid_step(|index| index..index + 1) {
            apply(&Rearrange(step));
        }
    }

    /// Closes every hole, so that the indexes in use are `0..len`. O(largest index).
    pub fn compact(&mut self, mut apply: impl FnMut(&Rearrange)) {
        let mut page = 0;
        while let Some(step) = self.0.compact_step(&mut page, |index| index..index + 1) {
            apply(&Rearrange(step));
        }
    }
}

/// One compaction step: a few thousand indexes slide down over the holes among and below them.
///
/// ```
/// let mut space = ecs_core::IndexSpace::new();
/// let [fern, oak] = [(); 2].map(|()| space.allocate().unwrap());
/// space.free(fern);
///
/// // An index that is kept outside any pool follows each step.
/// let mut chosen = oak;
/// space.compact(|step| chosen = step.renumber(chosen).expect("it was not freed"));
/// assert_eq!(chosen.get(), 0);
/// ```
#[derive(Clone, Debug)]
pub struct Rearrange(pub(crate) CompactionStep);

impl Rearrange {
    /// The new number of `index` after this step, or `None` if it is a hole that the step closes.
    /// O(1).
    #[inline]
    pub fn renumber(&self, index: Index) -> Option<Index> {
        self.0.renumber(index.get()).map(Index::wrap)
    }
}
