//! bevy_ecs.

use bevy_ecs::component::{Component, Mutable, StorageType};
use bevy_ecs::prelude::{Entity, World};

use super::{Bundle, Engine, add_digest};
use crate::parts::Part;

/// A component that lives in a sparse set, outside the tables.
pub(crate) struct Sparse<T>(pub(crate) T);

impl<T: Part> Component for Sparse<T> {
    const STORAGE_TYPE: StorageType = StorageType::SparseSet;
    type Mutability = Mutable;
}

impl Engine for World {
    type Id = Entity;

    #[inline]
    fn empty() -> Self {
        World::new()
    }

    #[inline]
    fn create<B: Bundle>(&mut self, bundle: B) -> Entity {
        self.spawn(bundle).id()
    }

    fn create_all<B: Bundle>(&mut self, bundles: impl ExactSizeIterator<Item = B>) {
        self.spawn_batch(bundles);
    }

    #[inline]
    fn attach<T: Part>(&mut self, id: Entity, value: T) {
        self.entity_mut(id).insert(value);
    }

    #[inline]
    fn detach<T: Part>(&mut self, id: Entity) {
        self.entity_mut(id).remove::<T>();
    }

    #[inline]
    fn kill(&mut self, id: Entity) {
        assert!(self.despawn(id));
    }

    /// Without this the log of removed components grows for ever.
    fn end_frame(&mut self) {
        self.clear_trackers();
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.query::<&T>().iter(self).fold(0, add_digest)
    }
}

/// A cached query, walked as slices and without change detection.
macro_rules! bevy_system {
    (contiguous, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {{
        let mut query = bevy_ecs::world::World::query::<($(term!($k $t)),*)>(&mut $world);
        let rows = columns!(($($n: $k $t),*) => $body);
        move |world: &mut bevy_ecs::world::World| {
            #[allow(unused_mut, reason = "only some terms write")]
            for ($(mut $n),*) in query.contiguous_iter_mut(world).unwrap() {
                $(let $n = bevy_system!(@slice $k $n);)*
                rows(bevy_system!(@len $($n)*), $($n),*);
            }
        }
    }};
    (@slice w $column:ident) => { $column.bypass_change_detection() };
    (@slice $reads:tt $column:ident) => { $column };
    (@len $first:ident $($rest:ident)*) => { $first.len() };
}
