//! The difference in one type between two states of a world: the *near* one, from which the delta
//! leads, and the *far* one. It goes by eid, so compaction does not affect it.

use super::Copies;
use crate::sets::EidWords;

/// The way for one type. An entity that lost its value in between and has another is in both `lost`
/// and `gained`.
#[derive(Debug)]
pub(crate) struct TypeDelta {
    /// The far values of those that have the type all the way.
    pub(crate) written: Copies,
    /// The other far values.
    pub(crate) lost: Copies,
    /// The other entities that have the type in the near state.
    pub(crate) gained: EidWords,
}

impl TypeDelta {
    /// No change, to the type of `copies`.
    pub(crate) fn like(copies: &Copies) -> TypeDelta {
        TypeDelta { written: copies.fresh(), lost: copies.fresh(), gained: EidWords::default() }
    }

    /// The entities whose near values do not show in the far state.
    pub(crate) fn hidden(&self) -> EidWords {
        let mut hidden = self.gained.clone();
        hidden.unite(self.written.eids());
        hidden
    }

    /// Puts `nearer` before it, which is without the values that are [`hidden`](Self::hidden).
    /// `lost` is all that it had as such.
    pub(crate) fn absorb(&mut self, nearer: TypeDelta, lost: &EidWords) {
        if !lost.is_empty() {
            self.lost.merge(self.written.split_off(lost));
            self.gained = self.gained.filtered(lost, false);
        }
        self.written.merge(nearer.written);
        self.lost.merge(nearer.lost);
        self.gained.unite(&nearer.gained);
    }

    /// Puts `nearer` before it, by cloning the values that show.
    pub(crate) fn then_clones(&mut self, nearer: &TypeDelta) {
        let (hidden, gained) = (self.hidden(), nearer.gained.clone());
        let [written, lost] = [&nearer.written, &nearer.lost].map(|own| own.clone_without(&hidden));
        self.absorb(TypeDelta { written, lost, gained }, nearer.lost.eids());
    }

    /// Puts `nearer` before it, and leaves the values that do not show to the caller.
    pub(crate) fn then(&mut self, mut nearer: TypeDelta) -> [Copies; 2] {
        let (hidden, lost) = (self.hidden(), nearer.lost.eids().clone());
        let left = [&mut nearer.written, &mut nearer.lost].map(|own| own.split_off(&hidden));
        self.absorb(nearer, &lost);
        left
    }

    /// The way back. `values` has those of the near state for all whom it concerns, and gets those
    /// of the far one in their place.
    pub(crate) fn reversed(self, values: &mut Copies) -> TypeDelta {
        let written = values.split_off(self.written.eids());
        let (lost, gained) = (values.split_off(&self.gained), self.lost.eids().clone());
        values.merge(self.written);
        values.merge(self.lost);
        TypeDelta { written, lost, gained }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.written.heap_bytes() + self.lost.heap_bytes() + self.gained.heap_bytes()
    }
}
