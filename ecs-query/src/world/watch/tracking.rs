//! The tags `Added` and `Changed`, which a world sets on request.

use crate::store::Indexes;
use crate::types::{Added, Changed, Component, is_tag};
use crate::world::World;

/// # Change tracking
impl World {
    /// From now on, sets [`Added<T>`] and [`Changed<T>`]. O(1). It does not compile for a tag.
    ///
    /// Until this is called, using either tag panics. No rollback or restore ends tracking, and
    /// tracking changes no checksum. A save includes the change tags of each saved type, and the
    /// loaded world tracks that type too.
    ///
    /// ```
    /// use ecs_query::{Changed, Eid, World};
    ///
    /// let mut world = World::new();
    /// let [_, hit] = [10u32, 20].map(|health| world.spawn((health,)));
    /// world.track::<u32>();
    /// *world.get_mut::<u32>(hit).unwrap() -= 1;
    /// assert_eq!(world.query::<Eid>().with::<Changed<u32>>().single(), Ok(hit));
    /// world.clear_changes::<u32>();
    /// ```
    pub fn track<T: Component>(&mut self) {
        const { assert!(!is_tag::<T>(), "a tag has no value whose changes could be tracked") };
        let id = self.stores.id::<T>();
        self.stores.track(id);
    }

    /// Removes [`Added<T>`] and [`Changed<T>`] from every entity. Costs in proportion to the
    /// entities that have them.
    #[track_caller]
    pub fn clear_changes<T: Component>(&mut self) {
        self.stores.check_spelling::<T>("clear_changes::<T>");
        for id in [self.stores.id::<Added<T>>(), self.stores.id::<Changed<T>>()] {
            self.erase(id, Indexes::All);
        }
    }
}
