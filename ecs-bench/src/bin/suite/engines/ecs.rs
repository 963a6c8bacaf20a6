//! This library.

use ecs_query::{Eid, World};

use super::{Bundle, Engine, add_digest};
use crate::parts::Part;

impl Engine for World {
    type Id = Eid;

    #[inline]
    fn empty() -> Self {
        World::new()
    }

    fn declare_kind<T: Part>(&mut self) {
        self.cluster::<T>();
    }

    #[inline]
    fn create<B: Bundle>(&mut self, bundle: B) -> Eid {
        self.spawn(bundle)
    }

    fn create_all<B: Bundle>(&mut self, bundles: impl ExactSizeIterator<Item = B>) {
        self.spawn_batch(bundles).unwrap();
    }

    #[inline]
    fn attach<T: Part>(&mut self, id: Eid, value: T) {
        self.insert(id, (value,)).unwrap();
    }

    #[inline]
    fn detach<T: Part>(&mut self, id: Eid) {
        self.remove::<T>(id).unwrap();
    }

    #[inline]
    fn kill(&mut self, id: Eid) {
        self.despawn(id).unwrap();
    }

    fn end_frame(&mut self) {
        self.update();
    }

    fn total<T: Part>(&mut self) -> u64 {
        self.query::<&T>().iter().fold(0, add_digest)
    }
}

macro_rules! ecs_system {
    (each, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |world: &mut ecs_query::World| {
            world.query_mut::<($(term!($k $t)),*)>().for_each(|($($n),*)| $body)
        }
    };
    (shared, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |world: &mut ecs_query::World| {
            world.query::<($(term!($k $t)),*)>().for_each(|($($n),*)| $body)
        }
    };
    (unordered, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |world: &mut ecs_query::World| {
            world.query_mut::<($(term!($k $t)),*)>().for_each_unordered(|($($n),*)| $body)
        }
    };
    (for_loop, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {
        |world: &mut ecs_query::World| {
            for ($($n),*) in &mut world.query_mut::<($(term!($k $t)),*)>() {
                $body
            }
        }
    };
    (kept, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {{
        let mut kept = ecs_query::Kept::<($(term!($k $t)),*)>::new();
        move |world: &mut ecs_query::World| kept.on(world).for_each(|($($n),*)| $body)
    }};
    (kept_for_loop, $world:expr, ($($n:ident: $k:tt $t:ty),*) => $body:expr) => {{
        let mut kept = ecs_query::Kept::<($(term!($k $t)),*)>::new();
        move |world: &mut ecs_query::World| {
            for ($($n),*) in &mut kept.on(world) {
                $body
            }
        }
    }};
}
