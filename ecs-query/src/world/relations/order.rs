//! The order in which hooks hear of entities that go together: children before their parents.

use ecs_core::raw::Bits;

use super::Graph;
use crate::store::Indexes;
use crate::world::World;

impl World {
    /// Those of the live `indexes` that have a source among them, each after its own sources. A
    /// relation counts unless it allows loops and lets its sources survive.
    pub(crate) fn parents_among(&self, indexes: Indexes<'_>) -> Vec<u32> {
        let all = match indexes {
            Indexes::Some(bits) if !self.stores.relations().is_empty() => bits,
            Indexes::All if !self.stores.relations().is_empty() => self.space().live(),
            _ => return Vec::new(),
        };
        let owns = |graph: &Graph<'_>| graph.policy().dies_with_target;
        let mut graphs: Vec<_> =
            self.graphs().filter(|graph| owns(graph) || !graph.policy().allows_loops).collect();
        let mut parents = self.spares.lend();
        for graph in &graphs {
            for index in all.iter().filter(|&index| self.space().live().contains(index)) {
                graph
                    .above(index)
                    .filter(|&above| all.contains(above))
                    .map(|own| parents.insert(own));
            }
        }
        let order = children_first(parents.iter(), &parents, &graphs, &mut self.spares.lend());
        // Where two relations form a loop together, the one whose sources die with their target wins.
        graphs.retain(owns);
        children_first(order.into_iter(), &parents, &graphs, &mut self.spares.lend())
    }
}

/// `starts`, which are all of `among`, with the descendants of each brought before it.
fn children_first(
    starts: impl Iterator<Item = u32>,
    among: &Bits,
    graphs: &[Graph<'_>],
    seen: &mut Bits,
) -> Vec<u32> {
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for start in starts {
        stack.push((start, false));
        while let Some((index, is_done)) = stack.pop() {
            if is_done {
                order.push(index);
            } else if among.contains(index) && seen.insert(index) {
                stack.push((index, true));
                let first = stack.len();
                for graph in graphs {
                    graph.for_each_below(index, |source| stack.push((source, false)));
                }
                stack[first..].reverse();
            }
        }
    }
    order
}
