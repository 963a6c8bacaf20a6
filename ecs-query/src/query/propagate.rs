//! Passing a tag from parents to their descendants.

use ecs_eid::Eid;

use crate::store::Indexes;
use crate::types::{Component, Relation};
use crate::world::World;

/// # Passing tags down
impl World {
    /// Gives the tag `T` to every descendant, by the relation `R`, of an entity that has it. Costs
    /// a lookup for each tagged entity and each descendant. It does not compile unless `T` is a
    /// tag.
    pub fn tag_descendants<T: Component + Default, R: Relation>(&mut self) {
        let (Some(graph), Some(typed)) = (self.graph::<R>(), self.stores.find::<T>()) else {
            return;
        };
        let mut reached = Vec::new();
        typed.store().for_each_holder(self.space(), Indexes::All, |index| reached.push(index));
        let tag = self.stores.tag_writer(typed, self.top());
        while let Some(target) = reached.pop() {
            graph.for_each_source(target, |source| {
                if !tag.contains(source) {
                    tag.insert(source);
                    reached.push(source);
                }
            });
        }
    }

    /// Gives the tag `T` to every descendant of an entity that has it, where parents are stored in
    /// an ordinary component `P`. `parent_of` reads the parent from a `P`. A parent that does not
    /// exist passes nothing on. For a relation, use [`tag_descendants`](Self::tag_descendants),
    /// which need not look at every link.
    ///
    /// It takes one pass over the entities that have a `P`, with a lookup for each. If the tag has
    /// to pass from a higher eid to a lower one, it takes a second pass and a sort. Loops are
    /// fine. It does not compile unless `T` is a tag.
    ///
    /// ```
    /// use ecs_query::{Despawning, Eid, World};
    ///
    /// struct Parent(Eid);
    ///
    /// let mut world = World::new();
    /// let ship = world.spawn(());
    /// let turret = world.spawn((Parent(ship),));
    /// world.spawn((Parent(turret),));
    ///
    /// world.despawn_later(ship)?;
    /// world.propagate::<Despawning, Parent>(|parent| Some(parent.0));
    /// world.update();
    /// assert!(world.is_empty());
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    ///
    /// # Panics
    /// If a query that writes `P` was leaked.
    #[track_caller]
    pub fn propagate<T: Component + Default, P: Component>(
        &mut self,
        mut parent_of: impl FnMut(&P) -> Option<Eid>,
    ) {
        let typed = self.stores.find_or_make::<T>();
        if typed.store().is_empty() {
            return;
        }
        let tag = self.stores.tag_writer(typed, self.top());
        let mut edges = |visit: &mut dyn FnMut(u32, u32)| {
            self.query::<&P>().without::<T>().for_each_indexed(|child, link| {
                if let Some(parent) = parent_of(link).and_then(|eid| self.column().index_of(eid)) {
                    visit(parent, child);
                }
            });
        };

        let mut newer_parents = Vec::new();
        edges(&mut |parent, child| match tag.contains(parent) {
            true => tag.insert(child),
            false => newer_parents.extend((parent > child).then_some(parent)),
        });
        let mut reached: Vec<u32> =
            newer_parents.into_iter().filter(|&p| tag.contains(p)).collect();
        if reached.is_empty() {
            return;
        }

        let mut untagged = Vec::new();
        edges(&mut |parent, child| untagged.push((parent, child)));
        untagged.sort_unstable();
        reached.sort_unstable();
        reached.dedup();
        while let Some(parent) = reached.pop() {
            let children = &untagged[untagged.partition_point(|edge| edge.0 < parent)..];
            for &(_, child) in children.iter().take_while(|edge| edge.0 == parent) {
                if !tag.contains(child) {
                    tag.insert(child);
                    reached.push(child);
                }
            }
        }
    }
}
