//! The tags `Added` and `Changed`, which a world sets on request.

use crate::component::is_tag;
use crate::{Added, Changed, Component, World};

/// # Change tracking
impl World {
    /// From now on, sets [`Added<T>`] and [`Changed<T>`]. O(1). It does not compile for a tag.
    ///
    /// Until this is called, nobody has either tag. A save remembers that a type is tracked only if
    /// the type is saved, so call it again after loading for one that is `not_saved`.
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

    /// Takes [`Added<T>`] and [`Changed<T>`] from every entity. Costs what changed.
    #[track_caller]
    pub fn clear_changes<T: Component>(&mut self) {
        self.stores.check_spelling::<T>("clear_changes::<T>");
        self.remove_all::<Added<T>>();
        self.remove_all::<Changed<T>>();
    }
}
