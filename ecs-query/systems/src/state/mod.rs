//! The resources in which schedules keep what is part of the game, so that it is saved and rolled
//! back with the world.

mod locals;
mod messages;
mod name;
mod time;

use ecs_query::{Component, RefMut, World};

pub use locals::Locals;
pub(crate) use messages::Bookmark;
pub use messages::Messages;
pub(crate) use name::{Functions, StateName};
pub use time::Time;

/// A resource, which is inserted if the world lacks it. A rollback or a load can take one away at any
/// time.
pub(crate) fn resource_or_default<T: Component + Default>(world: &mut World) -> RefMut<'_, T> {
    if !world.has_resource::<T>() {
        world.insert_resource(T::default());
    }
    world.resource_mut()
}
