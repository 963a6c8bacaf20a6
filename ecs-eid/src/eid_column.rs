use std::fmt;

use ecs_core::raw::{PAGE, publish};
use ecs_core::{Index, Rearrange};

use crate::Eid;
use crate::column::Column;

/// Why no eid could be handed out.
///
/// ```
/// use ecs_eid::{AllocError, Eid, EidColumn};
///
/// let mut column = EidColumn::with_first_eid(Eid::MAX);
/// assert!(column.allocate(|_| {}).is_ok());
/// assert_eq!(column.allocate(|_| {}), Err(AllocError::OutOfEids));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AllocError {
    /// All [`Index::LIMIT`] indexes are in use.
    #[error("all 16,777,215 indexes are in use")]
    Full,
    /// [`Eid::MAX`] has been handed out.
    #[error("all eids are used up")]
    OutOfEids,
}

/// Pairs each live [`Eid`] with an [`Index`], both in the order of creation.
///
/// An eid never changes. An index changes with each [`Rearrange`] that is passed to an `apply`
/// closure, which must hand it to everything that is keyed by these indexes.
///
/// ```
/// let (mut column, mut names) = (ecs_eid::EidColumn::new(), ecs_core::Pool::new());
/// let [fern, oak] = ["fern", "oak"].map(|name| {
///     let (eid, index) = column.allocate(|step| names.rearrange(step)).unwrap();
///     names.insert(index, name);
///     eid
/// });
///
/// column.free(fern);
/// column.compact(|step| names.rearrange(step));
/// assert_eq!(column.index_of(oak).and_then(|index| names.get(index)), Some(&"oak"));
/// assert_eq!(column.index_of(fern), None);
/// ```
#[derive(Clone)]
pub struct EidColumn(Column);

impl EidColumn {
    /// An empty column whose first eid is 1. It does not allocate.
    pub fn new() -> EidColumn {
        EidColumn::with_first_eid(Eid::MIN)
    }

    /// An empty column whose first eid is `first`. It does not allocate.
    pub fn with_first_eid(first: Eid) -> EidColumn {
        EidColumn(Column::new(first))
    }

    /// A new eid and its index. Amortised O(1). If no index is left at the top, it first does what
    /// [`compact`](Self::compact) does.
    ///
    /// # Errors
    /// If indexes or eids are used up. Nothing changes.
    #[inline]
    pub fn allocate(&mut self, apply: impl FnMut(&Rearrange)) -> Result<(Eid, Index), AllocError> {
        if self.0.ready() == 0 {
            self.0.check_room(1)?;
            if self.0.space().room() == 0 {
                self.compact(apply);
            }
            self.0.prepare(PAGE);
        }
        let (eid, index) = self.0.push();
        Ok((eid, Index::new(index).ok_or(AllocError::Full)?))
    }

    /// Frees a live `eid`, and returns the index that it had. Costs a lookup.
    #[inline]
    pub fn free(&mut self, eid: Eid) -> Option<Index> {
        let index = self.0.index_of(eid)?;
        self.0.space_mut().kill(index);
        Index::new(index)
    }

    /// The index of a live eid. O(1) where at least one eid in 64 is left, otherwise O(log len).
    #[inline]
    pub fn index_of(&self, eid: Eid) -> Option<Index> {
        Index::new(self.0.index_of(eid)?)
    }

    /// The indexes of many eids, in their order. Each costs [`index_of`](Self::index_of) at most.
    /// An eid that directly follows the previous one in the column costs O(1), however thin the
    /// column is.
    pub fn indexes_of(
        &self,
        eids: impl IntoIterator<Item = Eid>,
    ) -> impl Iterator<Item = Option<Index>> {
        let mut guess = None;
        eids.into_iter().map(move |eid| {
            let found = guess.filter(|&guess| self.eid_at(guess) == Some(eid));
            let found = found.or_else(|| self.index_of(eid));
            guess = found.map_or(guess, |found| Index::new(found.get() + 1));
            found
        })
    }

    /// The live eid at `index`. O(1).
    #[inline]
    pub fn eid_at(&self, index: Index) -> Option<Eid> {
        self.0.space().live().contains(index.get()).then(|| self.0.eid_at(index.get()))
    }

    /// How many eids are live. O(1).
    pub fn len(&self) -> usize {
        self.0.space().len() as usize
    }

    /// Whether no eid is live. O(1).
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The live eids with their indexes, ascending. O(len).
    pub fn iter(&self) -> impl Iterator<Item = (Eid, Index)> {
        let live = self.0.space().live().iter();
        live.filter_map(|index| Some((self.0.eid_at(index), Index::new(index)?)))
    }

    /// Closes holes where they are dense. Costs in proportion to the eids freed since the last
    /// call, plus about 1,024 indexes.
    pub fn update(&mut self, mut apply: impl FnMut(&Rearrange)) {
        self.0.update(|step| apply(&publish(step)));
    }

    /// Closes every hole, so that the indexes in use are `0..len`. O(largest index).
    pub fn compact(&mut self, mut apply: impl FnMut(&Rearrange)) {
        self.0.compact(|step| apply(&publish(step)));
    }
}

impl Default for EidColumn {
    fn default() -> EidColumn {
        EidColumn::new()
    }
}

impl fmt::Debug for EidColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(eid, index)| (eid.get(), index.get()))).finish()
    }
}
