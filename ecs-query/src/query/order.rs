//! Sorting the matches by a key or a comparison.

use std::cmp::Ordering;

use super::{Query, Term};

/// # In another order
///
/// Equal matches stay in eid order. Each call costs a pass, a sort and memory for the items. It
/// marks all matches as changed, as any pass does.
impl<Q: Term> Query<'_, Q> {
    /// The items, by ascending key. `key` is called once for each.
    ///
    /// ```
    /// let mut world = ecs_query::World::new();
    /// world.spawn_batch([("roof", 2u8), ("floor", 0), ("wall", 1)])?;
    ///
    /// let mut sprites = world.query::<(&&str, &u8)>();
    /// let drawn = sprites.sorted_by_key(|&(_, layer)| layer).map(|(name, _)| *name);
    /// assert!(drawn.eq(["floor", "wall", "roof"]));
    /// # Ok::<(), ecs_query::Error>(())
    /// ```
    pub fn sorted_by_key<'q, K: Ord>(
        &'q mut self,
        key: impl FnMut(&Q::Item<'q>) -> K,
    ) -> std::vec::IntoIter<Q::Item<'q>> {
        let mut items = self.items();
        items.sort_by_cached_key(key);
        items.into_iter()
    }

    /// The items, ascending by `compare`, such as one that calls [`f32::total_cmp`].
    ///
    /// # Panics
    /// It may panic if `compare` is not a total order.
    pub fn sorted_by<'q>(
        &'q mut self,
        compare: impl FnMut(&Q::Item<'q>, &Q::Item<'q>) -> Ordering,
    ) -> std::vec::IntoIter<Q::Item<'q>> {
        let mut items = self.items();
        items.sort_by(compare);
        items.into_iter()
    }

    fn items(&mut self) -> Vec<Q::Item<'_>> {
        let mut items = Vec::new();
        self.for_each(|item| items.push(item));
        items
    }
}
