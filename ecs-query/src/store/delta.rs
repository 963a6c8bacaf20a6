//! The difference in one type between two states of a world.
//!
//! A delta leads from a *start* state to an *end* state, and holds the values of the end state. It
//! usually leads back in time, and its fields are named for that: what was `lost` since a
//! checkpoint is what the delta to that checkpoint brings back. A delta goes by eid, so compaction
//! does not affect it.

use super::Copies;
use crate::sets::EidWords;

/// The delta of one type. An entity that lost its value in between and got another is in both
/// `lost` and `gained`.
#[derive(Debug)]
pub(crate) struct TypeDelta {
    /// The end values of the entities that have the type throughout, and whose value was written.
    pub(crate) written: Copies,
    /// The end values of the entities that lack the type at the start, or at some time in between.
    pub(crate) lost: Copies,
    /// The entities that have the type at the start, but lack it at the end or at some time in
    /// between.
    pub(crate) gained: EidWords,
}

impl TypeDelta {
    /// An empty delta for the type of `copies`.
    pub(crate) fn like(copies: &Copies) -> TypeDelta {
        TypeDelta {
            written: copies.empty_like(),
            lost: copies.empty_like(),
            gained: EidWords::default(),
        }
    }

    /// The entities whose start values this delta replaces or removes.
    pub(crate) fn overridden(&self) -> EidWords {
        let mut overridden = self.gained.clone();
        overridden.unite(self.written.eids());
        overridden
    }

    /// Makes this delta begin at the start of `nearer`, which ends where this one starts. The
    /// caller has taken the [`overridden`](Self::overridden) values out of `nearer`. `lost` has the
    /// eids of `nearer.lost` from before that.
    pub(crate) fn absorb(&mut self, nearer: TypeDelta, lost: &EidWords) {
        if !lost.is_empty() {
            self.lost.merge(self.written.split_off(lost));
            self.gained = self.gained.filtered(lost, false);
        }
        self.written.merge(nearer.written);
        self.lost.merge(nearer.lost);
        self.gained.unite(&nearer.gained);
    }

    /// As [`then`](Self::then), but clones the values that it needs from `nearer`.
    pub(crate) fn prepend_clones(&mut self, nearer: &TypeDelta) {
        let (overridden, gained) = (self.overridden(), nearer.gained.clone());
        let [written, lost] =
            [&nearer.written, &nearer.lost].map(|copies| copies.clone_without(&overridden));
        self.absorb(TypeDelta { written, lost, gained }, nearer.lost.eids());
    }

    /// Makes this delta begin at the start of `nearer`, which ends where this one starts. Returns
    /// the values of `nearer` that this delta overrides, for the caller to drop.
    pub(crate) fn then(&mut self, mut nearer: TypeDelta) -> [Copies; 2] {
        let (overridden, lost) = (self.overridden(), nearer.lost.eids().clone());
        let left =
            [&mut nearer.written, &mut nearer.lost].map(|copies| copies.split_off(&overridden));
        self.absorb(nearer, &lost);
        left
    }

    /// Inverts the delta. `values` must have the start value of every entity that the delta
    /// overrides. The result takes those, and `values` gets the end values instead.
    pub(crate) fn inverted(self, values: &mut Copies) -> TypeDelta {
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
