//! Moving a value out of a store, to return it to the caller. `erase.rs` drops values instead.
#![allow(unsafe_code)]

use std::any::{Any, type_name};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use atomic_refcell::AtomicRefCell;
use ecs_eid::Eid;

use super::{Indexes, OwnedValue, Stores};
use crate::error::Error;
use crate::types::{Component, DynType, is_tag};

/// Proof that an index had a `T` before the `on_remove` hooks ran. A hook can clear a tag
/// meanwhile, but cannot remove any other value.
#[derive(Debug)]
pub struct Promised<T> {
    index: u32,
    values: PhantomData<fn() -> T>,
}

impl Stores {
    /// Removes the `T` at `index`, and returns it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn take<T: Component>(&mut self, index: u32) -> Option<T> {
        let store = self.store_mut::<T>();
        if is_tag::<T>() {
            let had = store.tag.get_mut().remove(index);
            // SAFETY: `T` has no bytes, and the bit stood for a value of it that was made.
            return had.then(|| unsafe { NonNull::dangling().read() });
        }
        // SAFETY: this is the store of `T`.
        let value = unsafe { store.pool.remove(index) }?;
        if let Some(change_tags) = store.change_tags {
            self.erase_change_tags(change_tags, Indexes::One(index));
        }
        Some(value)
    }

    /// Checks that `eid`, which is at `index`, has a `T` that may be removed.
    #[inline]
    pub(crate) fn promise<T: Component>(&self, eid: Eid, index: u32) -> Result<Promised<T>, Error> {
        let typed = self.find::<T>().filter(|typed| typed.address(index).is_some());
        typed
            .ok_or(Error::NoComponent { eid, name: type_name::<T>() })?
            .store()
            .check_writable()?;
        Ok(Promised { index, values: PhantomData })
    }

    /// As [`take`](Self::take), but it also returns a tag that a hook has cleared since
    /// [`promise`](Self::promise).
    #[inline]
    pub(crate) fn take_promised<T: Component>(&mut self, promised: Promised<T>) -> T {
        self.take(promised.index).unwrap_or_else(|| {
            assert!(is_tag::<T>(), "only a tag can go while the world is shared");
            // SAFETY: `T` has no bytes. The bit stood for a value that was made, and clearing the
            // bit only forgot that value.
            unsafe { NonNull::dangling().read() }
        })
    }

    /// As [`take`](Self::take), for a type that is named at run time.
    pub(crate) fn take_dyn(&mut self, of: DynType, index: u32) -> Option<OwnedValue> {
        let id = self.register(of.descriptor());
        let store = self.at_mut(id);
        let value = store.locate(index)?;
        // SAFETY: the slot holds a value of `of`, or the bit stands for one. The store forgets it
        // below, so it is moved and not duplicated.
        let taken = unsafe {
            OwnedValue::new(of, |memory| memory.copy_from_nonoverlapping(value, of.size()))
        };
        let taken = ManuallyDrop::new(taken);
        store.pool.forget_at(index);
        store.tag.get_mut().remove(index);
        if let Some(change_tags) = store.change_tags {
            self.erase_change_tags(change_tags, Indexes::One(index));
        }
        Some(ManuallyDrop::into_inner(taken))
    }
}

/// Takes the value out of a resource's cell. The cell's own `into_inner` would panic if a guard was
/// ever leaked.
pub(super) fn unwrap_cell(
    cell: AtomicRefCell<Box<dyn Any + Send + Sync>>,
) -> Box<dyn Any + Send + Sync> {
    // SAFETY: the cell is owned here, so no guard of it can be used again.
    unsafe { cell.as_ptr().replace(Box::new(())) }
}
