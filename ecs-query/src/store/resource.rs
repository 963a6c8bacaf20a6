//! Resources, with their borrow flags.

use std::any::{Any, type_name};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};

use super::take::unwrap_cell;
use super::{Ref, RefMut};
use crate::error::Error;
use crate::types::Component;

/// One resource: a value that belongs to the world and not to an entity.
pub(crate) struct Resource {
    name: &'static str,
    value: AtomicRefCell<Box<dyn Any + Send + Sync>>,
    /// Whether the last checkpoint has a clone of the value, and it has not been borrowed for
    /// writing since.
    is_copied: AtomicBool,
}

impl Resource {
    pub(crate) fn new<T: Component>(value: T) -> Resource {
        let value = AtomicRefCell::new(Box::new(value) as _);
        Resource { name: type_name::<T>(), value, is_copied: false.into() }
    }

    pub(crate) fn is_copied(&self) -> bool {
        self.is_copied.load(Relaxed)
    }

    pub(crate) fn set_copied(&self, is_copied: bool) {
        self.is_copied.store(is_copied, Relaxed);
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Borrows the value, which is a `T`.
    pub(crate) fn get<T: Component>(&self) -> Result<Ref<'_, T>, Error> {
        let guard = self.value.try_borrow().map_err(|_| Error::Borrowed(self.name))?;
        let typed = AtomicRef::map(guard, |value| value.downcast_ref().expect("keyed by type"));
        Ok(Ref::guarded(typed))
    }

    pub(crate) fn get_mut<T: Component>(&self) -> Result<RefMut<'_, T>, Error> {
        let guard = self.value.try_borrow_mut().map_err(|_| Error::Borrowed(self.name))?;
        self.is_copied.store(false, Relaxed);
        let typed = AtomicRefMut::map(guard, |value| value.downcast_mut().expect("keyed by type"));
        Ok(RefMut::guarded(typed))
    }

    pub(crate) fn into_inner<T: Component>(self) -> Option<T> {
        unwrap_cell(self.value).downcast().ok().map(|value| *value)
    }
}
