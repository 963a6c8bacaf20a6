//! Resources: values that belong to the world and not to an entity, one for each type.

use std::any::type_name;

use super::{Applied, Commands, World};
use crate::error::{Error, or_panic};
use crate::store::{Ref, RefMut, Resource};
use crate::types::{Component, Key};

/// # Resources
///
/// ```
/// struct Clock(f32);
///
/// let mut world = ecs_query::World::new();
/// world.insert_resource(Clock(0.0));
/// world.resource_mut::<Clock>().0 += 0.5;
/// assert_eq!(world.resource::<Clock>().0, 0.5);
/// ```
impl World {
    /// Makes `value` the world's one `T`, and returns the one that it replaces. O(1).
    ///
    /// A resource has nothing to do with components of the same type.
    pub fn insert_resource<T: Component>(&mut self, value: T) -> Option<T> {
        self.resource_names.get_or_insert_default().insert(Key::of::<T>(), type_name::<T>());
        self.resources.insert(Key::of::<T>(), Resource::new(value))?.into_inner()
    }

    /// Removes a resource, and returns it. O(1).
    pub fn remove_resource<T: Component>(&mut self) -> Option<T> {
        let removed = self.resources.remove(&Key::of::<T>())?;
        self.resource_names.get_or_insert_default().insert(Key::of::<T>(), type_name::<T>());
        removed.into_inner()
    }

    /// Whether the world has this resource. O(1).
    pub fn has_resource<T: Component>(&self) -> bool {
        self.resources.contains_key(&Key::of::<T>())
    }

    /// Borrows a resource for reading. O(1).
    ///
    /// # Panics
    /// Where [`try_resource`](Self::try_resource) fails.
    #[track_caller]
    pub fn resource<T: Component>(&self) -> Ref<'_, T> {
        or_panic(self.try_resource())
    }

    /// Borrows a resource for writing. O(1).
    ///
    /// # Panics
    /// Where [`try_resource_mut`](Self::try_resource_mut) fails.
    #[track_caller]
    pub fn resource_mut<T: Component>(&self) -> RefMut<'_, T> {
        or_panic(self.try_resource_mut())
    }

    /// As [`resource`](Self::resource), without the panic.
    ///
    /// # Errors
    /// [`Error::NoResource`], or [`Error::Borrowed`] if it is borrowed for writing.
    pub fn try_resource<T: Component>(&self) -> Result<Ref<'_, T>, Error> {
        self.find_resource::<T>()?.get()
    }

    /// As [`resource_mut`](Self::resource_mut), without the panic.
    ///
    /// # Errors
    /// [`Error::NoResource`], or [`Error::Borrowed`] if it is borrowed at all.
    pub fn try_resource_mut<T: Component>(&self) -> Result<RefMut<'_, T>, Error> {
        self.find_resource::<T>()?.get_mut()
    }

    /// [Applies](Commands::apply) the resource [`Commands`], if the world has it. Any code with
    /// `&World` can record in that buffer. What is recorded meanwhile waits for the next call.
    ///
    /// The resource needs no registration. A save leaves it out, and a clone or a checkpoint has an
    /// empty one. Each of those fails with [`Error::Unapplied`] while the buffer has commands. A
    /// rollback or a restore drops the commands, since their eids may name other entities.
    ///
    /// ```
    /// use ecs_query::{Commands, World};
    ///
    /// fn shoot(world: &World) {
    ///     world.resource_mut::<Commands>().spawn(("bullet",));
    /// }
    ///
    /// let mut world = World::new();
    /// world.insert_resource(Commands::new());
    /// shoot(&world);
    /// assert!(world.apply_commands().skipped().is_empty() && world.len() == 1);
    /// ```
    ///
    /// # Panics
    /// As [`Commands::apply`] does, or if a borrow of the resource was leaked.
    #[track_caller]
    pub fn apply_commands(&mut self) -> Applied {
        // A frame that only runs queries would otherwise leave their new types on the slow path.
        self.stores.settle();
        self.take_commands().map_or_else(Applied::default, |mut commands| commands.apply(self))
    }

    /// The contents of the resource [`Commands`], unless there are none.
    #[track_caller]
    pub(crate) fn take_commands(&mut self) -> Option<Commands> {
        let buffer = self.resources.get(&Key::of::<Commands>())?;
        let has_any = !or_panic(buffer.get::<Commands>()).is_empty();
        has_any.then(|| std::mem::take(&mut *or_panic(buffer.get_mut())))
    }

    fn find_resource<T: Component>(&self) -> Result<&Resource, Error> {
        self.resources.get(&Key::of::<T>()).ok_or(Error::NoResource(type_name::<T>()))
    }
}
