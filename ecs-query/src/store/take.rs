//! Taking a value out of a store, for somebody who receives it. `erase.rs` drops values.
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

/// Shows that an index had a `T` before the hooks of its removal ran. A hook can clear a tag, but
/// cannot take a value.
#[derive(Debug)]
pub struct Promised<T> {
    index: u32,
    values: PhantomData<fn() -> T>,
}

impl Stores {
    /// Takes the `T` at `index` out.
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

    /// Checks that `eid`, which is at `index`, can give up its `T`.
    #[inline]
    pub(crate) fn promise<T: Component>(&self, eid: Eid, index: u32) -> Result<Promised<T>, Error> {
        let typed = self.find::<T>().filter(|typed| typed.address(index).is_some());
        typed
            .ok_or(Error::NoComponent { eid, name: type_name::<T>() })?
            .store()
            .check_writable()?;
        Ok(Promised { index, values: PhantomData })
    }

    /// As [`take`](Self::take), but it also gives a tag that has been cleared since it was promised.
    #[inline]
    pub(crate) fn take_promised<T: Component>(&mut self, promised: Promised<T>) -> T {
        self.take(promised.index).unwrap_or_else(|| {
            assert!(is_tag::<T>(), "only a tag can go while the world is shared");
            // SAFETY: `T` has no bytes, and the bit stood for a value that clearing it forgot.
            unsafe { NonNull::dangling().read() }
        })
    }

    /// Takes the value at `index` out.
    pub(crate) fn take_dyn(&mut self, of: DynType, index: u32) -> Option<OwnedValue> {
        let id = self.register(of.descriptor());
        let store = self.at_mut(id);
        let value = store.locate(index)?;
        // SAFETY: the slot holds such a value, or the bit stands for one, which the store forgets.
        let taken =
            unsafe { OwnedValue::new(of, |room| room.copy_from_nonoverlapping(value, of.size())) };
        let taken = ManuallyDrop::new(taken);
        store.pool.forget_at(index);
        store.tag.get_mut().remove(index);
        if let Some(change_tags) = store.change_tags {
            self.erase_change_tags(change_tags, Indexes::One(index));
        }
        Some(ManuallyDrop::into_inner(taken))
    }
}

/// The contents of a resource's cell. The cell's own `into_inner` panics if a guard was ever leaked.
pub(super) fn unwrap_cell(
    cell: AtomicRefCell<Box<dyn Any + Send + Sync>>,
) -> Box<dyn Any + Send + Sync> {
    // SAFETY: the cell is owned here, so no guard of it can be used again.
    unsafe { cell.as_ptr().replace(Box::new(())) }
}
