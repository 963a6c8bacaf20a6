//! Passes in which ancestors come before their descendants.

use ecs_core::raw::{Bits, Matches, ones, page_start};
use ecs_eid::Eid;

use super::others::OtherValues;
use super::{Others, Query, Term};
use crate::error::or_panic;
use crate::relation::Graph;
use crate::scratch::Scratch;
use crate::{Component, Relation, World};

/// # Parents first
///
/// In these passes each match comes after those of its ancestors by the relation `R` that match. While
/// every target is older than its sources, the order is that of creation. Otherwise the matches that have
/// sources go first, each with its ancestors brought forward, and the rest follow in creation order. In a
/// loop, the entity that is reached first comes last.
///
/// Each costs a pass that reads no values, and a lookup for each match and its target. Unless the order is
/// that of creation, each ancestor costs one too. Matches are marked as changed one by one.
impl<Q: Term> Query<'_, Q> {
    /// Calls `visit` on each match, with the `P` of its target as the pass has left it. The target need not
    /// match. It is `None` if there is no target, or that is unloaded, lacks a `P` or is the match itself.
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
        self.in_order(graph, move |index, item| {
            let above = graph.and_then(|graph| graph.above(index));
            visit(item, above.and_then(|above| values.get(above, index)));
        });
    }

    /// Calls `visit` on each match with its target, and lets it reach other entities as
    /// [`for_each_with`](Self::for_each_with) does.
    #[inline]
    pub fn for_each_parents_first_with<R: Relation>(
        &mut self,
        mut visit: impl FnMut(Q::Item<'_>, Option<Eid>, &mut Others<'_>),
    ) {
        let (world, graph) = (self.world, self.world.graph::<R>());
        self.in_order(graph, move |index, item| {
            let target = graph.and_then(|graph| graph.target_at(index));
            visit(item, target, &mut Others::beside::<Q>(world, index));
        });
    }

    /// `visit` takes items of any lifetime, so it cannot keep one while it reaches for another.
    #[inline]
    fn in_order(&mut self, graph: Option<Graph<'_>>, mut visit: impl FnMut(u32, Q::Item<'_>)) {
        let mut order = Order::new(self.world, graph, self.matches(&mut None));
        while order.fill() {
            for index in order.stops.drain(..) {
                if let Some(item) = self.item_at(index) {
                    visit(index, item);
                }
            }
        }
    }
}

/// Matches that are listed at a time. More would take more of the nearest cache.
const STOPS: usize = 256;

/// The matches of a query, each after those of its ancestors.
struct Order<'w> {
    /// The next ones.
    stops: Vec<u32>,
    /// Those that follow, in the order of their indexes.
    rest: Scratch<'w>,
    next_word: usize,
}

impl<'w> Order<'w> {
    fn new(world: &'w World, graph: Option<Graph<'_>>, matches: &dyn Matches) -> Order<'w> {
        let (mut rest, mut stops) = (world.spares.lend(), Vec::with_capacity(STOPS + 64));
        matches.for_each_word(0..world.top(), &mut |at, bits| rest.insert_word(at, bits));
        if let Some(graph) = graph.filter(|graph| !graph.is_in_creation_order()) {
            list_targets(graph, &mut rest, &mut world.spares.lend(), &mut stops);
        }
        Order { stops, rest, next_word: 0 }
    }

    /// Tops up the stops, and says whether there are any.
    fn fill(&mut self) -> bool {
        while self.stops.len() < STOPS
            && let Some(at) = self.rest.next_word(self.next_word)
        {
            let (first, bits) = (at as u32 * 64, self.rest.word(at));
            match bits {
                u64::MAX => self.stops.extend(first..first + 64),
                _ => self.stops.extend(ones(bits).map(|bit| first + bit)),
            }
            self.next_word = at + 1;
        }
        !self.stops.is_empty()
    }
}

/// Moves the `matches` that have sources to `stops`, each after its ancestors. Most entities have none,
/// and can then follow in any order. `reached` is empty.
fn list_targets(graph: Graph<'_>, matches: &mut Bits, reached: &mut Bits, stops: &mut Vec<u32>) {
    for (page, mut targets) in matches.pages() {
        targets.intersect(&graph.targets_in(page));
        for offset in targets.runs().flatten() {
            let (climb, mut next) = (stops.len(), Some(page_start(page) + offset));
            while let Some(index) = next.filter(|&index| reached.insert(index)) {
                stops.extend(matches.contains(index).then_some(index));
                next = graph.above(index);
            }
            stops[climb..].reverse();
        }
    }
    matches.subtract(reached);
}
