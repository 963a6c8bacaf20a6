//! Passes in which ancestors come before their descendants.

use ecs_core::raw::{Bits, page_start};
use ecs_eid::Eid;

use super::others::OtherValues;
use super::{Others, Query, Term};
use crate::error::or_panic;
use crate::types::{Component, Relation};
use crate::world::LinkGraph;

/// # Parents first
///
/// These passes visit each match after all its matching ancestors by the relation `R`. If every
/// target has a lower eid than its sources, they go in eid order. Otherwise the matches that have
/// sources go first, each preceded by its ancestors, and the rest follow in eid order. In a loop of
/// links, the entity that is reached first is visited last.
///
/// **A match whose target is unloaded is skipped**, so it keeps the values from the last pass that
/// visited it.
///
/// Each method costs a pass that reads no values, and a lookup for each match and its target. If it
/// cannot go in eid order, each ancestor costs a lookup too. With
/// [clusters](crate::World#clusters), that can happen even if each parent was spawned before its
/// children. A match is marked as changed before its visit, at the latest.
impl<'w, Q: Term> Query<'w, Q> {
    /// Calls `visit` on each match, with the `P` of its target, including what this pass has
    /// written to it. The target need not match. `visit` gets `None` if there is no target, the
    /// target lacks a `P`, or the entity is its own target.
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
    /// nodes.for_each_parents_first::<ChildOf, Global>(|(local, global), above| {
    ///     global.0 = above.map_or(0.0, |above| above.0) + local.0;
    /// });
    /// assert_eq!(nodes.get(sword).unwrap().1.0, 7.0);
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Panics
    /// If something outside this query is writing `P`.
    #[inline]
    #[track_caller]
    pub fn for_each_parents_first<R: Relation, P: Component>(
        &mut self,
        mut visit: impl FnMut(Q::Item<'_>, Option<&P>),
    ) {
        self.world.stores.check_spelling::<P>("for_each_parents_first::<_, T>");
        let (values, graph) =
            (or_panic(OtherValues::<P>::beside::<Q>(self.world)), self.world.graph::<R>());
        let mut early = self.world.scratch_sets.lend();
        let has_unloaded_target =
            |index| graph.is_some_and(|graph| graph.has_unloaded_target(index));
        if let Some(graph) = graph.filter(|graph| !graph.is_in_eid_order()) {
            for index in targets_first(graph, &self.pinned(), &mut early) {
                if let Some(item) =
                    (!has_unloaded_target(index)).then(|| self.item_at(index)).flatten()
                {
                    visit(item, values.of_target(Some(graph), index));
                }
            }
        }
        // `visit` must accept items of any lifetime, so it cannot keep an item and later read the
        // same value as a parent's.
        let (early, values) = (&*early, &values);
        self.for_each_indexed(
            #[inline(always)]
            move |index, item| {
                if !early.contains(index) {
                    let above = values.of_target(graph, index);
                    if above.is_some() || !has_unloaded_target(index) {
                        visit(item, above);
                    }
                }
            },
        );
    }

    /// Calls `visit` on each match with its target, and lets it reach other entities as
    /// [`for_each_with`](Self::for_each_with) does.
    #[inline]
    pub fn for_each_parents_first_with<R: Relation>(
        &mut self,
        mut visit: impl FnMut(Q::Item<'_>, Option<Eid>, &mut Others<'_>),
    ) {
        let (world, graph) = (self.world, self.world.graph::<R>());
        // `visit` can mark others as changed, which must not alter the matches.
        let (matches, mut early) = (self.pinned(), world.scratch_sets.lend());
        let unordered = graph.filter(|graph| !graph.is_in_eid_order());
        let first = unordered.map(|graph| targets_first(graph, &matches, &mut early));
        let rest = matches.iter().filter(|&index| !early.contains(index));
        let is_visited =
            |&index: &u32| !graph.is_some_and(|graph| graph.has_unloaded_target(index));
        first.into_iter().flatten().chain(rest).filter(is_visited).for_each(|index| {
            if let Some(item) = self.item_at(index) {
                let target = graph.and_then(|graph| graph.target_at(index));
                visit(item, target, &mut Others::beside::<Q>(world, index));
            }
        });
    }
}

/// The `matches` that have sources, each after its ancestors. Most entities have no sources, and
/// can follow in any order. The result is also added to `reached`, with the ancestors that do not
/// match.
fn targets_first(graph: LinkGraph<'_>, matches: &Bits, reached: &mut Bits) -> Vec<u32> {
    let mut order = Vec::new();
    for (page, mut targets) in matches.pages() {
        targets.intersect(&graph.targets_in(page));
        for offset in targets.runs().flatten() {
            let (climb, mut next) = (order.len(), Some(page_start(page) + offset));
            while let Some(index) = next.filter(|&index| reached.insert(index)) {
                order.extend(matches.contains(index).then_some(index));
                next = graph.live_target(index);
            }
            order[climb..].reverse();
        }
    }
    order
}
