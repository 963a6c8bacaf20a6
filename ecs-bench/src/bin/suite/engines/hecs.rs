//! hecs.

use hecs::{Entity, World};

use super::{Bundle, Engine, add_digest};
use crate::parts::Part;

impl Engine for World {
    type Id = Entity;

    #[inline]
    fn empty() -> Self {
        World::new()
    }

    #[inline]
    fn create<B: Bundle>(&mut self, bundle: B) -> Entity {
        self.spawn(bundle)
    }

    fn create_all<B: Bundle>(&mut self, bundles: impl ExactSizeIterator<Item = B>) {
        self.spawn_batch(bundles);
    }

    #[inline]
    fn attach<T: Part>(&mut self, id: Entity, value: T) {
        self.insert_one(id, value).unwrap();
    }

    #[inline]
    fn detach<T: Part>(&mut self, id: Entity) {
        self.remove_one::<T>(id).unwrap();
    }

    #[inline]
    fn kill(&mut self, id: Entity) {
        self.despawn(id).unwrap();
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.query_mut::<&T>().into_iter().fold(0, add_digest)
    }
}

macro_rules! hecs_system {
    (each, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |world: &mut hecs::World| {
            world.query_mut::<($(term!($k $t)),*)>().into_iter().for_each(|($($n),*)| $body)
        }
    };
    (for_loop, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |world: &mut hecs::World| {
            for ($($n),*) in world.query_mut::<($(term!($k $t)),*)>() {
                $body
            }
        }
    };
    (prepared, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {{
        let mut query = hecs::PreparedQuery::<($(term!($k $t)),*)>::new();
        move |world: &mut hecs::World| query.query_mut(world).for_each(|($($n),*)| $body)
    }};
}
