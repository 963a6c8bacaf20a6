//! A delta leads from one state of a world to another, and holds the values of the state that it
//! leads to.
//!
//! Everything in it is keyed by eid, so compaction never touches it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use ecs_group::GroupDelta;

use crate::entities::EntityDelta;
use crate::sets::EidWords;
use crate::store::{Copies, TypeDelta};
use crate::types::ComponentId;

/// The delta for a whole world, except for what is in `CheckpointState`.
#[derive(Debug, Default)]
pub(crate) struct Delta {
    pub(crate) types: BTreeMap<ComponentId, TypeDelta>,
    pub(crate) entities: EntityDelta,
    pub(crate) groups: GroupDelta,
}

/// Values of each type that some deltas concern.
pub(crate) type ValuesByType = BTreeMap<ComponentId, Copies>;

/// Up to this many deltas are joined or inverted one by one, which moves no value in vain. More are
/// split into halves, or each would cost as much as all before it.
const ONE_BY_ONE: usize = 16;

impl Delta {
    /// Clones a chain of deltas into one. `deltas` is in reverse order: the last to apply is first.
    pub(crate) fn joined(deltas: &[&Delta]) -> Delta {
        let mut all = Delta::default();
        if deltas.len() > ONE_BY_ONE {
            let (later, earlier) = deltas.split_at(deltas.len() / 2);
            all = Delta::joined(later);
            drop(all.prepend(Delta::joined(earlier)));
            return all;
        }
        for earlier in deltas {
            for (&id, theirs) in &earlier.types {
                let ours = all.types.entry(id).or_insert_with(|| TypeDelta::like(&theirs.lost));
                ours.prepend_clones(theirs);
            }
            all.entities.prepend(&earlier.entities);
            all.groups.add(&earlier.groups);
        }
        all
    }

    /// Extends this delta backwards by `earlier`, which leads to the state that this one leads
    /// from. It runs no user code, and returns the values that the joined delta does not need.
    pub(crate) fn prepend(&mut self, earlier: Delta) -> Vec<[Copies; 2]> {
        let mut unneeded = Vec::new();
        for (id, theirs) in earlier.types {
            match self.types.entry(id) {
                Entry::Occupied(mut ours) => unneeded.push(ours.get_mut().then(theirs)),
                Entry::Vacant(entry) => _ = entry.insert(theirs),
            }
        }
        self.entities.prepend(&earlier.entities);
        self.groups.add(&earlier.groups);
        unneeded
    }

    /// Inverts a chain of deltas, which are in the order in which they apply. `values` has the
    /// values of the state that the chain leads from. It runs no user code.
    pub(crate) fn inverted(mut deltas: Vec<Delta>, values: &mut ValuesByType) -> Vec<Delta> {
        if deltas.len() <= ONE_BY_ONE {
            return deltas.into_iter().map(|delta| delta.invert(values)).collect();
        }
        let (later, mut inverted) = (deltas.split_off(deltas.len() / 2), Vec::new());
        for half in [deltas, later] {
            let mut of_half = ValuesByType::new();
            for (&id, all) in values.iter_mut() {
                let deltas = half.iter().filter_map(|delta| delta.types.get(&id));
                let concerned =
                    EidWords::union(deltas.flat_map(|delta| [delta.written.eids(), &delta.gained]));
                of_half.insert(id, all.split_off(&concerned));
            }
            inverted.extend(Delta::inverted(half, &mut of_half));
            values.values_mut().zip(of_half.into_values()).for_each(|(all, part)| all.merge(part));
        }
        inverted
    }

    fn invert(self, values: &mut ValuesByType) -> Delta {
        let inverted = |(id, delta): (ComponentId, TypeDelta)| {
            (id, delta.inverted(values.get_mut(&id).expect("the delta concerns the type")))
        };
        let types = self.types.into_iter().map(inverted).collect();
        Delta { types, entities: self.entities.inverted(), groups: self.groups.inverted() }
    }

    /// O(types).
    pub(crate) fn heap_bytes(&self) -> usize {
        // The nodes of a tree are about half full.
        let entry = 2 * size_of::<(ComponentId, TypeDelta)>();
        let types: usize = self.types.values().map(|delta| entry + delta.heap_bytes()).sum();
        types + self.entities.heap_bytes() + self.groups.heap_bytes()
    }
}
