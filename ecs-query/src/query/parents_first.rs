//! A pass in which ancestors come before their descendants.

use ecs_core::raw::{Matches, ones};
use ecs_eid::Eid;

use super::{Others, Query, Term};
use crate::relation::Graph;
use crate::{Relation, World};

impl<Q: Term> Query<'_, Q> {
    /// As [`for_each_with`](Self::for_each_with), but each match comes after those of its ancestors by
    /// `R` that match. `visit` also gets its target, whose components it can read as the pass has left them.
    ///
    /// The order is that of creation, except that an entity's ancestors are brought forward to just before
    /// it. In a loop, the entity that is reached first comes last.
    ///
    /// While every target is older than its sources, it costs a pass. Otherwise it also costs a lookup for
    /// each match and each of their ancestors, and 4 bytes for each match meanwhile.
    ///
    /// ```
    /// use ecs_query::{Relation, World};
    ///
    /// struct ChildOf;
    /// impl Relation for ChildOf {}
    /// struct Local(f32);
    /// struct Global(f32);
    ///
    /// let mut world = World::new();
    /// let [sword, knight, horse] = [1.0, 2.0, 4.0].map(|x| world.spawn((Local(x), Global(0.0))));
    /// world.relate::<ChildOf>(sword, knight)?;
    /// world.relate::<ChildOf>(knight, horse)?;
    ///
    /// let mut nodes = world.query::<(&Local, &mut Global)>();
    /// nodes.for_each_parents_first::<ChildOf>(|(local, global), parent, others| {
    ///     let above = parent.and_then(|parent| others.get::<Global>(parent).ok());
    ///     global.0 = above.map_or(0.0, |above| above.0) + local.0;
    /// });
    /// assert_eq!(nodes.get(sword).unwrap().1.0, 7.0);
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    #[inline]
    pub fn for_each_parents_first<R: Relation>(
        &mut self,
        mut visit: impl FnMut(Q::Item<'_>, Option<Eid>, &mut Others<'_>),
    ) {
        let (world, graph) = (self.world, self.world.graph::<R>());
        // `visit` takes items of any lifetime, so it cannot keep one while it reaches for another.
        let Some(graph) = graph.filter(|graph| !graph.is_in_creation_order()) else {
            return self.for_each_indexed(move |index, item| {
                let target = graph.and_then(|graph| graph.target_at(index));
                visit(item, target, &mut Others::beside::<Q>(world, index));
            });
        };
        let order = parents_first(world, graph, self.matches(&mut None));
        for index in order {
            if let Some(item) = self.item_at(index) {
                visit(item, graph.target_at(index), &mut Others::beside::<Q>(world, index));
            }
        }
    }
}

/// The indexes of `matches`, each after those of its ancestors.
fn parents_first(world: &World, graph: Graph<'_>, matches: &dyn Matches) -> Vec<u32> {
    let (mut chosen, mut reached) = (world.spares.lend(), world.spares.lend());
    matches.for_each_word(0..world.top(), &mut |at, bits| chosen.insert_word(at, bits));
    let mut order = Vec::with_capacity(chosen.count() as usize);
    for (at, bits) in chosen.words() {
        for bit in ones(bits) {
            let (climb, mut next) = (order.len(), Some(at as u32 * 64 + bit));
            while let Some(index) = next.filter(|&index| reached.insert(index)) {
                if chosen.contains(index) {
                    order.push(index);
                }
                next = graph.above(index);
            }
            order[climb..].reverse();
        }
    }
    order
}
