//! The way from one state of a world, the *near* one, to another, the *far* one.
//!
//! All of it is by eid, so no compaction touches it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use ecs_group::Flips;

use crate::component::ComponentId;
use crate::eid_words::EidWords;
use crate::store::Copies;
use crate::world::Moves;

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
    fn then(&mut self, mut nearer: TypeDelta) -> [Copies; 2] {
        let (hidden, lost) = (self.hidden(), nearer.lost.eids().clone());
        let left = [&mut nearer.written, &mut nearer.lost].map(|own| own.split_off(&hidden));
        self.absorb(nearer, &lost);
        left
    }

    /// The way back. `values` has those of the near state for all whom it concerns, and gets those
    /// of the far one in their place.
    fn reversed(self, values: &mut Copies) -> TypeDelta {
        let written = values.split_off(self.written.eids());
        let (lost, gained) = (values.split_off(&self.gained), self.lost.eids().clone());
        values.merge(self.written);
        values.merge(self.lost);
        TypeDelta { written, lost, gained }
    }

    fn heap_bytes(&self) -> usize {
        self.written.heap_bytes() + self.lost.heap_bytes() + self.gained.heap_bytes()
    }
}

/// The way for a whole world, but for what each checkpoint has by itself.
#[derive(Debug, Default)]
pub(super) struct Delta {
    pub(super) types: BTreeMap<ComponentId, TypeDelta>,
    pub(super) moves: Moves,
    pub(super) flips: Flips,
}

/// Some values of each type that a way concerns.
pub(super) type Values = BTreeMap<ComponentId, Copies>;

/// So many ways are joined or turned one by one, which handles no value in vain. More go by halves, or
/// each would cost as much as all before it.
const IN_TURN: usize = 16;

impl Delta {
    /// Clones of `ways` as one. They are in order from the farthest.
    pub(super) fn joined(ways: &[&Delta]) -> Delta {
        let mut all = Delta::default();
        if ways.len() > IN_TURN {
            let (far, near) = ways.split_at(ways.len() / 2);
            all = Delta::joined(far);
            drop(all.then(Delta::joined(near)));
            return all;
        }
        for nearer in ways {
            for (&id, theirs) in &nearer.types {
                let own = all.types.entry(id).or_insert_with(|| TypeDelta::like(&theirs.lost));
                own.then_clones(theirs);
            }
            all.moves.then(&nearer.moves);
            all.flips.add(&nearer.flips);
        }
        all
    }

    /// Puts `nearer` before it. It runs no user code, and returns the values that no longer show.
    pub(super) fn then(&mut self, nearer: Delta) -> Vec<[Copies; 2]> {
        let mut left = Vec::new();
        for (id, theirs) in nearer.types {
            match self.types.entry(id) {
                Entry::Occupied(mut own) => left.push(own.get_mut().then(theirs)),
                Entry::Vacant(place) => _ = place.insert(theirs),
            }
        }
        self.moves.then(&nearer.moves);
        self.flips.add(&nearer.flips);
        left
    }

    /// The ways back, as for each type, of `ways` that are in order from the nearest. It runs no user
    /// code.
    pub(super) fn turned(mut ways: Vec<Delta>, values: &mut Values) -> Vec<Delta> {
        if ways.len() <= IN_TURN {
            return ways.into_iter().map(|way| way.reversed(values)).collect();
        }
        let (far, mut turned) = (ways.split_off(ways.len() / 2), Vec::new());
        for half in [ways, far] {
            let mut own = Values::new();
            for (&id, all) in values.iter_mut() {
                let ways = half.iter().filter_map(|way| way.types.get(&id));
                let concerned =
                    EidWords::union(ways.flat_map(|own| [own.written.eids(), &own.gained]));
                own.insert(id, all.split_off(&concerned));
            }
            turned.extend(Delta::turned(half, &mut own));
            values.values_mut().zip(own.into_values()).for_each(|(all, own)| all.merge(own));
        }
        turned
    }

    fn reversed(self, values: &mut Values) -> Delta {
        let reversed = |(id, own): (ComponentId, TypeDelta)| {
            (id, own.reversed(values.get_mut(&id).expect("the way concerns the type")))
        };
        let types = self.types.into_iter().map(reversed).collect();
        Delta { types, moves: self.moves.reversed(), flips: self.flips.reversed() }
    }

    /// O(types).
    pub(super) fn heap_bytes(&self) -> usize {
        // The nodes of a tree are about half full.
        let entry = 2 * size_of::<(ComponentId, TypeDelta)>();
        let types: usize = self.types.values().map(|own| entry + own.heap_bytes()).sum();
        types + self.moves.heap_bytes() + self.flips.heap_bytes()
    }
}
