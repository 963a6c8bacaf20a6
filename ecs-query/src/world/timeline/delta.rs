//! The way from one state of a world, the *near* one, to another, the *far* one.
//!
//! All of it is by eid, so no compaction touches it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use ecs_group::GroupDelta;

use crate::entities::EntityDelta;
use crate::sets::EidWords;
use crate::store::{Copies, TypeDelta};
use crate::types::ComponentId;

/// The way for a whole world, but for what each checkpoint has by itself.
#[derive(Debug, Default)]
pub(crate) struct Delta {
    pub(crate) types: BTreeMap<ComponentId, TypeDelta>,
    pub(crate) entities: EntityDelta,
    pub(crate) groups: GroupDelta,
}

/// Some values of each type that a way concerns.
pub(crate) type Values = BTreeMap<ComponentId, Copies>;

/// So many ways are joined or turned one by one, which handles no value in vain. More go by halves, or
/// each would cost as much as all before it.
const IN_TURN: usize = 16;

impl Delta {
    /// Clones of `deltas` as one. They are in order from the farthest.
    pub(crate) fn joined(deltas: &[&Delta]) -> Delta {
        let mut all = Delta::default();
        if deltas.len() > IN_TURN {
            let (far, near) = deltas.split_at(deltas.len() / 2);
            all = Delta::joined(far);
            drop(all.prepend(Delta::joined(near)));
            return all;
        }
        for nearer in deltas {
            for (&id, theirs) in &nearer.types {
                let own = all.types.entry(id).or_insert_with(|| TypeDelta::like(&theirs.lost));
                own.then_clones(theirs);
            }
            all.entities.prepend(&nearer.entities);
            all.groups.add(&nearer.groups);
        }
        all
    }

    /// Puts `nearer` before it. It runs no user code, and returns the values that no longer show.
    pub(crate) fn prepend(&mut self, nearer: Delta) -> Vec<[Copies; 2]> {
        let mut left = Vec::new();
        for (id, theirs) in nearer.types {
            match self.types.entry(id) {
                Entry::Occupied(mut own) => left.push(own.get_mut().then(theirs)),
                Entry::Vacant(place) => _ = place.insert(theirs),
            }
        }
        self.entities.prepend(&nearer.entities);
        self.groups.add(&nearer.groups);
        left
    }

    /// The ways back, as for each type, of `deltas` that are in order from the nearest. It runs no user
    /// code.
    pub(crate) fn turned(mut deltas: Vec<Delta>, values: &mut Values) -> Vec<Delta> {
        if deltas.len() <= IN_TURN {
            return deltas.into_iter().map(|delta| delta.reversed(values)).collect();
        }
        let (far, mut turned) = (deltas.split_off(deltas.len() / 2), Vec::new());
        for half in [deltas, far] {
            let mut own = Values::new();
            for (&id, all) in values.iter_mut() {
                let deltas = half.iter().filter_map(|delta| delta.types.get(&id));
                let concerned =
                    EidWords::union(deltas.flat_map(|own| [own.written.eids(), &own.gained]));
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
        Delta { types, entities: self.entities.reversed(), groups: self.groups.reversed() }
    }

    /// O(types).
    pub(crate) fn heap_bytes(&self) -> usize {
        // The nodes of a tree are about half full.
        let entry = 2 * size_of::<(ComponentId, TypeDelta)>();
        let types: usize = self.types.values().map(|own| entry + own.heap_bytes()).sum();
        types + self.entities.heap_bytes() + self.groups.heap_bytes()
    }
}
