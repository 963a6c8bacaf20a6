//! Values of which a world has one.

use std::any::{Any, TypeId, type_name};

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};

use super::World;
use crate::error::or_panic;
use crate::{Component, Error, Ref, RefMut};

pub(crate) type Erased = dyn Any + Send + Sync;

pub(crate) struct Resource {
    pub(crate) name: &'static str,
    value: AtomicRefCell<Box<Erased>>,
}

impl Resource {
    pub(crate) fn new<T: Component>(value: T) -> Resource {
        Resource { name: type_name::<T>(), value: AtomicRefCell::new(Box::new(value)) }
    }

    /// Borrows the value, which is a `T`.
    pub(crate) fn read<T: Component>(&self) -> Result<Ref<'_, T>, Error> {
        let guard = self.value.try_borrow().map_err(|_| Error::Borrowed(self.name))?;
        Ok(Ref::guarded(AtomicRef::map(guard, |value| {
            value.downcast_ref().expect("keyed by type")
        })))
    }

    fn write<T: Component>(&self) -> Result<RefMut<'_, T>, Error> {
        let guard = self.value.try_borrow_mut().map_err(|_| Error::Borrowed(self.name))?;
        let typed = AtomicRefMut::map(guard, |value| value.downcast_mut().expect("keyed by type"));
        Ok(RefMut::guarded(typed))
    }

    fn into_inner<T: Component>(self) -> Option<T> {
        self.value.into_inner().downcast().ok().map(|value| *value)
    }
}

impl World {
    /// Makes `value` the world's one `T`, and returns the one that it replaces. O(1).
    ///
    /// A resource has nothing to do with components of the same type.
    pub fn insert_resource<T: Component>(&mut self, value: T) -> Option<T> {
        self.resources.insert(TypeId::of::<T>(), Resource::new(value))?.into_inner()
    }

    /// Takes a resource out. O(1).
    pub fn remove_resource<T: Component>(&mut self) -> Option<T> {
        self.resources.remove(&TypeId::of::<T>())?.into_inner()
    }

    /// Whether the world has this resource. O(1).
    pub fn has_resource<T: Component>(&self) -> bool {
        self.resources.contains_key(&TypeId::of::<T>())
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
        self.find_resource::<T>()?.read()
    }

    /// As [`resource_mut`](Self::resource_mut), without the panic.
    ///
    /// # Errors
    /// [`Error::NoResource`], or [`Error::Borrowed`] if it is borrowed at all.
    pub fn try_resource_mut<T: Component>(&self) -> Result<RefMut<'_, T>, Error> {
        self.find_resource::<T>()?.write()
    }

    fn find_resource<T: Component>(&self) -> Result<&Resource, Error> {
        self.resources.get(&TypeId::of::<T>()).ok_or(Error::NoResource(type_name::<T>()))
    }
}
