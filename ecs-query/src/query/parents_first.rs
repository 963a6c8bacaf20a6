//! A pass in which ancestors come before their descendants.

use ecs_core::raw::{Matches, ones};
use ecs_eid::Eid;

use super::{Others, Query, Term};
use crate::relation::Graph;
use crate::scratch::Scratch;
use crate::{Relation, World};

impl<Q: Term> Query<'_, Q> {
    /// As [`for_each_with`](Self::for_each_with), but each match comes after those of its ancestors by
    /// `R` that match. `visit` also gets its target, whose components it can read as the pass has left them.
    ///
    /// The order is that of creation, except that an entity's ancestors are brought forward to just before
    /// it. In a loop, the entity that is reached first comes last.
    ///
    /// It costs a pass that reads no values, and a lookup for each match. Unless every target is older than
    /// its sources, each of their ancestors costs one too. Matches are marked as changed one by one.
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
        let world = self.world;
        let mut order = Order::new(world, world.graph::<R>(), self.matches(&mut None));
        while let Some(stops) = order.next_stops() {
            for &(index, target) in stops {
                // `visit` takes items of any lifetime, so it cannot keep one while it reaches for another.
                if let Some(item) = self.item_at(index) {
                    visit(item, target, &mut Others::beside::<Q>(world, index));
                }
            }
        }
    }
}

/// Matches that are put in order at a time. They should stay in the nearest cache until they are visited.
const STOPS: usize = 256;

/// The matches of a query, each after those of its ancestors.
struct Order<'w> {
    graph: Option<Graph<'w>>,
    matches: Scratch<'w>,
    /// The word of `matches` from which to go on.
    next_word: usize,
    /// The ancestors that have been reached out of their turn, whether or not they match.
    climbed: Scratch<'w>,
    /// The index and the target of each of the next matches.
    stops: Vec<(u32, Option<Eid>)>,
}

impl<'w> Order<'w> {
    fn new(world: &'w World, graph: Option<Graph<'w>>, found: &dyn Matches) -> Order<'w> {
        let (mut matches, climbed) = (world.spares.lend(), world.spares.lend());
        found.for_each_word(0..world.top(), &mut |at, bits| matches.insert_word(at, bits));
        Order { graph, matches, next_word: 0, climbed, stops: Vec::with_capacity(STOPS + 64) }
    }

    fn next_stops(&mut self) -> Option<&[(u32, Option<Eid>)]> {
        self.stops.clear();
        while self.stops.len() < STOPS
            && let Some(at) = self.matches.next_word(self.next_word)
        {
            self.next_word = at + 1;
            let indexes = ones(self.matches.word(at)).map(|bit| at as u32 * 64 + bit);
            match self.graph {
                None => self.stops.extend(indexes.map(|index| (index, None))),
                Some(graph) if graph.is_in_creation_order() => {
                    self.stops.extend(indexes.map(|index| (index, graph.target_at(index))));
                }
                Some(graph) => indexes.for_each(|index| self.take_turn(graph, index)),
            }
        }
        Some(&self.stops[..]).filter(|stops| !stops.is_empty())
    }

    /// Whether `index` has been reached once it is the turn of the match `turn`.
    #[inline(always)]
    fn is_reached(&self, index: u32, turn: u32) -> bool {
        // Whether a target is older is unpredictable, so this takes no branch.
        (index <= turn) & self.matches.contains(index) | self.climbed.contains(index)
    }

    #[inline(always)]
    fn take_turn(&mut self, graph: Graph<'_>, index: u32) {
        if !self.climbed.contains(index) {
            let target = graph.target_at(index);
            self.stops.push((index, target));
            if let Some(above) = graph.index_of(target).filter(|&up| !self.is_reached(up, index)) {
                self.bring_forward(graph, above, index);
            }
        }
    }

    /// Puts `first` and those of its ancestors that are not reached before the last stop, which is `turn`.
    #[inline(never)]
    fn bring_forward(&mut self, graph: Graph<'_>, first: u32, turn: u32) {
        let (last, mut next) = (self.stops.len() - 1, Some(first));
        while let Some(index) = next.filter(|&index| !self.is_reached(index, turn)) {
            let target = graph.target_at(index);
            self.climbed.insert(index);
            self.stops.extend(self.matches.contains(index).then_some((index, target)));
            next = graph.index_of(target);
        }
        self.stops[last..].reverse();
    }
}
