//! The order of `on_remove` hooks for entities that are removed together: children before their
//! parents.

use ecs_core::raw::Bits;

use super::LinkGraph;
use crate::store::Indexes;
use crate::world::World;

impl World {
    /// The live entities among `indexes` that are the target of another among them, each ordered
    /// after its own sources. It ignores relations that both allow loops and let their sources
    /// survive.
    pub(crate) fn parents_among(&self, indexes: Indexes<'_>) -> Vec<u32> {
        let all = match indexes {
            Indexes::Some(bits) if !self.stores.relations().is_empty() => bits,
            Indexes::All if !self.stores.relations().is_empty() => self.space().live(),
            _ => return Vec::new(),
        };
        let owns = |graph: &LinkGraph<'_>| graph.policy().dies_with_target;
        let mut graphs: Vec<_> =
            self.graphs().filter(|graph| owns(graph) || !graph.policy().allows_loops).collect();
        let mut parents = self.scratch_sets.lend();
        for graph in &graphs {
            for index in all.iter().filter(|&index| self.space().live().contains(index)) {
                graph
                    .live_target(index)
                    .filter(|&above| all.contains(above))
                    .map(|parent| parents.insert(parent));
            }
        }
        let order =
            children_first(parents.iter(), &parents, &graphs, &mut self.scratch_sets.lend());
        // Two relations may form a loop together. The second sort then gives priority to the one
        // whose sources die with their target.
        graphs.retain(owns);
        children_first(order.into_iter(), &parents, &graphs, &mut self.scratch_sets.lend())
    }
}

/// Reorders `starts`, which lists all of `among`, so that each entity comes after its descendants.
fn children_first(
    starts: impl Iterator<Item = u32>,
    among: &Bits,
    graphs: &[LinkGraph<'_>],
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
                    graph.for_each_source(index, |source| stack.push((source, false)));
                }
                stack[first..].reverse();
            }
        }
    }
    order
}
